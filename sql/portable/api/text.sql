-- Writing and reading numbers as text of a fixed width. The argument `form` is 'base32', 'base62' or 'ULID'.

CREATE FUNCTION _snowflake.digits_of(form text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE form WHEN 'base62' THEN '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz'
        ELSE '0123456789ABCDEFGHJKMNPQRSTVWXYZ' END;
COMMENT ON FUNCTION _snowflake.digits_of(text) IS 'internal: the digits of a form, in ASCII order';

CREATE FUNCTION _snowflake.width_of(form text) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE form WHEN 'base32' THEN 13 WHEN 'base62' THEN 11 ELSE 26 END;
COMMENT ON FUNCTION _snowflake.width_of(text) IS 'internal: how many digits a form has';

CREATE FUNCTION _snowflake.form_of(alphabet text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    form CONSTANT text := lower(btrim(alphabet, E' \t\n\f\r') COLLATE "C");
BEGIN
    IF form NOT IN ('base32', 'base62') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('unknown alphabet "%s"', _snowflake.excerpt(alphabet)),
            DETAIL = 'The alphabets are base32 (Crockford''s) and base62.',
            HINT = 'Pass ''base62'', or leave the alphabet out for base32.';
    END IF;
    RETURN form;
END
$$;
COMMENT ON FUNCTION _snowflake.form_of(text) IS 'internal: the form that an alphabet names';

CREATE FUNCTION _snowflake.write_number(number numeric, form text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits CONSTANT text := _snowflake.digits_of(form);
    radix CONSTANT numeric := length(digits);
    written text := '';
BEGIN
    FOR place IN 1 .. _snowflake.width_of(form) LOOP
        written := substr(digits, (number % radix)::integer + 1, 1) || written;
        number := div(number, radix);
    END LOOP;
    RETURN written;
END
$$;
COMMENT ON FUNCTION _snowflake.write_number(numeric, text) IS 'internal: a number in a form';

CREATE FUNCTION _snowflake.read_number(typed text, form text, or_null boolean) RETURNS numeric
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits CONSTANT text COLLATE "C" := _snowflake.digits_of(form);
    name CONSTANT text := CASE form WHEN 'ULID' THEN form ELSE form || ' ID' END;
    largest CONSTANT numeric := CASE form WHEN 'ULID'
        THEN 340282366920938463463374607431768211455 ELSE 9223372036854775807 END;
    plain text COLLATE "C" := btrim(left(typed, 1000), E' \t\n\f\r');
    number numeric := 0;
    fault text;
BEGIN
    -- Crockford's base32 ignores hyphens and reads O as 0, and I and L as 1. A leading hyphen is kept, and so refused,
    -- because it is more likely a minus sign.
    IF form <> 'base62' THEN
        plain := translate(upper(left(plain, 1) || replace(substr(plain, 2), '-', '')), 'OIL', '011');
    END IF;
    IF octet_length(typed) > 1000 THEN
        fault := format('It has %s bytes; the limit is 1000.', octet_length(typed));
    ELSIF ltrim(plain, digits) <> '' THEN
        fault := format('"%s" is not one of the digits %s.', left(ltrim(plain, digits), 1), digits);
    ELSIF length(plain) <> _snowflake.width_of(form) THEN
        fault := format('It has %s digits; a %s has %s.', length(plain), name, _snowflake.width_of(form));
    ELSE
        FOR place IN 1 .. length(plain) LOOP
            number := number * length(digits) + (strpos(digits, substr(plain, place, 1)) - 1);
        END LOOP;
        IF number <= largest THEN
            RETURN number;
        END IF;
        fault := format('The largest %s is %s.', name, _snowflake.write_number(largest, form));
    END IF;
    IF or_null THEN
        RETURN NULL;
    END IF;
    RAISE invalid_text_representation USING
        MESSAGE = format('invalid %s "%s"', name, _snowflake.excerpt(typed)),
        DETAIL = fault,
        HINT = 'Check that the text was copied whole and alone, with any leading zeros, and that it '
            'is in this form: base32 has 13 digits, base62 has 11, and a ULID has 26.';
END
$$;
COMMENT ON FUNCTION _snowflake.read_number(text, text, boolean) IS
    'internal: the inverse of write_number';

CREATE FUNCTION @extschema@.snowflake_to_text(id bigint, alphabet text DEFAULT 'base32') RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN _snowflake.write_number(
        CASE WHEN id < 0 THEN _snowflake.refuse_id(id, NULL) ELSE id END, _snowflake.form_of(alphabet));
COMMENT ON FUNCTION @extschema@.snowflake_to_text(bigint, text) IS
    'an ID in base32 or base62, of fixed width';

CREATE FUNCTION @extschema@.snowflake_from_text(text text, alphabet text DEFAULT 'base32')
    RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN _snowflake.read_number($1, _snowflake.form_of(alphabet), false)::bigint;
COMMENT ON FUNCTION @extschema@.snowflake_from_text(text, text) IS 'the inverse of snowflake_to_text';

CREATE FUNCTION @extschema@.snowflake_try_from_text(text text, alphabet text DEFAULT 'base32')
    RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN _snowflake.read_number($1, _snowflake.form_of(alphabet), true)::bigint;
COMMENT ON FUNCTION @extschema@.snowflake_try_from_text(text, text) IS
    'snowflake_from_text, but NULL for text that is no ID';

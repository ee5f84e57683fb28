-- An ID as a UUIDv7 or a ULID. The 128 bits are 48 bits of Unix milliseconds, then zeros, then the ID's bits below its
-- time, which this file calls the "rest".

CREATE FUNCTION _snowflake.widen(id bigint, l _snowflake.layout, OUT ms bigint, OUT rest bigint)
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    ms := _snowflake.ms_of(id, l);
    rest := id & _snowflake.mask(l.time_shift);
    IF ms >> 48 <> 0 THEN
        RAISE numeric_value_out_of_range USING
            MESSAGE = 'time of the ID does not fit a UUID or ULID',
            DETAIL = format('It is Unix millisecond %s; their 48 bits end in the year 10889.', ms),
            HINT = 'Pass the layout that the ID was made with.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.widen(bigint, _snowflake.layout) IS
    'internal: the time of an ID, and its other bits';

-- Makes an ID from a UUID's or ULID's time and low bits. `rest` is NULL if the version, variant or padding is wrong.
CREATE FUNCTION _snowflake.narrow(
    ms bigint, rest numeric, l _snowflake.layout, subject text, code text
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    fault CONSTANT text := CASE
        WHEN (rest <= _snowflake.mask(l.time_shift)) IS NOT TRUE THEN
            format('It is of another version, or beside its time it holds more than the layout''s '
                '%s bits.', l.time_shift)
        WHEN ms < l.starts OR ms >= l.ends THEN
            format('Its time is %s. %s', _snowflake.iso_time(ms), _snowflake.describe_range(l))
        WHEN (ms - l.starts) % l.unit <> 0 THEN
            format('Its time, %s, falls between two ticks of %sms.', _snowflake.iso_time(ms), l.unit)
    END;
BEGIN
    IF fault IS NOT NULL THEN
        RAISE USING ERRCODE = code, DETAIL = fault,
            MESSAGE = format('%s was not made from an ID of layout "%s"',
                subject, _snowflake.print_layout(l)),
            HINT = 'Pass the layout that the value was made with. Values from other generators do '
                'not fit a bigint: convert the IDs to their type instead.';
    END IF;
    RETURN ((ms - l.starts) / l.unit << l.time_shift) | rest::bigint;
END
$$;
COMMENT ON FUNCTION _snowflake.narrow(bigint, numeric, _snowflake.layout, text, text) IS
    'internal: the inverse of widen';

CREATE FUNCTION @extschema@.snowflake_to_uuid(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS uuid
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wide CONSTANT record := _snowflake.widen(id, _snowflake.layout_of(layout));
BEGIN
    -- The version is 7, and RFC 9562's variant is the top bit of the lower half.
    RETURN (lpad(to_hex(wide.ms), 12, '0') || '7000' || to_hex(wide.rest | (1::bigint << 63)))::uuid;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_to_uuid(bigint, @extschema@.snowflake_layout) IS
    'an ID as a UUIDv7 of the same time';

CREATE FUNCTION @extschema@.snowflake_from_uuid(
    uuid uuid, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hex CONSTANT text := replace($1::text, '-', '');
    lower_half CONSTANT bigint := ('x' || right(hex, 16))::bit(64)::bigint;
BEGIN
    RETURN _snowflake.narrow(('x' || left(hex, 12))::bit(48)::bigint,
        CASE WHEN substr(hex, 13, 4) = '7000' AND lower_half < 0
            THEN lower_half & _snowflake.mask(63) END,
        _snowflake.layout_of(layout), 'UUID ' || $1::text, '22023');
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_from_uuid(uuid, @extschema@.snowflake_layout) IS
    'the inverse of snowflake_to_uuid';

-- In the two ULID functions, 1208925819614629174706176 is 2^80: a ULID has 80 bits below its time.
CREATE FUNCTION @extschema@.snowflake_to_ulid(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wide CONSTANT record := _snowflake.widen(id, _snowflake.layout_of(layout));
BEGIN
    RETURN _snowflake.write_number(wide.ms * 1208925819614629174706176 + wide.rest, 'ULID');
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_to_ulid(bigint, @extschema@.snowflake_layout) IS
    'an ID as a ULID of the same time';

CREATE FUNCTION @extschema@.snowflake_from_ulid(
    ulid text, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wide CONSTANT numeric := _snowflake.read_number(ulid, 'ULID', false);
BEGIN
    RETURN _snowflake.narrow(div(wide, 1208925819614629174706176)::bigint,
        wide % 1208925819614629174706176, _snowflake.layout_of(layout),
        format('ULID "%s"', _snowflake.excerpt(ulid)), '22P02');
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_from_ulid(text, @extschema@.snowflake_layout) IS
    'the inverse of snowflake_to_ulid';

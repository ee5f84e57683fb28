-- What a table's keys are like: whether it has any of its own, whether they are numbers, and whether they carry a time.

CREATE FUNCTION _snowflake.suffixed(stem name, suffix text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN (stem || suffix)::name::text = stem || suffix THEN stem || suffix
        ELSE left(stem, 10) || '_' || _snowflake.digest(stem, 8) || suffix
    END::name
$$;
COMMENT ON FUNCTION _snowflake.suffixed IS 'internal: a column''s name with an ending that fits';

CREATE FUNCTION _snowflake.kept_suffix(col _snowflake.column) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT CASE col.base_type WHEN 'uuid'::regtype THEN '_uuid' ELSE '_old' END $$;
COMMENT ON FUNCTION _snowflake.kept_suffix IS 'internal: how the name of a column of old keys ends';

CREATE FUNCTION _snowflake.own_time(key text, layout @extschema@.snowflake_layout) RETURNS timestamptz
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The first 48 bits of a UUIDv7 or a ULID are Unix milliseconds.
    ms CONSTANT bigint := CASE
        WHEN key COLLATE "C" ~* '^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$'
            THEN ('x' || left(key, 8) || substr(key, 10, 4))::bit(48)::bigint
        WHEN key COLLATE "C" ~* '^0[0-9a-hjkmnp-tv-z]{25}$' THEN _snowflake.id_from_text('000' || left(key, 10))
    END;
BEGIN
    IF key COLLATE "C" ~* '^[0-7][0-9a-hjkmnp-tv-z]{12}$' THEN
        RETURN _snowflake.time_of(_snowflake.id_from_text(key), layout);
    END IF;
    RETURN timestamptz 'epoch' + ms / 1000 * interval '1 s' + ms % 1000 * interval '1 ms';
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.own_time IS
    'internal: the time in a UUIDv7, a ULID or an ID in base32; NULL for any other key';

-- Tells whether up to 1000 sampled keys all carry a time. With no rows to read, a default such as uuidv7() decides.
CREATE FUNCTION _snowflake.carries_time(
    key _snowflake.column, layout @extschema@.snowflake_layout, caller_path text
) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(
        CASE WHEN _snowflake.may_read(key.table_id) THEN _snowflake.peek(format(
            'SELECT bool_and(coalesce(_snowflake.own_time(id, %L) <= now() + ''1 day'', false)) '
                'FROM (SELECT concat(%I) FROM %s WHERE %2$I IS NOT NULL LIMIT 1000) AS sample(id)',
            layout, key.name, key.table_id), ARRAY[key.table_id], caller_path)::boolean END,
        _snowflake.default_sql(key.table_id, key.name) ~ 'v7|ulid', false)
$$;
COMMENT ON FUNCTION _snowflake.carries_time IS 'internal: whether a sample of keys needs no time column';

-- Numeric keys keep their values, and so do text keys that are all digits. Other text keys get new values if there is a
-- time to date them by. Keys of any other type always do.
CREATE FUNCTION _snowflake.needs_new_values(
    key _snowflake.column, layout @extschema@.snowflake_layout, has_time_column boolean, caller_path text
) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN typcategory = 'N' THEN false
        WHEN key.base_type <> ALL ('{text,varchar}'::regtype[]) THEN true
        WHEN NOT _snowflake.may_read(key.table_id) THEN false
        WHEN NOT (has_time_column OR _snowflake.carries_time(key, layout, caller_path)) THEN false
        ELSE _snowflake.peek(format('SELECT NOT EXISTS (TABLE %1$s) '
                'OR EXISTS (SELECT FROM %1$s WHERE NOT _snowflake.is_bigint(%2$I))', key.table_id, key.name),
            ARRAY[key.table_id], caller_path)::boolean
    END
    FROM pg_type WHERE oid = key.base_type
$$;
COMMENT ON FUNCTION _snowflake.needs_new_values IS 'internal: whether a column''s keys are no numbers';

-- Recognizes a key that has its new values already. Plans skip it, so repeating a call with rekey => true does nothing.
CREATE FUNCTION _snowflake.is_dated(table_id regclass, key_name name) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.default_generator(table_id, key_name) IS NOT NULL AND EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = table_id
            AND attname IN (_snowflake.suffixed(key_name, '_old'), _snowflake.suffixed(key_name, '_uuid')))
$$;
COMMENT ON FUNCTION _snowflake.is_dated IS 'internal: whether a migration has given a key its new values already';

-- A partition, a child, or a table whose key references another table gets its keys elsewhere, so the answer is false.
CREATE FUNCTION _snowflake.has_own_key(table_id regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key _snowflake.column;
BEGIN
    key := _snowflake.column_of(table_id, _snowflake.primary_column(table_id));
    RETURN (
        SELECT attinhcount = 0
            AND NOT EXISTS (
                SELECT FROM pg_constraint WHERE conrelid = table_id AND contype = 'f' AND attnum = ANY (conkey)
                    AND NOT (confrelid = conrelid AND confkey[array_position(conkey, attnum)] = attnum))
            AND (cardinality(p.conkey) = 1 OR relkind = 'p' OR _snowflake.is_counted(ARRAY[key])
                OR _snowflake.default_sql(table_id, attname) ~ '[(].*[)]$')
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        JOIN pg_constraint p ON (p.conrelid, p.contype) = (attrelid, 'p')
        WHERE (attrelid, attnum) = (table_id, key.number));
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN false;
END
$$;
COMMENT ON FUNCTION _snowflake.has_own_key IS 'internal: whether a table has a key that refers to no other';

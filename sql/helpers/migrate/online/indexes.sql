-- The indexes that an online migration builds concurrently, to take the old ones' places.

CREATE FUNCTION _snowflake.on_shadows(definition text, columns name[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(string_agg(space || CASE
        -- These places hold a type, a collation, an operator class, or the field of an EXTRACT.
        WHEN before IN ('.', '::', 'COLLATE', ')') OR before ~ '^[a-z_"]' OR opener = 'EXTRACT'
        -- And these a function, a schema, a named argument or an option.
            OR after IN ('(', '.', '=>') OR after = '=' AND space_after = '' THEN token
        ELSE coalesce((
            SELECT quote_ident(_snowflake.shadow_name(name))
            FROM unnest(columns) AS name WHERE quote_ident(name) = token), token)
    END, '' ORDER BY place), '')
    FROM _snowflake.tokens(definition)
$$;
COMMENT ON FUNCTION _snowflake.on_shadows IS
    'internal: part of an index''s definition, with the new columns in place of the old';

-- The uuids may be unique only together with other columns, such as a tenant or a partition's key.
CREATE FUNCTION _snowflake.uuid_index_columns(key _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT (
            SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum <> key.number, attname)
            FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (keys))
        FROM pg_index, CAST(indkey[:indnkeyatts - 1] AS smallint[]) AS keys
        WHERE indrelid = key.table_id AND indisunique AND indisvalid AND indpred IS NULL
            AND indexprs IS NULL AND key.number = ANY (keys)
        ORDER BY indnkeyatts, indisprimary DESC, indexrelid LIMIT 1), quote_ident(key.name))
$$;
COMMENT ON FUNCTION _snowflake.uuid_index_columns IS
    'internal: the columns of the unique index that keeps old uuids, with the uuid first';

-- The settings keep a definition, and so its name, the same in every connection. The client runs these
-- statements under its own search_path, so they name every schema.
CREATE FUNCTION _snowflake.twins(m _snowflake.migration)
    RETURNS TABLE (table_id regclass, original oid, name name, step _snowflake.step)
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET TimeZone = UTC
    SET bytea_output = hex
AS $$
    WITH tables AS MATERIALIZED (
        SELECT table_id, array_agg(name) AS columns
        FROM _snowflake.stored_columns((m.a).narrow) GROUP BY table_id
    ), wanted(table_id, original, is_unique, body, tablespace, predicate, note) AS (
        SELECT table_id, indexrelid, indisunique,
            format('%s %s', method, _snowflake.on_shadows(body, columns)),
            _snowflake.tablespace_clause(indexrelid), _snowflake.on_shadows(predicate, columns),
            format('Builds the index that will replace %s.', indexrelid::regclass)
        FROM tables JOIN pg_index ON indrelid = table_id, _snowflake.index_parts(indexrelid)
        WHERE indexrelid IN (SELECT unnest((m.a).indexes))
        UNION ALL
        SELECT table_id, NULL, true, format('btree (%s)', _snowflake.uuid_index_columns(col)), '', '',
            format('Builds the index for looking up the old uuids of %s.', table_id)
        FROM _snowflake.stored_columns((m.a).family) col WHERE m.map IS NOT NULL
    )
    SELECT table_id, original, name, _snowflake.new_step(
        format('CREATE %sINDEX CONCURRENTLY IF NOT EXISTS %s ON %s USING %s%s%s',
            CASE WHEN is_unique THEN 'UNIQUE ' END, name, table_id,
            _snowflake.qualified(body), tablespace, _snowflake.qualified(predicate)),
        'SHARE UPDATE EXCLUSIVE', note, reads_rows => true, phase => 'index',
        undo => _snowflake.drop_helper_sql('INDEX', table_id, name))
    FROM wanted, _snowflake.helper_name(m.name, replace(concat(
        coalesce(original, table_id)::regclass, is_unique, body, predicate,
        (SELECT spcname FROM pg_class c JOIN pg_tablespace s ON s.oid = reltablespace
            WHERE c.oid = original)),
        -- How a backslash prints depends on standard_conforming_strings, as it must.
        repeat(chr(92), CASE current_setting('standard_conforming_strings') WHEN 'on' THEN 1 ELSE 2 END),
        chr(92))) AS name
    ORDER BY table_id <> m.table_id, table_id, original
$$;
COMMENT ON FUNCTION _snowflake.twins IS
    'internal: the indexes to build, each with the one that it replaces, if any';

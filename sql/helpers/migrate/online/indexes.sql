-- The indexes of a copy. A twin is the copy's version of an index of the table, and gets that index's name in the swap.

-- Indexes the column of old keys. If a unique index has the key, this one is unique too, with the same other columns.
CREATE FUNCTION _snowflake.kept_index_sql(c _snowflake.copy, ch _snowflake.change) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE %sINDEX twin ON %s (%s)', CASE WHEN indexrelid IS NOT NULL THEN 'UNIQUE ' END,
        _snowflake.part(c, 'copy'), concat_ws(', ', quote_ident(ch.kept), (
            SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = c.table_id AND attnum = ANY (indkey[:indnkeyatts - 1]) AND attnum <> (ch.col).number)))
    FROM (SELECT) AS always LEFT JOIN pg_index ON indrelid = c.table_id AND indisunique AND indimmediate
        AND indpred IS NULL AND indexprs IS NULL AND (ch.col).number = ANY (indkey[:indnkeyatts - 1])
    ORDER BY indnkeyatts, indisprimary DESC, indkey::text LIMIT 1
$$;
COMMENT ON FUNCTION _snowflake.kept_index_sql IS 'internal: the index by which old keys can be looked up';

-- A twin's name is a hash of its definition, so an index with the expected name needs no further check. The finder is
-- the index by which a replay finds a row in the copy. If the table has no unique key (see row_key), the finder is an
-- extra index on a hash of the row, and the swap drops it.
CREATE FUNCTION _snowflake.twins(c _snowflake.copy)
    RETURNS TABLE (name name, statements text[], original oid, final_name name, is_finder boolean)
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET TimeZone = UTC
    SET bytea_output = hex SET default_tablespace = ''
AS $$
    WITH wanted(statements, original, final_name, is_finder) AS (
        SELECT ARRAY(
                SELECT _snowflake.as_adopted(c, 'pg_class', indexrelid, statement)
                FROM _snowflake.create_index_sql(indexrelid, _snowflake.part(c, 'copy'), 'twin') AS statement),
            indexrelid, relname, c.holds_rows AND indexrelid IS NOT DISTINCT FROM index_id
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid, _snowflake.row_key(c.table_id)
        WHERE indrelid = c.table_id AND (indisvalid OR relkind = 'I')
        UNION ALL
        -- Gather no statistics on the hashes: row security would not hide them, and a hash can give a row away.
        SELECT ARRAY[
            format('CREATE INDEX twin ON %s (%s)', _snowflake.part(c, 'copy'),
                _snowflake.hash_sql(c, 'copy', 'snowflake_copy_' || c.name, false)),
            format('ALTER INDEX %s.twin ALTER COLUMN 1 SET STATISTICS 0', c.home)], NULL, NULL, true
        FROM _snowflake.row_key(c.table_id) WHERE index_id IS NULL AND c.holds_rows
        UNION ALL
        SELECT ARRAY[_snowflake.kept_index_sql(c, ch)], NULL,
            (parse_ident(_snowflake.free_name(c.table_id, _snowflake.kept_suffix(col) || '_key', '')))[2]::name, false
        FROM unnest(c.changes) ch WHERE is_key AND c.holds_rows
    )
    SELECT name::name, ARRAY(
            -- The statements have the placeholder "twin" for the index's name. Replace only its first occurrence and a
            -- final USING INDEX twin, since a user's column or string may contain the same word.
            SELECT regexp_replace(regexp_replace(statement, '(INDEX |CONSTRAINT |[.])twin ',
                    chr(92) || '1' || name || ' '),
                '( USING INDEX )twin( DEFERRABLE| DEFERRABLE INITIALLY DEFERRED|)$',
                chr(92) || '1' || name || chr(92) || '2')
            FROM unnest(statements) AS statement),
        original, final_name, is_finder
    FROM (
        SELECT *, format('snowflake_copy_%s_%s', c.name, _snowflake.digest(
            statements::text || row_number() OVER (PARTITION BY statements ORDER BY original), 8)) AS name
        FROM wanted
    ) AS named
    ORDER BY is_finder DESC, original
$$;
COMMENT ON FUNCTION _snowflake.twins IS 'internal: the indexes that a copy needs, with its finder first';

-- A publication FOR ALL TABLES includes the copy, and then forbids UPDATE and DELETE unless it has a replica identity.
CREATE FUNCTION _snowflake.identity_sql(c _snowflake.copy, finder name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', _snowflake.part(c, 'copy'), CASE
        WHEN index_id IS NULL THEN 'FULL'
        WHEN (SELECT indisprimary FROM pg_index WHERE indexrelid = index_id) THEN 'DEFAULT'
        ELSE format('USING INDEX %I', finder)
    END)
    FROM _snowflake.row_key(c.table_id)
$$;
COMMENT ON FUNCTION _snowflake.identity_sql IS 'internal: lets a copy''s rows be changed, even if it is published';

-- A partition's copy is attached only once it is indexed, or it would get its parent's indexes while being filled.
CREATE FUNCTION _snowflake.attach_sql(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s ATTACH PARTITION %s %s', c.parent_copies[1], copy, bound)
    FROM _snowflake.part(c, 'copy') AS copy, _snowflake.bound_sql(c.table_id) AS bound
    WHERE bound IS NOT NULL AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = to_regclass(copy))
$$;
COMMENT ON FUNCTION _snowflake.attach_sql IS 'internal: attaches a partition''s copy; NULL if that is not due';

-- Undoes autovacuum_enabled = off. All storage options are set again, so that the copy lists them in the table's order.
CREATE FUNCTION _snowflake.settle_sql(c _snowflake.copy) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN c.holds_rows THEN ARRAY[
        format('ALTER TABLE %s RESET (autovacuum_enabled)%s', copy,
            ', SET (' || _snowflake.options_list(reloptions) || ')'),
        'ANALYZE ' || copy
    ] ELSE '{}' END
    FROM pg_class, _snowflake.part(c, 'copy') AS copy WHERE oid = c.table_id
$$;
COMMENT ON FUNCTION _snowflake.settle_sql IS 'internal: gives a full copy its statistics, and to autovacuum';

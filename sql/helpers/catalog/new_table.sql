-- A table that we create for a user must show no row that its source would hide. The statements
-- here name everything in full, so they are safe under any search_path.

CREATE FUNCTION _snowflake.row_security_of(
    tables regclass[], OUT is_enabled boolean, OUT is_forced boolean
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(bool_or(relrowsecurity), false),
        coalesce(bool_or(relrowsecurity AND relforcerowsecurity), false)
    FROM pg_class WHERE oid = ANY (tables)
$$;
COMMENT ON FUNCTION _snowflake.row_security_of IS
    'internal: whether any of the tables has row security, and whether that binds the owner too';

-- Call this once the table exists, and run its statements in the transaction that created it.
--
-- Default privileges may have opened the table, so everyone but the owner loses all rights. That
-- does not hold back pg_read_all_data, a later GRANT ON ALL TABLES or the owner, but row security
-- does. It is turned on only where a source has it, because it also stops a dump by any role that
-- it binds. No policy is made here, so where a source is forced, even the owner sees no row.
CREATE FUNCTION _snowflake.close_table_sql(new_table regclass, sources regclass[]) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_remove(ARRAY[
        (SELECT format('REVOKE ALL ON TABLE %s FROM ', new_table)
                || string_agg(DISTINCT _snowflake.role_name(grantee), ', ')
            FROM pg_class, aclexplode(relacl) WHERE oid = new_table AND grantee <> relowner),
        CASE WHEN is_enabled THEN format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', new_table) END,
        CASE WHEN is_forced THEN format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', new_table) END
    ], NULL)
    FROM _snowflake.row_security_of(sources)
$$;
COMMENT ON FUNCTION _snowflake.close_table_sql IS
    'internal: the statements that close a new table to those from whom its sources hide rows';

-- A table that we create for a user must show no row that its source would hide. The statements
-- here name everything in full, so they are safe under any search_path.

-- pg_dump reads partitions and not their table. So a role with pg_read_all_data can dump a database whose
-- only row security is on partitioned tables, and any table with row security that we added would stop it.
CREATE FUNCTION _snowflake.has_dump_to_spare() RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (
        SELECT FROM pg_roles
        WHERE rolcanlogin AND NOT (rolsuper OR rolbypassrls) AND pg_has_role(oid, 'pg_read_all_data', 'MEMBER')
    ) AND NOT EXISTS (
        SELECT FROM pg_class c WHERE relkind = 'r' AND relrowsecurity AND NOT EXISTS (
            SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = 'snowflake_through_table'))
$$;
COMMENT ON FUNCTION _snowflake.has_dump_to_spare IS
    'internal: whether some role can dump the database only while our tables have no row security';

CREATE FUNCTION _snowflake.row_security_of(
    tables regclass[], OUT is_enabled boolean, OUT is_forced boolean
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(*) > 0, coalesce(bool_or(relforcerowsecurity), false)
    FROM pg_class WHERE oid = ANY (tables) AND relrowsecurity AND (SELECT NOT _snowflake.has_dump_to_spare())
$$;
COMMENT ON FUNCTION _snowflake.row_security_of IS
    'internal: whether a new table gets row security from its sources, and whether that binds the owner';

CREATE FUNCTION _snowflake.revoke_all_sql(new_table regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('REVOKE ALL ON TABLE %s FROM ', new_table)
        || string_agg(DISTINCT _snowflake.role_name(grantee), ', ')
    FROM pg_class, aclexplode(relacl) WHERE oid = new_table AND grantee <> relowner
$$;
COMMENT ON FUNCTION _snowflake.revoke_all_sql IS
    'internal: takes all rights on a table from all but its owner, or NULL if they have none';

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
        _snowflake.revoke_all_sql(new_table),
        CASE WHEN is_enabled THEN format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', new_table) END,
        CASE WHEN is_forced THEN format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', new_table) END
    ], NULL)
    FROM _snowflake.row_security_of(sources)
$$;
COMMENT ON FUNCTION _snowflake.close_table_sql IS
    'internal: the statements that close a new table to those from whom its sources hide rows';

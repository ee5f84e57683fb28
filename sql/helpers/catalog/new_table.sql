-- A table that we create for a user, such as a map, must show no row that its source table would hide. The statements
-- here give every name in full, so they are safe under any search_path.

-- pg_dump fails on a table whose row security applies to the dumping role. But it reads partitions directly, so row
-- security on a partitioned table does not stop it. If a database has no other row security, a role with
-- pg_read_all_data can dump it, and row security on a new table of ours would break that role's backups.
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

-- Call this once the table exists, and run its statements in the transaction that created the table.
--
-- Default privileges may have given other roles rights on the new table, so everyone but the owner loses all rights.
-- The owner, members of pg_read_all_data and roles in a later GRANT ON ALL TABLES could still read it, and only row
-- security stops those. Row security is turned on only if a source has it, because it also makes their dumps fail. No
-- policy is made here, so if a source forces row security, even the owner sees no row.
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

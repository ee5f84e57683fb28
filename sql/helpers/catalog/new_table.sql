-- A table that we create for a user, such as a map, must show no row that its source table would hide. The statements
-- here give every name in full, so they are safe under any search_path.

-- Whether row security on a new table of ours would break a role's backups. pg_dump fails on a table whose row security
-- applies to the dumping role, so a member of pg_read_all_data can dump only while no table has row security.
-- Partitioned tables are ignored, because pg_dump reads their partitions directly.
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

-- Returns the statements that hide a new table's rows. Run them in the transaction that created the table. They revoke
-- what default privileges gave to other roles. Only row security also stops the owner, pg_read_all_data and a later
-- GRANT ON ALL TABLES, but it makes their dumps fail, so it is turned on only if a source table has it. No policy is
-- made, so if a source forces row security, even the owner sees no row.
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

-- Dropping what a migration has made: to copy a table again, to finish, or to take it all back.

-- The objects are looked up by name in every schema, since their table may have been moved or dropped.
CREATE FUNCTION _snowflake.made_objects(member text, with_map boolean)
    RETURNS TABLE (statement text, relation regclass, is_allowed boolean)
    LANGUAGE sql STABLE ROWS 4 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), tgrelid::regclass,
        pg_has_role(relowner, 'USAGE')
    FROM pg_proc p
    JOIN pg_depend ON (refclassid, refobjid, classid) = (p.tableoid, p.oid, 'pg_trigger'::regclass)
    JOIN pg_trigger t ON t.oid = objid JOIN pg_class c ON c.oid = tgrelid
    WHERE proname = ('snowflake_follow_' || member)::name
    UNION ALL
    SELECT format('DROP FUNCTION %s', p.oid::regprocedure), NULL,
        pg_has_role(proowner, 'USAGE') OR pg_has_role(nspowner, 'USAGE')
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE proname = ('snowflake_follow_' || member)::name
    UNION ALL
    SELECT format('DROP TABLE %s', c.oid::regclass), c.oid::regclass,
        pg_has_role(relowner, 'USAGE') OR pg_has_role(nspowner, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relpersistence <> 't' AND relname = ANY (ARRAY['snowflake_copy_' || member, 'snowflake_log_' || member,
        CASE WHEN with_map THEN 'snowflake_map_' || member END]::name[])
$$;
COMMENT ON FUNCTION _snowflake.made_objects IS 'internal: what was made for a table, in an order to drop it in';

-- If the table has changed owner, its copy, log and trigger function may belong to a role whose rights the caller
-- lacks. Those objects are then left behind with a warning, and their replacements get new names.
CREATE FUNCTION _snowflake.drop_parts(member text, with_map boolean, caller_path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    left_over CONSTANT text := (
        SELECT string_agg(statement, '; ') FROM _snowflake.made_objects(member, true) WHERE NOT is_allowed);
    new_name CONSTANT text := _snowflake.digest(member || clock_timestamp(), 8);
BEGIN
    PERFORM _snowflake.run_all(
        ARRAY(SELECT statement FROM _snowflake.made_objects(member, with_map OR left_over IS NOT NULL) WHERE is_allowed),
        _snowflake.ddl_path(caller_path));
    UPDATE _snowflake.migration_tables SET stage = NULL WHERE name = member;
    IF left_over IS NOT NULL THEN
        RAISE WARNING 'some objects of the migration belong to a former owner, and are no longer used'
        USING DETAIL = left_over, HINT = 'Have that role run these statements.';
        UPDATE _snowflake.migration_tables SET name = new_name WHERE name = member;
        UPDATE _snowflake.migration_columns c SET member = new_name
        WHERE c.member = drop_parts.member
            AND migration = (SELECT migration FROM _snowflake.migration_tables WHERE name = new_name);
    END IF;
    RETURN left_over IS NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.drop_parts IS
    'internal: drops a table''s trigger, log and copy, and tells whether it keeps its name';

CREATE FUNCTION _snowflake.require_no_swap(migration_name text, table_name regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (SELECT has_swapped FROM _snowflake.migrations WHERE name = migration_name)
        OR (_snowflake.restored_migration(table_name)).finish IS NOT NULL
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s', table_name),
            DETAIL = 'The swap is done, at least for some tables, and their old rows are gone.',
            HINT = 'Run its plan again to finish it.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_no_swap IS 'internal: refuses an undo after the swap';

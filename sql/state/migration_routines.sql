-- The routines on which an online migration's records, triggers and indexes depend. They are not helpers: an update of
-- the extension replaces them in place, so those objects survive it.

CREATE FUNCTION _snowflake.this_database() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s/%s', system_identifier, oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;
COMMENT ON FUNCTION _snowflake.this_database() IS 'internal: differs wherever OIDs may mean other tables';

-- Finds the tables of online migrations by their recorded OIDs. A restore gives every table a new OID, so in a restored
-- database a table is found by the migration's trigger on it, or else by its recorded name.
CREATE FUNCTION _snowflake.migration_members(only_migration text DEFAULT NULL)
    RETURNS TABLE (migration text, name text, table_id regclass)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT t.migration, t.name, coalesce(
        (SELECT oid FROM pg_class
            WHERE oid = t.table_oid AND t.database = (SELECT _snowflake.this_database())),
        (SELECT tgrelid FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
            WHERE tgname = ('!snowflake_' || t.name)::name ORDER BY relname <> t.table_name, c.oid LIMIT 1),
        (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE (nspname, relname) = (t.schema_name, t.table_name) AND relkind IN ('r', 'p')
                AND pg_has_role(to_regrole(quote_ident(m.started_by)), relowner, 'USAGE') IS NOT FALSE)
    )::regclass
    FROM _snowflake.migration_tables t JOIN _snowflake.migrations m ON m.name = t.migration
    WHERE t.migration = coalesce(only_migration, t.migration);
END
$$;
COMMENT ON FUNCTION _snowflake.migration_members(text) IS
    'internal: the tables of the migrations, with NULL for one that was dropped';

CREATE FUNCTION _snowflake.may_steer(migration text) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM _snowflake.migrations m
        WHERE m.name = migration AND CASE
            WHEN pg_has_role(to_regrole(quote_ident(started_by)), 'USAGE') THEN false
            ELSE (
                SELECT bool_and(pg_has_role(relowner, 'USAGE'))
                FROM _snowflake.migration_members(m.name) JOIN pg_class c ON c.oid = table_id
            ) IS NOT TRUE AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        END);
END
$$;
COMMENT ON FUNCTION _snowflake.may_steer(text) IS
    'internal: whether the caller started a migration, or owns all its tables';

CREATE FUNCTION _snowflake.guard_migration() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_row CONSTANT jsonb := to_jsonb(OLD);
    new_row CONSTANT jsonb := to_jsonb(NEW);
    field CONSTANT text := CASE TG_TABLE_NAME WHEN 'migrations' THEN 'name' ELSE 'migration' END;
BEGIN
    -- A publication may include these records. A subscriber skips such rows, since the migration is not running there.
    IF current_setting('session_replication_role') = 'replica'
        AND EXISTS (SELECT FROM pg_stat_subscription WHERE pid = pg_backend_pid())
    THEN
        RETURN NULL;
    ELSIF NOT (_snowflake.may_steer(old_row ->> field) AND _snowflake.may_steer(new_row ->> field)) THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to change the record of an online migration',
            DETAIL = 'Only the role that started it, or one that owns all its tables, may do that.',
            HINT = 'Connect as that role.';
    END IF;
    -- A row must not name a role or a table whose rights the writer lacks. Such a value is replaced (by the writer's
    -- role, or by NULL) rather than refused, so that any role can restore a dump.
    IF new_row ? 'started_by'
        AND pg_has_role(to_regrole(quote_ident(new_row ->> 'started_by')), 'USAGE') IS NOT TRUE
    THEN
        RETURN jsonb_populate_record(NEW, jsonb_build_object('started_by', current_user));
    ELSIF new_row ? 'table_oid' AND NOT EXISTS (
        SELECT FROM pg_class WHERE oid = (new_row ->> 'table_oid')::oid AND pg_has_role(relowner, 'USAGE')
    ) THEN
        RETURN jsonb_populate_record(NEW, '{"table_oid": null}');
    END IF;
    RETURN coalesce(NEW, OLD);
END
$$;
COMMENT ON FUNCTION _snowflake.guard_migration() IS 'internal: keeps a migration''s record to its owner';

-- Whether a row of `source` can still be written to its log. The migration's trigger asks first, so that no DDL on
-- either table can make the application's write fail. It is marked IMMUTABLE so that the answer becomes a constant in
-- the trigger's plan, which PostgreSQL discards whenever either table changes. It does not SELECT from the catalog,
-- since the writer's snapshot may be older than the DDL.
CREATE FUNCTION _snowflake.can_log(source regclass, log regclass, log_name text, columns name[])
    RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- This query fails unless each logged column still has its name, and the same type as its column in the log.
    EXECUTE (
        SELECT format('SELECT record_image_eq(ROW(%s), ROW(%s))',
            string_agg(format('(NULL::%s).%I', source, name), ', '),
            string_agg(format('(NULL::%s).k%s', log, place), ', '))
        FROM unnest(columns) WITH ORDINALITY AS logged(name, place));
    -- The trigger runs as the log's owner. If the table has since been given to another role, the former owner must not
    -- go on getting the table's rows through the log.
    RETURN (to_regclass(log_name) = log AND has_table_privilege(log, 'INSERT')
        AND has_table_privilege(source, 'TRIGGER WITH GRANT OPTION')) IS TRUE;
EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
    RETURN false;
END
$$;
COMMENT ON FUNCTION _snowflake.can_log(regclass, regclass, text, name[]) IS
    'internal: whether a table and its log still fit each other';

CREATE FUNCTION _snowflake.refuse_new_partition(guard name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class c, pg_partition_tree(c.oid) WHERE relname = guard AND relkind = 'I' AND isleaf
    ) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot add a partition while an online migration checks the table''s foreign keys',
            DETAIL = 'The new partition would not get them.',
            HINT = 'Try again in a moment. If the migration was interrupted, run its plan again.';
    END IF;
    RETURN false;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_new_partition(name) IS
    'internal: raises an error if a partition has just got a copy of this index';

-- Lets the index of guard_sql (helpers/migrate/online/constraints.sql) refuse new partitions. An index can call only an
-- IMMUTABLE function, but only a VOLATILE one sees the partition that is being added, so this one wraps the other.
CREATE FUNCTION _snowflake.no_new_partition(guard name) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ BEGIN RETURN _snowflake.refuse_new_partition(guard); END $$;
COMMENT ON FUNCTION _snowflake.no_new_partition(name) IS 'internal: refuse_new_partition, for an index';

CREATE FUNCTION _snowflake.grant_migration_rights() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY
        '{migrations, migration_tables, migration_columns, migration_leftovers, past_ids}'::text[]
    LOOP
        CALL _snowflake.keep_to_owner('TABLE', '_snowflake.' || name);
        EXECUTE format('GRANT SELECT, INSERT%s ON _snowflake.%s TO PUBLIC',
            CASE WHEN name <> 'past_ids' THEN ', UPDATE, DELETE' END, name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.grant_migration_rights() IS 'internal: lets any role record its migrations';

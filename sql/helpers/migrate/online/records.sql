-- Recording a migration, and keeping it to one connection at a time.

CREATE TYPE _snowflake.runner AS (
    migration text,
    task integer,
    action text,
    since timestamptz,
    caller_path text,
    timeout text,
    batch_rows integer,
    pause interval,
    step _snowflake.online_step,
    -- The number of rounds since the last swap, and the number of transactions that the present step has run.
    rounds integer,
    turns integer,
    -- 'again' repeats the step, 'next' goes on, 'replan' starts a new round, and 'end' ends the task.
    outcome text,
    -- The seconds to sleep before the next transaction, when no lock is held.
    rest double precision,
    step_began timestamptz,
    speaks_at timestamptz,
    older_snapshots text[],
    -- A table whose copy differs. The next transaction raises the error, so that the order to copy again is committed.
    unequal regclass
);
COMMENT ON TYPE _snowflake.runner IS 'internal: the state of one call of online_task';

CREATE FUNCTION _snowflake.enroll(migration_name text, tables regclass[]) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH present AS MATERIALIZED (
        SELECT name, nspname, relname, c.oid, (SELECT _snowflake.this_database()) AS database
        FROM _snowflake.member_names(migration_name, tables || ARRAY(
            SELECT table_id FROM _snowflake.migration_members(migration_name)
            JOIN pg_class c ON c.oid = table_id WHERE pg_has_role(relowner, 'USAGE')))
        JOIN pg_class c ON c.oid = table_id JOIN pg_namespace n ON n.oid = relnamespace
    ), renamed AS (
        UPDATE _snowflake.migration_tables t
        SET (schema_name, table_name, table_oid, database) = (nspname, relname, p.oid, p.database)
        FROM present p WHERE t.name = p.name
            AND (schema_name, table_name, table_oid, t.database) IS DISTINCT FROM (nspname, relname, p.oid, p.database)
    )
    INSERT INTO _snowflake.migration_tables (name, migration, schema_name, table_name, table_oid, database)
    SELECT name, migration_name, nspname, relname, oid, database FROM present
    WHERE name NOT IN (SELECT name FROM _snowflake.migration_tables WHERE migration = migration_name)
$$;
COMMENT ON FUNCTION _snowflake.enroll IS 'internal: records tables as part of a migration, under their present names';

CREATE FUNCTION _snowflake.start_migration(requests _snowflake.request[], action text, caller_path text)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    migration_name text := (
        SELECT min(m.name) FROM _snowflake.migrations m, _snowflake.stored_requests(m.name)
        WHERE ((r).table_id, (r).is_key) IN (SELECT table_id, is_key FROM unnest(requests))
            AND ((r).is_key OR r = ANY (requests)));
    m _snowflake.migration;
BEGIN
    -- If the plan's first statement is run again after the swap, it must not replace the keys a second time.
    requests := ARRAY(
        SELECT given FROM unnest(requests) given WHERE NOT (is_mapped AND _snowflake.is_dated(table_id, column_name)));
    requests := requests || ARRAY(
        SELECT r FROM _snowflake.stored_requests(migration_name) WHERE NOT is_done AND NOT EXISTS (
            SELECT FROM unnest(requests) given
            WHERE given.table_id = (r).table_id AND (given.is_key AND (r).is_key OR given = r)));
    IF requests = '{}' THEN
        RETURN migration_name;
    END IF;
    m := _snowflake.migration_of(migration_name, requests);
    PERFORM _snowflake.judge(action, _snowflake.online_findings(m, caller_path),
        coalesce((SELECT accepted FROM _snowflake.migrations WHERE name = migration_name), '{}'));
    IF migration_name IS NULL THEN
        INSERT INTO _snowflake.migrations (name) VALUES (_snowflake.unused_name((requests[1]).table_id))
        RETURNING name INTO migration_name;
    END IF;
    PERFORM _snowflake.enroll(migration_name, _snowflake.members_of(m));
    -- Another connection may have started a migration of these tables meanwhile. This check finds it if it has
    -- committed. If it had not, it chose the same names, so the inserts above have raised unique_violation.
    IF EXISTS (SELECT FROM _snowflake.other_migrations(_snowflake.members_of(m), migration_name)) THEN
        RAISE unique_violation;
    END IF;
    DELETE FROM _snowflake.migration_columns WHERE migration = migration_name AND NOT is_done;
    INSERT INTO _snowflake.migration_columns
        (migration, place, member, column_name, is_key, layout, generator, is_mapped, time_column, time_zone)
    SELECT migration_name,
        ordinality + (SELECT coalesce(max(place), 0) FROM _snowflake.migration_columns WHERE migration = migration_name),
        name, column_name, is_key, layout, generator, is_mapped, time_column, time_zone
    FROM unnest(requests) WITH ORDINALITY JOIN _snowflake.migration_members(migration_name) USING (table_id);
    RETURN migration_name;
EXCEPTION WHEN unique_violation THEN
    RAISE object_in_use USING
        MESSAGE = format('cannot %s in two connections at once', action),
        DETAIL = 'Another connection has just started a migration of these tables.',
        HINT = 'Nothing was changed here. Watch it with snowflake_online_progress().';
END
$$;
COMMENT ON FUNCTION _snowflake.start_migration IS 'internal: records a migration unless it is blocked, and names it';

-- Makes this call the migration's runner. A running migration locks its row in each transaction (see hold), so the
-- UPDATE gets through between two of those transactions, and the former runner then fails in hold().
CREATE FUNCTION _snowflake.take_over(r _snowflake.runner) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0
AS $$
DECLARE
    other CONSTANT integer := (SELECT runner FROM _snowflake.migrations WHERE name = r.migration);
BEGIN
    PERFORM set_config('lock_timeout', r.timeout, true);
    IF NOT EXISTS (SELECT FROM _snowflake.migrations WHERE name = r.migration FOR NO KEY UPDATE SKIP LOCKED) THEN
        RAISE NOTICE 'waiting for process %, which is running this migration', other;
    END IF;
    UPDATE _snowflake.migrations SET runner = pg_backend_pid(), runner_since = r.since, started_by = current_user,
        accepted = ARRAY(SELECT DISTINCT unnest(accepted || _snowflake.accepted_hazards()))
    WHERE name = r.migration;
    UPDATE _snowflake.migration_tables SET compared_at = NULL WHERE migration = r.migration AND compared_at IS NOT NULL;
EXCEPTION WHEN lock_not_available THEN
    RAISE lock_not_available USING
        MESSAGE = format('cannot %s: lock timeout', r.action),
        DETAIL = format('Process %s is running this migration, and its step did not end within %s.', other, r.timeout),
        HINT = 'Let that process go on, or cancel it.';
END
$$;
COMMENT ON FUNCTION _snowflake.take_over IS 'internal: makes this call the one that runs a migration';

CREATE FUNCTION _snowflake.hold(r _snowflake.runner) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM FROM _snowflake.migrations WHERE (name, runner_since) = (r.migration, r.since) FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE object_in_use USING
            MESSAGE = format('cannot %s in two connections at once', r.action),
            DETAIL = coalesce('Process ' || (SELECT runner FROM _snowflake.migrations WHERE name = r.migration)
                || ' has taken the migration over.', 'Another connection has ended the migration.'),
            HINT = 'Nothing is lost. Watch it with snowflake_online_progress().';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.hold IS 'internal: keeps the migration to this call until the commit';

-- Running a task of an online migration. psql goes on after an error, and days may pass between two
-- tasks, so each one judges the migration afresh.

CREATE TYPE _snowflake.runner AS (
    migration text,
    task integer,
    action text,
    -- When this call took the migration over.
    since timestamptz,
    caller_path text,
    timeout text,
    batch_rows integer,
    pause interval,
    step _snowflake.online_step,
    -- The rounds since the last swap, and the transactions of the present step.
    rounds integer,
    turns integer,
    -- 'again' repeats the step, 'next' goes on, 'replan' starts a new round, and 'end' ends the task.
    outcome text,
    -- The seconds to sleep before the next transaction, when no lock is held.
    rest double precision,
    step_began timestamptz,
    speaks_at timestamptz,
    older_snapshots text[],
    -- A table whose copy differs. The error comes once that has been committed.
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
    -- A statement that is run again after the swap must not date the keys a second time.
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
    PERFORM _snowflake.judge(action, _snowflake.online_findings(m, caller_path));
    IF migration_name IS NULL THEN
        INSERT INTO _snowflake.migrations (name) VALUES (_snowflake.unused_name((requests[1]).table_id))
        RETURNING name INTO migration_name;
    END IF;
    PERFORM _snowflake.enroll(migration_name, _snowflake.members_of(m));
    DELETE FROM _snowflake.migration_columns WHERE migration = migration_name AND NOT is_done;
    INSERT INTO _snowflake.migration_columns
        (migration, place, member, column_name, is_key, layout, generator, is_mapped, time_column, time_zone)
    SELECT migration_name,
        ordinality + (SELECT coalesce(max(place), 0) FROM _snowflake.migration_columns WHERE migration = migration_name),
        name, column_name, is_key, layout, generator, is_mapped, time_column, time_zone
    FROM unnest(requests) WITH ORDINALITY JOIN _snowflake.migration_members(migration_name) USING (table_id);
    RETURN migration_name;
END
$$;
COMMENT ON FUNCTION _snowflake.start_migration IS 'internal: records a migration unless it is blocked, and names it';

CREATE FUNCTION _snowflake.raise_out_of_turn(table_name text, task text, earlier integer) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('cannot run step "%s" for %s yet', task, table_name),
        DETAIL = format('The step "%s" is not done: it failed, or was left out.',
            (SELECT t.task FROM _snowflake.task_list() t WHERE place = earlier)),
        HINT = 'Ask for the plan again, and run its statements in order.';
END
$$;
COMMENT ON FUNCTION _snowflake.raise_out_of_turn IS 'internal: refuses a task while an earlier one has never ended';

-- A second connection takes the migration over between two transactions of the first, which then stops.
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
    UPDATE _snowflake.migrations SET runner = pg_backend_pid(), runner_since = r.since, started_by = current_user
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

CREATE FUNCTION _snowflake.require_pace(batch_rows integer, pause interval) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF batch_rows NOT BETWEEN 1 AND 1000000 OR pause NOT BETWEEN '0' AND '1 hour' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'batch_rows or pause is out of range',
            DETAIL = 'A batch has 1 to 1,000,000 rows, and a pause lasts from 0 to 1 hour.',
            HINT = 'Pass such as batch_rows => 1000, pause => ''50ms''.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_pace IS 'internal: refuses a batch or a pause that is out of range';

CREATE FUNCTION _snowflake.begin_task(
    table_name regclass, task_name text, requests _snowflake.request[], batch_rows integer, pause interval,
    caller_path text
) RETURNS _snowflake.runner
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    r _snowflake.runner;
BEGIN
    r.task := (SELECT place FROM _snowflake.task_list() WHERE task = task_name);
    IF r.task IS NULL OR r.task = 1 AND requests[1] IS NOT DISTINCT FROM NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a step of an online migration', left(task_name, 100)),
            DETAIL = 'This procedure is only for the statements of a plan.',
            HINT = 'Run the statements of the plan as they are.';
    END IF;
    PERFORM _snowflake.require_table(table_name), _snowflake.require_pace(batch_rows, pause);
    r.action := format('migrate %s', table_name);
    PERFORM _snowflake.refuse_blockers(r.action, ARRAY(SELECT _snowflake.not_owned(ARRAY[table_name])));
    RAISE NOTICE 'migrating %: %', table_name, task_name;

    r.migration := CASE r.task WHEN 1 THEN _snowflake.start_migration(requests, r.action, caller_path)
        ELSE _snowflake.migration_with(table_name) END;
    r.outcome := CASE WHEN r.task = 1 OR r.migration IS NULL THEN 'end' ELSE 'replan' END;
    IF r.migration IS NULL AND r.task < 7 THEN
        PERFORM _snowflake.raise_out_of_turn(table_name::text, task_name, 1);
    END IF;
    SELECT clock_timestamp(), caller_path, _snowflake.online_timeout(), coalesce(batch_rows, 20000),
        coalesce(pause, '0'), 0, 0
    INTO r.since, r.caller_path, r.timeout, r.batch_rows, r.pause, r.rounds, r.rest;
    IF r.migration IS NOT NULL THEN
        PERFORM _snowflake.take_over(r);
        PERFORM _snowflake.require_no_swap(r.migration, table_name) WHERE r.task = 8;
    END IF;
    RETURN r;
END
$$;
COMMENT ON FUNCTION _snowflake.begin_task IS 'internal: finds or records the migration, and takes it over';

-- Steps of an earlier task are done too if that has ended before: they are due again after DDL.
CREATE FUNCTION _snowflake.begin_round(INOUT r _snowflake.runner, OUT steps _snowflake.online_step[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    reached CONSTANT integer := (SELECT m.reached FROM _snowflake.migrations m WHERE name = r.migration);
    due record;
    earliest integer;
BEGIN
    PERFORM _snowflake.hold(r);
    r.rounds := r.rounds + 1;
    IF r.task = 8 THEN
        steps := ARRAY(SELECT _snowflake.closing_steps(8, r.migration));
        RETURN;
    END IF;
    due := _snowflake.due_steps(r.migration, r.task);
    steps := due.steps;
    earliest := (SELECT min(task) FROM unnest(steps) WHERE task > reached OR task = 6);
    IF steps = '{}' THEN
        UPDATE _snowflake.migrations m SET reached = greatest(m.reached, r.task) WHERE name = r.migration;
        r.outcome := 'end';
    ELSIF earliest < r.task THEN
        PERFORM _snowflake.raise_out_of_turn(substr(r.action, length('migrate ') + 1),
            (SELECT task FROM _snowflake.task_list() WHERE place = r.task), earliest);
    ELSIF r.rounds > 30 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot %s: the copies do not stay up to date', r.action),
            DETAIL = format('After 30 rounds, %s is due again. The table is being altered or truncated, or has '
                'writes that its copy cannot repeat at once.', (steps[1]).relations),
            HINT = 'Nothing is lost. Pause that work, and run the plan again.';
    ELSIF (steps[1]).task < 7 THEN
        IF r.rounds = 1 OR EXISTS (SELECT FROM unnest(steps) WHERE action IN ('create', 'swap')) THEN
            PERFORM _snowflake.refuse_blockers(r.action, ARRAY(SELECT _snowflake.online_blockers(due.m)));
        END IF;
        -- Keys that were written since the start may be above the new IDs, or no numbers.
        PERFORM _snowflake.refuse_blockers(r.action, ARRAY(
            SELECT f FROM unnest(steps) s, unnest(_snowflake.completed_moves(due.m, (s.swap).copies)) moved,
                _snowflake.move_findings(moved, r.caller_path) f
            WHERE s.action = 'swap'));
        PERFORM _snowflake.enroll(r.migration, _snowflake.members_of(due.m));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.begin_round IS 'internal: the steps that are due, unless blocked or out of turn';

CREATE FUNCTION _snowflake.do_locked(r _snowflake.runner) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    s CONSTANT _snowflake.online_step := r.step;
    c CONSTANT _snowflake.copy := s.c;
    path CONSTANT text := r.caller_path;
    stamp text;
    are_equal boolean;
BEGIN
    PERFORM _snowflake.hold(r);
    -- The table may have changed since the round began, or while this waited for its lock.
    IF c.name IS NOT NULL AND (CASE s.action
        WHEN 'create' THEN EXISTS (
            SELECT FROM unnest(c.changes) WHERE col IS DISTINCT FROM _snowflake.column_of(c.table_id, (col).name))
            OR NOT EXISTS (SELECT FROM pg_class WHERE (oid, relnamespace) = (c.table_id, c.home))
        ELSE NOT EXISTS (SELECT FROM _snowflake.migration_tables WHERE (name, seal) = (c.name, _snowflake.seal(c)))
    END) THEN
        RETURN 'replan';
    END IF;

    CASE s.action
    WHEN 'drop', 'drop map' THEN
        RETURN CASE WHEN _snowflake.drop_parts(s.member, s.action = 'drop map', path) THEN 'next' ELSE 'replan' END;
    WHEN 'create map' THEN
        PERFORM _snowflake.create_map(s.mv, path);
    WHEN 'create' THEN
        PERFORM _snowflake.create_copy(c, path);
    WHEN 'fill map' THEN
        PERFORM _snowflake.date_keys(s.mv, (s.mv).r.table_id::text, path);
    WHEN 'watch' THEN
        PERFORM _snowflake.write_follower(c, false, path);
    WHEN 'date' THEN
        PERFORM _snowflake.date_keys(s.mv, 'ONLY ' || c.table_id, path);
        UPDATE _snowflake.migration_tables SET stage = 'dated' WHERE name = c.name;
    WHEN 'copy' THEN
        RETURN CASE WHEN _snowflake.copy_batch(c, r.batch_rows, path) THEN 'next' ELSE 'again' END;
    WHEN 'index' THEN
        PERFORM _snowflake.run_ddl(r.action, s.statements, true, path);
        UPDATE _snowflake.migration_tables SET indexes_done = indexes_done + 1 WHERE name = c.name;
    WHEN 'settle' THEN
        PERFORM _snowflake.run_ddl(
            r.action, array_remove(_snowflake.settle_sql(c) || _snowflake.attach_sql(c), NULL), true, path);
        UPDATE _snowflake.migration_tables SET stage = 'indexed' WHERE name = c.name;
    WHEN 'pair', 'validate' THEN
        PERFORM _snowflake.run_ddl(r.action, s.statements, true, path);
    WHEN 'replay' THEN
        IF _snowflake.log_entries(c, 1) > 0 THEN
            RETURN CASE WHEN _snowflake.replay(c, path) > 200 AND r.turns < 20 THEN 'again' ELSE 'next' END;
        END IF;
    WHEN 'mirror' THEN
        RETURN CASE WHEN _snowflake.start_mirror(c, path) THEN 'next' ELSE 'replan' END;
    WHEN 'stop mirror' THEN
        PERFORM _snowflake.write_follower(c, false, path);
        UPDATE _snowflake.migration_tables SET stage = 'indexed' WHERE name = c.name;
    WHEN 'compare' THEN
        PERFORM _snowflake.load_indexes(id, path) FROM unnest((_snowflake.parts_of(c))[:2]) AS id;
        stamp := _snowflake.catalog_stamp(c);
        are_equal := _snowflake.rows_are_equal(c);
        UPDATE _snowflake.migration_tables
        SET compared_at = CASE WHEN are_equal THEN stamp END, seal = CASE WHEN are_equal IS NOT FALSE THEN seal END
        WHERE name = c.name;
        RETURN CASE WHEN NOT are_equal THEN 'unequal' ELSE 'next' END;
    WHEN 'orphans' THEN
        PERFORM _snowflake.require_no_orphans(s.mv, path);
    WHEN 'swap' THEN
        RETURN CASE WHEN _snowflake.run_swap(s.swap, r.action, path) THEN 'swapped' ELSE 'replan' END;
    WHEN 'leftover' THEN
        PERFORM _snowflake.do_leftover(s.leftover, s.relations[1], path);
    WHEN 'forget' THEN
        DELETE FROM _snowflake.migrations WHERE name = r.migration;
        RETURN 'end';
    END CASE;
    RETURN 'next';
END
$$;
COMMENT ON FUNCTION _snowflake.do_locked IS 'internal: one transaction of a step, whose relations are locked';

CREATE FUNCTION _snowflake.outwait_snapshots(INOUT r _snowflake.runner)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holders text;
BEGIN
    SELECT array_agg(id), string_agg(holder, ', ') INTO r.older_snapshots, holders
    FROM _snowflake.older_snapshots((
        SELECT mirrored_in FROM _snowflake.migration_tables
        WHERE migration = r.migration AND stage = 'mirrored' ORDER BY 1 DESC LIMIT 1), r.older_snapshots);
    r.outcome := CASE WHEN holders IS NULL THEN 'next' ELSE 'again' END;
    IF holders IS NULL THEN
        RETURN;
    ELSIF clock_timestamp() >= r.step_began + r.timeout::interval THEN
        RAISE lock_not_available USING
            MESSAGE = format('cannot %s: an older transaction has not ended', r.action),
            DETAIL = format('It would see an incomplete table after the swap. The wait of %s was for %s.',
                r.timeout, holders),
            HINT = 'Run the plan again when it has ended.';
    ELSIF clock_timestamp() > r.speaks_at THEN
        RAISE NOTICE 'waiting for an older transaction to end in %', holders;
        r.speaks_at := clock_timestamp() + interval '5 s';
    END IF;
    r.rest := least(0.002 * r.turns, 0.1);
END
$$;
COMMENT ON FUNCTION _snowflake.outwait_snapshots IS 'internal: one look for those who keep the swap waiting';

-- While a standby or a slot is far behind, the copy rests four times as long as it works.
CREATE FUNCTION _snowflake.pace(INOUT r _snowflake.runner, s _snowflake.online_step, took interval)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    straggler CONSTANT text := _snowflake.straggler();
BEGIN
    r.rest := extract(epoch FROM CASE WHEN s.action = 'copy' AND r.outcome = 'again' THEN r.pause ELSE '0' END
        + CASE WHEN straggler IS NULL THEN '0' ELSE least(4 * took, '1 min') END);
    UPDATE _snowflake.migrations SET seconds = seconds + extract(epoch FROM took) + r.rest WHERE name = r.migration;
    IF clock_timestamp() + r.rest * interval '1 s' > r.speaks_at THEN
        PERFORM _snowflake.say_share(concat(s.note, ', slowly because ' || straggler), work_done::numeric,
            work_total::numeric, time_left)
        FROM _snowflake.progress_of(r.migration);
        r.speaks_at := clock_timestamp() + interval '3 s';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.pace IS 'internal: counts the time of a batch or an index, and sets the rest after it';

CREATE FUNCTION _snowflake.do_step(INOUT r _snowflake.runner, s _snowflake.online_step)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    began timestamptz;
BEGIN
    IF r.unequal IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot %s: the copy of %s differs from the table', r.action, r.unequal),
            DETAIL = 'The swap was refused, and the table is as it was. A write has missed the log, or a '
                'generated column is no longer computed as it was stored.',
            HINT = 'Run the plan again. It copies that table anew.';
    END IF;
    PERFORM pg_sleep(r.rest) WHERE r.rest > 0;
    began := clock_timestamp();
    r.rest := 0;
    IF r.outcome <> 'again' THEN
        r.turns := 0;
        r.step_began := began;
        r.speaks_at := CASE WHEN s.action = 'outwait' THEN began + '1 s' ELSE coalesce(r.speaks_at, began + '3 s') END;
        IF s.note IS NOT NULL THEN
            RAISE NOTICE '%', s.note;
        END IF;
    END IF;
    r.turns := r.turns + 1;
    IF s.action = 'outwait' THEN
        r := _snowflake.outwait_snapshots(r);
        RETURN;
    END IF;

    r.step := s;
    r.outcome := _snowflake.run_locked(r.action, format('SELECT %L::oid[]::regclass[]', s.relations::oid[]),
        'SELECT _snowflake.do_locked($1)', r.timeout, r.caller_path, true, s.mode, r);
    IF r.outcome = 'unequal' THEN
        r.unequal := (s.c).table_id;
        r.outcome := 'again';
    ELSIF r.outcome = 'swapped' THEN
        r.rounds := 0;
        r.outcome := 'replan';
    ELSIF s.action IN ('copy', 'index') THEN
        r := _snowflake.pace(r, s, clock_timestamp() - began);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.do_step IS 'internal: rests, and runs one transaction of a step';

-- A procedure that commits can have no SET clause, so this one gives each operator its schema.
CREATE PROCEDURE _snowflake.online_task(
    table_name regclass, task text, requests _snowflake.request[] DEFAULT NULL, batch_rows integer DEFAULT NULL,
    pause interval DEFAULT NULL
) LANGUAGE plpgsql
AS $$
DECLARE
    r _snowflake.runner;
    round pg_catalog.record;
    s _snowflake.online_step;
BEGIN
    -- Each statement must see what was committed while it waited for a lock.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    r := _snowflake.begin_task(table_name, task, requests, batch_rows, pause, pg_catalog.current_setting('search_path'));
    WHILE r.outcome OPERATOR(pg_catalog.<>) 'end' LOOP
        COMMIT AND CHAIN;
        round := _snowflake.begin_round(r);
        r := round.r;
        FOREACH s IN ARRAY round.steps LOOP
            LOOP
                COMMIT AND CHAIN;
                r := _snowflake.do_step(r, s);
                EXIT WHEN r.outcome OPERATOR(pg_catalog.<>) 'again';
            END LOOP;
            EXIT WHEN r.outcome OPERATOR(pg_catalog.<>) 'next';
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.online_task IS
    'internal: one statement of an online plan; it commits, so it runs in no transaction block';

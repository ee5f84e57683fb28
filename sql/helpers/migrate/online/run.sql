-- Running the tasks of an online migration. psql goes on after an error, and days may pass between
-- two tasks, so each one judges the migration afresh.

CREATE FUNCTION _snowflake.require_turn(
    m _snowflake.migration, this_task text, pending _snowflake.task_step[]
) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    earlier CONSTANT text := (
        SELECT task FROM unnest(pending) JOIN _snowflake.task_list() USING (task)
        WHERE place < (SELECT place FROM _snowflake.task_list() WHERE task = this_task)
        ORDER BY place LIMIT 1);
BEGIN
    IF earlier IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot run step "%s" for %s yet', this_task, m.table_id),
            DETAIL = format('The step "%s" is not done: it failed, was left out, or is due again '
                'since the schema changed.', earlier),
            HINT = 'Ask for the plan again, and run its statements in order.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_turn IS 'internal: refuses a task while an earlier one is due';

CREATE FUNCTION _snowflake.require_no_swap(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF m.stored ? 'finish' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s', m.table_id),
            DETAIL = 'The swap is done, and the old columns are gone.',
            HINT = 'Run snowflake_online_plan to finish it.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_no_swap IS 'internal: refuses an undo after the swap';

-- A transaction whose snapshot is older than the backfill would see the new columns empty.
CREATE FUNCTION _snowflake.outwait_snapshots(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    timeout CONSTANT text := _snowflake.online_timeout();
    deadline CONSTANT timestamptz := clock_timestamp() + timeout::interval;
    -- A check's row was last written when it was validated, just after its table's backfill.
    filled CONSTANT integer := (
        SELECT min(age(xmin)) FROM pg_constraint WHERE starts_with(conname, m.name));
    older text[];
    pids text;
BEGIN
    LOOP
        PERFORM pg_stat_clear_snapshot();
        SELECT array_agg(virtualxid), string_agg(pid::text, ', ') INTO older, pids
        FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
            AND age(backend_xmin) >= filled AND virtualxid = virtualtransaction
            AND (older IS NULL OR virtualxid = ANY (older));
        EXIT WHEN older IS NULL;
        IF clock_timestamp() >= deadline THEN
            RAISE lock_not_available USING
                MESSAGE = format('cannot swap the columns of %s yet', m.table_id),
                DETAIL = format('Transactions from before the backfill did not end within %s, '
                    'in processes %s.', timeout, pids),
                HINT = 'Run the plan again when they have ended.';
        END IF;
        PERFORM pg_sleep(0.05);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.outwait_snapshots IS
    'internal: waits for the transactions that cannot see the whole backfill';

CREATE FUNCTION _snowflake.swap_locked(
    table_name regclass, locked regclass[], rows_total bigint, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, '{}');
    action CONSTANT text := format('swap the columns of %s', table_name);
BEGIN
    -- Another connection may have been quicker.
    IF m.settings IS NULL THEN
        RETURN;
    ELSIF EXISTS (SELECT unnest(_snowflake.adoption_locks(m.a)) EXCEPT SELECT unnest(locked)) THEN
        RAISE lock_not_available;
    END IF;
    PERFORM _snowflake.refuse_blockers(action, ARRAY(SELECT _snowflake.online_blockers(m)));
    PERFORM _snowflake.require_turn(m, 'swap', ARRAY(SELECT _snowflake.steps_before_swap(m)));
    PERFORM _snowflake.run_steps(
        action, ARRAY(SELECT _snowflake.swap_steps(m, rows_total)), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.swap_locked IS 'internal: swaps the columns of tables that are locked';

CREATE FUNCTION _snowflake.swap(table_name regclass, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, '{}');
    rows_total CONSTANT bigint := (_snowflake.backfill_progress(m)).rows_total;
BEGIN
    PERFORM _snowflake.outwait_snapshots(m);
    PERFORM _snowflake.run_locked(format('swap the columns of %s', table_name),
        format('SELECT _snowflake.adoption_locks((_snowflake.migration_for(%L, ''{}'')).a)',
            table_name::oid),
        format('SELECT _snowflake.swap_locked(%L, $1, %L, %L)',
            table_name::oid, rows_total, caller_path),
        _snowflake.online_timeout(), caller_path, online => true);
END
$$;
COMMENT ON FUNCTION _snowflake.swap IS 'internal: the swap, with all its waiting';

CREATE FUNCTION _snowflake.run_online(table_name regclass, step _snowflake.step, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path CONSTANT text :=
        CASE WHEN step.reads_rows THEN caller_path ELSE _snowflake.ddl_path(caller_path) END;
BEGIN
    IF step.relations = '{}' THEN
        PERFORM _snowflake.run_step(step, path);
    ELSE
        PERFORM _snowflake.run_locked(format('migrate %s', table_name),
            format('SELECT %L::regclass[]', step.relations),
            format('SELECT _snowflake.run_step(%L, %L)', step, path),
            _snowflake.online_timeout(), caller_path, online => true);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.run_online IS 'internal: runs a step, trying briefly for its locks';

CREATE FUNCTION _snowflake.finish_next(table_name regclass, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.stored_migration(table_name);
    saved CONSTANT jsonb := m.stored #> '{finish,0}';
    step _snowflake.step;
BEGIN
    IF saved IS NULL THEN
        RETURN;
    END IF;
    PERFORM _snowflake.run(_snowflake.record_sql(m, m.stored #- '{finish,0}'),
        _snowflake.ddl_path(caller_path));
    BEGIN
        step := jsonb_populate_record(step, saved);
        step.relations := ARRAY(
            SELECT table_id FROM _snowflake.with_children(step.relations) ORDER BY depth, table_id);
        PERFORM _snowflake.run_online(table_name, step, caller_path);
    EXCEPTION WHEN undefined_table OR undefined_object OR undefined_column OR duplicate_object THEN
        RAISE WARNING 'skipped a step, since the schema has changed after the swap: %', SQLERRM
        USING DETAIL = saved ->> 'sql', HINT = 'If the object was only renamed, run this yourself.';
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.finish_next IS
    'internal: runs the first step that the swap has left, and strikes it off';

CREATE FUNCTION _snowflake.steps_of_task(
    table_name regclass, this_task text, settings jsonb, caller_path text
) RETURNS _snowflake.step[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    action CONSTANT text := format('migrate %s', table_name);
    m _snowflake.migration := _snowflake.stored_migration(table_name);
    pending _snowflake.task_step[];
BEGIN
    IF NOT EXISTS (SELECT FROM _snowflake.task_list() WHERE task = this_task AND note IS NOT NULL) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a step of an online migration', left(this_task, 100)),
            DETAIL = 'This procedure is only for the statements of a plan.',
            HINT = 'Run the statements of snowflake_online_plan as they are.';
    END IF;
    PERFORM _snowflake.refuse_blockers(action, ARRAY(SELECT _snowflake.not_owned(ARRAY[table_name])));
    IF starts_with(this_task, 'undo') THEN
        PERFORM _snowflake.require_no_swap(m);
        pending := ARRAY(SELECT _snowflake.undo_steps(m));
    ELSIF m.stored IS NULL AND this_task <> 'start' THEN
        pending := ARRAY[('start', NULL)::_snowflake.task_step];
    ELSE
        m := _snowflake.migration_for(table_name, settings);
        pending := ARRAY(SELECT _snowflake.pending_steps(m));
        IF m.settings IS NOT NULL AND pending <> '{}' THEN
            PERFORM _snowflake.refuse_blockers(action, ARRAY(
                SELECT _snowflake.online_blockers(m)
                UNION
                SELECT _snowflake.online_data_findings(m, caller_path)
                WHERE this_task IN ('start', 'swap')));
        END IF;
    END IF;
    PERFORM _snowflake.require_turn(m, this_task, pending);

    IF this_task = 'swap' AND m.settings IS NOT NULL THEN
        -- Writing the statements once beforehand fills caches, which shortens the time under locks.
        PERFORM _snowflake.swap_steps(m, 0);
        -- The planner needs figures for the new columns from the first query on.
        RETURN ARRAY(
            SELECT _snowflake.new_step(
                format('ANALYZE %s (%I)', table_id, _snowflake.shadow_name(name)),
                'SHARE UPDATE EXCLUSIVE', reads_rows => true)
            FROM _snowflake.topmost((m.a).narrow))
            || _snowflake.new_step(
                format('SELECT _snowflake.swap(%L, %L)', table_name, caller_path), 'ACCESS EXCLUSIVE');
    ELSIF this_task = 'finish' AND m.stored ? 'finish' THEN
        RETURN ARRAY(
            SELECT _snowflake.new_step(
                format('SELECT _snowflake.finish_next(%L, %L)', table_name, caller_path), lock)
            FROM jsonb_to_recordset(m.stored -> 'finish') AS saved(lock text))
            || ARRAY(SELECT step FROM _snowflake.undo_steps(m));
    END IF;
    RETURN ARRAY(SELECT step FROM unnest(pending) WHERE task = this_task);
END
$$;
COMMENT ON FUNCTION _snowflake.steps_of_task IS
    'internal: the steps that a task has left, unless it is blocked or out of turn';

CREATE FUNCTION _snowflake.next_batch(
    step _snowflake.step, w _snowflake.walk, batch_rows integer, pause interval, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- The last batch is committed, so no lock is held during its rest.
    PERFORM pg_sleep(w.rest + extract(epoch FROM pause));
    EXECUTE step.sql INTO w USING w, batch_rows, caller_path;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.next_batch IS 'internal: rests, and runs a batch of a backfill';

-- A procedure that commits can have no SET clause, so this one uses no operator.
CREATE PROCEDURE _snowflake.online_task(
    table_name regclass, task text, settings jsonb DEFAULT '{}', batch_rows integer DEFAULT NULL,
    pause interval DEFAULT '0'
) LANGUAGE plpgsql
AS $$
DECLARE
    path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    steps _snowflake.step[];
    step _snowflake.step;
    w _snowflake.walk;
BEGIN
    -- Each statement must see what was committed while it waited for a lock.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    steps := _snowflake.steps_of_task(table_name, task, settings, path);
    FOREACH step IN ARRAY steps LOOP
        COMMIT AND CHAIN;
        IF batch_rows IS NULL THEN
            PERFORM _snowflake.run_online(table_name, step, path);
        ELSE
            w := NULL;
            WHILE w.is_done IS NOT TRUE LOOP
                w := _snowflake.next_batch(step, w, batch_rows, pause, path);
                COMMIT AND CHAIN;
            END LOOP;
        END IF;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.online_task IS
    'internal: one statement of snowflake_online_plan; it commits, so it runs in no transaction block';

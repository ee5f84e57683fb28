-- Running a task of an online migration. psql goes on to the next task after an error, and days may pass between two
-- tasks. So each task checks again that the earlier tasks are done and that nothing blocks the migration.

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

-- Returns the steps of the next round. They may include steps of a task that has ended, because DDL can make those due
-- again. If steps are due for an earlier task that has never ended, the present task is refused.
CREATE FUNCTION _snowflake.begin_round(r _snowflake.runner) RETURNS _snowflake.online_step[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    recorded CONSTANT _snowflake.migrations := (SELECT m FROM _snowflake.migrations m WHERE name = r.migration);
    due record;
    steps _snowflake.online_step[];
    earliest integer;
BEGIN
    PERFORM _snowflake.hold(r);
    IF r.task = 8 THEN
        RETURN ARRAY(SELECT _snowflake.closing_steps(8, r.migration));
    END IF;
    SELECT m, _snowflake.due_steps(m, r.task) AS steps INTO due FROM _snowflake.stored_migration(r.migration) m;
    steps := due.steps;
    earliest := (SELECT min(task) FROM unnest(steps) WHERE task > recorded.reached OR task = 6);
    IF steps = '{}' THEN
        UPDATE _snowflake.migrations m SET reached = greatest(m.reached, r.task) WHERE name = r.migration;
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
            PERFORM _snowflake.refuse_blockers(r.action,
                ARRAY(SELECT _snowflake.online_blockers(_snowflake.in_focus(due.m, r.task))));
        END IF;
        -- Rehearse again before the first swap, since views and routines may have been added since the start.
        IF r.task = 6 AND r.rounds = 1 AND NOT recorded.has_swapped THEN
            PERFORM _snowflake.refuse_blockers(
                r.action, ARRAY(SELECT _snowflake.online_foresight(due.m, r.caller_path)), recorded.accepted);
        END IF;
        -- Check the stored keys again: a key written since the start may be above the new IDs, or may not be a number.
        PERFORM _snowflake.refuse_blockers(r.action, ARRAY(
            SELECT f FROM unnest(steps) s, unnest(_snowflake.completed_moves(due.m, (s.swap).copies)) moved,
                _snowflake.move_findings(moved, r.caller_path) f
            WHERE s.action = 'swap'));
        PERFORM _snowflake.enroll(r.migration, _snowflake.members_of(due.m));
    END IF;
    RETURN steps;
END
$$;
COMMENT ON FUNCTION _snowflake.begin_round IS 'internal: the steps that are due, unless blocked or out of turn';

-- A procedure that commits cannot have a SET search_path clause, so each operator here is written with its schema.
CREATE PROCEDURE _snowflake.online_task(
    table_name regclass, task text, requests _snowflake.request[] DEFAULT NULL, batch_rows integer DEFAULT NULL,
    pause interval DEFAULT NULL
) LANGUAGE plpgsql
AS $$
DECLARE
    r _snowflake.runner;
    steps _snowflake.online_step[];
    s _snowflake.online_step;
BEGIN
    -- READ COMMITTED lets each statement see what was committed while an earlier statement waited for a lock.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    r := _snowflake.begin_task(table_name, task, requests, batch_rows, pause, pg_catalog.current_setting('search_path'));
    WHILE r.outcome OPERATOR(pg_catalog.<>) 'end' LOOP
        COMMIT AND CHAIN;
        r.rounds := r.rounds OPERATOR(pg_catalog.+) 1;
        steps := _snowflake.begin_round(r);
        EXIT WHEN pg_catalog.cardinality(steps) OPERATOR(pg_catalog.=) 0;
        FOREACH s IN ARRAY steps LOOP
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

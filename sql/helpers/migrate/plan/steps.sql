-- Steps: the statements of a change, how a plan shows them, and how they are run.

CREATE TYPE _snowflake.step AS (
    -- 'prepare', 'backfill', 'index', 'swap' or 'finish'. All steps of an offline change are in the phase 'swap'.
    phase text,
    sql text,
    -- The strongest lock that the statement takes on a table or view, or 'none'.
    lock text,
    rewrites boolean,
    -- A step that reads rows runs the user's check and index functions, so it gets the caller's search_path.
    reads_rows boolean,
    note text,
    -- Expressions that are not in `sql`, but that PostgreSQL prints and parses again while running it. See safe_path.
    definitions text
);
COMMENT ON TYPE _snowflake.step IS 'internal: one statement of a plan';

CREATE FUNCTION _snowflake.new_step(
    sql text, lock text, note text DEFAULT NULL, rewrites boolean DEFAULT false,
    reads_rows boolean DEFAULT false, phase text DEFAULT 'swap', definitions text DEFAULT NULL
) RETURNS _snowflake.step
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT phase, sql, lock, rewrites, reads_rows OR rewrites, note, definitions
$$;
COMMENT ON FUNCTION _snowflake.new_step IS 'internal: a step, with the usual values filled in';

CREATE FUNCTION _snowflake.plan_rows(findings _snowflake.finding[], steps _snowflake.step[])
    RETURNS TABLE (step integer, phase text, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (row_number() OVER (ORDER BY part, place, note COLLATE "C"))::integer,
        phase, sql, lock, rewrites, note
    FROM (
        SELECT 1, array_position('{blocker,hazard,risk}', shown)::bigint, shown, NULL, NULL, false,
            shown || CASE shown WHEN 'hazard' THEN ' ' ELSE ': ' END || note
        FROM _snowflake.said_once(findings), replace(kind, 'denied', 'blocker') AS shown
        UNION ALL
        SELECT 2, ordinality, phase, sql, lock, rewrites, note FROM unnest(steps) WITH ORDINALITY
    ) AS listed(part, place, phase, sql, lock, rewrites, note)
    ORDER BY 1
$$;
COMMENT ON FUNCTION _snowflake.plan_rows IS 'internal: findings and steps as a plan''s rows';

CREATE FUNCTION _snowflake.run_step(step _snowflake.step, path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    safe CONSTANT record := _snowflake.safe_path(path, step.sql, step.definitions);
BEGIN
    IF safe.left_out IS NULL THEN
        PERFORM _snowflake.run(step.sql, safe.kept);
        RETURN;
    END IF;
    BEGIN
        PERFORM _snowflake.run(step.sql, safe.kept);
    EXCEPTION WHEN undefined_table OR undefined_function OR undefined_object THEN
        RAISE USING
            ERRCODE = SQLSTATE,
            MESSAGE = SQLERRM,
            DETAIL = format('This step failed: %s', step.sql),
            HINT = format('The step ran without %s on the search_path, because a function or '
                'operator there has a name that the step uses, or another role may create one. If an '
                'event trigger, a check or an index needs that path, use ALTER FUNCTION ... SET '
                'search_path on its function.', safe.left_out);
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.run_step IS
    'internal: runs a step under as much of a search_path as is safe for it';

CREATE FUNCTION _snowflake.run_steps(action text, steps _snowflake.step[], caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    step _snowflake.step;
    done integer := 0;
    hint text;
BEGIN
    FOREACH step IN ARRAY coalesce(steps, '{}') LOOP
        done := done + 1;
        IF step.rewrites THEN
            RAISE NOTICE '%, change % of %: %', action, done, cardinality(steps), step.note;
        END IF;
        PERFORM _snowflake.run_step(step, CASE WHEN step.reads_rows THEN caller_path ELSE ddl_path END);
    END LOOP;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
    -- A step can fail because a user's expression does not accept a bigint, so tell the user which step it was.
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE USING
        ERRCODE = SQLSTATE,
        MESSAGE = format('cannot %s: %s', action, SQLERRM),
        DETAIL = format('This step failed: %s', step.sql),
        HINT = rtrim('Nothing was changed. Change or drop the object that the step trips over, '
            'and try again. ' || hint);
END
$$;
COMMENT ON FUNCTION _snowflake.run_steps IS 'internal: runs steps in order, in this transaction';

-- A connection's first query on a table inlines the SQL functions in the table's index expressions, which may need the
-- caller's search_path. PostgreSQL caches the result, so later queries can run with only pg_catalog on the path.
CREATE FUNCTION _snowflake.load_indexes(table_id regclass, caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run(format('SELECT FROM %s LIMIT 0', table_id), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.load_indexes IS
    'internal: readies a table to be read under any path';

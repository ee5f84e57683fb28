-- Running a rehearsal, and turning what failed into findings.

CREATE TYPE _snowflake.outcome AS (
    place integer,
    -- 'error', or an effect of misuses().
    effect text,
    what text,
    -- Identifies an error across runs of one trial: its SQLSTATE, plus the failing query if plpgsql_check reported it.
    sameness text
);
COMMENT ON TYPE _snowflake.outcome IS 'internal: something that a trial has shown';

CREATE FUNCTION _snowflake.run_trial(t _snowflake.trial, place integer, marks jsonb, id bigint, ddl_path text)
    RETURNS _snowflake.outcome[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    result text;
    outcomes _snowflake.outcome[];
BEGIN
    IF t.path IS NULL THEN
        PERFORM _snowflake.run_step(_snowflake.new_step(t.statement, 'none'), ddl_path);
    ELSE
        PERFORM _snowflake.run(t.statement, t.path);
    END IF;
    IF t.kind = 'routine' AND t.result_sql IS NOT NULL THEN
        result := _snowflake.peek(t.result_sql, '{}', t.path, calls_user_code => true);
        outcomes := ARRAY(
            SELECT (place, 'error', errors[n][2], concat(errors[n][1], errors[n][3]))::_snowflake.outcome
            FROM CAST(result AS text[]) AS errors, generate_subscripts(errors, 1) AS n);
    ELSIF marks IS NOT NULL AND t.result_sql IS NOT NULL THEN
        EXECUTE t.result_sql INTO result;
        outcomes := ARRAY(
            SELECT (place, effect, what, NULL)::_snowflake.outcome FROM _snowflake.misuses(result, marks, id));
    END IF;
    IF t.is_kept THEN
        RETURN outcomes;
    END IF;
    RAISE SQLSTATE 'SFUND';
EXCEPTION
    WHEN SQLSTATE 'SFUND' THEN
        RETURN outcomes;
    WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported OR lock_not_available
        OR invalid_schema_name OR integrity_constraint_violation OR object_not_in_prerequisite_state
    THEN
        -- Ignore a lock timeout, and a missing table or type. A view's stand-in is missing if the trial that creates it
        -- has failed, and that failure is reported already.
        RETURN ARRAY(
            SELECT (place, 'error', SQLERRM, SQLSTATE)::_snowflake.outcome
            WHERE SQLSTATE NOT IN ('55P03', '42P01') AND NOT (SQLSTATE = '42704' AND SQLERRM ~ 'pg_temp'));
END
$$;
COMMENT ON FUNCTION _snowflake.run_trial IS 'internal: runs one trial, and takes it back unless others need it';

-- `wanted` has the positions of the trials to run, or is NULL for all. Parsing a routine's statement locks the real
-- tables that it names. The lock_timeout is short because no trial is worth a long wait.
CREATE FUNCTION _snowflake.run_trials(
    tables _snowflake.stand_in[], shifts _snowflake.shift[], types text, trials _snowflake.trial[], wanted integer[],
    id bigint, caller_path text
) RETURNS _snowflake.outcome[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = off
    SET client_min_messages = error SET lock_timeout = '200ms'
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    marks jsonb;
    outcomes _snowflake.outcome[];
BEGIN
    PERFORM _snowflake.run_all(ARRAY(SELECT _snowflake.stand_ins_sql(tables, shifts, types)), ddl_path);
    marks := CASE types WHEN 'marked' THEN _snowflake.marks() END;
    outcomes := ARRAY(
        SELECT o FROM unnest(trials) WITH ORDINALITY t, unnest(_snowflake.run_trial(
            (subject, kind, statement, is_kept, result_sql, path), ordinality::integer, marks, id, ddl_path)) o
        WHERE is_kept OR wanted IS NULL OR ordinality IN (SELECT unnest(wanted)));
    RAISE SQLSTATE 'SFUND';
EXCEPTION WHEN SQLSTATE 'SFUND' THEN
    RETURN outcomes;
END
$$;
COMMENT ON FUNCTION _snowflake.run_trials IS 'internal: makes the stand-ins, runs trials on them, and takes all back';

-- Runs the trials, and reports an error only if it occurs with the new types and not with the old. That leaves out code
-- that is broken already, and code that fails only because a stand-in differs from the real table.
CREATE FUNCTION _snowflake.outcomes(
    tables _snowflake.stand_in[], shifts _snowflake.shift[], trials _snowflake.trial[], id bigint, caller_path text
) RETURNS SETOF _snowflake.outcome
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seen _snowflake.outcome[] := _snowflake.run_trials(tables, shifts, 'marked', trials, NULL, id, caller_path);
    wanted integer[] := ARRAY(SELECT place FROM unnest(seen) WHERE effect = 'error');
BEGIN
    RETURN QUERY SELECT * FROM unnest(seen) WHERE effect <> 'error';
    IF wanted = '{}' OR (SELECT bool_and((col).base_type = 'bigint'::regtype AND kept IS NULL) FROM unnest(shifts)) THEN
        RETURN;
    END IF;
    seen := _snowflake.run_trials(tables, shifts, 'new', trials, wanted, id, caller_path);
    wanted := ARRAY(SELECT place FROM unnest(seen));
    IF wanted <> '{}' THEN
        RETURN QUERY SELECT * FROM unnest(seen) WHERE (place, sameness) NOT IN (
            SELECT place, sameness FROM unnest(_snowflake.run_trials(tables, shifts, 'old', trials, wanted, id, caller_path)));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.outcomes IS 'internal: what the trials show of the new types';

-- Switching an existing column to IDs: the plan, and the procedure that runs it.

CREATE FUNCTION _snowflake.adopt_plan(
    table_name regclass, column_name name, layout snowflake_layout, caller_path text
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    a CONSTANT _snowflake.adoption :=
        _snowflake.adoption_of(table_name, column_name, layout);
BEGIN
    RETURN QUERY
    SELECT (row_number() OVER ())::integer, s.sql, _snowflake.lock_of(s.sql),
        s.rewrites, s.note
    FROM (
        SELECT NULL, false, CASE f.kind WHEN 'risk' THEN 'risk: ' ELSE 'blocker: ' END || f.note
        FROM unnest(_snowflake.adopt_findings(a, caller_path)) f
        UNION ALL
        SELECT unnest(_snowflake.adopt_locks(a)), false,
            'Only takes the lock, so that a wait comes before any work.'
        UNION ALL
        SELECT * FROM _snowflake.adopt_changes(a)
    ) AS s(sql, rewrites, note);
END
$$;
COMMENT ON FUNCTION _snowflake.adopt_plan IS 'internal: the body of snowflake_adopt_plan';

CREATE FUNCTION _snowflake.locked_adoption(
    table_name regclass, column_name name, layout snowflake_layout, path text
) RETURNS _snowflake.adoption
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a _snowflake.adoption;
    held text[] := '{}';
    wanted text[];
BEGIN
    -- Others may add a view or a foreign key while this waits. So look again after each wait, until
    -- all that is found is locked.
    LOOP
        a := _snowflake.adoption_of(table_name, column_name, layout);
        wanted := _snowflake.adopt_locks(a);
        EXIT WHEN wanted <@ held;
        PERFORM _snowflake.refuse_blockers(
            'adopt ' || _snowflake.label(a.key),
            ARRAY(SELECT _snowflake.catalog_blockers(a)));
        PERFORM _snowflake.run_all(wanted, path);
        held := held || wanted;
    END LOOP;
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.locked_adoption IS
    'internal: an adoption that stays true, because all that it alters is locked';

-- The SET clauses put the settings back on return.
CREATE FUNCTION _snowflake.adopt(
    table_name regclass, column_name name, layout snowflake_layout, timeout text, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET lock_timeout = 0 SET default_tablespace = '' SET jit = off
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    a _snowflake.adoption;
    label text;
    findings _snowflake.finding[];
    finding _snowflake.finding;
    steps _snowflake.step[];
    step _snowflake.step;
    done integer := 0;
    context text;
BEGIN
    PERFORM _snowflake.require_fresh_snapshots();
    PERFORM set_config('lock_timeout', timeout, true);
    a := _snowflake.locked_adoption(table_name, column_name, layout, ddl_path);
    label := _snowflake.label(a.key);
    IF a.relations = '{}' THEN
        RAISE NOTICE '% is adopted already', label;
        RETURN;
    END IF;

    findings := _snowflake.adopt_findings(a, caller_path);
    PERFORM _snowflake.refuse_blockers('adopt ' || label, findings);
    FOREACH finding IN ARRAY findings LOOP
        RAISE WARNING 'risk: %', finding.note;
    END LOOP;

    -- All are written before the first runs, since it may drop what the others are read from.
    steps := ARRAY(SELECT _snowflake.adopt_changes(a));
    FOREACH step IN ARRAY steps LOOP
        done := done + 1;
        IF step.rewrites THEN
            RAISE NOTICE 'adopting %, change % of %: %', label, done, cardinality(steps), step.note;
        END IF;
        -- Reading rows runs the functions of checks and indexes, which may need the caller's path.
        PERFORM _snowflake.run(step.sql, CASE
            WHEN step.rewrites OR step.sql LIKE 'ANALYZE %' THEN caller_path ELSE ddl_path
        END);
    END LOOP;
EXCEPTION
    WHEN lock_not_available THEN
        GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        PERFORM _snowflake.raise_lock_timeout(
            format('adopt %s', table_name), timeout, context);
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
        IF done = 0 THEN
            RAISE;
        END IF;
        -- Only PostgreSQL can tell whether an expression still makes sense with a bigint in it.
        RAISE USING
            ERRCODE = SQLSTATE,
            MESSAGE = format('cannot adopt %s: %s', label, SQLERRM),
            DETAIL = format('This step failed: %s', step.sql),
            HINT = 'Nothing was changed. Change or drop the object that the step trips over, '
                'and call the procedure again.';
END
$$;
COMMENT ON FUNCTION _snowflake.adopt IS 'internal: the body of snowflake_adopt';

-- These two have no SET clause, so that they can read the caller's search_path.

CREATE FUNCTION snowflake_adopt_plan(
    table_name regclass, column_name name DEFAULT NULL, layout snowflake_layout DEFAULT NULL
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.adopt_plan(
        table_name, column_name, layout, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adopt_plan IS
    'the blockers, risks and statements of snowflake_adopt; changes nothing';

CREATE PROCEDURE snowflake_adopt(
    table_name regclass,
    column_name name DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL,
    lock_timeout interval DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.adopt(table_name, column_name, layout,
        _snowflake.lock_timeout(lock_timeout),
        pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE snowflake_adopt IS
    'makes an existing key draw IDs, widening it and its references; all or nothing';

-- Switching an existing column to IDs: the plan, and the procedure that runs it.

CREATE FUNCTION _snowflake.offline_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.remake_blockers(a)
    UNION ALL
    SELECT * FROM _snowflake.key_blockers(a)
    UNION ALL
    SELECT * FROM _snowflake.type_blockers(a)
    UNION ALL
    SELECT 'blocker', format('%s depends on a column that must become a bigint, or on a view of '
        'one. Drop it first, and make it again afterwards.',
        pg_describe_object(catalog, object_id, sub_id))
    FROM unnest(a.dependents) WHERE kind = 'blocker'
    UNION ALL
    SELECT * FROM _snowflake.storage_blockers(_snowflake.tables_of(a.narrow), walks_pages => false)
    UNION ALL
    SELECT * FROM _snowflake.not_owned(
        ARRAY(SELECT conrelid::regclass FROM _snowflake.remade_foreign_keys(a)
            EXCEPT SELECT unnest(a.relations)))
    UNION ALL
    SELECT * FROM _snowflake.other_migrations(a.relations)
$$;
COMMENT ON FUNCTION _snowflake.offline_blockers IS
    'internal: the blockers of snowflake_adopt that the catalog alone shows';

CREATE FUNCTION _snowflake.adopt_findings(a _snowflake.adoption, caller_path text)
    RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        -- If the column is adopted already, nothing will change, so blockers and hazards are shown as mere risks.
        SELECT (CASE WHEN a.relations = '{}' AND kind <> 'shared' THEN 'risk' ELSE kind END,
            CASE WHEN a.relations = '{}' AND kind = 'hazard' THEN substr(note, length('3fa9c1: ') + 1) ELSE note END
        )::_snowflake.finding
        FROM (
            SELECT * FROM _snowflake.offline_blockers(a)
            UNION ALL
            SELECT * FROM _snowflake.key_findings(a, caller_path)
            UNION ALL
            SELECT * FROM _snowflake.remade_view_risks(a.dependents, '{}', '')
            UNION ALL
            SELECT * FROM _snowflake.foresight(ARRAY[a], _snowflake.shifts_of(ARRAY[a]), caller_path)
        ) AS findings)
$$;
COMMENT ON FUNCTION _snowflake.adopt_findings IS 'internal: all findings of an adoption';

CREATE FUNCTION _snowflake.adopt_plan(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout, caller_path text
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT step, sql, lock, rewrites, note
    FROM _snowflake.adoption_of(table_name, column_name, layout) a,
        _snowflake.plan_rows(_snowflake.adopt_findings(a, caller_path),
            ARRAY(SELECT _snowflake.lock_steps(a.relations))
                || ARRAY(SELECT _snowflake.adopt_changes(a)))
$$;
COMMENT ON FUNCTION _snowflake.adopt_plan IS 'internal: the body of snowflake_adopt_plan';

CREATE FUNCTION _snowflake.adopt_scope(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout
) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a CONSTANT _snowflake.adoption := _snowflake.adoption_of(table_name, column_name, layout);
BEGIN
    IF a.relations <> '{}' THEN
        PERFORM _snowflake.refuse_blockers(
            'adopt ' || _snowflake.label(a.key), ARRAY(SELECT _snowflake.offline_blockers(a)));
    END IF;
    RETURN _snowflake.adoption_locks(a);
END
$$;
COMMENT ON FUNCTION _snowflake.adopt_scope IS
    'internal: what an adoption must lock, unless the catalog forbids it anyway';

CREATE FUNCTION _snowflake.adopt_locked(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a CONSTANT _snowflake.adoption := _snowflake.adoption_of(table_name, column_name, layout);
    action CONSTANT text := 'adopt ' || _snowflake.label(a.key);
BEGIN
    IF a.relations = '{}' THEN
        RAISE NOTICE '% is adopted already', _snowflake.label(a.key);
        RETURN;
    END IF;
    PERFORM _snowflake.judge(action, _snowflake.adopt_findings(a, caller_path));
    -- All steps are generated before any runs, since an early step may drop an object that a later step is built from.
    PERFORM _snowflake.run_steps(action, ARRAY(SELECT _snowflake.adopt_changes(a)), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.adopt_locked IS 'internal: adopts a key whose tables are locked';

CREATE FUNCTION _snowflake.adopt(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout, timeout text,
    caller_path text
) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_locked(format('adopt %s', table_name),
        format('SELECT _snowflake.adopt_scope(%L, %L, %L)', table_name::oid, column_name, layout),
        format('SELECT _snowflake.adopt_locked(%L, %L, %L, %L)',
            table_name::oid, column_name, layout, caller_path),
        timeout, caller_path)
$$;
COMMENT ON FUNCTION _snowflake.adopt IS 'internal: the body of snowflake_adopt';

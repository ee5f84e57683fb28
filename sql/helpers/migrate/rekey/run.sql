-- Re-keying gives old rows IDs that carry their own time. This file has its plan and its procedure.

-- A plan with a blocker or an unaccepted hazard has no statements, or someone might run them and lose data.
CREATE FUNCTION _snowflake.rekey_preview(
    table_name regclass, time_column name, layout @extschema@.snowflake_layout, map_table text,
    column_name name, caller_path text, OUT findings _snowflake.finding[], OUT steps _snowflake.step[]
) LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT f.findings, CASE WHEN map IS NOT NULL AND NOT EXISTS (SELECT FROM _snowflake.obstacles(f.findings))
        THEN ARRAY(SELECT _snowflake.lock_steps(r.relations)) || opening
            || ARRAY(SELECT _snowflake.rekey_changes(r, dating, map))
            || closing || _snowflake.close_map_step(dating, map) END
    FROM _snowflake.rekeying_of(table_name, column_name) r, _snowflake.rekey_frame(r),
        _snowflake.rekey_findings(r, time_column, layout, map_table, true, caller_path) f
$$;
COMMENT ON FUNCTION _snowflake.rekey_preview IS 'internal: the body of snowflake_rekey_plan';

CREATE FUNCTION _snowflake.rekey_scope(table_name regclass, column_name name) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
BEGIN
    PERFORM _snowflake.refuse_blockers(
        're-key ' || _snowflake.label(r.key), ARRAY(SELECT _snowflake.rekey_blockers(r)));
    RETURN r.relations;
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_scope IS
    'internal: what a re-keying must lock, unless the catalog forbids it anyway';

CREATE FUNCTION _snowflake.rekey_locked(
    table_name regclass, time_column name, layout @extschema@.snowflake_layout, map_table text,
    column_name name, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
    label CONSTANT text := _snowflake.label(r.key);
    action CONSTANT text := 're-key ' || label;
    frame CONSTANT record := _snowflake.rekey_frame(r);
    closing _snowflake.step[] := frame.closing;
    checked _snowflake.rekey_verdict;
    d _snowflake.dating;
BEGIN
    PERFORM _snowflake.run_steps(action, frame.opening, caller_path);
    checked := _snowflake.rekey_findings(r, time_column, layout, map_table, false, caller_path);
    PERFORM _snowflake.raise_refusal(checked.refusal);
    PERFORM _snowflake.judge(action, checked.findings);
    IF checked.map IS NULL THEN
        RAISE NOTICE '% has no keys without a time', label;
    ELSE
        d := checked.dating;
        RAISE NOTICE 're-keying %: dating % rows by %', label, checked.misdated,
            quote_ident(d.time_name) || CASE (_snowflake.column_of(table_name, d.time_name)).base_type
                WHEN 'timestamptz'::regtype THEN '' ELSE ', read in time zone ' || d.time_zone END;
        -- Generate all steps first, since an early step may drop an object that a later step is built from.
        PERFORM _snowflake.run_steps(action, ARRAY(SELECT _snowflake.rekey_changes(r, d, checked.map)), caller_path);
        closing := closing || _snowflake.close_map_step(d, checked.map);
        RAISE NOTICE 're-keyed %: old and new keys are in %', label, checked.map::regclass;
    END IF;
    PERFORM _snowflake.run_steps(action, closing, caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_locked IS 'internal: re-keys a table whose tables are locked';

CREATE FUNCTION _snowflake.rekey(
    table_name regclass, time_column name, layout @extschema@.snowflake_layout, map_table text,
    column_name name, timeout text, caller_path text
) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_locked(format('re-key %s', table_name),
        format('SELECT _snowflake.rekey_scope(%L, %L)', table_name::oid, column_name),
        format('SELECT _snowflake.rekey_locked(%L, %L, %L, %L, %L, %L)',
            table_name::oid, time_column, layout, map_table, column_name, caller_path),
        timeout, caller_path)
$$;
COMMENT ON FUNCTION _snowflake.rekey IS 'internal: the body of snowflake_rekey';

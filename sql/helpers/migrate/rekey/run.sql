-- Giving old rows IDs that carry their own time: the plan, and the procedure that runs it.

CREATE FUNCTION _snowflake.dating_of(
    key _snowflake.column, time_column name, layout @extschema@.snowflake_layout, caller_path text
) RETURNS _snowflake.dating
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dated CONSTANT _snowflake.column := _snowflake.time_column(key.table_id, time_column);
BEGIN
    layout := _snowflake.column_layout(key.table_id, key.name, layout, NULL);
    RETURN (key.table_id, key.name, dated.name, current_setting('TimeZone'), layout,
        (_snowflake.compare_times(key, dated.name, layout, caller_path)).preset);
END
$$;
COMMENT ON FUNCTION _snowflake.dating_of IS 'internal: a dating from the arguments of snowflake_rekey';

CREATE FUNCTION _snowflake.rekey_risks(
    r _snowflake.rekeying, d _snowflake.dating, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.rehearse(
        ARRAY(SELECT (col, col = r.key, true, NULL)::_snowflake.shift FROM unnest(r.linked) col), d.layout, true, caller_path)
    UNION ALL
    SELECT * FROM _snowflake.reference_findings(ARRAY[(r.key, true, true, NULL)::_snowflake.shift], r.linked,
        'Update it from the map table afterwards.', caller_path)
    UNION ALL
    SELECT 'risk', format('%s may still hold old keys afterwards. Refresh it.', relation)
    FROM unnest(_snowflake.dependents(r.linked || r.derived)) JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated
    UNION ALL
    SELECT 'risk', format('%s is generated, and may change with the keys.', _snowflake.label(col))
    FROM _snowflake.topmost(r.derived) col
    UNION ALL
    SELECT 'risk', format('Keys of %s that agree with %I only in the preset "%s" come from another '
        'generator, and are replaced too.', d.table_id, d.time_name, d.former_preset)
    WHERE d.former_preset IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.rekey_risks IS
    'internal: what a re-keying would do to code, and to references that it does not follow';

-- The settings make the constants in checks and bounds print so that they read back exactly.
CREATE FUNCTION _snowflake.rekey_findings(
    r _snowflake.rekeying, d _snowflake.dating, map text, keys_sql text, caller_path text
) RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.load_indexes(table_id, caller_path) FROM unnest(r.targets) WHERE keys_sql <> '';
    SELECT ARRAY(
        SELECT f FROM _snowflake.trial_findings(r, ARRAY(
            SELECT _snowflake.foreign_key_trials(r)
            UNION ALL SELECT _snowflake.check_trials(r)
            UNION ALL SELECT _snowflake.publication_trials(r)), keys_sql, caller_path) f
        WHERE keys_sql <> ''
        UNION ALL SELECT _snowflake.replication_findings(r, map, caller_path)
        UNION ALL SELECT _snowflake.rekey_risks(r, d, caller_path))
$$;
COMMENT ON FUNCTION _snowflake.rekey_findings IS
    'internal: a re-keying''s blockers and risks; with no query for new keys, no row is tried';

-- Some refusals have an SQLSTATE of their own in the procedure. The plan shows them as blockers.
CREATE FUNCTION _snowflake.refusal_of(call text) RETURNS _snowflake.finding[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE 'SELECT _snowflake.' || call;
    RETURN ARRAY[]::_snowflake.finding[];
EXCEPTION WHEN invalid_parameter_value OR unique_violation OR program_limit_exceeded
    OR duplicate_table OR invalid_schema_name OR insufficient_privilege
THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN ARRAY[('blocker', format('%s. %s %s', SQLERRM, detail,
        replace(hint, 'Nothing was changed. ', '')))::_snowflake.finding];
END
$$;
COMMENT ON FUNCTION _snowflake.refusal_of IS 'internal: the error of a helper''s call, as a blocker';

-- A plan with a blocker, or a hazard that is not accepted, has no statements. Run all the same,
-- they would lose what it protects.
CREATE FUNCTION _snowflake.rekey_preview(
    table_name regclass, time_column name, layout @extschema@.snowflake_layout, map_table text,
    column_name name, caller_path text, OUT findings _snowflake.finding[], OUT steps _snowflake.step[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
    map CONSTANT text := _snowflake.map_name(table_name, map_table);
    frame CONSTANT record := _snowflake.rekey_frame(r);
    d _snowflake.dating;
    times record;
    keys_sql text;
BEGIN
    PERFORM _snowflake.time_column(table_name, time_column);
    findings := ARRAY(SELECT _snowflake.rekey_blockers(r));
    IF findings <> '{}' THEN
        RETURN;
    END IF;
    d := _snowflake.dating_of(r.key, time_column, layout, caller_path);
    findings := ARRAY(
        SELECT ('risk', format('No row was checked, since the caller cannot see all of %s. The '
            'procedure checks them, but these statements do not.', table_id))::_snowflake.finding
        FROM unnest(r.targets) WHERE NOT _snowflake.may_read(table_id));
    IF findings = '{}' THEN
        PERFORM _snowflake.load_indexes(table_name, caller_path);
        findings := _snowflake.refusal_of(format('check_times(%L)', d))
            || _snowflake.refusal_of(format('require_distinct_keys(%L)', d));
    END IF;
    IF findings = '{}' THEN
        times := _snowflake.check_times(d);
        IF times.misdated = 0 THEN
            RETURN;
        END IF;
        keys_sql := _snowflake.new_keys_sql(d, times.earliest, times.latest);
        findings := _snowflake.refusal_of(format('require_room(%L, %L)', keys_sql, d.layout));
    END IF;
    findings := findings || _snowflake.refusal_of(format('require_free_map(%L)', map))
        || _snowflake.rekey_findings(
            r, d, map, CASE WHEN findings = '{}' THEN keys_sql END, caller_path);
    IF NOT EXISTS (SELECT FROM _snowflake.obstacles(findings)) THEN
        steps := ARRAY(SELECT _snowflake.lock_steps(r.relations)) || frame.opening
            || ARRAY(SELECT _snowflake.rekey_changes(r, d, map)) || frame.closing
            || _snowflake.close_map_step(d, map);
    END IF;
END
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
    d _snowflake.dating;
    map text;
    times record;
    keys_sql text;
    findings _snowflake.finding[];
BEGIN
    PERFORM _snowflake.run_steps(action, frame.opening, caller_path);
    d := _snowflake.dating_of(r.key, time_column, layout, caller_path);
    map := _snowflake.map_name(table_name, map_table);
    PERFORM _snowflake.load_indexes(table_name, caller_path);
    times := _snowflake.check_times(d);
    IF times.misdated = 0 THEN
        RAISE NOTICE '% has no keys without a time', label;
    ELSE
        PERFORM _snowflake.require_free_map(map), _snowflake.require_distinct_keys(d);
        keys_sql := _snowflake.new_keys_sql(d, times.earliest, times.latest);
        findings := _snowflake.rekey_findings(r, d, map, keys_sql, caller_path);
        -- Rows that find no room get stand-ins for keys, which may have tripped a trial.
        PERFORM _snowflake.require_room(keys_sql, d.layout)
        WHERE EXISTS (SELECT FROM unnest(findings) WHERE kind = 'blocker');
        PERFORM _snowflake.judge(action, findings);
        RAISE NOTICE 're-keying %: dating % rows by %', label, times.misdated,
            quote_ident(d.time_name) || CASE (_snowflake.column_of(table_name, d.time_name)).base_type
                WHEN 'timestamptz'::regtype THEN '' ELSE ', read in time zone ' || d.time_zone END;
        -- All are written before the first runs, since it may drop what the others are read from.
        PERFORM _snowflake.run_steps(
            action, ARRAY(SELECT _snowflake.rekey_changes(r, d, map)), caller_path);
        closing := closing || _snowflake.close_map_step(d, map);
        RAISE NOTICE 're-keyed %: old and new keys are in %', label, map::regclass;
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

-- All the checks of a re-keying, in the one order that both the plan and the procedure follow.

CREATE FUNCTION _snowflake.rekey_risks(
    r _snowflake.rekeying, d _snowflake.dating, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.rehearse(
        ARRAY(SELECT (col, col = r.key, true, NULL)::_snowflake.shift FROM unnest(r.linked) col),
        d.layout, true, caller_path)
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

-- The SET clauses make constants read back exactly from the printed checks and partition bounds that the trials use.
CREATE FUNCTION _snowflake.try_new_keys(r _snowflake.rekeying, keys_sql text, caller_path text)
    RETURNS _snowflake.finding[]
    LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.load_indexes(table_id, caller_path) FROM unnest(r.targets);
    SELECT ARRAY(SELECT _snowflake.trial_findings(r, ARRAY(
        SELECT _snowflake.foreign_key_trials(r)
        UNION ALL SELECT _snowflake.check_trials(r)
        UNION ALL SELECT _snowflake.publication_trials(r)), keys_sql, caller_path))
$$;
COMMENT ON FUNCTION _snowflake.try_new_keys IS 'internal: the findings of all trials of the rows with their new keys';

CREATE TYPE _snowflake.rekey_verdict AS (
    -- A plan shows these. They include each refusal, as a blocker.
    findings _snowflake.finding[],
    -- The procedure raises this first refusal before it looks at the findings, to give the refusal's own SQLSTATE.
    refusal _snowflake.refusal,
    -- The rest is NULL if the catalog forbids re-keying, or if no key has to change. There are no steps in those cases.
    dating _snowflake.dating,
    map text,
    misdated bigint
);
COMMENT ON TYPE _snowflake.rekey_verdict IS 'internal: all findings of a re-keying, and what its steps need';

CREATE FUNCTION _snowflake.rekey_findings(
    r _snowflake.rekeying, time_column name, layout @extschema@.snowflake_layout, map_table text, is_plan boolean,
    caller_path text
) RETURNS _snowflake.rekey_verdict
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := r.key;
    map CONSTANT text := _snowflake.map_name(key.table_id, map_table);
    time_name CONSTANT name := (_snowflake.time_column(key.table_id, time_column)).name;
    findings _snowflake.finding[] := ARRAY(SELECT _snowflake.rekey_blockers(r));
    d _snowflake.dating;
    times _snowflake.old_times;
    keys_sql text;
    tried _snowflake.finding[];
    bad_map _snowflake.refusal;
    repeated_key _snowflake.refusal;
    full_tick _snowflake.refusal;
BEGIN
    IF findings <> '{}' THEN
        RETURN (findings, NULL, NULL, NULL, NULL)::_snowflake.rekey_verdict;
    END IF;
    layout := _snowflake.column_layout(key.table_id, key.name, layout, NULL);
    d := (key.table_id, key.name, time_name, current_setting('TimeZone'), layout,
        (_snowflake.compare_times(key, time_name, layout, caller_path)).preset);

    -- Row security may hide rows from a plan, which then checks none. The procedure has turned it off by this point.
    findings := ARRAY(
        SELECT ('risk', format('No row was checked, since the caller cannot see all of %s. The '
            'procedure checks them, but these statements do not.', table_id))::_snowflake.finding
        FROM unnest(r.targets) WHERE is_plan AND NOT _snowflake.may_read(table_id));
    IF findings = '{}' THEN
        PERFORM _snowflake.load_indexes(key.table_id, caller_path);
        times := _snowflake.check_times(d);
        IF times.misdated = 0 AND times.refusal IS NULL THEN
            RETURN (findings, NULL, NULL, NULL, NULL)::_snowflake.rekey_verdict;
        END IF;
        repeated_key := _snowflake.check_distinct_keys(d);
        IF coalesce(times.refusal, repeated_key) IS NULL THEN
            keys_sql := _snowflake.new_keys_sql(d, times.earliest, times.latest);
        END IF;
    END IF;
    bad_map := _snowflake.check_map(map);

    -- The procedure keeps the application waiting for its locks, so it looks no further once it has a refusal.
    IF is_plan OR coalesce(times.refusal, bad_map, repeated_key) IS NULL THEN
        tried := _snowflake.try_new_keys(r, keys_sql, caller_path);
        findings := findings || ARRAY(SELECT _snowflake.replication_findings(r, map, caller_path))
            || ARRAY(SELECT _snowflake.rekey_risks(r, d, caller_path));
        -- This check sorts all rows. If the procedure goes on, fill_map makes the same check without another sort.
        IF is_plan OR EXISTS (SELECT FROM unnest(findings || tried) WHERE kind = 'blocker') THEN
            full_tick := _snowflake.check_room(keys_sql, layout);
        END IF;
    END IF;
    -- If a tick ran out of IDs, its rows were tried with negative keys, so the findings of the trials are discarded.
    findings := findings || CASE WHEN full_tick IS NULL THEN tried END || ARRAY(
        SELECT ('blocker', format('%s. %s %s', message, detail, advice))::_snowflake.finding
        FROM unnest(ARRAY[times.refusal, bad_map, repeated_key, full_tick]) WHERE code IS NOT NULL);
    RETURN (findings, coalesce(times.refusal, bad_map, repeated_key, full_tick), d, map, times.misdated);
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_findings IS 'internal: runs all checks of a re-keying';

-- Moving a live table to IDs: the plan, and the plan that takes it back.

CREATE FUNCTION _snowflake.throttle_sql(batch_rows integer, pause interval) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF batch_rows NOT BETWEEN 1 AND 1000000 OR pause NOT BETWEEN '0' AND '1 hour' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'batch_rows or pause is out of range',
            DETAIL = 'A batch has 1 to 1,000,000 rows, and a pause lasts from 0 to 1 hour.',
            HINT = 'Pass such as batch_rows => 1000, pause => ''50ms''.';
    END IF;
    RETURN concat(', batch_rows => ', coalesce(batch_rows, 2000),
        ', pause => ''' || trim_scale(nullif(extract(epoch FROM pause), 0)) || ' seconds''');
END
$$;
COMMENT ON FUNCTION _snowflake.throttle_sql IS 'internal: the arguments that pace a backfill';

CREATE FUNCTION _snowflake.online_plan(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout, time_column name,
    generator text, batch_rows integer, pause interval, caller_path text
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    throttle CONSTANT text := _snowflake.throttle_sql(batch_rows, pause);
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, jsonb_build_object(
        'column_name', column_name, 'layout', _snowflake.layout_text(layout),
        'time_column', time_column, 'generator', generator));
    pending CONSTANT _snowflake.task_step[] := ARRAY(SELECT _snowflake.pending_steps(m));
    findings _snowflake.finding[];
BEGIN
    IF m.settings IS NOT NULL AND pending <> '{}' THEN
        findings := ARRAY(
            SELECT _snowflake.online_blockers(m)
            UNION ALL SELECT _snowflake.online_data_findings(m, caller_path)
            UNION ALL SELECT _snowflake.online_risks(m)
            UNION ALL SELECT _snowflake.adoption_risks(m.a, caller_path)
            UNION ALL
            SELECT ('risk', 'time_column is not used: only uuids are replaced, and other keys keep '
                'their values. snowflake_rekey can date them afterwards.')::_snowflake.finding
            WHERE time_column IS NOT NULL AND m.map IS NULL);
    END IF;
    RETURN QUERY
    SELECT r.step, r.phase, r.sql, r.lock, r.note
    FROM _snowflake.plan_rows(findings, _snowflake.task_statements(m, pending, throttle)) r;
END
$$;
COMMENT ON FUNCTION _snowflake.online_plan IS 'internal: the body of snowflake_online_plan';

-- The rows of the plan that moves live tables to IDs, and of the plan that takes it back.

CREATE FUNCTION _snowflake.task_statement(
    task_place integer, table_name regclass, tables regclass[], arguments text DEFAULT NULL, stronger text DEFAULT NULL
) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(format('CALL _snowflake.online_task(%L, %L%s)', table_name, task, arguments),
        coalesce(stronger, lock), format(note, _snowflake.some_names(tables)), phase => phase)
    FROM _snowflake.task_list() WHERE place = task_place
$$;
COMMENT ON FUNCTION _snowflake.task_statement IS 'internal: a task as a row of a plan';

-- VACUUM cannot run inside a routine, so it is a row of the plan and not a step of a task. Without it, the first
-- index-only scans after the swap would have to visit every page of the table.
CREATE FUNCTION _snowflake.task_statements(m _snowflake.migration, pace text) RETURNS _snowflake.step[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    WITH facts AS MATERIALIZED (
        SELECT coalesce((m.moves[1]).r.table_id, _snowflake.leading_table(m.name)) AS leader,
            ARRAY(SELECT r FROM unnest(m.moves)) AS requests, ARRAY(SELECT root FROM unnest(m.copies)) AS roots
    ), steps AS MATERIALIZED (
        SELECT task, action, coalesce((c).root, (mv).r.table_id) AS root, c
        FROM _snowflake.steps_before_swap(m, m.copies)
    )
    SELECT ARRAY(
        SELECT _snowflake.task_statement(1, leader, '{}', format(', requests => %L', requests))
        WHERE requests <> ARRAY(SELECT r FROM _snowflake.stored_requests(m.name) WHERE NOT is_done)
        UNION ALL
        (SELECT _snowflake.task_statement(task, leader, coalesce(array_agg(root) FILTER (WHERE root IS NOT NULL), roots),
            CASE task WHEN 4 THEN pace END, CASE
                WHEN bool_or(action = 'drop') THEN 'ACCESS EXCLUSIVE'
                WHEN bool_or(action = 'stop mirror') THEN 'SHARE ROW EXCLUSIVE'
            END)
        FROM steps GROUP BY task ORDER BY task)
        UNION ALL
        SELECT _snowflake.new_step(
            'VACUUM (SKIP_LOCKED, TRUNCATE false) ' || string_agg(_snowflake.part(c, 'copy'), ', '),
            'none', 'Readies the copies for index-only scans.', phase => 'index')
        FROM steps WHERE action = 'settle' AND (c).holds_rows
            -- Skip a copy if a former owner's objects cannot be dropped, since drop_parts will then give it a new name.
            AND NOT EXISTS (SELECT FROM _snowflake.made_objects((c).name, true) WHERE NOT is_allowed)
        HAVING count(*) > 0
        UNION ALL
        SELECT _snowflake.task_statement(6, leader, roots || ARRAY(SELECT table_id FROM unnest(requests)) || leader, pace)
        WHERE m.moves <> '{}' OR EXISTS (SELECT FROM _snowflake.leftovers(m.name) WHERE (l).action = 'attach')
        UNION ALL
        SELECT _snowflake.task_statement(7, leader, '{}', stronger => CASE WHEN EXISTS (
            SELECT FROM _snowflake.leftovers(m.name) WHERE (l).action = 'refresh'
            UNION ALL
            SELECT FROM unnest(_snowflake.table_dependents(ARRAY(SELECT table_id FROM unnest(m.copies))))
            JOIN pg_class c ON c.oid = relation WHERE relkind = 'm'
        ) THEN 'ACCESS EXCLUSIVE' END))
    FROM facts
$$;
COMMENT ON FUNCTION _snowflake.task_statements IS 'internal: the statements that a client runs';

CREATE FUNCTION _snowflake.online_plan(
    tables regclass[], one_table boolean, column_name name, layout @extschema@.snowflake_layout, time_column name,
    rekey boolean, widen text[], generator text, batch_rows integer, pause interval, caller_path text
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    asked record;
    m _snowflake.migration;
    findings _snowflake.finding[];
    steps _snowflake.step[];
BEGIN
    PERFORM _snowflake.require_pace(batch_rows, pause);
    steps := ARRAY(
        SELECT s FROM unnest(tables) AS id, _snowflake.restored_steps(id) s WHERE s.phase = 'finish' AND one_table);
    IF steps = '{}' THEN
        asked := _snowflake.requests_for(tables, ROW(NULL, column_name, true, _snowflake.layout_text(layout),
            _snowflake.generator_name(generator), rekey, time_column, NULL), widen, one_table, caller_path);
        m := _snowflake.migration_of(asked.migration_name, asked.requests);
        -- Keys that are migrated already are left out, so that they cause no blockers or warnings for the others.
        m.moves := ARRAY(
            SELECT mv FROM unnest(m.moves) mv
            WHERE m.name IS NOT NULL OR (a).sets_default OR (a).narrow <> '{}');
    END IF;
    IF m.name IS NOT NULL OR m.moves <> '{}' THEN
        steps := _snowflake.task_statements(m, concat(', batch_rows => ' || batch_rows,
            ', pause => ''' || trim_scale(nullif(extract(epoch FROM pause), 0)) || ' seconds'''));
        findings := _snowflake.online_findings(m, caller_path) || ARRAY(
            SELECT ('risk', 'time_column is not used: numbers keep their values, unless snowflake_migration_plan '
                'is given rekey => true.')::_snowflake.finding
            WHERE time_column IS NOT NULL AND (SELECT NOT bool_or((r).is_mapped) FROM unnest(m.moves))
            UNION ALL
            SELECT ('risk', format('No key of its own was found in %s, so nothing changes there.',
                _snowflake.some_names(array_agg(id))))::_snowflake.finding
            FROM (SELECT unnest(tables) EXCEPT SELECT unnest(_snowflake.members_of(m))) AS others(id)
            JOIN pg_class c ON c.oid = id
            WHERE m.name IS NULL AND NOT relispartition AND NOT _snowflake.has_own_key(id) HAVING count(*) > 0);
    END IF;
    RETURN QUERY SELECT r.step, r.phase, r.sql, r.lock, r.note FROM _snowflake.plan_rows(findings, steps) r;
END
$$;
COMMENT ON FUNCTION _snowflake.online_plan IS 'internal: the body of snowflake_migration_plan and snowflake_online_plan';

CREATE FUNCTION _snowflake.online_undo(table_name regclass)
    RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT _snowflake.require_table(table_name);
    SELECT _snowflake.require_no_swap(_snowflake.migration_with(table_name), table_name);
    SELECT step, phase, sql, lock, note FROM _snowflake.plan_rows(NULL, ARRAY(
        SELECT _snowflake.task_statement(8, table_name,
            ARRAY(SELECT coalesce(table_id, table_name) FROM _snowflake.migration_members(migration)))
        FROM _snowflake.migration_with(table_name) AS migration WHERE migration IS NOT NULL
        UNION ALL
        SELECT _snowflake.restored_steps(table_name)))
$$;
COMMENT ON FUNCTION _snowflake.online_undo IS 'internal: the body of snowflake_online_undo';

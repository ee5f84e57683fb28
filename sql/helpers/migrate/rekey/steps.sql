-- The statements of a re-keying, in order.

CREATE FUNCTION _snowflake.call_sql(routine text, VARIADIC arguments text[]) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT _snowflake.%s(%s, pg_catalog.current_setting(''search_path''))',
        routine, string_agg(quote_literal(argument), ', ' ORDER BY place))
    FROM unnest(arguments) WITH ORDINALITY AS a(argument, place)
$$;
COMMENT ON FUNCTION _snowflake.call_sql IS
    'internal: a call of a helper whose last argument is the caller''s search_path';

CREATE FUNCTION _snowflake.deferred_check_steps(r _snowflake.rekeying) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(_snowflake.call_sql('run_deferred_checks', r.relations::text), 'none',
        'Runs the checks that are deferred, since ALTER TABLE cannot wait for them.',
        reads_rows => true)
    WHERE EXISTS (
        SELECT FROM pg_constraint
        WHERE condeferrable AND (conrelid = ANY (r.relations) OR confrelid = ANY (r.relations)))
$$;
COMMENT ON FUNCTION _snowflake.deferred_check_steps IS 'internal: run_deferred_checks, if there are any';

-- The procedure runs `opening` before it reads any row, so that row security hides none. It must therefore run
-- `closing` even if no row needs a new key.
CREATE FUNCTION _snowflake.rekey_frame(
    r _snowflake.rekeying, OUT opening _snowflake.step[], OUT closing _snowflake.step[]
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT _snowflake.deferred_check_steps(r))
            || array_agg(_snowflake.new_step(lift, 'ACCESS EXCLUSIVE', 'Shows every row to the owner.')),
        array_agg(_snowflake.new_step(
            restore, 'ACCESS EXCLUSIVE', 'Binds the owner to row security again.'))
    FROM _snowflake.row_security_sql(r.relations)
$$;
COMMENT ON FUNCTION _snowflake.rekey_frame IS 'internal: the first and the last steps of a re-keying';

-- A subscriber stops with an error when it is sent a row of a table that it lacks, such as the map. So a map that would
-- be published is filled as an unlogged table, whose rows are not sent. SET LOGGED then makes the map survive a crash,
-- and sends no rows either.
CREATE FUNCTION _snowflake.map_steps(d _snowflake.dating, map text) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT step FROM _snowflake.would_publish(map) AS is_published, unnest(ARRAY[
        _snowflake.new_step(format('CREATE %sTABLE %s (old_id bigint NOT NULL, new_id bigint NOT NULL)',
            CASE WHEN is_published THEN 'UNLOGGED ' END, map), 'ACCESS EXCLUSIVE',
            'Makes the map of old and new keys.'),
        _snowflake.new_step(_snowflake.call_sql('fill_map', map, d::text), 'ROW EXCLUSIVE',
            format('Dates the old rows by %I.', d.time_name), reads_rows => true),
        _snowflake.new_step(CASE WHEN is_published THEN format('ALTER TABLE %s SET LOGGED', map) END,
            'ACCESS EXCLUSIVE', 'Makes the map durable, without sending its rows to subscribers.'),
        _snowflake.new_step(
            format('ALTER TABLE %s ADD PRIMARY KEY (old_id), ADD UNIQUE (new_id)', map),
            'ACCESS EXCLUSIVE', 'Indexes the map both ways.'),
        _snowflake.new_step(format('COMMENT ON TABLE %s IS %L', map,
            format('old and new keys of %s.%I', d.table_id, d.key_name)), 'SHARE UPDATE EXCLUSIVE',
            'Says what the map is for.'),
        _snowflake.new_step(format('ANALYZE %s', map), 'SHARE UPDATE EXCLUSIVE',
            'Lets the planner look keys up by index.'),
        _snowflake.new_step((
            SELECT format('ALTER TABLE %s OWNER TO %s', map, relowner::regrole) FROM pg_class
            WHERE oid = d.table_id AND pg_get_userbyid(relowner) <> current_user
                AND _snowflake.can_become(current_user, relowner)
                AND has_schema_privilege(relowner, _snowflake.map_schema(map), 'CREATE')),
            'ACCESS EXCLUSIVE', 'Hands the map to the table''s owner.')
    ]) AS step
    WHERE step.sql IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.map_steps IS 'internal: makes and fills the table of old and new keys';

-- The map copies the table's row security. So this step comes after rekey_frame's `closing`, which restores that.
CREATE FUNCTION _snowflake.close_map_step(d _snowflake.dating, map text) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(_snowflake.call_sql('close_map', map, d.table_id::text, d.key_name),
        CASE WHEN is_enabled THEN 'ACCESS EXCLUSIVE' ELSE 'ACCESS SHARE' END,
        'Takes default privileges off the map, and gives it the table''s row security.')
    FROM _snowflake.row_security_of(ARRAY[d.table_id])
$$;
COMMENT ON FUNCTION _snowflake.close_map_step IS 'internal: the last step of a re-keying';

-- Pairs each step that suspends a trigger, rule or foreign key with the steps that restore it. A new key is not an edit
-- of the row, so it must not move an updated_at column or fill an audit log. ENABLE ALWAYS triggers stay on, since they
-- ask to see every change. Foreign keys are dropped for speed: each would run its action and keep an event in memory
-- for every row, whereas a single join checks it when it is added again.
CREATE FUNCTION _snowflake.rekey_pauses(r _snowflake.rekeying)
    RETURNS TABLE (pause _snowflake.step, resume _snowflake.step[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH dropped AS MATERIALIZED (
        SELECT oid FROM _snowflake.triggers_to_drop(_snowflake.tables_of(r.linked))
    ), paused(catalog, id, pause, lock, resume) AS (
        SELECT c.tableoid, oid, (_snowflake.drop_constraint_step(oid)).sql, 'ACCESS EXCLUSIVE',
            ARRAY(SELECT _snowflake.foreign_key_steps(oid))
        FROM unnest(r.foreign_keys) AS id JOIN pg_constraint c ON oid = id
        UNION ALL
        SELECT 'pg_trigger'::regclass, oid, 'DROP ' || _snowflake.object_name('pg_trigger', oid),
            'ACCESS EXCLUSIVE', ARRAY(SELECT _snowflake.definition_steps('pg_trigger', oid))
        FROM dropped
        UNION ALL
        SELECT catalog, id, _snowflake.firing_sql(table_id, kind, name, 'D'), lock,
            ARRAY[_snowflake.new_step(_snowflake.firing_sql(table_id, kind, name, state), lock)]
        FROM (
            -- Triggers on all events are disabled, because a row that changes partition is deleted and inserted.
            SELECT tableoid, oid, tgrelid, 'TRIGGER', tgname, tgenabled, 'SHARE ROW EXCLUSIVE'
            FROM pg_trigger
            WHERE tgenabled IN ('O', 'R') AND NOT tgisinternal AND oid NOT IN (TABLE dropped)
            UNION ALL
            SELECT tableoid, oid, ev_class, 'RULE', rulename, ev_enabled, 'ACCESS EXCLUSIVE'
            FROM pg_rewrite WHERE ev_enabled <> 'D'
        ) AS active(catalog, id, table_id, kind, name, state, lock)
        WHERE table_id IN (SELECT l.table_id::oid FROM unnest(r.linked) l)
    )
    SELECT _snowflake.new_step(pause, lock, format('Keeps %s from firing.', object)), ARRAY(
        SELECT _snowflake.new_step(s.sql, s.lock, format('Restores %s.', object),
            reads_rows => catalog = 'pg_constraint'::regclass)
        FROM unnest(resume) s)
    FROM paused, pg_describe_object(catalog, id, 0) AS object
    ORDER BY catalog <> 'pg_constraint'::regclass, catalog, id
$$;
COMMENT ON FUNCTION _snowflake.rekey_pauses IS
    'internal: suspends and restores the foreign keys, triggers and rules that would fire';

CREATE FUNCTION _snowflake.rekey_changes(r _snowflake.rekeying, d _snowflake.dating, map text)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH pauses AS MATERIALIZED (SELECT * FROM _snowflake.rekey_pauses(r) WITH ORDINALITY)
    SELECT * FROM _snowflake.map_steps(d, map)
    UNION ALL
    (SELECT (pause).* FROM pauses ORDER BY ordinality)
    UNION ALL
    SELECT s.* FROM unnest(r.targets), _snowflake.new_step(
        _snowflake.call_sql('apply_map', map, table_id::text, columns::text, only_in::text, moves::text),
        'ROW EXCLUSIVE', format('Writes the new keys into %s (%s)%s.', table_id,
            array_to_string(columns, ', '), CASE WHEN moves THEN ', moving rows between partitions' END),
        rewrites => true) s
    UNION ALL
    SELECT * FROM _snowflake.deferred_check_steps(r)
    UNION ALL
    SELECT s.* FROM _snowflake.topmost(r.linked), _snowflake.new_step(
        format('ANALYZE %s (%I)', table_id, name), 'SHARE UPDATE EXCLUSIVE',
        'The statistics describe the old keys, and each foreign key is checked by a join.',
        reads_rows => true) s
    UNION ALL
    SELECT s.* FROM _snowflake.topmost(r.linked) col, _snowflake.new_step(
        _snowflake.call_sql('require_new_keys', map, table_id::text, name, (col = r.key)::text),
        'ACCESS SHARE', format('Checks that no row of %s was missed.', table_id), reads_rows => true) s
    UNION ALL
    (SELECT (resume[place]).* FROM pauses, generate_subscripts(resume, 1) AS place
    ORDER BY ordinality, place)
    UNION ALL
    SELECT * FROM _snowflake.new_step(
        format('SELECT _snowflake.leave_behind(_snowflake.time_of(pg_catalog.max(new_id), '
            '%2$L::%1$s.snowflake_layout), %2$L) FROM %3$s', '@extschema@', d.layout, map),
        'ACCESS SHARE', 'Makes sure that IDs generated from now on are above the new keys.')
$$;
COMMENT ON FUNCTION _snowflake.rekey_changes IS 'internal: what a re-keying does under its locks';

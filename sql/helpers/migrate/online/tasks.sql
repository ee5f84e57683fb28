-- What an online migration has left to do. A task is one statement of the plan, and runs its steps
-- in a transaction each.

CREATE FUNCTION _snowflake.task_list() RETURNS TABLE (place bigint, task text, note text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT row_number() OVER (), * FROM (VALUES
        ('start', 'Records the migration and its settings.'),
        ('add columns', 'Adds an empty bigint column beside each old one, in %s.'),
        ('add functions', 'Makes the functions that fill the new columns.'),
        ('watch keys', 'Gives IDs to the new rows of %s.'),
        ('date keys', 'Dates the stored uuids of %s, in batches.'),
        ('add triggers', 'Keeps the new columns in step with every write to %s.'),
        ('drop helpers', 'Drops helpers that the schema no longer calls for.'),
        ('copy rows', 'Fills the new columns of %s in batches, and checks that none was missed.'),
        ('drop indexes', 'Drops indexes that failed, or that the schema no longer calls for.'),
        ('build index', NULL),
        ('swap', 'Puts the new columns in place, and sets the default. It reads no row while it '
            'locks %s. After this there is no undo.'),
        ('finish', 'Fills materialized views, validates constraints, and drops the helpers.'),
        ('undo indexes', 'Drops the new indexes of %s.'),
        ('undo triggers', 'Drops the copying triggers and checks of %s.'),
        ('undo columns', 'Drops the new columns of %s.'),
        ('undo start', 'Drops the migration''s functions and its record.')
    ) AS tasks
$$;
COMMENT ON FUNCTION _snowflake.task_list IS 'internal: the tasks of the online path, in order';

CREATE TYPE _snowflake.task_step AS (task text, step _snowflake.step);
COMMENT ON TYPE _snowflake.task_step IS 'internal: a step of an online migration, with its task';

-- The statement of a backfill's step takes the position, the rows in a batch and the caller's path.
-- Names must not depend on quote_all_identifiers, since helpers are named for their definitions.
CREATE FUNCTION _snowflake.steps_before_swap(m _snowflake.migration)
    RETURNS SETOF _snowflake.task_step
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    WITH helpers AS MATERIALIZED (
        SELECT * FROM _snowflake.helpers(m)
    ), copies AS MATERIALIZED (
        SELECT * FROM _snowflake.copies(m)
    ), wanted(task, step) AS MATERIALIZED (
        SELECT 'add columns', _snowflake.column_steps(m)
        UNION ALL
        SELECT 'add functions', _snowflake.function_steps(m)
        UNION ALL
        SELECT 'watch keys', _snowflake.watch_steps(m)
        UNION ALL
        SELECT 'add triggers', _snowflake.new_step(create_sql, 'ACCESS EXCLUSIVE', undo => drop_sql,
            phase => CASE WHEN m.map IS NULL THEN 'prepare' ELSE 'backfill' END,
            relations => ARRAY[table_id])
        FROM copies
        UNION ALL
        SELECT 'build index', step FROM _snowflake.twins(m)
    ), kept AS MATERIALIZED (
        SELECT * FROM helpers WHERE is_sound AND drop_sql IN (SELECT (step).undo FROM wanted)
    ), replaceable AS MATERIALIZED (
        -- The check would refuse every write while its trigger is gone, so these are dropped and
        -- made again in one transaction.
        SELECT (step).undo, drop_sql FROM wanted JOIN helpers ON table_id = (step).relations[1]
            AND kind = CASE task WHEN 'add triggers' THEN 'sync' WHEN 'watch keys' THEN 'watch' END
    )
    SELECT 'start', _snowflake.start_steps(m)
    UNION ALL
    (SELECT task, _snowflake.new_step(concat_ws('; ', drop_sql, (step).sql), (step).lock, (step).note,
        phase => (step).phase, undo => (step).undo, relations => (step).relations)
    FROM (SELECT *, row_number() OVER () AS place FROM wanted) AS numbered
    LEFT JOIN replaceable ON replaceable.undo = (step).undo
    WHERE (step).undo NOT IN (SELECT drop_sql FROM kept) ORDER BY place)
    UNION ALL
    SELECT CASE kind WHEN 'index' THEN 'drop indexes' ELSE 'drop helpers' END,
        _snowflake.drop_helper_step(h, CASE WHEN kind = 'index' THEN 'index'
            WHEN m.map IS NULL THEN 'prepare' ELSE 'backfill' END)
    FROM helpers h
    WHERE drop_sql NOT IN (SELECT drop_sql FROM kept UNION ALL SELECT drop_sql FROM replaceable)
    UNION ALL
    SELECT 'date keys', _snowflake.new_step(format('SELECT * FROM _snowflake.date_batch('
        'coalesce($1, _snowflake.saved_walk(%L)), %L, %L, %L, %L, %L, %L, $2, $3)',
        walk, col.table_id, m.name || '_watch', name, _snowflake.time_sql(m), m.map,
        m.settings ->> 'layout'), 'ACCESS SHARE', phase => 'backfill', relations => ARRAY[col.table_id])
    FROM _snowflake.stored_columns((m.a).family) col
    LEFT JOIN kept ON (kind, kept.table_id) = ('watch', col.table_id)
    WHERE m.map IS NOT NULL AND is_walked IS NOT TRUE
    UNION ALL
    (SELECT 'copy rows', _snowflake.new_step(format('SELECT * FROM _snowflake.copy_batch('
        'coalesce($1, _snowflake.saved_walk(%L)), %L, %L, %L, %L, $2, $3)',
        walk, copies.table_id, check_name, is_behind, assignments),
        coalesce((
            SELECT min(CASE exclusive WHEN '{}' THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END)
            FROM _snowflake.silencers(copies.table_id)), 'SHARE UPDATE EXCLUSIVE'),
        phase => 'backfill', relations => ARRAY[copies.table_id])
    FROM copies LEFT JOIN kept USING (drop_sql)
    WHERE is_walked IS NOT TRUE ORDER BY copies.table_id <> m.table_id, copies.table_id)
$$;
COMMENT ON FUNCTION _snowflake.steps_before_swap IS
    'internal: the steps that bring a migration''s helpers in line with the schema';

CREATE FUNCTION _snowflake.pending_steps(m _snowflake.migration) RETURNS SETOF _snowflake.task_step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF m.settings IS NOT NULL THEN
        IF m.stored IS NULL AND (m.a).relations = '{}' THEN
            RETURN;
        END IF;
        RETURN QUERY SELECT * FROM _snowflake.steps_before_swap(m);
        RETURN NEXT ('swap'::text,
            _snowflake.new_step(NULL, 'ACCESS EXCLUSIVE', relations => (m.a).relations));
    END IF;
    RETURN NEXT ('finish'::text, _snowflake.new_step(NULL, CASE WHEN EXISTS (
            SELECT FROM _snowflake.finish_steps(m.a) WHERE lock = 'ACCESS EXCLUSIVE')
            OR m.stored -> 'finish' @> '[{"lock": "ACCESS EXCLUSIVE"}]'
        THEN 'ACCESS EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END, phase => 'finish'));
END
$$;
COMMENT ON FUNCTION _snowflake.pending_steps IS
    'internal: what a migration has left to do; the swap and the finish work out their own statements';

CREATE FUNCTION _snowflake.undo_steps(m _snowflake.migration) RETURNS SETOF _snowflake.task_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE kind
            WHEN 'index' THEN 'undo indexes' WHEN 'column' THEN 'undo columns'
            WHEN 'sync' THEN 'undo triggers' WHEN 'watch' THEN 'undo triggers' ELSE 'undo start'
        END, _snowflake.drop_helper_step(h, CASE kind WHEN 'index' THEN 'index' ELSE 'prepare' END)
    FROM _snowflake.helpers(m) h WHERE m.stored IS NOT NULL
    UNION ALL
    SELECT 'undo start',
        _snowflake.new_step('DROP ' || _snowflake.record_name(m), 'none', phase => 'prepare')
    WHERE m.stored IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.undo_steps IS 'internal: drops all that a migration has made';

CREATE FUNCTION _snowflake.some_names(relations regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(array_to_string(names[:5], ', '),
        ' and ' || nullif(greatest(cardinality(names) - 5, 0), 0) || ' more')
    FROM (SELECT ARRAY(SELECT DISTINCT id FROM unnest(relations) AS id ORDER BY id)) AS listed(names)
$$;
COMMENT ON FUNCTION _snowflake.some_names IS 'internal: the first few of many relations, for a note';

-- CREATE INDEX CONCURRENTLY runs in no routine, so it is a statement of the plan itself. Out of turn
-- it fails for want of its column, or does no harm.
CREATE FUNCTION _snowflake.task_statements(
    m _snowflake.migration, steps _snowflake.task_step[], throttle text
) RETURNS _snowflake.step[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT step FROM (
            SELECT place, 0, _snowflake.new_step(
                format('CALL _snowflake.online_task(%L, %L%s)', m.table_id, task, CASE
                    WHEN task = 'start' THEN format(', settings => %L', m.settings)
                    WHEN task IN ('date keys', 'copy rows') THEN throttle
                END),
                -- The names of the locks that occur here sort from the strongest to the weakest.
                min((step).lock COLLATE "C"),
                format(note, _snowflake.some_names(array_agg(relation))), phase => min((step).phase))
            FROM unnest(steps) JOIN _snowflake.task_list() USING (task)
            LEFT JOIN unnest((step).relations) AS relation ON true
            WHERE task <> 'build index' GROUP BY place, task, note
            UNION ALL
            SELECT place, ordinality, step
            FROM unnest(steps) WITH ORDINALITY JOIN _snowflake.task_list() USING (task)
            WHERE task = 'build index'
        ) AS statements(place, turn, step)
        ORDER BY place, turn)
$$;
COMMENT ON FUNCTION _snowflake.task_statements IS 'internal: the statements that a client runs';

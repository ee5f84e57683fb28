-- Working out the steps that an online migration has left to do. ../README.md explains tasks, rounds and steps.

CREATE FUNCTION _snowflake.task_list() RETURNS TABLE (place integer, task text, phase text, lock text, note text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    VALUES (1, 'start', 'prepare', 'ACCESS SHARE', 'Records the migration and its settings.'),
        (2, 'create copies', 'prepare', 'SHARE ROW EXCLUSIVE',
            'Makes an empty copy of %s, and a trigger that logs each write.'),
        (3, 'date keys', 'backfill', 'ACCESS SHARE', 'Gives each stored key of %s an ID of its row''s time.'),
        (4, 'copy rows', 'backfill', 'ACCESS SHARE', 'Copies the rows of %s in batches.'),
        (5, 'build indexes', 'index', 'ACCESS SHARE', 'Builds the indexes of the copy of %s.'),
        (6, 'swap', 'swap', 'ACCESS EXCLUSIVE', 'Compares each copy with its table, puts it in its place, and '
            'sets the default. It reads no row while it locks %s. After this there is no undo.'),
        (7, 'finish', 'finish', 'SHARE UPDATE EXCLUSIVE',
            'Fills materialized views, validates constraints, and drops the logs.'),
        (8, 'undo', 'prepare', 'ACCESS EXCLUSIVE', 'Drops the triggers, logs and copies of %s, and the record.')
$$;
COMMENT ON FUNCTION _snowflake.task_list IS 'internal: the tasks of the online path, and their locks on users'' tables';

CREATE TYPE _snowflake.online_step AS (
    -- The task's number in task_list().
    task integer,
    -- What to do: 'outwait', which do_step handles, or one of the cases in do_locked.
    action text,
    note text,
    mode text,
    relations regclass[],
    -- Each action uses only some of the remaining fields.
    c _snowflake.copy,
    mv _snowflake.move,
    statements text[],
    member text,
    leftover _snowflake.migration_leftovers,
    swap _snowflake.swap
);
COMMENT ON TYPE _snowflake.online_step IS 'internal: one transaction of an online migration, or a series of like ones';

CREATE FUNCTION _snowflake.online_step(
    task integer, action text, note text, c _snowflake.copy DEFAULT NULL, mode text DEFAULT 'ACCESS SHARE',
    relations regclass[] DEFAULT NULL, statements text[] DEFAULT NULL, mv _snowflake.move DEFAULT NULL,
    member text DEFAULT NULL, leftover _snowflake.migration_leftovers DEFAULT NULL, swap _snowflake.swap DEFAULT NULL
) RETURNS _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT task, action, note, mode, coalesce(relations, array_remove(ARRAY[c.table_id], NULL)),
        c, mv, statements, member, leftover, swap
$$;
COMMENT ON FUNCTION _snowflake.online_step IS 'internal: a step, with the usual values filled in';

-- Gives each copy's stage, or NULL if it must be made (again): its fingerprint or shape has changed, or it has an index
-- that the table has lost. A parent's new copy needs new copies of its children. A child's new copy needs a new one of
-- a parent with an index that some partitions lack, or attaching the child would build that index on it.
CREATE FUNCTION _snowflake.copy_states(m _snowflake.migration)
    RETURNS TABLE (c _snowflake.copy, stage text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH judged AS MATERIALIZED (
        SELECT c, ordinality, CASE
            WHEN t.stage IS NULL OR t.fingerprint IS DISTINCT FROM _snowflake.fingerprint(c) THEN NULL
            WHEN t.shape <> _snowflake.shape(c) THEN NULL
            WHEN NOT EXISTS (
                SELECT relname FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                WHERE indrelid = to_regclass(_snowflake.part(c, 'copy'))
                EXCEPT SELECT name FROM _snowflake.twins(c)
            ) THEN t.stage
        END AS stage
        FROM (SELECT m.copies[ordinality] AS c, ordinality FROM generate_subscripts(m.copies, 1) AS ordinality) AS listed
        LEFT JOIN _snowflake.migration_tables t ON (t.migration, t.name) = (m.name, (c).name)
    )
    SELECT c, CASE WHEN (c).table_id NOT IN (
        SELECT table_id FROM _snowflake.with_children(ARRAY(
            SELECT (c).table_id FROM judged WHERE stage IS NULL
            UNION ALL
            SELECT indrelid FROM judged JOIN pg_index ON indrelid = (c).table_id AND NOT indisvalid
            WHERE NOT (c).holds_rows AND (c).root IN (SELECT (c).root FROM judged WHERE stage IS NULL)))
    ) THEN stage END
    FROM judged ORDER BY ordinality
$$;
COMMENT ON FUNCTION _snowflake.copy_states IS 'internal: how far each copy has come';

-- Children's copies are dropped before their parents'. Maps are dropped last, when no trigger uses them any more.
CREATE FUNCTION _snowflake.drop_steps(task integer, members text[], with_maps boolean)
    RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH made AS MATERIALIZED (
        SELECT member, array_agg(relation ORDER BY ordinality)
            FILTER (WHERE has_table_privilege(relation, 'UPDATE')) AS relations
        FROM unnest(members) AS member, _snowflake.made_objects(member, false) WITH ORDINALITY
        GROUP BY member
    ), depths AS MATERIALIZED (
        SELECT * FROM _snowflake.with_children(ARRAY(SELECT unnest(relations) FROM made))
    )
    (SELECT _snowflake.online_step(task, 'drop', NULL, mode => 'ACCESS EXCLUSIVE',
        relations => coalesce(relations, '{}'), member => member)
    FROM made LEFT JOIN (
        SELECT member, max(depth) AS depth FROM made, unnest(relations) AS id JOIN depths ON table_id = id GROUP BY 1
    ) AS deepest USING (member)
    ORDER BY depth DESC, member)
    UNION ALL
    SELECT _snowflake.online_step(task, 'drop map', NULL, member => member) FROM unnest(members) AS member
    WHERE with_maps AND EXISTS (SELECT FROM pg_class WHERE relname = ('snowflake_map_' || member)::name)
$$;
COMMENT ON FUNCTION _snowflake.drop_steps IS 'internal: drops what was made for some tables of a migration';

-- Building an index blocks writes to the copy, so mirroring is stopped first, or the application would wait for it.
CREATE FUNCTION _snowflake.twin_steps(c _snowflake.copy, stage text) RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH missing AS MATERIALIZED (
        SELECT * FROM _snowflake.twins(c) WHERE stage IS NULL OR to_regclass(format('%s.%I', c.home, name)) IS NULL
    ), due AS (
        SELECT WHERE stage IS NULL OR stage NOT IN ('indexed', 'mirrored') OR EXISTS (TABLE missing)
    )
    SELECT _snowflake.online_step(5, 'stop mirror', NULL, c, 'SHARE ROW EXCLUSIVE') FROM due WHERE stage = 'mirrored'
    UNION ALL
    SELECT step FROM missing, unnest(ARRAY[
        _snowflake.online_step(5, 'index', format('building index %I of %s', coalesce(final_name, name), c.table_id), c,
            statements => statements || CASE WHEN is_finder THEN ARRAY[_snowflake.identity_sql(c, name)] END),
        CASE WHEN is_finder THEN _snowflake.online_step(5, 'replay', NULL, c) END]) step
    WHERE step.action IS NOT NULL
    UNION ALL
    SELECT _snowflake.online_step(5, 'settle', NULL, c) FROM due
$$;
COMMENT ON FUNCTION _snowflake.twin_steps IS 'internal: builds the indexes that a copy lacks';

-- Attaches each index of a partition's copy to the matching index of the parent's copy, as the originals are attached.
-- Indexes that ATTACH PARTITION has attached by itself are skipped.
CREATE FUNCTION _snowflake.pairing_steps(m _snowflake.migration) RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH twins AS MATERIALIZED (
        SELECT original, depth, format('%s.%I', home, t.name) AS twin
        FROM unnest(m.copies) c, _snowflake.twins(c) t WHERE parent_copies <> '{}' OR NOT holds_rows
    )
    SELECT _snowflake.online_step(5, 'pair', NULL,
        statements => ARRAY[format('ALTER INDEX %s ATTACH PARTITION %s', parent.twin, child.twin)])
    FROM twins child JOIN pg_inherits ON inhrelid = child.original JOIN twins parent ON parent.original = inhparent
    WHERE NOT coalesce((SELECT relispartition FROM pg_class WHERE oid = to_regclass(child.twin)), false)
    ORDER BY child.depth DESC, child.original
$$;
COMMENT ON FUNCTION _snowflake.pairing_steps IS 'internal: attaches the indexes of partitions'' copies';

-- `m` may be only a part of the migration (see in_focus). `wanted` has all its copies, which must not be dropped.
CREATE FUNCTION _snowflake.steps_before_swap(m _snowflake.migration, wanted _snowflake.copy[])
    RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH states AS MATERIALIZED (
        SELECT * FROM _snowflake.copy_states(m) WITH ORDINALITY
    ), maps AS MATERIALIZED (
        SELECT mv FROM unnest(m.moves) mv WHERE map IS NOT NULL
    )
    -- Drop the copies that are out of date or no longer wanted. A swapped table has only a log, which 'finish' drops.
    SELECT _snowflake.drop_steps(2, ARRAY(
        SELECT name FROM _snowflake.migration_tables
        WHERE migration = m.name AND stage IS NOT NULL
            AND (name IN (SELECT (c).name FROM states WHERE stage IS NULL)
                OR name NOT IN (SELECT name FROM unnest(wanted))
                    AND EXISTS (SELECT FROM pg_class WHERE relname = ('snowflake_copy_' || name)::name))), false)
    UNION ALL
    SELECT _snowflake.online_step(2, 'create map', NULL, mv => mv) FROM maps WHERE to_regclass((mv).map) IS NULL
    UNION ALL
    SELECT _snowflake.online_step(2, 'create', format('creating a copy of %s', (c).table_id), c, 'SHARE ROW EXCLUSIVE')
    FROM states WHERE stage IS NULL
    UNION ALL
    SELECT _snowflake.online_step(3, 'fill map', format('dating the keys of %s', (mv).r.table_id),
        relations => ARRAY[(mv).r.table_id], mv => mv)
    FROM maps WHERE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass((mv).map))
    UNION ALL
    SELECT _snowflake.online_step(3, action, NULL, c, mv => CASE action WHEN 'date' THEN mv END)
    FROM states CROSS JOIN unnest((c).changes) ch JOIN maps ON (mv).map = ch.map, unnest('{watch,date}'::text[]) AS action
    WHERE is_key AND (c).holds_rows AND coalesce(stage, 'created') = 'created'
    UNION ALL
    SELECT _snowflake.online_step(4, 'copy', format('copying %s', (c).table_id), c)
    FROM states WHERE (c).holds_rows AND coalesce(stage, 'created') IN ('created', 'dated')
    UNION ALL
    (SELECT step FROM (SELECT * FROM states ORDER BY (c).depth DESC, ordinality) AS upward,
        LATERAL (SELECT _snowflake.twin_steps(c, stage)) AS steps(step))
    UNION ALL
    SELECT _snowflake.pairing_steps(m)
$$;
COMMENT ON FUNCTION _snowflake.steps_before_swap IS 'internal: the steps that bring the copies in line with the schema';

CREATE FUNCTION _snowflake.leftover_steps(migration_name text) RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT step FROM _snowflake.leftovers(migration_name), LATERAL (
        SELECT _snowflake.online_step(6, 'validate', format('validating %I on %s', conname, conrelid::regclass),
            relations => ARRAY[conrelid::regclass], statements => ARRAY[(_snowflake.validate_step(oid)).sql])
        FROM _snowflake.partition_foreign_keys(relation, (l).definition) WHERE (l).action = 'attach' AND NOT convalidated
        UNION ALL
        SELECT _snowflake.online_step(CASE (l).action WHEN 'attach' THEN 6 ELSE 7 END, 'leftover',
            format(CASE (l).action WHEN 'refresh' THEN 'filling %2$s' WHEN 'analyze' THEN 'analyzing %2$s'
                WHEN 'validate' THEN 'validating %I on %s' ELSE 'adding %I to %s' END, (l).constraint_name, relation),
            mode => CASE (l).action WHEN 'attach' THEN 'ACCESS EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END,
            relations => CASE WHEN (l).action <> 'attach' THEN ARRAY[relation] ELSE ARRAY(
                SELECT table_id FROM _snowflake.with_children(relation || ARRAY(
                    SELECT DISTINCT confrelid::regclass FROM _snowflake.partition_foreign_keys(relation, (l).definition)))
                ORDER BY table_id <> relation, depth, table_id) END,
            leftover => l)
    ) AS steps(step)
$$;
COMMENT ON FUNCTION _snowflake.leftover_steps IS 'internal: the steps for what swaps have left';

-- The swap's statements are generated only once its copies are mirrored and compared, so that they are fresh.
CREATE FUNCTION _snowflake.swap_steps(m _snowflake.migration) RETURNS SETOF _snowflake.online_step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    copies CONSTANT _snowflake.copy[] := _snowflake.next_copies(m);
    swap _snowflake.swap;
BEGIN
    RETURN QUERY
    SELECT s.* FROM unnest(copies) c
    JOIN _snowflake.migration_tables t USING (name), _snowflake.log_entries(c, 1000) AS entries,
    LATERAL (SELECT stage <> 'mirrored' OR entries = 1000) AS log(is_far_behind), unnest(ARRAY[
        CASE WHEN stage = 'mirrored' AND is_far_behind
            THEN _snowflake.online_step(6, 'stop mirror', NULL, c, 'SHARE ROW EXCLUSIVE') END,
        CASE WHEN is_far_behind THEN _snowflake.online_step(6, 'replay', NULL, c) END,
        CASE WHEN is_far_behind OR entries > 0 THEN _snowflake.online_step(6, 'mirror',
            format('catching up with %s', table_id), c, 'SHARE ROW EXCLUSIVE') END,
        CASE WHEN is_far_behind OR compared_at IS DISTINCT FROM _snowflake.catalog_stamp(c)
            THEN _snowflake.online_step(6, 'compare', format('comparing %s with its copy', table_id), c) END]) s
    WHERE holds_rows AND s.action IS NOT NULL;
    IF FOUND OR m.moves = '{}' THEN
        RETURN;
    END IF;

    swap := _snowflake.next_swap(m, copies);
    RETURN QUERY
    SELECT s.* FROM unnest(m.moves) mv, _snowflake.online_step(6, 'orphans', NULL, mv => mv) s WHERE map IS NOT NULL;
    RETURN NEXT _snowflake.online_step(6, 'outwait', NULL);
    RETURN NEXT _snowflake.online_step(6, 'swap', format('swapping %s', _snowflake.some_names(
            ARRAY(SELECT root FROM unnest(copies))
                || ARRAY(SELECT (r).table_id FROM unnest(_snowflake.completed_moves(m, copies))))),
        mode => 'ACCESS EXCLUSIVE', relations => swap.relations, swap => swap);
END
$$;
COMMENT ON FUNCTION _snowflake.swap_steps IS 'internal: the next steps towards the next swap';

CREATE FUNCTION _snowflake.closing_steps(task integer, migration_name text) RETURNS SETOF _snowflake.online_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.drop_steps(task,
        ARRAY(SELECT name FROM _snowflake.migration_tables WHERE migration = migration_name), true)
    UNION ALL
    SELECT _snowflake.online_step(task, 'forget', NULL)
$$;
COMMENT ON FUNCTION _snowflake.closing_steps IS 'internal: drops all that a migration has made, and its record';

-- After the first swap, a round checks only the next swap's tables. Checking all each time would take quadratic time.
CREATE FUNCTION _snowflake.in_focus(m _snowflake.migration, task integer) RETURNS _snowflake.migration
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN task = 6 AND (SELECT has_swapped FROM _snowflake.migrations WHERE name = m.name)
        THEN (SELECT (m.name, _snowflake.completed_moves(m, copies), copies)::_snowflake.migration
            FROM _snowflake.next_copies(m) AS copies)
        ELSE m
    END
$$;
COMMENT ON FUNCTION _snowflake.in_focus IS 'internal: the part of a migration that a round looks at';

-- Being STABLE, this function checks the copies and generates the swap under the snapshot in which `m` was computed.
CREATE FUNCTION _snowflake.due_steps(m _snowflake.migration, up_to integer) RETURNS _snowflake.online_step[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    leftovers CONSTANT _snowflake.online_step[] := ARRAY(SELECT _snowflake.leftover_steps(m.name));
    steps _snowflake.online_step[];
BEGIN
    -- First add the foreign keys that a swap has put off, since their tables refuse new partitions until then.
    steps := ARRAY(SELECT s FROM unnest(leftovers) s WHERE task = 6 AND up_to >= 6);
    IF steps = '{}' THEN
        steps := ARRAY(SELECT s FROM _snowflake.steps_before_swap(_snowflake.in_focus(m, up_to), m.copies) s
            WHERE task <= up_to);
    END IF;
    IF steps = '{}' AND up_to >= 6 THEN
        steps := ARRAY(SELECT _snowflake.swap_steps(m));
    END IF;
    IF steps = '{}' AND up_to = 7 THEN
        steps := leftovers || ARRAY(SELECT _snowflake.closing_steps(7, m.name));
    END IF;
    RETURN steps;
END
$$;
COMMENT ON FUNCTION _snowflake.due_steps IS 'internal: the steps of the next round, up to those of a task';

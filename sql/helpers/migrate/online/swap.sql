-- The swap: one transaction that puts copies in their tables' place, and reads no row. Its statements are generated
-- before any lock is taken, to keep the locks short. Under the locks, a checksum of the catalog (wide_stamp) shows
-- whether any DDL has made the statements out of date.

CREATE TYPE _snowflake.swap AS (
    -- What to lock, in order.
    relations regclass[],
    -- The relations and routines from whose definitions the statements were generated, and their wide_stamp then.
    watched oid[],
    stamp numeric,
    copies _snowflake.copy[],
    statements text[]
);
COMMENT ON TYPE _snowflake.swap IS 'internal: a swap that is ready to run';

-- Lists the tables under any view, policy or routine that compares arrays or is recursive. They may have to swap
-- together: an integer[] cannot be compared with a bigint[], and the parts of a recursive query must agree in type.
CREATE FUNCTION _snowflake.tables_in_step() RETURNS SETOF regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH RECURSIVE definitions(catalog, id, tree) AS (
        -- OIDs below 16384 belong to PostgreSQL's built-in objects.
        SELECT tableoid, oid, ev_action::text FROM pg_rewrite WHERE ev_class >= 16384
        UNION ALL SELECT tableoid, oid, concat(polqual, polwithcheck) FROM pg_policy
        UNION ALL SELECT tableoid, oid, prosqlbody::text FROM pg_proc WHERE oid >= 16384 AND prosqlbody IS NOT NULL
    ), used(catalog, id) AS (
        SELECT catalog, id FROM definitions WHERE tree ~ (
            SELECT format(':hasRecursive true|:opno (%s) ', string_agg(oid::text, '|')) FROM pg_operator
            WHERE oprleft = 'anyarray'::regtype AND oprright = oprleft)
        UNION
        SELECT next.* FROM used, LATERAL (
            SELECT refclassid, refobjid FROM pg_depend WHERE (classid, objid) = (catalog, id)
            UNION ALL
            SELECT tableoid, oid FROM pg_rewrite WHERE (catalog, ev_class) = ('pg_class'::regclass, id)
        ) AS next
    )
    SELECT id::regclass FROM used WHERE catalog = 'pg_class'::regclass
$$;
COMMENT ON FUNCTION _snowflake.tables_in_step IS 'internal: the tables under definitions that need equal types';

-- Splits the tables into turns, one for each swap. A foreign key works between integer and bigint, so tables of
-- integers swap about twenty at a time. A column that gets new values, or is not an integer, would stop matching its
-- references, so all tables with such columns swap in the first turn, as do those that tables_in_step lists.
CREATE FUNCTION _snowflake.swap_turns(m _snowflake.migration) RETURNS TABLE (root regclass, turn bigint)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT root, CASE WHEN is_bound THEN 0 ELSE (sum(size) OVER (ORDER BY is_bound DESC, root) - size) / 20 END::bigint
    FROM (
        SELECT root, count(*) AS size, bool_or(table_id IN (SELECT _snowflake.tables_in_step()) OR EXISTS (
            SELECT FROM unnest(changes) WHERE map IS NOT NULL OR NOT _snowflake.is_integer(col))) AS is_bound
        FROM unnest(m.copies) GROUP BY root
    ) AS families
$$;
COMMENT ON FUNCTION _snowflake.swap_turns IS 'internal: which families swap in one transaction; turn 0 is next';

CREATE FUNCTION _snowflake.next_copies(m _snowflake.migration) RETURNS _snowflake.copy[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT c FROM unnest(m.copies) c
        WHERE root IN (SELECT root FROM _snowflake.swap_turns(m) WHERE turn = 0))
$$;
COMMENT ON FUNCTION _snowflake.next_copies IS 'internal: the copies of the next swap';

-- A key gets its new default only in the swap after which all the columns that reference it can hold an ID.
CREATE FUNCTION _snowflake.completed_moves(m _snowflake.migration, copies _snowflake.copy[])
    RETURNS _snowflake.move[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        (SELECT mv FROM unnest(m.moves) mv WHERE (a).narrow || mapped <> '{}' AND NOT EXISTS (
            SELECT table_id FROM unnest((a).narrow || mapped) EXCEPT SELECT table_id FROM unnest(copies)))
        UNION ALL
        (SELECT mv FROM unnest(m.moves) mv WHERE (a).narrow || mapped = '{}' LIMIT 20))
$$;
COMMENT ON FUNCTION _snowflake.completed_moves IS 'internal: the requests that are done after a swap of these copies';

-- Hashes the xmin of the objects' catalog rows, which any DDL changes. pg_depend shows an added or dropped dependent.
CREATE FUNCTION _snowflake.wide_stamp(watched oid[]) RETURNS numeric
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT sum(hashtextextended(concat(id, ' ', version), 0))
    FROM unnest(watched) AS id, LATERAL (
        SELECT xmin FROM pg_class WHERE oid = id
        UNION ALL SELECT xmin FROM pg_proc WHERE oid = id
        UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = id AND attnum > 0
        UNION ALL SELECT xmin FROM pg_constraint WHERE conrelid = id
        UNION ALL SELECT xmin FROM pg_index WHERE indexrelid = id
        UNION ALL SELECT xmin FROM pg_trigger WHERE tgrelid = id
        UNION ALL SELECT xmin FROM pg_policy WHERE polrelid = id
        UNION ALL SELECT xmin FROM pg_rewrite WHERE ev_class = id
        UNION ALL SELECT xmin FROM pg_inherits WHERE inhrelid = id
        UNION ALL SELECT xmin FROM pg_sequence WHERE seqrelid = id
        UNION ALL SELECT xmin FROM pg_statistic_ext WHERE stxrelid = id
        UNION ALL SELECT xmin FROM pg_description WHERE objoid = id
        UNION ALL SELECT xmin FROM pg_subscription_rel WHERE srrelid = id
        UNION ALL SELECT xmin FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, id)
    ) AS versions(version)
$$;
COMMENT ON FUNCTION _snowflake.wide_stamp IS 'internal: a number that changes with any DDL on these objects';

-- The table is dropped without CASCADE, so a dependent that we have missed stops the swap.
CREATE FUNCTION _snowflake.swap_sql(
    migration_name text, copies _snowflake.copy[], moves _snowflake.move[], a _snowflake.adoption
) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    WITH keys AS MATERIALIZED (
        SELECT mv.a AS key, (r).table_id IN (SELECT table_id FROM unnest(copies)) AS is_copied
        FROM unnest(moves) mv WHERE (mv.a).sets_default
    ), new_keys(columns) AS MATERIALIZED (
        SELECT ARRAY(SELECT col FROM keys, unnest((key).family) col)
    )
    SELECT sql FROM _snowflake.drop_dependent_steps(a)
    UNION ALL
    SELECT (_snowflake.drop_constraint_step(oid)).sql FROM pg_constraint
    WHERE oid = ANY (a.foreign_keys) AND conrelid NOT IN (SELECT table_id FROM unnest(copies))
    UNION ALL
    SELECT _snowflake.sequence_sql(c, columns) FROM unnest(copies) c, new_keys
    UNION ALL
    SELECT 'DROP TABLE ' || string_agg(table_id::text, ', ') FROM unnest(copies) HAVING count(*) > 0
    UNION ALL
    SELECT _snowflake.rename_sql(c) FROM unnest(copies) c
    UNION ALL
    SELECT _snowflake.defaults_sql(copies, columns) FROM new_keys
    UNION ALL
    SELECT _snowflake.late_check_sql(migration_name, copies)
    UNION ALL
    SELECT _snowflake.dress_sql(migration_name, c) FROM unnest(copies) c
    UNION ALL
    SELECT _snowflake.foreign_key_sql(migration_name, a.foreign_keys)
    UNION ALL
    SELECT sql FROM _snowflake.restore_dependent_steps(a)
    UNION ALL
    SELECT sql FROM _snowflake.recompile_steps(a)
    UNION ALL
    SELECT _snowflake.leftover_sql(migration_name, 'refresh', relation)
    FROM unnest(a.dependents) JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated
    UNION ALL
    SELECT sql FROM keys, _snowflake.drop_identity_steps(key) WHERE NOT is_copied
    UNION ALL
    SELECT sql FROM keys, _snowflake.default_steps(key)
    UNION ALL
    SELECT format('SELECT _snowflake.note_swap(%L, %L)', migration_name, ARRAY(
        SELECT place FROM _snowflake.stored_requests(migration_name) WHERE r IN (SELECT r FROM unnest(moves))))
$$;
COMMENT ON FUNCTION _snowflake.swap_sql IS 'internal: what a swap does under its locks';

CREATE FUNCTION _snowflake.note_swap(migration_name text, places integer[]) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    UPDATE _snowflake.migration_columns SET is_done = true WHERE migration = migration_name AND place = ANY (places);
    UPDATE _snowflake.migrations SET has_swapped = true WHERE name = migration_name;
$$;
COMMENT ON FUNCTION _snowflake.note_swap IS 'internal: records a swap, in its own transaction';

-- Being STABLE, this function takes the stamp and generates the statements under one snapshot.
CREATE FUNCTION _snowflake.next_swap(m _snowflake.migration, copies _snowflake.copy[]) RETURNS _snowflake.swap
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    moves CONSTANT _snowflake.move[] := _snowflake.completed_moves(m, copies);
    a CONSTANT _snowflake.adoption := _snowflake.replacement(copies);
    keys CONSTANT _snowflake.column[] :=
        ARRAY(SELECT col FROM unnest(moves) mv, unnest((mv.a).family) col WHERE (mv.a).sets_default);
    sequences CONSTANT regclass[] := ARRAY(
        SELECT objid::regclass FROM unnest(_snowflake.tables_of(keys || a.narrow)) AS id
        JOIN pg_depend ON (refclassid, refobjid, classid) = ('pg_class'::regclass, id, 'pg_class'::regclass)
        JOIN pg_sequence ON seqrelid = objid);
    s _snowflake.swap;
BEGIN
    s.copies := copies;
    s.relations := ARRAY(
        SELECT id FROM unnest(a.relations || ARRAY(SELECT table_id FROM unnest(keys)) || a.rechecked
            || ARRAY(SELECT _snowflake.part(c, 'copy')::regclass FROM unnest(copies) c)
        ) WITH ORDINALITY AS listed(id, place)
        GROUP BY id ORDER BY min(place));
    s.watched := ARRAY(
        SELECT unnest(s.relations || sequences)::oid
        UNION SELECT indexrelid FROM pg_index WHERE indrelid = ANY (a.relations)
        UNION SELECT object_id FROM unnest(a.dependents)
        UNION SELECT id FROM unnest(copies) c, unnest(_snowflake.parts_of(c)) AS id WHERE id IS NOT NULL
        UNION SELECT to_regprocedure(_snowflake.part(c, 'follow') || '()') FROM unnest(copies) c WHERE holds_rows
        UNION SELECT table_id FROM unnest(moves) mv, unnest((mv.a).linked));
    s.stamp := _snowflake.wide_stamp(s.watched);
    s.statements := ARRAY(SELECT _snowflake.swap_sql(m.name, copies, moves, a));
    RETURN s;
END
$$;
COMMENT ON FUNCTION _snowflake.next_swap IS 'internal: writes the swap of these copies';

-- Returns false, and does nothing, if DDL has outdated the statements, or if a log has writes that its copy lacks.
CREATE FUNCTION _snowflake.run_swap(s _snowflake.swap, action text, caller_path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF _snowflake.wide_stamp(s.watched) IS DISTINCT FROM s.stamp
        OR EXISTS (SELECT FROM unnest(s.copies) c WHERE _snowflake.log_entries(c, 1) > 0)
    THEN
        RETURN false;
    END IF;
    PERFORM _snowflake.run_ddl(action, s.statements, false, caller_path);
    RETURN true;
END
$$;
COMMENT ON FUNCTION _snowflake.run_swap IS 'internal: runs a swap whose relations are locked';

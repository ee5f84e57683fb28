-- The helper objects of an online migration: their names, and which of them exist.

CREATE FUNCTION _snowflake.suffixed(stem name, suffix text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN (stem || suffix)::name::text = stem || suffix THEN stem || suffix
        ELSE left(stem, 10) || '_' || _snowflake.digest(stem, 8) || suffix
    END::name
$$;
COMMENT ON FUNCTION _snowflake.suffixed IS 'internal: a column''s name with an ending that fits';

CREATE FUNCTION _snowflake.shadow_name(column_name name) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT _snowflake.suffixed(column_name, '_snowflake') $$;
COMMENT ON FUNCTION _snowflake.shadow_name IS 'internal: the new column that will replace this one';

-- A helper is named for its definition. So one that has the right name is right, and one that the
-- schema has outgrown is no longer wanted.
CREATE FUNCTION _snowflake.helper_name(migration text, definition text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT (migration || '_' || _snowflake.digest(definition, 12))::name $$;
COMMENT ON FUNCTION _snowflake.helper_name IS 'internal: the name of a helper object';

CREATE FUNCTION _snowflake.stored_columns(columns _snowflake.column[])
    RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM unnest(columns)
    WHERE (SELECT relkind FROM pg_class WHERE oid = table_id) = 'r'
$$;
COMMENT ON FUNCTION _snowflake.stored_columns IS
    'internal: those of the columns whose tables hold rows themselves';

CREATE FUNCTION _snowflake.drop_helper_sql(kind text, table_id regclass, helper name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE kind
        WHEN 'TRIGGER' THEN format('DROP TRIGGER %I ON %s', helper, table_id)
        WHEN 'INDEX' THEN format('DROP INDEX %s.%I',
            (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = table_id), helper)
        ELSE format('ALTER TABLE %s DROP %s %I', table_id, kind, helper)
    END
$$;
COMMENT ON FUNCTION _snowflake.drop_helper_sql IS 'internal: drops a helper object of a table';

CREATE TYPE _snowflake.helper AS (
    -- 'index', 'sync' (a table's copying triggers and its check), 'watch' (the trigger that enters
    -- new uuids in the map), 'column', 'function' or 'map'.
    kind text,
    table_id regclass,
    -- It equals the undo of the step that made the helper.
    drop_sql text,
    -- False for an index whose build failed, and for a trigger that somebody has disabled since.
    is_sound boolean,
    -- Whether the walk over the table's rows is complete, and where it was last.
    is_walked boolean,
    walk text
);
COMMENT ON TYPE _snowflake.helper IS 'internal: an object that an online migration has made';

CREATE FUNCTION _snowflake.table_helpers(migration text) RETURNS SETOF _snowflake.helper
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH parts(kind, table_id, drop_sql, is_sound, is_walked, walk) AS (
        SELECT 'sync', conrelid, _snowflake.drop_helper_sql('CONSTRAINT', conrelid, conname), true,
            convalidated, obj_description(oid, 'pg_constraint')
        FROM pg_constraint WHERE starts_with(conname, migration) AND contype = 'c'
        UNION ALL
        SELECT CASE tgname WHEN migration || '_watch' THEN 'watch' ELSE 'sync' END, tgrelid,
            _snowflake.drop_helper_sql('TRIGGER', tgrelid, tgname), tgenabled = 'A',
            (walk::jsonb -> 'is_done')::boolean, walk
        FROM (
            SELECT *, obj_description(oid, 'pg_trigger') AS walk FROM pg_trigger
            WHERE strpos(tgname, migration) IN (1, 2)
        ) AS triggers
    )
    SELECT 'index', indrelid::regclass, _snowflake.drop_helper_sql('INDEX', indrelid, relname),
        indisvalid, false, NULL
    FROM pg_class c JOIN pg_index ON indexrelid = c.oid
    WHERE starts_with(relname, migration) AND NOT starts_with(relname, migration || '_map')
    UNION ALL
    (SELECT kind, table_id::regclass, string_agg(drop_sql, '; ' ORDER BY drop_sql COLLATE "C"),
        bool_and(is_sound), coalesce(bool_or(is_walked), false), max(walk)
    FROM parts GROUP BY kind, table_id ORDER BY kind, table_id)
    UNION ALL
    -- A child's own column outlives its parent's, and can be dropped only after it.
    (WITH columns AS (
        SELECT attrelid::regclass AS table_id, attname
        FROM pg_description JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND starts_with(description, migration) AND attislocal
    )
    SELECT 'column', table_id, _snowflake.drop_helper_sql('COLUMN', table_id, attname), true, false,
        NULL
    FROM columns JOIN _snowflake.with_children(ARRAY(SELECT table_id FROM columns)) USING (table_id)
    ORDER BY depth, table_id)
$$;
COMMENT ON FUNCTION _snowflake.table_helpers IS
    'internal: what a migration has added to tables, in an order to drop it in';

CREATE FUNCTION _snowflake.helpers(m _snowflake.migration) RETURNS SETOF _snowflake.helper
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- CREATE TABLE ... LIKE copies helpers, and a temporary copy is out of reach.
    SELECT * FROM _snowflake.table_helpers(m.name)
    WHERE (SELECT relpersistence FROM pg_class WHERE oid = table_id) <> 't'
    UNION ALL
    SELECT kind, NULL, drop_sql, true, false, NULL
    FROM (
        SELECT 'function', format('DROP FUNCTION %s.%s()', m.home, proname), proowner FROM pg_proc
        WHERE starts_with(proname, m.name || '_') AND pronamespace = m.home
        UNION ALL
        SELECT 'map', format('DROP TABLE %s.%s_map', m.home, m.name), relowner FROM pg_class
        WHERE relname = (m.name || '_map')::name AND relnamespace = m.home
    ) AS made(kind, drop_sql, owner)
    WHERE pg_has_role(owner, (SELECT relowner FROM pg_class WHERE oid = m.table_id), 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.helpers IS
    'internal: all that a migration has made but its record, in an order to drop it in';

CREATE FUNCTION _snowflake.drop_helper_step(helper _snowflake.helper, phase text)
    RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(helper.drop_sql,
        CASE WHEN helper.table_id IS NULL THEN 'none' ELSE 'ACCESS EXCLUSIVE' END, phase => phase,
        relations => ARRAY(
            SELECT table_id FROM _snowflake.with_children(ARRAY[helper.table_id])
            WHERE table_id IS NOT NULL AND (depth = 0 OR helper.kind = 'column') ORDER BY depth))
$$;
COMMENT ON FUNCTION _snowflake.drop_helper_step IS 'internal: drops a helper under its locks';

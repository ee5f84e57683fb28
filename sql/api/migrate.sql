-- Moving existing tables to IDs. The work is done in helpers/migrate/. Most of these routines have no SET clause, so
-- that they can read the caller's search_path and pass it to the helpers.

CREATE FUNCTION @extschema@.snowflake_adopt_plan(
    table_name regclass, column_name name DEFAULT NULL, layout @extschema@.snowflake_layout DEFAULT NULL
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.adopt_plan(
        table_name, column_name, layout, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION @extschema@.snowflake_adopt_plan(regclass, name, @extschema@.snowflake_layout) IS
    'the findings and statements of snowflake_adopt; changes nothing';

CREATE PROCEDURE @extschema@.snowflake_adopt(
    table_name regclass,
    column_name name DEFAULT NULL,
    layout @extschema@.snowflake_layout DEFAULT NULL,
    lock_timeout interval DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.adopt(table_name, column_name, layout,
        _snowflake.lock_timeout(lock_timeout),
        pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_adopt(
    regclass, name, @extschema@.snowflake_layout, interval
) IS 'makes an existing key draw IDs, widening it and its references; all or nothing';

CREATE FUNCTION @extschema@.snowflake_rekey_plan(
    table_name regclass,
    time_column name,
    layout @extschema@.snowflake_layout DEFAULT NULL,
    map_table text DEFAULT NULL,
    column_name name DEFAULT NULL
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql
AS $$
    SELECT p.step, p.sql, p.lock, p.rewrites, p.note
    FROM _snowflake.rekey_preview(table_name, time_column, layout, map_table, column_name,
            pg_catalog.current_setting('search_path')),
        _snowflake.plan_rows(findings, steps) p
$$;
COMMENT ON FUNCTION @extschema@.snowflake_rekey_plan(
    regclass, name, @extschema@.snowflake_layout, text, name
) IS 'the findings and statements of snowflake_rekey; changes nothing';

CREATE PROCEDURE @extschema@.snowflake_rekey(
    table_name regclass,
    time_column name,
    layout @extschema@.snowflake_layout DEFAULT NULL,
    map_table text DEFAULT NULL,
    column_name name DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.rekey(table_name, time_column, layout, map_table, column_name,
        _snowflake.lock_timeout(NULL), pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_rekey(
    regclass, name, @extschema@.snowflake_layout, text, name
) IS 'gives rows whose keys carry no time IDs dated by their own time column; all or nothing';

CREATE FUNCTION @extschema@.snowflake_online_plan(
    table_name regclass,
    column_name name DEFAULT NULL,
    layout @extschema@.snowflake_layout DEFAULT NULL,
    time_column name DEFAULT NULL,
    generator text DEFAULT NULL,
    batch_rows integer DEFAULT NULL,
    pause interval DEFAULT NULL
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.online_plan(ARRAY[table_name], true, column_name, layout, time_column, false,
        NULL, generator, batch_rows, pause, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION @extschema@.snowflake_online_plan(
    regclass, name, @extschema@.snowflake_layout, name, text, integer, interval
) IS 'the findings and remaining statements that move a live table to IDs; changes nothing';

CREATE FUNCTION @extschema@.snowflake_migration_plan(
    tables regclass[],
    layout @extschema@.snowflake_layout DEFAULT NULL,
    time_column name DEFAULT NULL,
    rekey boolean DEFAULT false,
    widen text[] DEFAULT NULL,
    generator text DEFAULT NULL,
    batch_rows integer DEFAULT NULL,
    pause interval DEFAULT NULL
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.online_plan(tables, false, NULL, layout, time_column, rekey,
        widen, generator, batch_rows, pause, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION @extschema@.snowflake_migration_plan(
    regclass[], @extschema@.snowflake_layout, name, boolean, text[], text, integer, interval
) IS 'snowflake_online_plan for many tables, of which none is copied twice; changes nothing';

CREATE FUNCTION @extschema@.snowflake_online_undo(table_name regclass)
    RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS $$ SELECT * FROM _snowflake.online_undo(table_name) $$;
COMMENT ON FUNCTION @extschema@.snowflake_online_undo(regclass) IS
    'the statements that take back an online migration before its swap; changes nothing';

CREATE FUNCTION @extschema@.snowflake_online_progress()
    RETURNS TABLE (
        table_name regclass, phase text, rows_done bigint, rows_total bigint,
        started_at timestamptz, time_left interval)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT leader, p.phase, p.rows_done, p.rows_total, m.started_at, p.time_left
    FROM _snowflake.migrations m, _snowflake.leading_table(m.name) AS leader, _snowflake.progress_of(m.name) p
    WHERE leader IS NOT NULL ORDER BY m.started_at
$$;
COMMENT ON FUNCTION @extschema@.snowflake_online_progress() IS
    'each online migration''s next phase, and how far it has come';

-- Giving old rows IDs that carry their own time.

CREATE FUNCTION _snowflake.locked_links(table_name regclass, column_name name, path text)
    RETURNS _snowflake.column[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key _snowflake.column;
    linked _snowflake.column[];
    held text[] := '{}';
    wanted text[];
BEGIN
    -- Others may add a foreign key while this waits. So look again until all of it is locked.
    LOOP
        key := _snowflake.key_column(table_name, column_name);
        linked := _snowflake.linked_columns(key, with_parents => false);
        PERFORM _snowflake.refuse_blockers(
            're-key ' || _snowflake.label(key),
            ARRAY(SELECT _snowflake.rekey_blockers(key, linked)));
        wanted := ARRAY(
            SELECT _snowflake.lock_sql(table_id)
            FROM _snowflake.topmost(linked)
            GROUP BY table_id ORDER BY table_id <> table_name, table_id);
        EXIT WHEN wanted <@ held;
        PERFORM _snowflake.run_all(wanted, path);
        held := held || wanted;
    END LOOP;
    RETURN linked;
END
$$;
COMMENT ON FUNCTION _snowflake.locked_links IS
    'internal: the columns that hold a key''s values, with all their tables locked';

-- The map is always a new table: one that is there may be anyone's, and have any triggers. Where
-- there is nothing to map, there is none.
CREATE FUNCTION _snowflake.build_map(
    key _snowflake.column, dated _snowflake.column, layout snowflake_layout, map_table text,
    path text, OUT map regclass, OUT latest timestamptz
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(key);
    rows_sql CONSTANT text := _snowflake.rows_sql(key, dated, layout);
    map_name CONSTANT text := _snowflake.map_name(key.table_id, map_table);
    times CONSTANT record := _snowflake.check_times(rows_sql, dated, layout);
    heir regrole;
BEGIN
    IF times.misdated = 0 THEN
        RAISE NOTICE '% has no keys without a time', label;
        RETURN;
    ELSIF to_regclass(map_name) IS NOT NULL THEN
        RAISE duplicate_table USING
            MESSAGE = format('map table %s already exists', map_name),
            DETAIL = format('Rows that need a new key: %s.', times.misdated),
            HINT = 'Pass another map_table, or none to get a free name.';
    END IF;
    PERFORM _snowflake.require_distinct_keys(key, rows_sql);
    RAISE NOTICE 're-keying %: dating % rows by %', label, times.misdated, quote_ident(dated.name)
        || CASE WHEN dated.base_type = 'timestamptz'::regtype THEN ''
            ELSE ', read in time zone ' || current_setting('TimeZone') END;

    PERFORM _snowflake.run(
        format('CREATE TABLE %s (old_id bigint NOT NULL, new_id bigint NOT NULL)', map_name), path);
    map := map_name;
    latest := times.latest;
    PERFORM _snowflake.fill_map(map, rows_sql, layout, times.earliest, latest);

    SELECT relowner INTO heir FROM pg_class
    WHERE oid = key.table_id AND _snowflake.can_become(current_user, relowner)
        AND has_schema_privilege(
            relowner, (SELECT relnamespace FROM pg_class WHERE oid = map), 'CREATE');
    PERFORM _snowflake.run_all(ARRAY[
        format('ALTER TABLE %s ADD PRIMARY KEY (old_id), ADD UNIQUE (new_id)', map),
        format('ALTER TABLE %s OWNER TO %s', map, coalesce(heir::text, 'CURRENT_USER')),
        format('COMMENT ON TABLE %s IS %L', map, 'old and new keys of ' || label),
        format('ANALYZE %s', map)
    ], path);
END
$$;
COMMENT ON FUNCTION _snowflake.build_map IS
    'internal: a new table of old and new keys, and the latest time that those carry';

CREATE FUNCTION _snowflake.replace_keys(
    key _snowflake.column, linked _snowflake.column[], map regclass, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    tables CONSTANT regclass[] := _snowflake.tables_of(linked);
    triggers CONSTANT _snowflake.pause[] :=
        ARRAY(SELECT _snowflake.trigger_pauses(tables));
    foreign_keys CONSTANT _snowflake.pause[] :=
        ARRAY(SELECT _snowflake.foreign_key_pauses(linked));
BEGIN
    PERFORM _snowflake.run_all(pause, ddl_path) FROM unnest(triggers || foreign_keys);
    PERFORM _snowflake.apply_map(key, linked, map, caller_path);
    PERFORM _snowflake.run_all(
        _snowflake.deferred_checks_sql(tables), caller_path);
    IF EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (tables) AND tgenabled = 'A') THEN
        PERFORM _snowflake.require_all_moved(key, map);
    END IF;

    RAISE NOTICE 're-keying %: checking references', _snowflake.label(key);
    -- The planner's figures describe the old keys, and each foreign key is checked by a join.
    PERFORM _snowflake.run(format('ANALYZE %s (%I)', table_id, name), caller_path)
    FROM _snowflake.topmost(linked);
    PERFORM _snowflake.run_all(resume, caller_path) FROM unnest(foreign_keys);
    PERFORM _snowflake.run_all(resume, ddl_path) FROM unnest(triggers);
END
$$;
COMMENT ON FUNCTION _snowflake.replace_keys IS
    'internal: applies a map with foreign keys, triggers and rules suspended';

-- The SET clauses put the settings back on return.
CREATE FUNCTION _snowflake.rekey(
    table_name regclass, time_column name, layout snowflake_layout, map_table text,
    column_name name, timeout text, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 SET jit = off
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    linked _snowflake.column[];
    tables regclass[];
    key _snowflake.column;
    dated _snowflake.column;
    lifts text[];
    restores text[];
    built record;
    risk text;
    context text;
BEGIN
    PERFORM _snowflake.require_fresh_snapshots();
    PERFORM set_config('lock_timeout', timeout, true);
    linked := _snowflake.locked_links(table_name, column_name, ddl_path);
    tables := _snowflake.tables_of(linked);
    key := _snowflake.key_column(table_name, column_name);
    dated := _snowflake.time_column(table_name, time_column);
    layout := _snowflake.column_layout(table_name, key.name, layout, NULL);

    PERFORM _snowflake.run_all(
        _snowflake.deferred_checks_sql(tables), caller_path);
    SELECT array_agg(lift), array_agg(restore) INTO lifts, restores
    FROM _snowflake.row_security_sql(tables);
    PERFORM _snowflake.run_all(lifts, ddl_path);

    PERFORM _snowflake.load_indexes(table_name, caller_path);
    built := _snowflake.build_map(key, dated, layout, map_table, ddl_path);
    IF built.map IS NOT NULL THEN
        PERFORM _snowflake.replace_keys(key, linked, built.map, caller_path);
        PERFORM _snowflake.leave_behind(built.latest, layout);
        FOR risk IN SELECT _snowflake.rekey_risks(key, linked) LOOP
            RAISE WARNING '%', risk;
        END LOOP;
        RAISE NOTICE 're-keyed %: old and new keys are in %',
            _snowflake.label(key), built.map;
    END IF;
    PERFORM _snowflake.run_all(restores, ddl_path);
EXCEPTION WHEN lock_not_available THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    PERFORM _snowflake.raise_lock_timeout(
        format('re-key %s', table_name), timeout, context);
END
$$;
COMMENT ON FUNCTION _snowflake.rekey IS 'internal: the body of snowflake_rekey';

-- No SET clause, so that it can read the caller's search_path.
CREATE PROCEDURE snowflake_rekey(
    table_name regclass,
    time_column name,
    layout snowflake_layout DEFAULT NULL,
    map_table text DEFAULT NULL,
    column_name name DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.rekey(table_name, time_column, layout, map_table, column_name,
        _snowflake.lock_timeout(NULL), pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE snowflake_rekey IS
    'gives rows whose keys carry no time IDs dated by their own time column; all or nothing';

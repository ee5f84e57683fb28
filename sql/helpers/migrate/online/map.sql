-- The map of a key that gets new values: a table that says which ID each old key becomes. A first pass gives all stored
-- rows IDs of their own times, in one sort. Then the table's trigger starts to add each new key, with a newly generated
-- ID. A second pass dates the rows that were written in between, and the rows of any new partition.

-- Sets the owner and the rights of `part`, a copy, map or log that holds data of the tables in `sources`. If row
-- security applies even to the owner, a policy lets the migration's triggers see all rows of `part`.
CREATE FUNCTION _snowflake.close_part(part regclass, sources regclass[], is_log boolean, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path CONSTANT text := _snowflake.ddl_path(caller_path);
    owner CONSTANT regrole := (SELECT relowner FROM pg_class WHERE oid = sources[1]);
BEGIN
    PERFORM _snowflake.run(format('ALTER TABLE %s OWNER TO %s', part, owner), path);
    PERFORM _snowflake.run_all(_snowflake.close_table_sql(part, sources), path);
    -- A log always gets the policy. Otherwise a user's script that forces row security on every table would make the
    -- trigger fail, and with it the application's writes.
    IF is_log OR (_snowflake.row_security_of(sources)).is_forced THEN
        PERFORM _snowflake.run(format('CREATE POLICY for_triggers ON %s TO %s '
            'USING (pg_catalog.pg_trigger_depth() OPERATOR(pg_catalog.>) 0)', part, owner), path);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.close_part IS
    'internal: gives a table of ours to the first source''s owner, and hides what the sources hide';

CREATE FUNCTION _snowflake.create_map(mv _snowflake.move, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.run(format('CREATE TABLE %s (old_id %s NOT NULL, new_id bigint NOT NULL, '
        'is_stray boolean) USING heap', mv.map, _snowflake.key_type_sql((mv.a).key)),
        _snowflake.ddl_path(caller_path));
    PERFORM _snowflake.close_part(
        mv.map::regclass, (mv.r).table_id || _snowflake.tables_of(mv.mapped), false, caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.create_map IS 'internal: makes a key''s map, still without its index';

-- A key keeps its value if it is already an ID dated within a day of its row's time. Such a key is called fitting.
CREATE FUNCTION _snowflake.fitting_id(id bigint, at timestamptz, layout text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE WHEN _snowflake.time_of(id, layout::@extschema@.snowflake_layout)
        BETWEEN at - interval '24 hours' AND at + interval '24 hours' THEN id END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.fitting_id IS 'internal: a number if it is an ID of about that time, or else NULL';

CREATE FUNCTION _snowflake.fitting_id_sql(key _snowflake.column, value text, at text, layout text)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN key.base_type = 'bigint'::regtype
        THEN format('CASE WHEN %1$s OPERATOR(pg_catalog.>) 4294967295 '
            'THEN _snowflake.fitting_id(%1$s, %2$s, %3$L) END', value, at, layout)
        ELSE 'NULL::bigint'
    END
$$;
COMMENT ON FUNCTION _snowflake.fitting_id_sql IS 'internal: fitting_id, for a column that can hold IDs';

-- Gives an ID to a stray: a reference that the map lacks, because the row it refers to is missing or is written later.
CREATE FUNCTION _snowflake.map_stray(map text, equals text, old_id anyelement, layout text) RETURNS bigint
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    new_id bigint;
BEGIN
    EXECUTE format('INSERT INTO %s VALUES ($1, $2, true) ON CONFLICT DO NOTHING', map)
    USING old_id, _snowflake.next_id(layout::@extschema@.snowflake_layout);
    EXECUTE format('SELECT new_id FROM %s WHERE old_id %s $1', map, equals) INTO STRICT new_id USING old_id;
    RETURN new_id;
END
$$;
COMMENT ON FUNCTION _snowflake.map_stray IS 'internal: enters a value that the map lacks, and gives its ID';

CREATE FUNCTION _snowflake.times_sql(mv _snowflake.move, source text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT id, at, %s AS fitting FROM (SELECT s.%I::%s AS id, %s AS at FROM %s AS s) AS stored '
            'WHERE id IS NOT NULL',
        _snowflake.fitting_id_sql((mv.a).key, 'id', 'at', (mv.r).layout),
        (mv.r).column_name, _snowflake.key_type_sql((mv.a).key), CASE
            WHEN (mv.r).time_column IS NULL
                THEN format('_snowflake.own_time(concat(s.%I), %L)', (mv.r).column_name, (mv.r).layout)
            WHEN (mv.r).time_zone IS NULL THEN format('s.%I::timestamptz', (mv.r).time_column)
            ELSE format('s.%I::timestamp AT TIME ZONE %L', (mv.r).time_column, (mv.r).time_zone)
        END, source)
$$;
COMMENT ON FUNCTION _snowflake.times_sql IS 'internal: a query for each row''s key and time';

CREATE FUNCTION _snowflake.undatable_row(mv _snowflake.move, rows_sql text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    id text;
    at timestamptz;
BEGIN
    EXECUTE format('SELECT concat(id), at FROM (%s) AS stored WHERE at IS NULL OR at < $1 LIMIT 1', rows_sql)
    INTO id, at USING (_snowflake.layout_info((mv.a).layout)).starts_at;
    RETURN CASE WHEN id IS NOT NULL THEN format('The row of %s with the key %s has %s.',
        (mv.r).table_id, left(id, 100), CASE WHEN at IS NULL THEN 'no time'
            ELSE format('the time %s, before the epoch of layout "%s"', at, (mv.r).layout) END) END;
END
$$;
COMMENT ON FUNCTION _snowflake.undatable_row IS 'internal: names a row whose time no ID can carry, or NULL';

-- Reserves `size` consecutive places (IDs counted from a tick's top) in every tick from `first` to `last`, and returns
-- the first place. Keys that are IDs already keep their values, so the query looks for the first gap between them that
-- is wide enough. If the places run past the end of the tick, nothing is reserved and the caller must refuse.
CREATE FUNCTION _snowflake.take_room(mv _snowflake.move, first bigint, last bigint, size bigint) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    width CONSTANT bigint := _snowflake.tick_width((mv.a).layout);
    start bigint := _snowflake.used_room(first, last);
BEGIN
    IF (mv.a).key.base_type = 'bigint'::regtype THEN
        EXECUTE format($query$
            SELECT min(free) FROM (
                SELECT taken + 1 AS free, lead(taken) OVER (ORDER BY taken) AS next FROM (
                    SELECT _snowflake.place_of(fitting, $1) FROM (%s) AS stored WHERE fitting IS NOT NULL
                    UNION SELECT $2 - 1
                ) AS places(taken) WHERE taken >= $2 - 1
            ) AS gaps WHERE next IS NULL OR next - free >= $3
        $query$, _snowflake.times_sql(mv, (mv.r).table_id::text)) INTO start USING width, start, size;
    END IF;
    INSERT INTO _snowflake.past_ids SELECT first, last, start + size WHERE start + size <= width;
    RETURN start;
END
$$;
COMMENT ON FUNCTION _snowflake.take_room IS 'internal: reserves IDs of every time, and says how far from the top';

-- Adds the keys of `source` to the map. One query finds the fullest tick, to reserve enough IDs, and a second fills the
-- map. A row written in between may not fit, and waits for the next pass. A row dated in the future gets a new ID.
CREATE FUNCTION _snowflake.date_keys(mv _snowflake.move, source text, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
AS $$
DECLARE
    key CONSTANT _snowflake.column := (mv.a).key;
    layout CONSTANT @extschema@.snowflake_layout := (mv.a).layout;
    width CONSTANT bigint := _snowflake.tick_width(layout);
    is_first CONSTANT boolean := NOT EXISTS (SELECT FROM pg_index WHERE indrelid = mv.map::regclass);
    rows_sql text := _snowflake.times_sql(mv, source);
    placed text;
    fullest bigint;
    size bigint;
    first bigint;
    last bigint;
    start bigint := 0;
BEGIN
    PERFORM _snowflake.load_indexes(key.table_id, caller_path), _snowflake.lock_room();
    IF NOT is_first THEN
        rows_sql := format('%s AND NOT EXISTS (SELECT FROM %s WHERE old_id %s id)',
            rows_sql, mv.map, _snowflake.equals_sql(key.base_type));
    END IF;
    IF (_snowflake.row_key(key.table_id)).columns IS DISTINCT FROM ARRAY[key.name]
        OR cardinality((mv.a).family) > 1
    THEN
        rows_sql := format('SELECT id, min(at) AS at, min(fitting) AS fitting FROM (%s) AS stored GROUP BY id',
            rows_sql);
    END IF;
    -- The tick is NULL for a row that needs no past ID, and -1 for a row whose time no ID can carry.
    placed := format('SELECT *, CASE WHEN fitting IS NOT NULL OR at > %L THEN NULL WHEN at >= %L '
            'THEN _snowflake.tick_at(at, %L) ELSE -1 END AS tick FROM (%s) AS stored',
        to_json(_snowflake.now()) #>> '{}', to_json((_snowflake.layout_info(layout)).starts_at) #>> '{}',
        layout, rows_sql);

    EXECUTE format('SELECT tick, count(tick) AS size, min(tick) OVER () AS first, max(tick) OVER () AS last '
        'FROM (%s) AS placed GROUP BY tick ORDER BY tick < 0 IS TRUE DESC, size DESC LIMIT 1', placed)
    INTO fullest, size, first, last;
    IF fullest < 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot date the keys of %s', key.table_id),
            DETAIL = coalesce(_snowflake.undatable_row(mv, rows_sql), 'A row had no time that an ID can carry.'),
            HINT = 'Correct the times of such rows, and run the plan again.';
    ELSIF size > 0 THEN
        start := _snowflake.take_room(mv, first, _snowflake.id_in_tick(last, width, 0), size);
        IF start + size > width THEN
            PERFORM _snowflake.raise_refusal(_snowflake.no_room(fullest, start + size - width, layout));
        END IF;
    END IF;
    IF size IS NOT NULL THEN
        EXECUTE format($query$
            INSERT INTO %s
            SELECT id, CASE WHEN tick IS NULL THEN coalesce(fitting, _snowflake.next_id($3))
                ELSE _snowflake.id_in_tick(tick, $1, $4 + rank) END
            FROM (
                SELECT *, row_number() OVER (PARTITION BY tick ORDER BY at DESC, id DESC) - 1 AS rank
                FROM (%s) AS placed
            ) AS ranked WHERE tick IS NULL OR tick >= 0 AND rank < $2 %s
        $query$, mv.map, placed, CASE WHEN NOT is_first THEN 'ON CONFLICT DO NOTHING' END)
        USING width, size, layout, start;
    END IF;
    IF is_first THEN
        PERFORM _snowflake.run_all(ARRAY[
            format('ALTER TABLE %s ADD PRIMARY KEY (old_id)', mv.map), 'ANALYZE ' || mv.map
        ], _snowflake.ddl_path(caller_path));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.date_keys IS 'internal: gives each key that the map lacks an ID of its row''s time';

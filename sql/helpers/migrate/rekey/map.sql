-- Which rows get new keys, and which keys they get.

CREATE FUNCTION _snowflake.time_column(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    col CONSTANT _snowflake.column :=
        _snowflake.named_column(table_name, column_name);
BEGIN
    IF col.base_type <> ALL ('{timestamptz,timestamp,date}'::regtype[]) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not a time column', _snowflake.label(col)),
            DETAIL = format('Its type is %s.', col.base_type),
            HINT = 'Pass a column of type timestamptz, timestamp or date.';
    END IF;
    RETURN col;
END
$$;
COMMENT ON FUNCTION _snowflake.time_column IS 'internal: the named column, checked to hold times';

-- The fields name columns instead of numbering them, because a plan prints this value and may be run on another server.
CREATE TYPE _snowflake.dating AS (
    table_id regclass,
    key_name name,
    time_name name,
    -- The zone that times without one are read in.
    time_zone text,
    layout @extschema@.snowflake_layout,
    -- The preset of another generator whose keys the table holds, if any.
    former_preset text
);
COMMENT ON TYPE _snowflake.dating IS 'internal: how the rows of a table get their new keys';

-- Builds a query for each row's key (`id`), its time (`at`), and whether the key is to be replaced (`is_old`).
--
-- A key below 2^32 that decodes to the layout's first 30 days is taken for a counter key, and replaced. A larger key of
-- those days may be a true ID, so it stays unless the row's time is missing or over a day later than the key's. The day
-- allows for time zones and dates. Any later key is replaced only if it comes from another generator: it agrees with
-- the row's time in `former_preset`, and not in the table's layout.
CREATE FUNCTION _snowflake.rows_sql(d _snowflake.dating) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        SELECT id, at, CASE
            WHEN id < %4$L::bigint THEN true
            WHEN id < %5$L::bigint THEN (at <= _snowflake.time_of(id, %7$L::%6$s.snowflake_layout)
                + interval '24 hours') IS NOT TRUE
            ELSE %8$s
        END AS is_old
        FROM (SELECT %2$I::bigint AS id, %3$I::timestamptz AS at FROM %1$s) AS stored
        WHERE id IS NOT NULL$query$,
        d.table_id, d.key_name, d.time_name, least(1::bigint << 32, counter_limit), counter_limit,
        '@extschema@', d.layout,
        CASE WHEN d.former_preset IS NULL THEN 'false'
            ELSE _snowflake.agrees_sql(d.former_preset::@extschema@.snowflake_layout)
                || ' AND NOT ' || _snowflake.agrees_sql(d.layout) END)
    FROM _snowflake.first_month_limit(d.layout) AS counter_limit
$$;
COMMENT ON FUNCTION _snowflake.rows_sql IS 'internal: a query that tells old rows from the others';

-- `misdated` counts the old keys that lack their row's time. `earliest` and `latest` span the times of those rows.
CREATE TYPE _snowflake.old_times AS (
    misdated bigint, earliest timestamptz, latest timestamptz, refusal _snowflake.refusal
);
COMMENT ON TYPE _snowflake.old_times IS 'internal: a summary of the times of the rows that need a new key';

CREATE FUNCTION _snowflake.check_times(d _snowflake.dating, OUT times _snowflake.old_times)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := format('%s.%I', d.table_id, d.time_name);
    info CONSTANT record := _snowflake.layout_info(d.layout);
    -- The generator's clock is cut to whole milliseconds, so add 999 us to accept a row of the present millisecond.
    present CONSTANT timestamptz :=
        least(_snowflake.now() + interval '999 us', info.ends_at - interval '1 us');
    nulls bigint;
    strays bigint;
    example bigint;
BEGIN
    EXECUTE format($query$
        SELECT count(*) FILTER (WHERE is_misdated), min(at) FILTER (WHERE is_misdated IS NOT FALSE),
            max(at) FILTER (WHERE is_misdated IS NOT FALSE), count(*) - count(at),
            count(*) FILTER (WHERE at NOT BETWEEN $1 AND $2),
            coalesce(min(id) FILTER (WHERE at IS NULL),
                min(id) FILTER (WHERE at NOT BETWEEN $1 AND $2))
        FROM (
            SELECT id, at, CASE WHEN at BETWEEN $1 AND $2
                THEN id < 0 OR _snowflake.tick_of(id, $3) <> _snowflake.tick_at(at, $4) END AS is_misdated
            FROM (%s) AS stored WHERE is_old OFFSET 0
        ) AS judged$query$, _snowflake.rows_sql(d))
    INTO times.misdated, times.earliest, times.latest, nulls, strays, example
    USING info.starts_at, present, _snowflake.tick_width(d.layout), d.layout;

    IF nulls > 0 THEN
        times.refusal := ('invalid_parameter_value', format('%s is null in rows that need a new key', label),
            format('Rows without a time: %s. One has the key %s.', nulls, example), 'Give those rows a time first.');
    ELSIF strays > 0 THEN
        times.refusal := ('invalid_parameter_value', format('%s has times %s', label, CASE
                WHEN times.earliest < info.starts_at THEN format('before the epoch of layout "%s"', d.layout)
                WHEN times.latest > _snowflake.now() THEN 'in the future of the generator'
                ELSE format('past the end of layout "%s"', d.layout)
            END),
            format('Times run from %s to %s, and must lie from %s to %s. Rows outside: %s. One has the key %s.',
                times.earliest, times.latest, info.starts_at, present, strays, example),
            'Correct those times, or pass another time column.');
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_times IS
    'internal: counts the keys that lack their row''s time, and gives the refusal of times that no ID can carry';

CREATE FUNCTION _snowflake.check_distinct_keys(d _snowflake.dating, OUT refusal _snowflake.refusal)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := _snowflake.column_of(d.table_id, d.key_name);
    repeated bigint;
BEGIN
    IF EXISTS (
        SELECT FROM pg_index
        WHERE indrelid = key.table_id AND indisunique AND indisvalid AND indimmediate
            AND indpred IS NULL AND indnkeyatts = 1 AND indkey[0] = key.number
    ) AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = key.table_id) THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT id FROM (%s) AS stored GROUP BY id '
        'HAVING count(*) > 1 AND bool_or(is_old) LIMIT 1', _snowflake.rows_sql(d))
    INTO repeated;
    IF repeated IS NOT NULL THEN
        refusal := ('unique_violation', format('%s is not unique', _snowflake.label(key)),
            format('Several rows have the key %s, and it maps to one ID.', repeated),
            'Give those rows different keys first.');
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_distinct_keys IS 'internal: the refusal of an old key that repeats, or NULL';

CREATE FUNCTION _snowflake.map_name(table_name regclass, given text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home CONSTANT text := (
        SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE pg_class.oid = table_name);
    parts text[];
BEGIN
    IF given IS NULL THEN
        RETURN _snowflake.free_name(table_name, '_rekey_map', '_');
    END IF;
    BEGIN
        parts := parse_ident(given);
    EXCEPTION WHEN invalid_parameter_value THEN
        -- The error of parse_ident has no hint, and quotes the text however long it is. Ours follows below.
        parts := '{}';
    END;
    parts := CASE cardinality(parts) WHEN 1 THEN home || parts ELSE parts END;
    IF cardinality(parts) <> 2 OR parts[2] <> parts[2]::name::text THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('map_table %L is not a table''s name', left(given, 200)),
            DETAIL = 'A name has up to 63 bytes, and may follow a schema and a dot.',
            HINT = 'Pass a name such as ''archive.order_keys''.';
    END IF;
    RETURN format('%I.%I', parts[1], parts[2]);
END
$$;
COMMENT ON FUNCTION _snowflake.map_name IS
    'internal: the map table''s full name: the given one, or else a free one beside the table';

CREATE FUNCTION _snowflake.map_schema(map text) RETURNS regnamespace
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT to_regnamespace(quote_ident((parse_ident(map))[1])) $$;
COMMENT ON FUNCTION _snowflake.map_schema IS 'internal: the schema in a map table''s name, or NULL';

-- Refuses an existing table as the map: it could belong to another role, whose triggers would run as the caller.
CREATE FUNCTION _snowflake.check_map(map text) RETURNS _snowflake.refusal
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN (parse_ident(map))[1] <> 'pg_temp'
            AND (has_schema_privilege(home, 'CREATE') AND has_schema_privilege(home, 'USAGE')) IS NOT TRUE
        THEN (CASE WHEN home IS NULL THEN 'invalid_schema_name' ELSE 'insufficient_privilege' END,
            format('cannot create map table %s', map), 'Its schema does not exist, or the caller may not create in it.',
            'Pass a map_table in another schema.')::_snowflake.refusal
        WHEN to_regclass(map) IS NOT NULL
        THEN ('duplicate_table', format('map table %s already exists', map),
            'The old and new keys go into a new table.',
            'Pass another map_table, or none to get a free name.')::_snowflake.refusal
    END
    FROM _snowflake.map_schema(map) AS home
$$;
COMMENT ON FUNCTION _snowflake.check_map IS 'internal: the refusal of a map table that cannot be made, or NULL';

-- The policy lets a role see the old and new keys of only those rows that the role can see in the re-keyed table.
CREATE FUNCTION _snowflake.close_map(map regclass, table_id regclass, key_name name, caller_path text)
    RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_all(_snowflake.close_table_sql(map, ARRAY[table_id]) || ARRAY(
        SELECT format('CREATE POLICY visible_rows ON %1$s USING (EXISTS (SELECT FROM %2$s AS stored '
            'WHERE stored.%3$I OPERATOR(pg_catalog.=) %4$s.new_id))', map, table_id, key_name,
            (pg_identify_object('pg_class'::regclass, map, 0)).identity)
        FROM _snowflake.row_security_of(ARRAY[table_id]) WHERE is_enabled), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.close_map IS 'internal: makes a map show no row that its table hides';

-- Builds the query that pairs old keys with IDs. The old rows of a tick get its highest IDs in the order of their
-- times, below those that earlier migrations have used (see past_ids/room.sql), and skip any ID that a row already has.
-- A row that finds its tick full gets the negative number `-1 - tick`, from which check_room reads the time. The query
-- uses only sorts, which can spill to disk, so it works for a table of any size.
CREATE FUNCTION _snowflake.new_keys_sql(
    d _snowflake.dating, earliest timestamptz, latest timestamptz
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        WITH placed AS (
            SELECT id, at, is_old,
                CASE WHEN is_old THEN _snowflake.tick_at(at, %3$L) ELSE _snowflake.tick_of(id, %2$s) END AS tick
            FROM (%1$s) AS stored
            WHERE is_old OR id BETWEEN %4$L::bigint AND %5$L::bigint AND _snowflake.place_of(id, %2$s) >= %6$s
        ), ranked AS (
            -- An old row's rank is the place that it would get if no key stayed in its tick. A key that stays has
            -- the rank of the first old row that must go below it, and moves that row and the later ranks down by one.
            SELECT id, tick, is_old, CASE
                    WHEN is_old THEN %6$s + (row_number() OVER peers - 1)
                    ELSE _snowflake.place_of(id, %2$s) - (row_number() OVER peers - 1)
                END AS rank,
                -- Near the epoch, a key from an earlier re-keying is as small as a counter key. So the old rows of a
                -- tick keep their keys if all of those keys lie in that tick already.
                bool_or(id NOT BETWEEN tick AND _snowflake.id_in_tick(tick, %2$s, 0)) OVER peers AS misdated
            FROM placed
            WINDOW peers AS (
                PARTITION BY tick, is_old ORDER BY CASE WHEN is_old THEN at END DESC, id DESC
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), pushed AS (
            SELECT id, tick, is_old, misdated, rank + count(*) FILTER (WHERE NOT is_old)
                OVER (PARTITION BY tick ORDER BY rank, is_old ROWS UNBOUNDED PRECEDING) AS place
            FROM ranked
        )
        SELECT id AS old_id,
            CASE WHEN place < %2$s THEN _snowflake.id_in_tick(tick, %2$s, place) ELSE -1 - tick END AS new_id
        FROM pushed WHERE is_old AND misdated$query$,
        _snowflake.rows_sql(d), width || '::bigint', d.layout, first, last, _snowflake.used_room(first, last))
    FROM _snowflake.tick_width(d.layout) AS width, _snowflake.tick_at(earliest, d.layout) AS first,
        _snowflake.id_in_tick(_snowflake.tick_at(latest, d.layout), width, 0) AS last
$$;
COMMENT ON FUNCTION _snowflake.new_keys_sql IS 'internal: a query for old and new keys';

CREATE FUNCTION _snowflake.check_room(
    keys_sql text, layout @extschema@.snowflake_layout, OUT refusal _snowflake.refusal
) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    tick bigint;
    left_over bigint;
BEGIN
    EXECUTE format('SELECT -1 - min(new_id), count(*) FROM (%s) AS map WHERE new_id < 0', keys_sql)
    INTO tick, left_over;
    IF left_over > 0 THEN
        refusal := _snowflake.no_room(tick, left_over, layout);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_room IS 'internal: the refusal of a time with more rows than IDs, or NULL';

-- The clause SET TimeZone makes PostgreSQL restore the caller's time zone on return, after the body has changed it.
CREATE FUNCTION _snowflake.fill_map(map regclass, d _snowflake.dating, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off
AS $$
DECLARE
    times _snowflake.old_times;
BEGIN
    PERFORM _snowflake.lock_room();
    PERFORM set_config('TimeZone', d.time_zone, true);
    PERFORM _snowflake.load_indexes(d.table_id, caller_path);
    times := _snowflake.check_times(d);
    -- Refuse bad times here too, because the statements of a plan may be run long after the plan's own checks.
    PERFORM _snowflake.raise_refusal(times.refusal);
    EXECUTE format('INSERT INTO %s %s', map, _snowflake.new_keys_sql(d, times.earliest, times.latest));
    PERFORM _snowflake.raise_refusal(_snowflake.check_room(format('TABLE %s', map), d.layout));
    EXECUTE format('INSERT INTO _snowflake.past_ids SELECT min(new_id), max(new_id), '
        'max(_snowflake.place_of(new_id, $1)) + 1 FROM %s HAVING count(*) > 0', map)
    USING _snowflake.tick_width(d.layout);
END
$$;
COMMENT ON FUNCTION _snowflake.fill_map IS 'internal: gives each old key a new one';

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

CREATE FUNCTION _snowflake.tick_width(layout snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT @extschema@.snowflake_min_id(starts_at + '1 microsecond', layout)
    FROM @extschema@.snowflake_layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.tick_width IS 'internal: how many IDs of a layout share one time';

-- A query for each row's key and time, and whether the key may come from a counter. Those that do
-- are tiny. A bigger one that is dated near the epoch may be a true ID of a young layout, and then
-- it agrees with its row's time to within a day, whatever the column's type and zone.
CREATE FUNCTION _snowflake.rows_sql(
    key _snowflake.column, dated _snowflake.column, layout snowflake_layout
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        SELECT id, at, CASE
            WHEN id < %4$s THEN true
            WHEN id < %5$s THEN (at <= %6$s.snowflake_time(id, %7$L::%6$s.snowflake_layout)
                + '24 hours') IS NOT TRUE
            ELSE false
        END AS counted
        FROM (SELECT %2$I::bigint AS id, %3$I::timestamptz AS at FROM %1$s) AS stored
        WHERE id IS NOT NULL$query$,
        key.table_id, key.name, dated.name, least(1::bigint << 32, counter_limit), counter_limit,
        '@extschema@', layout)
    FROM _snowflake.counter_limit(layout) AS counter_limit
$$;
COMMENT ON FUNCTION _snowflake.rows_sql IS 'internal: a query that tells old rows from the others';

CREATE FUNCTION _snowflake.check_times(
    rows_sql text, dated _snowflake.column, layout snowflake_layout, OUT misdated bigint,
    OUT earliest timestamptz, OUT latest timestamptz
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(dated);
    info CONSTANT record := @extschema@.snowflake_layout_info(layout);
    present CONSTANT timestamptz := least(clock_timestamp(), info.ends_at - interval '1 us');
    nulls bigint;
    strays bigint;
    example bigint;
BEGIN
    EXECUTE format($query$
        SELECT count(*) FILTER (WHERE CASE WHEN at BETWEEN $1 AND $2
                THEN id < 0 OR id - id %% $3 <> %2$s.snowflake_encode(at, 0, 0, 0::bigint, $4) END),
            min(at), max(at), count(*) - count(at),
            count(*) FILTER (WHERE at NOT BETWEEN $1 AND $2),
            coalesce(min(id) FILTER (WHERE at IS NULL),
                min(id) FILTER (WHERE at NOT BETWEEN $1 AND $2))
        FROM (%1$s) AS stored WHERE counted$query$, rows_sql, '@extschema@')
    INTO misdated, earliest, latest, nulls, strays, example
    USING info.starts_at, present, _snowflake.tick_width(layout), layout;

    IF nulls > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is null in rows that need a new key', label),
            DETAIL = format('Rows without a time: %s. One has the key %s.', nulls, example),
            HINT = 'Nothing was changed. Give those rows a time first.';
    ELSIF strays > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has times %s', label, CASE
                WHEN earliest < info.starts_at
                    THEN format('before the epoch of layout "%s"', layout)
                WHEN latest > clock_timestamp() THEN 'in the future'
                ELSE format('past the end of layout "%s"', layout)
            END),
            DETAIL = format('Times run from %s to %s, and must lie from %s to %s. '
                'Rows outside: %s. One has the key %s.',
                earliest, latest, info.starts_at, present, strays, example),
            HINT = 'Nothing was changed. Correct those times, or pass another time column.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_times IS
    'internal: counts the keys that lack their row''s time; refuses times that no ID can carry';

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
        -- Its own error has no hint, and quotes the text however long it is.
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

-- The IDs that share a time are handed out from the top down. A generator counts up from sequence
-- 0, so the top is where it is least likely ever to have been: its IDs may be in hands that have
-- not inserted them yet. Only sorts are used, which spill to disk.
CREATE FUNCTION _snowflake.new_keys_sql(rows_sql text, layout snowflake_layout) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        WITH placed AS (
            SELECT id, at, counted, CASE
                WHEN counted
                    THEN %3$s.snowflake_encode(at, 0, 0, 0::bigint, %4$L::%3$s.snowflake_layout)
                ELSE id - id %% %2$s
            END AS tick
            FROM (%1$s) AS stored
            WHERE counted OR id BETWEEN $1 AND $2
        ), ranked AS (
            -- An old row's rank counts the old rows that come after it. A key that stays is ranked
            -- by the free IDs above it, and so pushes down every old row of that rank or more.
            SELECT id, tick, counted, CASE
                    WHEN counted THEN row_number() OVER peers - 1
                    ELSE tick + (%2$s - 1) - id - (row_number() OVER peers - 1)
                END AS rank,
                -- Right at the epoch, what looks like a counter's value may be a key from an
                -- earlier call. Where all have their row's time, they stay.
                bool_or(id NOT BETWEEN tick AND tick + (%2$s - 1)) OVER peers AS misdated
            FROM placed
            WINDOW peers AS (
                PARTITION BY tick, counted ORDER BY CASE WHEN counted THEN at END DESC, id DESC
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), pushed AS (
            SELECT id, tick, counted, misdated, rank + count(*) FILTER (WHERE NOT counted)
                OVER (PARTITION BY tick ORDER BY rank, counted ROWS UNBOUNDED PRECEDING) AS from_top
            FROM ranked
        )
        SELECT id, CASE WHEN from_top < %2$s THEN tick + (%2$s - 1 - from_top) ELSE -1 - tick END
        FROM pushed WHERE counted AND misdated$query$,
        rows_sql, _snowflake.tick_width(layout), '@extschema@', layout)
$$;
COMMENT ON FUNCTION _snowflake.new_keys_sql IS
    'internal: a query for old and new keys; where a time has no ID left, minus 1 minus its first';

CREATE FUNCTION _snowflake.fill_map(
    map regclass, rows_sql text, layout snowflake_layout, earliest timestamptz, latest timestamptz
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    width CONSTANT bigint := _snowflake.tick_width(layout);
    lowest bigint;
    left_over bigint;
BEGIN
    EXECUTE format('INSERT INTO %s %s', map, _snowflake.new_keys_sql(rows_sql, layout))
    USING @extschema@.snowflake_encode(earliest, 0, 0, 0::bigint, layout),
        @extschema@.snowflake_encode(latest, 0, 0, 0::bigint, layout) + (width - 1);

    EXECUTE format('SELECT min(new_id), count(*) FROM %s WHERE new_id < 0', map)
    INTO lowest, left_over;
    IF left_over > 0 THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many rows have the time %s',
                @extschema@.snowflake_time(-1 - lowest, layout)),
            DETAIL = format('Layout "%s" has %s IDs for one time. Rows left without one: %s.',
                layout, width, left_over),
            HINT = 'Nothing was changed. Pass a column with finer times, or spread these rows out.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.fill_map IS 'internal: gives each old key a new one';

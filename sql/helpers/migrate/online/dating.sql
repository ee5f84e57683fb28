-- Giving each stored uuid an ID that carries its row's time, in the migration's map.

CREATE FUNCTION _snowflake.time_sql(m _snowflake.migration) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN m.settings ? 'time_zone'
        THEN format('%I::timestamp AT TIME ZONE %L', (m.dated).name, m.settings ->> 'time_zone')
        ELSE format('%I::timestamptz', (m.dated).name)
    END
$$;
COMMENT ON FUNCTION _snowflake.time_sql IS 'internal: an expression for the time of a row';

CREATE FUNCTION _snowflake.undatable_note(
    table_id regclass, id uuid, at timestamptz, layout @extschema@.snowflake_layout
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('The row of %s with the key %s has %s.', table_id, id,
        CASE WHEN at IS NULL THEN 'no time'
            ELSE format('the time %s, before the epoch of layout "%s"',
                at, _snowflake.layout_text(layout))
        END)
$$;
COMMENT ON FUNCTION _snowflake.undatable_note IS 'internal: why no ID can carry a row''s time';

-- The IDs of one time are handed out from the bottom up, above all that the map has. The generator
-- never returns to a time before its latest ID, so rows of any later time get its own IDs.
CREATE FUNCTION _snowflake.enter_in_map(
    map regclass, ids uuid[], times timestamptz[], layout @extschema@.snowflake_layout
) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
DECLARE
    width CONSTANT bigint := _snowflake.tick_width(layout);
    present CONSTANT timestamptz :=
        _snowflake.time_of(_snowflake.next_id(layout), layout);
    entered bigint;
    full_tick bigint;
BEGIN
    EXECUTE format($query$
        WITH placed AS (
            SELECT id, at, CASE WHEN at < $3 THEN _snowflake.encode_id(at, 0, 0, 0::bigint, $4) END
                AS tick
            FROM unnest($1, $2) AS fresh(id, at)
        ), numbered AS MATERIALIZED (
            SELECT id, tick, CASE WHEN tick IS NULL THEN _snowflake.next_id($4)
                ELSE row_number() OVER (PARTITION BY tick ORDER BY at, id) + coalesce(
                    (SELECT new_id FROM %1$s WHERE new_id BETWEEN tick AND tick + ($5 - 1)
                        ORDER BY new_id DESC LIMIT 1), tick - 1)
            END AS new_id
            FROM placed
        ), inserted AS (
            INSERT INTO %1$s SELECT id, new_id FROM numbered ON CONFLICT DO NOTHING RETURNING 1
        )
        SELECT (SELECT count(*) FROM inserted), min(tick) FROM numbered WHERE new_id - tick >= $5
    $query$, map)
    INTO entered, full_tick USING ids, times, present, layout, width;
    IF full_tick IS NOT NULL THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many rows have the time %s',
                _snowflake.time_of(full_tick, layout)),
            DETAIL = format('Layout "%s" has %s IDs for one time.',
                _snowflake.layout_text(layout), width),
            HINT = 'Spread these rows out and run the plan again, or undo the migration and choose '
                'another layout.';
    END IF;
    RETURN entered = cardinality(ids);
EXCEPTION WHEN lock_not_available THEN
    -- An open transaction has entered one of them, and may be about to want another.
    RETURN false;
END
$$;
COMMENT ON FUNCTION _snowflake.enter_in_map IS
    'internal: dates uuids, and tells whether all of them were entered';

-- An update may move a row to a page that the walk has passed. So the last batches look at the whole
-- table, until one finds nothing more.
CREATE FUNCTION _snowflake.date_batch(
    w _snowflake.walk, table_id regclass, trigger_name name, key name, time_sql text, map regclass,
    layout @extschema@.snowflake_layout, batch_rows integer, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
AS $$
DECLARE
    epoch CONSTANT timestamptz := (_snowflake.layout_info(layout)).starts_at;
    ids uuid[];
    times timestamptz[];
    stray record;
BEGIN
    w := _snowflake.open_batch(w, table_id, caller_path);
    EXECUTE format($query$
        SELECT coalesce(array_agg(id), '{}'), array_agg(at) FROM (
            SELECT %2$I::uuid, %3$s FROM ONLY %1$s AS stored
            WHERE %5$s AND %2$I IS NOT NULL
                AND (SELECT true FROM %4$s WHERE old_id = stored.%2$I) IS NULL
            LIMIT %6$s
        ) AS fresh(id, at)
    $query$, table_id, key, time_sql, map,
        CASE WHEN w.page < w.pages THEN _snowflake.batch_range(w, batch_rows) ELSE 'true' END,
        batch_rows)
    INTO ids, times;
    FOR stray IN
        SELECT * FROM unnest(ids, times) AS fresh(id, at) WHERE at IS NULL OR at < epoch LIMIT 1
    LOOP
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot date the keys of %s', table_id),
            DETAIL = _snowflake.undatable_note(table_id, stray.id, stray.at, layout),
            HINT = 'Correct the times of such rows, and run the plan again.';
    END LOOP;

    IF NOT _snowflake.enter_in_map(map, ids, times, layout) THEN
        w.rest := 0.05;
    ELSIF cardinality(ids) < batch_rows THEN
        w.is_done := w.page >= w.pages;
        w.page := _snowflake.batch_end(w, batch_rows);
    END IF;
    RETURN _snowflake.close_batch(
        w, format('TRIGGER %I ON %s', trigger_name, table_id), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.date_batch IS 'internal: one transaction of dating a table''s uuids';

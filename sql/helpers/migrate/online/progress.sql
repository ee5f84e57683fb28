-- How far each online migration has come.

-- A row whose uuid is dated first and copied later counts half for each.
CREATE FUNCTION _snowflake.backfill_progress(
    m _snowflake.migration, OUT rows_done bigint, OUT rows_total bigint, OUT time_left interval
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH walks(table_id, kind) AS (
        SELECT table_id, 'sync' FROM _snowflake.stored_columns((m.a).narrow)
        UNION
        SELECT table_id, 'watch' FROM _snowflake.stored_columns((m.a).family) WHERE m.map IS NOT NULL
    ), tables AS (
        SELECT coalesce(max(w.rows), greatest(reltuples, pg_stat_get_live_tuples(c.oid))) AS rows,
            avg(CASE WHEN is_walked THEN 1 ELSE coalesce(w.page / nullif(w.pages, 0)::float8, 0) END)
                AS share,
            sum(w.seconds) AS seconds
        FROM walks
        JOIN pg_class c ON c.oid = table_id
        LEFT JOIN _snowflake.table_helpers(m.name) USING (table_id, kind),
        _snowflake.saved_walk(walk) w
        GROUP BY c.oid, reltuples
    )
    SELECT done::bigint, total::bigint, make_interval(secs => CASE WHEN done = total THEN 0
        ELSE ceil(seconds * (total - done) / nullif(done, 0)) END)
    FROM (SELECT coalesce(sum(rows * share), 0), coalesce(sum(rows), 0), sum(seconds) FROM tables)
        AS sums(done, total, seconds)
$$;
COMMENT ON FUNCTION _snowflake.backfill_progress IS
    'internal: estimates of a backfill''s rows, and of its time left at the pace so far';

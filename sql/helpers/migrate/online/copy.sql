-- Filling a table's copy: first the stored rows, in batches of pages, and then the changes that the log has recorded.
-- Each batch and each replay of the log is one statement, so that it sees the table and the log under one snapshot.

-- Copies the next range of pages. Rows whose key is in the log are left to the replay, so only unchanged rows are
-- copied, and those cannot clash in a unique index. If the table has no unique key, the log lists whole rows instead.
-- The batch then copies the pages as they are now, changes included, and deletes the log's entries for these pages.
CREATE FUNCTION _snowflake.copy_batch(c _snowflake.copy, batch_rows integer, caller_path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
    SET enable_seqscan = off SET enable_nestloop = on
AS $$
DECLARE
    has_map CONSTANT boolean := EXISTS (SELECT FROM unnest(c.changes) WHERE map IS NOT NULL);
    state _snowflake.migration_tables;
    after bigint;
    statement text;
    copied bigint;
BEGIN
    SELECT * INTO STRICT state FROM _snowflake.migration_tables WHERE name = c.name;
    after := least(state.pages, state.pages_done + greatest(1, batch_rows / greatest(
        state.rows_total / greatest(state.pages, 1), state.rows_done / greatest(state.pages_done, 1), 1)));
    SELECT format('%sINSERT INTO %s (%s) SELECT %s FROM %s%s%s',
        CASE WHEN index_id IS NULL THEN format('WITH struck AS (DELETE FROM %s WHERE %s) ',
            log, _snowflake.pages_sql('place', state.pages_done, after)) END,
        _snowflake.part(c, 'copy'), names, list,
        _snowflake.rows_in_pages_sql(c.table_id, c.changes, state.pages_done, after),
        CASE WHEN index_id IS NOT NULL THEN ' AND NOT ' || _snowflake.is_logged_sql(c, log, has_map) END,
        -- The join with a map may reorder the rows, and the copy should keep the table's physical order.
        CASE WHEN has_map THEN ' ORDER BY s.ctid' END)
    INTO statement
    FROM _snowflake.stored_values(c, 'pages', 's', true), _snowflake.row_key(c.table_id),
        _snowflake.part(c, 'log') AS log;
    PERFORM set_config('enable_nestloop', (NOT has_map)::text, true);
    copied := _snowflake.run(statement, caller_path);

    UPDATE _snowflake.migration_tables
    SET pages_done = after, rows_done = rows_done + copied,
        rows_total = CASE WHEN after = pages THEN rows_done + copied ELSE rows_total END,
        stage = CASE WHEN after = pages THEN 'copied' ELSE stage END
    WHERE name = c.name;
    RETURN after = state.pages;
END
$$;
COMMENT ON FUNCTION _snowflake.copy_batch IS 'internal: copies the next pages, and tells whether they were the last';

-- All outdated rows must be deleted from the copy before any row is inserted, or a value that has moved from one row to
-- another would clash in a unique index. The INSERT counts the rows of `gone` only to force that order.
CREATE FUNCTION _snowflake.replay_sql(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('WITH taken AS (DELETE FROM %s RETURNING *), %s SELECT pg_catalog.count(*) FROM taken',
        _snowflake.part(c, 'log'), CASE WHEN index_id IS NOT NULL THEN format($query$
            gone AS (DELETE FROM ONLY %1$s AS c USING taken AS l WHERE %2$s RETURNING 1),
            added AS (
                INSERT INTO %1$s (%3$s) SELECT %4$s FROM ONLY %5$s AS s
                WHERE %6$s AND (SELECT pg_catalog.count(*) FROM gone) IS NOT NULL)
        $query$, copy, _snowflake.find_sql(c, 'log', 'l'), fresh.names, fresh.list, c.table_id,
            _snowflake.is_logged_sql(c, 'taken', false))
        ELSE format($query$
            net AS (
                SELECT *, pg_catalog.sum(sign) OVER equal AS total, pg_catalog.row_number() OVER equal AS turn
                FROM taken WINDOW equal AS (PARTITION BY ROW(%5$s)::pg_catalog.text COLLATE pg_catalog."C")),
            gone AS (
                DELETE FROM ONLY %1$s WHERE ctid OPERATOR(pg_catalog.=) ANY (
                    SELECT found.ctid FROM net AS l, LATERAL (
                        SELECT c.ctid FROM ONLY %1$s AS c WHERE %2$s
                        LIMIT GREATEST(OPERATOR(pg_catalog.-) l.total, 0)) AS found
                    WHERE l.turn OPERATOR(pg_catalog.=) 1)
                RETURNING 1),
            added AS (
                INSERT INTO %1$s (%3$s) SELECT %4$s FROM net AS l
                WHERE l.turn OPERATOR(pg_catalog.<=) l.total AND (SELECT pg_catalog.count(*) FROM gone) IS NOT NULL)
        $query$, copy, _snowflake.same_row_sql(c, 'log', 'l'), logged.names, logged.list,
            (SELECT string_agg(log_name, ', ') FROM _snowflake.logged_columns(c)))
        END)
    FROM _snowflake.row_key(c.table_id), _snowflake.part(c, 'copy') AS copy,
        _snowflake.stored_values(c, 'table', 's', true) fresh, _snowflake.stored_values(c, 'log', 'l', true) logged
$$;
COMMENT ON FUNCTION _snowflake.replay_sql IS 'internal: a query that empties the log into the copy, and counts it';

-- A log's statistics are always out of date. The enable_ settings force index lookups, so that the cost depends on the
-- number of log entries and not on the table's size.
CREATE FUNCTION _snowflake.replay(c _snowflake.copy, caller_path text) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET row_security = off SET extra_float_digits = 3
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    SELECT _snowflake.number_from(_snowflake.replay_sql(c), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.replay IS 'internal: brings a copy up to date, and counts the log''s entries';

CREATE FUNCTION _snowflake.log_entries(c _snowflake.copy, up_to integer) RETURNS bigint
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    log CONSTANT regclass := to_regclass(_snowflake.part(c, 'log'));
    entries bigint := 0;
BEGIN
    IF pg_relation_size(log) > 0 THEN
        EXECUTE format('SELECT count(*) FROM (SELECT FROM %s LIMIT %s) AS entries', log, up_to) INTO entries;
    END IF;
    RETURN entries;
END
$$;
COMMENT ON FUNCTION _snowflake.log_entries IS 'internal: counts a log''s entries, up to a limit';

-- Replays the rest of the log, and has the trigger write straight to the copy from now on. The caller must have locked
-- out writers. Returns false, and does nothing, if the log is too long to replay while they wait.
CREATE FUNCTION _snowflake.start_mirror(c _snowflake.copy, caller_path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entries CONSTANT bigint := _snowflake.log_entries(c, 5000);
BEGIN
    IF entries = 5000 THEN
        RETURN false;
    END IF;
    PERFORM _snowflake.replay(c, caller_path) WHERE entries > 0;
    PERFORM _snowflake.write_follower(c, true, caller_path)
    FROM _snowflake.migration_tables WHERE name = c.name AND stage <> 'mirrored';
    UPDATE _snowflake.migration_tables SET stage = 'mirrored', mirrored_in = pg_current_xact_id()
    WHERE name = c.name;
    RETURN true;
END
$$;
COMMENT ON FUNCTION _snowflake.start_mirror IS 'internal: replays the rest, and has the trigger write the copy';

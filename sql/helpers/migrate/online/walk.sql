-- Walking a table in ranges of pages, a batch to a transaction.
--
-- A walk's position is saved in the comment of the helper whose work it does. It only saves time:
-- a walk may repeat any range, and ends with a look at the whole table.

CREATE TYPE _snowflake.walk AS (
    -- VACUUM FULL and its kin move the rows to another file, and the walk then starts again.
    file oid,
    page bigint,
    pages bigint,
    rows bigint,
    seconds double precision,
    is_done boolean,
    -- The rest matters only to the call that is walking.
    batch_at timestamptz,
    saved_at timestamptz,
    rest double precision
);
COMMENT ON TYPE _snowflake.walk IS 'internal: how far a backfill has come in one table';

CREATE FUNCTION _snowflake.saved_walk(comment text) RETURNS _snowflake.walk
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT jsonb_populate_record(NULL::_snowflake.walk, comment::jsonb) $$;
COMMENT ON FUNCTION _snowflake.saved_walk IS 'internal: the position that a helper''s comment holds';

CREATE FUNCTION _snowflake.open_batch(w _snowflake.walk, table_id regclass, caller_path text)
    RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    share double precision;
BEGIN
    -- This also takes a lock, which keeps the file as it is.
    PERFORM _snowflake.load_indexes(table_id, caller_path);
    IF w.file IS DISTINCT FROM pg_relation_filenode(table_id) THEN
        w := (pg_relation_filenode(table_id), 0,
            pg_relation_size(table_id) / current_setting('block_size')::integer, 0, 0, false,
            NULL, NULL, NULL);
        -- The planner's figure is missing for a new table, so count the rows of some 200 pages.
        share := least(1, 200.0 / greatest(w.pages, 1));
        EXECUTE format('SELECT count(*) / $1 FROM ONLY %s TABLESAMPLE SYSTEM (100 * $1)', table_id)
        INTO w.rows USING share;
    END IF;
    w.batch_at := coalesce(w.batch_at, clock_timestamp());
    w.rest := 0;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.open_batch IS 'internal: starts or continues a walk';

CREATE FUNCTION _snowflake.batch_end(w _snowflake.walk, batch_rows integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- It aims a little low, since a range with a row too many takes a second batch.
    SELECT least(w.pages,
        w.page + greatest(1, floor(0.9 * batch_rows * w.pages / greatest(w.rows, w.pages, 1))))::bigint
$$;
COMMENT ON FUNCTION _snowflake.batch_end IS 'internal: the page after the next batch''s range';

CREATE FUNCTION _snowflake.batch_range(w _snowflake.walk, batch_rows integer) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ctid >= ''(%s,0)'' AND ctid < ''(%s,0)''',
        w.page, _snowflake.batch_end(w, batch_rows))
$$;
COMMENT ON FUNCTION _snowflake.batch_range IS 'internal: a condition for the next batch''s rows';

CREATE FUNCTION _snowflake.close_batch(w _snowflake.walk, helper text, caller_path text)
    RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now CONSTANT timestamptz := clock_timestamp();
BEGIN
    w.seconds := w.seconds + greatest(0, extract(epoch FROM now - w.batch_at));
    w.batch_at := now;
    -- A comment fires event triggers, so it is written once a second at most.
    IF w.is_done OR w.saved_at IS NULL OR w.saved_at NOT BETWEEN now - interval '1s' AND now THEN
        PERFORM _snowflake.run(
            format('COMMENT ON %s IS %L', helper, to_jsonb(w) - '{batch_at,saved_at,rest}'::text[]),
            _snowflake.ddl_path(caller_path));
        w.saved_at := now;
    END IF;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.close_batch IS 'internal: times a batch, and saves the position';

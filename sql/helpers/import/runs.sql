-- How an importing transaction remembers the IDs that it has drawn, which may not be in the table yet. For each table
-- and tick it keeps a "run": a range of free IDs, and the last one drawn. Runs are kept in transaction-local settings
-- (GUCs), because SQL can change nothing else as quickly, and a rollback to a savepoint undoes them together with the
-- locks of lanes.sql. A connection never frees a setting's name, so a fixed number of settings serve as hash buckets.
-- When two runs need the same setting, the older one moves to a temporary table.

CREATE TYPE _snowflake.free_run AS (
    last_drawn bigint,
    tag bigint,
    last_free bigint,
    table_id oid,
    millisecond bigint,
    -- The index, in import.stretches (see lanes.sql), of the locked range that these IDs lie in.
    stretch integer
);
COMMENT ON TYPE _snowflake.free_run IS 'internal: free IDs of one table and tick, and how many are drawn';

-- The RETURN bodies below are bound when they are created, so they need no SET clause and the planner can inline them.
CREATE FUNCTION _snowflake.millisecond(at timestamptz) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (least(greatest(date_part('epoch', at) + 1::float8, 0), 9e12) * 1e6::float8)::bigint
        / 1000::bigint;
COMMENT ON FUNCTION _snowflake.millisecond IS
    'internal: numbers the milliseconds from a second before 1970, without overflow at either end';

-- A run (a remembered range of free IDs) is used only while its stored tag equals this hash. The hash changes with each
-- statement, so a new statement first checks the table for keys that were inserted in the meantime.
CREATE FUNCTION _snowflake.run_tag(table_name regclass, millisecond bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN millisecond
        # hashfloat8extended(date_part('epoch', statement_timestamp()), table_name::oid::bigint);
COMMENT ON FUNCTION _snowflake.run_tag IS 'internal: one number for a table, a tick and a statement';

-- Names the GUC that remembers a time's free IDs. 1021 is prime, so consecutive days, hours or seconds do not collide.
CREATE FUNCTION _snowflake.run_setting(millisecond bigint) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN '_snowflake.r'::text || (millisecond % 1021::bigint)::text;
COMMENT ON FUNCTION _snowflake.run_setting IS 'internal: the setting that holds a tick''s run';

CREATE FUNCTION _snowflake.setting(name text) RETURNS text
    LANGUAGE sql STABLE
    RETURN nullif(current_setting(name, true), ''::text);
COMMENT ON FUNCTION _snowflake.setting IS 'internal: a setting of this transaction, or NULL';

-- Writes a range of free IDs as the text that its GUC holds: the row without its parentheses. The space after the first
-- field lets snowflake_id_at replace that field without parsing the others.
CREATE FUNCTION _snowflake.run_text(run _snowflake.free_run) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat(run.last_drawn, ' ,', concat_ws(',',
        run.tag, run.last_free, run.table_id, run.millisecond, run.stretch));
COMMENT ON FUNCTION _snowflake.run_text IS 'internal: a run as its setting holds it';

-- When two ranges of free IDs ("runs") need the same GUC, this stores the evicted one in a temporary table and looks up
-- the wanted one. That table has no statistics, so the index is forced: a scan would read it all for every row.
CREATE FUNCTION _snowflake.swap_run(evicted _snowflake.free_run, table_name regclass, wanted bigint)
    RETURNS _snowflake.free_run
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    found_run _snowflake.free_run;
BEGIN
    -- The owner is checked so that a SECURITY DEFINER function never trusts a table that its caller has made.
    IF NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = to_regclass('pg_temp.snowflake_id_at_runs')
            AND pg_get_userbyid(relowner) = current_user
    ) THEN
        CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run ON COMMIT DROP;
        CREATE INDEX ON pg_temp.snowflake_id_at_runs (table_id, millisecond, stretch, last_drawn);
    END IF;
    -- Insert, and never update: each update of one row in a transaction is slower than the last. A tick may thus have
    -- several rows, of which the query below picks the latest.
    INSERT INTO pg_temp.snowflake_id_at_runs VALUES (evicted.*);
    SELECT * INTO found_run FROM pg_temp.snowflake_id_at_runs
    WHERE table_id = table_name AND millisecond = wanted
    ORDER BY stretch DESC, last_drawn DESC LIMIT 1;
    RETURN found_run;
END
$$;
COMMENT ON FUNCTION _snowflake.swap_run IS
    'internal: puts one run aside, and returns the latest that was put aside for another tick';

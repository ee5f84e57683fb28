-- How a transaction remembers the IDs that it has drawn, which need not be in the table yet.
--
-- For each table and tick it keeps a run of free IDs. Runs live in settings that are local to the
-- transaction, because nothing else in SQL can be changed as quickly. A rollback to a savepoint
-- undoes them together with the locks. A connection never forgets a setting's name, so there is a
-- fixed number of them, and a run that loses its setting to another moves to a temporary table.

CREATE TYPE _snowflake.free_run AS (
    last_drawn bigint,
    tag bigint,
    last_free bigint,
    table_id oid,
    millisecond bigint,
    -- Which of the import's stretches the run lies in.
    stretch integer
);
COMMENT ON TYPE _snowflake.free_run IS 'internal: free IDs of one table and tick, and how many are drawn';

-- The SQL functions here are bound when they are created. So they need no SET clause, and the
-- planner can inline them.
CREATE FUNCTION _snowflake.millisecond(at timestamptz) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (least(greatest(date_part('epoch', at) + 1::float8, 0), 9e12) * 1e6::float8)::bigint
        / 1000::bigint;
COMMENT ON FUNCTION _snowflake.millisecond IS
    'internal: numbers the milliseconds from a second before 1970, without overflow at either end';

-- The tag changes with each statement, which so looks at the table again before it uses a run.
CREATE FUNCTION _snowflake.run_tag(table_name regclass, millisecond bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN millisecond
        # hashfloat8extended(date_part('epoch', statement_timestamp()), table_name::oid::bigint);
COMMENT ON FUNCTION _snowflake.run_tag IS 'internal: one number for a table, a tick and a statement';

-- The divisor is a prime, so 1,021 days, hours or seconds in a row all get settings of their own.
CREATE FUNCTION _snowflake.run_setting(millisecond bigint) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN '_snowflake.r'::text || (millisecond % 1021::bigint)::text;
COMMENT ON FUNCTION _snowflake.run_setting IS 'internal: the setting that holds a tick''s run';

CREATE FUNCTION _snowflake.setting(name text) RETURNS text
    LANGUAGE sql STABLE
    RETURN nullif(current_setting(name, true), ''::text);
COMMENT ON FUNCTION _snowflake.setting IS 'internal: a setting of this transaction, or NULL';

-- A setting holds a run as the text of its row, without the parentheses. The space after the first
-- field lets snowflake_id_at replace that field without reading or writing the others.
CREATE FUNCTION _snowflake.run_text(run _snowflake.free_run) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat(run.last_drawn, ' ,', concat_ws(',',
        run.tag, run.last_free, run.table_id, run.millisecond, run.stretch));
COMMENT ON FUNCTION _snowflake.run_text IS 'internal: a run as its setting holds it';

-- The table has no statistics, and any plan but the index's would read all of it for every row.
CREATE FUNCTION _snowflake.swap_run(evicted _snowflake.free_run, table_name regclass, wanted bigint)
    RETURNS _snowflake.free_run
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    found_run _snowflake.free_run;
BEGIN
    -- Asking for the owner keeps a SECURITY DEFINER function from using a table of its caller's.
    IF NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = to_regclass('pg_temp.snowflake_id_at_runs')
            AND pg_get_userbyid(relowner) = current_user
    ) THEN
        CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run ON COMMIT DROP;
        CREATE INDEX ON pg_temp.snowflake_id_at_runs (table_id, millisecond, stretch, last_drawn);
    END IF;
    -- Updating a row again and again in one transaction would get slower each time. A later run
    -- sorts after the earlier ones of its tick, so inserting is enough.
    INSERT INTO pg_temp.snowflake_id_at_runs VALUES (evicted.*);
    SELECT * INTO found_run FROM pg_temp.snowflake_id_at_runs
    WHERE table_id = table_name AND millisecond = wanted
    ORDER BY stretch DESC, last_drawn DESC LIMIT 1;
    RETURN found_run;
END
$$;
COMMENT ON FUNCTION _snowflake.swap_run IS
    'internal: puts one run aside, and returns the latest that was put aside for another tick';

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
    stretch integer,
    -- Numbers a tick's rows in the temporary table. A setting has the number for the next row.
    turn integer,
    -- In a setting: `last_drawn` as the temporary table has it.
    saved bigint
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

-- Writes a run as its setting holds it: the row without its parentheses. The space after the first field lets
-- draw_from replace that field without parsing the others.
CREATE FUNCTION _snowflake.run_text(
    last_drawn bigint, tag bigint, last_free bigint, table_id oid, millisecond bigint, stretch integer, turn integer,
    saved bigint
) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat(last_drawn, ' ,', tag, ',', last_free, ',', table_id, ',', millisecond, ',', stretch, ',', turn, ',',
        saved);
COMMENT ON FUNCTION _snowflake.run_text IS 'internal: a run as its setting holds it';

CREATE FUNCTION _snowflake.read_run(run text) RETURNS _snowflake.free_run
    LANGUAGE sql STABLE
    RETURN ('(' || run || ')')::_snowflake.free_run;
COMMENT ON FUNCTION _snowflake.read_run IS 'internal: the inverse of run_text';

-- Parsing the whole run would double the cost of snowflake_id_at, so split_part picks out the fields.
CREATE FUNCTION _snowflake.draw_from(run text, setting text, table_name regclass, millisecond bigint) RETURNS bigint
    LANGUAGE sql
    RETURN CASE WHEN split_part(run, ',', 2)::bigint = _snowflake.run_tag(table_name, millisecond)
            AND split_part(run, ' ', 1)::bigint < split_part(run, ',', 3)::bigint
        THEN split_part(set_config(setting,
            (split_part(run, ' ', 1)::bigint + 1)::text || ' ' || split_part(run, ' ', 2), true), ' ', 1)::bigint END;
COMMENT ON FUNCTION _snowflake.draw_from IS
    'internal: the next ID of a run, if this statement has checked it for this table and tick; else NULL';

CREATE FUNCTION _snowflake.is_run_of(run text, table_name regclass, millisecond bigint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN split_part(run, ',', 5)::bigint = millisecond AND split_part(run, ',', 4)::oid = table_name::oid;
COMMENT ON FUNCTION _snowflake.is_run_of IS 'internal: whether a setting holds the run of a table and tick';

-- It is marked IMMUTABLE so that it runs when its caller is planned. That plan depends on the table that it names.
CREATE FUNCTION _snowflake.owner_of(relation regclass) RETURNS name
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = relation $$;
COMMENT ON FUNCTION _snowflake.owner_of IS 'internal: the owner of a table';

-- The owner is checked so that a SECURITY DEFINER function never trusts a table that its caller has made.
CREATE FUNCTION _snowflake.gets_run_table() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_temp.snowflake_id_at_runs') IS NULL THEN
        CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run (PRIMARY KEY (millisecond, table_id, turn))
            ON COMMIT DROP;
    END IF;
    RETURN EXISTS (
        SELECT FROM pg_class
        WHERE oid = to_regclass('pg_temp.snowflake_id_at_runs') AND pg_get_userbyid(relowner) = current_user);
END
$$;
COMMENT ON FUNCTION _snowflake.gets_run_table IS
    'internal: makes the temporary table for runs if it is missing; false if it is another role''s';

CREATE FUNCTION _snowflake.note_ticks(table_name regclass, milliseconds bigint[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO pg_temp.snowflake_id_at_runs (table_id, millisecond, turn)
    SELECT table_name, unnest(milliseconds), 0
    ON CONFLICT DO NOTHING;
END
$$;
COMMENT ON FUNCTION _snowflake.note_ticks IS 'internal: gives ticks a run with no IDs, unless they have one';

-- Puts the run that a setting holds aside, and returns the latest one that was put aside for another tick. Each save
-- adds a row, because each update of one row in a transaction is slower than the last. Every tick that has rows has one
-- for turn 0. The temporary table has no statistics, so the index is forced: a scan would read it all for every row.
CREATE FUNCTION _snowflake.swap_run(held text, table_name regclass, wanted bigint) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    run _snowflake.free_run := _snowflake.read_run(held);
BEGIN
    IF run.last_drawn IS DISTINCT FROM run.saved THEN
        IF run.turn = 0 THEN
            PERFORM _snowflake.note_ticks(run.table_id, ARRAY[run.millisecond]);
            run.turn := 1;
        END IF;
        INSERT INTO pg_temp.snowflake_id_at_runs VALUES (run.*);
    END IF;
    SELECT * INTO run FROM pg_temp.snowflake_id_at_runs
    WHERE table_id = table_name AND millisecond = wanted
    ORDER BY turn DESC LIMIT 1;
    -- A missing run is written as one with no free ID, because draw_from needs numbers in these fields.
    RETURN _snowflake.run_text(coalesce(run.last_drawn, -1), coalesce(run.tag, 0), coalesce(run.last_free, -1),
        table_name, wanted, coalesce(run.stretch, 1), coalesce(run.turn + 1, 0), coalesce(run.last_drawn, -1));
END
$$;
COMMENT ON FUNCTION _snowflake.swap_run IS 'internal: exchanges a setting''s run for another tick''s';

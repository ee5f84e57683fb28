-- Keeping the IDs that migrations give to past rows distinct across all tables of a database. A tick's IDs are handed
-- out from the top down: a generator counts up from 0, so the top IDs are the least likely to have been issued, perhaps
-- to a client that has not inserted them yet. The table past_ids records each migration's range of IDs, and how many
-- IDs at the top of each tick are used. A later one in that range takes what it needs below those.

CREATE FUNCTION _snowflake.lock_room() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS $$ SELECT pg_advisory_xact_lock('_snowflake.past_ids'::regclass::integer, 0) $$;
COMMENT ON FUNCTION _snowflake.lock_room IS 'internal: keeps others from dating rows until the commit';

CREATE FUNCTION _snowflake.used_room(first bigint, last bigint) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT coalesce(max(used), 0) FROM _snowflake.past_ids WHERE first_id <= last AND last_id >= first $$;
COMMENT ON FUNCTION _snowflake.used_room IS 'internal: how many of each time''s IDs are taken in a range';

CREATE FUNCTION _snowflake.no_room(tick bigint, left_over bigint, layout @extschema@.snowflake_layout)
    RETURNS _snowflake.refusal
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'program_limit_exceeded', format('too many rows have the time %s', _snowflake.time_of(tick, layout)),
        format('Layout "%s" has %s IDs for one time%s. Rows left without one: %s.',
            layout, _snowflake.tick_width(layout),
            CASE WHEN EXISTS (TABLE _snowflake.past_ids) THEN ', which all dated tables share' END, left_over),
        'Pass a column with finer times, or spread these rows out.'
$$;
COMMENT ON FUNCTION _snowflake.no_room IS 'internal: the refusal of a time that has more rows than IDs';

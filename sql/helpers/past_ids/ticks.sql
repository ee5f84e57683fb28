-- The arithmetic of IDs for rows of the past, for re-keying, the online migration and snowflake_id_at. The IDs that
-- share one time are consecutive. A `tick` is written as the first of them, `width` is how many there are, and `place`
-- counts down from the last. With a width of 8, tick 16 holds the IDs 16 to 23, and 23 has place 0. The functions with
-- a RETURN body run for each row, so they have no SET clause, which lets the planner inline them.

CREATE FUNCTION _snowflake.tick_width(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.min_id(starts_at + interval '1 microsecond', layout)
    FROM _snowflake.layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.tick_width IS 'internal: how many IDs of a layout share one time';

CREATE FUNCTION _snowflake.tick_of(id bigint, width bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN id - id % width;
COMMENT ON FUNCTION _snowflake.tick_of IS 'internal: the first ID of the tick that holds an ID';

CREATE FUNCTION _snowflake.place_of(id bigint, width bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN width - 1 - id % width;
COMMENT ON FUNCTION _snowflake.place_of IS 'internal: how many IDs of the same tick lie above an ID';

CREATE FUNCTION _snowflake.id_in_tick(tick bigint, width bigint, place bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN tick + (width - 1 - place);
COMMENT ON FUNCTION _snowflake.id_in_tick IS 'internal: the ID at a place of a tick, where place 0 is the last ID';

-- Wrappers through which all other helpers call the public functions. A quoted body looks up its names at run time, so
-- a role that may create objects in the extension's schema could add a better-fitting overload, and have it run with
-- the caller's rights. These RETURN bodies are bound once, to the exact types, and the planner inlines them.

CREATE FUNCTION _snowflake.next_id(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.snowflake_nextval(layout);
COMMENT ON FUNCTION _snowflake.next_id IS 'internal: snowflake_nextval';

CREATE FUNCTION _snowflake.time_of(id bigint, layout @extschema@.snowflake_layout) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.snowflake_time(id, layout);
COMMENT ON FUNCTION _snowflake.time_of IS 'internal: snowflake_time';

CREATE FUNCTION _snowflake.min_id(at timestamptz, layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.snowflake_min_id(at, layout);
COMMENT ON FUNCTION _snowflake.min_id IS 'internal: snowflake_min_id';

CREATE FUNCTION _snowflake.tick_at(at timestamptz, layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.snowflake_encode(at, 0, 0, 0::bigint, layout);
COMMENT ON FUNCTION _snowflake.tick_at IS 'internal: the first ID of the tick that holds a time';

CREATE FUNCTION _snowflake.id_from_text(spelled text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.snowflake_try_from_text(spelled, 'base32'::text);
COMMENT ON FUNCTION _snowflake.id_from_text IS 'internal: snowflake_try_from_text';

CREATE FUNCTION _snowflake.layout_info(
    layout @extschema@.snowflake_layout,
    OUT datacenters bigint,
    OUT workers bigint,
    OUT ids_per_second numeric,
    OUT starts_at timestamptz,
    OUT ends_at timestamptz,
    OUT javascript_safe boolean
) LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.snowflake_layout_info(layout);
COMMENT ON FUNCTION _snowflake.layout_info IS 'internal: snowflake_layout_info';

-- Converting between an ID and its parts (time, datacenter, worker and sequence), and describing a layout.

CREATE FUNCTION @extschema@.snowflake_decode(
    id bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter',
    OUT created_at timestamptz,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT sequence bigint
) AS 'MODULE_PATHNAME', 'decode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@._snowflake_time_support;
COMMENT ON FUNCTION @extschema@.snowflake_decode(bigint, @extschema@.snowflake_layout) IS
    'the time, datacenter, worker and sequence of an ID';

CREATE FUNCTION @extschema@.snowflake_encode(
    created_at timestamptz,
    datacenter_id integer,
    worker_id integer,
    sequence bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    AS 'MODULE_PATHNAME', 'encode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_encode(
    timestamptz, integer, integer, bigint, @extschema@.snowflake_layout
) IS 'the ID with these parts; the inverse of snowflake_decode';

CREATE FUNCTION @extschema@.snowflake_time(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'time_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@._snowflake_time_support;
COMMENT ON FUNCTION @extschema@.snowflake_time(bigint, @extschema@.snowflake_layout) IS
    'the time of an ID';

CREATE FUNCTION @extschema@.snowflake_min_id(
    at timestamptz, layout @extschema@.snowflake_layout DEFAULT _snowflake.default_layout_argument()
)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'min_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@._snowflake_time_support;
COMMENT ON FUNCTION @extschema@.snowflake_min_id(timestamptz, @extschema@.snowflake_layout) IS
    'the smallest ID whose time is at or after the given time';

CREATE FUNCTION @extschema@.snowflake_layout_info(
    layout @extschema@.snowflake_layout DEFAULT 'twitter',
    OUT datacenters bigint,
    OUT workers bigint,
    OUT ids_per_second numeric,
    OUT starts_at timestamptz,
    OUT ends_at timestamptz,
    OUT javascript_safe boolean
) AS 'MODULE_PATHNAME', 'layout_info_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_layout_info(@extschema@.snowflake_layout) IS
    'what a layout can hold, and for how long';

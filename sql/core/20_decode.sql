-- Between an ID and its parts.

CREATE FUNCTION snowflake_decode(
    id bigint,
    layout snowflake_layout DEFAULT 'twitter',
    OUT created_at timestamptz,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT sequence bigint
) AS 'MODULE_PATHNAME', 'decode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_decode IS 'the time, datacenter, worker and sequence of an ID';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz,
    datacenter_id integer,
    worker_id integer,
    sequence bigint,
    layout snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    AS 'MODULE_PATHNAME', 'encode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_encode IS 'the ID with these parts; the inverse of snowflake_decode';

CREATE FUNCTION snowflake_time(id bigint, layout snowflake_layout DEFAULT 'twitter')
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'time_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_time IS 'the time of an ID';

CREATE FUNCTION snowflake_min_id(at timestamptz, layout snowflake_layout DEFAULT 'twitter')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'min_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_min_id IS 'the smallest ID whose time is at or after the given time';

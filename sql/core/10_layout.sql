-- The snowflake_layout type.

CREATE TYPE snowflake_layout;

CREATE FUNCTION snowflake_layout_in(cstring) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_out(snowflake_layout) RETURNS cstring
    AS 'MODULE_PATHNAME', 'layout_out_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_recv(internal) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_recv_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- A layout is 16 canonical bytes, like a uuid, whose functions therefore send, compare and hash it.
CREATE FUNCTION snowflake_layout_send(snowflake_layout) RETURNS bytea
    AS 'uuid_send' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE snowflake_layout (
    INPUT = snowflake_layout_in,
    OUTPUT = snowflake_layout_out,
    RECEIVE = snowflake_layout_recv,
    SEND = snowflake_layout_send,
    INTERNALLENGTH = 16,
    ALIGNMENT = char
);

CREATE FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'uuid_eq' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'uuid_ne' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_hash(snowflake_layout) RETURNS integer
    AS 'uuid_hash' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR = (
    LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout, FUNCTION = snowflake_layout_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES
);
CREATE OPERATOR <> (
    LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout, FUNCTION = snowflake_layout_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 snowflake_layout_hash(snowflake_layout);

CREATE FUNCTION snowflake_layout_info(
    layout snowflake_layout DEFAULT 'twitter',
    OUT datacenters bigint,
    OUT workers bigint,
    OUT ids_per_second numeric,
    OUT starts_at timestamptz,
    OUT ends_at timestamptz,
    OUT javascript_safe boolean
) AS 'MODULE_PATHNAME', 'layout_info_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON TYPE snowflake_layout IS 'how an ID''s bits are shared out, with its unit and epoch';
COMMENT ON FUNCTION snowflake_layout_in IS 'reads a layout from text';
COMMENT ON FUNCTION snowflake_layout_out IS 'writes a layout as canonical text';
COMMENT ON FUNCTION snowflake_layout_recv IS 'reads a layout in binary';
COMMENT ON FUNCTION snowflake_layout_send IS 'writes a layout in binary';
COMMENT ON FUNCTION snowflake_layout_eq IS 'implements = for layouts';
COMMENT ON FUNCTION snowflake_layout_ne IS 'implements <> for layouts';
COMMENT ON FUNCTION snowflake_layout_hash IS 'hashes a layout';
COMMENT ON OPERATOR = (snowflake_layout, snowflake_layout) IS 'same layout, however spelled';
COMMENT ON OPERATOR <> (snowflake_layout, snowflake_layout) IS 'different layouts';
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING hash IS 'groups and joins layouts';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING hash IS 'groups and joins layouts';
COMMENT ON FUNCTION snowflake_layout_info IS 'what a layout can hold, and for how long';

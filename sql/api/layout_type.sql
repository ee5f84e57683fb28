-- The snowflake_layout type.

CREATE TYPE @extschema@.snowflake_layout;

CREATE FUNCTION @extschema@.snowflake_layout_in(cstring) RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.snowflake_layout_out(@extschema@.snowflake_layout) RETURNS cstring
    AS 'MODULE_PATHNAME', 'layout_out_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.snowflake_layout_recv(internal) RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_recv_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- Like a uuid, a layout is 16 bytes, and equal layouts have equal bytes. So uuid's functions send, compare and hash it.
CREATE FUNCTION @extschema@.snowflake_layout_send(@extschema@.snowflake_layout) RETURNS bytea
    AS 'uuid_send' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE @extschema@.snowflake_layout (
    INPUT = @extschema@.snowflake_layout_in,
    OUTPUT = @extschema@.snowflake_layout_out,
    RECEIVE = @extschema@.snowflake_layout_recv,
    SEND = @extschema@.snowflake_layout_send,
    INTERNALLENGTH = 16,
    ALIGNMENT = char
);

CREATE FUNCTION @extschema@.snowflake_layout_eq(
    @extschema@.snowflake_layout, @extschema@.snowflake_layout
) RETURNS boolean
    AS 'uuid_eq' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.snowflake_layout_ne(
    @extschema@.snowflake_layout, @extschema@.snowflake_layout
) RETURNS boolean
    AS 'uuid_ne' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.snowflake_layout_hash(@extschema@.snowflake_layout) RETURNS integer
    AS 'uuid_hash' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR @extschema@.= (
    LEFTARG = @extschema@.snowflake_layout, RIGHTARG = @extschema@.snowflake_layout,
    FUNCTION = @extschema@.snowflake_layout_eq,
    COMMUTATOR = OPERATOR(@extschema@.=), NEGATOR = OPERATOR(@extschema@.<>),
    RESTRICT = eqsel, JOIN = eqjoinsel, HASHES
);
CREATE OPERATOR @extschema@.<> (
    LEFTARG = @extschema@.snowflake_layout, RIGHTARG = @extschema@.snowflake_layout,
    FUNCTION = @extschema@.snowflake_layout_ne,
    COMMUTATOR = OPERATOR(@extschema@.<>), NEGATOR = OPERATOR(@extschema@.=),
    RESTRICT = neqsel, JOIN = neqjoinsel
);
CREATE OPERATOR CLASS @extschema@.snowflake_layout_ops
    DEFAULT FOR TYPE @extschema@.snowflake_layout USING hash AS
    OPERATOR 1 @extschema@.=,
    FUNCTION 1 @extschema@.snowflake_layout_hash(@extschema@.snowflake_layout);

COMMENT ON TYPE @extschema@.snowflake_layout IS
    'how an ID''s bits are shared out, with its unit and epoch';
COMMENT ON FUNCTION @extschema@.snowflake_layout_in(cstring) IS 'reads a layout from text';
COMMENT ON FUNCTION @extschema@.snowflake_layout_out(@extschema@.snowflake_layout) IS
    'writes a layout as canonical text';
COMMENT ON FUNCTION @extschema@.snowflake_layout_recv(internal) IS 'reads a layout in binary';
COMMENT ON FUNCTION @extschema@.snowflake_layout_send(@extschema@.snowflake_layout) IS
    'writes a layout in binary';
COMMENT ON FUNCTION @extschema@.snowflake_layout_eq(
    @extschema@.snowflake_layout, @extschema@.snowflake_layout
) IS 'implements = for layouts';
COMMENT ON FUNCTION @extschema@.snowflake_layout_ne(
    @extschema@.snowflake_layout, @extschema@.snowflake_layout
) IS 'implements <> for layouts';
COMMENT ON FUNCTION @extschema@.snowflake_layout_hash(@extschema@.snowflake_layout) IS
    'hashes a layout';
COMMENT ON OPERATOR @extschema@.= (@extschema@.snowflake_layout, @extschema@.snowflake_layout) IS
    'same layout, however spelled';
COMMENT ON OPERATOR @extschema@.<> (@extschema@.snowflake_layout, @extschema@.snowflake_layout) IS
    'different layouts';
COMMENT ON OPERATOR CLASS @extschema@.snowflake_layout_ops USING hash IS 'groups and joins layouts';
COMMENT ON OPERATOR FAMILY @extschema@.snowflake_layout_ops USING hash IS 'groups and joins layouts';

-- What the operators on layouts call.

CREATE FUNCTION _snowflake.layout_eq(a @extschema@.snowflake_layout, b @extschema@.snowflake_layout)
    RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN _snowflake.layout_of(a) = _snowflake.layout_of(b);
COMMENT ON FUNCTION _snowflake.layout_eq IS 'internal: implements = for layouts';

CREATE FUNCTION _snowflake.layout_ne(a @extschema@.snowflake_layout, b @extschema@.snowflake_layout)
    RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN NOT _snowflake.layout_eq(a, b);
COMMENT ON FUNCTION _snowflake.layout_ne IS 'internal: implements <> for layouts';

-- The helpers that each edition has its own version of.

CREATE FUNCTION _snowflake.layout_text(layout @extschema@.snowflake_layout) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN _snowflake.print_layout(_snowflake.layout_of(layout));
COMMENT ON FUNCTION _snowflake.layout_text(@extschema@.snowflake_layout) IS
    'internal: the canonical text of a layout';

-- SQL has no steady clock against which a leap would show.
CREATE FUNCTION _snowflake.now() RETURNS timestamptz
    LANGUAGE sql VOLATILE PARALLEL RESTRICTED
    RETURN clock_timestamp();
COMMENT ON FUNCTION _snowflake.now() IS 'internal: the present as the generator sees it';

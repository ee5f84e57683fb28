-- The type snowflake_layout.

-- A domain over text, so that a dump of the extension finds the type that its defaults name.
CREATE DOMAIN @extschema@.snowflake_layout AS text
    CONSTRAINT is_a_layout CHECK ((_snowflake.layout_of(VALUE)).unit > 0);
COMMENT ON TYPE @extschema@.snowflake_layout IS
    'how an ID''s bits are shared out, with its unit and epoch';

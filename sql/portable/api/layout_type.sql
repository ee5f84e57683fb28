-- The type snowflake_layout.

-- A dump of the extension has defaults such as snowflake_nextval('js53'::snowflake_layout), so this edition needs a
-- type of that name too. Plain SQL cannot make a base type, so it is a domain over text.
CREATE DOMAIN @extschema@.snowflake_layout AS text
    CONSTRAINT is_a_layout CHECK ((_snowflake.layout_of(VALUE)).unit > 0);
COMMENT ON TYPE @extschema@.snowflake_layout IS
    'how an ID''s bits are shared out, with its unit and epoch';

-- The rights on internal objects. Each load sets them, whatever the default privileges are and
-- whatever was granted since.

SELECT _snowflake.set_rights();

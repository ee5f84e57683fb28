-- The time for anything that dates or removes data.

CREATE FUNCTION _snowflake.now() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'trusted_time_wrapper' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _snowflake.now IS
    'internal: the present as the generator sees it, which ignores a leap that it distrusts';

-- The reservation: the time before which all of this database's IDs are dated.

CREATE SEQUENCE @extschema@.snowflake_reservation MINVALUE 0;
COMMENT ON SEQUENCE @extschema@.snowflake_reservation IS
    'internal: no ID of this database is dated at or after this many Unix milliseconds';

-- A restore may set snowflake_reservation to the dump's value. The library keeps the true one where no
-- SQL reaches it, but pg_upgrade carries only what it can read, and that includes this copy.
CREATE SEQUENCE _snowflake.reservation_copy MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.reservation_copy IS
    'internal: snowflake_reservation once more, where no dump or restore touches it';

-- The extension may have been here before, and its reservation went with it.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT setval('@extschema@.snowflake_reservation', _snowflake.high_water());
SELECT setval('_snowflake.reservation_copy', _snowflake.high_water());
DROP FUNCTION _snowflake.high_water();

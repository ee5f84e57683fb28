-- The reservation: the time before which all of this database's IDs are dated.

CREATE SEQUENCE @extschema@.snowflake_reservation MINVALUE 0;
COMMENT ON SEQUENCE @extschema@.snowflake_reservation IS
    'internal: no ID of this database is dated at or after this many Unix milliseconds';

-- Restoring an older dump may set snowflake_reservation back. The seal still has the true value then, but pg_upgrade
-- carries over only what SQL can read, and so loses the seal. It does carry over this copy, which no restore touches.
CREATE SEQUENCE _snowflake.reservation_copy MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.reservation_copy IS
    'internal: snowflake_reservation once more, where no dump or restore touches it';

-- If the extension was dropped from this database earlier, the new reservation must cover the IDs issued back then.
-- high_water() works out that time, from the file that remember_reservation wrote before the drop.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT setval('@extschema@.snowflake_reservation', _snowflake.high_water());
SELECT setval('_snowflake.reservation_copy', _snowflake.high_water());
DROP FUNCTION _snowflake.high_water();

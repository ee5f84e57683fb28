-- The reservation: the time before which all of this database's IDs are dated.

CREATE SEQUENCE @extschema@.snowflake_reservation MINVALUE 0;
COMMENT ON SEQUENCE @extschema@.snowflake_reservation IS
    'internal: no ID of this database is dated at or after this many Unix milliseconds';

-- This copy is for pg_upgrade. Restoring an older dump may set snowflake_reservation back. The true value survives in
-- the "seal" on the sequence's page, but pg_upgrade carries over only what SQL can read. No restore touches this copy.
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

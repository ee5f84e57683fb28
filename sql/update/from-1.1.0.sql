-- Updates the extension from 1.1.0, whose reservation setval can lower. high_water writes the "seal", a copy that SQL
-- cannot change. The next ID would write it too, but the database may draw no ID for a long time.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT _snowflake.high_water();
DROP FUNCTION _snowflake.high_water();

CREATE FUNCTION @extschema@.snowflake_migration_plan(
    regclass[], @extschema@.snowflake_layout, name, boolean, text[], text, integer, interval
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text) LANGUAGE plpgsql AS 'BEGIN END';

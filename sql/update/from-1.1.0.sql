-- From 1.1.0. A routine gets only its signature here, and its body when it is replaced later in the update.

CREATE FUNCTION @extschema@._snowflake_refuse_counter_key(
    key bigint, layout @extschema@.snowflake_layout, table_id oid, column_number smallint
) RETURNS boolean LANGUAGE sql RETURN true;

-- Up to 1.1.0 the reservation is only where setval can lower it. The next ID would seal it, but the
-- database may draw none for a long time.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT _snowflake.high_water();
DROP FUNCTION _snowflake.high_water();

-- How a dump takes the reservation along. pg_dump appends this condition to its query of the table.

SELECT pg_catalog.pg_extension_config_dump('_snowflake.restored',
    'WHERE false UNION ALL SELECT _snowflake.reservation_to_dump()');

CREATE FUNCTION _snowflake.reservation_to_dump() RETURNS bigint
    LANGUAGE sql
    RETURN greatest(
        (SELECT last_value FROM @extschema@.snowflake_reservation),
        (SELECT last_value FROM _snowflake.reservation_copy));
COMMENT ON FUNCTION _snowflake.reservation_to_dump() IS
    'internal: the reservation, as pg_dump reads it';

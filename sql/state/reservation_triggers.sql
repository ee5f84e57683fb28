-- What calls the routines in reservation_routines.sql.

CREATE EVENT TRIGGER snowflake_id_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION _snowflake.before_drop();
COMMENT ON EVENT TRIGGER snowflake_id_before_drop IS
    'internal: remembers the reservation, in case the command drops the extension';

-- pg_dump appends this condition to its query of the table, and so dumps the reservation as a row.
SELECT pg_extension_config_dump('_snowflake.restored',
    'WHERE false UNION ALL SELECT _snowflake.reservation_to_dump()');

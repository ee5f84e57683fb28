-- Hooks the routines of reservation_routines.sql into DROP commands and into pg_dump.

CREATE EVENT TRIGGER snowflake_id_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION _snowflake.before_drop();
COMMENT ON EVENT TRIGGER snowflake_id_before_drop IS
    'internal: remembers the reservation, in case the command drops the extension';

-- pg_dump appends this text to its SELECT from the empty table, and so dumps the current reservation as the only row.
SELECT pg_extension_config_dump('_snowflake.restored',
    'WHERE false UNION ALL SELECT _snowflake.reservation_to_dump()');

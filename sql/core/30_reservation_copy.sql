-- Keeps the reservation from falling. A restore sets snowflake_reservation to the dump's value, and
-- with --clean it first drops the extension.

CREATE SEQUENCE _snowflake.reservation_copy MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.reservation_copy IS
    'internal: snowflake_reservation once more, where no dump or restore touches it';

CREATE FUNCTION _snowflake.remember_reservation() RETURNS void
    AS 'MODULE_PATHNAME', 'remember_reservation_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.remember_reservation() IS
    'internal: keeps the reservation in memory, for the next CREATE EXTENSION to start from';

-- An update fills the copy from the generator and not from the main sequence. That one runs ahead
-- of the clock, and calls would wait for the time in a copy of it.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT _snowflake.remember_reservation();
SELECT pg_catalog.setval('_snowflake.reservation_copy', _snowflake.high_water());
DROP FUNCTION _snowflake.high_water();

CREATE FUNCTION _snowflake.before_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.remember_reservation();
EXCEPTION WHEN undefined_file OR undefined_function OR insufficient_privilege THEN
    -- A library that is missing or older must not keep anybody from dropping anything.
    NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.before_drop() IS 'internal: the trigger snowflake_id_before_drop';

CREATE EVENT TRIGGER snowflake_id_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION _snowflake.before_drop();
COMMENT ON EVENT TRIGGER snowflake_id_before_drop IS
    'internal: remembers the reservation, in case the command drops the extension';

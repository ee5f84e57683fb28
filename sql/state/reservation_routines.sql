-- The routines that carry the reservation through DROP EXTENSION, and into a dump.

CREATE FUNCTION _snowflake.remember_reservation() RETURNS void
    AS 'MODULE_PATHNAME', 'remember_reservation_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.remember_reservation() IS
    'internal: keeps the reservation in memory, for the next CREATE EXTENSION to start from';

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

CREATE FUNCTION _snowflake.reservation_to_dump() RETURNS bigint
    LANGUAGE sql
    RETURN greatest(
        (SELECT last_value FROM @extschema@.snowflake_reservation),
        (SELECT last_value FROM _snowflake.reservation_copy));
COMMENT ON FUNCTION _snowflake.reservation_to_dump() IS
    'internal: the reservation, as pg_dump reads it';

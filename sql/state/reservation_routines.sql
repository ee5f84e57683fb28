-- The routines that carry the reservation through DROP EXTENSION, into a dump, and back.

CREATE FUNCTION _snowflake.remember_reservation() RETURNS void
    AS 'MODULE_PATHNAME', 'remember_reservation_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.remember_reservation() IS
    'internal: keeps the reservation in a file, for the next CREATE EXTENSION to start from';

CREATE FUNCTION _snowflake.before_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.remember_reservation();
EXCEPTION WHEN undefined_file OR insufficient_privilege THEN
    -- Ignore a missing library, which must not make every DROP SCHEMA or DROP OWNED in the database fail.
    NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.before_drop() IS 'internal: the trigger snowflake_id_before_drop';

-- This must see who restores, so it is not SECURITY DEFINER: only a superuser may vouch for a time ahead of the clock.
CREATE FUNCTION _snowflake.raise_reservation(until bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'raise_reservation_wrapper' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.raise_reservation(bigint) IS
    'internal: raises snowflake_reservation to a time in Unix milliseconds; true if it was lower';

CREATE FUNCTION _snowflake.read_reservation() RETURNS bigint
    AS 'MODULE_PATHNAME', 'read_reservation_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.read_reservation() IS
    'internal: the reservation, even if its sequences were set back; negated if calls refuse it';

CREATE FUNCTION _snowflake.try_read_reservation() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN _snowflake.read_reservation();
EXCEPTION WHEN undefined_file THEN
    -- A missing library must not stop a backup.
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.try_read_reservation() IS
    'internal: read_reservation, or NULL without the library';

CREATE FUNCTION _snowflake.reservation_to_dump() RETURNS bigint
    LANGUAGE sql
    RETURN coalesce(_snowflake.try_read_reservation(), greatest(
        (SELECT last_value FROM @extschema@.snowflake_reservation),
        (SELECT last_value FROM _snowflake.reservation_copy)));
COMMENT ON FUNCTION _snowflake.reservation_to_dump() IS
    'internal: the reservation, as pg_dump reads it';

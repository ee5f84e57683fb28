-- The rights that must hold whatever the owner's default privileges are.

-- Only the owner restores here, and has the right on the sequence already.
ALTER FUNCTION _snowflake.raise_reservation(bigint) SECURITY INVOKER;

-- Install only: an upgrade keeps what the owner has granted since.
CALL _snowflake.keep_to_owner('SCHEMA', '_snowflake');
-- Install only.
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_configure(integer, integer)');
-- Install only.
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_clock(boolean)');
CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.identity');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.latest_slot');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.last_id');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
CALL _snowflake.keep_to_owner('TABLE', '_snowflake.restored');

DROP PROCEDURE _snowflake.keep_to_owner;

GRANT USAGE ON SCHEMA _snowflake TO PUBLIC;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA _snowflake TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    snowflake_nextval(), snowflake_nextval(snowflake_layout), snowflake_id(),
    snowflake_id(snowflake_layout), snowflake_serial(), snowflake_serial(snowflake_layout),
    snowflake_lastval(), _snowflake_status()
TO PUBLIC;
GRANT SELECT ON snowflake_status TO PUBLIC;
-- So that any role can read the status, and dump the database.
GRANT SELECT ON snowflake_reservation, _snowflake.restored TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA _snowflake TO PUBLIC;

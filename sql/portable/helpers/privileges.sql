-- The rights on internal objects. Each load sets them, whatever the default privileges are and
-- whatever was granted since.

CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.identity');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.latest_slot');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.last_id');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
CALL _snowflake.keep_to_owner('TABLE', '_snowflake.restored');

GRANT EXECUTE ON ALL ROUTINES IN SCHEMA _snowflake TO PUBLIC;
-- So that any role can read the status, and dump the database.
GRANT SELECT ON @extschema@.snowflake_reservation, _snowflake.restored TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA _snowflake TO PUBLIC;

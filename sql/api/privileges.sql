-- The rights of a new installation, whatever the default privileges are. An update keeps later grants and revokes.

CALL _snowflake.keep_to_owner('SCHEMA', '_snowflake');
GRANT USAGE ON SCHEMA _snowflake TO PUBLIC;

CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_clock(boolean)');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_store()');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_worker_id()');

GRANT EXECUTE ON FUNCTION
    @extschema@.snowflake_nextval(), @extschema@.snowflake_nextval(@extschema@.snowflake_layout),
    @extschema@.snowflake_id(), @extschema@.snowflake_id(@extschema@.snowflake_layout),
    @extschema@.snowflake_serial(), @extschema@.snowflake_serial(@extschema@.snowflake_layout),
    @extschema@.snowflake_lastval(), @extschema@.snowflake_daily_nextval(text)
TO PUBLIC;
GRANT SELECT ON @extschema@.snowflake_status TO PUBLIC;

-- pg_dump reads this sequence through reservation_to_dump(), so every role that dumps the database needs SELECT.
CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
GRANT SELECT ON SEQUENCE @extschema@.snowflake_reservation TO PUBLIC;

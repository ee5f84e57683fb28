-- Watching the generator.

CREATE VIEW @extschema@.snowflake_status AS SELECT * FROM @extschema@._snowflake_status();
COMMENT ON VIEW @extschema@.snowflake_status IS 'whether this server can generate IDs, and if not, why';

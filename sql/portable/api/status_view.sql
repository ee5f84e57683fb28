-- The view that shows whether the generator is ready. Its row comes from _snowflake_status in control.sql.

CREATE VIEW @extschema@.snowflake_status AS SELECT * FROM @extschema@._snowflake_status();
COMMENT ON VIEW @extschema@.snowflake_status IS
    'whether this database can generate IDs, and if not, why';

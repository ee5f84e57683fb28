-- The home of our state and our helpers. In the schema of the public functions, a role that may create
-- there could overload a helper, and so have its code run by whoever calls a procedure.

CREATE SCHEMA _snowflake;
COMMENT ON SCHEMA _snowflake IS 'internal: helpers of the snowflake_id extension''s procedures';

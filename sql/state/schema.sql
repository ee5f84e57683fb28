-- The schema for the state and the helpers. If the helpers were beside the public functions, a role that may create
-- objects there could overload a helper, and so have its code run by whoever calls one of the public procedures.

CREATE SCHEMA _snowflake;
COMMENT ON SCHEMA _snowflake IS 'internal: helpers of the snowflake_id extension''s procedures';

-- The home of the procedures' helpers. In the extension's own schema, a role that may create there
-- could overload one, and so have its code run by whoever calls a procedure. For the same reason,
-- each call of a public function gives every argument its exact type.

CREATE SCHEMA _snowflake;
COMMENT ON SCHEMA _snowflake IS 'internal: helpers of the snowflake_id extension''s procedures';

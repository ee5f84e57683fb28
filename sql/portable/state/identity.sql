-- The worker ID, as constants that snowflake_configure rewrites. No tool that copies sequences or rows
-- reaches them, and a later load leaves them alone.
--
-- They are STABLE so that the planner inlines them, and so makes each plan again when they change.

CREATE FUNCTION _snowflake.identity() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN NULL::bigint;
COMMENT ON FUNCTION _snowflake.identity() IS
    'internal: a marking bit, then 31 bits of datacenter and 31 of worker';

CREATE FUNCTION _snowflake.tag() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN NULL::bigint;
COMMENT ON FUNCTION _snowflake.tag() IS
    'internal: the low 8 bits of every value that this identity writes to latest_slot';

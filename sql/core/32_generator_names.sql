-- Two more ways to call the generator of snowflake_nextval, for the tools that stand between an
-- application and its tables.

-- Several tools take any default that contains "nextval" for a call of a sequence.
CREATE FUNCTION snowflake_id() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_id() IS 'a new ID in the default layout';

CREATE FUNCTION snowflake_id(layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval_in' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_id(snowflake_layout) IS 'a new ID in the given layout';

-- These write a sequence, which PostgreSQL allows in no part of a parallel query.
CREATE FUNCTION snowflake_serial() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_serial() IS
    'a new ID in the default layout, which lastval() then returns';

CREATE FUNCTION snowflake_serial(layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial_in' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_serial(snowflake_layout) IS
    'a new ID in the given layout, which lastval() then returns';

-- Each call draws from it before setting it, so it must go on after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

-- Its value need not survive a crash, and logging it would take two WAL records for each ID.
-- PostgreSQL 14 has no unlogged sequences.
DO $$
BEGIN
    IF pg_catalog.current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;

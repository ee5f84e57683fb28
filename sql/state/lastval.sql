-- The sequence through which snowflake_serial makes PostgreSQL's lastval() return the new ID. Each call runs nextval
-- and then sets the sequence to the ID. CYCLE keeps nextval from failing after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

-- Logging would cost two WAL records an ID, for a value that need not survive a crash. PostgreSQL 14 lacks UNLOGGED.
DO $$
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;

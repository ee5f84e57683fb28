-- How snowflake_serial tells lastval() its ID.

-- Each call draws from it before setting it, so it must go on after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

-- Its value need not survive a crash, and logging it would take two WAL records for each ID.
-- PostgreSQL 14 has no unlogged sequences.
DO $$
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;

-- The sequence through which snowflake_serial makes PostgreSQL's lastval() return the new ID.

-- Each call runs nextval and then sets the sequence to the ID. CYCLE keeps nextval from failing after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

-- The value need not survive a crash, and logging it would take two WAL records for each ID. PostgreSQL 14 has no
-- unlogged sequences.
DO $$
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;

-- The note by which a database notices that it may be a copy. See origin_routines.sql.
--
-- A materialized view is not published to subscribers, and its row is in no dump. A restore refreshes it
-- as its last step, which is the one moment at which our code can run there.

CREATE MATERIALIZED VIEW _snowflake.origin AS SELECT * FROM _snowflake.origin_to_keep() WITH NO DATA;
COMMENT ON MATERIALIZED VIEW _snowflake.origin IS
    'internal: where the database was when its owner last vouched for its worker ID';
-- For scripts that refresh every materialized view concurrently.
CREATE UNIQUE INDEX origin_key ON _snowflake.origin (database);

-- The counter that sends concurrent imports to different parts of a tick's IDs. See helpers/import/lanes.sql.

CREATE SEQUENCE _snowflake.import_turn;
COMMENT ON SEQUENCE _snowflake.import_turn IS 'internal: tells each importer where to start';
GRANT SELECT, USAGE ON SEQUENCE _snowflake.import_turn TO PUBLIC;

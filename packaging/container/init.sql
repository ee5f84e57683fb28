-- The image runs this once, when it creates the data directory.
CREATE EXTENSION snowflake_id;

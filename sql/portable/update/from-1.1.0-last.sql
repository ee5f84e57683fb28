-- The last step of the update from 1.1.0. It runs after this load has replaced the routines, and calls only those.

CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_worker_id()');

CREATE MATERIALIZED VIEW _snowflake.origin AS SELECT * FROM _snowflake.origin_to_keep() WITH NO DATA;
COMMENT ON MATERIALIZED VIEW _snowflake.origin IS
    'internal: where the database was when its owner last vouched for its worker ID';
CREATE UNIQUE INDEX origin_key ON _snowflake.origin (database);

SELECT _snowflake.write_identity(identity, _snowflake.tag_for(identity)), _snowflake.note_origin()
FROM pg_sequence_last_value('_snowflake.identity') AS identity
WHERE identity IS NOT NULL;

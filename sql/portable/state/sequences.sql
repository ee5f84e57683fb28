-- The generator's state. It is in sequences, because those are not rolled back, are seen at once
-- under any isolation level, reach standbys and dumps, and are not published to subscribers, which
-- must not take over the worker ID. Their lower limits stop a script that resets every sequence.

CREATE SEQUENCE _snowflake.identity MINVALUE 4611686018427387904;
COMMENT ON SEQUENCE _snowflake.identity IS
    'internal: a marking bit, then 31 bits of datacenter and 31 of worker';

CREATE SEQUENCE _snowflake.latest_slot MINVALUE 1048576;
COMMENT ON SEQUENCE _snowflake.latest_slot IS
    'internal: where the latest ID''s slot starts, in Unix milliseconds shifted left by 20 bits';

CREATE SEQUENCE @extschema@.snowflake_reservation MINVALUE 0;
COMMENT ON SEQUENCE @extschema@.snowflake_reservation IS
    'internal: no new ID is dated before this many Unix milliseconds';

CREATE SEQUENCE _snowflake.last_id MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.last_id IS
    'internal: its currval is the ID of snowflake_lastval; no ID is drawn from it';

-- Each call draws from it before setting it, so it must go on after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

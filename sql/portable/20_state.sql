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

-- A slot's start overflows in the year 2248, so time ends in 2223, whatever was restored.
CREATE FUNCTION _snowflake.end_of_time() RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 8000000000000;
COMMENT ON FUNCTION _snowflake.end_of_time() IS 'internal: no ID is dated this late';

CREATE FUNCTION _snowflake.floor_ms() RETURNS bigint
    LANGUAGE sql
    RETURN least(coalesce(pg_sequence_last_value('@extschema@.snowflake_reservation'), 0),
        _snowflake.end_of_time());
COMMENT ON FUNCTION _snowflake.floor_ms() IS 'internal: no new ID is dated before this';

CREATE FUNCTION _snowflake.issued_until() RETURNS bigint
    LANGUAGE sql
    RETURN greatest(_snowflake.floor_ms(), (pg_sequence_last_value('_snowflake.latest_slot') >> 20) + 1);
COMMENT ON FUNCTION _snowflake.issued_until() IS 'internal: every ID so far is dated before this';

-- The key spells "snowflak". The result is a value so that PL/pgSQL can skip the executor.
CREATE FUNCTION _snowflake.lock_generator() RETURNS boolean
    LANGUAGE sql
    RETURN pg_advisory_xact_lock(8317708060515524971) IS NOT NULL;
COMMENT ON FUNCTION _snowflake.lock_generator() IS
    'internal: locks the generator until this transaction or subtransaction ends';

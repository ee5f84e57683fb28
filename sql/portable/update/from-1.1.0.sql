-- The first step of the update from 1.1.0, which runs before the routines are replaced. It takes no lock that would
-- make it wait for a transaction that has drawn an ID.

CREATE SEQUENCE _snowflake.floor MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.floor IS
    'internal: no new ID is dated before this, in Unix milliseconds shifted left by 20 bits';

CREATE SEQUENCE _snowflake.gap_start MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.gap_start IS
    'internal: what the clock read before its latest gap, in Unix milliseconds';
CREATE SEQUENCE _snowflake.gap_end MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.gap_end IS
    'internal: what the clock read after its latest gap, in Unix milliseconds';

SELECT setval('_snowflake.floor', least(last_value, 8000000000000) << 20)
FROM pg_sequence_last_value('@extschema@.snowflake_reservation') AS last_value
WHERE last_value IS NOT NULL;

COMMENT ON SEQUENCE _snowflake.latest_slot IS
    'internal: the latest ID''s slot, in Unix milliseconds shifted left by 20 bits, and its tag';
COMMENT ON SEQUENCE @extschema@.snowflake_reservation IS
    'internal: takes the extension''s reservation from a dump or a cut-over, in Unix milliseconds';
COMMENT ON SEQUENCE _snowflake.identity IS
    'internal: the identity for calls of release 1.1.0; unset once they may draw no more';

CREATE VIEW _snowflake.generator AS SELECT;
COMMENT ON VIEW _snowflake.generator IS 'internal: a call locks this while it draws an ID';

CREATE FUNCTION _snowflake.identity() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN NULL::bigint;
COMMENT ON FUNCTION _snowflake.identity() IS
    'internal: a marking bit, then 31 bits of datacenter and 31 of worker';

CREATE FUNCTION _snowflake.tag() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN NULL::bigint;
COMMENT ON FUNCTION _snowflake.tag() IS
    'internal: the low 8 bits of every value that this identity writes to latest_slot';

CREATE FUNCTION @extschema@.snowflake_accept_worker_id() RETURNS void LANGUAGE plpgsql AS 'BEGIN END';

CREATE FUNCTION @extschema@.snowflake_migration_plan(
    regclass[], @extschema@.snowflake_layout, name, boolean, text[], text, integer, interval
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text) LANGUAGE plpgsql AS 'BEGIN END';

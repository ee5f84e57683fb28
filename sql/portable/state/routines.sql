-- Reading and locking the generator's state.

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

CREATE FUNCTION _snowflake.raise_reservation(until bigint) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    RETURN (
        SELECT pg_catalog.setval('@extschema@.snowflake_reservation'::pg_catalog.regclass, until)
        FROM @extschema@.snowflake_reservation
        WHERE until OPERATOR(pg_catalog.>) last_value
    ) IS NOT NULL;
COMMENT ON FUNCTION _snowflake.raise_reservation(bigint) IS
    'internal: raises snowflake_reservation to a time in Unix milliseconds; true if it was lower';

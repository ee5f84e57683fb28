-- Taking the generator's lock.
--
-- Release 1.1.0 took an advisory lock, whose key spells "snowflak". Its calls can outlast the load that
-- replaces them: a connection in a long statement does not notice new routines. So for as long as
-- _snowflake.identity lets such calls draw, we hold their lock as well as ours.

CREATE FUNCTION _snowflake.is_alone() RETURNS boolean
    LANGUAGE sql
    RETURN pg_sequence_last_value('_snowflake.identity') IS NULL
        OR pg_try_advisory_xact_lock(8317708060515524971);
COMMENT ON FUNCTION _snowflake.is_alone() IS
    'internal: keeps calls of release 1.1.0 out, unless that needs a wait';

CREATE FUNCTION _snowflake.retire_old_calls() RETURNS bigint
    LANGUAGE sql
    RETURN setval('_snowflake.identity', 1::bigint << 62, false);
COMMENT ON FUNCTION _snowflake.retire_old_calls() IS
    'internal: lets no further call of release 1.1.0 draw an ID';

-- A call holds the advisory lock for microseconds. Whoever keeps it for a second is no call, and is
-- never waited for again.
CREATE FUNCTION _snowflake.wait_for_old_calls() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s'
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(8317708060515524971);
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    PERFORM _snowflake.retire_old_calls();
END
$$;
COMMENT ON FUNCTION _snowflake.wait_for_old_calls() IS 'internal: keeps calls of release 1.1.0 out';

-- It runs with the caller's rights, so only the owner and the owner's routines get the lock. It names
-- nothing without its schema. The result is a value so that PL/pgSQL can skip the executor.
CREATE FUNCTION _snowflake.lock_generator() RETURNS boolean
    LANGUAGE plpgsql
AS $$
BEGIN
    LOCK _snowflake.generator IN SHARE UPDATE EXCLUSIVE MODE;
    IF NOT _snowflake.is_alone() THEN
        PERFORM _snowflake.wait_for_old_calls();
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION _snowflake.lock_generator() IS
    'internal: locks the generator until this transaction or subtransaction ends';

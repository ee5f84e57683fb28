-- Taking the generator's lock.
--
-- Release 1.1.0 uses an advisory lock instead, whose key spells "snowflak" in ASCII. Its code can still run after an
-- upgrade, because a connection in a long statement does not notice new routines. That code can draw IDs for as long as
-- the sequence _snowflake.identity is set, and for that long each call takes the advisory lock as well.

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

-- A call of release 1.1.0 holds the advisory lock for microseconds. Whoever keeps it for a second is not drawing an ID.
-- In that case the old code is shut out for good, so that no call needs the advisory lock again.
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

-- This runs with the caller's rights, so only the owner and the owner's SECURITY DEFINER routines get the lock. It
-- needs no SET search_path, as every name has its schema. It returns a boolean so that _snowflake.draw can call it in
-- an expression, which is quicker than PERFORM.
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

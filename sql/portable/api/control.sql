-- Steering and watching the generator. Steering takes the right to write its sequences, and is not
-- undone by a rollback.

CREATE FUNCTION @extschema@.snowflake_configure(worker_id integer, datacenter_id integer DEFAULT 0)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    identity CONSTANT bigint := (1::bigint << 62) | (datacenter_id::bigint << 31) | worker_id;
BEGIN
    IF (worker_id >= 0 AND datacenter_id >= 0) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'worker_id or datacenter_id has an invalid value',
            DETAIL = 'Each must be a whole number from 0 to 2147483647.',
            HINT = 'Run SELECT snowflake_configure(worker_id => 1), with a number of this '
                'database''s own.';
    END IF;
    BEGIN
        PERFORM _snowflake.lock_generator();
        -- The current tick ends here, or a smaller identity would give smaller IDs in it.
        IF identity <> pg_sequence_last_value('_snowflake.identity') THEN
            PERFORM _snowflake.raise_reservation(_snowflake.issued_until());
        END IF;
        PERFORM setval('_snowflake.identity', identity);
        -- The rollback frees the lock, however long the caller's transaction lasts.
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
        NULL;
    END;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_configure(integer, integer) IS
    'gives this database its worker ID, which no database that shares IDs with it may have';

CREATE FUNCTION @extschema@.snowflake_accept_clock(rewind boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    twitter CONSTANT _snowflake.layout := _snowflake.preset('twitter');
    clock bigint;
BEGIN
    -- The clock is always believed here, so there is nothing to accept.
    IF NOT rewind THEN
        RETURN;
    END IF;
    PERFORM _snowflake.lock_generator();
    clock := _snowflake.unix_ms(clock_timestamp());
    -- A clock that has lost its setting would make the generator forget every ID there is.
    IF clock < twitter.starts THEN
        PERFORM _snowflake.refuse_to_draw(twitter, clock, clock);
    ELSIF _snowflake.issued_until() > clock + 1 THEN
        PERFORM setval('_snowflake.latest_slot', clock << 20);
        PERFORM setval('@extschema@.snowflake_reservation', clock + 1);
    END IF;
    RAISE SQLSTATE 'SF000';
EXCEPTION WHEN SQLSTATE 'SF000' THEN
    NULL;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_accept_clock(boolean) IS
    'with rewind, moves the generator back to the clock';

CREATE FUNCTION @extschema@._snowflake_status(
    OUT ready boolean,
    OUT reason text,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT worker_source text,
    OUT lead interval,
    OUT reserved_until timestamptz,
    OUT ids_issued bigint,
    OUT waits bigint,
    OUT clock_steps_back bigint,
    OUT clock_leaps_forward bigint,
    OUT lease_expires_in interval
) LANGUAGE plpgsql PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    identity CONSTANT bigint := pg_sequence_last_value('_snowflake.identity');
    until CONSTANT bigint := _snowflake.issued_until();
    clock CONSTANT bigint := _snowflake.unix_ms(clock_timestamp());
    twitter CONSTANT _snowflake.layout := _snowflake.preset('twitter');
BEGIN
    datacenter_id := coalesce(identity >> 31 & 2147483647, 0);
    worker_id := identity & 2147483647;
    worker_source := CASE WHEN identity IS NOT NULL THEN 'setting' END;
    lead := greatest(until - 1 - clock, 0) * interval '1 ms';
    reserved_until := _snowflake.time_at(nullif(until, 0));
    -- Whether the identity fits depends on the layout, and the layouts in use are not recorded.
    reason := CASE
        WHEN pg_is_in_recovery() THEN 'cannot generate IDs on a standby'
        WHEN identity IS NULL THEN 'this database has no worker ID'
        WHEN clock < twitter.starts OR clock >= twitter.ends
            THEN 'clock is outside the range of layout "twitter"'
        WHEN until >= twitter.ends THEN 'layout "twitter" has no IDs left'
    END;
    ready := reason IS NULL;
END
$$;
COMMENT ON FUNCTION @extschema@._snowflake_status() IS 'internal: the row of snowflake_status';

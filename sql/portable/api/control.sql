-- Steering and watching the generator. Only the edition's owner steers it.

-- The worker ID changes with the commit. Until then other connections go on with the old one, and the
-- tag makes each call that follows one of the other identity start a new tick.
CREATE FUNCTION @extschema@.snowflake_configure(worker_id integer, datacenter_id integer DEFAULT 0)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    identity CONSTANT bigint := (1::bigint << 62) | (datacenter_id::bigint << 31) | worker_id;
    clock bigint;
    tag bigint;
BEGIN
    PERFORM _snowflake.require_owner('snowflake_configure');
    IF (worker_id >= 0 AND datacenter_id >= 0) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'worker_id or datacenter_id has an invalid value',
            DETAIL = 'Each must be a whole number from 0 to 2147483647.',
            HINT = 'Run SELECT snowflake_configure(worker_id => 1), with a number of this '
                'database''s own.';
    END IF;
    -- Two transactions that configure take turns. Calls that draw IDs do not use this table.
    LOCK _snowflake.restored IN SHARE UPDATE EXCLUSIVE MODE;
    tag := _snowflake.tag_for(identity);
    BEGIN
        PERFORM _snowflake.lock_generator();
        clock := _snowflake.clock_ms();
        IF _snowflake.identity() IS NULL AND _snowflake.offered_ms() > greatest(clock, _snowflake.floor_ms())
            AND _snowflake.others_may_write('@extschema@.snowflake_reservation')
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'snowflake_reservation lies ahead of the clock, and other roles may set it',
                DETAIL = format('It reads %s.', _snowflake.iso_time(_snowflake.offered_ms())),
                HINT = 'If a restored dump has IDs up to that time, revoke USAGE and UPDATE on the '
                    'sequence from all other roles. If not, set it to 0. Then configure again.';
        END IF;
        PERFORM _snowflake.catch_up(clock, _snowflake.tag());
        IF identity IS DISTINCT FROM _snowflake.identity() THEN
            -- The current tick ends here, or a smaller identity would give smaller IDs in it.
            PERFORM _snowflake.raise_floor(_snowflake.issued_until());
            PERFORM _snowflake.retire_old_calls();
            PERFORM setval('_snowflake.last_id', 0, false);
        END IF;
        PERFORM _snowflake.tag_latest_slot(tag);
        -- The rollback frees the lock, however long the caller's transaction lasts.
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
        NULL;
    END;
    PERFORM _snowflake.write_identity(identity, tag);
    PERFORM _snowflake.note_origin();
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_configure(integer, integer) IS
    'gives this database its worker ID, which no database that shares IDs with it may have';

CREATE FUNCTION @extschema@.snowflake_accept_worker_id() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.require_owner('snowflake_accept_worker_id');
    IF _snowflake.identity() IS NULL THEN
        PERFORM _snowflake.refuse_to_draw(_snowflake.preset('twitter'), NULL::bigint, NULL::bigint);
    END IF;
    PERFORM _snowflake.note_origin();
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_accept_worker_id() IS
    'vouches that no other database has this worker ID, and so ends the warning of a copy';

CREATE FUNCTION @extschema@.snowflake_accept_clock(rewind boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    twitter CONSTANT _snowflake.layout := _snowflake.preset('twitter');
    clock bigint;
BEGIN
    PERFORM _snowflake.require_owner('snowflake_accept_clock');
    PERFORM _snowflake.lock_generator();
    clock := _snowflake.clock_ms();
    -- A clock that has lost its setting would make the generator forget every ID there is.
    IF clock < twitter.starts THEN
        PERFORM _snowflake.refuse_to_draw(twitter, clock, clock);
    END IF;
    PERFORM _snowflake.note_gap(clock, clock);
    IF rewind AND greatest(_snowflake.issued_until(), _snowflake.offered_ms()) > clock + 1 THEN
        PERFORM _snowflake.discard_offer();
        PERFORM setval('_snowflake.floor', (clock + 1) << 20);
        PERFORM setval('_snowflake.latest_slot', (((clock + 1) << 20) - 256) | coalesce(_snowflake.tag(), 0));
    ELSIF _snowflake.is_offer_unvouched(clock) THEN
        PERFORM _snowflake.raise_floor(_snowflake.offered_ms());
    END IF;
    RAISE SQLSTATE 'SF000';
EXCEPTION WHEN SQLSTATE 'SF000' THEN
    NULL;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_accept_clock(boolean) IS
    'trusts the clock after a leap; rewind also moves the generator back to it';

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
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    identity CONSTANT bigint := _snowflake.identity();
    clock CONSTANT bigint := _snowflake.clock_ms();
    twitter CONSTANT _snowflake.layout := _snowflake.preset('twitter');
    doubt CONSTANT text := (_snowflake.doubt(clock)).reason;
    until bigint := _snowflake.issued_until();
    -- A new identity unsets it. So an ID has been drawn with this one, and it fits the layout in use.
    has_drawn CONSTANT boolean := pg_sequence_last_value('_snowflake.last_id') IS NOT NULL;
BEGIN
    IF _snowflake.offered_ms() > until AND doubt IS NULL
        AND NOT _snowflake.others_may_write('@extschema@.snowflake_reservation')
    THEN
        until := least(_snowflake.offered_ms(), _snowflake.end_of_time());
    END IF;
    -- Only the extension counts these, and only it leases.
    SELECT NULL::bigint, NULL::bigint, NULL::bigint, NULL::bigint, NULL::interval
    INTO ids_issued, waits, clock_steps_back, clock_leaps_forward, lease_expires_in;
    datacenter_id := coalesce(identity >> 31 & 2147483647, 0);
    worker_id := identity & 2147483647;
    worker_source := CASE WHEN identity IS NOT NULL THEN 'setting' END;
    lead := greatest(until - 1 - clock, 0) * interval '1 ms';
    -- Before the first ID, the latest slot is the sequence's least value, in millisecond 1.
    reserved_until := CASE WHEN until > 2 THEN _snowflake.time_at(until) END;
    reason := CASE
        WHEN pg_is_in_recovery() THEN 'cannot generate IDs on a standby'
        WHEN identity IS NULL THEN 'this database has no worker ID'
        WHEN _snowflake.is_only_a_schema()
            THEN 'this database is a copy of a schema, and has no worker ID of its own'
        WHEN doubt IS NOT NULL THEN doubt
        WHEN NOT has_table_privilege(_snowflake.edition_owner(), '_snowflake.generator', 'UPDATE')
            OR NOT has_sequence_privilege(_snowflake.edition_owner(), '_snowflake.latest_slot', 'UPDATE')
            THEN format('the view and the sequences in schema "_snowflake" must belong to role %s',
                _snowflake.edition_owner())
        WHEN NOT has_drawn AND datacenter_id >> twitter.datacenter_bits <> 0
            THEN format('datacenter ID %s does not fit layout "twitter"', datacenter_id)
        WHEN NOT has_drawn AND worker_id >> twitter.worker_bits <> 0
            THEN format('worker ID %s does not fit layout "twitter"', worker_id)
        WHEN clock < twitter.starts OR clock >= twitter.ends
            THEN 'clock is outside the range of layout "twitter"'
        WHEN until >= twitter.ends THEN 'layout "twitter" has no IDs left'
    END;
    ready := reason IS NULL;
    IF ready THEN
        reason := nullif(concat_ws('; ',
            format('this database may be a copy: worker ID %s was in use ', worker_id)
                || _snowflake.distance_from_origin(),
            CASE WHEN _snowflake.others_may_write('_snowflake.latest_slot') THEN
                'other roles may write the sequences in schema "_snowflake", until the file is loaded again'
            END), '');
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@._snowflake_status() IS 'internal: the row of snowflake_status';

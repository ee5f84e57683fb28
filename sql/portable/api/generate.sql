-- Generating IDs in the portable edition. All layouts share one time line, in Unix milliseconds shifted left by 20
-- bits. A layout cuts each tick into equal "cells", one for each sequence number: 4,096 to a millisecond by default. A
-- call takes the first cell that starts after the latest one taken and is not in a tick before the clock's. So IDs rise
-- in every layout, whatever the clock does.
--
-- Each call stores the start of its cell in the sequence latest_slot, and setval writes that to the WAL. The commit of
-- a transaction that drew an ID flushes the record, and a standby replays it before the commit, so no committed ID is
-- issued again. The low 8 bits of the stored value are the worker ID's tag (see state/identity.sql).

CREATE FUNCTION _snowflake.refuse_to_draw(l _snowflake.layout, clock bigint, dated bigint)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    identity CONSTANT bigint := _snowflake.identity();
    doubt CONSTANT record := _snowflake.doubt(clock);
    hint CONSTANT text := 'Lower it with snowflake_configure, or pass a layout with more such bits.';
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot generate IDs on a standby',
            DETAIL = 'A standby cannot record which IDs it has issued.',
            HINT = 'Connect to the primary. Decoding works on a standby.';
    ELSIF l = _snowflake.preset('daily') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'layout "daily" belongs to the daily counters',
            DETAIL = 'Its IDs have no worker bits, and are unique for each key.',
            HINT = 'Pass another layout. The portable edition has no daily counters.';
    ELSIF identity IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database has no worker ID',
            DETAIL = 'Databases that share IDs each need a number of their own.',
            HINT = 'As the owner, run SELECT snowflake_configure(worker_id => 1);';
    ELSIF _snowflake.is_only_a_schema() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database is a copy of a schema, and has no worker ID of its own',
            DETAIL = 'The dump had the worker ID of its source, but not which IDs that has issued.',
            HINT = 'As the owner, call snowflake_configure with a number for this database.';
    ELSIF doubt.reason IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = doubt.reason,
            DETAIL = 'Going by what another role may have written could misdate or repeat IDs.',
            HINT = doubt.hint;
    END IF;
    PERFORM _snowflake.check_field(
        l, 'datacenter ID', l.datacenter_bits, identity >> 31 & 2147483647, '22023', hint);
    PERFORM _snowflake.check_field(l, 'worker ID', l.worker_bits, identity & 2147483647, '22023', hint);
    IF clock < l.starts OR clock >= least(l.ends, _snowflake.end_of_time()) THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('clock is outside the range of layout "%s"', _snowflake.print_layout(l)),
            DETAIL = format('The clock reads %s. %s',
                _snowflake.iso_time(clock), _snowflake.describe_range(l)),
            HINT = 'Correct the clock, or use a layout that covers it.';
    ELSIF dated >= least(l.ends, _snowflake.end_of_time()) THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('layout "%s" has no IDs left', _snowflake.print_layout(l)),
            DETAIL = format('The next ID would be dated %s. %s',
                _snowflake.iso_time(dated), _snowflake.describe_range(l)),
            HINT = 'If a wrong clock took the generator there, see snowflake_accept_clock(rewind => '
                'true). Otherwise move to a layout that ends later.';
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot generate IDs in a read-only transaction',
            DETAIL = 'The portable edition records each ID in a sequence.',
            HINT = 'Draw the ID in a transaction that may write.';
    END IF;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'no ID could be drawn',
        DETAIL = 'The worker ID changed during the call, or the layout is not a checked one.',
        HINT = 'Call snowflake_nextval again.';
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_to_draw(_snowflake.layout, bigint, bigint) IS
    'internal: raises the error that says why a call gets no ID';

-- Draws an ID in any layout. Any role can pass a made-up layout, so the checks must protect the state for any `l`.
-- client_min_messages is fixed because a client could otherwise ask for debug messages and never read them, which would
-- block this function while it holds the generator's lock.
CREATE FUNCTION _snowflake.draw(l _snowflake.layout) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    counter_bits CONSTANT integer := least(l.sequence_bits, 20);
    width CONSTANT bigint := l.unit << (20 - counter_bits);
    floor_ms bigint;
    clock bigint;
    identity bigint;
    tag bigint;
    latest bigint;
    cell bigint;
    cell_start bigint;
    -- How many milliseconds a cell may lie ahead of the clock.
    max_lead bigint;
    done boolean;
BEGIN
    LOOP
        -- The block ends by raising SF000, because rolling it back frees the lock and does not undo setval. A cancel
        -- frees the lock in the same way. Each EXIT means that no ID can be drawn, and leads to refuse_to_draw.
        BEGIN
            -- To save a call, lock directly, and call lock_generator only to wait for release 1.1.0's advisory lock.
            LOCK _snowflake.generator IN SHARE UPDATE EXCLUSIVE MODE;
            done := NOT (_snowflake.is_alone() OR _snowflake.lock_generator());
            -- Taking any lock, even to read a sequence, can make this connection see a newly configured worker ID. So
            -- read the identity and its tag together, with no lock in between.
            identity := _snowflake.identity();
            tag := _snowflake.tag();
            latest := pg_sequence_last_value('_snowflake.latest_slot');
            floor_ms := _snowflake.floor_ms();
            clock := _snowflake.clock_ms();
            EXIT WHEN (
                (identity >> 31 & 2147483647) >> l.datacenter_bits = 0
                AND (identity & 2147483647) >> l.worker_bits = 0
                AND l.unit BETWEEN 1 AND 1000 AND l.sequence_bits >= 0 AND l.starts BETWEEN 0 AND clock
                AND clock < least(l.ends, _snowflake.end_of_time())
                AND (l.sequence_bits <> 32 OR l <> _snowflake.preset('daily'))
            ) IS NOT TRUE;
            IF (latest & 255 = tag AND _snowflake.offered_ms() <= floor_ms
                AND clock - (latest >> 20) <= _snowflake.longest_pause()
                AND _snowflake.is_refreshed('_snowflake.origin')) IS NOT TRUE
            THEN
                EXIT WHEN (_snowflake.doubt(clock)).reason IS NOT NULL;
                PERFORM _snowflake.catch_up(clock, tag);
                latest := pg_sequence_last_value('_snowflake.latest_slot');
                floor_ms := _snowflake.floor_ms();
            END IF;
            cell := greatest(((latest | 255) - (l.starts << 20)) / width + 1,
                greatest(clock - l.starts, floor_ms - l.starts + l.unit - 1) / l.unit << counter_bits);
            cell_start := (l.starts << 20) + cell * width;
            EXIT WHEN (cell_start > latest
                AND cell_start >> 20 < least(l.ends, _snowflake.end_of_time())) IS NOT TRUE;
            -- A burst may run a second ahead of the clock. If IDs are already further ahead, as after a step back of
            -- the clock, the largest lead that this call has seen is the limit. So IDs go on, and the lead never grows.
            max_lead := greatest(max_lead, 1000, (latest >> 20) - clock, floor_ms - clock);
            IF (cell_start >> 20) - clock <= max_lead THEN
                done := setval('_snowflake.latest_slot', (cell_start & -256) | tag) IS NOT NULL;
            END IF;
            RAISE SQLSTATE 'SF000';
        EXCEPTION
            WHEN SQLSTATE 'SF000' THEN NULL;
            WHEN read_only_sql_transaction OR numeric_value_out_of_range THEN EXIT;
        END;
        IF done THEN
            RETURN setval('_snowflake.last_id', (cell >> counter_bits << l.time_shift)
                | ((identity >> 31 & 2147483647) << l.datacenter_shift)
                | ((identity & 2147483647) << l.worker_shift)
                | ((cell & _snowflake.mask(counter_bits)) << l.sequence_shift));
        END IF;
        PERFORM pg_sleep(least((cell_start >> 20) - clock - max_lead, 50) / 1000.0);
    END LOOP;
    -- refuse_to_draw always raises an error, which frees the lock if it is still held.
    PERFORM _snowflake.refuse_to_draw(l, clock, cell_start >> 20);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.draw(_snowflake.layout) IS 'internal: a new ID in a layout';

-- The ordinary case of _snowflake.draw, with the default layout's numbers worked out: cells are 256 wide, and IDs are
-- dated from 1288834974657 to before 3487858230209. Other cases go to draw. This fast path exists because PL/pgSQL
-- prepares every operator anew in each transaction, which is most of a single call's cost.
CREATE FUNCTION @extschema@.snowflake_nextval() RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    clock CONSTANT bigint := _snowflake.clock_ms();
    identity bigint;
    latest bigint;
    cell_start bigint;
    ms bigint;
    id bigint;
BEGIN
    BEGIN
        -- Taking the lock also makes this connection see a newly configured worker ID. Raising SF000 below frees it.
        LOCK _snowflake.generator IN SHARE UPDATE EXCLUSIVE MODE;
        latest := CASE WHEN _snowflake.is_alone() THEN pg_sequence_last_value('_snowflake.latest_slot') END;
        cell_start := greatest((latest | 255) + 1, clock << 20);
        ms := cell_start >> 20;
        identity := CASE WHEN latest & 255 = _snowflake.tag() THEN _snowflake.identity() END;
        IF (identity & ~((31::bigint << 31) | 31)) = (1::bigint << 62)
            AND clock - (latest >> 20) <= _snowflake.longest_pause()
            AND ms - clock BETWEEN 0 AND 1000 AND clock >= 1288834974657 AND ms < 3487858230209
            AND ms >= _snowflake.offered_ms() AND _snowflake.is_refreshed('_snowflake.origin')
        THEN
            id := ((ms - 1288834974657) << 22) | (((identity >> 26 | identity) & 1023) << 12)
                | (setval('_snowflake.latest_slot', cell_start | (latest & 255)) >> 8 & 4095);
        END IF;
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' OR read_only_sql_transaction THEN
        NULL;
    END;
    IF id IS NOT NULL THEN
        RETURN setval('_snowflake.last_id', id);
    END IF;
    RETURN _snowflake.draw(_snowflake.layout_of('twitter'));
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_nextval() IS 'a new ID in the default layout';

-- The body gives every name its schema, so the function can save the cost of SET search_path.
CREATE FUNCTION @extschema@.snowflake_nextval(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE plpgsql STRICT
    AS $$ BEGIN RETURN _snowflake.draw(_snowflake.layout_of(layout)); END $$;
COMMENT ON FUNCTION @extschema@.snowflake_nextval(@extschema@.snowflake_layout) IS
    'a new ID in the given layout';

CREATE FUNCTION @extschema@.snowflake_id() RETURNS bigint LANGUAGE sql
    RETURN @extschema@.snowflake_nextval();
COMMENT ON FUNCTION @extschema@.snowflake_id() IS 'a new ID in the default layout';

CREATE FUNCTION @extschema@.snowflake_id(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql STRICT
    RETURN @extschema@.snowflake_nextval(layout);
COMMENT ON FUNCTION @extschema@.snowflake_id(@extschema@.snowflake_layout) IS
    'a new ID in the given layout';

-- lastval() reads the sequence on which nextval was last called, so call nextval before setting it to the ID.
CREATE FUNCTION @extschema@.snowflake_serial(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    id CONSTANT bigint := _snowflake.draw(_snowflake.layout_of(layout));
BEGIN
    PERFORM nextval('_snowflake.lastval');
    RETURN setval('_snowflake.lastval', id);
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_serial(@extschema@.snowflake_layout) IS
    'a new ID in the given layout, which lastval() then returns';

CREATE FUNCTION @extschema@.snowflake_serial() RETURNS bigint LANGUAGE sql
    RETURN @extschema@.snowflake_serial('twitter'::@extschema@.snowflake_layout);
COMMENT ON FUNCTION @extschema@.snowflake_serial() IS
    'a new ID in the default layout, which lastval() then returns';

CREATE FUNCTION @extschema@.snowflake_lastval() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN currval('_snowflake.last_id');
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'snowflake_nextval has not been called in this session',
        DETAIL = 'The last ID is kept for each connection.',
        HINT = 'Call snowflake_nextval() first, or use INSERT ... RETURNING.';
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_lastval() IS
    'this connection''s latest ID from snowflake_nextval';

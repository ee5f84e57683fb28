-- Converting between an ID and its parts (time, datacenter, worker and sequence), and describing a layout.
--
-- A SET clause would double the cost of these functions. So their arithmetic is in RETURN bodies, which are bound when
-- they are created, and which PL/pgSQL inlines once for each connection.

CREATE FUNCTION _snowflake.refuse_id(id bigint, l _snowflake.layout) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF id < 0 THEN
        RAISE numeric_value_out_of_range USING
            MESSAGE = format('ID %s is negative', id),
            DETAIL = 'IDs run from 0 to 9223372036854775807.',
            HINT = 'Check that the value is a snowflake ID, and was not cut short.';
    END IF;
    RAISE numeric_value_out_of_range USING
        MESSAGE = format('ID %s does not fit layout "%s"', id, _snowflake.print_layout(l)),
        DETAIL = format('The layout''s IDs run from 0 to %s.',
            _snowflake.mask(l.time_bits + l.time_shift)),
        HINT = 'Pass the layout that the ID was made with.';
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_id(bigint, _snowflake.layout) IS
    'internal: raises the error for a number that is negative or too wide';

CREATE FUNCTION _snowflake.ms_of(id bigint, l _snowflake.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN id >> (l.time_bits + l.time_shift) = 0
        THEN l.starts + (id >> l.time_shift) * l.unit ELSE _snowflake.refuse_id(id, l) END;
COMMENT ON FUNCTION _snowflake.ms_of(bigint, _snowflake.layout) IS
    'internal: the time of an ID in Unix milliseconds, if it fits the layout';

CREATE FUNCTION _snowflake.field_of(id bigint, bits integer, shift integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id >> shift & _snowflake.mask(bits);
COMMENT ON FUNCTION _snowflake.field_of(bigint, integer, integer) IS 'internal: one field of an ID';

CREATE FUNCTION @extschema@.snowflake_decode(
    id bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter',
    OUT created_at timestamptz,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT sequence bigint
) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT bigint := _snowflake.ms_of(id, l);
BEGIN
    created_at := _snowflake.time_at(ms);
    datacenter_id := _snowflake.field_of(id, l.datacenter_bits, l.datacenter_shift);
    worker_id := _snowflake.field_of(id, l.worker_bits, l.worker_shift);
    sequence := _snowflake.field_of(id, l.sequence_bits, l.sequence_shift);
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_decode(bigint, @extschema@.snowflake_layout) IS
    'the time, datacenter, worker and sequence of an ID';

CREATE FUNCTION _snowflake.refuse_to_encode(
    ms numeric, datacenter integer, worker integer, sequence bigint, l _snowflake.layout
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hint CONSTANT text := 'Pass a number in that range, or another layout.';
BEGIN
    IF ms >= l.starts AND ms < l.ends THEN
        PERFORM _snowflake.check_field(l, 'datacenter', l.datacenter_bits, datacenter, '22003', hint);
        PERFORM _snowflake.check_field(l, 'worker', l.worker_bits, worker, '22003', hint);
        PERFORM _snowflake.check_field(l, 'sequence', l.sequence_bits, sequence, '22003', hint);
    END IF;
    RAISE numeric_value_out_of_range USING
        MESSAGE = format('time is outside the range of layout "%s"', _snowflake.print_layout(l)),
        DETAIL = _snowflake.describe_range(l),
        HINT = 'Pass a time in that range. For the bounds of a query, use snowflake_min_id().';
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_to_encode(numeric, integer, integer, bigint, _snowflake.layout) IS
    'internal: raises the error for the part of an ID that does not fit';

CREATE FUNCTION _snowflake.encode_in(
    ms numeric, datacenter integer, worker integer, sequence bigint, l _snowflake.layout
) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ms >= l.starts AND ms < l.ends
            AND (datacenter >> l.datacenter_bits) | (worker >> l.worker_bits) | (sequence >> l.sequence_bits) = 0
        THEN ((floor(ms)::bigint - l.starts) / l.unit << l.time_shift) | (datacenter::bigint << l.datacenter_shift)
            | (worker::bigint << l.worker_shift) | (sequence << l.sequence_shift)
        ELSE _snowflake.refuse_to_encode(ms, datacenter, worker, sequence, l) END;
COMMENT ON FUNCTION _snowflake.encode_in(numeric, integer, integer, bigint, _snowflake.layout) IS
    'internal: the ID with these parts';

CREATE FUNCTION @extschema@.snowflake_encode(
    created_at timestamptz,
    datacenter_id integer,
    worker_id integer,
    sequence bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT numeric := _snowflake.exact_ms(created_at);
BEGIN
    RETURN _snowflake.encode_in(ms, datacenter_id, worker_id, sequence, l);
END
$$;
COMMENT ON FUNCTION
    @extschema@.snowflake_encode(timestamptz, integer, integer, bigint, @extschema@.snowflake_layout)
    IS 'the ID with these parts; the inverse of snowflake_decode';

CREATE FUNCTION _snowflake.time_by_name(id bigint, layout text) RETURNS timestamptz
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT bigint := _snowflake.ms_of(id, l);
BEGIN
    RETURN _snowflake.time_at(ms);
END
$$;
COMMENT ON FUNCTION _snowflake.time_by_name(bigint, text) IS 'internal: snowflake_time in any layout';

-- The planner does not fold the literal 'twitter', because of the domain's CHECK, but it folds a call of this function.
CREATE FUNCTION _snowflake.default_layout_argument() RETURNS @extschema@.snowflake_layout
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS $$ BEGIN RETURN 'twitter'; END $$;
COMMENT ON FUNCTION _snowflake.default_layout_argument() IS 'internal: gives layout "twitter"';

-- With a preset, a call becomes a little arithmetic in the caller's plan. The presets' numbers are repeated here,
-- because looking them up would slow the planning of every such query. IDs whose arithmetic gives NULL, such as those
-- that do not fit, take the general way. The planner would not inline a STRICT function with a CASE in it, so this one
-- is not marked so, though it too gives NULL for any NULL argument.
CREATE FUNCTION @extschema@.snowflake_time(
    id bigint, layout @extschema@.snowflake_layout DEFAULT _snowflake.default_layout_argument()
) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN coalesce(
        CASE WHEN id >= 0 THEN _snowflake.near_time_at(CASE layout COLLATE "C"
            WHEN 'twitter' THEN (id >> 22) + 1288834974657
            WHEN 'js53' THEN CASE WHEN id >> 53 = 0 THEN (id >> 12) + 1577836800000 END
            WHEN 'discord' THEN (id >> 22) + 1420070400000
            WHEN 'tsid' THEN (id >> 22) + 1577836800000
            WHEN 'sonyflake' THEN (id >> 24) * 10 + 1409529600000
            WHEN 'instagram' THEN (id >> 23) + 1314220021721
            WHEN 'mastodon' THEN CASE WHEN id >> 62 = 0 THEN id >> 16 END
            WHEN 'pgedge' THEN (id >> 22) + 1672531200000
            WHEN 'sonyflake2' THEN (id >> 24) * 10 + 1735689600000
        END) END,
        _snowflake.time_by_name(id, layout));
COMMENT ON FUNCTION @extschema@.snowflake_time(bigint, @extschema@.snowflake_layout) IS
    'the time of an ID';

CREATE FUNCTION _snowflake.first_tick_from(at timestamptz, l _snowflake.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (least(greatest(ceil(_snowflake.exact_ms(at)), l.starts), l.ends)::bigint - l.starts + l.unit - 1) / l.unit;
COMMENT ON FUNCTION _snowflake.first_tick_from(timestamptz, _snowflake.layout) IS
    'internal: the number of the first tick that is dated at or after a time';

CREATE FUNCTION _snowflake.first_id_of(tick bigint, l _snowflake.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN tick >> l.time_bits = 0 THEN tick << l.time_shift ELSE 9223372036854775807 END;
COMMENT ON FUNCTION _snowflake.first_id_of(bigint, _snowflake.layout) IS
    'internal: the first ID of a tick, or the largest bigint past the last tick';

CREATE FUNCTION @extschema@.snowflake_min_id(
    at timestamptz, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    tick CONSTANT bigint := _snowflake.first_tick_from(at, l);
BEGIN
    RETURN _snowflake.first_id_of(tick, l);
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_min_id(timestamptz, @extschema@.snowflake_layout) IS
    'the smallest ID whose time is at or after the given time';

-- The jump consistent hash of Lamping and Veach. Its random number has 64 unsigned bits, so it is kept in two
-- halves. The multiplier 2862933555777941757 is 666578663 * 2^32 - 2018463491, so that no product overflows.
CREATE FUNCTION @extschema@.snowflake_shard(id bigint, shards integer) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    high bigint := id >> 32;
    low bigint := id & 4294967295;
    product bigint;
    shard integer := 0;
    jump float8;
BEGIN
    IF id < 0 THEN
        PERFORM _snowflake.refuse_id(id, NULL);
    ELSIF shards < 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'number of shards must be positive',
            DETAIL = format('It is %s.', shards),
            HINT = 'Pass the ID first, and then how many shards there are.';
    END IF;
    LOOP
        product := low * -2018463491 + 1;
        high := ((product >> 32) + low * 666578663 + (high * -2018463491 & 4294967295)) & 4294967295;
        low := product & 4294967295;
        jump := (shard + 1) * (2147483648::float8 / ((high >> 1) + 1));
        EXIT WHEN jump >= shards;
        shard := floor(jump);
    END LOOP;
    RETURN shard;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_shard(bigint, integer) IS
    'an ID''s shard, from 0, by jump consistent hash';

CREATE FUNCTION @extschema@.snowflake_layout_info(
    layout @extschema@.snowflake_layout DEFAULT 'twitter',
    OUT datacenters bigint,
    OUT workers bigint,
    OUT ids_per_second numeric,
    OUT starts_at timestamptz,
    OUT ends_at timestamptz,
    OUT javascript_safe boolean
) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
BEGIN
    datacenters := 1::bigint << l.datacenter_bits;
    workers := 1::bigint << l.worker_bits;
    ids_per_second := div(1000::numeric * (1::bigint << l.sequence_bits), l.unit);
    starts_at := _snowflake.time_at(l.starts);
    ends_at := _snowflake.time_at(l.ends);
    javascript_safe := l.time_bits + l.time_shift <= 53;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_layout_info(@extschema@.snowflake_layout) IS
    'what a layout can hold, and for how long';

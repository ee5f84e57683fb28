-- Converting between an ID and its parts (time, datacenter, worker and sequence), and describing a layout.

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

CREATE FUNCTION @extschema@.snowflake_decode(
    id bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter',
    OUT created_at timestamptz,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT sequence bigint
) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT bigint := _snowflake.ms_of(id, l);
BEGIN
    created_at := _snowflake.time_at(ms);
    datacenter_id := id >> l.datacenter_shift & _snowflake.mask(l.datacenter_bits);
    worker_id := id >> l.worker_shift & _snowflake.mask(l.worker_bits);
    sequence := id >> l.sequence_shift & _snowflake.mask(l.sequence_bits);
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_decode(bigint, @extschema@.snowflake_layout) IS
    'the time, datacenter, worker and sequence of an ID';

CREATE FUNCTION @extschema@.snowflake_encode(
    created_at timestamptz,
    datacenter_id integer,
    worker_id integer,
    sequence bigint,
    layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT numeric := floor(_snowflake.exact_ms(created_at));
    hint CONSTANT text := 'Pass a number in that range, or another layout.';
BEGIN
    IF ms < l.starts OR ms >= l.ends THEN
        RAISE numeric_value_out_of_range USING
            MESSAGE = format('time is outside the range of layout "%s"', _snowflake.print_layout(l)),
            DETAIL = _snowflake.describe_range(l),
            HINT = 'Pass a time in that range. For the bounds of a query, use snowflake_min_id().';
    ELSIF (datacenter_id >> l.datacenter_bits) | (worker_id >> l.worker_bits)
        | (sequence >> l.sequence_bits) <> 0
    THEN
        PERFORM _snowflake.check_field(l, 'datacenter', l.datacenter_bits, datacenter_id, '22003', hint);
        PERFORM _snowflake.check_field(l, 'worker', l.worker_bits, worker_id, '22003', hint);
        PERFORM _snowflake.check_field(l, 'sequence', l.sequence_bits, sequence, '22003', hint);
    END IF;
    RETURN ((ms::bigint - l.starts) / l.unit << l.time_shift)
        | (datacenter_id::bigint << l.datacenter_shift) | (worker_id::bigint << l.worker_shift)
        | (sequence << l.sequence_shift);
END
$$;
COMMENT ON FUNCTION
    @extschema@.snowflake_encode(timestamptz, integer, integer, bigint, @extschema@.snowflake_layout)
    IS 'the ID with these parts; the inverse of snowflake_decode';

CREATE FUNCTION @extschema@.snowflake_time(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS timestamptz
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT bigint := _snowflake.ms_of(id, l);
BEGIN
    RETURN _snowflake.time_at(ms);
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_time(bigint, @extschema@.snowflake_layout) IS
    'the time of an ID';

CREATE FUNCTION @extschema@.snowflake_min_id(
    at timestamptz, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l CONSTANT _snowflake.layout := _snowflake.layout_of(layout);
    ms CONSTANT bigint := least(greatest(ceil(_snowflake.exact_ms(at)), l.starts), l.ends);
    tick CONSTANT bigint := (ms - l.starts + l.unit - 1) / l.unit;
BEGIN
    RETURN CASE WHEN tick >> l.time_bits = 0 THEN tick << l.time_shift ELSE 9223372036854775807 END;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_min_id(timestamptz, @extschema@.snowflake_layout) IS
    'the smallest ID whose time is at or after the given time';

-- The jump consistent hash of Lamping and Veach. `random` is a numeric, because the hash needs 64 unsigned bits.
CREATE FUNCTION @extschema@.snowflake_shard(id bigint, shards integer) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    random numeric := id;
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
        random := (random * 2862933555777941757 + 1) % 18446744073709551616;
        jump := (shard + 1) * (2147483648::float8 / (div(random, 8589934592)::bigint + 1));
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

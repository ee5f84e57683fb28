-- A layout's fields, the fields of the presets, and a layout's canonical text. The rules are those of
-- crates/engine/src/id/layout, and the conformance tests check that both editions give the same answers.

CREATE FUNCTION _snowflake.refuse_layout(message text, detail text, hint text DEFAULT NULL)
    RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE invalid_text_representation USING MESSAGE = message, DETAIL = detail,
        HINT = coalesce(hint, 'Write the fields from high bits to low, as in '
            '''time=41 datacenter=5 worker=5 sequence=12 unit=1ms epoch=2020-01-01''.');
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_layout(text, text, text) IS
    'internal: raises the error for text that is no layout';

CREATE FUNCTION _snowflake.excerpt(typed text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN length(left(typed, 81)) > 80 THEN left(typed, 80) || '...' ELSE typed END;
COMMENT ON FUNCTION _snowflake.excerpt(text) IS 'internal: the start of a text, to quote in an error';

-- Builds and checks a layout. `fields` and `bits` list the fields that follow the time, from the high bits to the low.
CREATE FUNCTION _snowflake.new_layout(
    time_bits integer, fields text[], bits integer[], unit bigint, starts bigint
) RETURNS _snowflake.layout
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    l _snowflake.layout := ROW(time_bits, 0, 0, 0, 0, 0, 0, 0, unit, starts, NULL);
BEGIN
    FOR i IN REVERSE cardinality(fields) .. 1 LOOP
        CONTINUE WHEN bits[i] = 0;
        IF fields[i] = 'sequence' THEN
            l.sequence_bits := bits[i];
            l.sequence_shift := l.time_shift;
        ELSIF fields[i] = 'worker' THEN
            l.worker_bits := bits[i];
            l.worker_shift := l.time_shift;
        ELSE
            l.datacenter_bits := bits[i];
            l.datacenter_shift := l.time_shift;
        END IF;
        l.time_shift := l.time_shift + bits[i];
    END LOOP;

    IF time_bits + l.time_shift > 63 THEN
        PERFORM _snowflake.refuse_layout('layout has too many bits',
            format('The fields total %s bits; a bigint has 63 beside its sign.',
                time_bits + l.time_shift),
            CASE WHEN time_bits + l.time_shift = 64 AND time_bits > 1
                THEN format('Write time=%s. The top bit of the time is the sign of a bigint, and '
                    'leaving it out changes no ID''s date.', time_bits - 1)
                ELSE 'Give a field fewer bits.' END);
    ELSIF time_bits = 0 THEN
        PERFORM _snowflake.refuse_layout('layout has no time bits',
            'IDs sort by time because it takes their highest bits.');
    ELSIF greatest(l.datacenter_bits, l.worker_bits) > 31 THEN
        PERFORM _snowflake.refuse_layout(
            format('layout has too many %s bits',
                CASE WHEN l.worker_bits > 31 THEN 'worker' ELSE 'datacenter' END),
            format('It has %s; the limit is 31.', greatest(l.datacenter_bits, l.worker_bits)),
            'Give a field fewer bits.');
    ELSIF starts < 0 THEN
        PERFORM _snowflake.refuse_layout('epoch of layout is before 1970',
            format('The epoch is %s.', _snowflake.iso_time(starts)), 'Choose a later epoch.');
    ELSIF time_bits > 53 OR starts + unit::numeric * (1::bigint << time_bits) > 9224318015999999 THEN
        PERFORM _snowflake.refuse_layout('layout ends after the last timestamptz',
            format('From its epoch, %s time bits of %sms pass the year 294276.', time_bits, unit),
            'Use fewer time bits, or a shorter unit.');
    END IF;
    l.ends := starts + (unit << time_bits);
    RETURN l;
END
$$;
COMMENT ON FUNCTION _snowflake.new_layout(integer, text[], integer[], bigint, bigint) IS
    'internal: a checked layout from its parts';

-- The layouts are in the order of preset_names(). Stored IDs depend on these numbers, so none may ever change. PL/pgSQL
-- works the array out once for each connection, where an inlined body would be worked out again for each plan.
CREATE FUNCTION _snowflake.presets() RETURNS _snowflake.layout[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY[
        _snowflake.new_layout(41, '{datacenter,worker,sequence}', '{5,5,12}', 1, 1288834974657),
        _snowflake.new_layout(41, '{datacenter,worker,sequence}', '{5,5,12}', 1, 1420070400000),
        _snowflake.new_layout(40, '{worker,sequence}', '{13,10}', 1, 1314220021721),
        _snowflake.new_layout(39, '{sequence,worker}', '{8,16}', 10, 1409529600000),
        _snowflake.new_layout(47, '{sequence}', '{16}', 1, 0),
        _snowflake.new_layout(41, '{worker,sequence}', '{10,12}', 1, 1672531200000),
        _snowflake.new_layout(41, '{worker,sequence}', '{5,7}', 1, 1577836800000),
        _snowflake.new_layout(31, '{sequence}', '{32}', 1000, 1640995200000),
        _snowflake.new_layout(41, '{worker,sequence}', '{10,12}', 1, 1577836800000),
        _snowflake.new_layout(39, '{sequence,worker}', '{8,16}', 10, 1735689600000)
    ];
END
$$;
COMMENT ON FUNCTION _snowflake.presets() IS 'internal: the fields of all presets';

CREATE FUNCTION _snowflake.preset(name text) RETURNS _snowflake.layout
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (_snowflake.presets())[array_position(_snowflake.preset_names(), name COLLATE "C")];
COMMENT ON FUNCTION _snowflake.preset(text) IS 'internal: the layout that has this name, or NULL';

CREATE FUNCTION _snowflake.print_layout(l _snowflake.layout, spelled_out boolean DEFAULT false)
    RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
    epoch CONSTANT text := _snowflake.iso_time(l.starts);
BEGIN
    -- Only the first eight presets print as their names. The later ones printed as their fields before they had names,
    -- and a tool that compares a column's default with a model would take a new spelling for a change.
    FOREACH name IN ARRAY (_snowflake.preset_names())[:8] LOOP
        IF NOT spelled_out AND _snowflake.preset(name) = l THEN
            RETURN name;
        END IF;
    END LOOP;
    RETURN format('time=%s %s unit=%s epoch=%s', l.time_bits,
        (SELECT string_agg(field || '=' || bits, ' ' ORDER BY shift DESC, bits DESC)
         FROM (VALUES ('datacenter', l.datacenter_bits, l.datacenter_shift),
             ('worker', l.worker_bits, l.worker_shift),
             ('sequence', l.sequence_bits, l.sequence_shift)) AS fields (field, bits, shift)
         WHERE bits > 0 OR field = 'sequence'),
        CASE l.unit WHEN 1000 THEN '1s' ELSE l.unit || 'ms' END,
        CASE WHEN right(epoch, 1) = 'Z' THEN replace(epoch, 'T00:00:00Z', '') ELSE epoch || 'ms' END);
END
$$;
COMMENT ON FUNCTION _snowflake.print_layout(_snowflake.layout, boolean) IS
    'internal: the canonical text of a layout''s fields';

CREATE FUNCTION _snowflake.describe_range(l _snowflake.layout) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN format('The layout starts at %s and ends at %s.',
        _snowflake.iso_time(l.starts), _snowflake.iso_time(l.ends));
COMMENT ON FUNCTION _snowflake.describe_range(_snowflake.layout) IS
    'internal: a sentence for an error''s detail';

CREATE FUNCTION _snowflake.mask(bits integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ~((-1)::bigint << bits);
COMMENT ON FUNCTION _snowflake.mask(integer) IS 'internal: the largest number that these bits hold';

CREATE FUNCTION _snowflake.check_field(
    l _snowflake.layout, field text, bits integer, number bigint, code text, hint text
) RETURNS void
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF number >> bits <> 0 THEN
        RAISE USING ERRCODE = code, HINT = hint,
            MESSAGE = format('%s %s does not fit layout "%s"',
                field, number, _snowflake.print_layout(l)),
            DETAIL = format('The layout has %s %s bits, which hold 0 to %s.',
                bits, split_part(field, ' ', 1), _snowflake.mask(bits));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_field(_snowflake.layout, text, integer, bigint, text, text) IS
    'internal: raises an error with this code unless a number fits its field';

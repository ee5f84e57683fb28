-- Parses a layout's unit and epoch, from text that is already in lower case. It refuses what is ambiguous, because a
-- misread epoch would misdate every ID for good. PostgreSQL's own casts would guess, and depend on settings.

CREATE FUNCTION _snowflake.parse_unit(value text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    part text[];
    ms numeric;
BEGIN
    IF value = '1ms' THEN
        RETURN 1;
    END IF;
    part := regexp_match(regexp_replace(value, '^([+]?)pt([0-9.]+s)$', E'\\1\\2'),
        '^[+]?([0-9]+(?:[.][0-9]{1,9})?)[[:space:]]*([a-z]+)$');
    ms := part[1]::numeric * CASE
        WHEN part[2] ~ '^(s|secs?|seconds?)$' THEN 1000
        WHEN part[2] ~ '^(ms|msecs?|millis?|milliseconds?)$' THEN 1
        WHEN part[2] ~ '^(us|usecs?|micros?|microseconds?)$' THEN 0.001
        WHEN part[2] ~ '^(ns|nsecs?|nanos?|nanoseconds?)$' THEN 0.000001
    END;
    IF (ms BETWEEN 1 AND 1000 AND ms = floor(ms)) IS NOT TRUE THEN
        PERFORM _snowflake.refuse_layout(
            format('invalid unit "%s" in layout', _snowflake.excerpt(value)),
            'The unit is whole milliseconds, from 1ms to 1s, with no comma.',
            'Write it as unit=1ms, unit=10ms or unit=1s.');
    END IF;
    RETURN ms;
END
$$;
COMMENT ON FUNCTION _snowflake.parse_unit(text) IS 'internal: a layout''s unit in milliseconds';

-- Says what else an epoch that is a bare number may mean, such as a year (2020), a date (20200131) or Unix seconds
-- (1580428800). Read as Unix milliseconds, these numbers fall before 1977 or after 2590, which is hardly intended.
CREATE FUNCTION _snowflake.other_reading(number bigint) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN number BETWEEN 1970 AND 2199 THEN 'a year or Unix milliseconds'
        WHEN number / 100 BETWEEN 1970 AND 2199 OR number / 10000 BETWEEN 1970 AND 2199
            OR number / 100000000 BETWEEN 1970 AND 2199 OR number / 10000000000 BETWEEN 1970 AND 2199
            OR number BETWEEN 1000000 AND 31129999 AND number % 10000 BETWEEN 1970 AND 2199
            THEN 'a date or Unix milliseconds'
        WHEN number BETWEEN 300000000 AND 2199999999 THEN 'Unix seconds or milliseconds'
        WHEN number BETWEEN 300000000000000 AND 2199999999999999
            THEN 'Unix microseconds or milliseconds'
        WHEN number >= 300000000000000000 THEN 'Unix nanoseconds or milliseconds'
    END;
COMMENT ON FUNCTION _snowflake.other_reading(bigint) IS
    'internal: what else an epoch that is a bare number could mean, or NULL';

-- Parses 12, 12:30, 12:30:45.678 or 123045: two digits a field, colons optional. A leap second (60) counts as 59.
CREATE FUNCTION _snowflake.parse_clock(value text, last_hour integer) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits CONSTANT text := rpad(translate(value, ':.,', ''), 15, '0');
BEGIN
    IF value !~ '^[0-9]{2}(:[0-5][0-9](:([0-5][0-9]|60)([.,][0-9]{1,3}0{0,6})?)?'
        '|[0-5][0-9](([0-5][0-9]|60)([.,][0-9]{1,3}0{0,6})?)?)?$'
    THEN
        RETURN NULL;
    END IF;
    RETURN CASE WHEN left(digits, 2)::integer <= last_hour THEN
        left(digits, 2)::integer * 3600000 + substr(digits, 3, 2)::integer * 60000
        + least(substr(digits, 5, 2)::integer, 59) * 1000 + substr(digits, 7, 3)::integer END;
END
$$;
COMMENT ON FUNCTION _snowflake.parse_clock(text, integer) IS
    'internal: a time of day or an offset in milliseconds, or NULL';

CREATE FUNCTION _snowflake.parse_time_of_day(value text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    part text[];
BEGIN
    IF value ~ '^[t,[:space:]]*(utc|gmt|z)?$' THEN
        RETURN 0;
    END IF;
    part := regexp_match(value, '^[t,[:space:]]+([0-9][0-9:.,]*)'
        '(?:z|[[:space:]]+(?:utc|gmt|z)|[[:space:]]*([+-])([0-9:]+))?$');
    RETURN _snowflake.parse_clock(regexp_replace(part[1], '^(?=[0-9]:)', '0'), 23)
        - CASE WHEN part[2] IS NULL THEN 0
            WHEN part[3] !~ '60$' THEN (part[2] || '1')::integer * _snowflake.parse_clock(part[3], 25)
        END;
END
$$;
COMMENT ON FUNCTION _snowflake.parse_time_of_day(text) IS
    'internal: what follows a date, in milliseconds from its midnight in UTC, or NULL';

CREATE FUNCTION _snowflake.parse_epoch(value text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hint CONSTANT text :=
        'Write it as epoch=2020-01-31, epoch=2020-01-31T12:00:00Z or epoch=1580428800000.';
    day_text text;
    part integer[];
    day date;
    ms numeric;
    reading text;
BEGIN
    IF value ~ '^[+-]?[0-9]+(?:[,_][0-9]{3})*(?:[[:space:]]*ms)?$' THEN
        ms := translate(rtrim(value, 'ms'), ',_', '')::numeric;
        IF abs(ms) > 9223372036854775807 THEN
            ms := NULL;
        ELSIF right(value, 2) <> 'ms' THEN
            reading := _snowflake.other_reading(ms::bigint);
        END IF;
    ELSE
        day_text := left(value, length(value) - length(ltrim(value, '0123456789-/.')));
        IF day_text ~ '^[0-9]{4}[-/.][0-9][0-9]?[-/.][0-9][0-9]?$' THEN
            part := string_to_array(translate(day_text, '/.', '--'), '-');
        ELSIF day_text ~ '^[0-9]{8}$' THEN
            part := ARRAY[left(day_text, 4), substr(day_text, 5, 2), right(day_text, 2)];
        ELSIF day_text ~ '^[0-9]{1,2}([-/.][0-9]*){2}$' THEN
            reading := 'day first or month first';
        END IF;
        IF part[1] > 0 AND part[2] BETWEEN 1 AND 12 THEN
            day := make_date(part[1], part[2], 1) + (part[3] - 1);
            ms := CASE WHEN date_part('day', day) = part[3] AND date_part('month', day) = part[2]
                THEN (day - date '1970-01-01') * 86400000::bigint END;
        END IF;
        IF day_text <> value THEN
            ms := ms + _snowflake.parse_time_of_day(substr(value, length(day_text) + 1));
        END IF;
    END IF;

    IF reading IS NOT NULL THEN
        PERFORM _snowflake.refuse_layout(
            format('ambiguous epoch "%s" in layout', _snowflake.excerpt(value)),
            format('It could be read as %s.', reading), hint);
    ELSIF ms IS NULL THEN
        PERFORM _snowflake.refuse_layout(
            format('invalid epoch "%s" in layout', _snowflake.excerpt(value)),
            'The epoch is an ISO 8601 date or time in whole milliseconds, or Unix milliseconds.', hint);
    END IF;
    RETURN ms;
END
$$;
COMMENT ON FUNCTION _snowflake.parse_epoch(text) IS 'internal: a layout''s epoch in Unix milliseconds';

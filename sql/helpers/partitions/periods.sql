-- Which calendar partitions a table has and lacks. Periods are in UTC, so callers in all time zones agree on bounds.

CREATE FUNCTION _snowflake.period(every text, OUT unit text, OUT length interval, OUT label text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    word CONSTANT text := regexp_replace(lower(btrim(every) COLLATE "C"), '^1 *|s$', '', 'g');
    span interval;
BEGIN
    BEGIN
        span := every::interval;
    EXCEPTION WHEN data_exception THEN
        span := NULL;
    END;
    -- Lengths are compared as text, because as intervals '30 days' equals '1 month'. Only a day or a week may also
    -- match as an interval, such as '24 hours'.
    SELECT p.unit, p.length, p.label INTO unit, length, label
    FROM (VALUES
        ('hour', 'hourly', interval '1 hour', 'YYYY_MM_DD_HH24'),
        ('day', 'daily', '1 day', 'YYYY_MM_DD'),
        ('week', 'weekly', '7 days', 'IYYY_"w"IW'),
        ('month', 'monthly', '1 month', 'YYYY_MM'),
        ('quarter', 'quarterly', '3 months', 'YYYY_"q"Q'),
        ('year', 'yearly', '1 year', 'YYYY')
    ) AS p (unit, adverb, length, label)
    WHERE word IN (p.unit, p.adverb) OR span::text = p.length::text
        OR (p.unit IN ('day', 'week') AND span = p.length);
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a calendar period', left(every, 80)),
            DETAIL = 'A partition covers one hour, day, week, month, quarter or year.',
            HINT = 'Pass one of those words, such as every => ''month''.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.period IS
    'internal: a period''s unit for date_trunc, its length, and the pattern of its name';

CREATE FUNCTION _snowflake.partition_key(parent regclass) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := (
        SELECT a.attname
        FROM pg_partitioned_table p
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.partrelid, p.partattrs[0])
        JOIN pg_opclass o ON o.oid = p.partclass[0]
        WHERE p.partrelid = parent AND p.partstrat = 'r' AND p.partnatts = 1
            AND o.opcintype = 'bigint'::regtype
    );
BEGIN
    IF key IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not partitioned by range of one bigint column', parent),
            DETAIL = coalesce('It is partitioned by ' || pg_get_partkeydef(parent) || '.',
                'It is not a partitioned table.'),
            HINT = 'Create the table with PARTITION BY RANGE (id), where id holds the IDs.';
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION _snowflake.partition_key IS
    'internal: the ID column that a table is partitioned by';

CREATE FUNCTION _snowflake.partitions(parent regclass)
    RETURNS TABLE (child regclass, ids int8range, is_detaching boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid, int8range(bound[1]::bigint, bound[2]::bigint), i.inhdetachpending
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid,
    -- The pattern has no backslash, whose meaning depends on standard_conforming_strings.
    regexp_match(pg_get_expr(c.relpartbound, 0),
        'FROM [(](?:MINVALUE|''?(-?[0-9]+)''?)[)] TO [(](?:MAXVALUE|''?(-?[0-9]+)''?)[)]') AS bound
    WHERE i.inhparent = parent AND bound IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.partitions IS 'internal: a table''s partitions but the default one';

-- Lists the ranges of IDs that lack a partition. A partition that is being detached still covers its range here,
-- because PostgreSQL lets no other partition take that range until the detach has ended.
CREATE FUNCTION _snowflake.missing_partitions(
    parent regclass, every text, layout @extschema@.snowflake_layout, first_time timestamptz,
    last_time timestamptz
) RETURNS TABLE (label text, ids int8range)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    period CONSTANT record := _snowflake.period(every);
    past_the_end CONSTANT bigint := _snowflake.min_id(timestamptz 'infinity', layout);
    lifetime CONSTANT record := _snowflake.layout_info(layout);
    covered CONSTANT int8multirange :=
        (SELECT coalesce(range_agg(p.ids), '{}') FROM _snowflake.partitions(parent) p);
BEGIN
    RETURN QUERY
    SELECT to_char(start, period.label), piece
    FROM generate_series(date_trunc(period.unit, greatest(first_time, lifetime.starts_at)),
        least(last_time, lifetime.ends_at), period.length) AS start,
    _snowflake.min_id(start, layout) AS first_id,
    _snowflake.min_id(start + period.length, layout) AS next_id,
    unnest(multirange(int8range(first_id, nullif(next_id, past_the_end))) - covered) AS piece
    WHERE first_id < past_the_end;
END
$$;
COMMENT ON FUNCTION _snowflake.missing_partitions IS
    'internal: the periods, or parts of periods, between two times that have no partition';

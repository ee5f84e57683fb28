-- Partitions for a span that the caller names, such as the years of an import.

CREATE PROCEDURE _snowflake.create_partitions(
    table_name regclass, every text, from_time timestamptz, to_time timestamptz,
    layout @extschema@.snowflake_layout, path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    most_at_once CONSTANT integer := _snowflake.most_new_partitions();
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    period CONSTANT record := _snowflake.period(every);
    lifetime record;
    labels text[];
    ranges int8range[];
BEGIN
    IF table_name IS NULL
        OR (isfinite(from_time) AND isfinite(to_time) AND from_time <= to_time) IS NOT TRUE
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a table and a span of time are required',
            DETAIL = format('table_name is %L, from_time is %L, and to_time is %L.',
                table_name, from_time, to_time),
            HINT = 'Name a table, and pass two finite times, the earlier one first.';
    END IF;
    layout := _snowflake.lock_partitioned(table_name, layout);
    lifetime := _snowflake.layout_info(layout);
    IF to_time < lifetime.starts_at OR from_time >= lifetime.ends_at THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the span is outside the range of layout "%s"',
                _snowflake.layout_text(layout)),
            DETAIL = format('It runs from %s to %s. The layout starts at %s and ends at %s.',
                from_time, to_time, lifetime.starts_at, lifetime.ends_at),
            HINT = 'Pass times that the table''s IDs can carry.';
    END IF;

    from_time := date_trunc(period.unit, greatest(from_time, lifetime.starts_at));
    to_time := least(to_time, lifetime.ends_at);
    IF from_time + most_at_once * period.length <= to_time THEN
        RAISE program_limit_exceeded USING
            MESSAGE = 'too many periods in the span',
            DETAIL = format('One call covers at most %s, which here reach from %s to %s.',
                most_at_once, from_time, from_time + most_at_once * period.length),
            HINT = 'Pass a longer period, or cover the span in several transactions.';
    END IF;
    SELECT array_agg(label ORDER BY ids), array_agg(ids ORDER BY ids) INTO labels, ranges
    FROM _snowflake.missing_partitions(table_name, every, layout, from_time, to_time);

    PERFORM set_config('lock_timeout', _snowflake.lock_timeout(NULL), true);
    BEGIN
        CALL _snowflake.add_partitions(
            table_name, labels, ranges, _snowflake.model_partitions(table_name, ranges), path);
    EXCEPTION WHEN check_violation THEN
        CALL _snowflake.report_default_rows(table_name, ranges);
    END;
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;
COMMENT ON PROCEDURE _snowflake.create_partitions IS 'internal: snowflake_create_partitions itself';

-- Keeping partitions ahead of the clock, and detaching those that have expired.

CREATE FUNCTION _snowflake.gap_start(
    parent regclass, layout @extschema@.snowflake_layout, current_start timestamptz
) RETURNS timestamptz
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    current_id CONSTANT bigint := _snowflake.min_id(current_start, layout);
    -- A partition that ends at or below this bound is ignored, as it holds keys from a sequence. Those often end at
    -- 2^31 or 2^32, which in most layouts starts a tick, and so would pass for a bound made from a time.
    last_counted CONSTANT bigint := greatest(_snowflake.counter_limit(layout), 1::bigint << 32);
    is_covered boolean;
    newest_end bigint;
    ended_at timestamptz;
BEGIN
    SELECT bool_or(ids @> current_id),
        max(upper(ids)) FILTER (WHERE upper(ids) > last_counted AND upper(ids) <= current_id)
    INTO is_covered, newest_end
    FROM _snowflake.partitions(parent);
    ended_at := _snowflake.time_of(newest_end, layout);

    -- If calls were missed, the gap starts where the newest past partition ends. But no call was missed if the current
    -- period has a partition: older ones then hold imported history. And a bound in the middle of a tick was not
    -- computed from a time, so it marks no gap.
    IF NOT is_covered AND _snowflake.min_id(ended_at, layout) = newest_end THEN
        RETURN ended_at;
    END IF;
    RETURN current_start;
END
$$;
COMMENT ON FUNCTION _snowflake.gap_start IS
    'internal: since when a table has lacked partitions, or else the start of the current period';

CREATE PROCEDURE _snowflake.maintain_partitions(
    table_name regclass, every text, ahead integer, keep interval, layout @extschema@.snowflake_layout,
    path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    most_at_once CONSTANT integer := _snowflake.most_new_partitions();
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    period record;
    lifetime record;
    at timestamptz;
    labels text[];
    ranges int8range[];
    models regclass[];
    first_kept bigint;
BEGIN
    IF table_name IS NULL OR ahead IS NULL OR ahead < 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a table and a number of periods ahead are required',
            DETAIL = format('table_name is %L, and ahead is %L.', table_name, ahead),
            HINT = 'Name a table. For the current period alone, pass ahead => 0.';
    ELSIF ahead >= most_at_once THEN
        RAISE program_limit_exceeded USING
            MESSAGE = 'too many periods ahead',
            DETAIL = format('ahead is %s, and must be below %s.', ahead, most_at_once),
            HINT = 'Pass a smaller ahead, or a longer period.';
    ELSIF keep < '1 hour' AND keep <> '0' THEN
        -- keep => '12' means twelve seconds, and would detach every past partition.
        RAISE invalid_parameter_value USING
            MESSAGE = 'keep must be at least an hour, or 0',
            DETAIL = format('keep is %s. It is an interval, and does not count periods.', keep),
            HINT = 'Give it a unit, such as keep => ''12 months''.';
    ELSIF keep > '5000 years' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'keep must be at most 5000 years',
            DETAIL = format('keep is %s.', keep),
            HINT = 'To keep every partition, leave out keep.';
    END IF;
    period := _snowflake.period(every);
    layout := _snowflake.lock_partitioned(table_name, layout);
    at := _snowflake.now();
    lifetime := _snowflake.layout_info(layout);
    IF at < lifetime.starts_at OR at >= lifetime.ends_at THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('the clock is outside the range of layout "%s"',
                _snowflake.layout_text(layout)),
            DETAIL = format('It is %s. The layout starts at %s and ends at %s.',
                at, lifetime.starts_at, lifetime.ends_at),
            HINT = 'Check the server''s clock and the layout''s epoch.';
    END IF;

    -- Detach nothing while the script from default_rows.sql runs, which shows in its table snowflake_moved. That script
    -- has dropped the foreign keys, so nothing would protect a partition that rows still refer to.
    IF keep IS NOT NULL AND to_regclass('pg_temp.snowflake_moved') IS NULL THEN
        first_kept := _snowflake.min_id(least(at, _snowflake.expiry_time()) - keep, layout);
    END IF;
    SELECT array_agg(label ORDER BY ids), array_agg(ids ORDER BY ids) INTO labels, ranges
    FROM _snowflake.missing_partitions(table_name, every, layout,
        greatest(_snowflake.gap_start(table_name, layout, date_trunc(period.unit, at)), at - keep),
        date_trunc(period.unit, at) + ahead * period.length)
    -- Leave out partitions that have already expired, because the next call would only detach them.
    WHERE (upper(ids) <= first_kept) IS NOT TRUE;
    IF cardinality(ranges) > most_at_once THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many partitions of %s are missing', table_name),
            DETAIL = format('%s are missing, from %s on. One call creates at most %s.',
                cardinality(ranges), labels[1], most_at_once),
            HINT = 'Call once with a longer period to cover the gap, or pass a shorter keep.';
    END IF;

    -- Choose the partitions to copy settings from before detaching, since only an expired one may have the settings.
    models := _snowflake.model_partitions(table_name, ranges);

    -- Other queries may queue behind the locks that the next steps wait for, so limit those waits.
    PERFORM set_config('lock_timeout', _snowflake.lock_timeout(NULL), true);
    -- Detach before adding. Detaching locks the table, and attaching locks the default partition. Queries lock the
    -- table first and its partitions second, so the other order could deadlock.
    BEGIN
        CALL _snowflake.follow_row_security(table_name, path);
        CALL _snowflake.detach_partitions(table_name, first_kept, layout, path);
        CALL _snowflake.add_partitions(table_name, labels, ranges, models, path);
    EXCEPTION WHEN check_violation THEN
        -- ATTACH found rows of a new range in the default partition. The error is built out here, after the three calls
        -- are rolled back, because the script in its hint must fit the table as the user will find it.
        CALL _snowflake.report_default_rows(table_name, ranges);
    END;
    CALL _snowflake.report_open_partitions(table_name);
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;
COMMENT ON PROCEDURE _snowflake.maintain_partitions IS
    'internal: snowflake_maintain_partitions itself';

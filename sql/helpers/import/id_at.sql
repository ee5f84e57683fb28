-- The body of snowflake_id_at, which gives keys to imported rows of the past. See also the other files here.

-- Times in the last minute are refused, because a generator may still issue IDs for them: its clock may step back by
-- max_lead, which is at most a minute. The minute also allows for slow clocks and for inserts under way.
CREATE FUNCTION _snowflake.latest_past() RETURNS timestamptz
    LANGUAGE sql
    RETURN _snowflake.now() - interval '1 minute';
COMMENT ON FUNCTION _snowflake.latest_past IS 'internal: the latest time that an imported row may have';

CREATE FUNCTION _snowflake.check_past(at timestamptz, layout @extschema@.snowflake_layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lifetime CONSTANT record := _snowflake.layout_info(layout);
    latest CONSTANT timestamptz := _snowflake.latest_past();
BEGIN
    IF at < lifetime.starts_at OR (at >= lifetime.ends_at AND at <= latest) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time %s is %s of layout "%s"', at,
                CASE WHEN at < lifetime.starts_at THEN 'before the epoch' ELSE 'past the end' END,
                _snowflake.layout_text(layout)),
            DETAIL = format('The layout starts at %s and ends at %s.',
                lifetime.starts_at, lifetime.ends_at),
            HINT = 'Correct the time, or give the table a layout that holds it.';
    ELSIF at > latest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time %s is not far enough in the past', at),
            DETAIL = format('A generator could still issue IDs dated after %s.', latest),
            HINT = 'Give rows from the last minute the column''s default, or import them later.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_past IS
    'internal: refuses a time that no ID can carry, or that a generator could still reach';

-- The slow path of snowflake_id_at. Generic plans are forced, or some statements would be planned again for every row.
CREATE FUNCTION _snowflake.draw_past_id(table_name regclass, at timestamptz, path text)
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    import_setting CONSTANT text := '_snowflake.import_' || table_name::oid;
    import _snowflake.import := _snowflake.setting(import_setting)::_snowflake.import;
    tick bigint;
    millisecond bigint;
    held text;
    run _snowflake.free_run;
    free record;
BEGIN
    IF import.key IS NULL THEN
        import := _snowflake.new_import(table_name);
    END IF;
    PERFORM _snowflake.check_past(at, import.layout);
    tick := _snowflake.tick_at(at, import.layout);
    millisecond := _snowflake.millisecond(_snowflake.time_of(tick, import.layout));

    held := _snowflake.setting(_snowflake.run_setting(millisecond));
    IF _snowflake.is_run_of(held, table_name, millisecond)
        OR held IS NULL AND _snowflake.setting('_snowflake.has_surveyed') IS NULL
    THEN
        run := _snowflake.read_run(held);
    ELSIF _snowflake.gets_run_table() THEN
        run := _snowflake.read_run(_snowflake.swap_run(held, table_name, millisecond));
    ELSIF held IS NULL THEN
        -- Another role's survey may have drawn one ID of this tick without using the setting. Pass over that ID.
        run.last_drawn := tick + lower(import.stretches[1]);
    ELSE
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'another role has imported many different times in this transaction',
            DETAIL = 'The keys that it has drawn are in its temporary table snowflake_id_at_runs.',
            HINT = 'Import as one role in each transaction.';
    END IF;

    IF run.tag = _snowflake.run_tag(table_name, millisecond) AND run.last_drawn < run.last_free THEN
        run.last_drawn := run.last_drawn + 1;
    ELSE
        run.stretch := coalesce(run.stretch, 1);
        LOOP
            IF run.stretch > cardinality(import.stretches) THEN
                import.stretches := import.stretches || _snowflake.lock_lane(import, tick, path);
                PERFORM set_config(import_setting, import::text, true);
            END IF;
            -- This query runs after the lane's lock was granted, so it sees all rows that the last holder wrote.
            free := _snowflake.first_free_ids(import,
                greatest(run.last_drawn + 1, tick + lower(import.stretches[run.stretch])),
                tick + (upper(import.stretches[run.stretch]) - 1), path);
            EXIT WHEN free.first_id <= free.last_id;
            run.stretch := run.stretch + 1;
            run.last_drawn := NULL;
        END LOOP;
        run.last_drawn := free.first_id;
        run.last_free := free.last_id;
    END IF;
    PERFORM set_config(_snowflake.run_setting(millisecond), _snowflake.run_text(
        run.last_drawn, _snowflake.run_tag(table_name, millisecond), run.last_free, table_name, millisecond,
        run.stretch, coalesce(run.turn, 0), run.saved), true);
    PERFORM _snowflake.count_look(import, millisecond, path);
    RETURN run.last_drawn;
END
$$;
COMMENT ON FUNCTION _snowflake.draw_past_id IS
    'internal: snowflake_id_at, where the time''s setting holds no run to draw from';

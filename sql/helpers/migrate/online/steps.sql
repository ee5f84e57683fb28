-- Running one step of an online migration.

CREATE FUNCTION _snowflake.do_locked(r _snowflake.runner) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    s CONSTANT _snowflake.online_step := r.step;
    c CONSTANT _snowflake.copy := s.c;
    path CONSTANT text := r.caller_path;
    stamp text;
    are_equal boolean;
BEGIN
    PERFORM _snowflake.hold(r);
    -- The table may have been altered since the round began, or while this step waited for its lock.
    IF c.name IS NOT NULL AND (CASE s.action
        WHEN 'create' THEN EXISTS (
            SELECT FROM unnest(c.changes) WHERE col IS DISTINCT FROM _snowflake.column_of(c.table_id, (col).name))
            OR NOT EXISTS (SELECT FROM pg_class WHERE (oid, relnamespace) = (c.table_id, c.home))
        ELSE NOT EXISTS (SELECT FROM _snowflake.migration_tables
            WHERE (name, fingerprint) = (c.name, _snowflake.fingerprint(c)))
    END) THEN
        RETURN 'replan';
    END IF;

    CASE s.action
    WHEN 'drop', 'drop map' THEN
        RETURN CASE WHEN _snowflake.drop_parts(s.member, s.action = 'drop map', path) THEN 'next' ELSE 'replan' END;
    WHEN 'create map' THEN
        PERFORM _snowflake.create_map(s.mv, path);
    WHEN 'create' THEN
        PERFORM _snowflake.create_copy(c, path);
    WHEN 'fill map' THEN
        PERFORM _snowflake.date_keys(s.mv, (s.mv).r.table_id::text, path);
    WHEN 'watch' THEN
        PERFORM _snowflake.write_follower(c, false, path);
    WHEN 'date' THEN
        PERFORM _snowflake.date_keys(s.mv, 'ONLY ' || c.table_id, path);
        UPDATE _snowflake.migration_tables SET stage = 'dated' WHERE name = c.name;
    WHEN 'copy' THEN
        RETURN CASE WHEN _snowflake.copy_batch(c, r.batch_rows, path) THEN 'next' ELSE 'again' END;
    WHEN 'index' THEN
        PERFORM _snowflake.run_ddl(r.action, s.statements, true, path);
        UPDATE _snowflake.migration_tables SET indexes_done = indexes_done + 1 WHERE name = c.name;
    WHEN 'settle' THEN
        PERFORM _snowflake.run_ddl(
            r.action, array_remove(_snowflake.settle_sql(c) || _snowflake.attach_sql(c), NULL), true, path);
        UPDATE _snowflake.migration_tables SET stage = 'indexed' WHERE name = c.name;
    WHEN 'pair', 'validate' THEN
        PERFORM _snowflake.run_ddl(r.action, s.statements, true, path);
    WHEN 'replay' THEN
        IF _snowflake.log_entries(c, 1) > 0 THEN
            RETURN CASE WHEN _snowflake.replay(c, path) > 200 AND r.turns < 20 THEN 'again' ELSE 'next' END;
        END IF;
    WHEN 'mirror' THEN
        RETURN CASE WHEN _snowflake.start_mirror(c, path) THEN 'next' ELSE 'replan' END;
    WHEN 'stop mirror' THEN
        PERFORM _snowflake.write_follower(c, false, path);
        UPDATE _snowflake.migration_tables SET stage = 'indexed' WHERE name = c.name;
    WHEN 'compare' THEN
        PERFORM _snowflake.load_indexes(id, path) FROM unnest((_snowflake.parts_of(c))[:2]) AS id;
        stamp := _snowflake.catalog_stamp(c);
        are_equal := _snowflake.rows_are_equal(c);
        UPDATE _snowflake.migration_tables
        SET compared_at = CASE WHEN are_equal THEN stamp END,
            fingerprint = CASE WHEN are_equal IS NOT FALSE THEN fingerprint END
        WHERE name = c.name;
        RETURN CASE WHEN NOT are_equal THEN 'unequal' ELSE 'next' END;
    WHEN 'orphans' THEN
        PERFORM _snowflake.require_no_orphans(s.mv, path);
    WHEN 'swap' THEN
        RETURN CASE WHEN _snowflake.run_swap(s.swap, r.action, path) THEN 'swapped' ELSE 'replan' END;
    WHEN 'leftover' THEN
        PERFORM _snowflake.do_leftover(s.leftover, s.relations[1], path);
    WHEN 'forget' THEN
        DELETE FROM _snowflake.migrations WHERE name = r.migration;
        RETURN 'end';
    END CASE;
    RETURN 'next';
END
$$;
COMMENT ON FUNCTION _snowflake.do_locked IS 'internal: one transaction of a step, whose relations are locked';

CREATE FUNCTION _snowflake.outwait_snapshots(INOUT r _snowflake.runner)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holders text;
BEGIN
    SELECT array_agg(id), string_agg(holder, ', ') INTO r.older_snapshots, holders
    FROM _snowflake.older_snapshots((
        SELECT mirrored_in FROM _snowflake.migration_tables
        WHERE migration = r.migration AND stage = 'mirrored' ORDER BY 1 DESC LIMIT 1), r.older_snapshots);
    r.outcome := CASE WHEN holders IS NULL THEN 'next' ELSE 'again' END;
    IF holders IS NULL THEN
        RETURN;
    ELSIF clock_timestamp() >= r.step_began + r.timeout::interval THEN
        RAISE lock_not_available USING
            MESSAGE = format('cannot %s: an older transaction has not ended', r.action),
            DETAIL = format('It would see an incomplete table after the swap. The wait of %s was for %s.',
                r.timeout, holders),
            HINT = 'Run the plan again when it has ended.';
    ELSIF clock_timestamp() > r.speaks_at THEN
        RAISE NOTICE 'waiting for an older transaction to end in %', holders;
        r.speaks_at := clock_timestamp() + interval '5 s';
    END IF;
    r.rest := least(0.002 * r.turns, 0.1);
END
$$;
COMMENT ON FUNCTION _snowflake.outwait_snapshots IS 'internal: one look for those who keep the swap waiting';

-- Rests four times as long as the last batch or index took, up to a minute, while a standby or a slot is far behind.
CREATE FUNCTION _snowflake.pace(INOUT r _snowflake.runner, s _snowflake.online_step, took interval)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    straggler CONSTANT text := _snowflake.straggler();
BEGIN
    r.rest := extract(epoch FROM CASE WHEN s.action = 'copy' AND r.outcome = 'again' THEN r.pause ELSE '0' END
        + CASE WHEN straggler IS NULL THEN '0' ELSE least(4 * took, '1 min') END);
    UPDATE _snowflake.migrations SET seconds = seconds + extract(epoch FROM took) + r.rest WHERE name = r.migration;
    IF clock_timestamp() + r.rest * interval '1 s' > r.speaks_at THEN
        PERFORM _snowflake.say_share(concat(s.note, ', slowly because ' || straggler), work_done::numeric,
            work_total::numeric, time_left)
        FROM _snowflake.progress_of(r.migration);
        r.speaks_at := clock_timestamp() + interval '3 s';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.pace IS 'internal: counts the time of a batch or an index, and sets the rest after it';

CREATE FUNCTION _snowflake.do_step(INOUT r _snowflake.runner, s _snowflake.online_step)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    began timestamptz;
BEGIN
    IF r.unequal IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot %s: the copy of %s differs from the table', r.action, r.unequal),
            DETAIL = 'The swap was refused, and the table is as it was. A write has missed the log, or a '
                'generated column is no longer computed as it was stored.',
            HINT = 'Run the plan again. It copies that table anew.';
    END IF;
    PERFORM pg_sleep(r.rest) WHERE r.rest > 0;
    began := clock_timestamp();
    r.rest := 0;
    IF r.outcome <> 'again' THEN
        r.turns := 0;
        r.step_began := began;
        r.speaks_at := CASE WHEN s.action = 'outwait' THEN began + '1 s' ELSE coalesce(r.speaks_at, began + '3 s') END;
        IF s.note IS NOT NULL THEN
            RAISE NOTICE '%', s.note;
        END IF;
    END IF;
    r.turns := r.turns + 1;
    IF s.action = 'outwait' THEN
        r := _snowflake.outwait_snapshots(r);
        RETURN;
    END IF;

    r.step := s;
    r.outcome := _snowflake.run_locked(r.action, format('SELECT %L::oid[]::regclass[]', s.relations::oid[]),
        'SELECT _snowflake.do_locked($1)', r.timeout, r.caller_path, true, s.mode, r);
    IF r.outcome = 'unequal' THEN
        r.unequal := (s.c).table_id;
        r.outcome := 'again';
    ELSIF r.outcome = 'swapped' THEN
        r.rounds := 0;
        r.outcome := 'replan';
    ELSIF s.action IN ('copy', 'index') THEN
        r := _snowflake.pace(r, s, clock_timestamp() - began);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.do_step IS 'internal: rests, and runs one transaction of a step';

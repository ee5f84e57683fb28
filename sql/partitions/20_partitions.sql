-- Creating and detaching calendar partitions.

-- CREATE TABLE ... PARTITION OF would block the table's readers and writers. ATTACH does not.
CREATE PROCEDURE _snowflake.add_partition(parent regclass, label text, ids int8range, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    child CONSTANT text := _snowflake.free_name(parent, '_' || label, '_v');
    owner regrole;
    storage text;
BEGIN
    SELECT c.relowner,
        concat(' USING ' || quote_ident(m.amname), ' TABLESPACE ' || quote_ident(t.spcname))
    INTO owner, storage
    FROM pg_class c
    LEFT JOIN pg_am m ON m.oid = c.relam
    LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace
    WHERE c.oid = parent;

    PERFORM _snowflake.run_all(ARRAY[
        format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS'
            ' INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s',
            child, parent, storage),
        format('ALTER TABLE %s OWNER TO %s', child, owner),
        format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)',
            parent, child, lower(ids), coalesce(upper(ids)::text, 'MAXVALUE'))
    ], path);
    RAISE NOTICE 'created partition %', child;
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partition IS 'internal: creates and attaches one partition';

-- A failure here is only a warning: it must not undo the partitions that inserts are about to need.
CREATE PROCEDURE _snowflake.detach_partitions(parent regclass, first_kept bigint, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    expired regclass;
    reason text;
BEGIN
    FOR expired IN
        SELECT child FROM _snowflake.partitions(parent)
        WHERE upper(ids) BETWEEN 1 AND first_kept ORDER BY ids
    LOOP
        BEGIN
            PERFORM _snowflake.run(
                format('ALTER TABLE %s DETACH PARTITION %s', parent, expired), path);
            RAISE NOTICE 'detached partition %', expired;
        EXCEPTION
            WHEN lock_not_available THEN
                RAISE WARNING lock_not_available USING
                    MESSAGE = format('could not detach partition %s', expired),
                    DETAIL = format('Another transaction held a lock on %s for %s.',
                        parent, current_setting('lock_timeout')),
                    HINT = 'The next call tries again.';
                RETURN;
            WHEN foreign_key_violation THEN
                GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
                RAISE WARNING foreign_key_violation USING
                    MESSAGE = format('could not detach partition %s', expired),
                    DETAIL = reason,
                    HINT = 'Remove the rows that refer to it. The next call tries again.';
        END;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.detach_partitions IS
    'internal: detaches the partitions that lie wholly below an ID';

CREATE PROCEDURE _snowflake.report_default_rows(parent regclass, ids int8range)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
    catch_all CONSTANT regclass :=
        (SELECT partdefid FROM pg_partitioned_table WHERE partrelid = parent);
    in_range CONSTANT text := concat(format('%I >= %s', key, lower(ids)),
        format(' AND %I < ', key) || upper(ids));
    columns CONSTANT text := (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = parent AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    );
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('default partition %s holds rows that belong in a new partition',
            catch_all),
        DETAIL = format('The new partitions would take the rows where %s. Nothing was changed.',
            in_range),
        HINT = format(E'Move the rows in one transaction:\n'
            'ALTER TABLE %1$s DETACH PARTITION %2$s;\n'
            '-- Repeat this CALL here.\n'
            'WITH moved AS (DELETE FROM %2$s WHERE %3$s RETURNING %4$s)'
            ' INSERT INTO %1$s (%4$s) OVERRIDING SYSTEM VALUE TABLE moved;\n'
            'ALTER TABLE %1$s ATTACH PARTITION %2$s DEFAULT;',
            parent, catch_all, in_range, columns);
END
$$;
COMMENT ON PROCEDURE _snowflake.report_default_rows IS
    'internal: raises the error for rows that block a new partition';

-- Definitions run under the caller's search_path, which event triggers and the functions in index
-- expressions may need. They name every table in full.
CREATE PROCEDURE _snowflake.maintain_partitions(
    table_name regclass, every text, ahead integer, keep interval, layout snowflake_layout,
    path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    -- Each new partition holds several locks until the commit.
    most_at_once CONSTANT integer := 1000;
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    key name;
    lifetime record;
    at timestamptz;
    labels text[];
    ranges int8range[];
    context text;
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
    key := _snowflake.partition_key(table_name);

    -- This lock makes two calls take turns, and neither blocks nor waits for readers and writers.
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', table_name);
    at := clock_timestamp();
    layout := _snowflake.column_layout(table_name, key, layout, NULL);
    lifetime := @extschema@.snowflake_layout_info(layout);
    IF at < lifetime.starts_at OR at >= lifetime.ends_at THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('the clock is outside the range of layout "%s"', layout),
            DETAIL = format('It is %s. The layout starts at %s and ends at %s.',
                at, lifetime.starts_at, lifetime.ends_at),
            HINT = 'Check the server''s clock and the layout''s epoch.';
    END IF;

    SELECT array_agg(label ORDER BY ids), array_agg(ids ORDER BY ids) INTO labels, ranges
    FROM _snowflake.missing_partitions(table_name, every, ahead, keep, layout, at);
    IF cardinality(ranges) > most_at_once THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many partitions of %s are missing', table_name),
            DETAIL = format('%s are missing, from %s on. One call creates at most %s.',
                cardinality(ranges), labels[1], most_at_once),
            HINT = 'Call once with a longer period to cover the gap, or pass a shorter keep.';
    END IF;

    -- From here on, queries may queue behind the locks that we wait for.
    PERFORM set_config('lock_timeout', _snowflake.lock_timeout(NULL), true);
    -- Detaching locks the table and attaching its default partition. Queries lock them in that
    -- order too, so the other order could deadlock.
    CALL _snowflake.detach_partitions(
        table_name, @extschema@.snowflake_min_id(at - keep, layout), path);
    BEGIN
        FOR i IN 1..coalesce(cardinality(ranges), 0) LOOP
            CALL _snowflake.add_partition(
                table_name, labels[i], ranges[i], path);
        END LOOP;
    EXCEPTION
        WHEN check_violation THEN
            CALL _snowflake.report_default_rows(
                table_name, range_merge(ranges[1], ranges[cardinality(ranges)]));
        WHEN lock_not_available THEN
            GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
            PERFORM _snowflake.raise_lock_timeout(
                format('add a partition to %s', table_name),
                current_setting('lock_timeout'), context);
    END;
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;
COMMENT ON PROCEDURE _snowflake.maintain_partitions IS
    'internal: snowflake_maintain_partitions itself';

CREATE PROCEDURE snowflake_maintain_partitions(
    table_name regclass,
    every text,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.maintain_partitions(
        table_name, every, ahead, keep, layout, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE
    snowflake_maintain_partitions(regclass, text, integer, interval, snowflake_layout)
    IS 'creates calendar partitions from now to ahead periods on, and detaches those past keep';

CREATE PROCEDURE snowflake_maintain_partitions(
    table_name regclass,
    every interval,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL @extschema@.snowflake_maintain_partitions(
        table_name, every::pg_catalog.text, ahead, keep, layout);
END
$$;
COMMENT ON PROCEDURE
    snowflake_maintain_partitions(regclass, interval, integer, interval, snowflake_layout)
    IS 'the same, with the period as an interval';

-- Creating and detaching partitions. These statements run under the caller's search_path, which
-- event triggers and the functions in index expressions may need, and so name every table in full.

CREATE FUNCTION _snowflake.most_new_partitions() RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN 1000;
COMMENT ON FUNCTION _snowflake.most_new_partitions IS
    'internal: the limit for one call, since each new partition holds locks until the commit';

-- The lock makes two calls take turns, and neither blocks nor waits for readers and writers.
CREATE FUNCTION _snowflake.lock_partitioned(parent regclass, given @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', parent);
    RETURN _snowflake.column_layout(parent, key, given, NULL);
END
$$;
COMMENT ON FUNCTION _snowflake.lock_partitioned IS
    'internal: locks a table against other changes to its partitions, and returns its layout';

-- CREATE TABLE ... PARTITION OF would block the table's readers and writers. ATTACH does not.
CREATE PROCEDURE _snowflake.add_partition(parent regclass, label text, ids int8range, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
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
    leaving regclass;
    expired regclass;
    reason text;
BEGIN
    -- Another connection may still be at work on such a partition, so it is not finished here.
    FOR leaving IN SELECT child FROM _snowflake.partitions(parent) WHERE is_detaching LOOP
        RAISE WARNING object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s is being detached', leaving),
            DETAIL = 'It takes no new rows, and no other partition can take its range yet.',
            HINT = format('If that DETACH was interrupted, run '
                'ALTER TABLE %s DETACH PARTITION %s FINALIZE.', parent, leaving);
    END LOOP;

    FOR expired IN
        SELECT child FROM _snowflake.partitions(parent)
        WHERE upper(ids) BETWEEN 1 AND first_kept AND NOT is_detaching ORDER BY ids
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

CREATE PROCEDURE _snowflake.add_partitions(
    parent regclass, labels text[], ranges int8range[], path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    FOR i IN 1..coalesce(cardinality(ranges), 0) LOOP
        CALL _snowflake.add_partition(parent, labels[i], ranges[i], path);
    END LOOP;
EXCEPTION
    WHEN check_violation THEN
        CALL _snowflake.report_default_rows(
            parent, range_merge(ranges[1], ranges[cardinality(ranges)]));
    WHEN lock_not_available THEN
        GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        PERFORM _snowflake.raise_lock_timeout(
            format('add a partition to %s', parent), current_setting('lock_timeout'), context);
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partitions IS
    'internal: creates partitions in rising order, and explains what stops it';

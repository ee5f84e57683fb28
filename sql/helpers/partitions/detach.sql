-- Detaching the partitions that have expired.

CREATE PROCEDURE _snowflake.detach_partition(parent regclass, child regclass, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    referring CONSTANT regclass[] := ARRAY(
        SELECT conrelid FROM pg_constraint WHERE confrelid = child AND conparentid <> 0);
    -- Row security must be lifted on these tables. DETACH checks with an ordinary query that no foreign key still
    -- refers to the partition's rows, and would miss hidden rows in the referring tables or in the partition.
    checked CONSTANT regclass[] := CASE WHEN referring <> '{}' THEN referring || child END;
    lifts text[];
    restores text[];
    hidden regclass;
BEGIN
    -- Lock the table before its partition, as queries do. The reverse order could deadlock with them.
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', parent);
    SELECT array_agg(lift), array_agg(restore) INTO lifts, restores
    FROM _snowflake.row_security_sql(checked);
    PERFORM _snowflake.run_all(lifts, path);
    SELECT id INTO hidden FROM unnest(checked) AS id WHERE row_security_active(id);
    IF FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'row security on %s hides whether rows still refer to the partition', hidden);
    END IF;

    PERFORM _snowflake.run_all(array_remove(ARRAY[
        -- The partition's policy refers to the parent table, and so would block a later DROP TABLE of the parent.
        _snowflake.drop_partition_policy_sql(child),
        format('ALTER TABLE %s DETACH PARTITION %s', parent, child)
    ], NULL) || restores, path);
END
$$;
COMMENT ON PROCEDURE _snowflake.detach_partition IS
    'internal: detaches one partition, unless rows refer to it';

CREATE PROCEDURE _snowflake.expire_partition(
    parent regclass, child regclass, ids int8range, layout @extschema@.snowflake_layout, path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := _snowflake.column_of(child, _snowflake.partition_key(parent));
    doubt text;
BEGIN
    -- Check before detaching, or a partition that has to stay would cost the table an exclusive lock at every call.
    doubt := coalesce(_snowflake.counter_key_doubt(key, ids, layout, path),
        _snowflake.other_layout_doubt(key, ids, layout, path));
    IF doubt IS NULL THEN
        -- Check again under the lock, because a writer may have added a counter key during the wait. If so, raising
        -- SFUND rolls this block back, which undoes the DETACH and frees the lock.
        BEGIN
            CALL _snowflake.detach_partition(parent, child, path);
            doubt := _snowflake.counter_key_doubt(key, ids, layout, path);
            IF doubt IS NOT NULL THEN
                RAISE SQLSTATE 'SFUND';
            END IF;
        EXCEPTION WHEN SQLSTATE 'SFUND' THEN
            NULL;
        END;
    END IF;

    IF doubt IS NOT NULL THEN
        RAISE WARNING object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s is kept, because its age is not known', child),
            DETAIL = doubt,
            HINT = format('snowflake_rekey can date its rows by a time column. If they are no longer '
                'needed, run ALTER TABLE %s DETACH PARTITION %s.', parent, child);
    ELSIF row_security_active(child) THEN
        RAISE NOTICE 'detached partition %', child USING
            DETAIL = 'Row security still hides its rows.',
            HINT = format('To read them, run ALTER TABLE %s NO FORCE ROW LEVEL SECURITY.', child);
    ELSE
        RAISE NOTICE 'detached partition %', child;
    END IF;
END
$$;
COMMENT ON PROCEDURE _snowflake.expire_partition IS
    'internal: detaches a partition with old bounds if its rows are old too, and says which it did';

-- Detaches expired partitions. A failure only warns, as an error would roll back the new partitions that inserts need.
CREATE PROCEDURE _snowflake.detach_partitions(
    parent regclass, first_kept bigint, layout @extschema@.snowflake_layout, path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    leaving regclass;
    expired record;
    failure text;
    reason text;
BEGIN
    -- A pending DETACH ... CONCURRENTLY is reported and not finalized, as another connection may still be running it.
    FOR leaving IN SELECT child FROM _snowflake.partitions(parent) WHERE is_detaching LOOP
        RAISE WARNING object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s is being detached', leaving),
            DETAIL = 'It takes no new rows, and no other partition can take its range yet.',
            HINT = format('If that DETACH was interrupted, run '
                'ALTER TABLE %s DETACH PARTITION %s FINALIZE.', parent, leaving);
    END LOOP;

    FOR expired IN
        SELECT child, ids FROM _snowflake.partitions(parent)
        WHERE upper(ids) <= first_kept AND NOT is_detaching ORDER BY ids
    LOOP
        failure := format('could not detach partition %s', expired.child);
        BEGIN
            CALL _snowflake.expire_partition(parent, expired.child, expired.ids, layout, path);
        EXCEPTION
            WHEN lock_not_available THEN
                RAISE WARNING lock_not_available USING
                    MESSAGE = failure,
                    DETAIL = format('Another transaction held a lock on %s for %s.',
                        parent, current_setting('lock_timeout')),
                    HINT = 'The next call tries again.';
                RETURN;
            WHEN foreign_key_violation THEN
                GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
                RAISE WARNING foreign_key_violation USING
                    MESSAGE = failure,
                    DETAIL = reason,
                    HINT = 'Remove the rows that refer to it. The next call tries again.';
            WHEN OTHERS THEN
                RAISE WARNING USING
                    ERRCODE = SQLSTATE,
                    MESSAGE = failure,
                    DETAIL = format('The reason is: %s.', SQLERRM),
                    HINT = 'The next call tries again.';
        END;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.detach_partitions IS
    'internal: detaches the partitions that lie wholly below an ID';

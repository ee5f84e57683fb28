-- The error for a default partition that holds rows of a new partition's range. Its hint is a script that moves them by
-- DELETE and INSERT. The script drops the foreign keys that refer to the table, whose ON DELETE actions would lose
-- rows, turns off triggers and forced row security, and puts all of them back afterwards. The default partition stays
-- attached, so that a publication of the table sends the DELETE as well as the INSERT.

CREATE FUNCTION _snowflake.pause_triggers_sql(
    parent regclass, leaving regclass[], OUT pauses text[], OUT resumes text[]
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH paused AS (
        SELECT tgrelid::regclass AS table_id, tgname, tgenabled FROM pg_trigger
        WHERE tgrelid = ANY (leaving || parent) AND tgparentid = 0 AND NOT tgisinternal
    )
    -- Without ONLY, each statement also reaches the trigger's copies on all partitions, including the new partitions. A
    -- copy that was enabled or disabled differently from its original then gets its own state back.
    SELECT array_agg(format('ALTER TABLE %s DISABLE TRIGGER %I', table_id, tgname)),
        array_agg(regexp_replace(
            _snowflake.firing_sql(table_id, 'TRIGGER', tgname, tgenabled), ' ONLY ', ' '))
        || ARRAY(
            SELECT _snowflake.firing_sql(copy.tgrelid, 'TRIGGER', copy.tgname, copy.tgenabled)
            FROM paused p, pg_partition_tree(p.table_id)
            JOIN pg_trigger copy ON copy.tgrelid = relid
            WHERE copy.tgname = p.tgname AND copy.tgparentid <> 0 AND copy.tgenabled <> p.tgenabled)
    FROM paused
$$;
COMMENT ON FUNCTION _snowflake.pause_triggers_sql IS
    'internal: turns off the triggers that a move would fire, and puts them back as they were';

CREATE FUNCTION _snowflake.move_rows_sql(
    parent regclass, catch_all regclass, ids int8range, foreign_keys oid[]
) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
    columns CONSTANT text := (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = parent AND attnum > 0 AND NOT attisdropped AND attgenerated = '');
    triggers CONSTANT record := _snowflake.pause_triggers_sql(
        parent, ARRAY(SELECT relid FROM pg_partition_tree(catch_all)));
    source record;
    target record;
BEGIN
    -- New partitions copy FORCE ROW LEVEL SECURITY from the table, so it must be in place when the user repeats the
    -- CALL. The script therefore lifts it twice: for the DELETE before the CALL, and for the INSERT after the CALL.
    SELECT array_agg(lift) AS lifts, array_agg(restore) AS restores INTO source
    FROM _snowflake.row_security_sql(ARRAY[catch_all]);
    SELECT array_agg(lift) AS lifts, array_agg(restore) AS restores INTO target
    FROM _snowflake.row_security_sql(ARRAY(
        SELECT relid FROM pg_partition_tree(parent)
        UNION
        SELECT table_id FROM _snowflake.with_children(
            ARRAY(SELECT conrelid::regclass FROM pg_constraint WHERE oid = ANY (foreign_keys)))));

    RETURN concat_ws(chr(10),
        array_to_string(
            ARRAY['BEGIN', format('LOCK TABLE %s', parent), 'SET CONSTRAINTS ALL IMMEDIATE']
            || ARRAY(SELECT (_snowflake.drop_constraint_step(id)).sql FROM unnest(foreign_keys) id)
            || triggers.pauses || source.lifts
            || format('CREATE TEMPORARY TABLE snowflake_moved AS WITH moved AS (DELETE FROM %s'
                ' WHERE %I OPERATOR(pg_catalog.>=) %s%s RETURNING %s) TABLE moved', catch_all,
                key, lower(ids), format(' AND %I OPERATOR(pg_catalog.<) ', key) || upper(ids), columns)
            || source.restores, ';' || chr(10)) || ';',
        '-- Repeat this CALL here.',
        array_to_string(
            target.lifts
            || ARRAY[format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE'
                ' TABLE pg_temp.snowflake_moved', parent, columns)]
            || triggers.resumes
            || ARRAY(SELECT sql FROM unnest(foreign_keys) id, _snowflake.foreign_key_steps(id))
            || target.restores
            || ARRAY['DROP TABLE pg_temp.snowflake_moved', 'COMMIT'], ';' || chr(10)) || ';');
END
$$;
COMMENT ON FUNCTION _snowflake.move_rows_sql IS
    'internal: the transaction that moves rows from a default partition into new ones';

CREATE PROCEDURE _snowflake.report_default_rows(parent regclass, ranges int8range[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
    ids CONSTANT int8range := range_merge(ranges[1], ranges[cardinality(ranges)]);
    catch_all CONSTANT regclass :=
        (SELECT partdefid FROM pg_partitioned_table WHERE partrelid = parent);
    foreign_keys oid[];
    in_the_way text;
BEGIN
    -- Collect in in_the_way the foreign keys that the hint's script could not drop and add again: those that refer to
    -- the default partition itself, which the rows will have left, and those on another role's table.
    SELECT array_agg(c.oid ORDER BY c.oid),
        string_agg(format('%I on %s', conname, conrelid::regclass), ', ' ORDER BY c.oid) FILTER (
            WHERE confrelid NOT IN (SELECT pg_partition_ancestors(parent))
                OR NOT pg_has_role(relowner, 'USAGE'))
    INTO foreign_keys, in_the_way
    FROM pg_constraint c JOIN pg_class ON pg_class.oid = conrelid
    WHERE contype = 'f' AND conparentid = 0 AND confrelid IN (
        SELECT pg_partition_ancestors(parent) UNION SELECT relid FROM pg_partition_tree(catch_all));

    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('default partition %s holds rows that belong in a new partition',
            catch_all),
        DETAIL = format('The new partitions would take the rows where %I >= %s%s. Nothing was changed.',
            key, lower(ids), format(' AND %I < ', key) || upper(ids)),
        HINT = CASE WHEN in_the_way IS NULL
            THEN 'Move the rows with these statements:' || chr(10)
                || _snowflake.move_rows_sql(parent, catch_all, ids, foreign_keys)
            ELSE format('These foreign keys are in the way of moving the rows: %s. Make each refer '
                'to %s, and repeat this call as a role that owns their tables too.', in_the_way, parent)
        END;
END
$$;
COMMENT ON PROCEDURE _snowflake.report_default_rows IS
    'internal: raises the error for rows that block a new partition';

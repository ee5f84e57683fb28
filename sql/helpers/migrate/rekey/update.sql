-- The routines that the steps of a re-keying call: they write the new keys, and check the result.

-- Updates `columns` a range of pages at a time. `lookup` is an expression for a new value, with %s for the present one,
-- and gives NULL for a value that stays. It must never give a value that it would change again, because an updated row
-- can land on a page that a later batch visits. Operators are written with their schema, because the statements run
-- under the caller's search_path, which the user's triggers and checks may need.
CREATE FUNCTION _snowflake.update_table(
    table_id regclass, columns name[], only_in text[], lookup text, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_tidscan = on SET enable_indexscan = on SET jit = off
AS $$
DECLARE
    scope CONSTANT text := _snowflake.scope_sql(table_id) || ' AS target';
    pages bigint;
    has_triggers boolean;
    batch bigint;
    done bigint := 0;
    changed bigint := 0;
    due bigint;
    assignments text;
    is_due text;
BEGIN
    SELECT max(pg_relation_size(member)) / current_setting('block_size')::integer,
        bool_or(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member AND tgenabled = 'A'))
    INTO pages, has_triggers FROM _snowflake.with_partitions(ARRAY[table_id]);
    batch := greatest(1024, pages / 100 + 1);

    -- One UPDATE sets all of a row's columns, so a check that compares two of them never sees one old and one new key.
    SELECT string_agg(format('%1$I = coalesce(%2$s, target.%1$I)', name, new_value), ', '),
        string_agg(new_value || ' IS NOT NULL', ' OR ')
    INTO assignments, is_due
    FROM unnest(columns, only_in) AS c(name, tables),
        format('(CASE WHEN %s THEN %s END)', _snowflake.stored_in_sql('target', tables),
            format(lookup, format('target.%I::pg_catalog.int8', name))) AS new_value;
    IF has_triggers THEN
        due := _snowflake.peek(
            format('SELECT count(*) FROM %s WHERE %s', scope, is_due), ARRAY[table_id], caller_path)::bigint;
    END IF;

    WHILE done < pages LOOP
        changed := changed + _snowflake.run(format('UPDATE %s SET %s WHERE (%s)'
            ' AND ctid OPERATOR(pg_catalog.>=) ''(%s,0)'''
            ' AND ctid OPERATOR(pg_catalog.<) ''(%s,0)''',
            scope, assignments, is_due, done, least(done + batch, pages)), caller_path);
        done := least(done + batch, pages);
        RAISE NOTICE 'updating %: % %% done, % rows changed', table_id, done * 100 / pages, changed;
    END LOOP;

    -- An ENABLE ALWAYS trigger can skip a row, put its old key back, or discard it as it moves to another partition.
    IF has_triggers AND (changed < due OR _snowflake.peek(
        format('SELECT EXISTS (SELECT FROM %s WHERE %s)', scope, is_due), '{}', caller_path)::boolean)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('a trigger kept rows of %s from getting their new keys', table_id),
            DETAIL = format('Rows that were to change: %s.', due),
            HINT = 'Nothing was changed. Disable the table''s ENABLE ALWAYS triggers first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.update_table IS
    'internal: replaces values in columns of a table, a range of pages at a time';

CREATE FUNCTION _snowflake.apply_map(
    map regclass, table_id regclass, columns name[], only_in text[], moves boolean, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The CASE avoids a lookup in the map for values outside the range of the old keys.
    template CONSTANT text := '(CASE WHEN %%1$s OPERATOR(pg_catalog.>=) ''%s''::bigint '
        'AND %%1$s OPERATOR(pg_catalog.<=) ''%s''::bigint THEN (SELECT %s FROM %s AS map WHERE '
        'map.old_id OPERATOR(pg_catalog.=) (%%1$s OPERATOR(pg_catalog.-) ''%s''::bigint)) END)';
    map_name CONSTANT text := replace(map::text, '%', '%%');
    lowest bigint;
    highest bigint;
    top bigint;
    overlap boolean;
    shift bigint := 0;
BEGIN
    EXECUTE format('SELECT min(old_id), max(old_id), max(new_id), min(new_id) <= max(old_id) FROM %s',
        map) INTO lowest, highest, top, overlap;
    IF lowest IS NULL THEN
        RETURN;
    ELSIF overlap THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %1$s a JOIN %1$s b ON a.new_id = b.old_id)', map)
        INTO overlap;
    END IF;
    IF overlap THEN
        IF moves AND '' <> ANY (only_in) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('cannot re-key the partitions of %s', table_id),
                DETAIL = 'Some new keys equal old ones, so rows would move twice, between partitions '
                    'that differ in their foreign keys.',
                HINT = 'Nothing was changed. Declare the foreign keys on the partitioned table.';
        END IF;
        -- One row's new key is another row's old key, and a unique index would refuse that as soon as the first row
        -- changes. So a first pass adds `shift` to the old keys, which lifts them above all other values.
        SELECT greatest(top, highest, max(_snowflake.peek(
            format('SELECT max(%I) FROM %s', name, table_id), ARRAY[table_id], caller_path)::bigint))
            + 1 - lowest
        INTO shift FROM unnest(columns) AS name;
        PERFORM _snowflake.update_table(table_id, columns, only_in,
            format(template, lowest, highest,
                format('map.old_id OPERATOR(pg_catalog.+) ''%s''::bigint', shift), map_name, 0),
            caller_path);
    END IF;
    PERFORM _snowflake.update_table(table_id, columns, only_in,
        format(template, lowest + shift, highest + shift, 'map.new_id', map_name, shift), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.apply_map IS 'internal: replaces each old key in a table by its new one';

-- update_table finds rows by their pages, and so misses rows that another extension stores elsewhere or keeps from
-- changing. This check reads the table with an ordinary query, as the application would.
CREATE FUNCTION _snowflake.require_new_keys(
    map regclass, table_id regclass, column_name name, is_key boolean, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- An old key that is still stored proves nothing if it is also the new key of another row.
    missed bigint := _snowflake.peek(format(
        'SELECT min(old_id) FROM %1$s AS map WHERE old_id IN (SELECT stored.%3$I FROM %2$s AS stored) '
        'AND NOT EXISTS (SELECT FROM %1$s AS other WHERE other.new_id = map.old_id)',
        map, table_id, column_name), ARRAY[table_id], caller_path)::bigint;
BEGIN
    IF missed IS NULL AND is_key THEN
        missed := _snowflake.peek(format('SELECT min(old_id) FROM %s AS map WHERE NOT EXISTS ('
            'SELECT FROM %s AS stored WHERE stored.%I = map.new_id)', map, table_id, column_name),
            '{}', caller_path)::bigint;
    END IF;
    IF missed IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('some rows of %s did not get their new keys', table_id),
            DETAIL = format('One of them has %s in column %I.', missed, column_name),
            HINT = 'Nothing was changed. If another extension keeps or guards these rows, copy them '
                'to an ordinary table first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_new_keys IS
    'internal: refuses a column that still has an old key, or a key that lacks a new one';

-- ALTER TABLE refuses a table that has deferred checks pending. The caller's transaction may have left some. Our own
-- update can queue more, because PostgreSQL checks a row again if the same transaction wrote it.
CREATE FUNCTION _snowflake.run_deferred_checks(tables regclass[], caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH deferrables AS (
        -- SET CONSTRAINTS affects every constraint of that name in the schema, so the constraints are grouped by name.
        SELECT format('SET CONSTRAINTS %s.%I ', connamespace::regnamespace, conname) AS command,
            bool_and(condeferred) AS deferred
        FROM pg_constraint
        WHERE has_schema_privilege(connamespace, 'USAGE')
        GROUP BY connamespace, conname
        HAVING bool_or(condeferrable AND (conrelid = ANY (tables) OR confrelid = ANY (tables)))
    )
    SELECT _snowflake.run_all(ARRAY(SELECT command || 'IMMEDIATE' FROM deferrables)
        || ARRAY(SELECT command || 'DEFERRED' FROM deferrables WHERE deferred), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.run_deferred_checks IS
    'internal: runs the deferred checks of tables now, and defers later ones again';

-- Makes sure that IDs generated from now on are dated after `latest`, the time of the newest new key, so that none
-- repeats a key. The danger arises only if some rows are dated in the last few moments, or if a clock is wrong.
CREATE FUNCTION _snowflake.leave_behind(latest timestamptz, layout @extschema@.snowflake_layout)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    generated_at timestamptz;
BEGIN
    -- Wait up to one second for the tick to end, and one more for other servers whose clocks are behind.
    PERFORM pg_sleep(least(2, extract(epoch FROM latest + interval '2s' - _snowflake.now())))
    WHERE latest IS NOT NULL;
    IF _snowflake.layout_text(layout) = 'daily' OR _snowflake.cannot_generate(layout) IS NOT NULL THEN
        RETURN;
    END IF;
    -- Draw one ID as proof. All later IDs of this server are greater than that one, even if its clock steps back.
    generated_at := _snowflake.time_of(_snowflake.next_id(layout), layout);
    IF generated_at <= latest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'rows have times in the future of the generator',
            DETAIL = format('The latest is %s, and new IDs are dated %s.', latest, generated_at),
            HINT = 'Nothing was changed. Check the clock, and see snowflake_status.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.leave_behind IS
    'internal: makes sure that IDs generated from now on are dated after a time';

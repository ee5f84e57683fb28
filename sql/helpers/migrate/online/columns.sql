-- The new columns, and the triggers and checks that keep them in step with the old ones.
--
-- Triggers and checks go on each table that holds rows, never on a partitioned one. A partition
-- that is added meanwhile then works as it is, and the next plan takes it in.

CREATE FUNCTION _snowflake.mark_column_sql(migration text, col _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON COLUMN %s.%I IS %L', col.table_id, _snowflake.shadow_name(col.name),
        format('%s: will replace %I', migration, col.name))
$$;
COMMENT ON FUNCTION _snowflake.mark_column_sql IS 'internal: marks a new column as a helper';

-- A child that declares the old column itself gets the new one first, and so declares that too.
CREATE FUNCTION _snowflake.column_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ADD COLUMN %I bigint; %s',
            col.table_id, shadow, _snowflake.mark_column_sql(m.name, col)),
        'ACCESS EXCLUSIVE', phase => 'prepare',
        undo => _snowflake.drop_helper_sql('COLUMN', col.table_id, shadow),
        relations => ARRAY(
            SELECT t.table_id FROM _snowflake.with_children(ARRAY[col.table_id]) t ORDER BY t.depth))
    FROM unnest((m.a).narrow) col
    JOIN _snowflake.with_children(_snowflake.tables_of((m.a).narrow)) tree USING (table_id),
    _snowflake.shadow_name(col.name) AS shadow
    WHERE coalesce(
        (SELECT attislocal AND col_description(attrelid, attnum) IS NOT NULL
            FROM pg_attribute WHERE (attrelid, attname) = (col.table_id, shadow)),
        (SELECT attislocal FROM pg_attribute WHERE (attrelid, attnum) = (col.table_id, col.number)))
    ORDER BY tree.depth DESC, col
$$;
COMMENT ON FUNCTION _snowflake.column_steps IS 'internal: adds the new columns';

CREATE FUNCTION _snowflake.copied_column(table_id oid, trigger_name name, shadow name) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attname
    FROM pg_trigger t
    JOIN pg_depend ON (classid, objid, refobjid) = (t.tableoid, t.oid, tgrelid)
    JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE (tgrelid, tgname) = (table_id, trigger_name) AND attname <> shadow
$$;
COMMENT ON FUNCTION _snowflake.copied_column IS
    'internal: the present name of the column that a migration''s trigger copies';

-- A uuid gets its ID from the map, where it is entered when it is first seen. So a reference may be
-- written before the row that it refers to, and a row that is deleted and inserted again keeps its
-- ID. The function then runs as its owner, since no other role may read the map.
CREATE FUNCTION _snowflake.copy_function(
    migration text, map text, layout @extschema@.snowflake_layout, column_name name, base_type regtype,
    OUT name name, OUT definition text
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.helper_name(migration, definition), definition
    FROM _snowflake.shadow_name(column_name) AS shadow, format($body$
DECLARE
    source %3$s;
    target bigint;
BEGIN
    BEGIN
        source := NEW.%1$I;
    EXCEPTION WHEN undefined_column THEN
        -- The column has been renamed, which must not stop the application's writes.
        EXECUTE pg_catalog.format('SELECT ($1).%%I', _snowflake.copied_column(TG_RELID, TG_NAME, %2$L))
        INTO source USING NEW;
    END;
    %4$s
    NEW.%2$I := target;
    RETURN NEW;
END
$body$, column_name, shadow, substr(_snowflake.qualified('::' || base_type), 3), CASE
        WHEN map IS NULL THEN format('target := %s;', _snowflake.as_bigint(
            (NULL, NULL, NULL, base_type)::_snowflake.column, 'source'))
        ELSE format($lookup$SELECT new_id INTO target FROM %1$s WHERE old_id = source;
    WHILE target IS NULL AND source IS NOT NULL LOOP
        INSERT INTO %1$s VALUES (source, %2$s.snowflake_nextval(%3$L::%2$s.snowflake_layout))
        ON CONFLICT DO NOTHING;
        SELECT new_id INTO target FROM %1$s WHERE old_id = source;
    END LOOP;$lookup$, map, '@extschema@', _snowflake.layout_text(layout))
    END) AS body,
    format('RETURNS trigger LANGUAGE plpgsql %sAS %L', CASE WHEN map IS NOT NULL
        THEN 'SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off '
    END, body) AS definition
$$;
COMMENT ON FUNCTION _snowflake.copy_function IS
    'internal: the trigger function that fills the new column from the old one';

-- Where row security binds the owner, the triggers must still see the whole map.
CREATE FUNCTION _snowflake.close_online_map(map regclass, sources regclass[], caller_path text)
    RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_all(_snowflake.close_table_sql(map, sources) || ARRAY(
        SELECT format('CREATE POLICY for_triggers ON %s TO %s '
            'USING (pg_catalog.pg_trigger_depth() OPERATOR(pg_catalog.>) 0)', map, relowner::regrole)
        FROM pg_class, _snowflake.row_security_of(sources) WHERE oid = map AND is_forced), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.close_online_map IS
    'internal: makes a migration''s map show no uuid that its tables hide';

-- A role that may execute a copying function could put it on a table of its own, and so read the map.
CREATE FUNCTION _snowflake.close_function(routine regprocedure, caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_all(ARRAY(
        SELECT format('REVOKE ALL ON FUNCTION %s FROM %s', routine, _snowflake.role_name(grantee))
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = routine AND grantee <> proowner), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.close_function IS 'internal: takes the default privileges off a function';

CREATE FUNCTION _snowflake.function_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(concat_ws('; ',
        format('CREATE TABLE %s (old_id uuid PRIMARY KEY, new_id bigint NOT NULL UNIQUE)', m.map),
        _snowflake.hand_over_sql(m, 'TABLE ' || m.map),
        _snowflake.call_sql('close_online_map', m.map, _snowflake.tables_of((m.a).narrow)::text)),
        'none', phase => 'prepare', undo => 'DROP TABLE ' || m.map)
    WHERE m.map IS NOT NULL
    UNION ALL
    SELECT _snowflake.new_step(concat_ws('; ',
        format('CREATE %s %s', object, f.definition),
        _snowflake.call_sql('close_function', format('%s.%s()', m.home, f.name)),
        _snowflake.hand_over_sql(m, object)),
        'none', phase => 'prepare', undo => 'DROP ' || object)
    FROM (SELECT DISTINCT name, base_type FROM unnest((m.a).narrow)) col,
        _snowflake.copy_function(m.name, m.map, (m.a).layout, col.name, base_type) f,
        format('FUNCTION %s.%s()', m.home, f.name) AS object
$$;
COMMENT ON FUNCTION _snowflake.function_steps IS 'internal: makes the map and trigger functions';

-- ALWAYS makes it fire for a subscription's apply worker, and under any session_replication_role.
CREATE FUNCTION _snowflake.helper_trigger_sql(
    table_id regclass, trigger_name name, events text, condition text, function_name text
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH ROW WHEN (%s) EXECUTE FUNCTION %s(); %s',
        trigger_name, events, table_id, condition, function_name,
        _snowflake.firing_sql(table_id, 'TRIGGER', trigger_name, 'A'))
$$;
COMMENT ON FUNCTION _snowflake.helper_trigger_sql IS 'internal: makes a trigger of a migration';

-- Until the stored uuids are dated, only new ones may enter the map. So this fires after the write:
-- a BEFORE trigger would also see the stored uuid in an INSERT ... ON CONFLICT.
CREATE FUNCTION _snowflake.watch_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        _snowflake.helper_trigger_sql(table_id, watch, 'AFTER INSERT',
            format('NEW.%I IS NOT NULL', col.name), format('%s.%s', m.home, f.name)),
        'ACCESS EXCLUSIVE', phase => 'prepare', relations => ARRAY[table_id],
        undo => _snowflake.drop_helper_sql('TRIGGER', table_id, watch))
    FROM _snowflake.stored_columns((m.a).family) col,
        _snowflake.copy_function(m.name, m.map, (m.a).layout, (m.a).key.name, 'uuid') f,
        CAST(m.name || '_watch' AS name) AS watch
    WHERE m.map IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.watch_steps IS 'internal: enters the uuids of new rows in the map';

-- Triggers fire in the order of their names, and the copy must see what the others have changed.
CREATE FUNCTION _snowflake.last_initial(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT chr(greatest(ascii('~'), max(ascii(tgname::text)) + 1))
    FROM pg_trigger
    WHERE tgrelid = table_id AND tgtype & 3 = 3 AND _snowflake.migration_of(tgname) IS NULL
$$;
COMMENT ON FUNCTION _snowflake.last_initial IS
    'internal: a character that sorts after the names of a table''s BEFORE ROW triggers';

-- The check refuses any write that gets past the trigger. Once validated, it proves that no row was
-- missed, and lets SET NOT NULL skip its scan.
CREATE FUNCTION _snowflake.copies(m _snowflake.migration)
    RETURNS TABLE (
        table_id regclass, check_name name, create_sql text, drop_sql text,
        -- For the backfill: how to tell a row that is behind, and how to bring it up to date.
        is_behind text, assignments text)
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
AS $$
    WITH functions AS MATERIALIZED (
        SELECT col.name, base_type, f.name AS function_name,
            quote_ident(_snowflake.shadow_name(col.name)) AS shadow
        FROM (SELECT DISTINCT name, base_type FROM unnest((m.a).narrow)) col,
            _snowflake.copy_function(m.name, m.map, (m.a).layout, col.name, base_type) f
    ), columns AS (
        SELECT col, col.table_id, shadow, function_name, quote_ident(col.name) AS old,
            _snowflake.as_bigint(col, quote_ident(col.name)) AS value,
            (_snowflake.last_initial(col.table_id) || function_name)::name AS trigger_name,
            col IN (SELECT n.col FROM _snowflake.not_nulls((m.a).narrow) n WHERE is_valid) AS required
        FROM _snowflake.stored_columns((m.a).narrow) col JOIN functions USING (name, base_type)
    ), tables AS (
        SELECT table_id,
            string_agg(concat(CASE WHEN required THEN shadow || ' IS NOT NULL AND ' END,
                CASE WHEN m.map IS NULL THEN format('%s IS NOT DISTINCT FROM %s', shadow, value)
                    ELSE format('(%s IS NULL) = (%s IS NULL)', shadow, old)
                END), ' AND ' ORDER BY old COLLATE "C") AS rule,
            string_agg(_snowflake.mark_column_sql(m.name, col) || '; '
                || _snowflake.helper_trigger_sql(table_id, trigger_name, 'BEFORE INSERT OR UPDATE',
                    CASE WHEN m.map IS NULL
                        THEN format('NEW.%s IS DISTINCT FROM %s',
                            shadow, _snowflake.as_bigint(col, 'NEW.' || old))
                        ELSE format('NEW.%s IS NOT NULL OR NEW.%s IS NOT NULL', shadow, old)
                    END, format('%s.%s', m.home, function_name)), '; ') AS triggers,
            array_agg(_snowflake.drop_helper_sql('TRIGGER', table_id, trigger_name)) AS drops,
            string_agg(CASE WHEN m.map IS NULL THEN format('%s IS DISTINCT FROM %s', shadow, value)
                ELSE format('(%1$s IS NULL) <> (%2$s IS NULL) OR %1$s IS DISTINCT FROM '
                    '(SELECT new_id FROM %3$s WHERE old_id = stored.%2$s)', shadow, old, m.map)
            END, ' OR ') AS is_behind,
            -- For a uuid, the trigger fills in the ID.
            string_agg(shadow || ' = ' || CASE WHEN m.map IS NULL THEN value ELSE 'NULL' END, ', ')
                AS assignments
        FROM columns GROUP BY table_id
    )
    SELECT table_id, check_name,
        format('%s; ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s) NO INHERIT NOT VALID',
            triggers, table_id, check_name, rule),
        (SELECT string_agg(statement, '; ' ORDER BY statement COLLATE "C") FROM unnest(
            drops || _snowflake.drop_helper_sql('CONSTRAINT', table_id, check_name)) AS statement),
        is_behind, assignments
    FROM tables, _snowflake.helper_name(m.name, rule) AS check_name
    ORDER BY table_id <> m.table_id, table_id
$$;
COMMENT ON FUNCTION _snowflake.copies IS
    'internal: for each table that holds rows, how its new columns are kept in step';

-- Finishing or undoing an online migration of release 1.1.0, found in a dump that was taken while it ran. That release
-- added a column beside each old column, and kept the two equal with triggers and checks. It stored its state in the
-- comment of a function snowflake_online_<hash>, and named its other objects after that function. Such a migration can
-- be taken back before its swap, and finished after it.

CREATE FUNCTION _snowflake.restored_migration(
    table_name regclass, OUT name text, OUT record regprocedure, OUT finish jsonb
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT proname::text, p.oid::regprocedure, obj_description(p.oid, 'pg_proc')::jsonb -> 'finish'
    FROM pg_proc p JOIN pg_class c ON reltype = proargtypes[0]
    WHERE proname ~ '^snowflake_online_[0-9a-f]{8}$' AND pg_has_role(proowner, relowner, 'USAGE')
        AND (c.oid = table_name OR EXISTS (
            SELECT FROM pg_description
            WHERE (classoid, objoid) = (c.tableoid, table_name) AND starts_with(description, proname || ': ')))
$$;
COMMENT ON FUNCTION _snowflake.restored_migration IS 'internal: the migration of 1.1.0 that a table is part of';

-- A table's triggers and checks are dropped in one step, because the checks would refuse every write once the triggers
-- are gone. Parents' columns are dropped first, because a child's column cannot be dropped while it is still inherited.
CREATE FUNCTION _snowflake.restored_steps(table_name regclass) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, lock, 'Ends an online migration of release 1.1.0.',
        phase => CASE WHEN finish IS NULL THEN 'prepare' ELSE 'finish' END)
    FROM _snowflake.restored_migration(table_name) m, LATERAL (
        SELECT format('%s; COMMENT ON FUNCTION %s IS %L', saved ->> 'sql', record, jsonb_build_object('finish',
                jsonb_path_query_array(finish, format('$[%s to last]', place)::jsonpath))), saved ->> 'lock'
        FROM jsonb_array_elements(finish) WITH ORDINALITY AS steps(saved, place)
        UNION ALL
        SELECT string_agg(statement, '; '), 'ACCESS EXCLUSIVE' FROM (
            SELECT conrelid, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
            FROM pg_constraint WHERE starts_with(conname, m.name) AND contype = 'c'
            UNION ALL
            SELECT tgrelid, format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
            FROM pg_trigger WHERE strpos(tgname, m.name) IN (1, 2)
        ) AS parts(table_id, statement) GROUP BY table_id
        UNION ALL
        SELECT format('DROP INDEX %s', oid::regclass), 'ACCESS EXCLUSIVE' FROM pg_class
        WHERE starts_with(relname, m.name) AND relkind = 'i' AND NOT starts_with(relname, m.name || '_map')
        UNION ALL
        (WITH columns AS (
            SELECT attrelid::regclass AS table_id, attname
            FROM pg_description JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
            WHERE classoid = 'pg_class'::regclass AND starts_with(description, m.name || ': ') AND attislocal
        )
        SELECT format('ALTER TABLE %s DROP COLUMN %I', table_id, attname), 'ACCESS EXCLUSIVE'
        FROM columns JOIN _snowflake.with_children(ARRAY(SELECT table_id FROM columns)) USING (table_id)
        ORDER BY depth, table_id)
        UNION ALL
        SELECT format('DROP TABLE %s', oid::regclass), 'none' FROM pg_class WHERE relname = (m.name || '_map')::name
        UNION ALL
        (SELECT format('DROP FUNCTION %s', oid::regprocedure), 'none' FROM pg_proc
        WHERE starts_with(proname, m.name) ORDER BY oid = record)
    ) AS statements(statement, lock)
    WHERE m.name IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.restored_steps IS 'internal: finishes a migration of 1.1.0, or takes it back';

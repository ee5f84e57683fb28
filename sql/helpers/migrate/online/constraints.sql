-- The foreign keys and NOT VALID checks that the swap adds, and the records of which to validate after the swap.

CREATE FUNCTION _snowflake.leftover_sql(
    migration_name text, action text, relation regclass, constraint_name name DEFAULT '',
    definition text DEFAULT NULL, description text DEFAULT NULL
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('INSERT INTO _snowflake.migration_leftovers VALUES (%L, %L, %L, %L, %L, %L, %L) '
        'ON CONFLICT DO NOTHING', migration_name, action, nspname, relname, constraint_name, definition, description)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relation
$$;
COMMENT ON FUNCTION _snowflake.leftover_sql IS 'internal: records work for after the swap';

CREATE FUNCTION _snowflake.guard_name(table_id regclass) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    AS $$ SELECT ('snowflake_guard_' || _snowflake.digest(table_id::text, 8))::name $$;
COMMENT ON FUNCTION _snowflake.guard_name IS 'internal: the name of the index that guard_sql makes';

-- Before PostgreSQL 18, a partitioned table cannot have a NOT VALID foreign key. So the swap adds the foreign key to
-- each partition, and it is added to the parent once those are validated. A partition created in between would lack the
-- foreign key. This empty index prevents that: a new partition must build the index too, and its predicate then fails.
CREATE FUNCTION _snowflake.guard_sql(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE INDEX %1$I ON ONLY %2$s ((true)) WHERE _snowflake.no_new_partition(%1$L)',
        _snowflake.guard_name(table_id), table_id)
$$;
COMMENT ON FUNCTION _snowflake.guard_sql IS 'internal: keeps a table from getting new partitions';

-- Partitions get the foreign key before their parent does, so that each partition's constraint keeps its name.
CREATE FUNCTION _snowflake.foreign_key_sql(migration_name text, foreign_keys oid[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH parts AS MATERIALIZED (
        SELECT con.oid, con.conrelid::regclass AS table_id, con.conname, depth, original,
            is_old_server AND relkind = 'p' AND has_rows AS is_put_off,
            -- A partitioned table with no leaf partition has no rows to validate, so its foreign key starts valid.
            has_rows, is_old_server OR con.conname IS DISTINCT FROM parent.conname AS is_added,
            con.convalidated AND parent.convalidated IS NOT TRUE AS is_validated
        FROM unnest(foreign_keys) AS original, _snowflake.foreign_key_copies(original)
        JOIN pg_constraint con ON con.oid = copy_id
        JOIN pg_class c ON c.oid = con.conrelid
        LEFT JOIN pg_constraint parent ON parent.oid = con.conparentid, LATERAL (
            SELECT current_setting('server_version_num')::integer < 180000, relkind = 'r' OR EXISTS (
                SELECT FROM _snowflake.with_children(ARRAY[c.oid::regclass])
                JOIN pg_class member ON member.oid = table_id WHERE member.relkind = 'r')
        ) AS facts(is_old_server, has_rows)
    )
    (SELECT statement FROM parts, unnest(
        ARRAY(SELECT _snowflake.free_name_sql(oid)) || _snowflake.add_constraint_sql(oid, unchecked => has_rows)
    ) WITH ORDINALITY AS statements(statement, place)
    WHERE is_added AND NOT is_put_off ORDER BY original, depth DESC, oid, place)
    UNION ALL
    SELECT _snowflake.comments_sql('pg_constraint', oid) FROM parts WHERE NOT is_put_off
    UNION ALL
    SELECT _snowflake.leftover_sql(migration_name, 'validate', table_id, conname) FROM parts
    WHERE is_validated AND has_rows AND NOT is_put_off
    UNION ALL
    SELECT _snowflake.leftover_sql(migration_name, 'attach', table_id, conname, pg_get_constraintdef(oid),
        obj_description(oid, 'pg_constraint'))
    FROM parts WHERE is_put_off
    UNION ALL
    SELECT _snowflake.guard_sql(table_id) FROM parts WHERE is_put_off GROUP BY table_id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_sql IS 'internal: adds foreign keys again, without a look at the rows';

CREATE FUNCTION _snowflake.late_check_sql(migration_name text, copies _snowflake.copy[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM unnest(copies) c, _snowflake.checks_of(c.table_id) con, unnest(ARRAY[
        CASE WHEN is_own THEN
            _snowflake.as_adopted(c, 'pg_constraint', id, _snowflake.add_constraint_sql(id, unchecked => true)) END,
        CASE WHEN is_valid THEN _snowflake.leftover_sql(migration_name, 'validate', table_id, con.name) END
    ]) AS statement
    WHERE is_for_swap AND statement IS NOT NULL ORDER BY depth DESC, id
$$;
COMMENT ON FUNCTION _snowflake.late_check_sql IS 'internal: adds the checks that a copy was filled without';

-- Leftovers: the work that is put off until after the swap because it reads rows, such as validating foreign keys.

CREATE FUNCTION _snowflake.leftovers(migration_name text)
    RETURNS TABLE (l _snowflake.migration_leftovers, relation regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Ordering by OID refreshes a materialized view after those that it reads, since the swap created them in that
    -- order. Deeper partitions come first, since a parent's foreign key takes over those of its partitions.
    SELECT l, c.oid::regclass
    FROM _snowflake.migration_leftovers l
    LEFT JOIN pg_namespace n ON nspname = schema_name
    LEFT JOIN pg_class c ON (relnamespace, relname) = (n.oid, relation_name)
    WHERE migration = migration_name
    ORDER BY array_position('{attach,refresh,validate,analyze}', action),
        (SELECT count(*) FROM pg_partition_ancestors(c.oid)) DESC, c.oid, constraint_name
$$;
COMMENT ON FUNCTION _snowflake.leftovers IS 'internal: a migration''s leftovers, in the order to do them in';

CREATE FUNCTION _snowflake.partition_foreign_keys(table_id regclass, definition text) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    SELECT con.* FROM _snowflake.with_children(ARRAY[table_id]) member
    JOIN pg_constraint con ON conrelid = member.table_id AND contype = 'f'
    WHERE depth > 0 AND pg_get_constraintdef(oid) IN (definition, definition || ' NOT VALID')
$$;
COMMENT ON FUNCTION _snowflake.partition_foreign_keys IS
    'internal: the foreign keys of a table''s partitions that the swap added in place of its own';

-- The definition in an 'attach' leftover comes from a table that users can write. So it is run only if a partition
-- really has a foreign key with that definition.
CREATE FUNCTION _snowflake.do_leftover(l _snowflake.migration_leftovers, relation regclass, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := format('%I.%I', l.schema_name, l.relation_name);
    statement CONSTANT text := CASE l.action
        WHEN 'refresh' THEN 'REFRESH MATERIALIZED VIEW ' || label
        WHEN 'analyze' THEN 'ANALYZE ' || label
        WHEN 'validate' THEN format('ALTER TABLE %s VALIDATE CONSTRAINT %I', label, l.constraint_name)
        ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', label, l.constraint_name, l.definition)
    END;
BEGIN
    DELETE FROM _snowflake.migration_leftovers
    WHERE (migration, action, schema_name, relation_name, constraint_name)
        = (l.migration, l.action, l.schema_name, l.relation_name, l.constraint_name);
    IF l.action = 'attach' AND NOT EXISTS (
        SELECT FROM _snowflake.migration_leftovers
        WHERE (migration, action, schema_name, relation_name) = (l.migration, l.action, l.schema_name, l.relation_name)
    ) THEN
        PERFORM _snowflake.run(format('DROP INDEX %s', oid::regclass), _snowflake.ddl_path(caller_path))
        FROM pg_class WHERE pg_has_role(relowner, 'USAGE') AND relname = ('snowflake_guard_'
            || _snowflake.digest(label, 8))::name;
    END IF;

    IF relation IS NULL OR (CASE l.action
        WHEN 'validate' THEN
            NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (relation, l.constraint_name))
        WHEN 'attach' THEN NOT EXISTS (SELECT FROM _snowflake.partition_foreign_keys(relation, l.definition))
    END) THEN
        RAISE WARNING 'skipped a step, since the schema has changed after the swap'
        USING DETAIL = statement, HINT = 'If an object was only renamed, run this yourself under its new name.';
        RETURN;
    END IF;
    PERFORM _snowflake.free_constraint_name(relation, l.constraint_name) WHERE l.action = 'attach';
    PERFORM _snowflake.run(statement, caller_path);
    PERFORM _snowflake.run(format('COMMENT ON CONSTRAINT %I ON %s IS %L', l.constraint_name, label, l.description),
        _snowflake.ddl_path(caller_path))
    WHERE l.description IS NOT NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.do_leftover IS 'internal: does one leftover, and strikes it off';

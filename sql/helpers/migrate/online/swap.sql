-- The statements of the swap, none of which reads a row, and those that it leaves for afterwards.

CREATE FUNCTION _snowflake.kept_name(col _snowflake.column) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT _snowflake.suffixed(col.name, '_uuid') $$;
COMMENT ON FUNCTION _snowflake.kept_name IS 'internal: the column in which the old uuids stay';

-- A reference may hold a uuid that is no key: in a partition or child without the foreign key, or
-- beside a NULL in a composite one. The swap has no time to look for those, so it keeps the column,
-- in every table that shares it.
CREATE FUNCTION _snowflake.kept_columns(m _snowflake.migration) RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE trees AS MATERIALIZED (
        SELECT top, _snowflake.column_of(tree.table_id, top.name) AS col
        FROM _snowflake.topmost((m.a).narrow) top, _snowflake.with_children(ARRAY[top.table_id]) tree
    ), full_checks AS MATERIALIZED (
        SELECT conrelid, own, confrelid, referenced
        FROM pg_constraint, unnest(conkey, confkey) AS pair(own, referenced)
        WHERE conrelid IN (SELECT table_id FROM unnest((m.a).narrow)) AND contype = 'f'
            AND (confmatchtype = 'f' OR NOT EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attnum <> own AND NOT attnotnull))
    ), checked(table_id, number) AS (
        -- Only a chain that ends at the key counts, or a circle would vouch for itself.
        SELECT table_id::oid, number FROM unnest((m.a).family)
        UNION
        SELECT conrelid, own FROM full_checks JOIN checked ON (confrelid, referenced) = (table_id, number)
    ), needed AS (
        SELECT own AS col FROM unnest((m.a).family) own
        UNION ALL
        SELECT col FROM _snowflake.stored_columns((m.a).narrow) col
        WHERE (table_id::oid, number) NOT IN (TABLE checked)
    )
    SELECT DISTINCT (col).* FROM trees
    WHERE m.map IS NOT NULL AND top IN (SELECT top FROM trees JOIN needed USING (col))
$$;
COMMENT ON FUNCTION _snowflake.kept_columns IS 'internal: the uuid columns that outlast the swap';

CREATE FUNCTION _snowflake.own_checks(a _snowflake.adoption)
    RETURNS TABLE (id oid, is_own boolean, is_valid boolean, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid, conislocal, convalidated, depth
    FROM pg_constraint JOIN _snowflake.with_children(_snowflake.tables_of(a.narrow))
        ON table_id = conrelid
    WHERE oid = ANY (a.checks)
$$;
COMMENT ON FUNCTION _snowflake.own_checks IS
    'internal: the checks on the narrow columns, and whether each table declares its own';

-- Before PostgreSQL 18, a partitioned table can have no NOT VALID foreign key. So the swap adds one
-- to each table that holds rows, and their parents take them over once they are validated.
CREATE FUNCTION _snowflake.foreign_key_parts(a _snowflake.adoption)
    RETURNS TABLE (id oid, holds_rows boolean, is_valid boolean, ends regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT con.oid, relkind <> 'p', convalidated, ARRAY[conrelid, confrelid]::regclass[]
    FROM unnest(a.foreign_keys) AS original, _snowflake.foreign_key_copies(original)
    JOIN pg_constraint con ON con.oid = copy_id
    JOIN pg_class c ON c.oid = conrelid
    ORDER BY original, depth DESC, copy_id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_parts IS
    'internal: the foreign keys of the narrow columns, each after its copies on partitions';

CREATE FUNCTION _snowflake.clearing_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT sql FROM _snowflake.drop_dependent_steps(a)
    UNION ALL
    SELECT (_snowflake.drop_constraint_step(id)).sql FROM unnest(a.foreign_keys) AS id
    UNION ALL
    (SELECT (_snowflake.drop_constraint_step(id)).sql FROM _snowflake.own_checks(a)
    WHERE is_own ORDER BY depth, id)
    UNION ALL
    SELECT sql FROM _snowflake.drop_index_steps(a.indexes)
    UNION ALL
    SELECT format('DROP STATISTICS %s.%I', stxnamespace::regnamespace, stxname)
    FROM pg_statistic_ext WHERE oid IN (SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')))
    UNION ALL
    SELECT sql FROM _snowflake.drop_identity_steps(a)
    UNION ALL
    -- Otherwise it would be dropped with its column.
    SELECT format('ALTER SEQUENCE %s OWNED BY NONE', sequence_id)
    FROM _snowflake.own_sequences(a.narrow) WHERE NOT is_identity
    UNION ALL
    SELECT sql FROM _snowflake.drop_not_null_steps(a.narrow)
$$;
COMMENT ON FUNCTION _snowflake.clearing_sql IS 'internal: drops all that hangs on the old columns';

-- The old columns go last, since they take along the checks that spare NOT NULL its scan.
CREATE FUNCTION _snowflake.exchange_sql(m _snowflake.migration) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS MATERIALIZED (
        SELECT col, table_id, name, depth, is_kept,
            CASE WHEN is_kept THEN _snowflake.kept_name(col)
                ELSE _snowflake.helper_name(m.name, name) END AS aside,
            attislocal, attinhcount = 0 AS is_topmost
        FROM unnest((m.a).narrow) col
        JOIN _snowflake.with_children(_snowflake.tables_of((m.a).narrow)) USING (table_id)
        JOIN pg_attribute ON (attrelid, attnum) = (table_id, number),
        LATERAL (SELECT col IN (SELECT k FROM _snowflake.kept_columns(m) k)) AS kept(is_kept)
    )
    SELECT unnest(ARRAY[
        format('ALTER TABLE %s RENAME COLUMN %I TO %I', table_id, name, aside),
        format('ALTER TABLE %s RENAME COLUMN %I TO %I', table_id, _snowflake.shadow_name(name), name)])
    FROM columns WHERE is_topmost
    UNION ALL
    SELECT sql FROM _snowflake.not_null_steps((m.a).narrow)
    UNION ALL
    SELECT drop_sql FROM _snowflake.table_helpers(m.name)
    WHERE kind IN ('sync', 'watch') AND table_id IN (SELECT table_id FROM columns)
    UNION ALL
    (SELECT format(CASE WHEN is_kept THEN 'ALTER TABLE %s ALTER COLUMN %I DROP DEFAULT'
        ELSE 'ALTER TABLE %s DROP COLUMN %I' END, table_id, aside)
    FROM columns WHERE attislocal ORDER BY depth, col)
$$;
COMMENT ON FUNCTION _snowflake.exchange_sql IS 'internal: puts the new columns in the old ones'' place';

CREATE FUNCTION _snowflake.column_attributes_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM unnest(a.narrow) col JOIN pg_attribute ON (attrelid, attnum) = (table_id, number),
    format('ALTER TABLE ONLY %s ALTER COLUMN %I SET ', table_id, name) AS alter_column, LATERAL (
        VALUES (format('COMMENT ON COLUMN %s IS NULL', _snowflake.label(col))),
            (alter_column || 'STATISTICS ' || nullif(attstattarget, -1)),
            (alter_column || '(' || _snowflake.options_list(attoptions) || ')')
        UNION ALL
        SELECT _snowflake.comments_sql('pg_class', table_id, number)
        UNION ALL
        SELECT _snowflake.grants_sql(table_id, number) WHERE attacl IS NOT NULL
    ) AS settings(statement)
    WHERE statement IS NOT NULL
    UNION ALL
    SELECT sql FROM _snowflake.reference_default_steps(a, a.narrow)
    UNION ALL
    SELECT format('ALTER SEQUENCE %s OWNED BY %s', sequence_id, _snowflake.label(col))
    FROM _snowflake.own_sequences(a.narrow) WHERE NOT is_identity
$$;
COMMENT ON FUNCTION _snowflake.column_attributes_sql IS
    'internal: gives the new columns the comments, settings, grants and defaults of the old ones';

CREATE FUNCTION _snowflake.twin_sql(m _snowflake.migration) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH twins AS MATERIALIZED (
        SELECT t.*, c.oid, relnamespace::regnamespace AS schema
        FROM _snowflake.twins(m) t JOIN pg_class c ON relname = t.name
            AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = t.table_id)
    ), listed AS (
        SELECT array_agg(id) AS ids, array_agg(name) AS names
        FROM unnest((m.a).indexes) AS id LEFT JOIN twins ON original = id
    )
    -- An index keeps the names that its columns had when it was built.
    SELECT format('ALTER TABLE %s.%s RENAME COLUMN %I TO %I', schema, name, new_name, old_name)
    FROM twins, unnest(
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = twins.oid ORDER BY attnum),
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = original ORDER BY attnum)
    ) AS names(new_name, old_name)
    WHERE new_name = _snowflake.shadow_name(old_name)
    UNION ALL
    SELECT sql FROM listed, _snowflake.index_steps(ids, names)
    UNION ALL
    SELECT format('ALTER INDEX %s.%s RENAME TO %I', schema, name,
        (parse_ident(_snowflake.free_name(table_id, '_uuid_key', '')))[2])
    FROM twins WHERE original IS NULL
$$;
COMMENT ON FUNCTION _snowflake.twin_sql IS 'internal: puts the new indexes in the old ones'' place';

CREATE FUNCTION _snowflake.constraint_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH added AS MATERIALIZED (
        (SELECT id, is_own FROM _snowflake.own_checks(a) ORDER BY depth DESC, id)
        UNION ALL
        SELECT id, true FROM _snowflake.foreign_key_parts(a) WHERE holds_rows
    ), statistics AS (
        SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')) AS id
    )
    SELECT _snowflake.add_constraint_sql(id, unchecked => true) FROM added WHERE is_own
    UNION ALL
    SELECT _snowflake.comments_sql('pg_constraint', id) FROM added
    UNION ALL
    SELECT pg_get_statisticsobjdef(id) FROM statistics
    UNION ALL
    SELECT _snowflake.comments_sql('pg_statistic_ext', id) FROM statistics
    UNION ALL
    SELECT sql FROM statistics, _snowflake.statistics_attribute_steps(id)
$$;
COMMENT ON FUNCTION _snowflake.constraint_sql IS
    'internal: makes checks, foreign keys and statistics objects again, without a look at the rows';

CREATE FUNCTION _snowflake.finish_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.refresh_steps(a)
    UNION ALL
    SELECT _snowflake.validate_step(id) FROM _snowflake.foreign_key_parts(a)
    WHERE holds_rows AND is_valid
    UNION ALL
    SELECT _snowflake.new_step(
        concat_ws('; ', VARIADIC _snowflake.add_constraint_sql(id)
            || ARRAY(SELECT _snowflake.comments_sql('pg_constraint', id))),
        'ACCESS EXCLUSIVE', relations => ends)
    FROM _snowflake.foreign_key_parts(a) WHERE NOT holds_rows
    UNION ALL
    (SELECT _snowflake.validate_step(id) FROM _snowflake.own_checks(a)
    WHERE is_valid ORDER BY depth DESC, id)
    UNION ALL
    SELECT _snowflake.new_step(format('ANALYZE %s', table_id), 'SHARE UPDATE EXCLUSIVE',
        reads_rows => true)
    FROM _snowflake.topmost(a.narrow) GROUP BY table_id
$$;
COMMENT ON FUNCTION _snowflake.finish_steps IS
    'internal: the work after the swap, which reads rows but blocks no writer for long';

-- The settings make constants print so that they read back exactly.
CREATE FUNCTION _snowflake.swap_steps(m _snowflake.migration, rows_total bigint)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE') FROM (
        SELECT _snowflake.clearing_sql(m.a)
        UNION ALL SELECT _snowflake.exchange_sql(m)
        UNION ALL SELECT _snowflake.column_attributes_sql(m.a)
        UNION ALL SELECT _snowflake.twin_sql(m)
        UNION ALL SELECT _snowflake.constraint_sql(m.a)
        UNION ALL SELECT sql FROM _snowflake.restore_dependent_steps(m.a)
        UNION ALL SELECT sql FROM _snowflake.recompile_steps(m.a)
        UNION ALL SELECT sql FROM _snowflake.default_steps(m.a) WHERE (m.a).sets_default
        -- The catalog no longer shows what is left to do, so the record has to.
        UNION ALL SELECT _snowflake.record_sql(m, m.stored || jsonb_build_object('rows', rows_total,
            'finish', to_jsonb(ARRAY(SELECT _snowflake.finish_steps(m.a)))))
    ) AS statements(statement)
$$;
COMMENT ON FUNCTION _snowflake.swap_steps IS 'internal: what the swap does under its locks';

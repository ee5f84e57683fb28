-- The statements of an offline adoption, in order. ALTER COLUMN TYPE rebuilds indexes and constraints, but loses some
-- of their settings, and replaces a partition's by fresh copies of the parent's. So these steps restore the lost
-- settings, and drop and make again every index or foreign key that has copies on partitions.

-- In PostgreSQL 18, ALTER COLUMN TYPE fails or loses the constraint's name if a child table both inherits a NOT NULL
-- constraint and declares it itself. So such constraints are dropped first, and added again afterwards.
CREATE FUNCTION _snowflake.remade_not_nulls(a _snowflake.adoption) RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT col FROM unnest(a.narrow) col
        JOIN pg_class c ON c.oid = table_id AND (relhassubclass
            OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid))
        WHERE name IN (
            SELECT (n.col).name FROM _snowflake.not_nulls(a.narrow) n WHERE is_inherited AND is_own))
$$;
COMMENT ON FUNCTION _snowflake.remade_not_nulls IS
    'internal: the columns whose NOT NULL constraints cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.remade_indexes(a _snowflake.adoption) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT oid FROM pg_class JOIN pg_index ON indexrelid = oid
        WHERE oid = ANY (a.indexes) AND (relkind = 'I' OR relispartition
            -- A primary key or a replica identity index would keep NOT NULL from being dropped.
            OR (indisprimary OR indisreplident)
                AND indrelid IN (SELECT table_id FROM unnest(_snowflake.remade_not_nulls(a))))
        ORDER BY oid)
$$;
COMMENT ON FUNCTION _snowflake.remade_indexes IS
    'internal: the indexes that cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.remade_foreign_keys(a _snowflake.adoption) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT con.*
    FROM pg_constraint con
    JOIN pg_class referencing ON referencing.oid = conrelid
    WHERE con.oid = ANY (a.foreign_keys) AND (
        relkind = 'p' AND pg_has_role(relowner, 'USAGE')
        OR conindid IN (SELECT unnest(_snowflake.remade_indexes(a)))
        OR con.oid NOT IN (SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_constraint')))
        -- Tables are rewritten one at a time, and in between a foreign key could not join bigint to text or numeric.
        OR EXISTS (SELECT FROM unnest(a.narrow) col WHERE NOT _snowflake.is_integer(col)))
    ORDER BY con.oid
$$;
COMMENT ON FUNCTION _snowflake.remade_foreign_keys IS
    'internal: the foreign keys that cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.rebuilt_expressions(a _snowflake.adoption) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(definition, ' ') FROM (
        SELECT pg_get_constraintdef(oid) FROM pg_constraint
        WHERE oid = ANY (a.checks) OR contype = 'x' AND conindid = ANY (a.indexes)
        UNION
        SELECT pg_get_expr(tree, indrelid)
        FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) AS t(tree)
        WHERE indexrelid = ANY (a.indexes)
        UNION
        SELECT unnest(pg_get_statisticsobjdef_expressions(id))
        FROM unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')) AS id
    ) AS rebuilt(definition)
$$;
COMMENT ON FUNCTION _snowflake.rebuilt_expressions IS
    'internal: the expressions that ALTER COLUMN TYPE prints and parses again; NULL if there are none';

CREATE FUNCTION _snowflake.rewrite_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- All columns of a table change in one statement, so that the table is rewritten only once.
    SELECT _snowflake.new_step(format('ALTER TABLE %s %s', table_id,
            string_agg(format(CASE WHEN _snowflake.is_integer(col)
                THEN 'ALTER COLUMN %1$I TYPE bigint'
                ELSE 'ALTER COLUMN %1$I DROP DEFAULT, ALTER COLUMN %1$I TYPE bigint USING %2$s'
            END, name, _snowflake.as_bigint(col, quote_ident(name))), ', ' ORDER BY number)),
        'ACCESS EXCLUSIVE',
        format('Rewrites %s and its indexes, and checks its foreign keys. Prepared statements keep '
            'the old type, so recycle the application''s connections afterwards.', table_id),
        rewrites => true, definitions => (SELECT _snowflake.rebuilt_expressions(a)))
    FROM _snowflake.topmost(a.narrow) col
    GROUP BY table_id ORDER BY table_id <> (a.key).table_id, table_id
$$;
COMMENT ON FUNCTION _snowflake.rewrite_steps IS 'internal: makes the narrow columns bigint';

CREATE FUNCTION _snowflake.repair_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT _snowflake.new_step(
        format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT (%s)::bigint', table_id, name,
            pg_get_expr(adbin, adrelid)),
        'ACCESS EXCLUSIVE', format('Restores the default of %s.', _snowflake.label(col)))
    FROM unnest(a.narrow) col JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number)
    WHERE NOT _snowflake.is_integer(col) AND col NOT IN (SELECT f FROM unnest(a.family) f)
    ORDER BY table_id, number)
    UNION ALL
    SELECT _snowflake.index_attribute_steps(id)
    FROM (SELECT unnest(a.indexes) EXCEPT SELECT unnest(_snowflake.remade_indexes(a))
        ORDER BY 1) AS rebuilt(id)
    UNION ALL
    SELECT _snowflake.validate_step(oid) FROM pg_constraint
    WHERE oid = ANY (a.checks) AND coninhcount > 0 AND convalidated AND conname IN (
        SELECT conname FROM pg_constraint WHERE oid = ANY (a.checks) AND NOT convalidated)
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', oid) FROM pg_constraint
    WHERE oid = ANY (a.checks) AND coninhcount > 0
    UNION ALL
    SELECT _snowflake.statistics_attribute_steps(id)
    FROM unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')) AS id
$$;
COMMENT ON FUNCTION _snowflake.repair_steps IS 'internal: restores what ALTER COLUMN TYPE forgets';

-- The SET clauses make dates, intervals and floats in a definition print so that they parse back to the same value.
CREATE FUNCTION _snowflake.adopt_changes(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.drop_dependent_steps(a)
    UNION ALL
    SELECT _snowflake.new_step(lift, 'ACCESS EXCLUSIVE',
        'Lets PostgreSQL see every row when it checks the foreign keys.')
    FROM _snowflake.row_security_sql(a.rechecked)
    UNION ALL
    SELECT _snowflake.drop_constraint_step(oid) FROM _snowflake.remade_foreign_keys(a)
    UNION ALL
    SELECT _snowflake.drop_index_steps(_snowflake.remade_indexes(a))
    UNION ALL
    SELECT _snowflake.drop_identity_steps(a)
    UNION ALL
    SELECT _snowflake.drop_not_null_steps(_snowflake.remade_not_nulls(a))
    UNION ALL
    SELECT _snowflake.rewrite_steps(a)
    UNION ALL
    SELECT _snowflake.not_null_steps(_snowflake.remade_not_nulls(a))
    UNION ALL
    SELECT _snowflake.index_steps(_snowflake.remade_indexes(a))
    UNION ALL
    SELECT _snowflake.foreign_key_steps(oid) FROM _snowflake.remade_foreign_keys(a)
    UNION ALL
    SELECT _snowflake.repair_steps(a)
    UNION ALL
    SELECT _snowflake.new_step(
        restore, 'ACCESS EXCLUSIVE', 'Binds the owner to row security again.')
    FROM _snowflake.row_security_sql(a.rechecked)
    UNION ALL
    SELECT _snowflake.restore_dependent_steps(a)
    UNION ALL
    SELECT _snowflake.recompile_steps(a)
    UNION ALL
    (SELECT _snowflake.new_step(format('ANALYZE %s', table_id), 'SHARE UPDATE EXCLUSIVE',
        'A change of type discards the column''s statistics.', reads_rows => true)
    FROM _snowflake.topmost(a.narrow) GROUP BY table_id ORDER BY table_id)
    UNION ALL
    SELECT _snowflake.refresh_steps(a)
    UNION ALL
    SELECT _snowflake.default_steps(a) WHERE a.sets_default
$$;
COMMENT ON FUNCTION _snowflake.adopt_changes IS 'internal: what an adoption does under its locks';

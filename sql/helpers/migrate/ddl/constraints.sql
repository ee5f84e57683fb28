-- The steps that make constraints and statistics objects again, just as they are now.

-- Finds a foreign key's copies on partitions. The lookup by conparentid uses BETWEEN to get an index scan. With =, the
-- planner would scan all of pg_constraint on each call, because nearly all rows have the same conparentid, zero.
CREATE FUNCTION _snowflake.foreign_key_copies(constraint_id oid)
    RETURNS TABLE (copy_id oid, depth integer)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies(id, referenced, depth) AS (
        SELECT oid, confrelid, 0 FROM pg_constraint WHERE oid = constraint_id
        UNION ALL
        SELECT oid, confrelid, depth + 1
        FROM copies, LATERAL (
            SELECT oid, confrelid FROM pg_constraint WHERE conparentid BETWEEN id AND id OFFSET 0
        ) AS children
        WHERE confrelid = referenced
    )
    SELECT id, depth FROM copies ORDER BY depth DESC, id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_copies IS
    'internal: a foreign key''s copies on the partitions of its table, and last the key itself';

CREATE FUNCTION _snowflake.add_constraint_sql(constraint_id oid, unchecked boolean DEFAULT false)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, conname,
        pg_get_constraintdef(oid), CASE WHEN unchecked AND convalidated THEN ' NOT VALID' END)
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.add_constraint_sql IS
    'internal: adds a constraint again, and if unchecked leaves the stored rows for later';

CREATE FUNCTION _snowflake.drop_constraint_step(constraint_id oid) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.drop_constraint_step IS 'internal: drops a constraint';

CREATE FUNCTION _snowflake.validate_step(constraint_id oid) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        'SHARE UPDATE EXCLUSIVE', format('Checks the rows of %s.', conrelid::regclass),
        reads_rows => true)
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.validate_step IS 'internal: validates a constraint';

-- For a foreign key that references a partitioned table, PostgreSQL adds a hidden constraint for each referenced
-- partition. It names those after the columns, and so may take the name of a foreign key that we have yet to add again.
CREATE FUNCTION _snowflake.free_constraint_name(table_id regclass, wanted name) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run(format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', table_id, wanted,
        _snowflake.suffixed(wanted, '_' || hidden.oid)), '')
    FROM pg_constraint hidden JOIN pg_constraint parent ON parent.oid = hidden.conparentid
    WHERE (hidden.conrelid, hidden.conname) = (table_id, wanted) AND hidden.confrelid <> parent.confrelid
$$;
COMMENT ON FUNCTION _snowflake.free_constraint_name IS 'internal: renames a hidden foreign key that has taken a name';

CREATE FUNCTION _snowflake.free_name_sql(constraint_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT _snowflake.free_constraint_name(%L, %L)', conrelid::regclass, conname)
    FROM pg_constraint own WHERE oid = constraint_id AND EXISTS (
        SELECT FROM pg_constraint other JOIN pg_partitioned_table ON partrelid = other.confrelid
        WHERE (other.conrelid, other.conkey) = (own.conrelid, own.conkey) AND other.oid <> own.oid)
$$;
COMMENT ON FUNCTION _snowflake.free_name_sql IS 'internal: a call of free_constraint_name, where one may be needed';

-- The foreign key is added to each partition first, and the parent's foreign key then takes those constraints over.
-- That way each partition's constraint keeps its name and comment, and stays valid even if the parent's is NOT VALID.
CREATE FUNCTION _snowflake.foreign_key_steps(constraint_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'SHARE ROW EXCLUSIVE',
        format('Restores %s.', pg_describe_object('pg_constraint'::regclass, copy_id, 0)),
        reads_rows => true)
    FROM _snowflake.foreign_key_copies(constraint_id),
        unnest(ARRAY(SELECT _snowflake.free_name_sql(copy_id)) || _snowflake.add_constraint_sql(copy_id)) AS statement
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', copy_id)
    FROM _snowflake.foreign_key_copies(constraint_id)
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_steps IS 'internal: makes a foreign key again';

-- Lists the NOT NULL columns. `constraint_id` is NULL before PostgreSQL 18, where NOT NULL has no row in pg_constraint.
CREATE FUNCTION _snowflake.not_nulls(columns _snowflake.column[])
    RETURNS TABLE (
        col _snowflake.column, constraint_id oid, is_valid boolean, is_inherited boolean,
        is_own boolean, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT col, con.oid, coalesce(convalidated, true), coalesce(coninhcount > 0, false),
        coalesce(conislocal, true) OR NOT EXISTS (
            SELECT FROM pg_inherits JOIN pg_constraint parent ON parent.conrelid = inhparent
            WHERE inhrelid = attrelid
                AND (parent.conname, parent.convalidated) = (con.conname, con.convalidated)),
        depth
    FROM unnest(columns) col
    JOIN _snowflake.with_children(_snowflake.tables_of(columns)) USING (table_id)
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number) AND attnotnull
    LEFT JOIN pg_constraint con ON conrelid = attrelid AND contype = 'n' AND conkey = ARRAY[attnum]
$$;
COMMENT ON FUNCTION _snowflake.not_nulls IS
    'internal: the NOT NULL columns, and whether each has more than a copy of its parent''s rule';

CREATE FUNCTION _snowflake.drop_not_null_steps(columns _snowflake.column[])
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP NOT NULL', (col).table_id, (col).name),
        'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM _snowflake.not_nulls(columns) WHERE is_own ORDER BY depth, col
$$;
COMMENT ON FUNCTION _snowflake.drop_not_null_steps IS 'internal: lets columns be null';

CREATE FUNCTION _snowflake.not_null_steps(columns _snowflake.column[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT _snowflake.new_step(
        coalesce(_snowflake.add_constraint_sql(constraint_id),
            format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', (col).table_id, (col).name)),
        'ACCESS EXCLUSIVE', format('Restores NOT NULL on %s.', _snowflake.label(col)))
    FROM _snowflake.not_nulls(columns) WHERE is_own ORDER BY depth DESC, col)
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', constraint_id)
    FROM _snowflake.not_nulls(columns) WHERE constraint_id IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.not_null_steps IS 'internal: makes columns NOT NULL again';

CREATE FUNCTION _snowflake.statistics_attribute_steps(statistics_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER STATISTICS %s.%I %s', stxnamespace::regnamespace, stxname, setting),
        'SHARE UPDATE EXCLUSIVE', format('Restores a setting of statistics object %I.', stxname))
    FROM pg_statistic_ext, unnest(ARRAY[
        'SET STATISTICS ' || nullif(stxstattarget, -1),
        CASE WHEN pg_get_userbyid(stxowner) <> current_user
            THEN 'OWNER TO ' || stxowner::regrole END
    ]) AS setting
    WHERE oid = statistics_id AND setting IS NOT NULL AND pg_has_role(stxowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.statistics_attribute_steps IS
    'internal: restores a statistics object''s target and owner';

-- The objects that go when a table is dropped, and that must be made again for its copy.

-- Describes the swap as an adoption of every copied table, so as to reuse snowflake_adopt's code for dependent objects.
CREATE FUNCTION _snowflake.replacement(copies _snowflake.copy[]) RETURNS _snowflake.adoption
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    tables CONSTANT regclass[] := ARRAY(SELECT table_id FROM unnest(copies));
    a _snowflake.adoption;
BEGIN
    a.narrow := ARRAY(
        SELECT coalesce(col, (c.table_id, NULL, NULL, NULL)::_snowflake.column)
        FROM unnest(copies) c LEFT JOIN unnest(c.changes) ON true);
    a.dependents := _snowflake.table_dependents(tables);
    a.indexes := ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY (tables));
    a.checks := ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = ANY (tables) AND contype = 'c');
    a.foreign_keys := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0
            AND (conrelid IN (SELECT unnest(tables)) OR confrelid IN (SELECT unnest(tables)))
        ORDER BY oid);
    a.rechecked := ARRAY(
        SELECT member FROM _snowflake.with_partitions(ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass FROM pg_constraint WHERE oid = ANY (a.foreign_keys)))
        GROUP BY member ORDER BY bool_or(member <> top), member);
    -- The tables are locked in the order in which queries lock them, to avoid deadlocks: a view before the tables that
    -- it reads, and a parent before its partitions.
    a.relations := ARRAY(
        SELECT relation FROM (
            SELECT relation, CASE kind WHEN 'view' THEN depth ELSE -10000 END
            FROM unnest(a.dependents) WHERE kind IN ('view', 'attached')
            UNION ALL
            SELECT table_id, -depth FROM unnest(copies)
            UNION ALL
            -- Only the referencing table is listed: the caller must own all of these, but not a referenced table.
            SELECT conrelid, -10000 FROM pg_constraint WHERE oid = ANY (a.foreign_keys)
        ) AS touched(relation, rank)
        GROUP BY relation ORDER BY max(rank) DESC, relation);
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.replacement IS 'internal: everything that replacing tables by their copies touches';

-- Following foreign keys and inheritance: the columns that hold a key's values, and the tables under a table.

-- Finds the columns that hold a key's values. `with_parents` adds their parent tables, for callers that change types: a
-- partition with its own foreign key can be updated alone, but its type changes only together with the parent's.
CREATE FUNCTION _snowflake.linked_columns(key _snowflake.column, with_parents boolean)
    RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE linked(table_id, name) AS (
        SELECT key.table_id::oid, key.name
        UNION
        SELECT next.* FROM linked JOIN pg_attribute own ON (own.attrelid, own.attname) = (table_id, name), LATERAL (
            -- Only pg_depend has an index that leads from a column to the foreign keys which reference it.
            SELECT conrelid, attname
            FROM (
                SELECT objid FROM pg_depend WHERE classid = 'pg_constraint'::regclass
                    AND (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, table_id, own.attnum)
                OFFSET 0
            ) AS uses CROSS JOIN LATERAL (SELECT * FROM pg_constraint WHERE oid = objid OFFSET 0) AS con
            CROSS JOIN unnest(conkey, confkey) AS pair(referencing, referenced)
            JOIN pg_attribute ON (attrelid, attnum) = (conrelid, referencing)
            WHERE contype = 'f' AND conparentid = 0 AND (confrelid, referenced) = (table_id, own.attnum)
            UNION ALL
            SELECT inhrelid, name FROM pg_inherits WHERE inhparent = table_id
            UNION ALL
            SELECT inhparent, name FROM pg_inherits JOIN pg_attribute ON (attrelid, attname) = (inhparent, name)
            WHERE inhrelid = table_id AND with_parents AND atttypid <> 'bigint'::regtype
        ) AS next
    )
    SELECT array_agg(col ORDER BY col.table_id <> key.table_id, col.table_id, col.number)
    FROM linked l, _snowflake.column_of(l.table_id, l.name) col
$$;
COMMENT ON FUNCTION _snowflake.linked_columns IS
    'internal: a key, and every column that references or inherits it, through any depth';

CREATE FUNCTION _snowflake.topmost(columns _snowflake.column[]) RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM unnest(columns) col
    WHERE (col.table_id::oid, col.name) NOT IN (
        SELECT inhrelid, parent.name
        FROM unnest(columns) parent JOIN pg_inherits ON inhparent = parent.table_id)
$$;
COMMENT ON FUNCTION _snowflake.topmost IS
    'internal: those of the columns that a statement on another of them does not reach';

CREATE FUNCTION _snowflake.tables_of(columns _snowflake.column[]) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT ARRAY(SELECT DISTINCT table_id FROM unnest(columns)) $$;
COMMENT ON FUNCTION _snowflake.tables_of IS 'internal: the tables that have these columns';

CREATE FUNCTION _snowflake.outside_references(columns _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, referenced regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT col, confrelid::regclass
    FROM unnest(columns) col, LATERAL (SELECT * FROM pg_constraint WHERE conrelid = col.table_id OFFSET 0) AS con,
        unnest(conkey, confkey) AS pair(referencing, referenced)
    WHERE contype = 'f' AND conparentid = 0 AND referencing = col.number
        AND (confrelid, referenced) NOT IN (SELECT table_id::oid, number FROM unnest(columns))
$$;
COMMENT ON FUNCTION _snowflake.outside_references IS
    'internal: those of the columns that also reference a column which is not among them';

CREATE FUNCTION _snowflake.with_children(tables regclass[])
    RETURNS TABLE (table_id regclass, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree(id, depth) AS (
        SELECT unnest(tables)::oid, 0
        UNION
        SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = id
    )
    SELECT id::regclass, max(depth) FROM tree GROUP BY id
$$;
COMMENT ON FUNCTION _snowflake.with_children IS
    'internal: tables or indexes with all their partitions and children, which lie deeper';

-- Lists tables with their partitions. PostgreSQL's pg_partition_tree is not used, because it locks every partition.
CREATE FUNCTION _snowflake.with_partitions(tables regclass[])
    RETURNS TABLE (top regclass, member regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree(top, member) AS (
        SELECT DISTINCT id, id::oid FROM unnest(tables) AS id
        UNION ALL
        SELECT top, inhrelid FROM tree
        JOIN pg_partitioned_table ON partrelid = member JOIN pg_inherits ON inhparent = member
    )
    SELECT top, member::regclass FROM tree
$$;
COMMENT ON FUNCTION _snowflake.with_partitions IS
    'internal: each table with itself and with each partition under it';

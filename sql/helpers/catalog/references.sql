-- The columns that hold a key's values: by foreign key or by inheritance.

CREATE FUNCTION _snowflake.foreign_key_pairs()
    RETURNS TABLE (
        constraint_id oid, from_table oid, from_number smallint, to_table oid, to_number smallint)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid, conrelid, pair.referencing, confrelid, pair.referenced
    FROM pg_constraint c, unnest(conkey, confkey) AS pair(referencing, referenced)
    WHERE contype = 'f' AND conparentid = 0
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_pairs IS
    'internal: each column of each declared foreign key, with the column that it references';

-- A partition with a foreign key of its own can be updated alone, but can change a column's type
-- only together with its parent and siblings. `with_parents` takes those in.
CREATE FUNCTION _snowflake.linked_columns(key _snowflake.column, with_parents boolean)
    RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE links(source, source_name, target, target_name) AS MATERIALIZED (
        SELECT to_table, t.attname, from_table, f.attname
        FROM _snowflake.foreign_key_pairs()
        JOIN pg_attribute t ON (t.attrelid, t.attnum) = (to_table, to_number)
        JOIN pg_attribute f ON (f.attrelid, f.attnum) = (from_table, from_number)
        UNION ALL
        SELECT inhparent, attname, inhrelid, attname
        FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attnum > 0
        UNION ALL
        SELECT inhrelid, attname, inhparent, attname
        FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attnum > 0
        WHERE with_parents AND atttypid <> 'bigint'::regtype
    ), linked(table_id, name) AS (
        SELECT key.table_id::oid, key.name
        UNION
        SELECT target, target_name
        FROM linked JOIN links ON (source, source_name) = (table_id, name)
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
    SELECT DISTINCT col, to_table::regclass
    FROM unnest(columns) col
    JOIN _snowflake.foreign_key_pairs()
        ON (from_table, from_number) = (col.table_id, col.number)
    WHERE (to_table, to_number) NOT IN (SELECT table_id::oid, number FROM unnest(columns))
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

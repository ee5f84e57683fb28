-- What follows a table that is dropped, and has to be made again for its copy.

-- A table's own indexes, constraints, defaults and the like are left out: the copy gets those otherwise.
CREATE FUNCTION _snowflake.users_of(used_catalog regclass, used oid, is_table boolean)
    RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS (
        SELECT *, true AS is_direct FROM pg_depend WHERE (refclassid, refobjid) = (used_catalog, used)
        UNION ALL
        SELECT d.*, false FROM pg_class c
        JOIN pg_type t ON t.oid = c.reltype
        JOIN pg_depend d ON refclassid = 'pg_type'::regclass AND refobjid IN (t.oid, t.typarray)
        WHERE (c.tableoid, c.oid) = (used_catalog, used)
    ), sorted AS (
        SELECT classid, objid, objsubid, coalesce(r.ev_class, t.tgrelid, p.polrelid, c.oid) AS relation, CASE
            WHEN r.rulename = '_RETURN' OR c.relkind IN ('v', 'm') THEN 'view'
            -- A partition's copy of a trigger comes and goes with the original.
            WHEN t.tgisinternal OR t.tgparentid <> 0 OR t.tgname ~ '^!snowflake_[0-9a-f]{8}$' THEN NULL
            WHEN coalesce(r.oid, t.oid, p.oid) IS NOT NULL THEN 'attached'
            WHEN f.prokind IN ('f', 'p') THEN 'routine'
            WHEN NOT is_direct OR used_catalog <> 'pg_class'::regclass THEN 'blocker'
            WHEN con.contype = 'f' OR used IN (i.indrelid, d.adrelid, con.conrelid) THEN NULL
            WHEN is_table AND (c.relkind IN ('r', 'p', 'f', 'S')
                OR classid = ANY ('{pg_statistic_ext,pg_publication_rel}'::regclass[])) THEN NULL
            ELSE 'blocker'
        END AS kind
        FROM uses
        LEFT JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
        LEFT JOIN pg_trigger t ON (classid, objid) = (t.tableoid, t.oid)
        LEFT JOIN pg_policy p ON (classid, objid) = (p.tableoid, p.oid)
        LEFT JOIN pg_proc f ON (classid, objid) = (f.tableoid, f.oid)
        LEFT JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid)
        LEFT JOIN pg_constraint con ON (classid, objid) = (con.tableoid, con.oid)
        LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
        LEFT JOIN pg_index i ON indexrelid = c.oid
        WHERE deptype <> 'i'
    )
    SELECT kind, 'pg_class'::regclass, relation, 0, relation::regclass, 1
    FROM sorted WHERE kind = 'view' AND relation <> used
    UNION
    SELECT kind, classid::regclass, objid, objsubid, relation::regclass, 1 FROM sorted WHERE kind <> 'view'
$$;
COMMENT ON FUNCTION _snowflake.users_of IS 'internal: what depends on a table, a view or a routine as a whole';

CREATE FUNCTION _snowflake.table_dependents(tables regclass[]) RETURNS _snowflake.dependent[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached AS (
        SELECT d.* FROM unnest(tables) AS id, _snowflake.users_of('pg_class', id, true) d
        UNION
        SELECT d.kind, d.catalog, d.object_id, d.sub_id, d.relation, r.depth + 1
        FROM reached r, _snowflake.users_of(r.catalog, r.object_id, false) d
        -- Views and routines can be defined in a circle. PostgreSQL then refuses to drop them.
        WHERE r.kind IN ('view', 'routine') AND r.depth < 200
    )
    SELECT ARRAY(
        SELECT (kind, catalog, object_id, sub_id, relation, max(depth))::_snowflake.dependent
        FROM reached GROUP BY kind, catalog, object_id, sub_id, relation
        ORDER BY kind NOT IN ('view', 'routine'), max(depth), catalog, object_id)
$$;
COMMENT ON FUNCTION _snowflake.table_dependents IS
    'internal: what depends on tables, through any depth of views and routines, in an order to create it in';

-- The steps and blockers that the offline path has for dependents take an adoption, so this makes one
-- in which the whole of each table counts as narrow.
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
    -- A query locks a view before what lies under it, and a parent before its partitions.
    a.relations := ARRAY(
        SELECT relation FROM (
            SELECT relation, CASE kind WHEN 'view' THEN depth ELSE -10000 END
            FROM unnest(a.dependents) WHERE kind IN ('view', 'attached')
            UNION ALL
            SELECT table_id, -depth FROM unnest(copies)
            UNION ALL
            -- The caller must own a table to add a foreign key to it, but not to refer to it.
            SELECT conrelid, -10000 FROM pg_constraint WHERE oid = ANY (a.foreign_keys)
        ) AS touched(relation, rank)
        GROUP BY relation ORDER BY max(rank) DESC, relation);
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.replacement IS 'internal: everything that replacing tables by their copies touches';

-- What stands in the way of ALTER COLUMN TYPE, and what is to become of it.

CREATE TYPE _snowflake.dependent AS (
    -- 'view' and 'attached' (a trigger, rule or policy) are dropped and made again. Nothing here
    -- can carry a 'blocker' over.
    kind text,
    catalog regclass,
    object_id oid,
    sub_id integer,
    -- The view itself, or the relation that the object is attached to.
    relation regclass,
    -- An object lies deeper than every view that it uses.
    depth integer
);
COMMENT ON TYPE _snowflake.dependent IS 'internal: an object that depends on a column or a view';

CREATE FUNCTION _snowflake.direct_dependents(used regclass, column_number smallint)
    RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS (
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = used
            AND refobjsubid = coalesce(column_number, refobjsubid)
        UNION ALL
        SELECT d.* FROM pg_class c
        JOIN pg_type t ON t.oid = c.reltype
        JOIN pg_depend d ON refclassid = 'pg_type'::regclass AND refobjid IN (t.oid, t.typarray)
        WHERE c.oid = used AND column_number IS NULL
    ), sorted AS (
        SELECT classid, objid, objsubid,
            coalesce(r.ev_class, t.tgrelid, p.polrelid, c.oid) AS relation,
            CASE
                WHEN r.rulename = '_RETURN' OR c.relkind IN ('v', 'm') THEN 'view'
                -- A partition's copy of a trigger comes and goes with the original.
                WHEN t.tgparentid <> 0 THEN NULL
                WHEN coalesce(r.oid, t.oid, p.oid) IS NOT NULL THEN 'attached'
                -- Indexes and defaults are rebuilt by ALTER TABLE, or along with their view.
                WHEN c.relkind IN ('i', 'I') AND (deptype = 'a' OR column_number IS NOT NULL)
                    OR classid = 'pg_attrdef'::regclass AND deptype = 'a' THEN NULL
                WHEN column_number IS NOT NULL AND (c.relkind = 'S'
                    OR classid = ANY ('{pg_constraint,pg_statistic_ext}'::regclass[])) THEN NULL
                ELSE 'blocker'
            END AS kind
        FROM uses
        LEFT JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
        LEFT JOIN pg_trigger t ON (classid, objid) = (t.tableoid, t.oid)
        LEFT JOIN pg_policy p ON (classid, objid) = (p.tableoid, p.oid)
        LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
        WHERE deptype <> 'i'
    )
    SELECT kind, 'pg_class'::regclass, relation, 0, relation::regclass, 1
    FROM sorted WHERE kind = 'view' AND relation <> used
    UNION
    SELECT kind, classid::regclass, objid, objsubid, relation::regclass, 1
    FROM sorted WHERE kind <> 'view'
$$;
COMMENT ON FUNCTION _snowflake.direct_dependents IS
    'internal: what depends on a column, or with no column on any part of a view';

CREATE FUNCTION _snowflake.dependents(columns _snowflake.column[]) RETURNS _snowflake.dependent[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached AS (
        SELECT d.*
        FROM unnest(columns) c, _snowflake.direct_dependents(c.table_id, c.number) d
        UNION
        SELECT d.kind, d.catalog, d.object_id, d.sub_id, d.relation, r.depth + 1
        FROM reached r, _snowflake.direct_dependents(r.relation, NULL) d
        -- Views can be defined in a circle, but no true chain is longer than there are views.
        WHERE r.kind = 'view'
            AND r.depth <= (SELECT count(*) FROM pg_class WHERE relkind IN ('v', 'm'))
    )
    SELECT ARRAY(
        SELECT (kind, catalog, object_id, sub_id, relation, max(depth))
            ::_snowflake.dependent
        FROM reached GROUP BY kind, catalog, object_id, sub_id, relation
        ORDER BY kind <> 'view', max(depth), catalog, object_id)
$$;
COMMENT ON FUNCTION _snowflake.dependents IS
    'internal: what depends on columns, through any depth of views, in an order to create it in';

CREATE FUNCTION _snowflake.objects_on(columns _snowflake.column[], catalog regclass) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT DISTINCT objid
        FROM unnest(columns) col, LATERAL (
            SELECT classid, objid FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, col.table_id, col.number)
            -- This keeps the lookup by column, which is quicker than any join of the whole catalog.
            OFFSET 0
        ) AS uses
        WHERE classid = catalog ORDER BY objid)
$$;
COMMENT ON FUNCTION _snowflake.objects_on IS
    'internal: the objects of one catalog that depend directly on any of the columns';

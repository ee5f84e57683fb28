-- The objects that depend on a column or a table, and what a migration must do with each. That depends on whether the
-- migration replaces the whole table by a copy (`drops_table`) or changes a column's type in place.

CREATE TYPE _snowflake.dependent AS (
    -- A 'view', a 'routine' and an 'attached' object (a trigger, rule or policy) are dropped and made again.
    -- A 'blocker' is an object that we cannot make again, so the user has to drop it.
    kind text,
    catalog regclass,
    object_id oid,
    sub_id integer,
    -- The view itself, or the relation that the object is attached to.
    relation regclass,
    -- Objects are created in order of depth: each is deeper than every view or routine that it uses.
    depth integer
);
COMMENT ON TYPE _snowflake.dependent IS 'internal: an object that depends on a column, a table or a view';

-- Lists the objects that use `used`. Those that a migration need not drop and make again get kind NULL and are omitted.
CREATE FUNCTION _snowflake.users_of(used_catalog regclass, used oid, column_number smallint, drops_table boolean)
    RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS (
        SELECT *, true AS is_direct FROM pg_depend
        WHERE (refclassid, refobjid) = (used_catalog, used) AND refobjsubid = coalesce(column_number, refobjsubid)
        UNION ALL
        SELECT d.*, false FROM pg_class c
        JOIN pg_type t ON t.oid = c.reltype
        JOIN pg_depend d ON refclassid = 'pg_type'::regclass AND refobjid IN (t.oid, t.typarray)
        WHERE (c.tableoid, c.oid) = (used_catalog, used) AND column_number IS NULL
    ), sorted AS (
        SELECT classid, objid, objsubid, coalesce(r.ev_class, t.tgrelid, p.polrelid, c.oid) AS relation, CASE
            WHEN r.rulename = '_RETURN' OR c.relkind IN ('v', 'm') THEN 'view'
            -- A partition's copy of a trigger is dropped and made together with the original.
            WHEN t.tgparentid <> 0 THEN NULL
            -- Triggers of foreign keys, and the online migration's own trigger, need not be made again on the copy.
            WHEN drops_table AND (t.tgisinternal OR t.tgname ~ '^!snowflake_[0-9a-f]{8}$') THEN NULL
            WHEN coalesce(r.oid, t.oid, p.oid) IS NOT NULL THEN 'attached'
            WHEN NOT drops_table THEN CASE
                -- ALTER TABLE rebuilds a column's indexes and default, and those of a view are made with the view.
                WHEN c.relkind IN ('i', 'I') AND (deptype = 'a' OR column_number IS NOT NULL)
                    OR classid = 'pg_attrdef'::regclass AND deptype = 'a' THEN NULL
                WHEN column_number IS NOT NULL AND (c.relkind = 'S'
                    OR classid = ANY ('{pg_constraint,pg_statistic_ext}'::regclass[])) THEN NULL
                ELSE 'blocker'
            END
            WHEN f.prokind IN ('f', 'p') THEN 'routine'
            WHEN NOT is_direct OR used_catalog <> 'pg_class'::regclass THEN 'blocker'
            -- Other steps give the copy its foreign keys, and the table's own indexes, defaults and so on.
            WHEN con.contype = 'f' OR used IN (i.indrelid, d.adrelid, con.conrelid) THEN NULL
            WHEN (SELECT relkind NOT IN ('v', 'm') FROM pg_class WHERE oid = used)
                AND (c.relkind IN ('r', 'p', 'f', 'S')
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
COMMENT ON FUNCTION _snowflake.users_of IS
    'internal: what depends directly on a column, or with no column on any part of a table, a view or a routine';

CREATE FUNCTION _snowflake.dependents(columns _snowflake.column[], drops_table boolean DEFAULT false)
    RETURNS _snowflake.dependent[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached AS (
        SELECT d.* FROM unnest(columns) c, _snowflake.users_of('pg_class', c.table_id, c.number, drops_table) d
        UNION
        SELECT d.kind, d.catalog, d.object_id, d.sub_id, d.relation, r.depth + 1
        FROM reached r, _snowflake.users_of(r.catalog, r.object_id, NULL, drops_table) d
        -- Views and routines can use each other in a circle, so the depth is limited. Without drops_table only views
        -- are followed, and a chain without a circle cannot be longer than the number of views.
        WHERE r.kind IN ('view', 'routine') AND CASE WHEN drops_table THEN r.depth < 200
            ELSE r.depth <= (SELECT count(*) FROM pg_class WHERE relkind IN ('v', 'm')) END
    )
    SELECT ARRAY(
        SELECT (kind, catalog, object_id, sub_id, relation, max(depth))::_snowflake.dependent
        FROM reached GROUP BY kind, catalog, object_id, sub_id, relation
        ORDER BY kind NOT IN ('view', 'routine'), max(depth), catalog, object_id)
$$;
COMMENT ON FUNCTION _snowflake.dependents IS
    'internal: what depends on columns, through any depth of views and routines, in an order to create it in';

CREATE FUNCTION _snowflake.table_dependents(tables regclass[]) RETURNS _snowflake.dependent[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.dependents(ARRAY(SELECT (id, NULL, NULL, NULL)::_snowflake.column FROM unnest(tables) id), true)
$$;
COMMENT ON FUNCTION _snowflake.table_dependents IS 'internal: the dependents of whole tables that are to be dropped';

CREATE FUNCTION _snowflake.objects_on(columns _snowflake.column[], catalog regclass) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT DISTINCT objid
        FROM unnest(columns) col, LATERAL (
            SELECT classid, objid FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, col.table_id, col.number)
            -- OFFSET 0 makes the planner look each column up by index, which is quicker than joining all of pg_depend.
            OFFSET 0
        ) AS uses
        WHERE classid = catalog ORDER BY objid)
$$;
COMMENT ON FUNCTION _snowflake.objects_on IS
    'internal: the objects of one catalog that depend directly on any of the columns';

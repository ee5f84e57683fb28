-- The blockers of an adoption that can be found in the catalog alone.

CREATE FUNCTION _snowflake.row_holders(row_type oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE uses(type_id, holder, number) AS (
        SELECT row_type, NULL::oid, NULL::integer
        UNION
        -- A column may hold the row type inside arrays, domains, ranges and composite types, nested to any depth.
        SELECT CASE WHEN c.oid IS NULL THEN objid WHEN relkind = 'c' THEN reltype END,
            CASE WHEN relkind NOT IN ('v', 'c') THEN objid END, objsubid
        FROM uses JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type_id)
        LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        WHERE classid IN ('pg_type'::regclass, 'pg_class'::regclass)
    )
    SELECT pg_describe_object('pg_class'::regclass, holder, number) FROM uses WHERE holder IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.row_holders IS 'internal: the columns that store values of a row type';

CREATE FUNCTION _snowflake.column_blockers(narrow _snowflake.column[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker',
        format('%s cannot become a bigint: %s', _snowflake.label(col), why)
    FROM unnest(narrow) col
    JOIN pg_class c ON c.oid = col.table_id
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number),
    LATERAL (
        SELECT format('its type is the domain %s. Give it a domain over bigint.', atttypid::regtype)
        WHERE atttypid <> col.base_type
        UNION ALL
        SELECT format('its table is of type %s. Use ALTER TYPE on that.', reloftype::regtype)
        WHERE reloftype <> 0
        UNION ALL
        SELECT 'it is inherited from several parents. Detach all but one with NO INHERIT.'
        WHERE attinhcount > 1
        UNION ALL
        SELECT format('index %s has an operator class for its present type. Drop that first.',
            indexrelid::regclass)
        FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) AS listed(number, class)
        WHERE indrelid = c.oid AND listed.number = col.number
            AND NOT (SELECT opcdefault FROM pg_opclass WHERE oid = class)
        UNION ALL
        -- pg_depend lists a column as internally dependent on its own table only if the column is in the partition key.
        SELECT 'it is in the partition key. Move the rows to a table that has it as a bigint.'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = (c.tableoid, c.oid, col.number)
            AND (refclassid, refobjid, refobjsubid, deptype) = (c.tableoid, c.oid, 0, 'i')
        UNION ALL
        SELECT format('%s stores whole rows of its table. Change or drop that first.', holder)
        FROM _snowflake.row_holders(c.reltype) AS holder
    ) AS reasons(why)
$$;
COMMENT ON FUNCTION _snowflake.column_blockers IS 'internal: why columns cannot be widened';

CREATE FUNCTION _snowflake.view_blockers(view_id regclass) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT kind, format('%s cannot be made again: %s', view_id, why)
    FROM pg_class c, LATERAL (
        SELECT 'blocker', 'it is a temporary view of another connection. End that connection.'
        WHERE pg_is_other_temp_schema(relnamespace)
        UNION ALL
        SELECT 'blocker', format('it is part of %s. Drop that first.',
            pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
        UNION ALL
        SELECT 'denied', format('role %s may not create in schema %s. Grant it CREATE there.',
            oid::regrole, relnamespace::regnamespace)
        FROM pg_roles
        WHERE (rolname = current_user OR oid = relowner) AND relpersistence <> 't'
            AND NOT has_schema_privilege(oid, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT 'denied', format(
            'the caller may not hand it back to role %s. Call as that role.', relowner::regrole)
        WHERE pg_has_role(relowner, 'USAGE')
            AND NOT _snowflake.can_become(current_user, relowner)
    ) AS reasons(kind, why)
    WHERE c.oid = view_id
$$;
COMMENT ON FUNCTION _snowflake.view_blockers IS 'internal: why the caller cannot make a view again';

-- A view, check or index is made again from its printed text. That text may then resolve to another role's overload in
-- the same schema, if the overload fits better. It can fit better if the present function takes a pseudo-type such as
-- anyelement, or takes the narrow type of a column that becomes a bigint.
CREATE FUNCTION _snowflake.overload_blockers(relations regclass[], narrow _snowflake.column[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH objects AS MATERIALIZED (
        SELECT classid, objid, relowner FROM pg_class c
        JOIN pg_depend ON (refclassid, refobjid) = (c.tableoid, c.oid) WHERE c.oid = ANY (relations)
        UNION
        -- pg_depend lists the functions in a partition key under the table itself.
        SELECT tableoid, oid, relowner FROM pg_class WHERE oid = ANY (relations)
    ), calls AS MATERIALIZED (
        SELECT classid, objid, relowner, used.*
        FROM objects JOIN pg_depend USING (classid, objid)
        JOIN _snowflake.callables() used ON (used.catalog, used.id) = (refclassid, refobjid)
        WHERE EXISTS (
            SELECT FROM pg_type t WHERE t.oid = ANY (used.arguments) AND (typtype = 'p'
                OR ARRAY[t.oid, typelem] && ARRAY(SELECT base_type::oid FROM unnest(narrow))))
    )
    SELECT DISTINCT 'blocker', format('%s uses %s, and might use %s of role %s in its place. Drop or '
        'rename that first.', pg_describe_object(classid, objid, 0),
        pg_describe_object(calls.catalog, calls.id, 0), pg_describe_object(rival.catalog, rival.id, 0),
        rival.owner::regrole)
    FROM calls JOIN _snowflake.callables() rival USING (name, home)
    WHERE NOT (_snowflake.has_callers_rights(rival.owner)
        OR pg_has_role(rival.owner, calls.owner, 'MEMBER') OR pg_has_role(rival.owner, relowner, 'MEMBER'))
$$;
COMMENT ON FUNCTION _snowflake.overload_blockers IS
    'internal: the calls in the relations'' definitions that another role''s overload could take over';

CREATE FUNCTION _snowflake.hidden_operator_blockers(a _snowflake.adoption)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH remade(catalog, id) AS (
        SELECT catalog::oid, object_id FROM unnest(a.dependents) WHERE kind <> 'blocker'
    ), definitions(catalog, id, parsed, printed) AS (
        SELECT catalog, id, concat(ev_qual, ev_action), pg_get_ruledef(r.oid)
        FROM remade JOIN pg_rewrite r ON (r.tableoid, r.oid) = (catalog, id)
        UNION ALL
        SELECT catalog, id, ev_action::text, pg_get_viewdef(id)
        FROM remade JOIN pg_rewrite ON (ev_class, ev_type) = (id, '1') WHERE catalog = 'pg_class'::regclass
        UNION ALL
        SELECT catalog, id, concat(polqual, polwithcheck),
            concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM remade JOIN pg_policy p ON (p.tableoid, p.oid) = (catalog, id)
        UNION ALL
        SELECT catalog, id, tgqual::text, pg_get_triggerdef(id)
        FROM remade JOIN pg_trigger t ON (t.tableoid, t.oid) = (catalog, id)
        UNION ALL
        SELECT tableoid, oid, conbin::text, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE oid = ANY (a.checks)
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, concat(indexprs, indpred), pg_get_indexdef(indexrelid)
        FROM pg_index WHERE indexrelid = ANY (a.indexes)
            OR indrelid = ANY (ARRAY(SELECT id FROM remade WHERE catalog = 'pg_class'::regclass))
    )
    SELECT 'blocker', format('%s uses operator %s in NULLIF, IS DISTINCT FROM, CASE or USING, and might '
        'compare differently when it is made again. Write that comparison with = or <>, or drop it '
        'first and create it again afterwards.', pg_describe_object(catalog, id, 0), hidden)
    FROM definitions, _snowflake.hidden_operator(parsed, printed) AS hidden WHERE hidden IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.hidden_operator_blockers IS
    'internal: the definitions that would not read back as they are';

-- The second query finds migrations of release 1.1.0 by the comment on their added columns (see online/restored.sql).
CREATE FUNCTION _snowflake.other_migrations(tables regclass[], own text DEFAULT NULL)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('%s is part of an online migration. Finish that first, or take it back '
        'with snowflake_online_undo.', table_id)
    FROM (
        SELECT table_id FROM _snowflake.migration_members() WHERE migration IS DISTINCT FROM own
        UNION
        SELECT objoid FROM pg_description
        WHERE classoid = 'pg_class'::regclass AND objoid = ANY (tables) AND objsubid > 0
            AND description ~ '^snowflake_online_[0-9a-f]{8}: '
    ) AS taken
    WHERE table_id = ANY (tables)
$$;
COMMENT ON FUNCTION _snowflake.other_migrations IS
    'internal: the tables that are in an online migration besides the given one';

CREATE FUNCTION _snowflake.key_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('%s is a generated column, and can have no default. '
        'Use ALTER COLUMN ... DROP EXPRESSION first.', _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attgenerated <> ''
    UNION ALL
    SELECT 'blocker', format('%s references %s, so it cannot make up its own values. '
        'Adopt that table instead.', _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col = ANY (a.family)
$$;
COMMENT ON FUNCTION _snowflake.key_blockers IS 'internal: why a column cannot draw IDs';

CREATE FUNCTION _snowflake.type_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('%s also references %s, whose key would %s. Drop that foreign key first.',
        _snowflake.label(col), referenced,
        CASE WHEN is_number THEN 'keep its values' ELSE 'stay of type ' || (col).base_type END)
    FROM _snowflake.outside_references(a.linked),
        LATERAL (SELECT (col).base_type = ANY ('{int2,int4,int8,numeric}'::regtype[])) AS t(is_number)
    WHERE (col <> ALL (a.family) OR NOT a.sets_default) AND (a.is_mapped OR NOT is_number)
    UNION ALL
    SELECT * FROM _snowflake.column_blockers(a.narrow)
$$;
COMMENT ON FUNCTION _snowflake.type_blockers IS 'internal: why a column and its references cannot change';

CREATE FUNCTION _snowflake.remake_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(a.relations)
    UNION ALL
    SELECT * FROM _snowflake.distributed(a.relations)
    UNION ALL
    SELECT * FROM _snowflake.overload_blockers(a.relations, a.narrow) WHERE a.narrow <> '{}'
    UNION ALL
    SELECT * FROM _snowflake.hidden_operator_blockers(a)
    UNION ALL
    SELECT b.* FROM unnest(a.dependents) d, _snowflake.view_blockers(d.relation) b
    WHERE d.kind = 'view'
$$;
COMMENT ON FUNCTION _snowflake.remake_blockers IS
    'internal: why the caller cannot alter the relations, or make their dependents again';

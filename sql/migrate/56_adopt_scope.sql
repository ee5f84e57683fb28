-- What adopting a key touches, and what in the catalog forbids it. Nothing here takes a lock.

CREATE TYPE _snowflake.adoption AS (
    key _snowflake.column,
    layout snowflake_layout,
    -- The key in its table and in every partition or child.
    family _snowflake.column[],
    -- Whether any of the family still needs its default.
    sets_default boolean,
    linked _snowflake.column[],
    -- Those of the linked columns that are not yet bigint.
    narrow _snowflake.column[],
    dependents _snowflake.dependent[],
    -- The tables at both ends of each foreign key that widening makes PostgreSQL check again.
    rechecked regclass[],
    -- Every table and view that is altered, in the order to lock them in.
    relations regclass[]
);
COMMENT ON TYPE _snowflake.adoption IS 'internal: everything that adopting one key touches';

CREATE FUNCTION _snowflake.adoption_of(
    table_name regclass, column_name name, layout snowflake_layout
) RETURNS _snowflake.adoption
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a _snowflake.adoption;
BEGIN
    a.key := _snowflake.key_column(table_name, column_name);
    a.layout := _snowflake.column_layout(table_name, (a.key).name, layout, 'twitter');
    IF a.layout::text = 'daily' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'cannot adopt a column in layout "daily"',
            DETAIL = 'That layout belongs to snowflake_daily_nextval, which needs a key.',
            HINT = 'Choose another layout, or set the default with ALTER TABLE.';
    END IF;
    a.family := ARRAY(
        WITH RECURSIVE tree(id) AS (
            SELECT table_name::oid
            UNION
            SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id
        )
        SELECT _snowflake.column_of(id, (a.key).name) FROM tree);
    a.sets_default := EXISTS (
        SELECT FROM unnest(a.family)
        WHERE _snowflake.default_layout(table_id, name)::text
            IS DISTINCT FROM a.layout::text);
    a.linked := _snowflake.linked_columns(a.key, with_parents => true);
    a.narrow := ARRAY(SELECT col FROM unnest(a.linked) col WHERE base_type <> 'bigint'::regtype);
    a.dependents := _snowflake.dependents(a.narrow);
    a.rechecked := ARRAY(
        SELECT unnest(ARRAY[from_table, to_table])
        FROM _snowflake.foreign_key_pairs() JOIN unnest(a.narrow)
            ON (table_id, number) IN ((from_table, from_number), (to_table, to_number)));

    -- A query locks a view before what lies under it. The same order avoids a deadlock with it.
    a.relations := ARRAY(
        SELECT relation FROM (
            SELECT relation, CASE kind WHEN 'view' THEN depth ELSE 0 END
            FROM unnest(a.dependents) WHERE kind <> 'blocker'
            UNION ALL
            SELECT table_id, 0 FROM unnest(a.narrow)
            UNION ALL
            -- ALTER TABLE locks those of other roles too, but the caller may not do so beforehand.
            SELECT oid, 0 FROM pg_class
            WHERE oid = ANY (a.rechecked) AND pg_has_role(relowner, 'USAGE')
            UNION ALL
            SELECT table_id, 0 FROM unnest(a.family) WHERE a.sets_default
        ) AS touched(relation, depth)
        GROUP BY relation ORDER BY max(depth) DESC, relation <> table_name, relation);
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.adoption_of IS 'internal: finds everything that an adoption touches';

CREATE FUNCTION _snowflake.column_blockers(narrow _snowflake.column[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker',
        format('%s cannot become a bigint: %s', _snowflake.label(col), why)
    FROM unnest(narrow) col
    JOIN pg_class c ON c.oid = col.table_id
    JOIN pg_type row_type ON row_type.oid = c.reltype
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
        -- Only the columns of a partition key depend on their own table.
        SELECT 'it is in the partition key. Move the rows to a table that has it as a bigint.'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = (c.tableoid, c.oid, col.number)
            AND (refclassid, refobjid, refobjsubid, deptype) = (c.tableoid, c.oid, 0, 'i')
        UNION ALL
        SELECT format('%s stores whole rows of its table. Change or drop that first.',
            pg_describe_object(classid, objid, objsubid))
        FROM pg_depend JOIN pg_class holder ON (classid, objid) = (holder.tableoid, holder.oid)
        WHERE refclassid = row_type.tableoid AND refobjid IN (row_type.oid, row_type.typarray)
            AND holder.relkind NOT IN ('v', 'c')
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

CREATE FUNCTION _snowflake.catalog_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(a.relations)
    UNION ALL
    SELECT 'blocker', format('%s is a generated column, and can have no default. '
        'Use ALTER COLUMN ... DROP EXPRESSION first.', _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attgenerated <> ''
    UNION ALL
    SELECT 'blocker', format('%s references %s, so it cannot make up its own values. '
        'Adopt that table instead.', _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col = ANY (a.family)
    UNION ALL
    SELECT * FROM _snowflake.column_blockers(a.narrow)
    UNION ALL
    SELECT 'blocker', format('%s depends on a column that must become a bigint, or on a view of '
        'one. Drop it first, and make it again afterwards.',
        pg_describe_object(catalog, object_id, sub_id))
    FROM unnest(a.dependents) WHERE kind = 'blocker'
    UNION ALL
    SELECT b.* FROM unnest(a.dependents) d, _snowflake.view_blockers(d.relation) b
    WHERE d.kind = 'view'
$$;
COMMENT ON FUNCTION _snowflake.catalog_blockers IS
    'internal: the blockers of an adoption that the catalog alone shows';

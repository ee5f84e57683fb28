-- Finding the columns, constraints and other objects that adopting a key touches, offline or online.

CREATE TYPE _snowflake.adoption AS (
    key _snowflake.column,
    layout @extschema@.snowflake_layout,
    generator text,
    -- Whether the stored keys get new values, which only the online path gives them.
    is_mapped boolean,
    -- The key column in its table and in every partition or inheritance child.
    family _snowflake.column[],
    -- Whether some column in `family` still needs the default that generates IDs.
    sets_default boolean,
    linked _snowflake.column[],
    -- `linked` has the key and all columns that reference or inherit it. `narrow` has those that are not yet bigint.
    narrow _snowflake.column[],
    dependents _snowflake.dependent[],
    -- The indexes, foreign keys and checks that use a narrow column. A foreign key's copies on partitions are left out.
    indexes oid[],
    foreign_keys oid[],
    checks oid[],
    -- The tables at both ends of those foreign keys, with their partitions.
    rechecked regclass[],
    -- Every table and view that is altered, in the order to lock them in.
    relations regclass[]
);
COMMENT ON TYPE _snowflake.adoption IS 'internal: everything that adopting one key touches';

CREATE FUNCTION _snowflake.is_integer(col _snowflake.column) RETURNS boolean
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT col.base_type = ANY ('{int2,int4,int8}'::regtype[]) $$;
COMMENT ON FUNCTION _snowflake.is_integer IS 'internal: whether a column has an integer type';

-- Lists the triggers to drop and make again, so that connections discard their cached plans with the old column types.
-- Altering the trigger's function would do that too, but only the function's owner may alter it.
CREATE FUNCTION _snowflake.triggers_to_renew(tables regclass[]) RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'attached', 'pg_trigger'::regclass, t.oid, 0, tgrelid::regclass, 1
    FROM pg_trigger t
    JOIN pg_proc p ON p.oid = tgfoid
    JOIN pg_language l ON l.oid = prolang
    WHERE tgrelid = ANY (tables) AND tgparentid = 0 AND lanname = 'plpgsql'
        AND NOT pg_has_role(proowner, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')
        AND has_schema_privilege(pronamespace, 'USAGE')
    ORDER BY t.oid
$$;
COMMENT ON FUNCTION _snowflake.triggers_to_renew IS
    'internal: the triggers whose PL/pgSQL function belongs to another role';

CREATE FUNCTION _snowflake.own_sequences(columns _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, sequence_id regclass, is_identity boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT col, s.oid::regclass, deptype = 'i'
    FROM unnest(columns) col, LATERAL (
        SELECT objid, deptype FROM pg_depend WHERE classid = 'pg_class'::regclass
            AND (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, col.table_id, col.number)
        -- OFFSET 0 keeps this an index lookup for each column, which is quicker than a join with all of pg_depend.
        OFFSET 0
    ) AS uses, LATERAL (SELECT seqrelid AS oid FROM pg_sequence WHERE seqrelid = objid OFFSET 0) AS s
    ORDER BY s.oid
$$;
COMMENT ON FUNCTION _snowflake.own_sequences IS
    'internal: the sequences of serial and identity columns';

-- Tells whether a sequence gives the column its values. Clients may then read new keys with lastval(), so the new
-- default must be snowflake_serial(). Any nextval() default qualifies, since a shared sequence may have no owner.
CREATE FUNCTION _snowflake.is_counted(columns _snowflake.column[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM _snowflake.own_sequences(columns)) OR EXISTS (
        SELECT FROM unnest(columns) WHERE _snowflake.default_sql(table_id, name) ~ '^[(]*nextval[(]')
$$;
COMMENT ON FUNCTION _snowflake.is_counted IS
    'internal: whether any of the columns is a serial or an identity, or draws from a sequence like one';

-- Fills an adoption's fields up to `narrow`. adoption_of fills the rest, which the online path finds in its own way.
CREATE FUNCTION _snowflake.columns_to_adopt(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout,
    other_types regtype[] DEFAULT '{numeric,text,varchar}', generator text DEFAULT NULL,
    is_key boolean DEFAULT true, is_mapped boolean DEFAULT false
) RETURNS _snowflake.adoption
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a _snowflake.adoption;
    layout_text text;
BEGIN
    a.key := _snowflake.key_column(table_name, column_name, other_types);
    a.layout := _snowflake.column_layout(table_name, (a.key).name, layout, 'twitter');
    layout_text := _snowflake.layout_text(a.layout);
    IF layout_text = 'daily' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'cannot adopt a column in layout "daily"',
            DETAIL = 'That layout belongs to snowflake_daily_nextval, which needs a key.',
            HINT = 'Choose another layout, or set the default with ALTER TABLE.';
    END IF;
    a.family := ARRAY(
        SELECT _snowflake.column_of(table_id, (a.key).name)
        FROM _snowflake.with_children(ARRAY[table_name]) ORDER BY depth, table_id);
    a.generator := coalesce(generator, _snowflake.default_generator(table_name, (a.key).name),
        CASE WHEN _snowflake.is_counted(a.family) THEN 'snowflake_serial' ELSE 'snowflake_id' END);
    a.is_mapped := is_mapped;
    a.sets_default := is_key AND (is_mapped OR NOT _snowflake.is_integer(a.key) OR EXISTS (
        SELECT FROM unnest(a.family)
        WHERE _snowflake.default_generator(table_id, name) IS NULL
            OR _snowflake.layout_text(_snowflake.default_layout(table_id, name)) <> layout_text
            OR _snowflake.default_generator(table_id, name) <> generator));
    a.linked := _snowflake.linked_columns(a.key, with_parents => true);
    a.narrow := ARRAY(SELECT col FROM unnest(a.linked) col WHERE base_type <> 'bigint'::regtype);
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.columns_to_adopt IS 'internal: finds the columns that an adoption changes';

CREATE FUNCTION _snowflake.adoption_of(
    table_name regclass, column_name name, layout @extschema@.snowflake_layout
) RETURNS _snowflake.adoption
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a _snowflake.adoption := _snowflake.columns_to_adopt(table_name, column_name, layout);
    constraints oid[];
BEGIN
    a.dependents := _snowflake.dependents(a.narrow);
    a.dependents := a.dependents || ARRAY(
        SELECT t FROM _snowflake.triggers_to_renew(_snowflake.tables_of(a.narrow)) t
        EXCEPT
        SELECT d FROM unnest(a.dependents) d);
    constraints := _snowflake.objects_on(a.narrow, 'pg_constraint');
    a.indexes := ARRAY(
        SELECT oid FROM pg_class
        WHERE relkind IN ('i', 'I')
            AND oid = ANY (_snowflake.objects_on(a.narrow, 'pg_class') || ARRAY(
                SELECT conindid FROM pg_constraint WHERE oid = ANY (constraints) AND contype <> 'f'))
        ORDER BY oid);
    -- A foreign key between other columns is affected too if its unique index has a narrow column, as in INCLUDE (id).
    a.foreign_keys := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0
            AND (oid IN (SELECT unnest(constraints)) OR conindid IN (SELECT unnest(a.indexes)))
        ORDER BY oid);
    a.checks := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE oid = ANY (constraints) AND contype = 'c' ORDER BY oid);
    a.rechecked := ARRAY(
        WITH ends AS (
            SELECT c.oid::regclass AS id, relkind
            FROM pg_constraint con JOIN pg_class c ON c.oid IN (conrelid, confrelid)
            WHERE con.oid = ANY (a.foreign_keys)
        )
        SELECT id FROM ends
        UNION
        SELECT table_id
        FROM _snowflake.with_children(ARRAY(SELECT DISTINCT id FROM ends WHERE relkind = 'p')));

    -- A query locks a view before the relations under the view. Locking in the same order avoids a deadlock.
    a.relations := ARRAY(
        SELECT relation FROM (
            SELECT relation, CASE kind WHEN 'view' THEN depth ELSE 0 END
            FROM unnest(a.dependents) WHERE kind <> 'blocker'
            UNION ALL
            SELECT table_id, 0 FROM unnest(a.narrow)
            UNION ALL
            -- Skip other roles' tables at a foreign key's far end: the caller may not be allowed to lock them.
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

CREATE FUNCTION _snowflake.adoption_locks(a _snowflake.adoption) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT a.relations
        || ARRAY(SELECT unnest(a.rechecked) EXCEPT SELECT unnest(a.relations))
        || ARRAY(
            SELECT sequence_id FROM _snowflake.own_sequences(
                a.narrow || CASE WHEN a.sets_default THEN a.family END)
            -- lock_sql locks a sequence with ALTER SEQUENCE ... OWNER TO, which an identity's sequence refuses.
            WHERE NOT is_identity)
$$;
COMMENT ON FUNCTION _snowflake.adoption_locks IS 'internal: every relation that an adoption locks';

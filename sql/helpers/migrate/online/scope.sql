-- From the requests to the tables that are copied, and to what changes in each.

CREATE TYPE _snowflake.move AS (
    r _snowflake.request,
    a _snowflake.adoption,
    -- The columns whose values are replaced, and the name of the map: the table that pairs each old key with its ID.
    mapped _snowflake.column[],
    map text
);
COMMENT ON TYPE _snowflake.move IS 'internal: a request, with all the columns that it reaches';

CREATE TYPE _snowflake.change AS (
    col _snowflake.column,
    -- For a column that gets new values: the map, the type of its old keys, and that type's = operator.
    map text,
    key_type text,
    equals text,
    layout text,
    is_key boolean,
    -- The name of an extra column at the end of the copy that keeps the old values, or NULL.
    kept name
);
COMMENT ON TYPE _snowflake.change IS 'internal: a column that is a bigint in a table''s copy';

CREATE TYPE _snowflake.copy AS (
    table_id regclass,
    -- The eight hexadecimal digits that end the names of the table's copy, log and trigger. See migration_tables.name.
    name text,
    home regnamespace,
    -- Tables that are joined by partitioning or inheritance share a root, and are replaced together.
    root regclass,
    depth integer,
    holds_rows boolean,
    parent_copies text[],
    changes _snowflake.change[]
);
COMMENT ON TYPE _snowflake.copy IS 'internal: a table that an online migration replaces by a copy';

CREATE TYPE _snowflake.migration AS (
    -- NULL until the task 'start' has recorded the migration.
    name text,
    moves _snowflake.move[],
    -- The tables that are still to be swapped, with parents before their children.
    copies _snowflake.copy[]
);
COMMENT ON TYPE _snowflake.migration IS 'internal: what an online migration has left to do';

CREATE FUNCTION _snowflake.part(c _snowflake.copy, kind text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('%s.snowflake_%s_%s', c.home, kind, c.name) WHERE c.name IS NOT NULL $$;
COMMENT ON FUNCTION _snowflake.part IS 'internal: the full name of a table''s copy, log or follow function';

-- Hashes the table's name instead of drawing a random one, so that a plan can tell subscribers the names in advance.
CREATE FUNCTION _snowflake.unused_name(table_id regclass) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    candidate text := _snowflake.digest(table_id::text, 8);
BEGIN
    WHILE EXISTS (SELECT FROM _snowflake.migration_tables WHERE name = candidate)
        OR EXISTS (SELECT FROM pg_proc WHERE proname = ('snowflake_follow_' || candidate)::name)
        OR EXISTS (SELECT FROM pg_class WHERE relname = ANY (ARRAY[
            'snowflake_copy_' || candidate, 'snowflake_log_' || candidate, 'snowflake_map_' || candidate]::name[]))
    LOOP
        candidate := _snowflake.digest(candidate, 8);
    END LOOP;
    RETURN candidate;
END
$$;
COMMENT ON FUNCTION _snowflake.unused_name IS 'internal: a name for a table''s parts that nothing has yet';

CREATE FUNCTION _snowflake.member_names(migration_name text, tables regclass[])
    RETURNS TABLE (table_id regclass, name text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT table_id, coalesce(min(name), _snowflake.unused_name(table_id))
    FROM unnest(tables) AS table_id
    LEFT JOIN _snowflake.migration_members(coalesce(migration_name, '')) USING (table_id)
    GROUP BY table_id
$$;
COMMENT ON FUNCTION _snowflake.member_names IS 'internal: the name that each table has or will get';

CREATE FUNCTION _snowflake.families(tables regclass[])
    RETURNS TABLE (table_id regclass, root regclass, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE ancestors(id) AS (
        SELECT unnest(tables)::oid
        UNION
        SELECT inhparent FROM ancestors JOIN pg_inherits ON inhrelid = id
    ), relatives(top, id) AS (
        SELECT id, id FROM ancestors WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = id)
        UNION
        -- Walk up as well as down, since a child with two parents joins two hierarchies into one family.
        SELECT top, relative FROM relatives, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = id
            UNION ALL
            SELECT inhparent FROM pg_inherits WHERE inhrelid = id
        ) AS next(relative)
    ), members AS MATERIALIZED (
        SELECT id::regclass AS table_id, min(top)::regclass AS root FROM relatives GROUP BY id
    )
    SELECT * FROM members JOIN _snowflake.with_children(ARRAY(SELECT table_id FROM members)) USING (table_id)
$$;
COMMENT ON FUNCTION _snowflake.families IS 'internal: tables with all their parents, children and siblings';

CREATE FUNCTION _snowflake.equals_sql(base_type regtype) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
        FROM pg_opclass
        JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
            = (opcfamily, opcintype, opcintype, 3)
        JOIN pg_operator o ON o.oid = amopopr
        WHERE opcintype = base_type AND opcdefault
            AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
    ), 'OPERATOR(pg_catalog.=)')
$$;
COMMENT ON FUNCTION _snowflake.equals_sql IS 'internal: the operator by which a B-tree finds values of a type';

CREATE FUNCTION _snowflake.collation_sql(table_id regclass, number smallint) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
    FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation WHERE (attrelid, attnum) = (table_id, number)
$$;
COMMENT ON FUNCTION _snowflake.collation_sql IS 'internal: a column''s COLLATE clause, or NULL';

-- A referencing column may hold a value that matches no key: in a partition or child without the foreign key, under a
-- NOT VALID foreign key, or beside a NULL in a composite foreign key. That value's new ID would refer to nothing, so
-- the copy keeps the old values of these columns too.
CREATE FUNCTION _snowflake.unchecked_references(mv _snowflake.move) RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE full_checks AS MATERIALIZED (
        SELECT conrelid, own, confrelid, referenced
        FROM pg_constraint, unnest(conkey, confkey) AS pair(own, referenced)
        WHERE conrelid IN (SELECT table_id FROM unnest(mv.mapped)) AND contype = 'f' AND convalidated
            AND (confmatchtype = 'f' OR NOT EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attnum <> own AND NOT attnotnull))
    ), checked(table_id, number) AS (
        -- A reference is proven only if foreign keys lead from it to the key. A circle of references proves nothing.
        SELECT table_id::oid, number FROM unnest((mv.a).family)
        UNION
        SELECT conrelid, own FROM full_checks JOIN checked ON (confrelid, referenced) = (table_id, number)
    )
    SELECT col.* FROM unnest(mv.mapped) col JOIN pg_class c ON c.oid = table_id AND relkind = 'r'
    WHERE (table_id::oid, number) NOT IN (TABLE checked)
$$;
COMMENT ON FUNCTION _snowflake.unchecked_references IS
    'internal: the columns that get new values, though no foreign key vouches for the old ones';

CREATE FUNCTION _snowflake.move_of(r _snowflake.request, member text) RETURNS _snowflake.move
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := _snowflake.named_column(r.table_id, r.column_name);
    mv _snowflake.move;
BEGIN
    mv.r := r;
    mv.a := _snowflake.columns_to_adopt(r.table_id, r.column_name, r.layout::@extschema@.snowflake_layout,
        CASE WHEN r.is_mapped THEN ARRAY[key.base_type] ELSE '{numeric,text,varchar}' END,
        r.generator, r.is_key, r.is_mapped);
    mv.mapped := '{}';
    IF r.is_mapped THEN
        -- A column changes type in all partitions, even in those that lack the foreign key to this key. There an
        -- integer can keep its value, but any other type, such as uuid, can become a bigint only through the map.
        mv.mapped := _snowflake.linked_columns(key, with_parents => NOT _snowflake.is_integer(key));
        mv.map := format('%s.snowflake_map_%s',
            (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = r.table_id), member);
    END IF;
    RETURN mv;
END
$$;
COMMENT ON FUNCTION _snowflake.move_of IS 'internal: the columns that one request reaches';

CREATE FUNCTION _snowflake.key_type_sql(key _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN _snowflake.is_integer(key) THEN 'bigint'
        ELSE concat(format_type(key.base_type, -1), _snowflake.collation_sql(key.table_id, key.number)) END
$$;
COMMENT ON FUNCTION _snowflake.key_type_sql IS 'internal: the type in which a map holds a column''s old keys';

CREATE FUNCTION _snowflake.migration_of(migration_name text, requests _snowflake.request[])
    RETURNS _snowflake.migration
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET jit = off
AS $$
    WITH moves AS MATERIALIZED (
        SELECT place, _snowflake.move_of(requests[place], name) AS mv
        FROM generate_subscripts(requests, 1) AS place
        JOIN _snowflake.member_names(migration_name, ARRAY(SELECT table_id FROM unnest(requests)))
            ON table_id = (requests[place]).table_id
    ), mapped AS MATERIALIZED (
        SELECT DISTINCT ON (col) col, map, key_type, equals, layout, is_key, is_key OR is_unchecked AS is_kept
        FROM moves, LATERAL (
            SELECT (mv).map, _snowflake.key_type_sql((mv).a.key), _snowflake.equals_sql((mv).a.key.base_type),
                (mv).r.layout
            OFFSET 0
        ) AS settings(map, key_type, equals, layout), LATERAL (
            SELECT col, bool_or(kind = 'key'), bool_or(kind = 'unchecked') FROM (
                SELECT col, 'any' FROM unnest((mv).mapped) col
                UNION ALL SELECT col, 'key' FROM unnest((mv).a.family) col
                UNION ALL SELECT col, 'unchecked' FROM _snowflake.unchecked_references(mv) col
            ) AS kinds(col, kind) GROUP BY col
        ) AS columns(col, is_key, is_unchecked)
        WHERE (mv).r.is_mapped ORDER BY col, place
    ), changed AS MATERIALIZED (
        SELECT col FROM mapped UNION SELECT col FROM moves, unnest((mv).a.narrow) col
    ), tables AS MATERIALIZED (
        SELECT * FROM _snowflake.families(ARRAY(SELECT (col).table_id FROM changed))
    ), kept AS MATERIALIZED (
        -- If one table of a family keeps a column's old values, so do all its relatives that have the column.
        SELECT col, _snowflake.suffixed(name, _snowflake.kept_suffix(col)) AS kept
        FROM (
            SELECT DISTINCT root, (col).name AS shared, (col).base_type AS shared_type
            FROM mapped JOIN tables ON table_id = (col).table_id WHERE is_kept
        ) AS needed
        JOIN tables t USING (root), _snowflake.column_of(t.table_id, shared) col
        WHERE base_type = shared_type
    ), changes AS (
        SELECT (col).table_id, array_agg(
            (col, map, key_type, equals, layout, coalesce(is_key, false), kept)::_snowflake.change
            ORDER BY (col).name) AS changes
        FROM (TABLE changed UNION SELECT col FROM kept) AS columns
        LEFT JOIN mapped USING (col) LEFT JOIN kept USING (col) GROUP BY 1
    ), named AS MATERIALIZED (
        SELECT tables.*, name, relnamespace::regnamespace AS home, relkind <> 'p' AS holds_rows
        FROM tables JOIN pg_class c ON c.oid = table_id
        JOIN _snowflake.member_names(migration_name, ARRAY(SELECT table_id FROM tables)) USING (table_id)
    ), parents AS (
        SELECT inhrelid::regclass AS table_id,
            array_agg(format('%s.snowflake_copy_%s', home, name) ORDER BY inhseqno) AS parent_copies
        FROM named JOIN pg_inherits ON inhparent = table_id GROUP BY 1
    )
    SELECT migration_name, ARRAY(SELECT mv FROM moves ORDER BY place), ARRAY(
        SELECT (table_id, name, home, root, depth, holds_rows, coalesce(parent_copies, '{}'),
            coalesce(changes, '{}'))::_snowflake.copy
        FROM named LEFT JOIN parents USING (table_id) LEFT JOIN changes USING (table_id)
        ORDER BY root, depth, table_id)
$$;
COMMENT ON FUNCTION _snowflake.migration_of IS 'internal: everything that requests touch now';

CREATE FUNCTION _snowflake.stored_migration(migration_name text) RETURNS _snowflake.migration
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.migration_of(migration_name,
        ARRAY(SELECT r FROM _snowflake.stored_requests(migration_name) WHERE NOT is_done))
$$;
COMMENT ON FUNCTION _snowflake.stored_migration IS 'internal: what a recorded migration has left to do';

CREATE FUNCTION _snowflake.members_of(m _snowflake.migration) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT (r).table_id FROM unnest(m.moves) UNION SELECT table_id FROM unnest(m.copies))
$$;
COMMENT ON FUNCTION _snowflake.members_of IS 'internal: the tables that are asked for, or copied';

-- Finding the column that a caller means by a table and a name. Internal functions such as these run with the caller's
-- rights, and fix their search_path so that no other role's function can take the place of a built-in one. Under that
-- path a regclass also prints with its schema.

CREATE TYPE _snowflake.column AS (table_id regclass, number smallint, name name, base_type regtype);
COMMENT ON TYPE _snowflake.column IS 'internal: a column, with the type under its domains';

CREATE FUNCTION _snowflake.column_of(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE layers(number, type_id) AS (
        SELECT attnum, atttypid FROM pg_attribute
        WHERE attrelid = table_name AND attname = column_name AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, typbasetype FROM layers JOIN pg_type t ON t.oid = type_id AND typtype = 'd'
    )
    SELECT table_name, number, column_name, type_id::regtype
    FROM layers JOIN pg_type t ON t.oid = type_id AND typtype <> 'd'
$$;
COMMENT ON FUNCTION _snowflake.column_of IS 'internal: the column of exactly this name, or NULL';

CREATE FUNCTION _snowflake.label(col _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('%s.%I', col.table_id, col.name) $$;
COMMENT ON FUNCTION _snowflake.label IS 'internal: a column''s full name';

CREATE FUNCTION _snowflake.named_column(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    typed CONSTANT text := btrim(column_name);
    spelling name;
    col _snowflake.column;
BEGIN
    -- Try the name exactly as given. Then try it as SQL reads a name: without its quotes, or else in lower case.
    FOREACH spelling IN ARRAY ARRAY[
        column_name,
        coalesce(replace(substring(typed FROM '^"(.*)"$'), '""', '"'), lower(typed))::name
    ] LOOP
        col := _snowflake.column_of(table_name, spelling);
        IF col.number IS NOT NULL THEN
            RETURN col;
        END IF;
    END LOOP;
    RAISE invalid_parameter_value USING
        MESSAGE = format('table %s has no column %s', table_name, quote_nullable(column_name)),
        DETAIL = (
            SELECT format('Its columns are: %s.', string_agg(attname, ', ' ORDER BY attnum))
            FROM pg_attribute WHERE attrelid = table_name AND attnum > 0 AND NOT attisdropped
        ),
        HINT = 'Pass one of those names.';
END
$$;
COMMENT ON FUNCTION _snowflake.named_column IS 'internal: the column that a caller means by a name';

CREATE FUNCTION _snowflake.primary_column(table_name regclass) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    members name[];
    counted name[];
    whole name[];
    uuids name[];
BEGIN
    -- A primary key may also hold a time or a tenant, so prefer an auto-filled column, then an integer, then a UUID.
    SELECT array_agg(attname),
        array_agg(attname) FILTER (
            WHERE attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE '%nextval%'
                OR _snowflake.default_layout(table_name, attname) IS NOT NULL),
        array_agg(attname) FILTER (WHERE atttypid = ANY ('{int2,int4,int8}'::regtype[])),
        array_agg(attname) FILTER (WHERE atttypid = 'uuid'::regtype)
    INTO members, counted, whole, uuids
    FROM pg_constraint
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE conrelid = table_name AND contype = 'p';

    members := coalesce(counted, whole, uuids, members);
    IF cardinality(members) = 1 THEN
        RETURN members[1];
    END IF;
    RAISE invalid_parameter_value USING
        MESSAGE = format('cannot tell which column of %s is its key', table_name),
        DETAIL = coalesce(
            'Its primary key has the columns ' || array_to_string(members, ', ') || '.',
            'It has no primary key.'),
        HINT = 'Pass the column_name argument.';
END
$$;
COMMENT ON FUNCTION _snowflake.primary_column IS 'internal: the ID column of a primary key';

CREATE FUNCTION _snowflake.require_table(table_name regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name AND relkind IN ('r', 'p')) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not a table', coalesce(table_name::text, 'NULL')),
            DETAIL = 'Only ordinary and partitioned tables have keys to change.',
            HINT = 'Pass the table that stores the rows.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_table IS 'internal: refuses a relation that has no keys';

CREATE FUNCTION _snowflake.key_column(
    table_name regclass, column_name name, other_types regtype[] DEFAULT '{}'
) RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key _snowflake.column;
    parent regclass;
BEGIN
    PERFORM _snowflake.require_table(table_name);
    key := _snowflake.named_column(
        table_name, coalesce(column_name, _snowflake.primary_column(table_name)));

    IF key.base_type <> ALL ('{int2,int4,int8}' || other_types) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not an integer column', _snowflake.label(key)),
            DETAIL = format('Its type is %s, and an ID is a bigint.', key.base_type),
            HINT = 'snowflake_online_plan can replace such a key. Or add a bigint column for the IDs, '
                'and pass it as column_name.';
    END IF;
    SELECT inhparent INTO parent
    FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attname = key.name
    WHERE inhrelid = table_name;
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is an inherited column', _snowflake.label(key)),
            DETAIL = format('The table is a partition or child of %s.', parent),
            HINT = format('Pass %s, which covers all of its partitions and children.', parent);
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION _snowflake.key_column IS
    'internal: the named column, or else the primary key, checked to be of a type that can be used';

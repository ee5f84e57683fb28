-- Pieces of SQL that convert a table's row into its copy's row, and that find a given row in the copy or the log. They
-- run under the caller's search_path, which the user's checks and indexes may need, so every name has its schema.

CREATE FUNCTION _snowflake.copy_columns(c _snowflake.copy)
    RETURNS TABLE (
        name name, source _snowflake.column, change _snowflake.change, is_kept boolean, generated "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT attname,
        CASE WHEN typtype = 'd' THEN _snowflake.column_of(c.table_id, attname)
            ELSE (c.table_id, attnum, attname, atttypid)::_snowflake.column END,
        ch, false, attgenerated
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN unnest(c.changes) ch ON (ch.col).number = attnum
    WHERE attrelid = c.table_id AND attnum > 0 ORDER BY attnum)
    UNION ALL
    SELECT kept, col, NULL, true, '' FROM unnest(c.changes) WHERE kept IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.copy_columns IS 'internal: the columns of a copy, in order';

CREATE FUNCTION _snowflake.row_key(table_id regclass, OUT index_id oid, OUT columns name[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT indexrelid, array_agg(attname ORDER BY place)
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid
    CROSS JOIN unnest(indkey::smallint[], indclass::oid[], indcollation::oid[])
        WITH ORDINALITY AS listed(number, class, collation_id, place)
    JOIN pg_opclass o ON o.oid = class
    JOIN pg_attribute ON (attrelid, attnum) = (indrelid, number)
    WHERE indrelid = table_id AND indisunique AND indisvalid AND indimmediate AND NOT indisexclusion
        AND indpred IS NULL AND indexprs IS NULL
    GROUP BY indexrelid, indisprimary, indnkeyatts, relname
    HAVING bool_and(opcdefault AND attnotnull AND attgenerated = '' AND collation_id = attcollation
        AND NOT EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = table_id AND contype = 'n' AND conkey = ARRAY[number] AND NOT convalidated))
    ORDER BY indisprimary DESC, indnkeyatts, relname LIMIT 1
$$;
COMMENT ON FUNCTION _snowflake.row_key IS 'internal: the unique index that tells a table''s rows apart, if any';

-- The log holds the columns of the table's unique key (see row_key), or whole rows if there is no such key.
CREATE FUNCTION _snowflake.logged_columns(c _snowflake.copy)
    RETURNS TABLE (log_name text, source _snowflake.column, change _snowflake.change)
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'k' || row_number() OVER (ORDER BY array_position(columns, name), (source).number), source, change
    FROM _snowflake.copy_columns(c), _snowflake.row_key(c.table_id)
    WHERE NOT is_kept AND generated = '' AND (name = ANY (columns)) IS NOT FALSE
$$;
COMMENT ON FUNCTION _snowflake.logged_columns IS 'internal: the columns that a table''s log holds';

-- With `to_store`, the value is to be written to the copy, so a key that the map lacks is added to the map and gets an
-- ID. Otherwise the value only serves to find a row, and is NULL for such a key and for text that is not a number.
CREATE FUNCTION _snowflake.value_sql(ch _snowflake.change, value text, to_store boolean, is_joined boolean)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN (ch.col).number IS NULL THEN value
        WHEN ch.map IS NOT NULL THEN format(
            CASE WHEN to_store THEN 'COALESCE(%s, _snowflake.map_stray(%L, %L, %s, %L))' ELSE '%s' END,
            CASE WHEN is_joined THEN format('m%s.new_id', (ch.col).number)
                ELSE format('(SELECT m.new_id FROM %s AS m WHERE m.old_id %s %s)', ch.map, ch.equals, old_id) END,
            ch.map, ch.equals, old_id, ch.layout)
        WHEN _snowflake.is_integer(ch.col) THEN value || '::bigint'
        WHEN to_store THEN _snowflake.as_bigint(ch.col, value)
        ELSE format('CASE WHEN _snowflake.is_bigint(%1$s) THEN %1$s::bigint END',
            _snowflake.as_digits(ch.col, value))
    END
    FROM format('(%s::%s)', value, ch.key_type) AS old_id
$$;
COMMENT ON FUNCTION _snowflake.value_sql IS 'internal: a column''s value as the copy holds it';

-- `side` is the source of the values: 'copy', 'table' (also OLD or NEW), 'log', or 'pages' (a rows_in_pages_sql scan).
CREATE FUNCTION _snowflake.row_values(c _snowflake.copy, side text, alias text, to_store boolean DEFAULT false)
    RETURNS TABLE (name name, value text, base_type regtype, generated "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name,
        CASE side WHEN 'copy' THEN format('%s.%I', alias, name) ELSE _snowflake.value_sql(col.change,
            format('%s.%I', alias, coalesce(log_name, (col.source).name)), to_store, side = 'pages') END,
        CASE WHEN (col.change).col.number IS NULL THEN (col.source).base_type ELSE 'bigint'::regtype END,
        generated
    FROM _snowflake.copy_columns(c) WITH ORDINALITY col
    LEFT JOIN (SELECT * FROM _snowflake.logged_columns(c) WHERE side = 'log') l ON l.source = col.source
    WHERE side <> 'log' OR log_name IS NOT NULL ORDER BY ordinality
$$;
COMMENT ON FUNCTION _snowflake.row_values IS 'internal: an expression for each column of a copy''s row';

CREATE FUNCTION _snowflake.stored_values(
    c _snowflake.copy, side text, alias text, to_store boolean, OUT names text, OUT list text
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(quote_ident(name), ', '), string_agg(value, ', ')
    FROM _snowflake.row_values(c, side, alias, to_store) WHERE generated = ''
$$;
COMMENT ON FUNCTION _snowflake.stored_values IS 'internal: the columns that an INSERT names, and their values';

-- Only text and the types listed below are hashed directly. Other types may hash different values alike, such as the
-- numerics 1.0 and 1.00. A checksum hashes those as text. The hash for an index leaves them out, since a cast to text
-- need not be immutable.
CREATE FUNCTION _snowflake.hash_sql(c _snowflake.copy, side text, alias text, is_checksum boolean)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('pg_catalog.hash_record_extended(ROW(%s), 0::bigint)', concat_ws(', ',
        string_agg(format(CASE WHEN is_text THEN '(%s)::pg_catalog.text COLLATE pg_catalog."C"' ELSE '%s' END,
            value), ', ') FILTER (WHERE is_text OR is_exact),
        'ROW(' || string_agg(value, ', ') FILTER (WHERE is_checksum AND NOT (is_text OR is_exact))
            || ')::pg_catalog.text COLLATE pg_catalog."C"'))
    FROM _snowflake.row_values(c, side, alias), LATERAL (
        SELECT base_type = ANY ('{text,varchar}'::regtype[]),
            base_type = ANY ('{bool,int2,int4,int8,uuid,bytea,date,time,timestamp,timestamptz}'::regtype[])
    ) AS kind(is_text, is_exact)
    WHERE generated = '' OR generated = 's' AND is_checksum
$$;
COMMENT ON FUNCTION _snowflake.hash_sql IS 'internal: a hash of a row, which is the same in the table and its copy';

-- The condition calls the copy `c`. With no unique key it compares row hashes, on which the copy has an extra index.
CREATE FUNCTION _snowflake.find_sql(c _snowflake.copy, side text, alias text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(
        string_agg(format('c.%I::%s %s (%s)::%2$s',
            name, format_type(base_type, -1), _snowflake.equals_sql(base_type), value), ' AND '),
        format('%s OPERATOR(pg_catalog.=) %s',
            _snowflake.hash_sql(c, 'copy', 'c', false), _snowflake.hash_sql(c, side, alias, false)))
    FROM _snowflake.row_values(c, side, alias), _snowflake.row_key(c.table_id) WHERE name = ANY (columns)
$$;
COMMENT ON FUNCTION _snowflake.find_sql IS 'internal: a condition by which an index finds a row in the copy';

CREATE FUNCTION _snowflake.same_row_sql(c _snowflake.copy, side text, alias text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s AND pg_catalog.record_image_eq(ROW(%s), ROW(%s))', _snowflake.find_sql(c, side, alias),
        (_snowflake.stored_values(c, 'copy', 'c', false)).list,
        (_snowflake.stored_values(c, side, alias, false)).list)
$$;
COMMENT ON FUNCTION _snowflake.same_row_sql IS 'internal: find_sql, for a row that is equal in every byte';

CREATE FUNCTION _snowflake.is_logged_sql(c _snowflake.copy, log text, row_by_row boolean) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('EXISTS (SELECT FROM %s AS l WHERE %s%s)', log,
        string_agg(format('l.%s::%s %s s.%I::%2$s', log_name, format_type((source).base_type, -1),
            _snowflake.equals_sql((source).base_type), (source).name), ' AND '),
        CASE WHEN row_by_row THEN ' OFFSET 0' END)
    FROM _snowflake.logged_columns(c)
$$;
COMMENT ON FUNCTION _snowflake.is_logged_sql IS 'internal: whether a log has the row key of the table''s row s';

CREATE FUNCTION _snowflake.pages_sql(address text, first bigint, after bigint) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%1$s OPERATOR(pg_catalog.>=) ''(%2$s,0)''::pg_catalog.tid '
        'AND %1$s OPERATOR(pg_catalog.<) ''(%3$s,0)''::pg_catalog.tid', address, first, after)
$$;
COMMENT ON FUNCTION _snowflake.pages_sql IS 'internal: whether a row''s address lies in a range of pages';

-- All keys of the pages are looked up in a map at once, with = ANY. The map's index is then read in order, which is
-- much quicker than one random lookup for each row. The caller must turn nested loops off, so that the join is cheap.
CREATE FUNCTION _snowflake.rows_in_pages_sql(table_id regclass, changes _snowflake.change[], first bigint, after bigint)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ONLY %s AS s%s WHERE %s', table_id, (
        SELECT string_agg(format(' LEFT JOIN (SELECT old_id, new_id FROM %1$s WHERE old_id %2$s ANY (ARRAY('
                'SELECT %3$s FROM ONLY %4$s AS s WHERE %5$s)) OFFSET 0) AS m%6$s ON m%6$s.old_id %2$s %3$s',
            map, equals, format('(s.%I::%s)', (col).name, key_type), table_id, range, (col).number), '')
        FROM unnest(changes) WHERE map IS NOT NULL), range)
    FROM _snowflake.pages_sql('s.ctid', first, after) AS range
$$;
COMMENT ON FUNCTION _snowflake.rows_in_pages_sql IS 'internal: what follows FROM, for some pages with their new keys';

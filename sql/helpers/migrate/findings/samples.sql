-- Looking at users' rows for a plan: a bounded number of them, and without leaving a trace.

-- The query runs in a subtransaction that is always rolled back. That frees its locks, and takes
-- back whatever a user's function in it has written.
CREATE FUNCTION _snowflake.peek(
    query text, tables regclass[], caller_path text, calls_user_code boolean DEFAULT false
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    answer text;
BEGIN
    PERFORM _snowflake.load_indexes(table_id, caller_path) FROM unnest(tables) AS table_id;
    IF calls_user_code THEN
        query := format('SELECT (%s) FROM _snowflake.enter_path(%L) AS _path(_path)',
            query, _snowflake.after_catalog(caller_path));
    END IF;
    EXECUTE query INTO answer;
    RAISE SQLSTATE 'SFUND';
EXCEPTION WHEN SQLSTATE 'SFUND' THEN
    RETURN answer;
END
$$;
COMMENT ON FUNCTION _snowflake.peek IS 'internal: the first value of a query that changes nothing';

CREATE FUNCTION _snowflake.may_read(table_id regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT')
        AND NOT row_security_active(oid)
    FROM pg_class WHERE oid = table_id
$$;
COMMENT ON FUNCTION _snowflake.may_read IS 'internal: whether the caller sees all rows of a table';

CREATE FUNCTION _snowflake.leads_an_index(col _snowflake.column) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (
        SELECT FROM pg_index
        JOIN pg_opclass o ON o.oid = indclass[0] AND opcdefault
        JOIN pg_am m ON m.oid = opcmethod AND amname = 'btree'
        JOIN pg_attribute ON (attrelid, attnum, attcollation) = (indrelid, indkey[0], indcollation[0])
        WHERE indrelid = col.table_id AND indkey[0] = col.number AND indisvalid AND indpred IS NULL)
$$;
COMMENT ON FUNCTION _snowflake.leads_an_index IS
    'internal: whether a column''s values can be looked up without a scan';

-- The table goes between the pieces of `query`, under the name `sampled`. It gives about `pages`
-- pages from all over the table, the same ones each time, or with NULL the whole table. A risk is
-- not worth a wait or an error, so the answer is NULL where the rows cannot be had at once.
CREATE FUNCTION _snowflake.sample(table_id regclass, pages integer, query text[], caller_path text)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms'
AS $$
DECLARE
    size numeric;
    is_remote boolean;
BEGIN
    SELECT sum(pg_relation_size(id)) / current_setting('block_size')::integer,
        bool_or((SELECT relkind = 'f' FROM pg_class WHERE oid = id))
    INTO size, is_remote FROM _snowflake.with_children(ARRAY[table_id]) AS tree(id, depth);
    IF size = 0 OR is_remote OR NOT _snowflake.may_read(table_id) THEN
        RETURN NULL;
    END IF;
    RETURN _snowflake.peek(
        array_to_string(query, format(' %s AS sampled ', table_id) || CASE WHEN size > pages
            THEN format('TABLESAMPLE SYSTEM (%s) REPEATABLE (0) ', 100 * pages / size) ELSE '' END),
        ARRAY[table_id], caller_path);
EXCEPTION WHEN lock_not_available OR insufficient_privilege OR undefined_table OR undefined_column
THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.sample IS
    'internal: the answer to a query on a sample of a table; NULL if it is empty or unreadable';

-- Keys may be stored as numeric or as text, and not every such value is a bigint.
CREATE FUNCTION _snowflake.bigint_or_null_sql(expression text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($sql$CASE WHEN %1$s::text COLLATE "C" ~ '^[0-9]{1,19}$' THEN
        CASE WHEN %1$s::text::numeric <= 9223372036854775807 THEN %1$s::text::bigint END END$sql$,
        expression)
$$;
COMMENT ON FUNCTION _snowflake.bigint_or_null_sql IS
    'internal: an expression as a bigint, or NULL where it is not the digits of one';

CREATE FUNCTION _snowflake.sampled_values(col _snowflake.column, caller_path text) RETURNS text[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.sample(col.table_id, 16, ARRAY[
        format('SELECT array_agg(left(value, 40)) FROM (SELECT value FROM '
            '(SELECT DISTINCT %s::text COLLATE "C" AS value FROM', format(
                CASE typcategory WHEN 'A' THEN 'unnest(%I[:10])' ELSE '%I' END, col.name)),
        ') AS seen WHERE value IS NOT NULL ORDER BY hashtext(value) LIMIT 100) AS chosen'
    ], caller_path)::text[]
    FROM pg_type WHERE oid = col.base_type
$$;
COMMENT ON FUNCTION _snowflake.sampled_values IS
    'internal: up to 100 different values of a column, or elements of its arrays';

-- A sample may miss a rare kind. Where the column leads an index, as frameworks have it, this steps
-- from each value to the next. Where it is a foreign key, the row that it points to has the name.
CREATE FUNCTION _snowflake.sampled_kinds(col _snowflake.column, caller_path text) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    head CONSTANT text := format('SELECT array_agg(left(%s, 200)) FROM (', coalesce((
        SELECT format('(SELECT ROW(named.*)::text FROM %s AS named WHERE named.%I = kinds.kind)',
            confrelid::regclass, attname)
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (confrelid, confkey[1])
        WHERE conrelid = col.table_id AND contype = 'f' AND conkey = ARRAY[col.number]
            AND col.base_type = ANY ('{int2,int4,int8}'::regtype[])
            AND _snowflake.may_read(confrelid)
        LIMIT 1), 'kind::text'));
    tail CONSTANT text := 'LIMIT 500) AS kinds(kind) WHERE kind IS NOT NULL';
BEGIN
    IF _snowflake.leads_an_index(col)
        AND col.base_type = ANY ('{int2,int4,int8,text,varchar}'::regtype[]) THEN
        RETURN _snowflake.sample(col.table_id, NULL, ARRAY[
            head || format('WITH RECURSIVE steps(kind) AS ((SELECT sampled.%I FROM', col.name),
            format('ORDER BY 1 LIMIT 1) UNION ALL SELECT (SELECT sampled.%I FROM', col.name),
            format('WHERE sampled.%I > steps.kind ORDER BY 1 LIMIT 1) FROM steps '
                'WHERE kind IS NOT NULL) TABLE steps ', col.name) || tail
        ], caller_path)::text[];
    END IF;
    RETURN _snowflake.sample(col.table_id, 128,
        ARRAY[head || format('SELECT DISTINCT %I FROM', col.name), tail], caller_path)::text[];
END
$$;
COMMENT ON FUNCTION _snowflake.sampled_kinds IS
    'internal: what the type column of a polymorphic pair holds, as text';

-- `top` is the highest key that a counter could have given.
CREATE FUNCTION _snowflake.look_up_keys(
    key _snowflake.column, wanted text[], caller_path text, OUT present text[], OUT top bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_integer CONSTANT boolean := key.base_type = ANY ('{int2,int4,int8}'::regtype[]);
    spelling CONSTANT text := CASE key.base_type
        WHEN 'uuid'::regtype THEN '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
        ELSE '^[0-9]{1,19}$'
    END;
    -- Without an index, only a small table is searched.
    pages CONSTANT integer := CASE WHEN NOT _snowflake.leads_an_index(key) THEN 2000 END;
BEGIN
    IF wanted = '{}' OR (SELECT relpages > pages FROM pg_class WHERE oid = key.table_id) THEN
        RETURN;
    END IF;
    present := _snowflake.sample(key.table_id, pages, ARRAY[
        format('SELECT ARRAY(SELECT DISTINCT %I::text FROM', key.name),
        format('WHERE %I = ANY (%L::%s[]))', key.name, ARRAY(
            SELECT value FROM unnest(wanted) AS value
            WHERE value ~ spelling AND (length(value) <> 19 OR value <= '9223372036854775807')),
            CASE WHEN is_integer THEN 'bigint' ELSE key.base_type END)
    ], caller_path)::text[];
    IF is_integer THEN
        top := _snowflake.sample(key.table_id, pages, ARRAY[
            format('SELECT max(%I) FROM', key.name), format('WHERE %I < 4294967296', key.name)
        ], caller_path)::bigint;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.look_up_keys IS
    'internal: which of some values a key holds; NULL if that cannot be told quickly';

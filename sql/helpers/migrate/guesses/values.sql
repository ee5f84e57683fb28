-- Sampling a column's values, and looking them up among a table's keys.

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

-- Values of up to 40 characters are taken whole. From longer text, only the UUIDs in it are taken.
CREATE FUNCTION _snowflake.sampled_values(col _snowflake.column, is_array boolean, caller_path text) RETURNS text[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.sample(col.table_id, 16, ARRAY[
        format('SELECT array_agg(value) FROM (SELECT value FROM '
                '(SELECT DISTINCT left(%s::text, 10000) COLLATE "C" AS stored FROM',
            format(CASE WHEN is_array THEN 'unnest(%I[:10])' ELSE '%I' END, col.name)),
        ') AS seen, LATERAL (SELECT stored WHERE length(stored) <= 40 UNION ALL SELECT lower(uuid[1]) FROM regexp_matches('
            'stored, ''[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'', ''gi'') AS uuid) AS parts(value) '
            'GROUP BY value ORDER BY length(value) <> 36, hashtext(value) LIMIT 100) AS chosen'
    ], caller_path)::text[]
$$;
COMMENT ON FUNCTION _snowflake.sampled_values IS
    'internal: up to 100 different values of a column, or elements of its arrays';

CREATE FUNCTION _snowflake.sampled_fields(col _snowflake.column, caller_path text)
    RETURNS TABLE (field text, seen text[])
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT key, value::text[] FROM json_each_text(_snowflake.sample(col.table_id, 16, ARRAY[
        format('SELECT json_object_agg(field, seen::text) FROM (SELECT pair[1] AS field, (array_agg(DISTINCT pair[2]))[:100] '
            'AS seen FROM (SELECT left(%I::text, 10000) COLLATE "C" AS stored FROM', col.name),
        ') AS documents, regexp_matches(stored, ''"([[:alnum:]_]{1,63})": ?[[]?"?([[:alnum:]_-]{1,40})[]",}]'', ''g'') AS pair '
            'GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 200) AS fields'
    ], caller_path)::json)
$$;
COMMENT ON FUNCTION _snowflake.sampled_fields IS 'internal: the commonest fields in a column of JSON, each with some values';

-- Lists the values of a column such as owner_type, which says what table owner_id refers to. A sample could miss a rare
-- value, so if an index starts with the column, this skips through the index from each value to the next. If the column
-- is a foreign key, as Django's content_type_id is, the table's name is read from the referenced row.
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

-- `present` has those of `wanted` that are keys. `top` is the highest key below 2^32, which a counter could have given.
CREATE FUNCTION _snowflake.look_up_keys(
    key _snowflake.column, wanted text[], caller_path text, OUT present text[], OUT top bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_integer CONSTANT boolean := key.base_type = ANY ('{int2,int4,int8}'::regtype[]);
    -- The pattern of the values that can be cast to the key's type. It is NULL, and matches nothing, for other types.
    spelling CONSTANT text := CASE
        WHEN key.base_type = 'uuid'::regtype THEN '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
        WHEN is_integer OR key.base_type = 'numeric'::regtype THEN '^[0-9]{1,19}$'
        WHEN (SELECT typcategory = 'S' FROM pg_type WHERE oid = key.base_type) THEN ''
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
            WHERE value COLLATE "C" ~ spelling AND (NOT is_integer OR length(value) < 19 OR value <= '9223372036854775807')),
            CASE WHEN is_integer THEN 'bigint' ELSE format_type(key.base_type, -1) END)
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

-- Columns that may hold a key's values, though no foreign key says so.

CREATE FUNCTION _snowflake.lookalikes(key _snowflake.column, linked _snowflake.column[])
    RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- For shop_categories.id: category_id, "categoryId", main_category_id, categories_id.
    WITH words(relation, attribute, word) AS NOT MATERIALIZED (
        SELECT attrelid, attname,
            lower(regexp_replace(attname, '[[:punct:] ]+|(?<=[a-z])(?=[A-Z])', '_', 'g'))
        FROM pg_attribute
        WHERE atttypid = ANY ('{int2,int4,int8}'::regtype[]) AND attnum > 0 AND attinhcount = 0
    ), endings(ending) AS (
        SELECT stem || suffix
        FROM pg_class,
            lower(substring(relname FROM '([A-Z]?[^A-Z[:punct:] ]+|[A-Z]+)[[:punct:] ]*$')) AS noun,
            unnest(ARRAY[noun, regexp_replace(noun, 's$', ''), regexp_replace(noun, 'es$', ''),
                regexp_replace(noun, 'ies$', 'y')]) AS stem,
            unnest(ARRAY['_id', 'id', '_' || lower(key.name)]) AS suffix
        WHERE oid = key.table_id
    )
    SELECT col.*
    FROM words
    JOIN pg_class c ON c.oid = relation AND relkind IN ('r', 'p') AND relpersistence <> 't',
        _snowflake.column_of(relation, attribute) col
    WHERE relnamespace <> ALL ('{pg_catalog,information_schema}'::regnamespace[])
        AND (EXISTS (
                SELECT FROM endings WHERE right('_' || word, length(ending) + 1) = '_' || ending)
            OR attribute = key.name AND word LIKE '%!_id' ESCAPE '!')
        AND col <> ALL (linked)
        AND NOT EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = relation AND contype = 'f' AND col.number = ANY (conkey))
    ORDER BY col.table_id, col.number
$$;
COMMENT ON FUNCTION _snowflake.lookalikes IS
    'internal: integer columns that are named like references to a key, but have no foreign key';

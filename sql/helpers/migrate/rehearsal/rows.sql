-- Trying checks, indexes and generated columns on rows that have real IDs.

-- Builds a query for the numbers of the rows that break rule `r`, among 100 stored rows or else three made-up rows.
-- With an `id`, each changing column gets a value near that ID. NULLs stay NULL, and a row's columns keep their order,
-- so CHECK (a < b) still holds. If keys get new values or were text, the order is reversed, as it may change.
--
-- Without an `id`, the query uses today's types, as a baseline. If the rule uses only numeric references, they get
-- values near 1000, like future counter keys. So CHECK (status_id IN (1, 2)) fails both times, and is not reported.
CREATE FUNCTION _snowflake.broken_rows_sql(r _snowflake.row_rule, shifts _snowflake.shift[], is_stored boolean, id bigint)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS MATERIALIZED (
        SELECT attname, attnum, base_type, is_key OR is_mapped AS is_own, typcategory, attgenerated,
            attnum = ANY (r.used) AS is_shifted, is_mapped OR typcategory <> 'N' AS is_reversed
        FROM pg_attribute CROSS JOIN _snowflake.column_of(attrelid, attname) JOIN pg_type t ON t.oid = base_type
        LEFT JOIN unnest(shifts) ON (col).number = attnum
        WHERE attrelid = r.table_id AND attnum > 0 AND attname IN (SELECT _snowflake.words_in(r.expression))
    )
    SELECT format('SELECT array_remove(array_agg(CASE WHEN %s THEN _place END), NULL) '
            'FROM (SELECT row_number() OVER () AS _place, %s FROM (%s) AS _given) AS %I',
        format(CASE r.kind WHEN 'check' THEN '%s IS FALSE' ELSE 'num_nulls(%s) < 0' END, '(' || r.expression || ')'),
        string_agg(format('%s AS %I', CASE
            WHEN NOT is_shifted THEN quote_ident(attname)
            WHEN id IS NOT NULL THEN format('CASE WHEN %I IS NOT NULL THEN %s::bigint %s (%s) END',
                attname, id, CASE WHEN is_reversed THEN '-' ELSE '+' END, rank)
            WHEN EXISTS (SELECT FROM columns WHERE is_shifted AND (is_own OR is_reversed)) THEN quote_ident(attname)
            ELSE format('CASE WHEN %I IS NOT NULL THEN (1000 + %s)::%s END', attname, rank, base_type)
        END, attname), ', '),
        CASE WHEN is_stored THEN format('SELECT %s FROM %s LIMIT 100', string_agg(quote_ident(attname), ', '), r.table_id)
        ELSE format('SELECT %s FROM generate_series(-1, 1) AS _step', string_agg(format('(%s)::%s AS %I', CASE
            WHEN is_shifted AND base_type = 'uuid'::regtype THEN format('lpad((2000 + _step * %s)::text, 32, ''0'')', attnum)
            WHEN is_shifted THEN format('10 + _step * %s', array_position(r.used, attnum))
            WHEN typcategory IN ('N', 'S') THEN '''1'''
            ELSE 'NULL'
        END, format_type(base_type, -1), attname), ', ')) END,
        (SELECT relname FROM pg_class WHERE oid = r.table_id))
    FROM columns own, LATERAL (
        SELECT string_agg(format('(%I < %I IS TRUE)::integer', other.attname, own.attname), ' + ') FROM columns other
        WHERE other.is_shifted AND (other.base_type = own.base_type OR 'N' = ALL (ARRAY[other.typcategory, own.typcategory]))
    ) AS ranks(rank)
$$;
COMMENT ON FUNCTION _snowflake.broken_rows_sql IS 'internal: a query that tries a rule on a few rows';

CREATE FUNCTION _snowflake.try_rows(query text, caller_path text, OUT broken bigint[], OUT state text, OUT message text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    broken := _snowflake.peek(query, '{}', caller_path, calls_user_code => true)::bigint[];
EXCEPTION WHEN OTHERS THEN
    SELECT SQLSTATE, SQLERRM INTO state, message;
END
$$;
COMMENT ON FUNCTION _snowflake.try_rows IS 'internal: the answer of a query from broken_rows_sql, or its error';

-- `shifts` must hold only the columns of the rule's table.
CREATE FUNCTION _snowflake.row_failure(r _snowflake.row_rule, shifts _snowflake.shift[], ids bigint[], caller_path text)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_stored boolean;
    id bigint;
    after record;
    before record;
BEGIN
    FOR is_stored, id IN SELECT * FROM (VALUES (false), (true)) AS kinds, unnest(ids) AS each LOOP
        CONTINUE WHEN is_stored AND NOT _snowflake.may_read(r.table_id);
        after := _snowflake.try_rows(_snowflake.broken_rows_sql(r, shifts, is_stored, id), caller_path);
        CONTINUE WHEN (after.broken <> '{}' OR after.state ~ '^(22|23|P0)') IS NOT TRUE;
        before := _snowflake.try_rows(_snowflake.broken_rows_sql(r, shifts, is_stored, NULL), caller_path);
        IF NOT after.broken <@ before.broken THEN
            RETURN 'they do not pass it' || CASE WHEN cardinality(r.used) > 1 THEN ', or may sort in another order' ELSE '' END;
        ELSIF after.state IS NOT NULL AND before.state IS NULL THEN
            RETURN after.message;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.row_failure IS 'internal: why a rule refuses rows with IDs that it takes now, or NULL';

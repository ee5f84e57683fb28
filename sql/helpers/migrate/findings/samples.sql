-- Reading users' rows for a plan, with a limit on the work and with no side effects.

-- The query runs in a subtransaction that is always rolled back, by raising the private SQLSTATE SFUND. That releases
-- the query's locks, and undoes whatever a user's function has written.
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

-- The pieces of `query` are joined with the table between them, under the alias `sampled`. About `pages` pages are read
-- from all over the table, the same pages each time, or the whole table if `pages` is NULL. A sample only supports a
-- guess, which is not worth a long wait or an error, so the answer is NULL if the table is locked or unreadable.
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

CREATE FUNCTION _snowflake.bigint_or_null_sql(expression text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($sql$CASE WHEN %1$s::text COLLATE "C" ~ '^[0-9]{1,19}$' THEN
        CASE WHEN %1$s::text::numeric <= 9223372036854775807 THEN %1$s::text::bigint END END$sql$,
        expression)
$$;
COMMENT ON FUNCTION _snowflake.bigint_or_null_sql IS
    'internal: an expression as a bigint, or NULL where it is not the digits of one';

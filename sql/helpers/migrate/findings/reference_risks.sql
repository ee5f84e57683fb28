-- References without a foreign key: the suspects that a sample of their values does not clear.

CREATE FUNCTION _snowflake.names_table(kinds text[], table_id regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Codes such as 3 or 'A' could mean any table.
    SELECT bool_or(ending IN (
        SELECT noun FROM pg_class, _snowflake.nouns(_snowflake.words(relname)) WHERE oid = table_id))
    FROM unnest(kinds) AS kind, regexp_split_to_table(kind COLLATE "C", '[,()]') AS field,
        _snowflake.endings(_snowflake.words(field))
    WHERE kind COLLATE "C" !~ '^([0-9]+|..?)$'
$$;
COMMENT ON FUNCTION _snowflake.names_table IS
    'internal: whether a value of a polymorphic type column names a table; NULL if all are codes';

CREATE FUNCTION _snowflake.unseen_references(
    key _snowflake.column, linked _snowflake.column[], caller_path text
) RETURNS TABLE (col _snowflake.column, is_named boolean, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH sampled AS MATERIALIZED (
        SELECT s.*, row_number() OVER () AS place,
            _snowflake.sampled_values(col, caller_path) AS seen,
            CASE WHEN kind_column IS NOT NULL THEN _snowflake.names_table(
                _snowflake.sampled_kinds(_snowflake.column_of((col).table_id, kind_column), caller_path),
                key.table_id) END AS kind_fits
        FROM _snowflake.suspects(key, linked) s
    ), keys AS MATERIALIZED (
        SELECT * FROM _snowflake.look_up_keys(
            key, ARRAY(SELECT DISTINCT unnest(seen) FROM sampled), caller_path)
    ), counted AS (
        -- A column has no row here if its values could not be compared with the keys.
        SELECT place, count(*) AS tried, count(found) AS found,
            min(digits) > (SELECT top FROM keys) AS all_above,
            -- Any small number is among a counter's keys, so a match proves little unless it is
            -- one of many and lies high up. A large key or a UUID is not matched by chance.
            bool_or(found IS NOT NULL AND coalesce(digits >= 4294967296, true))
                OR count(found) >= greatest(20, 0.9 * count(*))
                    AND max(digits) >= (SELECT top / 2 FROM keys) AS is_telling
        FROM sampled CROSS JOIN unnest(seen) AS value
        LEFT JOIN (SELECT unnest(present) FROM keys) AS p(found) ON found = value,
            LATERAL (SELECT substring(value FROM '^[0-9]{1,19}$')::numeric) AS d(digits)
        WHERE (SELECT present IS NOT NULL FROM keys)
        GROUP BY place
    )
    SELECT col, sign = 'named', format('%s looks like a reference to %s, but has no foreign key.%s',
        _snowflake.label(col), key.table_id, CASE
            WHEN kind_fits OR sign = 'paired'
                THEN format(' Column %I tells which table each row means.', kind_column)
            WHEN sign = 'history' THEN ' Its table seems to keep copies of rows.'
            WHEN sign = 'unnamed' THEN ' Its values are among the keys.'
        END)
    FROM sampled LEFT JOIN counted USING (place)
    WHERE CASE
        WHEN kind_fits THEN true
        WHEN sign = 'other' OR sign = 'paired' AND NOT kind_fits THEN false
        WHEN sign = 'unnamed' THEN is_telling
        WHEN tried IS NULL THEN is_alike
        -- Such a column may outlive the rows that it means, but cannot be ahead of them all.
        WHEN sign IN ('named', 'history') AND is_alike
            THEN (found = 0 AND tried >= 10 AND all_above) IS NOT TRUE
        WHEN sign = 'paired' THEN found > 0
        ELSE 2 * found >= tried
    END
$$;
COMMENT ON FUNCTION _snowflake.unseen_references IS
    'internal: the columns that seem to hold a key''s values, though they have no foreign key';

CREATE FUNCTION _snowflake.reference_risks(a _snowflake.adoption, caller_path text)
    RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT note || CASE
        WHEN a.is_mapped THEN format(' It keeps its %s. Add a foreign key first, which may be NOT VALID, '
            'or translate it afterwards.',
            CASE (a.key).base_type WHEN 'uuid'::regtype THEN 'UUIDs' ELSE 'old keys' END)
        WHEN is_narrow THEN ' Widen it too, or it cannot hold new keys: snowflake_migration_plan '
            'takes such columns as widen.'
        ELSE ' Without one, snowflake_rekey does not follow it.'
    END
    FROM _snowflake.unseen_references(a.key, a.linked, caller_path),
        LATERAL (
            SELECT (col).base_type::text !~ '^(bigint|numeric|text|character varying)([[][]])?$'
        ) AS n(is_narrow)
    -- A column that is wide enough comes to no harm, so a mere hint is not worth a line.
    WHERE is_narrow OR is_named OR a.is_mapped
$$;
COMMENT ON FUNCTION _snowflake.reference_risks IS
    'internal: the references that an adoption does not follow';

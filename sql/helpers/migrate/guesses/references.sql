-- Guessing references that have no foreign key. A suspect is a column or JSON field that could hold a key. It is
-- reported if its name and a sample of its values point to that key.

-- Finds possible table names in `kinds`, which are values such as 'Shop::Album'. Codes such as 3 or 'A' are skipped.
CREATE FUNCTION _snowflake.nouns_in(kinds text[]) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT ending
    FROM unnest(kinds) AS kind, regexp_split_to_table(kind COLLATE "C", '[,()]') AS field,
        _snowflake.endings(_snowflake.words(field))
    WHERE kind COLLATE "C" !~ '^([0-9]+|..?)$'
$$;
COMMENT ON FUNCTION _snowflake.nouns_in IS 'internal: the tables'' names in the values of a polymorphic type column';

-- If keys keep their values, only smallint and integer columns are at risk, because new IDs do not fit there. If keys
-- get new values, a column of any type could be left holding the old values, so text, uuid and JSON are searched too.
CREATE FUNCTION _snowflake.suspects(keys _snowflake.shift[], linked _snowflake.column[], caller_path text)
    RETURNS _snowflake.suspect[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS MATERIALIZED (
        SELECT * FROM _snowflake.unlinked_columns(linked, CASE WHEN EXISTS (SELECT FROM unnest(keys) WHERE is_mapped)
            THEN '{integer,number,uuid,text,json}' ELSE '{integer}' END::text[])
    )
    SELECT ARRAY(
        SELECT c::_snowflake.suspect FROM columns c
        UNION ALL
        SELECT (col, f.field, family, false, f.seen)::_snowflake.suspect
        FROM (SELECT * FROM columns WHERE family = 'json' AND NOT is_array OFFSET 0) AS documents,
            _snowflake.sampled_fields(col, caller_path) f)
$$;
COMMENT ON FUNCTION _snowflake.suspects IS 'internal: the columns, and fields of JSON, that could hold the keys';

-- `is_seen` means that rows back the guess: sampled values are keys, or a column such as owner_type names the table.
CREATE FUNCTION _snowflake.unseen_references(keys _snowflake.shift[], suspects _snowflake.suspect[], caller_path text)
    RETURNS TABLE (place bigint, key_table regclass, sign text, is_seen boolean, is_mapped boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH ours AS MATERIALIZED (
        SELECT col AS key, is_mapped, CASE WHEN typcategory = 'N' OR NOT is_mapped THEN '{integer,number}'
            WHEN (col).base_type = 'uuid'::regtype THEN '{uuid}' ELSE '{text}' END::text[] AS alike
        FROM unnest(keys) JOIN pg_type t ON t.oid = (col).base_type
    ), listed AS MATERIALIZED (
        SELECT ordinality AS place, * FROM unnest(suspects) WITH ORDINALITY
    ), signs AS MATERIALIZED (
        SELECT * FROM _snowflake.signs(ARRAY(SELECT key FROM ours), suspects)
        UNION ALL
        SELECT place, 'unnamed', NULL, NULL FROM listed
        WHERE family IN ('uuid', 'text', 'json') AND EXISTS (SELECT FROM ours WHERE 'number' <> ALL (alike))
    ), sampled AS MATERIALIZED (
        SELECT place, family, coalesce(seen, _snowflake.sampled_values(col, is_array, caller_path)) AS seen
        FROM listed WHERE place IN (SELECT place FROM signs)
    ), kinds AS MATERIALIZED (
        SELECT place, _snowflake.nouns_in(
            _snowflake.sampled_kinds(_snowflake.column_of((col).table_id, kind_column), caller_path))
            AS noun
        FROM signs JOIN listed USING (place) WHERE kind_column IS NOT NULL
    ), pairs AS MATERIALIZED (
        SELECT place, sign, key FROM signs WHERE key IS NOT NULL
        UNION
        SELECT place, 'kind', key
        FROM kinds JOIN (
            SELECT key, noun FROM ours JOIN pg_class c ON c.oid = (key).table_id, _snowflake.nouns(_snowflake.words(relname))
        ) AS nouns USING (noun)
    ), loose AS MATERIALIZED (
        -- These suspects could refer to any table. Their values are looked up in every key, so only 20 are used.
        SELECT DISTINCT place, sign, unnest(seen[:20]) AS value FROM signs JOIN sampled USING (place)
        WHERE sign = 'unnamed' OR sign = 'paired' AND place NOT IN (SELECT place FROM kinds)
    ), tried AS MATERIALIZED (
        SELECT place, sign, key, unnest(seen) AS value FROM pairs JOIN sampled USING (place)
    ), looked_up AS MATERIALIZED (
        SELECT key, present, top
        FROM ours LEFT JOIN (SELECT key, array_agg(DISTINCT value) AS own FROM tried GROUP BY key) AS wanted USING (key),
            _snowflake.look_up_keys(key, own || ARRAY(SELECT DISTINCT value FROM loose), caller_path)
    ), present AS MATERIALIZED (
        SELECT key, unnest(present) AS value FROM looked_up
    ), counted AS MATERIALIZED (
        SELECT place, sign, key, count(*) AS tried, count(*) FILTER (WHERE is_found) AS found, min(digits) AS lowest,
            max(digits) AS highest,
            -- A large number, a UUID or a long text is not matched by chance.
            bool_or(is_found AND coalesce(digits >= 4294967296, length(value) >= 12)) AS is_sure
        FROM (
            SELECT tried.*, present.value IS NOT NULL FROM tried LEFT JOIN present USING (key, value)
            UNION ALL
            SELECT place, sign, key, value, true FROM loose JOIN present USING (value)
        ) AS matches(place, sign, key, value, is_found), CAST(substring(value FROM '^[0-9]{1,19}$') AS numeric) AS digits
        GROUP BY place, sign, key
    )
    SELECT place, (key).table_id, sign, coalesce(found > 0, false) OR sign = 'kind', is_mapped
    FROM pairs FULL JOIN counted USING (place, sign, key)
    JOIN looked_up USING (key) JOIN ours USING (key) JOIN sampled USING (place)
    WHERE (is_mapped OR family = 'integer') AND CASE
        WHEN sign = 'kind' OR is_sure THEN true
        -- Almost any small number is among a counter's keys. So with no hint from the name, all 20 values must match,
        -- and the highest must lie in the upper half of the keys.
        WHEN sign = 'unnamed' THEN found = 20 AND highest >= greatest(top / 2, 100) AND family = ANY (alike)
        WHEN sign = 'paired' THEN true
        WHEN tried IS NULL OR present IS NULL THEN family = ANY (alike)
        -- A column with a telling name may refer to deleted rows. So it is reported unless ten or more values were
        -- tried, none of them is a key and, for numbers, all of them are above the highest key.
        WHEN sign IN ('named', 'archive') AND family = ANY (alike)
            THEN (found = 0 AND tried >= 10 AND (lowest > top OR family <> ALL ('{integer,number}'))) IS NOT TRUE
        ELSE 2 * found >= tried
    END
    UNION ALL
    -- A polymorphic reference, such as owner_id with owner_type, may refer to any table if it has no values yet.
    SELECT place, NULL, sign, false, is_mapped
    FROM signs JOIN sampled USING (place), (SELECT DISTINCT is_mapped, alike FROM ours) AS kinds
    WHERE sign = 'paired' AND seen IS NULL AND family = ANY (alike) AND (is_mapped OR family = 'integer')
$$;
COMMENT ON FUNCTION _snowflake.unseen_references IS 'internal: the suspects that seem to hold a key''s values';

CREATE FUNCTION _snowflake.reference_findings(
    keys _snowflake.shift[], linked _snowflake.column[], advice text, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH listed AS MATERIALIZED (
        SELECT _snowflake.suspects(keys, linked, caller_path) AS suspects WHERE keys <> '{}'
    ), lines AS (
        SELECT _snowflake.label(col) AS label, bool_or(is_mapped) AS is_mapped, bool_or(is_mapped AND is_seen) AS is_hazard,
            format('%s looks like a reference to %s, but has no foreign key.%s', _snowflake.label(col),
                coalesce(nullif(_snowflake.some_names(array_agg(key_table) FILTER (WHERE key_table IS NOT NULL)), ''),
                    'any table'),
                CASE
                    WHEN count(field) > 0 THEN format(' See the field %s.',
                        _snowflake.some_of(array_agg(field) FILTER (WHERE field IS NOT NULL)))
                    WHEN bool_or(sign IN ('kind', 'paired')) THEN ' Another column tells which table each row means.'
                    WHEN bool_or(sign = 'archive') THEN ' Its table seems to keep copies of rows.'
                    WHEN bool_and(sign = 'unnamed') THEN ' It holds values that are among the keys.'
                END) AS note
        FROM (SELECT r.* FROM listed, _snowflake.unseen_references(keys, suspects, caller_path) r) AS found
        JOIN (SELECT s.* FROM listed, unnest(suspects) WITH ORDINALITY s) AS s ON ordinality = place
        GROUP BY col
    )
    SELECT (CASE
        WHEN is_hazard THEN _snowflake.hazard(label, format('%s It would keep the old keys. %s', note, advice))
        WHEN is_mapped THEN ('risk', note || ' Without one, it keeps the old keys.')::_snowflake.finding
        ELSE ('risk', note || ' Widen it too, or it cannot hold new keys.')::_snowflake.finding
    END).* FROM lines
$$;
COMMENT ON FUNCTION _snowflake.reference_findings IS 'internal: one line for each reference that a change does not follow';

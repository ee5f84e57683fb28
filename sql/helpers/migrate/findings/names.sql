-- Columns whose names suggest that they hold a key's values, in any style of naming.

CREATE FUNCTION _snowflake.words(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT btrim(lower(regexp_replace(
        name COLLATE "C", '[[:punct:] ]+|(?<=[a-z0-9])(?=[A-Z])', '_', 'g')), '_')
$$;
COMMENT ON FUNCTION _snowflake.words IS 'internal: a name in lower case, with _ between its words';

-- Styles differ in where they part words, so names are compared with their words run together.
CREATE FUNCTION _snowflake.endings(words text) RETURNS TABLE (ending text, is_whole boolean)
    LANGUAGE sql IMMUTABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_to_string(list[place:], ''), place = 1
    FROM string_to_array(words, '_') AS list, generate_subscripts(list, 1) AS place
$$;
COMMENT ON FUNCTION _snowflake.endings IS 'internal: the last word of a name, the last two, and so on';

CREATE FUNCTION _snowflake.nouns(table_words text) RETURNS TABLE (noun text, is_whole boolean)
    LANGUAGE sql IMMUTABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT noun, is_whole
    FROM _snowflake.endings(regexp_replace(table_words, '^(tbl_?|tb?_)|_(tbl|table|tab)$', '', 'g')),
        unnest(ARRAY[ending, ending || 's'] || ARRAY(
            SELECT left(ending, -length(plural)) || singular
            FROM (VALUES ('s', ''), ('es', ''), ('ies', 'y'), ('ves', 'f'), ('ves', 'fe'),
                ('ices', 'ex'), ('ices', 'ix'), ('ses', 'sis'), ('people', 'person'),
                ('children', 'child'), ('men', 'man')) AS forms(plural, singular)
            WHERE right(ending, length(plural)) = plural)) AS noun
    WHERE noun <> ''
$$;
COMMENT ON FUNCTION _snowflake.nouns IS 'internal: what other names may call a row of a table';

-- What is left of a name without the part that marks it as a key: "album" for album_id, albumIds,
-- id_album, fk_album and album_id_2. A name without such a part gives NULL.
CREATE FUNCTION _snowflake.subject(words text, key_words text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT nullif(regexp_replace(words,
        '^(ids?|fk)_?(?!.*_id$)|^fk_|(_?(uu|gu)?ids?|_[fp]k|_' || key_words
            || ')(_?[0-9]+|_(old|new|list|array))?$', '', 'g'), words)
$$;
COMMENT ON FUNCTION _snowflake.subject IS 'internal: what a column''s name says that it is a key of';

CREATE FUNCTION _snowflake.unlinked_columns(key _snowflake.column, linked _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, words text, is_array boolean, is_alike boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE holders(type_id, base_type, is_array, is_alike) AS (
        -- Text can hold any key, but is seldom meant to.
        SELECT type_id::oid, type_id, false, CASE
            WHEN type_id = ANY ('{text,varchar}'::regtype[])
                THEN key.base_type = ANY ('{text,varchar}'::regtype[])
            WHEN (type_id = 'uuid'::regtype) = (key.base_type = 'uuid'::regtype) THEN true
        END
        FROM unnest('{int2,int4,int8,numeric,uuid,text,varchar}'::regtype[]) AS type_id
        UNION ALL
        SELECT t.oid, CASE typtype WHEN 'd' THEN base_type ELSE t.oid END,
            is_array OR typtype <> 'd', is_alike
        FROM holders JOIN pg_type t ON type_id = coalesce(nullif(typbasetype, 0), typelem)
        WHERE typtype = 'd' OR typlen = -1 AND typstorage <> 'p'
    )
    SELECT (attrelid, attnum, attname, base_type)::_snowflake.column, _snowflake.words(attname),
        is_array, is_alike
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND attinhcount = 0 AND attgenerated = ''
    JOIN holders ON type_id = atttypid AND is_alike IS NOT NULL
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relkind IN ('r', 'p') AND (relpersistence <> 't' OR c.oid = key.table_id)
        AND NOT relispartition
        AND relnamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
        -- An amount with decimal places is no key.
        AND (atttypid <> 'numeric'::regtype OR atttypmod = -1 OR (atttypmod - 4) & 65535 = 0)
        AND (attrelid, attnum) NOT IN (SELECT table_id::oid, number FROM unnest(linked))
        AND (attrelid, attnum) NOT IN (
            SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype = 'f')
        -- A column that draws its own values is its table's key.
        AND (attrelid, attnum) NOT IN (
            SELECT refobjid, refobjsubid::smallint FROM pg_depend JOIN pg_sequence ON seqrelid = objid
            WHERE classid = 'pg_class'::regclass AND refclassid = classid)
        -- These are the maps, copies and logs that our own procedures make.
        AND NOT _snowflake.is_migration_table(relname) AND c.oid NOT IN (
            SELECT objoid FROM pg_description
            WHERE classoid = 'pg_class'::regclass AND starts_with(description, 'old and new keys of '))
$$;
COMMENT ON FUNCTION _snowflake.unlinked_columns IS
    'internal: the columns without a foreign key whose types could hold a key''s values';

-- A history table is named after its table, or has all of that table's columns and no key.
CREATE FUNCTION _snowflake.history_tables(key _snowflake.column) RETURNS SETOF oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH names AS (
        SELECT attname FROM pg_attribute
        WHERE attrelid = key.table_id AND attnum > 0 AND NOT attisdropped
    ), marks(mark) AS (
        VALUES ('(histor(y|ies|ical)|hist|aud(its?)?|logs?|archived?s?|versions?|revisions?|'
            || 'backup|bak|old|copy|deleted|snapshots?|shadow)')
    ), patterns AS MATERIALIZED (
        SELECT mark, '(' || string_agg(noun, '|') || ')' AS nouns,
            '(' || string_agg(noun, '|') FILTER (WHERE is_whole) || ')' AS whole
        FROM marks, pg_class, _snowflake.nouns(_snowflake.words(relname))
        WHERE oid = key.table_id GROUP BY mark
    )
    SELECT c.oid
    FROM patterns, pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON (attrelid, attname) = (c.oid, key.name)
    WHERE c.oid <> key.table_id AND relkind IN ('r', 'p') AND NOT relispartition AND (
        replace(_snowflake.words(relname), '_', '') ~ CASE WHEN _snowflake.words(nspname) ~ mark
            THEN format('^(%1$s)?%2$s(%1$s)?[0-9]*$', mark, whole)
            ELSE format('^%2$s%1$s[0-9]*$|%1$s%3$s$', mark, whole, nouns) END
        OR (SELECT count(*) > 1 FROM names)
            AND NOT EXISTS (
                SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indkey::text = attnum::text)
            AND NOT EXISTS (TABLE names EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = c.oid))
$$;
COMMENT ON FUNCTION _snowflake.history_tables IS 'internal: tables that seem to keep copies of rows';

-- How much a name says, from most to least:
--   'named'    it names the key's table and a key, as album_id does;
--   'history'  it is the key's own name, in a history table;
--   'hinted'   it may mean the table, as album and parent_id do;
--   'paired'   it says nothing, but `kind_column` tells which table each row means;
--   'unnamed'  it is some table's key, and no table has that name;
--   'other'    it names another table, which only `kind_column` can overrule.
CREATE FUNCTION _snowflake.suspects(key _snowflake.column, linked _snowflake.column[])
    RETURNS TABLE (
        col _snowflake.column, sign text, is_array boolean, is_alike boolean, kind_column name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH nouns AS MATERIALIZED (
        SELECT oid AS table_id, relnamespace AS home, noun, is_whole
        FROM pg_class, _snowflake.nouns(_snowflake.words(relname))
        WHERE relkind IN ('r', 'p') AND NOT relispartition
            AND relnamespace <> ALL ('{pg_catalog,information_schema}'::regnamespace[])
    ), columns AS MATERIALIZED (
        SELECT u.*, row_number() OVER () AS place, relnamespace AS home,
            _snowflake.subject(words, (SELECT _snowflake.words(key.name))) AS subject
        FROM _snowflake.unlinked_columns(key, linked) u JOIN pg_class c ON c.oid = (col).table_id
    ), endings AS MATERIALIZED (
        SELECT place, home, ending, is_whole FROM columns, _snowflake.endings(coalesce(
            subject, regexp_replace(words, '_(ref|key|no|nr|num|number)s?$|^ref_', '')))
    ), fits AS (
        -- A name means the table that fits it best: by more letters, by its whole name, or by
        -- being in the same schema.
        SELECT place, bool_or(e.is_whole AND ours.noun IS NOT NULL) AS is_exact,
            max(4 * length(ours.noun) + 2 * ours.is_whole::int + (ours.home = e.home)::int) AS ours,
            max(4 * length(ending)
                + greatest(2 * anywhere.is_whole::int, 2 * near.is_whole::int + 1)) AS best
        FROM endings e
        JOIN (SELECT noun, bool_or(is_whole) AS is_whole FROM nouns GROUP BY 1) AS anywhere
            ON anywhere.noun = ending
        LEFT JOIN (SELECT noun, home, bool_or(is_whole) AS is_whole FROM nouns GROUP BY 1, 2) AS near
            ON (near.noun, near.home) = (ending, e.home)
        LEFT JOIN nouns ours ON (ours.noun, ours.table_id) = (ending, key.table_id::oid)
        GROUP BY place
    ), kinds AS (
        SELECT DISTINCT ON (place) place, attname
        FROM columns
        JOIN pg_attribute ON attrelid = (col).table_id AND attnum > 0 AND attnum <> (col).number
            AND attname ~* 'type|kind|class|model|table|entity' AND NOT attisdropped
        WHERE subject <> '' AND replace(_snowflake.words(attname), '_', '') ~ format(
            '^(%s(content)?(type|kind|class|model|table)%s)(id|name)?$', replace(subject, '_', ''),
            CASE WHEN subject ~ '^(object|obj|record|row|entity|ref|reference|target|model)$'
                THEN '|contenttype|table|model|entity|class' END)
        ORDER BY place, attnum
    ), signed AS (
        SELECT col, CASE
            WHEN subject IS NOT NULL AND ours = best THEN 'named'
            WHEN (col).name = key.name AND words ~ '_id$' THEN 'named'
            WHEN (col).name = key.name AND is_history THEN 'history'
            -- A plural such as "albums" is a count, unless it is an array.
            WHEN ours = best AND is_exact AND (is_array OR words !~ '[^su]s$') THEN 'hinted'
            WHEN best IS NOT NULL AND ours IS DISTINCT FROM best
                THEN CASE WHEN attname IS NOT NULL THEN 'other' END
            WHEN attname IS NOT NULL THEN 'paired'
            WHEN coalesce(subject, words) ~ ('^(parent|root|ancestor|child|children|prev|previous|next|'
                    || 'predecessor|successor|original|manager|supervisor|referrer|(in_)?reply_to|'
                    || 'duplicate_of|merged_into|replaced_by)s?$')
                THEN CASE WHEN (col).table_id = key.table_id OR is_history THEN 'hinted' END
            WHEN coalesce(subject, words) ~ '(_by|^(author|owner|creator|assignee|actor))$'
                AND (SELECT bool_or(noun = 'user') FROM nouns WHERE table_id = key.table_id)
                THEN 'hinted'
            WHEN words !~ '^((uu|gu)?id|pk|key)$' AND (col).name IN (SELECT name FROM unnest(linked))
                THEN 'hinted'
            WHEN words ~ '(._((uu|gu)?ids?|[fp]k|ref|by)|^(id|fk)_.+)$'
                OR is_alike AND key.base_type = 'uuid'::regtype THEN 'unnamed'
        END AS sign, is_array, is_alike, attname
        FROM columns LEFT JOIN fits USING (place) LEFT JOIN kinds USING (place),
            LATERAL (SELECT (col).table_id::oid IN (SELECT _snowflake.history_tables(key))) AS h(is_history)
    )
    SELECT * FROM signed WHERE sign IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.suspects IS
    'internal: the columns whose names suggest a reference to a key, though they have no foreign key';

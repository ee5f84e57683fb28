-- Columns whose names suggest that they hold a key's values, in any style of naming.

CREATE FUNCTION _snowflake.words(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT btrim(lower(regexp_replace(
        name COLLATE "C", '[[:punct:] ]+|(?<=[a-z0-9])(?=[A-Z])', '_', 'g')), '_')
$$;
COMMENT ON FUNCTION _snowflake.words IS 'internal: a name in lower case, with _ between its words';

-- Gives item and orderitem for order_item. Words are run together because naming styles split them differently.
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

-- Strips what marks a name as a key: album_id, albumIds, fk_album and album_id_2 give "album". Other names give NULL.
CREATE FUNCTION _snowflake.subject(words text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT nullif(regexp_replace(words,
        '^(ids?|fk)_?(?!.*_id$)|^fk_|(_?(uu|gu)?ids?|_[fp]k)(_?[0-9]+|_(old|new|list|array))?$', '', 'g'), words)
$$;
COMMENT ON FUNCTION _snowflake.subject IS 'internal: what a column''s name says that it is a key of';

CREATE TYPE _snowflake.suspect AS (
    col _snowflake.column,
    -- A field in a column of JSON, or NULL for the column itself.
    field text,
    -- 'integer' (too narrow for IDs), 'number', 'uuid', 'text' or 'json'.
    family text,
    is_array boolean,
    -- A sample of the values, if one has been taken already.
    seen text[]
);
COMMENT ON TYPE _snowflake.suspect IS 'internal: a place that could hold a key''s values without a foreign key';

CREATE FUNCTION _snowflake.unlinked_columns(linked _snowflake.column[], families text[]) RETURNS SETOF _snowflake.suspect
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE holders(type_id, base_type, family, is_array) AS (
        SELECT type_id::oid, type_id, family, false
        FROM unnest('{int2,int4,int8,numeric,uuid,text,varchar,bpchar,json,jsonb}'::regtype[],
            '{integer,integer,number,number,uuid,text,text,text,json,json}'::text[]) AS types(type_id, family)
        WHERE family = ANY (families)
        UNION ALL
        SELECT t.oid, CASE typtype WHEN 'd' THEN base_type ELSE t.oid END, family, is_array OR typtype <> 'd'
        FROM holders JOIN pg_type t ON type_id = coalesce(nullif(typbasetype, 0), typelem)
        WHERE typtype = 'd' OR typlen = -1 AND typstorage <> 'p'
    ), left_out AS MATERIALIZED (
        SELECT table_id::oid, number FROM unnest(linked)
        UNION ALL
        SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype = 'f'
        UNION ALL
        -- A column that owns a sequence is its own table's key, and so not a reference.
        SELECT refobjid, refobjsubid::smallint FROM pg_depend JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND refclassid = classid
    )
    SELECT (attrelid, attnum, attname, base_type)::_snowflake.column, NULL, family, is_array, NULL::text[]
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND attinhcount = 0 AND attgenerated = ''
    JOIN holders ON type_id = atttypid
    WHERE relkind IN ('r', 'p') AND (relpersistence <> 't' OR c.oid IN (SELECT table_id FROM unnest(linked)))
        AND NOT relispartition
        AND relnamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
        -- An amount with decimal places is no key.
        AND (atttypid <> 'numeric'::regtype OR atttypmod = -1 OR (atttypmod - 4) & 65535 = 0)
        AND NOT EXISTS (SELECT FROM left_out WHERE (table_id, number) = (attrelid, attnum))
        -- Skip the maps, copies and logs that migrations and re-keying make.
        AND NOT _snowflake.is_migration_table(relname) AND c.oid NOT IN (
            SELECT objoid FROM pg_description
            WHERE classoid = 'pg_class'::regclass AND starts_with(description, 'old and new keys of '))
$$;
COMMENT ON FUNCTION _snowflake.unlinked_columns IS 'internal: the columns of some types that have no foreign key';

-- Gives "album" for album_history, historical_album and archive.album, and NULL if the name suggests no archive.
CREATE FUNCTION _snowflake.archive_subject(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(substring(name FROM format('^(.+?)%s[0-9]*$', mark)), substring(name FROM format('%s(.+)$', mark)),
        CASE WHEN _snowflake.words(nspname) ~ mark THEN name END)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, replace(_snowflake.words(relname), '_', '') AS name,
        concat('(?:histor(?:y|ies|ical)|hist|aud(?:its?)?|logs?|archived?s?|versions?|revisions?|',
            'backup|bak|old|copy|deleted|snapshots?|shadow)') AS mark
    WHERE c.oid = table_id
$$;
COMMENT ON FUNCTION _snowflake.archive_subject IS 'internal: the table of which a table seems to keep old rows';

-- A sign is what a suspect's name suggests. From strongest to weakest:
--   'named'    the name has the key's table and a word for a key, as album_id does;
--   'archive'  the name is the key's own, in an archive of the key's table, as album_history.id is;
--   'hinted'   the name may mean the key's table, as album and parent_id do;
--   'paired'   `kind_column` tells which table each row refers to, as owner_type does for owner_id;
--   'other'    like 'paired', but the suspect's name also matches the whole name of a table;
--   'unnamed'  the name looks like a reference, but matches no table.
-- The last three come with a NULL key, since they may refer to any table.
CREATE FUNCTION _snowflake.signs(keys _snowflake.column[], suspects _snowflake.suspect[])
    RETURNS TABLE (place bigint, sign text, key _snowflake.column, kind_column name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH nouns AS MATERIALIZED (
        SELECT oid AS table_id, relnamespace AS home, noun, is_whole
        FROM pg_class, _snowflake.nouns(_snowflake.words(relname))
        WHERE relkind IN ('r', 'p') AND NOT relispartition AND NOT _snowflake.is_migration_table(relname)
            AND relnamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
    ), ours AS MATERIALIZED (
        SELECT key, key.table_id::oid, key.name FROM unnest(keys) key
    ), columns AS MATERIALIZED (
        SELECT ordinality AS place, (col).table_id::oid AS owner, (col).number, (col).name, field, is_array,
            relnamespace AS home, words, _snowflake.subject(words) AS subject
        FROM unnest(suspects) WITH ORDINALITY JOIN pg_class c ON c.oid = (col).table_id,
            _snowflake.words(coalesce(field, (col).name)) AS words
    ), fits AS MATERIALIZED (
        -- A column's name is taken to mean the table that matches best: by the longest match, then by matching the
        -- table's whole name, then by being in the same schema. A mere prefix, as repo is of repository_id, ranks last.
        SELECT DISTINCT place, table_id, is_exact, is_short, is_full FROM (
            SELECT place, table_id, e.is_whole AS is_exact, is_short, n.is_whole AND NOT is_short AS is_full, rank() OVER (
                PARTITION BY place ORDER BY is_short, length(ending) DESC, n.is_whole DESC, n.home = e.home DESC)
            FROM (
                SELECT place, home, ending, is_whole, false AS is_short FROM columns, _snowflake.endings(coalesce(
                    subject, regexp_replace(words, '_(ref|key|no|nr|num|number)s?$|^ref_', '')))
                UNION ALL
                SELECT place, home, left(subject, size), true, true
                FROM columns, generate_series(4, length(subject) - 3) AS size WHERE subject !~ '_'
            ) AS e JOIN nouns n ON noun = ending WHERE n.is_whole OR NOT is_short
        ) AS ranked WHERE rank = 1
    ), archives AS MATERIALIZED (
        SELECT owner, table_id
        FROM (SELECT owner, _snowflake.archive_subject(owner) AS noun FROM columns GROUP BY owner) AS tables
        JOIN nouns USING (noun) WHERE is_whole AND owner <> table_id
    ), kinds AS MATERIALIZED (
        SELECT DISTINCT ON (place) place, attname
        FROM columns
        JOIN pg_attribute ON attrelid = owner AND attnum > 0 AND attnum <> number
            AND attname ~* 'type|kind|class|model|table|entity' AND NOT attisdropped
        WHERE subject <> '' AND field IS NULL AND replace(_snowflake.words(attname), '_', '') ~ format(
            '^(%s(content)?(type|kind|class|model|table)%s)(id|name)?$', replace(subject, '_', ''),
            CASE WHEN subject ~ '^(object|obj|record|row|entity|ref|reference|target|model)$'
                THEN '|contenttype|table|model|entity|class' END)
        ORDER BY place, attnum
    ), unfit AS MATERIALIZED (
        SELECT * FROM columns WHERE field IS NULL AND place NOT IN (SELECT place FROM fits UNION ALL SELECT place FROM kinds)
    ), named(place, sign, key) AS MATERIALIZED (
        SELECT place, CASE WHEN subject IS NULL OR is_short THEN 'hinted' ELSE 'named' END, key
        FROM columns JOIN fits USING (place) JOIN ours USING (table_id)
        WHERE CASE
            WHEN subject IS NOT NULL THEN is_full OR place NOT IN (SELECT place FROM kinds)
            -- These names have no "id". A plural such as "albums" is probably a count, unless the column is an array. A
            -- single word must be the table's whole name: "type" alone does not mean album_type.
            ELSE is_exact AND (is_array OR words !~ '[^su]s$') AND (is_full OR words ~ '_') AND owner <> table_id
        END
        UNION ALL
        SELECT place, 'named', key FROM unfit JOIN ours USING (name) WHERE words ~ '_id$'
        UNION ALL
        SELECT place, 'archive', key FROM columns JOIN archives USING (owner) JOIN ours USING (table_id, name)
        WHERE field IS NULL
        UNION ALL
        SELECT place, 'hinted', key
        FROM unfit JOIN (TABLE archives UNION ALL SELECT table_id, table_id FROM ours) AS own USING (owner)
        JOIN ours USING (table_id)
        WHERE coalesce(subject, words) ~ ('^(parent|root|ancestor|child|children|prev|previous|next|predecessor|successor|'
            || 'original|manager|supervisor|referrer|(in_)?reply_to|duplicate_of|merged_into|replaced_by)s?$')
        UNION ALL
        SELECT place, 'hinted', key FROM unfit, ours JOIN nouns USING (table_id)
        WHERE noun = 'user' AND coalesce(subject, words) ~ '(_by|^(author|owner|creator|assignee|actor))$'
    )
    SELECT DISTINCT ON (place, key) place, sign, key, NULL::name FROM named
    UNION ALL
    SELECT place, CASE WHEN place IN (SELECT place FROM fits WHERE is_full) THEN 'other' ELSE 'paired' END, NULL, attname
    FROM kinds
    UNION ALL
    SELECT place, 'unnamed', NULL, NULL FROM unfit
    WHERE words ~ '(._((uu|gu)?ids?|[fp]k|ref|by)|^(id|fk)_.+)$' AND place NOT IN (SELECT place FROM named)
$$;
COMMENT ON FUNCTION _snowflake.signs IS 'internal: which of the keys the name of each suspect may mean';

-- Each name in a routine's quoted body that another role's object could take the place of. Our public
-- names are expected in the schema "home". A body that starts with RETURN was bound as it was created.
WITH routine AS (
    SELECT oid::regprocedure::text AS name,
        regexp_replace(prosrc, '(^|\s)-- .*', '', 'gn') AS body,
        (SELECT substr(setting, length('search_path=') + 1) FROM unnest(proconfig) AS setting
         WHERE starts_with(setting, 'search_path=')) AS path
    FROM pg_proc
    WHERE pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
        AND prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('sql', 'plpgsql'))
        AND prosqlbody IS NULL
),
-- The code that runs under a path which is not ours: all of a body that sets none, or the part from a
-- statement that changes the path up to one that puts ours back.
exposed AS (
    SELECT name, body AS code FROM routine WHERE path IS NULL
    UNION ALL
    SELECT name, substr(part, strpos(part, ';'))
    FROM routine,
        regexp_split_to_table(body, '(pg_catalog\.)?set_config\(\s*''search_path'',\s*')
            WITH ORDINALITY AS parts (part, place)
    WHERE path IS NOT NULL AND place > 1 AND NOT starts_with(part, '''pg_catalog, pg_temp''')
),
-- That code without its strings, and without what has a schema or is mere punctuation.
bare AS (
    SELECT name, regexp_replace(code,
        '''([^'']|'''')*''|OPERATOR\(pg_catalog\.[^)]+\)|\m(pg_catalog|pg_temp|_snowflake|home)\.\w+'
        '|SHARE UPDATE|:=|=>|SELECT \*|\.\*|DIAGNOSTICS \w+ =|\m(MESSAGE|DETAIL|HINT|ERRCODE) =', ' . ', 'g') AS code
    FROM exposed
),
-- The grammar gives these words their meaning, so no look-up is involved.
keyword AS (
    SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'C')
    UNION ALL VALUES ('if'), ('elsif'), ('return'), ('perform'), ('execute'), ('while')
),
finding (name, kind, words) AS (
    SELECT name, 'path', path FROM routine WHERE path <> 'pg_catalog, pg_temp'
    UNION ALL
    -- Also in a string, as that may be executed. An argument that is cast to its type matches exactly,
    -- and an array literal is only data.
    SELECT name, 'public routine', found[1]
    FROM routine,
        regexp_matches(regexp_replace(body, $$'\{[^']*\}'$$, '', 'g'),
            '(?:home|%[0-9$]*[sI])\.(_?snowflake_\w+)\((?!\)|(%[0-9$]*L|''[^'']*''|\w+)::)', 'g') found
    UNION ALL
    SELECT name, 'function', found[1] FROM bare, regexp_matches(code, '(\w+)\s*\(', 'g') AS found
    WHERE lower(found[1]) NOT IN (TABLE keyword)
    UNION ALL
    SELECT name, 'operator', found[1]
    FROM bare, regexp_matches(code,
        '([-+*/<>=~!@#%^&|?]+|\m(?:IN|USING)\s*\('
        '|\m(?:I?LIKE|SIMILAR|BETWEEN|DISTINCT FROM|nullif|CASE(?!\s+WHEN)|NATURAL)\M)', 'gi') AS found
    UNION ALL
    SELECT name, 'type', found[1]
    FROM bare, regexp_matches(code,
        '(?:::\s*|(?<=DECLARE\s+\w+\s+|;\s+\w+\s+)(?:CONSTANT\s+)?)(\w+)(?=[\s;,)[]|$)', 'g') AS found
    WHERE found[1] IN (SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace)
        AND found[1] NOT IN (TABLE keyword)
    UNION ALL
    SELECT name, 'table', found[1]
    FROM bare, regexp_matches(code, '\m(?:FROM|JOIN|UPDATE|TABLE|INSERT INTO)\s+(\w+)\M(?!\s*\()', 'g') found
)
SELECT DISTINCT name, kind, words FROM finding ORDER BY 1, 2, 3

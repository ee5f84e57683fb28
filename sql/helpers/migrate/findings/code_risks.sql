-- Stored code that takes a key for an integer, and so fails once it meets an ID.

-- A cast counts only in a condition that also names one of the key's columns.
CREATE FUNCTION _snowflake.cast_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    WITH narrow(kind, types, casts) AS (
        -- An integer constant has such a cast too, after its closing quote.
        SELECT 'an integer', '{int2,int4,int2[],int4[]}'::regtype[], '[^'']::(integer|smallint)'
        WHERE (a.key).base_type <> 'uuid'::regtype
        UNION ALL
        SELECT 'a uuid', '{uuid,uuid[]}', '::uuid' WHERE (a.key).base_type = 'uuid'::regtype
    ), expressions AS MATERIALIZED (
        SELECT DISTINCT classid, objid, col.name, CASE
            WHEN p.oid IS NOT NULL THEN concat_ws(chr(10),
                pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
            WHEN d.oid IS NOT NULL THEN col.name || ' ' || pg_get_expr(adbin, adrelid)
            ELSE pg_get_ruledef(objid)
        END AS expression
        FROM unnest(a.linked) col
        JOIN pg_depend
            ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, col.table_id, col.number)
        LEFT JOIN pg_policy p ON (classid, objid) = (p.tableoid, p.oid)
        LEFT JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid) AND adnum = col.number
            -- The key's own default is replaced.
            AND (col.table_id, col.number) NOT IN (SELECT table_id, number FROM unnest(a.family))
        WHERE p.oid IS NOT NULL OR d.oid IS NOT NULL OR classid = 'pg_rewrite'::regclass
    )
    SELECT DISTINCT format('%s matches %I with %s, from a cast or a function, which new keys do '
        'not fit. Use bigint there.', pg_describe_object(classid, objid, 0), name, kind)
    FROM narrow, expressions e,
        regexp_split_to_table(expression COLLATE "C", ' (AND|OR) |' || chr(10)) AS part,
        lower(translate(part, '"', '')) AS clause
    WHERE clause ~ _snowflake.word_pattern(name) AND (
        clause ~ casts AND clause !~ 'count[(]'
        OR EXISTS (
            SELECT FROM pg_depend call
            JOIN pg_proc f ON (call.refclassid, call.refobjid) = (f.tableoid, f.oid)
            WHERE (call.classid, call.objid) = (e.classid, e.objid)
                AND prorettype = ANY (types)
                AND NOT proargtypes::oid[] && '{int2,int4,int8}'::regtype[]::oid[]
                AND clause ~ _snowflake.word_pattern(proname)))
$$;
COMMENT ON FUNCTION _snowflake.cast_risks IS
    'internal: the policies, views and defaults that cast a key''s value to its old type';

-- The names that lead a value into an integer: the types, the functions that have no form for a
-- bigint, and the tables that keep an integer column.
CREATE FUNCTION _snowflake.narrow_names(linked _snowflake.column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest('{int,integer,int2,int4,smallint,execute}'::text[])
    UNION
    SELECT lower(proname) FROM pg_proc
    WHERE pronamespace <> 'pg_catalog'::regnamespace OR proname ~ '^pg_(try_)?advisory'
    GROUP BY proname, pronargs
    HAVING bool_and(proargtypes::oid[] && '{int2,int4,int2[],int4[]}'::regtype[]::oid[])
    UNION
    SELECT lower(relname) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'f') AND relnamespace <> 'pg_catalog'::regnamespace
        AND attnum > 0 AND atttypid = ANY ('{int2,int4,int2[],int4[]}'::regtype[])
        AND (attrelid, attnum) NOT IN (SELECT table_id::oid, number FROM unnest(linked))
        AND attidentity = '' AND NOT atthasdef
$$;
COMMENT ON FUNCTION _snowflake.narrow_names IS
    'internal: the words in a routine that show a place too narrow for an ID';

CREATE FUNCTION _snowflake.trigger_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS MATERIALIZED (
        SELECT t.oid AS trigger_id, tgfoid AS routine, col.name,
            tgnewtable IS NOT NULL OR tgoldtable IS NOT NULL AS has_tables
        FROM unnest(a.linked) col JOIN pg_trigger t ON tgrelid = col.table_id
        WHERE NOT tgisinternal AND tgparentid = 0
    ), passing AS MATERIALIZED (
        SELECT routine, u.name, has_tables, body
        FROM (SELECT DISTINCT routine, name, has_tables FROM uses) u
        JOIN _snowflake.user_routines() r USING (routine),
            format('(%s%s|(new|old)[.][*])', CASE WHEN NOT has_tables THEN '(new|old)[.]' END,
                _snowflake.word_pattern(u.name)) AS mention
        -- A key that is only set, compared or widened goes nowhere.
        WHERE regexp_replace(body, format(
            '(where|and|or|on|if|when)[[:space:](]+[[:alnum:]_.]+[[:space:]]*(=|<>|!=)[[:space:]]*%1$s|'
            'is distinct from %1$s|%1$s[[:space:]]*(::[[:space:]]*(text|varchar|bigint|int8|numeric)|'
            ':=|[=<>!]|is[[:space:]])', mention), ' ', 'g') ~ mention
    )
    SELECT DISTINCT format('%s passes %I on in function %s, which may take it for %s. Make sure '
        'that its variables, calls and tables take a bigint.',
        pg_describe_object('pg_trigger'::regclass, trigger_id, 0), name, routine::regprocedure,
        CASE (a.key).base_type WHEN 'uuid'::regtype THEN 'a uuid' ELSE 'an integer' END)
    FROM uses JOIN (
        SELECT routine, name, has_tables FROM passing
        WHERE (a.key).base_type <> ALL ('{int2,int4,int8}'::regtype[])
        UNION
        SELECT routine, name, has_tables
        FROM passing, regexp_split_to_table(
            body, '[[:space:]()[,;.:=]+') AS word
        WHERE word IN (SELECT _snowflake.narrow_names(a.linked))
    ) AS narrowing USING (routine, name, has_tables)
$$;
COMMENT ON FUNCTION _snowflake.trigger_risks IS
    'internal: the triggers that pass a key on to something that may be too narrow';

CREATE FUNCTION _snowflake.argument_risks(key _snowflake.column) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT format('Function %s has the argument %I, which new keys of %s do not fit. '
        'Make it a bigint.', routine::regprocedure, argument, key.table_id)
    FROM _snowflake.user_routines() JOIN pg_proc p ON p.oid = routine,
        unnest(proargnames, coalesce(proallargtypes, proargtypes::oid[])) AS a(argument, type_id),
        _snowflake.endings(_snowflake.subject(_snowflake.words(argument), _snowflake.words(key.name)))
    WHERE type_id = ANY (CASE key.base_type WHEN 'uuid'::regtype THEN '{uuid,uuid[]}'
            ELSE '{int2,int4,int2[],int4[]}' END::regtype[])
        AND ending IN (
            SELECT noun FROM pg_class, _snowflake.nouns(_snowflake.words(relname))
            WHERE oid = key.table_id AND is_whole)
$$;
COMMENT ON FUNCTION _snowflake.argument_risks IS
    'internal: the routines with a narrow argument that is named after a key';

-- Trials of routines whose bodies are stored as text, which PostgreSQL parses only when they run. Each statement of a
-- body is parsed by itself, with the routine's variables as parameters. The split into statements is rough, but a
-- wrongly cut piece does no harm: it fails with the old types too, and such failures are not reported.

-- Semicolons inside quotes become commas, so that the result can be split into statements at every semicolon.
CREATE FUNCTION _snowflake.plain_code(body text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT regexp_replace(string_agg(CASE
        WHEN piece[1] ~ '^(--|/[*])' THEN ' '
        WHEN piece[1] ~ '^[''"]' THEN translate(piece[1], ';', ',')
        WHEN piece[1] ~ '^[$].'
            THEN quote_literal(translate(regexp_replace(piece[1], '[$][[:alpha:]_]*[$]', '', 'g'), ';', ','))
        ELSE lower(piece[1])
    END, '' ORDER BY place), '[[:space:]]+', ' ', 'g')
    FROM regexp_matches(body COLLATE "C", $re$(--[^\n]*|/[*](?:[^*]|[*]+[^*/])*[*]+/|'(?:[^']|'')*'|"[^"]*"$re$
        || $re$|[$][[:alpha:]_]*[$](?:[^$]|[$][0-9])*[$][[:alpha:]_]*[$]|[^-/'"$]+|.)$re$, 'g')
        WITH ORDINALITY AS pieces(piece, place)
$$;
COMMENT ON FUNCTION _snowflake.plain_code IS 'internal: a routine''s body in lower case, on one line and without comments';

CREATE FUNCTION _snowflake.words_in(code text) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE STRICT ROWS 50 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT coalesce(word[1], word[2]) COLLATE "default"
    FROM regexp_matches(code COLLATE "C",
        '"([^"]+)"|([^[:punct:] ](?:[^[:punct:] ]|[_$])*|_(?:[^[:punct:] ]|[_$])*)', 'g') AS word
$$;
COMMENT ON FUNCTION _snowflake.words_in IS 'internal: the names in plain code, also in its strings';

CREATE FUNCTION _snowflake.user_routines() RETURNS TABLE (routine oid, code text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid, _snowflake.plain_code(coalesce(pg_get_function_sqlbody(p.oid), prosrc))
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE pronamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
        AND lanname NOT IN ('c', 'internal') AND NOT starts_with(proname, 'snowflake_')
        AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
$$;
COMMENT ON FUNCTION _snowflake.user_routines IS 'internal: the users'' routines, each with its plain code';

-- An assignment is tried as a cast to the variable's type, which reveals a key that is put into an integer variable.
CREATE FUNCTION _snowflake.assignment_sql(query text, types text[]) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN count(type) = 0 THEN query
        WHEN count(*) = 1 AND query ~ '^ ?select ' THEN format('select (%s)::%s', query, min(type))
        ELSE format('with _given(%s) as (%s) select %s from _given', string_agg('_' || place, ', '), query,
            string_agg('_' || place || '::' || type, ', ')) END
    FROM (
        SELECT place, CASE WHEN type !~ '%|^pg_temp[.]' THEN type END FROM unnest(types) WITH ORDINALITY AS t(type, place)
    ) AS targets(place, type)
$$;
COMMENT ON FUNCTION _snowflake.assignment_sql IS 'internal: a query with its columns cast to the types of their targets';

CREATE FUNCTION _snowflake.cast_sql(expression text, types text[]) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN types[1] !~ '%|^pg_temp[.]' AND cardinality(types) = 1
        THEN format('select (%s)::%s', expression, types[1]) ELSE 'select ' || expression END
$$;
COMMENT ON FUNCTION _snowflake.cast_sql IS 'internal: assignment_sql, for one expression';

CREATE FUNCTION _snowflake.types_of(targets text, variables jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT nullif(variables ->> btrim(name, ' "'), 'record') FROM string_to_table(targets, ',') AS name)
$$;
COMMENT ON FUNCTION _snowflake.types_of IS 'internal: the types of a list of variables, with NULL where unknown';

-- `variables` maps each variable's name to its type. `results` has the types that the routine returns, or `row_type`
-- names the composite type that it returns. In the queries, pg_temp._table is a placeholder for a trigger's table.
CREATE FUNCTION _snowflake.statements_of(
    code text, is_sql boolean, results text[], row_type text, INOUT variables jsonb, OUT queries text[]
) LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name CONSTANT text := '(?:"[^"]+"|[^ ,():="])+';
    names CONSTANT text := format('%1$s(?: ?, ?%1$s)*', name);
    into_clause CONSTANT text := format('(?<!insert|merge) into (?:strict )?(%s)', names);
    pieces CONSTANT text[] := string_to_array(
        rtrim(CASE WHEN is_sql THEN regexp_replace(code, '^begin atomic | end$', '', 'g') ELSE code END, '; '), ';');
    piece text;
    returned text;
    part text[];
    is_declaring boolean := false;
BEGIN
    FOR place IN 1..cardinality(pieces) LOOP
        piece := btrim(pieces[place]);
        -- A piece may start with words such as BEGIN or IF ... THEN, which no semicolon ends. Strip them off, and keep
        -- each condition as a query of its own.
        WHILE NOT is_sql LOOP
            IF piece ~ '^(declare|begin|else|loop|exception|<<[^>]*>>) ' THEN
                is_declaring := piece ~ '^declare';
                piece := substr(piece, strpos(piece, ' ') + 1);
                CONTINUE;
            END IF;
            part := regexp_match(piece, '^(.*?[ )])(?:then|loop) ');
            EXIT WHEN part IS NULL OR piece !~ '^(if|elsif|elseif|when|while|case|for|foreach)[ (]';
            piece := substr(piece, length(part[1]) + length('then ') + 1);
            part := coalesce(regexp_match(part[1], format('^for (%s) in (.*)', names)),
                ARRAY[NULL, regexp_replace(part[1], '^[a-z]+', 'select ')]);
            queries := queries || _snowflake.assignment_sql(part[2], _snowflake.types_of(part[1], variables));
        END LOOP;

        IF is_declaring THEN
            part := regexp_match(piece, format('^(%s) (?:constant )?(.*)', name));
            CONTINUE WHEN part IS NULL;
            variables := variables || jsonb_build_object(translate(part[1], '"', ''),
                regexp_replace(part[2], ' ?%rowtype.*| (not null|default|collate)([ :=].*)?$| ?:?=.*', ''));
            piece := part[1] || ' := ' || substring(part[2] FROM '(?:=| default )(.*)');
        END IF;
        part := regexp_match(piece, format('^(%s) ?:?=(.*)', name));
        returned := substring(piece FROM '^return query([ (].*)');
        -- RETURN QUERY must match the routine's result. The UNION tests the number of columns, and the cast a row type.
        queries := queries || ('(' || returned || ') union all select null' || repeat(', null', cardinality(results) - 1))
            || ('select row(_given.*)::' || row_type || ' from (' || returned || ') _given');
        queries := queries || CASE
            WHEN part[1] ~ '^new[.]' THEN format('insert into pg_temp._table (%s) values (%s)', substr(part[1], 5), part[2])
            WHEN part IS NOT NULL THEN _snowflake.cast_sql(part[2], _snowflake.types_of(part[1], variables))
            WHEN returned IS NOT NULL THEN _snowflake.assignment_sql(returned, results)
            WHEN piece ~ '^return[ (]' THEN _snowflake.cast_sql(regexp_replace(piece, '^return( next )?', ''), results)
            WHEN piece ~ '^(perform|call) ' THEN regexp_replace(piece, '^[a-z]+', 'select')
            WHEN piece ~ '^raise ' THEN 'select ' || substring(regexp_replace(piece, ' using [a-z]+ ?=.*', '') FROM '(''.*)')
            WHEN piece !~ '^[( ]*(select|with|insert|update|delete|merge|values|table)[ (]' THEN NULL
            WHEN is_sql THEN _snowflake.assignment_sql(piece, CASE WHEN place = cardinality(pieces) THEN results END)
            ELSE _snowflake.assignment_sql(regexp_replace(piece, into_clause, ''),
                _snowflake.types_of(substring(piece FROM into_clause), variables))
        END;
    END LOOP;
    queries := array_remove(queries, NULL);
END
$$;
COMMENT ON FUNCTION _snowflake.statements_of IS 'internal: the queries in a routine''s plain code, and its variables';

-- Builds the trials of a routine's body, once for each table in `triggered` if it is a trigger's. `columns` names the
-- columns that change, and `keys` has the positions of the arguments that are known to be keys. A bigint variable is
-- treated as a key too if it is assigned straight from one of `columns`, as in v := NEW.id.
CREATE FUNCTION _snowflake.routine_trials(
    routine_id oid, code text, triggered regclass[], keys integer[], names jsonb, columns jsonb, caller_path text
) RETURNS SETOF _snowflake.trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH arguments AS MATERIALIZED (
        SELECT place, nullif(proargnames[place], '') AS name, coalesce(proargmodes[place], 'i') AS mode,
            CASE WHEN place = ANY (keys) AND type_id = 'bigint'::regtype THEN 'pg_temp.snowflake_key'
                ELSE _snowflake.redirected(format_type(type_id, NULL), names) END AS type
        FROM pg_proc, unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY AS listed(type_id, place)
        WHERE oid = routine_id
    ), routine AS MATERIALIZED (
        SELECT pg_describe_object(p.tableoid, p.oid, 0) AS subject, lanname, prokind, body, variables, queries,
            'pg_temp, ' || coalesce(
                (SELECT substr(setting, length('search_path=') + 1) FROM unnest(proconfig) AS setting
                    WHERE starts_with(setting, 'search_path=')),
                concat_ws(', ', nullif(btrim(caller_path), ''), pronamespace::regnamespace)) AS path,
            (SELECT string_agg(concat(quote_ident(name), ' ', type), ', ' ORDER BY place) FROM arguments
                WHERE mode NOT IN ('o', 't')) AS inputs
        FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_type t ON t.oid = prorettype,
            _snowflake.redirected(code, names) AS body,
            _snowflake.statements_of(body, lanname = 'sql',
                coalesce((SELECT array_agg(type ORDER BY place) FROM arguments WHERE mode IN ('o', 'b', 't')),
                    CASE WHEN typtype NOT IN ('p', 'c') THEN ARRAY[format_type(prorettype, NULL)] END),
                CASE typtype WHEN 'c' THEN _snowflake.redirected(format_type(prorettype, NULL), names) END,
                (SELECT coalesce(jsonb_object_agg(name, type), '{}') FROM arguments WHERE name IS NOT NULL))
        WHERE p.oid = routine_id AND lanname IN ('sql', 'plpgsql')
    ), tables(stand_in) AS (
        SELECT _snowflake.redirected(id::text, names) FROM unnest(triggered) AS id
        UNION ALL SELECT NULL WHERE triggered IS NULL
    ), known(variables) AS MATERIALIZED (
        SELECT variables || jsonb_build_object('found', 'boolean', 'tg_op', 'text', 'tg_table_name', 'name',
            'tg_table_schema', 'name', 'tg_argv', 'text[]') || (
            SELECT coalesce(jsonb_object_agg(name, 'pg_temp.snowflake_key'), '{}')
            FROM regexp_matches(translate(body, '"', ''),
                    '(?:select|returning) (?:[^ ,.]+[.])?([^ ,]+) into (?:strict )?([^ ,;]+)[ ;]|'
                    '([^ ;]+) (?:bigint )?:?= (?:new|old)[.]([^ ;]+) ?;', 'g') AS found, coalesce(found[2], found[3]) AS name
            WHERE columns ? coalesce(found[1], found[4]) AND variables ->> name IN ('bigint', 'int8'))
        FROM routine
    ), transitions AS MATERIALIZED (
        SELECT DISTINCT unnest(ARRAY[tgnewtable, tgoldtable]) AS name FROM pg_trigger
        WHERE tgrelid = ANY (triggered) AND tgfoid = routine_id
    )
    SELECT DISTINCT t.* FROM routine, known, unnest(queries) AS query,
        LATERAL (SELECT ARRAY(SELECT _snowflake.words_in(query))) AS w(used), tables,
        _snowflake.parsing_trial(subject, 'statement', coalesce((
                SELECT 'with ' || string_agg(format('%I as (table %s)', name, stand_in), ', ') || CASE
                    WHEN query ~ '^with ' THEN ', ' || substr(query, length('with ') + 1) ELSE ' ' || query END
                FROM transitions WHERE name = ANY (used)
            ), replace(query, 'pg_temp._table', coalesce(stand_in, ''))),
            concat_ws(', ', inputs, (
                SELECT string_agg(format('%I %s', key, value), ', ')
                FROM jsonb_each_text(known.variables || jsonb_strip_nulls(jsonb_build_object('new', stand_in, 'old', stand_in)))
                WHERE key = ANY (used) AND NOT EXISTS (SELECT FROM arguments WHERE name = key AND mode NOT IN ('o', 't')))),
            path) t
    UNION ALL
    -- Also try the whole routine. PostgreSQL then checks an SQL function's result type, and plpgsql_check, if it is
    -- installed, follows keys through the fields of records.
    SELECT subject, 'routine', format(
            'SET LOCAL check_function_bodies = on; CREATE %s pg_temp.snowflake_trial(%s)%s LANGUAGE %s AS %L',
            CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END,
            _snowflake.redirected(pg_get_function_arguments(routine_id), names),
            ' RETURNS ' || _snowflake.redirected(pg_get_function_result(routine_id), names), lanname, body), false,
        CASE lanname WHEN 'plpgsql' THEN format('SELECT array_agg(ARRAY[sqlstate, message, query]) FROM pg_proc p, '
            '%s.plpgsql_check_function_tb(p.oid::regprocedure, %L::regclass, fatal_errors => false) '
            'WHERE (proname, pronamespace, level) = (''snowflake_trial'', pg_my_temp_schema(), ''error'')',
            extnamespace::regnamespace, coalesce(stand_in, '0')) END, path
    FROM routine CROSS JOIN tables LEFT JOIN pg_extension e ON extname = 'plpgsql_check'
    WHERE keys IS NULL AND (lanname = 'sql' OR e.oid IS NOT NULL)
$$;
COMMENT ON FUNCTION _snowflake.routine_trials IS 'internal: the trials of a routine''s body';

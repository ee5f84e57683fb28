-- Analyzing SQL that PostgreSQL has printed, as pg_get_expr does. In such text only keywords are in upper case.

CREATE FUNCTION _snowflake.tokens(definition text)
    RETURNS TABLE (
        place bigint, space text, token text, is_operator boolean, is_call boolean, before text, opener text, after text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT place, part[1], part[2],
        -- The = of a storage option, as in fillfactor='70', is not an operator. It has no space on either side.
        coalesce(part[3] <> '=>', false)
            AND NOT (part[2] = '=' AND part[1] = '' AND lag(part[2]) OVER text <> '.'
                AND lead(part[1]) OVER text = ''),
        -- A type's modifier, as in "character varying(9)", only looks like a call.
        part[2] ~ '^[a-z_"]' AND lead(part[1] || part[2]) OVER text = '('
            AND part[2] NOT IN ('bit', 'character', 'interval', 'numeric', 'second', 'time',
                'timestamp', 'varying'),
        lag(part[2]) OVER text, lag(part[2], 2) OVER text, lead(part[2]) OVER text
    FROM regexp_matches(definition COLLATE "C",
        $re$([[:space:]]*)(([-+*/<>=~!@#%^&|`?]+)|'(?:[^']|'')*'|"(?:[^"]|"")*"|[[:alnum:]_]+|::|.)$re$,
        'g') WITH ORDINALITY AS parts(part, place)
    WINDOW text AS (ORDER BY place)
$$;
COMMENT ON FUNCTION _snowflake.tokens IS
    'internal: the tokens of a definition, each with the two before it and the one after it';

CREATE FUNCTION _snowflake.called_names(definition text) RETURNS TABLE (schema_name name, called name)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT CASE WHEN before = '.' THEN (parse_ident(opener))[1] END::name, name::name
    FROM _snowflake.tokens(definition), LATERAL (
        SELECT CASE
            WHEN is_operator THEN token
            WHEN is_call THEN (parse_ident(token))[1]
            -- These constructs look up the operator = without printing it, and have no syntax for its schema.
            WHEN token = 'NULLIF' OR token = 'DISTINCT' AND after = 'FROM'
                OR token = 'CASE' AND after <> 'WHEN' OR token IN ('IN', 'USING') AND after = '('
            THEN '='
        END
    ) AS found(name)
    WHERE name IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.called_names IS
    'internal: the functions and operators that a definition may look up, with the schema if it is given';

-- NULLIF, IS DISTINCT FROM, CASE and a join's USING look up the operator = on the search_path, and cannot name its
-- schema. So their printed text may be parsed as a different comparison: citext values might be compared as text. This
-- is detected by counting: the parse tree has more = operators from outside pg_catalog than the text shows.
CREATE FUNCTION _snowflake.hidden_operator(parsed text, printed text) RETURNS regoperator
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT min(o.oid)
    FROM regexp_matches(parsed, ':opno ([0-9]+) ', 'g') AS found JOIN pg_operator o ON o.oid = found[1]::oid
    WHERE oprname = '=' AND oprnamespace <> 'pg_catalog'::regnamespace
        AND printed ~ 'NULLIF[(]|DISTINCT FROM| (USING|IN) [(]|CASE[[:space:]]+(?!WHEN )[^[:space:]]'
    HAVING count(*) <> (SELECT count(*) FROM regexp_matches(printed, 'OPERATOR[(][^)]+[.]=[)]', 'g'))
$$;
COMMENT ON FUNCTION _snowflake.hidden_operator IS
    'internal: an operator outside pg_catalog that a definition uses without showing it, or NULL';

-- Spells a definition so that it prints the same once parsed again, and a dump does not change. An IN list over varchar
-- would not, nor would a BETWEEN in front of an AND or an OR. So this adds a cast that keeps the parser from
-- rearranging them. The cast is to the type that the value has already, so PostgreSQL does not store it.
CREATE FUNCTION _snowflake.faithful(definition text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    t record;
    parts text[] := ARRAY[]::text[];
    -- For each open parenthesis, the AND or OR that joins its contents so far.
    joiners text[] := ARRAY[]::text[];
BEGIN
    IF definition !~ 'varying[]][)]::text[[]|[)][)] (AND|OR) ' THEN
        RETURN definition;
    END IF;
    FOR t IN SELECT * FROM _snowflake.tokens(definition) ORDER BY place LOOP
        parts := parts || (t.space || t.token);
        IF t.token = '(' THEN
            joiners := ''::text || joiners;
        ELSIF t.token IN ('AND', 'OR') THEN
            joiners[1] := t.token;
        ELSIF t.token = ')' THEN
            IF joiners[1] = t.after THEN
                parts := parts || '::boolean'::text;
            END IF;
            joiners := joiners[2:];
        ELSIF (t.before, t.token, t.after) = ('varying', ']', ')') THEN
            parts := parts || '::character varying[]'::text;
        END IF;
    END LOOP;
    RETURN array_to_string(parts, '');
END
$$;
COMMENT ON FUNCTION _snowflake.faithful IS 'internal: a definition, spelled so that it prints the same again';

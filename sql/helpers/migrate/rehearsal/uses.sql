-- Finding what a definition does with a key, by reading the parse tree that PostgreSQL stores for the definition.
--
-- A tree is text, with each node in braces. Starting at the leaves, each node is replaced by a short mark that says
-- what kind of value the node gives. A call's node then shows which arguments are keys, as in ":args (@K @V)".
--
--   @K  a key that keeps its stored values         @M  a key whose stored values are replaced
--   @V  any other column                           @P  a routine's variable
--   @N  a narrower integer that is cast to bigint  @X  anything else
--   @R  a row with keys, then its type's OID       #   a constant, then its bytes

CREATE FUNCTION _snowflake.mark_of(node text, marks jsonb) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Some node names end in EXPR only after PostgreSQL 14, so the names are compared without it.
    kind CONSTANT text := replace(split_part(node, ' ', 1), 'EXPR', '');
    role CONSTANT text := marks ->> ('f' || substring(node FROM ':(?:funcid|opfuncid|aggfnoid) ([0-9]+)'));
BEGIN
    RETURN CASE
        WHEN kind IN ('{VAR', '{PARAM', '{FIELDSELECT', '{CASETEST') THEN coalesce(
            marks ->> substring(node FROM ':(?:vartype|paramtype|resulttype|typeId) ([0-9]+)'),
            CASE kind WHEN '{PARAM' THEN '@P' ELSE '@V' END)
        WHEN kind = '{CONST' THEN '#' || translate(coalesce(left(substring(node FROM '[[] (.*) []]'), 300), '0'), ' ', ',')
        WHEN role = '@K' THEN role
        WHEN node !~ '[ (][@#]' THEN '@X'
        WHEN kind IN ('{RELABELTYPE', '{COLLATE', '{TARGETENTRY') THEN coalesce(substring(node FROM ' ([@#][^ ]+)'), '@X')
        WHEN kind = '{ARRAY' AND node !~ '@' THEN '#2'
        WHEN kind = '{QUERY' THEN coalesce(substring(node FROM ':targetList [(](@[KM])'), '@X')
        WHEN role = 'widens' THEN coalesce(substring(node FROM '#[^ )]+'), '@N')
        WHEN role = 'makes JSON' THEN coalesce(substring(node FROM '@R[0-9]+'), '@X')
        WHEN role = 'reads JSON' THEN coalesce(
            marks ->> array_to_string(regexp_match(node, '(@R[0-9]+) #(?:[^,]+,){4}([^ )]+)'), ' '), '@X')
        -- The result is marked as a key too if a key is cast to text or numeric, added to, concatenated, passed to
        -- COALESCE or returned by a scalar subquery.
        WHEN kind IN ('{COERCEVIAIO', '{COALESCE') OR starts_with(node, '{SUBLINK :subLinkType 4 ') OR role = 'passes'
        THEN coalesce(substring(node FROM '@[KM]'), '@X')
        ELSE '@X'
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.mark_of IS 'internal: the mark of a node whose children are marks already';

-- This builds the lookup table for mark_of, so the stand-ins must exist. A type is listed under its OID, and a function
-- under "f" and its OID. A key column is also listed under its row's mark and the bytes of its name, so that
-- to_jsonb(NEW) ->> 'id' is recognized as a key.
CREATE FUNCTION _snowflake.marks() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH domains(id, mark) AS (
        VALUES (to_regtype('pg_temp.snowflake_key')::oid, '@K'), (to_regtype('pg_temp.snowflake_mapped_key'), '@M')
    ), fields AS (
        SELECT reltype, mark, convert_to(attname, 'UTF8') AS name
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN domains ON id = atttypid
        WHERE relnamespace = pg_my_temp_schema()
    )
    SELECT jsonb_object_agg(id, mark) FROM (
        SELECT id::text, mark FROM domains
        UNION ALL
        SELECT reltype::text, '@R' || reltype FROM fields
        UNION ALL
        SELECT format('@R%s %s', reltype, (
            SELECT string_agg(get_byte(name, place)::text, ',') FROM generate_series(0, length(name) - 1) AS place)), mark
        FROM fields
        UNION ALL
        SELECT 'f' || unnest('{int8(int4), int8(int2)}'::regprocedure[])::oid, 'widens'
        UNION ALL
        SELECT 'f' || oid, role FROM pg_proc JOIN (
            VALUES ('{lastval}'::name[], '@K'), ('{to_json, to_jsonb, row_to_json}', 'makes JSON'),
                ('{json_object_field_text, jsonb_object_field_text, jsonb_object_field}', 'reads JSON'),
                ('{numeric, textcat, textanycat, anytextcat, concat, concat_ws, int8pl, int84pl, int48pl, int84mi, min, max}',
                    'passes')
        ) AS roles(names, role) ON proname = ANY (names)
        WHERE pronamespace = 'pg_catalog'::regnamespace
    ) AS known(id, mark)
$$;
COMMENT ON FUNCTION _snowflake.marks IS 'internal: what mark_of must know of types and functions';

CREATE FUNCTION _snowflake.calls_with_keys(tree text, marks jsonb) RETURNS SETOF text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    calls text[];
BEGIN
    -- Remove the characters that a backslash escapes, so that a brace in a name is not taken for a node's brace.
    tree := regexp_replace(tree, repeat(chr(92), 2) || '.', '', 'g');
    WHILE tree ~ '[{][^{}]*[}]' LOOP
        SELECT string_agg(CASE WHEN piece[2] IS NULL THEN piece[1] ELSE _snowflake.mark_of(piece[1], marks) END,
                '' ORDER BY place),
            array_agg(piece[2]) FILTER (WHERE piece[2] ~ ':args [(][^)]*@[KM]|^[{]COERCE(TODOMAIN|VIAIO) :arg (@[KMN]|#)')
        INTO tree, calls
        FROM regexp_matches(tree COLLATE "C", '(([{][^{}]*[}])|[^{]+|[{][^{}]*)', 'g') WITH ORDINALITY AS pieces(piece, place);
        RETURN QUERY SELECT unnest(calls);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.calls_with_keys IS 'internal: the nodes of a tree that are given a key, or that set one';

-- A tree prints a constant's bytes in the machine's order. This assumes little-endian, as all our builds are.
CREATE FUNCTION _snowflake.constant_of(mark text) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT sum((byte::bigint & 255) << 8 * (place::integer - 1))::bigint
    FROM unnest((string_to_array(rtrim(substr(mark, 2), ',-'), ','))[:8]) WITH ORDINALITY AS bytes(byte, place)
    WHERE starts_with(mark, '#')
$$;
COMMENT ON FUNCTION _snowflake.constant_of IS 'internal: the integer that a constant''s mark holds; NULL for another mark';

-- The effect is 'fails' for code that raises an error on an ID, 'wrong' for code that silently gives a wrong value, and
-- 'suspect' for code that is worth a look. 'calls' means that a key is passed to a user's routine, and `what` then has
-- the routine's OID and the argument's position. `id` is an example of the largest IDs.
CREATE FUNCTION _snowflake.misuses(tree text, marks jsonb, id bigint) RETURNS TABLE (effect text, what text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT effect, what
    FROM _snowflake.calls_with_keys(tree, marks) AS node
    CROSS JOIN CAST(substring(node FROM ':(?:funcid|opfuncid) ([0-9]+)') AS oid) AS called
    LEFT JOIN pg_proc p ON p.oid = called AND pronamespace = 'pg_catalog'::regnamespace,
    CAST(substring(node FROM ':resulttype ([0-9]+)') AS oid) AS result,
    string_to_array(substring(node FROM ':args [(]([^)]*)'), ' ') AS arguments, LATERAL (
        SELECT arguments[1] IN ('@K', '@M'), CASE WHEN arguments[1] IN ('@K', '@M') THEN arguments[2] ELSE arguments[1] END
    ) AS sides(is_first, other), _snowflake.constant_of(other) AS number, LATERAL (
        SELECT 'fails', 'casts a key to an integer' WHERE proname IN ('int4', 'int2')
        UNION ALL
        SELECT 'fails', 'casts a key to ' || CASE result WHEN 'uuid'::regtype THEN 'a uuid' ELSE 'an integer' END
        WHERE node ~ '^[{]COERCEVIAIO :arg @[KM]' AND result = ANY ('{int2,int4,uuid}'::regtype[])
        UNION ALL
        SELECT 'fails', 'sets a key from an integer'
        WHERE node ~ '^[{]COERCETODOMAIN :arg @N' AND marks ->> result::text ~ '@[KM]'
        UNION ALL
        SELECT 'wrong', 'names an old key' WHERE node ~ '^[{]COERCETODOMAIN :arg #[^ ]*[1-9]' AND marks ->> result::text = '@M'
        UNION ALL
        SELECT 'calls', concat(called, ' ', place) FROM generate_subscripts(arguments, 1) AS place
        WHERE proname IS NULL AND arguments[place] IN ('@K', '@M') AND called IS NOT NULL
        UNION ALL
        SELECT 'suspect', format('compares a key with %s, which every new ID exceeds', number)
        WHERE '@K' = ANY (arguments) AND proname ~ '^(int8|int8[24]|int[24]8)[lg][te]$' AND number BETWEEN 1000 AND 4294967296
        UNION ALL
        SELECT 'fails', 'multiplies a key, which overflows'
        WHERE proname ~ '^int(8|8[24]|[24]8)mul$' AND (abs(number::numeric) * id < 9223372036854775807) IS NOT TRUE
            OR proname = 'int8shl' AND is_first AND number > 1
        UNION ALL
        SELECT CASE other WHEN '@V' THEN 'suspect' ELSE 'fails' END,
            'matches a key with an integer' || CASE other WHEN '@V' THEN ' column, which cannot hold new IDs' ELSE '' END
        WHERE proname ~ '^int(8[24]|[24]8)eq$' AND number IS NULL
        UNION ALL
        SELECT 'wrong', 'takes a key modulo a number, though the low bits of most IDs are the same'
        WHERE is_first AND proname IN ('int8mod', 'numeric_mod', 'mod', 'int8and')
        UNION ALL
        -- An assignment to varchar(n) raises an error for text that is too long, but an explicit cast cuts the text.
        SELECT CASE WHEN proname IN ('varchar', 'bpchar') AND _snowflake.constant_of(arguments[3]) = 0
                THEN 'fails' ELSE 'wrong' END,
            format('cuts a key to %s characters, though an ID has up to %s', width, length(id::text))
        FROM (
            SELECT CASE
                WHEN proname IN ('lpad', 'rpad', 'left', 'right') THEN number
                WHEN proname IN ('varchar', 'bpchar') THEN number - 4
                WHEN proname IN ('substr', 'substring') AND proargtypes[2] = 'int4'::regtype
                    THEN _snowflake.constant_of(arguments[3])
                -- Count the format's digits, 0 and 9 (bytes 48 and 57), after the text's four-byte length header.
                WHEN proname = 'to_char' AND number IS NOT NULL THEN (
                    SELECT count(*) FROM unnest((string_to_array(other, ','))[5:]) AS byte WHERE byte IN ('48', '57'))
            END
        ) AS cut(width)
        WHERE is_first AND width BETWEEN 1 AND length(id::text) - 1
        UNION ALL
        SELECT 'wrong',
            CASE WHEN number IS NULL THEN 'matches a key with text that keeps the old keys' ELSE 'names an old key' END
        WHERE '@M' = ANY (arguments) AND (
            proname ~ '^(text|int8|int8[24]|int[24]8)(eq|ne)$' AND number <> 0
            OR proname ~ '^(int8|int8[24]|int[24]8)[lg][te]$' AND number > 1 AND number < 4294967296
            OR proname IN ('texteq', 'textne') AND other IN ('@V', '@X'))
    ) AS found(effect, what)
$$;
COMMENT ON FUNCTION _snowflake.misuses IS 'internal: what a parsed definition does that does not work with IDs';

-- Blockers for routines, defaults and rules that read a new key with currval(), and would get NULL after the change.

-- The pattern matches `word` as a whole word. It avoids literal backslashes, which standard_conforming_strings affects.
CREATE FUNCTION _snowflake.word_pattern(word text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT '(?<![[:alnum:]_])' || regexp_replace(lower(translate(word COLLATE "C", '"', '')),
        '[[:punct:]]', repeat(chr(92), 3) || '&', 'g') || '(?![[:alnum:]_])'
$$;
COMMENT ON FUNCTION _snowflake.word_pattern IS 'internal: a regular expression for a name in a body';

-- Once the column owns no sequence, pg_get_serial_sequence returns NULL, and currval(NULL) is NULL with no error.
CREATE FUNCTION _snowflake.currval_blockers(keys _snowflake.column[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH parsed(marker) AS (
        SELECT format(':funcid %s ', 'pg_get_serial_sequence(text, text)'::regprocedure::oid)
    ), code(catalog, id, body) AS MATERIALIZED (
        SELECT 'pg_proc'::regclass, routine, code FROM _snowflake.user_routines() WHERE code ~ 'pg_get_serial_sequence'
        UNION ALL
        SELECT tableoid, oid, pg_get_expr(adbin, adrelid) FROM pg_attrdef, parsed
        WHERE strpos(adbin::text, marker) > 0
        UNION ALL
        SELECT tableoid, oid, pg_get_ruledef(oid) FROM pg_rewrite, parsed
        WHERE ev_type <> '1' AND strpos(ev_action::text, marker) > 0
    )
    SELECT DISTINCT 'blocker', format('%s reads new keys of %s with currval(pg_get_serial_sequence(...)), '
        'which would give NULL. Use INSERT ... RETURNING or lastval() there.',
        pg_describe_object(catalog, id, 0), _snowflake.label(col))
    FROM _snowflake.own_sequences(keys)
    JOIN pg_class c ON c.oid = (col).table_id JOIN pg_namespace n ON n.oid = relnamespace, code
    WHERE strpos(body, 'currval') > 0
        AND lower(translate(body COLLATE "C", '"', '')) ~ format('currval[[:space:](]+(pg_catalog[.])?'
            'pg_get_serial_sequence[[:space:](]+''+(%s[.])?%s''[^,]*,[[:space:]]*''+%s''',
            _snowflake.word_pattern(nspname), _snowflake.word_pattern(relname),
            _snowflake.word_pattern((col).name))
$$;
COMMENT ON FUNCTION _snowflake.currval_blockers IS
    'internal: the stored code that asks for the key''s sequence in order to read a new key';

-- Stand-ins: empty temporary tables with the types that the real ones will have. A rehearsal makes the views and
-- routines again on top of these, and rolls back. So PostgreSQL itself says what will fail, and no writer is blocked.

CREATE TYPE _snowflake.shift AS (
    col _snowflake.column,
    -- Whether the column generates IDs itself, as opposed to referencing a column that does.
    is_key boolean,
    is_mapped boolean,
    -- The name of an extra column at the end of the table that keeps the old values, or NULL.
    kept name
);
COMMENT ON TYPE _snowflake.shift IS 'internal: a column that will hold IDs';

CREATE TYPE _snowflake.stand_in AS (catalog regclass, id oid, spelling text, original name, name name);
COMMENT ON TYPE _snowflake.stand_in IS 'internal: the temporary name of a table, a view or a routine';

-- A stand-in gets its original's name if that is free in pg_temp, so that an unqualified name in a routine's body finds
-- the stand-in. If tables in several schemas share a name, the first on the caller's search_path gets it.
CREATE FUNCTION _snowflake.stand_ins(relations regclass[], routines oid[], caller_path text)
    RETURNS _snowflake.stand_in[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT (catalog, id, translate(format('%s.%s', home::regnamespace, name), '"', ''), name,
            CASE WHEN rank = 1 AND to_regclass(format('pg_temp.%I', name)) IS NULL THEN name
                ELSE _snowflake.suffixed(name, '_' || home) END)::_snowflake.stand_in
        FROM (
            SELECT *, dense_rank() OVER (PARTITION BY name ORDER BY
                array_position((SELECT _snowflake.schemas_on(caller_path)),
                    (SELECT nspname FROM pg_namespace WHERE oid = home)), home) AS rank
            FROM (
                SELECT tableoid, oid, relnamespace, relname FROM pg_class WHERE oid = ANY (relations)
                UNION ALL
                SELECT tableoid, oid, pronamespace, proname FROM pg_proc WHERE oid = ANY (routines)
            ) AS objects(catalog, id, home, name)
        ) AS ranked)
$$;
COMMENT ON FUNCTION _snowflake.stand_ins IS 'internal: names the stand-ins of relations and routines';

-- `names` maps each original's "schema.name" to its stand-in's name. A stand-in with a different name gets the original
-- name as an alias, because a printed query qualifies its columns with that name, as in orders.id.
CREATE FUNCTION _snowflake.redirected(code text, names jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(coalesce('pg_temp.' || stand_in || CASE
        WHEN stand_in <> piece[3] AND leading_text ~ '(FROM|JOIN|ONLY|UPDATE|INTO|USING|,)[[:space:](]*$'
            AND coalesce(trailing_text, '') !~ '^([.([]| $| AS )' THEN ' AS ' || piece[3] ELSE '' END,
        piece[1]), '' ORDER BY place)
    FROM (
        SELECT place, piece, names ->> translate(piece[2] || '.' || piece[3], '"', '') AS stand_in,
            lag(piece[1]) OVER text AS leading_text, lead(piece[1]) OVER text AS trailing_text
        FROM regexp_matches(code COLLATE "C",
            $re$(([a-z_][a-z0-9_$]*|"(?:[^"]|"")*")[.]([a-z_][a-z0-9_$]*|"(?:[^"]|"")*")$re$
                || $re$|[a-z_][a-z0-9_$]*|"(?:[^"]|"")*"|'(?:[^']|'')*'|[^a-z_"']+|.)$re$,
            'g') WITH ORDINALITY AS pieces(piece, place)
        WINDOW text AS (ORDER BY place)
    ) AS placed
$$;
COMMENT ON FUNCTION _snowflake.redirected IS 'internal: SQL that names the stand-ins in place of their originals';

-- `types` is 'old', 'new' or 'marked'. With 'marked', the changing columns get a domain over bigint, by which uses.sql
-- recognizes a key anywhere in a parse tree. The primary key is copied if something depends on it, as a view does that
-- selects columns which are not in its GROUP BY.
CREATE FUNCTION _snowflake.stand_ins_sql(tables _snowflake.stand_in[], shifts _snowflake.shift[], types text)
    RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS (
        SELECT id, t.name, attnum, kept, attname, format_type(atttypid, atttypmod) AS old_type, CASE
            WHEN (col).number IS NULL OR types = 'old' THEN NULL
            WHEN types = 'new' THEN 'bigint'
            WHEN is_mapped THEN 'pg_temp.snowflake_mapped_key'
            ELSE 'pg_temp.snowflake_key'
        END AS new_type
        FROM unnest(tables) t JOIN pg_attribute ON attrelid = id AND attnum > 0 AND NOT attisdropped
        LEFT JOIN unnest(shifts) ON ((col).table_id, (col).number) = (id, attnum)
    )
    VALUES ('CREATE DOMAIN pg_temp.snowflake_key AS bigint'), ('CREATE DOMAIN pg_temp.snowflake_mapped_key AS bigint')
    UNION ALL
    SELECT format('CREATE TEMP TABLE %I (%s) USING heap', name, concat_ws(', ',
        string_agg(format('%I %s', attname, coalesce(new_type, old_type)), ', ' ORDER BY attnum),
        string_agg(quote_ident(kept) || ' ' || old_type, ', ' ORDER BY attname) FILTER (WHERE types <> 'old'),
        (SELECT format('CONSTRAINT %I PRIMARY KEY (%s)', 'snowflake_key_' || id, string_agg(quote_ident(attname), ', '))
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = id AND contype = 'p' AND EXISTS (
            SELECT FROM pg_depend WHERE (refclassid, refobjid, deptype) = ('pg_constraint'::regclass, oid, 'n'))
        HAVING count(*) > 0)))
    FROM columns GROUP BY id, name
$$;
COMMENT ON FUNCTION _snowflake.stand_ins_sql IS 'internal: the statements that make the stand-ins of tables';

-- The swap's statements that give a copy its table's name, sequences, defaults, grants and other settings. They are
-- generated while the table and the copy both exist.

-- Keeps a table's sequences from being dropped with it. An identity gets a new sequence at the old one's value.
-- Renaming the old sequence also locks it, so no nextval() can follow the value that setval() carries over.
CREATE FUNCTION _snowflake.sequence_sql(c _snowflake.copy, new_keys _snowflake.column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM _snowflake.own_sequences(ARRAY(SELECT source FROM _snowflake.copy_columns(c) WHERE NOT is_kept))
    JOIN pg_sequence ON seqrelid = sequence_id
    JOIN pg_class s ON s.oid = sequence_id
    JOIN pg_attribute ON (attrelid, attnum) = (c.table_id, (col).number),
    format('snowflake_copy_%s_%s', c.name, attnum) AS aside,
    -- If a widened identity's MINVALUE or MAXVALUE is just the limit of its old type, it becomes bigint's limit.
    LATERAL (SELECT (2::numeric ^ (8 * attlen - 1))::numeric(20)) AS type(size), LATERAL (
        SELECT format('ALTER SEQUENCE %s OWNED BY NONE', sequence_id) WHERE NOT is_identity
        UNION ALL
        SELECT unnest(ARRAY[
            format('ALTER SEQUENCE %s RENAME TO %s', sequence_id, aside),
            format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY '
                    '(SEQUENCE NAME %s START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s)',
                _snowflake.part(c, 'copy'), attname, CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                sequence_id, seqstart, seqincrement,
                CASE WHEN is_widened AND seqmin = -size THEN -9223372036854775808 ELSE seqmin END,
                CASE WHEN is_widened AND seqmax = size - 1 THEN 9223372036854775807 ELSE seqmax END,
                seqcache, CASE WHEN seqcycle THEN 'CYCLE' END),
            format('SELECT pg_catalog.setval(%L::pg_catalog.regclass, last_value, is_called) FROM %s.%s',
                sequence_id, relnamespace::regnamespace, aside),
            _snowflake.revoke_defaults_sql(sequence_id)
        ] || ARRAY(SELECT _snowflake.grants_sql(sequence_id))
            || ARRAY(SELECT _snowflake.comments_sql('pg_class', sequence_id)))
        FROM (SELECT col IN (SELECT ch.col FROM unnest(c.changes) ch)) AS kind(is_widened)
        WHERE is_identity AND col <> ALL (new_keys)
    ) AS statements(statement)
$$;
COMMENT ON FUNCTION _snowflake.sequence_sql IS 'internal: saves a table''s sequences from being dropped with it';

CREATE FUNCTION _snowflake.rename_sql(c _snowflake.copy) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s RENAME TO %I', _snowflake.part(c, 'copy'), relname)
    FROM pg_class WHERE oid = c.table_id
    UNION ALL
    SELECT format(CASE WHEN final_name IS NULL THEN 'DROP INDEX %s.%I' ELSE 'ALTER INDEX %s.%I RENAME TO %I' END,
        c.home, name, coalesce(final_name, ''))
    FROM _snowflake.twins(c)
$$;
COMMENT ON FUNCTION _snowflake.rename_sql IS 'internal: gives a copy and its indexes the names that are now free';

-- SET DEFAULT on a parent reaches all its children, so a child needs a statement only where its default differs. A
-- column whose values are replaced loses its default, which would give an old key. A key's new default is set later.
CREATE FUNCTION _snowflake.defaults_sql(copies _snowflake.copy[], new_keys _snowflake.column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH defaults AS MATERIALIZED (
        SELECT c.table_id, depth, name, expression
        FROM unnest(copies) AS c(table_id, _, home, root, depth, holds_rows, parent_copies, changes), LATERAL (
            SELECT attname, CASE
                WHEN map IS NOT NULL OR (attrelid, attnum) IN (SELECT k.table_id::oid, number FROM unnest(new_keys) k)
                    THEN NULL
                WHEN NOT _snowflake.is_integer(col) THEN '(' || pg_get_expr(adbin, adrelid) || ')::bigint'
                ELSE _snowflake.faithful(pg_get_expr(adbin, adrelid))
            END
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND adrelid = c.table_id
            LEFT JOIN unnest(changes) ON (col).number = attnum
            WHERE attrelid = c.table_id AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            OFFSET 0
        ) AS columns(name, expression)
    ), differing AS (
        SELECT own.table_id, own.depth, own.name, own.expression
        FROM defaults own LEFT JOIN (pg_inherits JOIN defaults parent ON parent.table_id = inhparent)
            ON (inhrelid, parent.name) = (own.table_id, own.name)
        WHERE own.expression IS DISTINCT FROM parent.expression GROUP BY 1, 2, 3, 4
    )
    SELECT format('ALTER TABLE %s %s', table_id, string_agg(
        format('ALTER %I %s', name, coalesce('SET DEFAULT ' || expression, 'DROP DEFAULT')), ', '))
    FROM differing GROUP BY table_id, depth ORDER BY depth, table_id
$$;
COMMENT ON FUNCTION _snowflake.defaults_sql IS 'internal: gives copies the defaults of their tables';

CREATE FUNCTION _snowflake.publication_sql(table_id regclass) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('server_version_num')::integer < 150000 THEN
        RETURN QUERY
        SELECT format('ALTER PUBLICATION %I ADD TABLE ONLY %s', pubname, table_id)
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = table_id;
    ELSE
        RETURN QUERY
        SELECT format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s%s', pubname, table_id, (
                SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute
                WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
            ' WHERE (' || _snowflake.faithful(pg_get_expr(prqual, prrelid)) || ')')
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = table_id;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.publication_sql IS 'internal: puts a table back in the publications that list it';

-- A setting gets a statement only if the copy differs from the table, since each statement lengthens the swap's locks.
CREATE FUNCTION _snowflake.dress_sql(migration_name text, c _snowflake.copy) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM pg_class t JOIN pg_class copy ON copy.oid = _snowflake.part(c, 'copy')::regclass, LATERAL (
        SELECT format('DROP POLICY %I ON %s', polname, c.table_id) FROM pg_policy WHERE polrelid = copy.oid
        UNION ALL
        SELECT 'ALTER TABLE ONLY ' || c.table_id || ' ' || nullif(concat_ws(', ',
            CASE WHEN t.relrowsecurity <> copy.relrowsecurity
                THEN CASE WHEN t.relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END || ' ROW LEVEL SECURITY' END,
            CASE WHEN t.relforcerowsecurity <> copy.relforcerowsecurity
                THEN CASE WHEN t.relforcerowsecurity THEN '' ELSE 'NO ' END || 'FORCE ROW LEVEL SECURITY' END,
            'REPLICA IDENTITY ' || CASE nullif(t.relreplident, copy.relreplident)
                WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END), '')
        UNION ALL
        SELECT unnest(format('REVOKE ALL ON TABLE %s FROM %s CASCADE', c.table_id, (
                SELECT string_agg(DISTINCT _snowflake.role_name(holder), ', ')
                FROM (SELECT t.relowner UNION SELECT grantee FROM aclexplode(copy.relacl)) AS holders(holder)))
            || ARRAY(SELECT _snowflake.grants_sql(c.table_id)))
        WHERE t.relacl::text IS DISTINCT FROM copy.relacl::text
            OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attacl IS NOT NULL)
        UNION ALL
        SELECT format('ALTER SEQUENCE %s OWNED BY %s', sequence_id, _snowflake.label(col))
        FROM _snowflake.own_sequences(ARRAY(SELECT source FROM _snowflake.copy_columns(c) WHERE NOT is_kept))
        WHERE NOT is_identity
        UNION ALL
        SELECT sql FROM pg_index, _snowflake.index_attribute_steps(indexrelid) WHERE indrelid = t.oid
        UNION ALL
        SELECT unnest(ARRAY[_snowflake.faithful(pg_get_statisticsobjdef(s.oid)),
                _snowflake.leftover_sql(migration_name, 'analyze', c.table_id)]
            || ARRAY(SELECT _snowflake.comments_sql('pg_statistic_ext', s.oid))
            || ARRAY(SELECT sql FROM _snowflake.statistics_attribute_steps(s.oid)))
        FROM pg_statistic_ext s WHERE stxrelid = t.oid
        UNION ALL
        -- Changes to partitions or children never make autovacuum analyze their parent, so analyze it after the swap.
        SELECT _snowflake.leftover_sql(migration_name, 'analyze', c.table_id) WHERE c.depth = 0 AND t.relhassubclass
        UNION ALL
        SELECT _snowflake.comments_sql('pg_class', t.oid)
        UNION ALL
        SELECT _snowflake.comments_sql('pg_type', t.reltype)
        UNION ALL
        SELECT _snowflake.comments_sql('pg_constraint', oid) FROM pg_constraint
        WHERE conrelid = t.oid AND contype NOT IN ('f', 't')
        UNION ALL
        SELECT _snowflake.publication_sql(c.table_id)
    ) AS statements(statement)
    WHERE t.oid = c.table_id AND statement IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.dress_sql IS 'internal: gives a renamed copy its table''s rights and settings';

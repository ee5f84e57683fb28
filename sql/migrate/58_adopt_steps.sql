-- The statements of an adoption, in order.

CREATE TYPE _snowflake.step AS (sql text, rewrites boolean, note text);
COMMENT ON TYPE _snowflake.step IS 'internal: one statement of a plan';

CREATE FUNCTION _snowflake.adopt_locks(a _snowflake.adoption) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_remove(ARRAY(
        SELECT _snowflake.lock_sql(relation)
        FROM unnest(a.relations) WITH ORDINALITY AS r(relation, place)
        -- LOCK covers partitions and children.
        WHERE NOT EXISTS (
            SELECT FROM pg_inherits WHERE inhrelid = relation AND inhparent = ANY (a.relations))
        ORDER BY place), NULL)
$$;
COMMENT ON FUNCTION _snowflake.adopt_locks IS 'internal: locks everything that an adoption alters';

CREATE FUNCTION _snowflake.widening_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT 'DROP ' || _snowflake.object_name(catalog, object_id), false,
        'It is in the way of a wider column, and is made again below.'
    FROM unnest(a.dependents) WITH ORDINALITY WHERE kind <> 'blocker' ORDER BY ordinality DESC;

    RETURN QUERY
    SELECT lift, false, 'Lets PostgreSQL see every row when it checks the foreign keys.'
    FROM _snowflake.row_security_sql(a.rechecked);

    -- One statement a table, so that each is rewritten once.
    RETURN QUERY
    SELECT format('ALTER TABLE %s %s', table_id,
            string_agg(format('ALTER COLUMN %I TYPE bigint', name), ', ' ORDER BY number)),
        true, format('Rewrites %s and its indexes, and checks its foreign keys.', table_id)
    FROM _snowflake.topmost(a.narrow)
    GROUP BY table_id ORDER BY table_id <> (a.key).table_id, table_id;

    RETURN QUERY
    SELECT restore, false, 'Binds the owner to row security again.'
    FROM _snowflake.row_security_sql(a.rechecked);

    RETURN QUERY
    SELECT statement, false, format('Restores %s.', pg_describe_object(catalog, object_id, 0))
    FROM unnest(a.dependents) WITH ORDINALITY d,
        _snowflake.definition_sql(catalog, object_id)
            WITH ORDINALITY s(statement, place)
    WHERE kind <> 'blocker' ORDER BY d.ordinality, place;

    RETURN QUERY
    SELECT DISTINCT format('ANALYZE %s', table_id), false,
        'A change of type discards the column''s statistics.'
    FROM _snowflake.topmost(a.narrow) ORDER BY 1;

    RETURN QUERY
    SELECT format('REFRESH MATERIALIZED VIEW %s', relation), true,
        format('Fills %s with current rows.', relation)
    FROM unnest(a.dependents) WITH ORDINALITY JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated ORDER BY ordinality;
END
$$;
COMMENT ON FUNCTION _snowflake.widening_steps IS
    'internal: makes the linked columns bigint, and carries over what depends on them';

CREATE FUNCTION _snowflake.own_sequences(columns _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, sequence_id regclass, is_identity boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT col, s.oid::regclass, deptype = 'i'
    FROM unnest(columns) col
    JOIN pg_depend
        ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, col.table_id, col.number)
    JOIN pg_class s ON (classid, objid) = (s.tableoid, s.oid) AND relkind = 'S'
    ORDER BY s.oid
$$;
COMMENT ON FUNCTION _snowflake.own_sequences IS
    'internal: the sequences of serial and identity columns';

CREATE FUNCTION _snowflake.default_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := a.key;
    old_defaults CONSTANT oid[] := ARRAY(
        SELECT oid FROM unnest(a.family) JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number));
BEGIN
    RETURN QUERY
    SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', (col).table_id, key.name), false,
        'An identity column can have no default. Its sequence goes with it.'
    FROM _snowflake.own_sequences(a.family) WHERE is_identity;

    RETURN NEXT (
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s.snowflake_nextval(%s)',
            key.table_id, key.name, '@extschema@',
            quote_literal(nullif(a.layout::text, 'twitter')) || '::@extschema@.snowflake_layout'),
        false,
        format('New rows get IDs in layout "%s"%s.', a.layout, (
            SELECT ', in place of ' || pg_get_expr(adbin, adrelid)
            FROM pg_attrdef WHERE (adrelid, adnum) = (key.table_id, key.number))));

    -- Left with the column, a sequence would make tools take it for a serial, and try to set the
    -- sequence to its largest key.
    RETURN QUERY
    SELECT format(
            CASE WHEN in_use THEN 'ALTER SEQUENCE %s OWNED BY NONE' ELSE 'DROP SEQUENCE %s' END,
            sequence_id),
        false,
        CASE WHEN in_use
            THEN 'Another object uses or names the sequence, so it stays. It no longer gives keys.'
            ELSE 'Nothing in the database uses the sequence any more.'
        END
    FROM _snowflake.own_sequences(a.family)
    JOIN pg_class s ON s.oid = sequence_id,
    LATERAL (
        SELECT EXISTS (SELECT FROM pg_proc WHERE strpos(lower(prosrc), lower(s.relname)) > 0)
            OR EXISTS (
                SELECT FROM pg_depend
                WHERE (refclassid, refobjid) = (s.tableoid, s.oid) AND deptype <> 'i'
                    AND NOT (classid = 'pg_attrdef'::regclass AND objid = ANY (old_defaults)))
    ) AS usage(in_use)
    WHERE NOT is_identity;
END
$$;
COMMENT ON FUNCTION _snowflake.default_steps IS 'internal: makes the key draw from the generator';

CREATE FUNCTION _snowflake.adopt_changes(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.widening_steps(a)
    UNION ALL
    SELECT * FROM _snowflake.default_steps(a) WHERE a.sets_default
$$;
COMMENT ON FUNCTION _snowflake.adopt_changes IS 'internal: what an adoption does under its locks';

CREATE FUNCTION _snowflake.lock_of(statement text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN statement ~ '^(GRANT|REVOKE|SET) ' THEN 'none'
        WHEN statement ~ '^(ANALYZE|COMMENT|SECURITY LABEL) ' THEN 'SHARE UPDATE EXCLUSIVE'
        WHEN statement ~ '^CREATE (UNIQUE )?INDEX ' THEN 'SHARE'
        WHEN statement ~ '^(CREATE (CONSTRAINT )?TRIGGER|ALTER SEQUENCE) '
            OR statement ~ '^ALTER TABLE ONLY .* (EN|DIS)ABLE ([A-Z]+ )?TRIGGER '
            THEN 'SHARE ROW EXCLUSIVE'
        ELSE 'ACCESS EXCLUSIVE'
    END
$$;
COMMENT ON FUNCTION _snowflake.lock_of IS 'internal: the lock that a plan''s statement takes';

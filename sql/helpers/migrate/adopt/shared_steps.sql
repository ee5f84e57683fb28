-- The steps that an adoption takes both offline and online.

CREATE FUNCTION _snowflake.drop_dependent_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step('DROP ' || _snowflake.object_name(catalog, object_id),
        'ACCESS EXCLUSIVE', 'It is in the way of a wider column, and is made again below.')
    FROM unnest(a.dependents) WITH ORDINALITY WHERE kind <> 'blocker' ORDER BY ordinality DESC
$$;
COMMENT ON FUNCTION _snowflake.drop_dependent_steps IS
    'internal: drops the views, triggers, rules and policies that use the narrow columns';

CREATE FUNCTION _snowflake.restore_dependent_steps(a _snowflake.adoption)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        s.sql, s.lock, format('Restores %s.', pg_describe_object(catalog, object_id, 0)))
    FROM unnest(a.dependents) WITH ORDINALITY d,
        _snowflake.definition_steps(catalog, object_id) WITH ORDINALITY s
    WHERE kind <> 'blocker' ORDER BY d.ordinality, s.ordinality
$$;
COMMENT ON FUNCTION _snowflake.restore_dependent_steps IS
    'internal: makes again what drop_dependent_steps drops';

CREATE FUNCTION _snowflake.refresh_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(format('REFRESH MATERIALIZED VIEW %s', relation),
        'ACCESS EXCLUSIVE', format('Fills %s with current rows.', relation), rewrites => true)
    FROM unnest(a.dependents) WITH ORDINALITY JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated ORDER BY ordinality
$$;
COMMENT ON FUNCTION _snowflake.refresh_steps IS
    'internal: fills the materialized views that were made again';

-- A connection compiles a PL/pgSQL function once, which fixes the types of NEW, of records and of %TYPE variables. It
-- compiles the function again only when the function's row in pg_proc changes, so these steps touch that row.
CREATE FUNCTION _snowflake.recompile_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (
        SELECT oid, lower(relname) AS name FROM pg_class
        WHERE oid = ANY (_snowflake.tables_of(a.narrow)
            || ARRAY(SELECT relation FROM unnest(a.dependents) WHERE kind = 'view'))
    )
    SELECT _snowflake.new_step(
        format('ALTER ROUTINE %s SECURITY %s', p.oid::regprocedure,
            CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END),
        'none', 'Changes nothing, but makes open connections compile it for the new types.')
    FROM pg_proc p
    WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql') AND a.narrow <> '{}'
        AND pronamespace <> '_snowflake'::regnamespace AND NOT starts_with(proname, 'snowflake_')
        AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
        AND (p.oid IN (SELECT tgfoid FROM pg_trigger JOIN changed c ON c.oid = tgrelid)
            OR proargtypes::oid[] && ARRAY(SELECT reltype FROM pg_class JOIN changed USING (oid))
            OR EXISTS (
                SELECT FROM regexp_matches(lower(prosrc), '"([^"]+)"|([[:alnum:]_$]+)', 'g') AS word
                WHERE coalesce(word[1], word[2]) IN (SELECT name FROM changed)))
    ORDER BY p.oid
$$;
COMMENT ON FUNCTION _snowflake.recompile_steps IS
    'internal: renews the PL/pgSQL routines that are triggers of the changed tables, or name one';

CREATE FUNCTION _snowflake.drop_identity_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', (col).table_id, (col).name),
        'ACCESS EXCLUSIVE', 'An identity column can have no default. Its sequence goes with it, and so does GENERATED ALWAYS.')
    FROM _snowflake.own_sequences(a.family) WHERE is_identity AND a.sets_default
$$;
COMMENT ON FUNCTION _snowflake.drop_identity_steps IS 'internal: makes the key a plain column';

CREATE FUNCTION _snowflake.default_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s.%s(%s)',
            (a.key).table_id, (a.key).name, '@extschema@', a.generator,
            quote_literal(nullif(layout, 'twitter')) || '::@extschema@.snowflake_layout'),
        'ACCESS EXCLUSIVE',
        format('New rows get IDs in layout "%s"%s.', layout, (
            SELECT ', in place of ' || pg_get_expr(adbin, adrelid)
            FROM pg_attrdef WHERE (adrelid, adnum) = ((a.key).table_id, (a.key).number))))
    FROM _snowflake.layout_text(a.layout) AS layout
    UNION ALL
    -- Disown or drop the sequence. Otherwise tools would see a serial, and try to set its sequence to the largest key.
    SELECT _snowflake.new_step(
        format(CASE WHEN in_use THEN 'ALTER SEQUENCE %s OWNED BY NONE' ELSE 'DROP SEQUENCE %s' END,
            sequence_id),
        CASE WHEN in_use THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END,
        CASE WHEN in_use
            THEN 'Another object uses or names the sequence, so it stays. It no longer gives keys.'
            ELSE 'Nothing in the database uses the sequence any more.'
        END)
    FROM _snowflake.own_sequences(a.family)
    JOIN pg_class s ON s.oid = sequence_id,
    LATERAL (
        SELECT EXISTS (
                SELECT FROM pg_proc
                WHERE pronamespace <> ALL ('{pg_catalog,_snowflake}'::regnamespace[])
                    AND strpos(lower(prosrc), lower(s.relname)) > 0)
            OR EXISTS (
                SELECT FROM pg_depend
                WHERE (refclassid, refobjid) = (s.tableoid, s.oid) AND deptype <> 'i'
                    AND NOT (classid = 'pg_attrdef'::regclass AND objid IN (
                        SELECT oid FROM unnest(a.family)
                        JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number))))
    ) AS usage(in_use)
    WHERE NOT is_identity
$$;
COMMENT ON FUNCTION _snowflake.default_steps IS 'internal: makes the key draw from the generator';

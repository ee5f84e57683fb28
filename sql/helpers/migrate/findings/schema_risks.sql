-- What may break once a column gets IDs.

CREATE FUNCTION _snowflake.schema_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH published AS MATERIALIZED (
        SELECT pubname, format('%I.%I', schemaname, tablename) AS relation FROM pg_publication_tables
    )
    SELECT format('%s loses GENERATED ALWAYS: an INSERT or UPDATE may then give it any value.',
        _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attidentity = 'a'
    UNION ALL
    SELECT format('%s also references %s, which must hold the same new keys.',
        _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col <> ALL (a.family)
    UNION ALL
    SELECT DISTINCT format('New keys may fail %s: %s.',
        pg_describe_object(c.tableoid, c.oid, 0), pg_get_constraintdef(c.oid))
    FROM unnest(a.linked) col
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number)
    CROSS JOIN LATERAL (
        SELECT tableoid, * FROM pg_constraint WHERE conrelid = attrelid AND conkey = ARRAY[attnum]
        UNION ALL
        SELECT tableoid, * FROM pg_constraint WHERE contypid = atttypid
    ) c
    WHERE contype = 'c' AND conislocal AND pg_get_constraintdef(c.oid) ~ '<[= ]'
    UNION ALL
    SELECT DISTINCT format('%s is in publication %I. Widen it on every subscriber first.',
        _snowflake.label(col), pubname)
    FROM unnest(a.narrow) col JOIN published ON relation = col.table_id::text WHERE NOT a.is_mapped
    UNION ALL
    SELECT DISTINCT format('%s calls %s, which cannot take a bigint. If it passes a key there, '
        'adoption fails until the function can.',
        pg_describe_object(own.classid, own.objid, 0), p.oid::regprocedure)
    FROM pg_depend own
    JOIN pg_depend call ON (call.classid, call.objid) = (own.classid, own.objid)
    JOIN pg_proc p ON (call.refclassid, call.refobjid) = (p.tableoid, p.oid)
    WHERE own.refclassid = 'pg_class'::regclass
        AND (own.refobjid, own.refobjsubid) IN (
            SELECT table_id::oid, number FROM unnest(a.narrow)
            UNION ALL
            SELECT relation::oid, 0 FROM unnest(a.dependents) WHERE kind = 'view')
        AND p.proargtypes::oid[] && '{int2,int4}'::regtype[]::oid[]
    UNION ALL
    SELECT DISTINCT format('What role %s has granted on %s is granted again by its owner, since '
        'the caller cannot act as that role.', grantor, relation)
    FROM unnest(a.dependents), _snowflake.grants(relation)
    WHERE kind = 'view' AND grantor IS NOT NULL AND NOT as_grantor
$$;
COMMENT ON FUNCTION _snowflake.schema_risks IS
    'internal: what an adoption leaves for the caller to look into';

CREATE FUNCTION _snowflake.adoption_risks(a _snowflake.adoption, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', note FROM (
        SELECT _snowflake.schema_risks(a)
        UNION ALL SELECT _snowflake.reference_risks(a, caller_path)
        UNION ALL SELECT _snowflake.other_generator_risk(a.key, a.layout, caller_path) WHERE NOT a.is_mapped
        UNION ALL SELECT _snowflake.drawing_risks(a)
        UNION ALL SELECT _snowflake.cast_risks(a)
        UNION ALL SELECT _snowflake.trigger_risks(a)
        UNION ALL SELECT _snowflake.argument_risks(a.key)
    ) AS risks(note)
$$;
COMMENT ON FUNCTION _snowflake.adoption_risks IS 'internal: all that may break after an adoption';

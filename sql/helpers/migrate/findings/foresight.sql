-- Predicting what will fail once keys are IDs, by combining the catalog's findings with rehearsal/ and guesses/.

CREATE FUNCTION _snowflake.remade_view_risks(dependents _snowflake.dependent[], tables regclass[], more text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', format('%s is computed anew, and its stored rows are discarded.%s', relation, more)
    FROM unnest(dependents) JOIN pg_class c ON c.oid = relation WHERE kind = 'view' AND relkind = 'm' AND relispopulated
    UNION ALL
    SELECT f.* FROM (SELECT unnest(tables) UNION SELECT relation FROM unnest(dependents) WHERE kind = 'view') AS r(relation),
        _snowflake.grants(relation), _snowflake.shared_risk(format('What role %s has granted on %%s is granted again by '
            'the owner, since the caller cannot act as that role.', replace(grantor::text, '%', '%%')), relation::text) f
    WHERE grantor IS NOT NULL AND NOT as_grantor
$$;
COMMENT ON FUNCTION _snowflake.remade_view_risks IS 'internal: how views and tables differ once they are made again';

CREATE FUNCTION _snowflake.shifts_of(adoptions _snowflake.adoption[]) RETURNS _snowflake.shift[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT (col, bool_or(is_key), bool_or(is_mapped), NULL)::_snowflake.shift
        FROM unnest(adoptions), LATERAL (
            SELECT col, false FROM unnest(linked) col UNION ALL SELECT col, sets_default FROM unnest(family) col
        ) AS columns(col, is_key)
        GROUP BY col)
$$;
COMMENT ON FUNCTION _snowflake.shifts_of IS 'internal: all the columns that adoptions give IDs';

-- Lists what may fail after a move. `keys` has the columns that will generate IDs, and `shifts` all that will hold IDs.
CREATE FUNCTION _snowflake.foresight(keys _snowflake.adoption[], shifts _snowflake.shift[], caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT * FROM _snowflake.rehearse(shifts, coalesce((keys[1]).layout, 'twitter'), false, caller_path)
    UNION ALL
    SELECT * FROM _snowflake.currval_blockers(ARRAY(SELECT col FROM unnest(keys), unnest(family) col WHERE sets_default))
    UNION ALL
    SELECT 'risk', format('%s also references %s, which must hold the same new keys.', _snowflake.label(o.col), referenced)
    FROM _snowflake.outside_references(ARRAY(SELECT col FROM unnest(shifts))) o JOIN unnest(shifts) USING (col)
    WHERE NOT (is_key OR is_mapped)
    UNION ALL
    SELECT f.* FROM unnest(shifts)
    JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = (col).table_id::text,
    _snowflake.shared_risk(format('Publication %s sends %%s. Widen that on every subscriber first.',
        replace(quote_ident(pubname), '%', '%%')), _snowflake.label(col)) f
    WHERE (col).base_type <> 'bigint'::regtype AND NOT is_mapped
    UNION ALL
    SELECT * FROM _snowflake.reference_findings(ARRAY(SELECT (key, true, is_mapped, NULL)::_snowflake.shift FROM unnest(keys)),
        ARRAY(SELECT col FROM unnest(shifts)),
        'Translate it afterwards. A column of the key''s type follows if it gets a foreign key, which may be NOT VALID.',
        caller_path)
    UNION ALL
    SELECT 'risk', _snowflake.other_generator_risk(key, layout, caller_path) FROM unnest(keys) WHERE NOT is_mapped
    UNION ALL
    SELECT * FROM _snowflake.drawing_risks(keys)
    UNION ALL
    SELECT * FROM _snowflake.django_findings(ARRAY(SELECT key FROM unnest(keys) WHERE sets_default))
$$;
COMMENT ON FUNCTION _snowflake.foresight IS 'internal: what would fail or go wrong once columns hold IDs';

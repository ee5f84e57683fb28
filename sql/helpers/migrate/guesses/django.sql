-- Warnings for Django's tables. With an AutoField, Django assumes that no row has a key over 32 bits, and answers a
-- lookup of such a key with no rows, without asking the database.

CREATE FUNCTION _snowflake.django_findings(keys _snowflake.column[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH models AS (
        SELECT table_id, base_type, relname ~ ('^(auth_(user|group|permission|user_groups|(user_user|group)_permissions)|'
            'django_(admin_log|content_type|site|redirect|flatpage|flatpage_sites))$') AS is_built_in
        FROM unnest(keys) JOIN pg_class c ON c.oid = table_id
        WHERE relname <> 'django_migrations'
            AND relnamespace IN (SELECT relnamespace FROM pg_class WHERE relname = 'django_migrations')
    )
    SELECT (_snowflake.hazard('Django', format('Django''s own models of %s have keys of 32 bits. Queries and updates '
        'would miss every new row, with no error. First deploy the manual''s recipe for Django''s own applications.',
        _snowflake.some_names(array_agg(table_id))))).*
    FROM models WHERE is_built_in HAVING count(*) > 0
    UNION ALL
    SELECT f.* FROM models, _snowflake.shared_risk('Django finds no new row of %s while the model has an AutoField. '
        'Make it a BigAutoField first, or follow the manual''s recipe.', table_id::text) f
    WHERE base_type = ANY ('{int2,int4}'::regtype[]) AND NOT EXISTS (SELECT FROM models WHERE is_built_in)
$$;
COMMENT ON FUNCTION _snowflake.django_findings IS 'internal: the keys whose Django models may be too narrow for IDs';

-- The steps that make a view or a materialized view again, just as it is now.

CREATE FUNCTION _snowflake.grants(relation regclass, only_column smallint DEFAULT NULL)
    RETURNS TABLE (statement text, grantor regrole, as_grantor boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Grants keep the order of the ACL, in which a grant option comes before the grants that were made with it.
    SELECT format('GRANT %s ON %s TO %s%s', string_agg(privilege_type || columns, ', '), relation,
            _snowflake.role_name(grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),
        nullif(a.grantor, relowner)::regrole,
        a.grantor <> relowner AND _snowflake.can_become(session_user, a.grantor)
            AND has_schema_privilege(a.grantor, relnamespace, 'USAGE')
            -- SET ROLE is forbidden inside a function that runs as its definer.
            AND current_user = coalesce(nullif(current_setting('role'), 'none'), session_user)
    FROM pg_class c,
        LATERAL (
            SELECT 0, '', coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
            UNION ALL
            SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = c.oid
        ) AS lists(number, columns, list),
        unnest(list) WITH ORDINALITY AS items(item, place),
        aclexplode(ARRAY[item]) a
    WHERE c.oid = relation AND number = coalesce(only_column, number)
    GROUP BY number, place, a.grantor, grantee, is_grantable, relowner, relnamespace
    ORDER BY number, place, is_grantable
$$;
COMMENT ON FUNCTION _snowflake.grants IS
    'internal: the grants on a relation and its columns, with the grantor unless it is the owner';

CREATE FUNCTION _snowflake.grants_sql(relation regclass, only_column smallint DEFAULT NULL)
    RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Each grant is made as its original grantor, so that revoking the grantor's grant option still cascades to it.
    SELECT unnest(CASE WHEN as_grantor
        THEN ARRAY[format('SET LOCAL ROLE %s', grantor), statement,
            format('SET LOCAL ROLE %L', current_setting('role'))]
        ELSE ARRAY[statement]
    END)
    FROM _snowflake.grants(relation, only_column)
$$;
COMMENT ON FUNCTION _snowflake.grants_sql IS 'internal: makes the grants on a relation again';

-- Revokes all rights before the old grants are repeated, since default privileges may give a new relation extra ones.
CREATE FUNCTION _snowflake.revoke_defaults_sql(relation regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('REVOKE ALL ON %s FROM %s', relation,
        string_agg(DISTINCT _snowflake.role_name(holder), ', '))
    FROM pg_class c, LATERAL (
        SELECT relowner
        UNION
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE (pg_get_userbyid(defaclrole) = current_user OR defaclrole = relowner)
            AND defaclobjtype = CASE relkind WHEN 'S' THEN 'S' ELSE 'r' END::"char"
            AND defaclnamespace IN (0, relnamespace)
    ) AS holders(holder)
    WHERE c.oid = relation
$$;
COMMENT ON FUNCTION _snowflake.revoke_defaults_sql IS 'internal: takes every right on a new relation';

CREATE FUNCTION _snowflake.column_settings(relation regclass)
    RETURNS TABLE (number smallint, name name, setting text, is_for_statistics boolean)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attnum, attname, setting, place <= 2
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid, unnest(ARRAY[
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Only the n_distinct options, which a user can set. Some servers keep internal options in attoptions too.
        '(' || _snowflake.options_list(
            ARRAY(SELECT o FROM unnest(attoptions) o WHERE starts_with(o, 'n_distinct'))) || ')',
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        'STORAGE ' || CASE nullif(attstorage, typstorage)
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN'
            WHEN 'x' THEN 'EXTENDED'
        END
    ]) WITH ORDINALITY AS settings(setting, place)
    WHERE attrelid = relation AND attnum > 0 AND setting IS NOT NULL
    ORDER BY attnum, place
$$;
COMMENT ON FUNCTION _snowflake.column_settings IS 'internal: what ALTER COLUMN has SET on a relation';

CREATE FUNCTION _snowflake.view_column_steps(view_id regclass) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(format('ALTER %s ALTER COLUMN %I SET %s',
            _snowflake.object_name('pg_class', view_id), name, setting),
        CASE WHEN is_for_statistics THEN 'SHARE UPDATE EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END)
    FROM (
        SELECT attnum, attname, 'DEFAULT ' || pg_get_expr(adbin, adrelid), false
        FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = view_id
        UNION ALL
        SELECT * FROM _snowflake.column_settings(view_id)
    ) AS settings(number, name, setting, is_for_statistics)
    ORDER BY number
$$;
COMMENT ON FUNCTION _snowflake.view_column_steps IS
    'internal: restores the defaults and storage settings of a view''s columns';

CREATE FUNCTION _snowflake.view_steps(view_id regclass) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- A materialized view is created empty and given to its owner before it is filled, because its query and its index
    -- expressions must never run with the caller's rights.
    SELECT _snowflake.new_step(unnest(ARRAY[
        format('CREATE %s%s%s%s AS%s%s', view_name, ' USING ' || quote_ident(amname),
            ' WITH (' || nullif(concat_ws(', ', _snowflake.options_list(c.reloptions),
                _snowflake.options_list(toast.reloptions, 'toast.')), '') || ')',
            ' TABLESPACE ' || quote_ident(spcname), _snowflake.faithful(rtrim(pg_get_viewdef(view_id), ';')),
            CASE c.relkind WHEN 'm' THEN ' WITH NO DATA' END),
        format('ALTER %s OWNER TO %s', view_name, c.relowner::regrole)]), 'ACCESS EXCLUSIVE')
    FROM pg_class c
    LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
    LEFT JOIN pg_am am ON am.oid = c.relam
    LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace,
    _snowflake.object_name('pg_class', view_id) AS view_name
    WHERE c.oid = view_id
    UNION ALL SELECT _snowflake.new_step(_snowflake.revoke_defaults_sql(view_id), 'none')
    UNION ALL SELECT _snowflake.new_step(_snowflake.grants_sql(view_id), 'none')
    UNION ALL SELECT _snowflake.view_column_steps(view_id)
    UNION ALL
    SELECT _snowflake.new_step(_snowflake.faithful(sql), lock) FROM _snowflake.index_steps(
        ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = view_id))
    UNION ALL SELECT _snowflake.comment_steps('pg_class', view_id)
    UNION ALL SELECT _snowflake.comment_steps('pg_type', reltype) FROM pg_class WHERE oid = view_id
$$;
COMMENT ON FUNCTION _snowflake.view_steps IS 'internal: makes a view or a materialized view again';

CREATE FUNCTION _snowflake.definition_steps(catalog regclass, object_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.view_steps(object_id) WHERE catalog = 'pg_class'::regclass
    UNION ALL
    SELECT _snowflake.trigger_steps(object_id) WHERE catalog = 'pg_trigger'::regclass
    UNION ALL
    SELECT _snowflake.rule_steps(object_id) WHERE catalog = 'pg_rewrite'::regclass
    UNION ALL
    SELECT _snowflake.policy_steps(object_id) WHERE catalog = 'pg_policy'::regclass
    UNION ALL
    SELECT _snowflake.routine_steps(object_id) WHERE catalog = 'pg_proc'::regclass
$$;
COMMENT ON FUNCTION _snowflake.definition_steps IS
    'internal: makes a view, trigger, rule, policy or routine again';

-- The statements that make an object again, just as it is now.

CREATE FUNCTION _snowflake.object_name(catalog regclass, object_id oid, sub_id integer DEFAULT 0)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN sub_id <> 0 THEN 'COLUMN'
        WHEN type = 'table constraint' THEN 'CONSTRAINT'
        ELSE upper(type COLLATE "C")
    END || ' ' || identity
    FROM pg_identify_object(catalog, object_id, sub_id)
    -- pg_identify_object raises an internal error for a table that is no catalog of objects.
    -- PostgreSQL 14 has rows of type p that name no catalog.
    WHERE EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND deptype <> 'p')
$$;
COMMENT ON FUNCTION _snowflake.object_name IS 'internal: an object as DROP and COMMENT name it';

CREATE FUNCTION _snowflake.comments_sql(catalog regclass, object_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s IS %L',
        _snowflake.object_name(catalog, object_id, objsubid), description)
    FROM pg_description WHERE (classoid, objoid) = (catalog, object_id)
    UNION ALL
    SELECT format('SECURITY LABEL FOR %I ON %s IS %L',
        provider, _snowflake.object_name(catalog, object_id, objsubid), label)
    FROM pg_seclabel WHERE (classoid, objoid) = (catalog, object_id)
$$;
COMMENT ON FUNCTION _snowflake.comments_sql IS
    'internal: restores the comments and security labels of an object and its columns';

CREATE FUNCTION _snowflake.firing_sql(table_id regclass, kind text, object_name name, state "char")
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s %s %s %I', table_id,
        CASE state
            WHEN 'O' THEN 'ENABLE' WHEN 'D' THEN 'DISABLE'
            WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS'
        END, kind, object_name)
$$;
COMMENT ON FUNCTION _snowflake.firing_sql IS 'internal: sets when a trigger or a rule fires';

CREATE FUNCTION _snowflake.trigger_sql(trigger_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies AS (
        SELECT oid, tgrelid, tgname, tgenabled FROM pg_trigger WHERE oid = trigger_id
        UNION ALL
        SELECT t.oid, t.tgrelid, t.tgname, t.tgenabled
        FROM copies JOIN pg_trigger t ON t.tgparentid = copies.oid
    )
    SELECT pg_get_triggerdef(trigger_id)
    UNION ALL
    SELECT _snowflake.firing_sql(tgrelid, 'TRIGGER', tgname, tgenabled)
    FROM copies WHERE tgenabled <> 'O'
    UNION ALL
    SELECT _snowflake.comments_sql('pg_trigger', oid) FROM copies
$$;
COMMENT ON FUNCTION _snowflake.trigger_sql IS 'internal: makes a trigger again';

CREATE FUNCTION _snowflake.rule_sql(rule_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT rtrim(pg_get_ruledef(rule_id), ';')
    UNION ALL
    SELECT _snowflake.firing_sql(ev_class, 'RULE', rulename, ev_enabled)
    FROM pg_rewrite WHERE oid = rule_id AND ev_enabled <> 'O'
    UNION ALL
    SELECT _snowflake.comments_sql('pg_rewrite', rule_id)
$$;
COMMENT ON FUNCTION _snowflake.rule_sql IS 'internal: makes a rule again';

CREATE FUNCTION _snowflake.role_name(role_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT CASE role_id WHEN 0 THEN 'PUBLIC' ELSE role_id::regrole::text END $$;
COMMENT ON FUNCTION _snowflake.role_name IS 'internal: a role as GRANT names it';

CREATE FUNCTION _snowflake.policy_sql(policy_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass,
        CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
        CASE polcmd
            WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
            WHEN 'd' THEN 'DELETE' WHEN '*' THEN 'ALL'
        END,
        (SELECT string_agg(_snowflake.role_name(r), ', ') FROM unnest(polroles) r),
        ' USING (' || pg_get_expr(polqual, polrelid) || ')',
        ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
    FROM pg_policy WHERE oid = policy_id
    UNION ALL
    SELECT _snowflake.comments_sql('pg_policy', policy_id)
$$;
COMMENT ON FUNCTION _snowflake.policy_sql IS 'internal: makes a row security policy again';

CREATE FUNCTION _snowflake.can_become(member name, role_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_has_role(member, role_id,
        CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
$$;
COMMENT ON FUNCTION _snowflake.can_become IS 'internal: whether a role may SET ROLE to another';

CREATE FUNCTION _snowflake.grants(view_id regclass)
    RETURNS TABLE (statement text, grantor regrole, as_grantor boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- In the order of the list, where a grant option precedes the grants made with it.
    SELECT format('GRANT %s ON %s TO %s%s', string_agg(privilege_type || columns, ', '), view_id,
            _snowflake.role_name(grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),
        nullif(a.grantor, relowner)::regrole,
        a.grantor <> relowner AND _snowflake.can_become(session_user, a.grantor)
            AND has_schema_privilege(a.grantor, relnamespace, 'USAGE')
            -- SET ROLE is forbidden inside a function that runs as its definer.
            AND current_user = coalesce(nullif(current_setting('role'), 'none'), session_user)
    FROM pg_class c,
        LATERAL (
            SELECT 0, '', coalesce(relacl, acldefault('r', relowner))
            UNION ALL
            SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = c.oid
        ) AS lists(number, columns, list),
        unnest(list) WITH ORDINALITY AS items(item, place),
        aclexplode(ARRAY[item]) a
    WHERE c.oid = view_id
    GROUP BY number, place, a.grantor, grantee, is_grantable, relowner, relnamespace
    ORDER BY number, place, is_grantable
$$;
COMMENT ON FUNCTION _snowflake.grants IS
    'internal: the grants on a view and its columns, with the grantor where that is not the owner';

CREATE FUNCTION _snowflake.grants_sql(view_id regclass) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    given record;
BEGIN
    -- The caller's default privileges apply to the new view, and must not open it to anyone.
    RETURN QUERY
    SELECT format('REVOKE ALL ON %s FROM %s', view_id,
        string_agg(DISTINCT _snowflake.role_name(holder), ', '))
    FROM pg_class c, LATERAL (
        SELECT relowner
        UNION
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
            AND defaclnamespace IN (0, relnamespace)
    ) AS holders(holder)
    WHERE c.oid = view_id;

    FOR given IN SELECT * FROM _snowflake.grants(view_id) LOOP
        IF given.as_grantor THEN
            -- So that revoking the grantor's option still takes this grant with it.
            RETURN NEXT format('SET LOCAL ROLE %s', given.grantor);
            RETURN NEXT given.statement;
            RETURN NEXT format('SET LOCAL ROLE %L', current_setting('role'));
        ELSE
            RETURN NEXT given.statement;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.grants_sql IS 'internal: gives a new view the old one''s grants';

CREATE FUNCTION _snowflake.options_list(options text[], prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ')
    FROM pg_options_to_table(options)
$$;
COMMENT ON FUNCTION _snowflake.options_list IS 'internal: stored options as WITH (...) takes them';

CREATE FUNCTION _snowflake.view_columns_sql(view_id regclass) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER %s ALTER COLUMN %I SET %s',
        _snowflake.object_name('pg_class', view_id), attname, setting)
    FROM pg_attribute
    JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
    unnest(ARRAY[
        'DEFAULT ' || pg_get_expr(adbin, adrelid),
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Only the options that a user can set: some releases keep their own among them.
        '(' || _snowflake.options_list(
            ARRAY(SELECT o FROM unnest(attoptions) o WHERE starts_with(o, 'n_distinct'))) || ')',
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        'STORAGE ' || CASE nullif(attstorage, typstorage)
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN'
            WHEN 'x' THEN 'EXTENDED'
        END
    ]) AS setting
    WHERE attrelid = view_id AND attnum > 0 AND setting IS NOT NULL
    ORDER BY attnum
$$;
COMMENT ON FUNCTION _snowflake.view_columns_sql IS
    'internal: restores the defaults and storage settings of a view''s columns';

CREATE FUNCTION _snowflake.indexes_sql(view_id regclass) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace,
    unnest(ARRAY[
        pg_get_indexdef(indexrelid),
        format('ALTER INDEX %s SET TABLESPACE ', indexrelid::regclass) || quote_ident(spcname),
        CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', view_id, relname) END
    ] || ARRAY(SELECT _snowflake.comments_sql('pg_class', indexrelid)))
        WITH ORDINALITY AS statements(statement, place)
    WHERE indrelid = view_id AND statement IS NOT NULL
    ORDER BY indexrelid, place
$$;
COMMENT ON FUNCTION _snowflake.indexes_sql IS
    'internal: makes a materialized view''s indexes again';

CREATE FUNCTION _snowflake.view_sql(view_id regclass) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- A materialized view starts empty and goes to its owner first: its query and its index
    -- expressions must never run with the caller's rights.
    SELECT unnest(ARRAY[
        format('CREATE %s%s%s%s AS%s%s', view_name, ' USING ' || quote_ident(amname),
            ' WITH (' || nullif(concat_ws(', ', _snowflake.options_list(c.reloptions),
                _snowflake.options_list(toast.reloptions, 'toast.')), '') || ')',
            ' TABLESPACE ' || quote_ident(spcname), rtrim(pg_get_viewdef(view_id), ';'),
            CASE c.relkind WHEN 'm' THEN ' WITH NO DATA' END),
        format('ALTER %s OWNER TO %s', view_name, c.relowner::regrole)])
    FROM pg_class c
    LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
    LEFT JOIN pg_am am ON am.oid = c.relam
    LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace,
    _snowflake.object_name('pg_class', view_id) AS view_name
    WHERE c.oid = view_id
    UNION ALL SELECT _snowflake.grants_sql(view_id)
    UNION ALL SELECT _snowflake.view_columns_sql(view_id)
    UNION ALL SELECT _snowflake.indexes_sql(view_id)
    UNION ALL SELECT _snowflake.comments_sql('pg_class', view_id)
$$;
COMMENT ON FUNCTION _snowflake.view_sql IS 'internal: makes a view or a materialized view again';

-- The settings make constants print so that they read back exactly.
CREATE FUNCTION _snowflake.definition_sql(catalog regclass, object_id oid) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.view_sql(object_id) WHERE catalog = 'pg_class'::regclass
    UNION ALL
    SELECT _snowflake.trigger_sql(object_id) WHERE catalog = 'pg_trigger'::regclass
    UNION ALL
    SELECT _snowflake.rule_sql(object_id) WHERE catalog = 'pg_rewrite'::regclass
    UNION ALL
    SELECT _snowflake.policy_sql(object_id) WHERE catalog = 'pg_policy'::regclass
$$;
COMMENT ON FUNCTION _snowflake.definition_sql IS
    'internal: makes a view, trigger, rule or policy again';

-- FORCE ROW LEVEL SECURITY hides rows from a table's owner too, even while PostgreSQL checks a
-- foreign key. The owner may lift it, and under an exclusive lock nobody else sees that.
CREATE FUNCTION _snowflake.row_security_sql(tables regclass[])
    RETURNS TABLE (table_id regclass, lift text, restore text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid::regclass,
        format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', oid::regclass),
        format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', oid::regclass)
    FROM pg_class
    WHERE oid = ANY (tables) AND pg_has_role(relowner, 'USAGE') AND row_security_active(oid)
    ORDER BY oid
$$;
COMMENT ON FUNCTION _snowflake.row_security_sql IS
    'internal: lifts and restores the row security that binds the caller on its own tables';

-- The steps that make a trigger, a rule, a policy or a routine again, just as it is now.

CREATE FUNCTION _snowflake.comments_sql(
    catalog regclass, object_id oid, only_column smallint DEFAULT NULL
) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s IS %L',
        _snowflake.object_name(catalog, object_id, objsubid), description)
    FROM pg_description
    WHERE (classoid, objoid) = (catalog, object_id) AND objsubid = coalesce(only_column, objsubid)
    UNION ALL
    SELECT format('SECURITY LABEL FOR %I ON %s IS %L',
        provider, _snowflake.object_name(catalog, object_id, objsubid), label)
    FROM pg_seclabel
    WHERE (classoid, objoid) = (catalog, object_id) AND objsubid = coalesce(only_column, objsubid)
$$;
COMMENT ON FUNCTION _snowflake.comments_sql IS
    'internal: restores the comments and security labels of an object and its columns';

CREATE FUNCTION _snowflake.comment_steps(catalog regclass, object_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'SHARE UPDATE EXCLUSIVE')
    FROM _snowflake.comments_sql(catalog, object_id) AS statement
$$;
COMMENT ON FUNCTION _snowflake.comment_steps IS 'internal: comments_sql as steps';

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

CREATE FUNCTION _snowflake.trigger_steps(trigger_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies AS (
        SELECT oid, tgrelid, tgname, tgenabled FROM pg_trigger WHERE oid = trigger_id
        UNION ALL
        SELECT t.oid, t.tgrelid, t.tgname, t.tgenabled
        FROM copies
        JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON (t.tgrelid, t.tgparentid) = (inhrelid, copies.oid)
    )
    SELECT _snowflake.new_step(_snowflake.faithful(pg_get_triggerdef(trigger_id)), 'SHARE ROW EXCLUSIVE')
    UNION ALL
    SELECT _snowflake.new_step(
        _snowflake.firing_sql(tgrelid, 'TRIGGER', tgname, tgenabled), 'SHARE ROW EXCLUSIVE')
    FROM copies WHERE tgenabled <> 'O'
    UNION ALL
    SELECT _snowflake.comment_steps('pg_trigger', oid) FROM copies
$$;
COMMENT ON FUNCTION _snowflake.trigger_steps IS 'internal: makes a trigger again';

CREATE FUNCTION _snowflake.rule_steps(rule_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(_snowflake.faithful(rtrim(pg_get_ruledef(rule_id), ';')), 'ACCESS EXCLUSIVE')
    UNION ALL
    SELECT _snowflake.new_step(
        _snowflake.firing_sql(ev_class, 'RULE', rulename, ev_enabled), 'ACCESS EXCLUSIVE')
    FROM pg_rewrite WHERE oid = rule_id AND ev_enabled <> 'O'
    UNION ALL
    SELECT _snowflake.comment_steps('pg_rewrite', rule_id)
$$;
COMMENT ON FUNCTION _snowflake.rule_steps IS 'internal: makes a rule again';

CREATE FUNCTION _snowflake.policy_steps(policy_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass,
            CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
            CASE polcmd
                WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                WHEN 'd' THEN 'DELETE' WHEN '*' THEN 'ALL'
            END,
            (SELECT string_agg(_snowflake.role_name(r), ', ') FROM unnest(polroles) r),
            ' USING (' || _snowflake.faithful(pg_get_expr(polqual, polrelid)) || ')',
            ' WITH CHECK (' || _snowflake.faithful(pg_get_expr(polwithcheck, polrelid)) || ')'),
        'ACCESS EXCLUSIVE')
    FROM pg_policy WHERE oid = policy_id
    UNION ALL
    SELECT _snowflake.comment_steps('pg_policy', policy_id)
$$;
COMMENT ON FUNCTION _snowflake.policy_steps IS 'internal: makes a row security policy again';

CREATE FUNCTION _snowflake.routine_steps(routine_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'none')
    FROM pg_proc p, _snowflake.object_name('pg_proc', routine_id) AS routine, LATERAL (
        VALUES (CASE WHEN prosqlbody IS NULL THEN pg_get_functiondef(p.oid)
                ELSE _snowflake.faithful(pg_get_functiondef(p.oid)) END),
            (format('ALTER %s OWNER TO %s', routine, proowner::regrole))
        UNION ALL
        -- Revoke all and then repeat the old grants, since default privileges may give the new routine extra ones.
        SELECT format('REVOKE ALL ON %s FROM PUBLIC, %s', routine,
            string_agg(DISTINCT _snowflake.role_name(holder), ', '))
        FROM (
            SELECT proowner
            UNION
            SELECT grantee FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclobjtype = 'f'
        ) AS holders(holder)
        UNION ALL
        SELECT format('GRANT EXECUTE ON %s TO %s%s', routine, _snowflake.role_name(grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM aclexplode(coalesce(proacl, acldefault('f', proowner)))
        UNION ALL
        SELECT _snowflake.comments_sql('pg_proc', routine_id)
    ) AS statements(statement)
    WHERE p.oid = routine_id
$$;
COMMENT ON FUNCTION _snowflake.routine_steps IS 'internal: makes a function or a procedure again';

-- FORCE ROW LEVEL SECURITY hides rows from a table's owner too, even while PostgreSQL validates a foreign key. The
-- owner may turn FORCE off for the duration, and the exclusive lock keeps other sessions from noticing.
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

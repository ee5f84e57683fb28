-- Names of objects and roles, as statements spell them.

CREATE FUNCTION _snowflake.object_name(catalog regclass, object_id oid, sub_id integer DEFAULT 0)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN sub_id <> 0 THEN 'COLUMN'
        WHEN type = 'table constraint' THEN 'CONSTRAINT'
        WHEN type = 'statistics object' THEN 'STATISTICS'
        ELSE upper(type COLLATE "C")
    END || ' ' || identity
    FROM pg_identify_object(catalog, object_id, sub_id)
    -- pg_identify_object raises an internal error unless `catalog` is a catalog of objects, so check that pg_depend
    -- names it as one. Rows of deptype p, which only PostgreSQL 14 has, name no catalog.
    WHERE EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND deptype <> 'p')
$$;
COMMENT ON FUNCTION _snowflake.object_name IS 'internal: an object as DROP and COMMENT name it';

CREATE FUNCTION _snowflake.role_name(role_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT CASE role_id WHEN 0 THEN 'PUBLIC' ELSE role_id::regrole::text END $$;
COMMENT ON FUNCTION _snowflake.role_name IS 'internal: a role as GRANT names it';

CREATE FUNCTION _snowflake.can_become(member name, role_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_has_role(member, role_id,
        CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
$$;
COMMENT ON FUNCTION _snowflake.can_become IS 'internal: whether a role may SET ROLE to another';

CREATE FUNCTION _snowflake.free_name(beside regclass, ending text, before_number text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text;
    schema regnamespace;
    suffix text := ending;
    attempt integer := 1;
BEGIN
    SELECT relname, relnamespace INTO stem, schema FROM pg_class WHERE oid = beside;
    LOOP
        -- PostgreSQL would cut a long name at its end, and so lose the suffix. Shorten the table's name instead.
        WHILE stem <> ''
            AND octet_length(stem || suffix) > current_setting('max_identifier_length')::integer
        LOOP
            stem := left(stem, -1);
        END LOOP;
        EXIT WHEN to_regclass(format('%s.%I', schema, stem || suffix)) IS NULL;
        attempt := attempt + 1;
        suffix := ending || before_number || attempt;
    END LOOP;
    RETURN format('%s.%I', schema, stem || suffix);
END
$$;
COMMENT ON FUNCTION _snowflake.free_name IS
    'internal: a table''s qualified name with an ending, numbered if that is taken';

CREATE FUNCTION _snowflake.is_migration_table(relation_name name) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN relation_name ~ '^snowflake_(copy|log|map)_[0-9a-f]{8}$';
COMMENT ON FUNCTION _snowflake.is_migration_table IS
    'internal: whether an online migration made a table of this name for its own use';

CREATE FUNCTION _snowflake.some_names(relations regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT _snowflake.some_of(ARRAY(SELECT id::text FROM unnest(relations) AS listed(id) ORDER BY listed.id)) $$;
COMMENT ON FUNCTION _snowflake.some_names IS 'internal: some_of, for relations';

-- Lists all functions and operators. It has no SET clause, so that the planner can inline it and use an index on names.
CREATE FUNCTION _snowflake.callables()
    RETURNS TABLE (catalog oid, id oid, name name, home oid, owner oid, arguments oid[])
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT tableoid, oid, proname, pronamespace, proowner, proargtypes::oid[] FROM pg_proc
    UNION ALL
    SELECT tableoid, oid, oprname, oprnamespace, oprowner, ARRAY[oprleft, oprright] FROM pg_operator;
END;
COMMENT ON FUNCTION _snowflake.callables IS 'internal: all functions and operators, which can be overloaded';

-- Closing an object to every role but its owner. The privileges.sql files of both editions use this.

-- ALTER DEFAULT PRIVILEGES may grant an application's role every right on new objects. With such rights on this
-- extension's objects, the role could set a sequence back and repeat IDs, or create an overload of a helper.
CREATE PROCEDURE _snowflake.keep_to_owner(kind text, object text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    grantee regrole;
BEGIN
    EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC', kind, object);
    FOR grantee IN
        SELECT a.grantee
        FROM aclexplode(CASE kind
            WHEN 'FUNCTION' THEN (SELECT proacl FROM pg_proc WHERE oid = to_regprocedure(object))
            WHEN 'SCHEMA' THEN (SELECT nspacl FROM pg_namespace WHERE oid = to_regnamespace(object))
            ELSE (SELECT relacl FROM pg_class WHERE oid = to_regclass(object))
        END) a
        WHERE a.grantee NOT IN (0, a.grantor)
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', kind, object, grantee);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.keep_to_owner IS
    'internal: takes all rights on an object from every role but its owner';

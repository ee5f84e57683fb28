-- Closing an object to every role but its owner, in both editions. ALTER DEFAULT PRIVILEGES may grant a role every
-- right on new objects, with which it could set our sequences back and repeat IDs, or overload a helper.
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

-- The rights that must hold whatever the installer's default privileges are.

-- Nobody would think to grant functions that they never call.
CREATE PROCEDURE _snowflake.open_helpers()
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    helper regprocedure;
BEGIN
    FOR helper IN
        SELECT p.oid
        FROM pg_proc p
        JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid
        WHERE e.extname = 'snowflake_id' AND NOT starts_with(p.proname, 'snowflake_')
    LOOP
        EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', helper);
    END LOOP;
END
$$;

-- A blanket default for an application must not let it repeat IDs, or overload a helper.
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
        WHERE a.grantee <> a.grantor
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', kind, object, grantee);
    END LOOP;
END
$$;

CALL _snowflake.open_helpers();

-- Install only: an update keeps what the administrator has granted since.
CALL _snowflake.keep_to_owner('SCHEMA', '_snowflake');
-- Install only.
CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
-- Install only.
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_clock(boolean)');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');

DROP PROCEDURE _snowflake.open_helpers, _snowflake.keep_to_owner;

GRANT EXECUTE ON FUNCTION
    snowflake_nextval(), snowflake_nextval(snowflake_layout), snowflake_lastval(),
    snowflake_daily_nextval(text)
TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    snowflake_id(), snowflake_id(snowflake_layout),
    snowflake_serial(), snowflake_serial(snowflake_layout)
TO PUBLIC;
-- lastval() asks for this right, which does not allow drawing from the sequence.
GRANT SELECT ON SEQUENCE _snowflake.lastval TO PUBLIC;
GRANT USAGE ON SCHEMA _snowflake TO PUBLIC;
GRANT SELECT ON snowflake_status TO PUBLIC;
-- So that any role can dump the database.
GRANT SELECT ON SEQUENCE snowflake_reservation TO PUBLIC;

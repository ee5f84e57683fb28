-- The rights on internal objects. Each installation and update sets them anew, overriding default privileges.

-- Everybody may execute the internal routines, which is safe because they run with the caller's rights. If default
-- privileges withheld that, an administrator would grant the snowflake_* routines but not know of the internal ones.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid
        FROM pg_proc p
        JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid
        WHERE e.extname = 'snowflake_id' AND NOT starts_with(p.proname, 'snowflake_')
    LOOP
        EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', routine);
    END LOOP;
END
$$;

-- Whoever owns the database may restore its dump.
CALL _snowflake.keep_to_owner('TABLE', '_snowflake.restored');
CALL _snowflake.keep_to_owner('FUNCTION', '_snowflake.raise_reservation(bigint)');
GRANT SELECT ON _snowflake.restored TO PUBLIC;
GRANT INSERT ON _snowflake.restored TO pg_database_owner;
GRANT EXECUTE ON FUNCTION _snowflake.raise_reservation(bigint) TO pg_database_owner;

SELECT _snowflake.grant_migration_rights();

-- lastval() needs SELECT on the sequence. That right does not allow nextval or setval.
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
GRANT SELECT ON SEQUENCE _snowflake.lastval TO PUBLIC;

CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.reservation_copy');
GRANT SELECT ON SEQUENCE _snowflake.reservation_copy TO PUBLIC;

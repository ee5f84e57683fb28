-- The rights on internal objects. Each load sets them, whatever the default privileges are and
-- whatever was granted since.

-- Nobody would think to grant functions that they never call.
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

-- lastval() asks for SELECT, which does not allow drawing from the sequence.
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
GRANT SELECT ON SEQUENCE _snowflake.lastval TO PUBLIC;

-- Any role can dump the database.
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.reservation_copy');
GRANT SELECT ON SEQUENCE _snowflake.reservation_copy TO PUBLIC;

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

CALL _snowflake.open_helpers();

-- Whoever owns the database may restore its dump.
CALL _snowflake.keep_to_owner('TABLE', '_snowflake.restored');
CALL _snowflake.keep_to_owner('FUNCTION', '_snowflake.raise_reservation(bigint)');
GRANT SELECT ON _snowflake.restored TO PUBLIC;
GRANT INSERT ON _snowflake.restored TO pg_database_owner;
GRANT EXECUTE ON FUNCTION _snowflake.raise_reservation(bigint) TO pg_database_owner;

-- Install only: an update keeps what the administrator has granted since.
CALL _snowflake.keep_to_owner('SCHEMA', '_snowflake');
-- Install only.
CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
-- Install only.
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_clock(boolean)');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_store()');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_worker_id()');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.reservation_copy');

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
GRANT SELECT ON SEQUENCE _snowflake.reservation_copy TO PUBLIC;

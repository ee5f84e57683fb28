-- The part of the update from 1.0.0 that cannot be generated.

-- A process that has loaded the old library keeps it. PostgreSQL would only name a missing symbol.
DO $$
BEGIN
    CREATE FUNCTION _snowflake.new_library() RETURNS timestamptz
        AS 'MODULE_PATHNAME', 'trusted_time_wrapper' LANGUAGE c;
    DROP FUNCTION _snowflake.new_library();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this connection still runs the library of snowflake_id 1.0.0',
        DETAIL = 'The update needs the new library, and a process never loads a library twice.',
        HINT = 'Run the update in a new connection. If shared_preload_libraries has snowflake_id, '
            'restart the server first.';
END
$$;

-- The helpers of 1.0.0 hold no data, and the rest of this script makes today's. There is no
-- CASCADE, so an object of the user's that depends on one stops the update instead of vanishing.
DO $$
DECLARE
    helpers record;
    path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
BEGIN
    -- This runs as a superuser, and other roles may have put operators into the extension's schema.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    FOR helpers IN
        SELECT CASE WHEN object.type = 'type' THEN 'TYPE' ELSE 'ROUTINE' END AS kind,
            pg_catalog.string_agg(object.identity, ', ') AS names
        FROM pg_catalog.pg_extension e
        JOIN pg_catalog.pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid,
            pg_catalog.pg_identify_object(d.classid, d.objid, 0) object
        WHERE e.extname = 'snowflake_id' AND d.deptype = 'e' AND object.schema = '_snowflake'
            AND object.type IN ('function', 'procedure', 'type') AND object.identity NOT LIKE '%[]'
        GROUP BY 1
        ORDER BY 1
    LOOP
        EXECUTE pg_catalog.format('DROP %s %s', helpers.kind, helpers.names);
    END LOOP;

    -- Dumps now carry the reservation in _snowflake.restored. The only command that takes the
    -- sequence out of them, dropping it from the extension, would also take its grants out.
    UPDATE pg_catalog.pg_extension SET extconfig = NULL, extcondition = NULL
    WHERE extname = 'snowflake_id';
    PERFORM pg_catalog.set_config('search_path', path, true);
END
$$;

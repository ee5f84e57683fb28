-- Stops an update in a connection that still runs the old library. A process keeps the library that it first loaded,
-- and the new SQL functions need the new library. Without this check, the error would only name a missing symbol.

DO $$
BEGIN
    CREATE FUNCTION _snowflake.library_version() RETURNS text
        AS 'MODULE_PATHNAME', 'library_version_wrapper' LANGUAGE c;
    IF _snowflake.library_version() <> '@version@' THEN
        RAISE undefined_function;
    END IF;
    DROP FUNCTION _snowflake.library_version();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this connection does not run the library of snowflake_id @version@',
        DETAIL = 'The update needs that library, and a process never loads a library twice.',
        HINT = 'Run the update in a new connection. If shared_preload_libraries has snowflake_id, '
            'restart the server first.';
END
$$;

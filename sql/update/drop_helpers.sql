-- Drops the helpers of whichever release is installed: all routines and types in _snowflake, except those in `lasting`,
-- which scripts/sql.sh fills with the names that this release's "once" and "replace" files create. There is no CASCADE,
-- so a user's object that depends on a helper stops the update instead of vanishing.

DO $$
DECLARE
    lasting CONSTANT name[] := '{@lasting@}';
    extension CONSTANT oid := (SELECT oid FROM pg_extension WHERE extname = 'snowflake_id');
    statement text;
BEGIN
    FOR statement IN
        SELECT format('DROP %s %s', kind, string_agg((pg_identify_object(class, id, 0)).identity, ', '))
        FROM (
            SELECT 'ROUTINE', tableoid, oid, proname, pronamespace FROM pg_proc
            UNION ALL
            SELECT 'TYPE', t.tableoid, t.oid, typname, typnamespace
            FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
            WHERE typarray <> 0 AND coalesce(relkind, 'c') = 'c'
        ) AS objects (kind, class, id, name, schema)
        WHERE schema = '_snowflake'::regnamespace AND name <> ALL (lasting)
            AND (extension IS NULL OR EXISTS (
                SELECT FROM pg_depend
                WHERE (classid, objid, refobjid, deptype) = (class, id, extension, 'e')))
        GROUP BY kind
        ORDER BY kind
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

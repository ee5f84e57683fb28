-- The part of the update from 1.0.0 that cannot be generated.

-- The helpers of 1.0.0 hold no data, and the rest of this script makes today's. There is no
-- CASCADE, so an object of the user's that depends on one stops the update instead of vanishing.
DO $$
DECLARE
    helpers record;
BEGIN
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
END
$$;

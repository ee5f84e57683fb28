-- Blockers for tables whose rows may lie outside ordinary heap pages, where a migration would miss them.

CREATE FUNCTION _snowflake.distributed(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY
        SELECT 'blocker', format('%s is distributed by Citus. Call undistribute_table on it first, '
            'and distribute it again afterwards.', logicalrelid)
        FROM pg_catalog.pg_dist_partition WHERE logicalrelid = ANY (relations);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.distributed IS 'internal: the tables that Citus manages';

-- Any role could create views with the names of TimescaleDB's, so they are read only if that extension is installed.
CREATE FUNCTION _snowflake.hypertables() RETURNS TABLE (table_id regclass, is_compressed boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'timescaledb') THEN
        RETURN QUERY
        SELECT c.oid::regclass, (hypertable_schema, hypertable_name) IN (
            SELECT chunk.hypertable_schema, chunk.hypertable_name
            FROM timescaledb_information.chunks chunk WHERE chunk.is_compressed)
        FROM timescaledb_information.hypertables
        JOIN pg_namespace n ON nspname = hypertable_schema
        JOIN pg_class c ON (relnamespace, relname) = (n.oid, hypertable_name);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.hypertables IS
    'internal: TimescaleDB''s tables, and whether each has a compressed chunk';

-- Reports tables in which a migration could miss rows. Re-keying and the online path (`walks_pages`) read page by page,
-- and so see only the rows of a heap. An offline adoption uses ALTER TABLE, which works with every access method, and
-- which TimescaleDB passes on to its chunks unless a chunk is compressed.
CREATE FUNCTION _snowflake.storage_blockers(tables regclass[], walks_pages boolean)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH hypertables AS MATERIALIZED (
        SELECT * FROM _snowflake.hypertables()
    ), reasons(table_id, why, advice) AS (
        SELECT oid, 'is a foreign table', 'Detach it first' FROM pg_class
        WHERE oid = ANY (tables) AND relkind = 'f'
        UNION ALL
        SELECT c.oid, format('has the access method %I', amname), 'Make it a heap table first'
        FROM pg_class c JOIN pg_am am ON am.oid = relam
        WHERE c.oid = ANY (tables) AND relkind = 'r' AND walks_pages
            AND amhandler <> 'heap_tableam_handler'::regproc
        UNION ALL
        SELECT table_id, 'is a TimescaleDB hypertable', CASE WHEN walks_pages
            THEN 'Copy them to an ordinary table first' ELSE 'Decompress its chunks first' END
        FROM hypertables WHERE table_id = ANY (tables) AND (walks_pages OR is_compressed)
        UNION
        -- If a child table or its schema belongs to an extension, assume that the extension manages the parent's rows.
        SELECT inhparent, format('has children that extension %I keeps', extname),
            'Copy them to an ordinary table first'
        FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
        JOIN pg_class parent ON parent.oid = inhparent
        CROSS JOIN LATERAL (
            VALUES (child.tableoid, child.oid),
                ('pg_namespace'::regclass, nullif(child.relnamespace, parent.relnamespace))
        ) AS member(catalog, id)
        JOIN pg_depend ON (classid, objid, deptype) = (catalog, id, 'e')
        JOIN pg_extension e ON e.oid = refobjid
        WHERE inhrelid = ANY (tables) AND inhparent NOT IN (SELECT table_id FROM hypertables)
    )
    SELECT 'blocker', format('%s %s, so some of its rows might be missed. %s.',
        table_id::regclass, why, advice)
    FROM reasons
$$;
COMMENT ON FUNCTION _snowflake.storage_blockers IS
    'internal: the tables in which a change might not reach every row';

-- How a database notices that it may be a copy. It notes where it is when it gets its worker ID. A copy
-- of its files inherits that note and finds itself elsewhere, and a restored dump has no note.

-- It runs as the owner so that every role sees the same. A branch on Neon differs only in its setting.
CREATE FUNCTION _snowflake.place(OUT cluster bigint, OUT database oid, OUT server text)
    LANGUAGE plpgsql PARALLEL RESTRICTED SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF has_function_privilege('pg_control_system()', 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
    END IF;
    SELECT oid INTO database FROM pg_database WHERE datname = current_database();
    -- The name of a WAL file starts with the timeline, which a promotion or a recovery changes.
    server := concat_ws(' ', left(pg_walfile_name(pg_current_wal_lsn()), 8), current_setting('port'),
        current_setting('cluster_name'), nullif(current_setting('neon.timeline_id', true), ''));
END
$$;
COMMENT ON FUNCTION _snowflake.place() IS 'internal: all that tells this primary''s database from a copy';

CREATE FUNCTION _snowflake.origin_to_keep() RETURNS TABLE (cluster bigint, database oid, server text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('snowflake_portable.is_origin', true) = 'on' THEN
        RETURN QUERY SELECT * FROM _snowflake.place();
    ELSE
        -- A script that refreshes every view changes nothing. A restore finds no row.
        RETURN QUERY SELECT * FROM _snowflake.origin;
    END IF;
    IF NOT EXISTS (SELECT FROM _snowflake.origin) THEN
        PERFORM _snowflake.set_rights();
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.origin_to_keep() IS
    'internal: the row of _snowflake.origin; after a restore it also sets the rights';

CREATE FUNCTION _snowflake.noted_origin(OUT cluster bigint, OUT database oid, OUT server text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (SELECT relispopulated FROM pg_class WHERE oid = '_snowflake.origin'::regclass) THEN
        SELECT * INTO cluster, database, server FROM _snowflake.origin;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.noted_origin() IS 'internal: the note, or NULLs if there is none';

CREATE FUNCTION _snowflake.is_only_a_schema() RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF _snowflake.identity() IS NULL OR pg_sequence_last_value('_snowflake.latest_slot') IS NOT NULL THEN
        RETURN false;
    END IF;
    RETURN (_snowflake.noted_origin()).database IS NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.is_only_a_schema() IS
    'internal: whether the worker ID came by a dump that has none of the generator''s state';

CREATE FUNCTION _snowflake.distance_from_origin() RETURNS text
    LANGUAGE plpgsql PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    here CONSTANT record := _snowflake.place();
    noted CONSTANT record := _snowflake.noted_origin();
BEGIN
    RETURN CASE
        WHEN noted.database IS NULL THEN 'before the database was restored from a dump'
        WHEN noted.cluster <> here.cluster THEN 'in another cluster'
        WHEN noted.database <> here.database THEN 'in another database'
        WHEN noted.server <> here.server THEN 'before the server was copied, promoted or restored'
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.distance_from_origin() IS
    'internal: where else the worker ID was in use, or NULL';

-- The refresh waits for transactions that have read snowflake_status, so it is skipped when it can be.
CREATE FUNCTION _snowflake.note_origin() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
BEGIN
    IF _snowflake.distance_from_origin() IS NOT NULL THEN
        PERFORM set_config('snowflake_portable.is_origin', 'on', true);
        REFRESH MATERIALIZED VIEW _snowflake.origin;
        PERFORM set_config('snowflake_portable.is_origin', '', true);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.note_origin() IS 'internal: makes this the place that the note is about';

-- How a database notices that it may be a copy. When it gets its worker ID, it notes its "place" (cluster, database and
-- server) in _snowflake.origin. A copy of its files has that note but another place, and a restored dump has no note.

-- Identifies the cluster, database and server that this runs in. It is SECURITY DEFINER so that all callers get the
-- same answer. neon.timeline_id is included because nothing else tells a branch on Neon from its parent.
CREATE FUNCTION _snowflake.place(OUT cluster bigint, OUT database oid, OUT server text)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Managed services refuse some of these calls, and their error codes vary, so every error is caught.
    BEGIN
        cluster := (pg_control_system()).system_identifier;
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;
    BEGIN
        -- The name of a WAL file starts with the timeline, which a promotion or a recovery changes.
        server := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;
    SELECT oid INTO database FROM pg_database WHERE datname = current_database();
    server := concat_ws(' ', server, current_setting('port'), current_setting('cluster_name'),
        nullif(current_setting('neon.timeline_id', true), ''));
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
        -- A restore or a user is refreshing the view, and not note_origin, so keep its row as it is. After a restore it
        -- has no row, which makes the IF below set the rights.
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

-- Whether the materialized view has been refreshed. It is marked IMMUTABLE so that it runs when its caller is planned,
-- and not for each ID. The view is an argument so that the plan depends on it, and a refresh makes callers plan again.
CREATE FUNCTION _snowflake.is_refreshed(origin regclass) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT relispopulated FROM pg_class WHERE oid = origin);
COMMENT ON FUNCTION _snowflake.is_refreshed(regclass) IS
    'internal: false after a restore that left out its last step, and so has not set the rights';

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
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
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

-- Says why another role may have written the generator's state, or gives NULLs. No ID is drawn while there is a reason.
CREATE FUNCTION _snowflake.doubt(clock bigint, OUT reason text, OUT hint text)
    LANGUAGE plpgsql PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF _snowflake.is_offer_unvouched(clock) THEN
        reason := format('snowflake_reservation was set to %s, far ahead of the clock', _snowflake.offered_ms());
        hint := 'As the owner, call snowflake_accept_clock(rewind => true) to discard the value. If IDs '
            'with such dates exist, call snowflake_accept_clock() to go on above them.';
    ELSIF NOT _snowflake.is_refreshed('_snowflake.origin')
        AND _snowflake.others_may_write('_snowflake.latest_slot')
    THEN
        reason := 'a restore has left the generator''s state open to other roles';
        hint := 'As the owner, see that lead in snowflake_status is not far ahead. Then call '
            'snowflake_configure or snowflake_accept_worker_id, which take those rights back.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.doubt(bigint) IS 'internal: why calls distrust the state, or NULLs';

-- Records where the database is now. A correct note is kept, because REFRESH waits for readers of snowflake_status.
CREATE FUNCTION _snowflake.note_origin() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
BEGIN
    IF _snowflake.distance_from_origin() IS NULL THEN
        RETURN;
    END IF;
    PERFORM _snowflake.set_rights();
    BEGIN
        PERFORM set_config('snowflake_portable.is_origin', 'on', true);
        REFRESH MATERIALIZED VIEW _snowflake.origin;
        PERFORM set_config('snowflake_portable.is_origin', '', true);
    EXCEPTION WHEN lock_not_available THEN
        -- Only warn. An error would let any reader of snowflake_status keep a copy from getting its own worker ID.
        RAISE WARNING lock_not_available USING
            MESSAGE = 'snowflake_status will still say that this database may be a copy',
            DETAIL = 'A transaction that has read that view was still open after 5 seconds.',
            HINT = 'Call snowflake_accept_worker_id() once it has ended.';
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.note_origin() IS 'internal: makes this the place that the note is about';

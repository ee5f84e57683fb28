-- The portable edition of snowflake_id @version@, for PostgreSQL 14 to 18. See docs/portable.md.
-- It is one statement, so any client can run it, and it loads whole or not at all. The first load goes into the first
-- schema of search_path. A later one upgrades that in place.
DO $portable$
DECLARE
    version CONSTANT pg_catalog.text := '@version@';
    -- scripts/sql.sh adds a row for each line of portable.list: the line's first word, the file's name and its SQL.
    files CONSTANT pg_catalog.text[] := ARRAY[
        @files@
    ];
    file pg_catalog.text[];
    home pg_catalog.name := pg_catalog.current_schema();
    callers_path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    callers_role CONSTANT pg_catalog.text := pg_catalog.current_setting('role');
    callers_checks CONSTANT pg_catalog.text := pg_catalog.current_setting('check_function_bodies');
    extension record;
    loaded record;
    upgrading boolean;
    statement pg_catalog.text;
    reattach pg_catalog.text[] := '{}';
    ahead interval;
    past_ids pg_catalog.jsonb;
    others pg_catalog.text[];
    detail pg_catalog.text;
BEGIN
    -- A RETURN body is bound when it is created. With only pg_catalog on the path, no role's overload can be bound in.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    PERFORM set_config('check_function_bodies', 'off', true);

    -- Look up the installed edition in the catalog, since calling portable_edition() could run another role's function.
    SELECT e.oid, n.nspname INTO extension
    FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace
    WHERE e.extname = 'snowflake_id';
    SELECT substring(p.prosrc FROM '[0-9]+(?:[.][0-9]+)+') AS version, home_of.nspname,
        pg_get_userbyid(helpers.nspowner) AS owner
    INTO loaded
    FROM pg_namespace helpers
    JOIN pg_proc p ON p.pronamespace = helpers.oid AND p.proname = 'portable_edition'
    JOIN pg_type t ON t.oid = p.proallargtypes[2]
    JOIN pg_namespace home_of ON home_of.oid = t.typnamespace
    WHERE helpers.nspname = '_snowflake';
    upgrading := FOUND;
    home := coalesce(loaded.nspname, extension.nspname, home);

    IF current_setting('server_version_num')::integer < 140000 THEN
        RAISE feature_not_supported USING
            MESSAGE = 'snowflake_id needs PostgreSQL 14 or later',
            DETAIL = format('This server is %s.', current_setting('server_version')),
            HINT = 'Upgrade the server first.';
    ELSIF home IS NULL OR home ~ '["$'']' OR strpos(home, chr(92)) > 0 THEN
        RAISE invalid_schema_name USING
            MESSAGE = 'search_path names no schema that can hold snowflake_id',
            DETAIL = 'The schema must exist, and its name may have no quote, dollar or backslash.',
            HINT = 'Run SET search_path = public first, or name another schema there.';
    ELSIF string_to_array(loaded.version, '.')::int[] > string_to_array(version, '.')::int[] THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a newer portable edition of snowflake_id is loaded',
            DETAIL = format('The database has %s, and this file is %s.', loaded.version, version),
            HINT = 'Nothing was changed. Load the newer file instead.';
    ELSIF extension.oid IS NOT NULL AND NOT coalesce(
        nullif(current_setting('snowflake_portable.replace_extension', true), '')::boolean, false)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database has the extension snowflake_id',
            DETAIL = 'A database can hold only one of the two editions.',
            HINT = 'To replace it, first run SET snowflake_portable.replace_extension = on.';
    ELSIF extension.oid IS NULL AND NOT upgrading AND to_regnamespace('_snowflake') IS NOT NULL THEN
        RAISE duplicate_schema USING
            MESSAGE = 'schema "_snowflake" exists, and does not hold the portable edition',
            DETAIL = 'The portable edition keeps its state and its helpers under that name.',
            HINT = 'Rename or drop that schema.';
    END IF;

    IF upgrading THEN
        -- New objects get the same owner as the old ones, whoever loads the file.
        PERFORM set_config('role', loaded.owner, true);
    END IF;

    -- Note the row versions of the routines that exist now. A routine whose row is not among them afterwards was
    -- created or replaced by this file, and portable_edition() lists it as part of the edition.
    others := ARRAY(SELECT (oid, xmin, ctid)::text FROM pg_proc WHERE proname ~ '^_?snowflake_');

    IF extension.oid IS NOT NULL THEN
        -- read_reservation() is negative if the extension itself refuses to generate IDs with that reservation.
        IF to_regprocedure('_snowflake.read_reservation()') IS NOT NULL THEN
            IF _snowflake.read_reservation() < 0 THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = 'snowflake_reservation lies far ahead of the clock',
                    DETAIL = 'No superuser has vouched for it, and the portable edition would believe it.',
                    HINT = 'Nothing was changed. Call snowflake_nextval(), and follow its hint first.';
            END IF;
        END IF;
        IF to_regclass('_snowflake.past_ids') IS NOT NULL THEN
            PERFORM _snowflake.require_no_migration();
            past_ids := (SELECT jsonb_agg(p) FROM _snowflake.past_ids p);
        END IF;
        -- Detach the user's defaults, views and policies from the extension, so that it can be dropped below.
        FOREACH file SLICE 1 IN ARRAY files LOOP
            CONTINUE WHEN file[2] <> 'portable/api/detach.sql';
            EXECUTE replace(file[3], '@extschema@', quote_ident(home));
        END LOOP;
        EXECUTE format('SELECT %I._snowflake_detach($1)', home) INTO reattach USING ARRAY(
            SELECT objid FROM pg_depend
            WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, extension.oid, 'e'));
        EXECUTE format('DROP FUNCTION %I._snowflake_detach(oid[])', home);
        -- Work out how far ahead of the clock the extension's IDs may be dated, so that the new IDs start above them.
        -- Other connections can draw until this transaction commits, so add max_lead and a second's margin.
        EXECUTE format(
            'SELECT greatest(reserved_until - clock_timestamp(), lead) FROM %I.snowflake_status',
            home) INTO ahead;
        ahead := ahead + interval '1 s' + coalesce(
            current_setting('snowflake_id.max_lead', true)::interval, interval '1 s');
        BEGIN
            DROP EXTENSION snowflake_id;
        EXCEPTION WHEN dependent_objects_still_exist THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            RAISE dependent_objects_still_exist USING
                MESSAGE = 'some objects cannot be moved to the portable edition in place',
                DETAIL = detail,
                HINT = 'Nothing was changed. Drop them and create them again afterwards, or move by '
                    'a dump.';
        END;
    END IF;

    FOREACH file SLICE 1 IN ARRAY files LOOP
        CONTINUE WHEN NOT (CASE
            WHEN file[1] IN ('replace', 'helper') THEN true
            WHEN file[1] = 'once' THEN NOT upgrading
            WHEN file[1] = 'update' THEN upgrading
            ELSE upgrading
                AND string_to_array(loaded.version, '.')::int[] <= string_to_array(file[1], '.')::int[]
        END);
        statement := replace(file[3], '@extschema@', quote_ident(home));
        IF upgrading AND file[1] = 'replace' THEN
            statement := regexp_replace(statement, '^CREATE ', 'CREATE OR REPLACE ', 'gn');
        END IF;
        EXECUTE statement;
    END LOOP;

    EXECUTE format(
        'CREATE FUNCTION _snowflake.portable_edition(
            OUT version text, OUT default_layout %1$I.snowflake_layout, OUT routines text[])
        LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS %2$L',
        home, format('SELECT %L, %L::%I.snowflake_layout, %L::text[]', version, 'twitter', home, ARRAY(
            SELECT oid::regprocedure::text FROM pg_proc
            WHERE proname ~ '^_?snowflake_' AND pronamespace = quote_ident(home)::regnamespace
                AND (oid, xmin, ctid)::text <> ALL (others)
            ORDER BY 1)));
    COMMENT ON FUNCTION _snowflake.portable_edition() IS
        'internal: the version of the portable edition, and its routines outside this schema';

    IF extension.oid IS NOT NULL THEN
        INSERT INTO _snowflake.restored VALUES (_snowflake.unix_ms(clock_timestamp() + ahead));
        INSERT INTO _snowflake.past_ids SELECT * FROM jsonb_populate_recordset(NULL::_snowflake.past_ids, past_ids);
        FOREACH statement IN ARRAY reattach LOOP
            EXECUTE statement;
        END LOOP;
    END IF;

    PERFORM set_config('role', callers_role, true);
    PERFORM set_config('check_function_bodies', callers_checks, true);
    PERFORM set_config('search_path', callers_path, true);
END
$portable$;

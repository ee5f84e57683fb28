-- Replaces the portable edition with the extension, in place. The move in the other direction is in ../load.sql.

CREATE PROCEDURE @extschema@.snowflake_use_extension()
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
DECLARE
    helpers CONSTANT oid := '_snowflake'::regnamespace;
    routines CONSTANT regprocedure[] :=
        (_snowflake.portable_edition()).routines::regprocedure[]
        || ARRAY(SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = helpers);
    members oid[];
    reattach text[];
    until bigint;
    past_ids CONSTANT jsonb := (SELECT jsonb_agg(p) FROM _snowflake.past_ids p);
    statement text;
    detail text;
BEGIN
    PERFORM _snowflake.require_owner('snowflake_use_extension');
    IF NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'snowflake_id') THEN
        RAISE feature_not_supported USING
            MESSAGE = 'the extension snowflake_id is not installed on this server',
            DETAIL = 'Its files must be in place before a database can use it.',
            HINT = 'Nothing was changed. See docs/installing.md.';
    END IF;
    PERFORM _snowflake.require_no_migration();
    members := routines::oid[]
        || '@extschema@.snowflake_layout'::regtype::oid || '@extschema@.snowflake_status'::regclass::oid;
    reattach := @extschema@._snowflake_detach(members::oid[]);
    -- Lock the generator only after _snowflake_detach has locked the tables: a transaction that holds a table's lock
    -- may still need to draw IDs, and would deadlock with this one. The generator stays locked until the commit.
    PERFORM _snowflake.lock_generator();
    IF _snowflake.is_offer_unvouched(_snowflake.clock_ms()) THEN
        PERFORM _snowflake.refuse_to_draw(_snowflake.preset('twitter'), _snowflake.clock_ms(), NULL::bigint);
    END IF;
    PERFORM _snowflake.catch_up(_snowflake.clock_ms(), _snowflake.tag());
    until := _snowflake.issued_until();

    -- There is no CASCADE, so any remaining object that depends on the edition stops the move instead of vanishing.
    BEGIN
        DROP VIEW @extschema@.snowflake_status, _snowflake.generator;
        DROP MATERIALIZED VIEW _snowflake.origin;
        DROP TRIGGER guard ON _snowflake.migrations;
        DROP TRIGGER guard ON _snowflake.migration_tables;
        DROP TRIGGER guard ON _snowflake.migration_columns;
        DROP TRIGGER guard ON _snowflake.migration_leftovers;
        DROP TABLE _snowflake.restored;
        ALTER DOMAIN @extschema@.snowflake_layout DROP CONSTRAINT is_a_layout;
        EXECUTE 'DROP ROUTINE ' || array_to_string(routines, ', ');
        EXECUTE 'DROP TYPE @extschema@.snowflake_layout, ' || (
            SELECT string_agg(t.oid::regtype::text, ', ')
            FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
            WHERE t.typnamespace = helpers AND t.typarray <> 0 AND coalesce(c.relkind, 'c') = 'c');
        DROP TABLE _snowflake.migrations, _snowflake.migration_tables, _snowflake.migration_columns,
            _snowflake.migration_leftovers, _snowflake.past_ids;
        EXECUTE 'DROP SEQUENCE @extschema@.snowflake_reservation, ' || (
            SELECT string_agg(oid::regclass::text, ', ')
            FROM pg_class WHERE relnamespace = helpers AND relkind = 'S');
        DROP SCHEMA _snowflake;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'some objects cannot be moved to the extension in place',
            DETAIL = detail,
            HINT = 'Nothing was changed. Drop them, and create them again afterwards.';
    END;

    CREATE EXTENSION snowflake_id SCHEMA @extschema@;
    INSERT INTO _snowflake.restored VALUES (until);
    INSERT INTO _snowflake.past_ids SELECT * FROM jsonb_populate_recordset(NULL::_snowflake.past_ids, past_ids);
    -- Fail unless the extension is ready. Excuse a datacenter or worker ID above 31, as it may fit the tables' layout.
    SELECT reason INTO detail FROM @extschema@.snowflake_status
    WHERE worker_id IS NULL OR lease_expires_in = '0' OR NOT ready AND greatest(datacenter_id, worker_id) <= 31;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the extension could not generate IDs in this database',
            DETAIL = format('Its status says: %s.', detail),
            HINT = 'Nothing was changed. Give the server a worker ID, check its clock, and try again.';
    END IF;
    FOREACH statement IN ARRAY reattach LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_use_extension() IS
    'replaces the portable edition with the extension, and keeps defaults, views and policies';

-- Who may do what in the portable edition. Setting rights at load time is not enough: a restore creates the edition's
-- objects anew, under the restoring role's default privileges, which may grant everything to everybody.

-- The edition's owner is the owner of its routines, because IDs are drawn with that role's rights. The owner of the
-- schema or the sequences would be a poor guide: scripts that change owners often change those and skip routines.
CREATE FUNCTION _snowflake.edition_owner() RETURNS regrole
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT proowner FROM pg_proc WHERE oid = '_snowflake.edition_owner()'::regprocedure $$;
COMMENT ON FUNCTION _snowflake.edition_owner() IS 'internal: the role that owns the portable edition';

CREATE FUNCTION _snowflake.require_owner(call text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner CONSTANT regrole := _snowflake.edition_owner();
BEGIN
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to call %s', call),
            DETAIL = format('Only %s, which owns the portable edition, may steer its generator.', owner),
            HINT = 'To delegate it, that role can wrap the call in a SECURITY DEFINER function.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_owner(text) IS
    'internal: refuses any role but the edition''s owner, whatever was granted';

-- Members of pg_write_all_data are ignored here: they can write every sequence, and no REVOKE would stop them.
CREATE FUNCTION _snowflake.others_may_write(sequence regclass) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN EXISTS (
        SELECT FROM pg_roles r
        WHERE has_sequence_privilege(r.oid, sequence, 'USAGE, UPDATE')
            AND NOT pg_has_role(r.oid, _snowflake.edition_owner(), 'USAGE')
            AND NOT pg_has_role(r.oid, 'pg_write_all_data', 'USAGE'));
COMMENT ON FUNCTION _snowflake.others_may_write(regclass) IS
    'internal: whether a role other than the edition''s owner may change a sequence';

CREATE FUNCTION _snowflake.refuse_foreign_objects() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    objects CONSTANT text := (
        SELECT string_agg(pg_describe_object(classid, objid, 0), ', ' ORDER BY objid)
        FROM pg_namespace n
        JOIN pg_depend member ON (member.refclassid, member.refobjid) = (n.tableoid, n.oid)
        JOIN pg_shdepend owned USING (classid, objid)
        JOIN pg_database d ON d.oid = owned.dbid
        WHERE nspname = '_snowflake' AND datname = current_database() AND owned.deptype = 'o'
            AND classid <> 'pg_class'::regclass AND NOT pg_has_role(owned.refobjid, nspowner, 'USAGE')
            AND NOT pg_has_role(owned.refobjid, _snowflake.edition_owner(), 'USAGE'));
BEGIN
    IF objects IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'schema "_snowflake" holds objects of another role',
            DETAIL = format('These could be run in place of the edition''s own: %s.', objects),
            HINT = 'Drop them, and load the portable edition''s file again.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_foreign_objects() IS
    'internal: raises an error if another role has put something among the helpers';

-- Check now, before the load creates further routines, whose bodies could be bound to another role's object.
SELECT _snowflake.refuse_foreign_objects();

-- Resets the rights in _snowflake, but leaves those to write snowflake_reservation. Its value is believed only if no
-- other role may write it, so a REVOKE would make the generator believe a value that such a role had put there.
CREATE FUNCTION _snowflake.set_rights() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
BEGIN
    PERFORM _snowflake.refuse_foreign_objects();
    -- A restore with --no-acl has left out even the grants that other roles need to draw IDs.
    IF (SELECT nspacl IS NULL FROM pg_namespace WHERE nspname = '_snowflake') THEN
        GRANT USAGE ON SCHEMA _snowflake TO PUBLIC;
        GRANT SELECT ON @extschema@.snowflake_reservation, @extschema@.snowflake_status TO PUBLIC;
    END IF;
    FOR name IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = '_snowflake' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA _snowflake FROM %s CASCADE', name);
    END LOOP;

    FOR name IN
        SELECT oid::regclass::text FROM pg_class
        WHERE relnamespace = '_snowflake'::regnamespace AND relkind IN ('r', 'S', 'v', 'm')
    LOOP
        CALL _snowflake.keep_to_owner('TABLE', name);
        -- Every role needs SELECT on these relations to read the status and to dump the database.
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', name);
    END LOOP;
    GRANT USAGE ON SEQUENCE _snowflake.import_turn TO PUBLIC;
    PERFORM _snowflake.grant_migration_rights();
    GRANT EXECUTE ON ALL ROUTINES IN SCHEMA _snowflake TO PUBLIC;
END
$$;
COMMENT ON FUNCTION _snowflake.set_rights() IS
    'internal: sets the rights inside this schema, whatever was granted there';

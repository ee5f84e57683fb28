-- Updates the extension from 1.0.0 to the state of 1.1.0. Routines are created here with dummy bodies, and get their
-- real bodies from CREATE OR REPLACE later in the update.

-- Stop dumping the value of snowflake_reservation, since _snowflake.restored carries it now. The catalog is changed
-- directly, because ALTER EXTENSION ... DROP would also take the sequence's grants out of dumps.
UPDATE pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'snowflake_id';

CREATE FUNCTION _snowflake.raise_reservation(until bigint) RETURNS boolean LANGUAGE sql RETURN false;
CREATE FUNCTION _snowflake.take_up_restored() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE TABLE _snowflake.restored (
    until bigint CONSTRAINT is_taken_up CHECK (_snowflake.raise_reservation(until) IS NOT UNKNOWN)
);
COMMENT ON TABLE _snowflake.restored IS
    'internal: a row inserted here raises snowflake_reservation, and is not kept';
CREATE TRIGGER take_up BEFORE INSERT ON _snowflake.restored
    FOR EACH ROW EXECUTE FUNCTION _snowflake.take_up_restored();
SELECT pg_extension_config_dump('_snowflake.restored',
    'WHERE false UNION ALL SELECT _snowflake.reservation_to_dump()');

CREATE SEQUENCE _snowflake.reservation_copy MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.reservation_copy IS
    'internal: snowflake_reservation once more, where no dump or restore touches it';

CREATE FUNCTION _snowflake.before_drop() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER snowflake_id_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION _snowflake.before_drop();
COMMENT ON EVENT TRIGGER snowflake_id_before_drop IS
    'internal: remembers the reservation, in case the command drops the extension';

CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';
DO $$
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;

CREATE SEQUENCE _snowflake.import_turn;
COMMENT ON SEQUENCE _snowflake.import_turn IS 'internal: tells each importer where to start';
GRANT SELECT, USAGE ON SEQUENCE _snowflake.import_turn TO PUBLIC;

-- The new public routines that need a GRANT or a REVOKE. The other new routines are left to CREATE OR REPLACE. That is
-- safe here, because it replaces only members of the extension, and only a superuser can have added a member to 1.0.0.
CREATE FUNCTION @extschema@.snowflake_id() RETURNS bigint LANGUAGE sql RETURN 0;
CREATE FUNCTION @extschema@.snowflake_serial() RETURNS bigint LANGUAGE sql RETURN 0;
CREATE FUNCTION @extschema@.snowflake_id(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql RETURN 0;
CREATE FUNCTION @extschema@.snowflake_serial(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql RETURN 0;
GRANT EXECUTE ON FUNCTION
    @extschema@.snowflake_id(), @extschema@.snowflake_id(@extschema@.snowflake_layout),
    @extschema@.snowflake_serial(), @extschema@.snowflake_serial(@extschema@.snowflake_layout)
TO PUBLIC;

CREATE FUNCTION @extschema@.snowflake_accept_store() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION @extschema@.snowflake_accept_worker_id() RETURNS void LANGUAGE sql AS '';
REVOKE ALL ON FUNCTION @extschema@.snowflake_accept_store(), @extschema@.snowflake_accept_worker_id()
FROM PUBLIC;

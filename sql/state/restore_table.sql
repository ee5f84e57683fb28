-- The table through which a dump brings its reservation back (see restore_routines.sql). A restore with
-- --disable-triggers skips the trigger, so the CHECK constraint calls raise_reservation too.
CREATE TABLE _snowflake.restored (
    until bigint CONSTRAINT is_taken_up CHECK (_snowflake.raise_reservation(until) IS NOT UNKNOWN)
);
COMMENT ON TABLE _snowflake.restored IS
    'internal: a row inserted here raises snowflake_reservation, and is not kept';

CREATE TRIGGER take_up BEFORE INSERT ON _snowflake.restored
    FOR EACH ROW EXECUTE FUNCTION _snowflake.take_up_restored();

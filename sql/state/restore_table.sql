-- The table through which a dump brings its reservation back. See restore_routines.sql.

-- The constraint does the trigger's work in a restore that has disabled triggers.
CREATE TABLE _snowflake.restored (
    until bigint CONSTRAINT is_taken_up CHECK (_snowflake.raise_reservation(until) IS NOT UNKNOWN)
);
COMMENT ON TABLE _snowflake.restored IS
    'internal: a row inserted here raises snowflake_reservation, and is not kept';

CREATE TRIGGER take_up BEFORE INSERT ON _snowflake.restored
    FOR EACH ROW EXECUTE FUNCTION _snowflake.take_up_restored();

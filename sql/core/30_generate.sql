-- Generating IDs, and watching the generator.

CREATE FUNCTION snowflake_nextval() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_nextval() IS 'a new ID in the default layout';

CREATE FUNCTION snowflake_nextval(layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval_in' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_nextval(snowflake_layout) IS 'a new ID in the given layout';

CREATE FUNCTION snowflake_lastval() RETURNS bigint
    AS 'MODULE_PATHNAME', 'lastval_wrapper' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_lastval IS 'this connection''s latest ID from snowflake_nextval';

CREATE FUNCTION snowflake_accept_clock(rewind boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME', 'accept_clock_wrapper' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_accept_clock IS
    'trusts the clock after a leap; rewind also moves the generator back to it';

CREATE SEQUENCE snowflake_reservation MINVALUE 0;
COMMENT ON SEQUENCE snowflake_reservation IS
    'internal: no ID of this database is dated at or after this many Unix milliseconds';

-- The extension may have been here before, and its reservation went with it.
CREATE FUNCTION _snowflake_high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT pg_catalog.setval('snowflake_reservation', _snowflake_high_water());
DROP FUNCTION _snowflake_high_water();

CREATE FUNCTION _snowflake_status(
    OUT ready boolean,
    OUT reason text,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT worker_source text,
    OUT lead interval,
    OUT reserved_until timestamptz,
    OUT ids_issued bigint,
    OUT waits bigint,
    OUT clock_steps_back bigint,
    OUT clock_leaps_forward bigint,
    OUT lease_expires_in interval
) AS 'MODULE_PATHNAME', 'status_wrapper' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _snowflake_status IS 'internal: the row of snowflake_status';

CREATE VIEW snowflake_status AS SELECT * FROM _snowflake_status();
COMMENT ON VIEW snowflake_status IS 'whether this server can generate IDs, and if not, why';

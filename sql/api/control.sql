-- The functions with which an administrator steers the generator, and the function behind the view snowflake_status.

CREATE FUNCTION @extschema@.snowflake_accept_clock(rewind boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME', 'accept_clock_wrapper' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_accept_clock(boolean) IS
    'trusts the clock after a leap; rewind also moves the generator back to it';

CREATE FUNCTION @extschema@.snowflake_accept_store() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_store_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_accept_store() IS
    'vouches that the lease store knows every holder of a number, and so ends the wait for it';

CREATE FUNCTION @extschema@.snowflake_accept_worker_id() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_worker_id_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_accept_worker_id() IS
    'vouches that no other server has this fixed worker ID, and so ends the warning of a copy';

CREATE FUNCTION @extschema@._snowflake_status(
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
COMMENT ON FUNCTION @extschema@._snowflake_status() IS 'internal: the row of snowflake_status';

-- What a superuser can vouch for about this server's worker ID.

CREATE FUNCTION snowflake_accept_store() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_store_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_accept_store IS
    'vouches that the lease store knows every holder of a number, and so ends the wait for it';

CREATE FUNCTION snowflake_accept_worker_id() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_worker_id_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_accept_worker_id IS
    'vouches that no other server has this fixed worker ID, and so ends the warning of a copy';

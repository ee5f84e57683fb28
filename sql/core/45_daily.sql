-- Daily counters.

CREATE FUNCTION snowflake_daily_nextval(key text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_daily_nextval' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_daily_nextval
    IS 'a new ID in the daily layout: the second, then the key''s counter for the UTC day';

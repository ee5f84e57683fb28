-- Generating IDs.

CREATE FUNCTION @extschema@.snowflake_nextval() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_nextval() IS 'a new ID in the default layout';

CREATE FUNCTION @extschema@.snowflake_nextval(layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval_in' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_nextval(@extschema@.snowflake_layout) IS
    'a new ID in the given layout';

-- Another name for snowflake_nextval, because several ORMs mistake any default with "nextval" in it for a sequence's.
CREATE FUNCTION @extschema@.snowflake_id() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_id() IS 'a new ID in the default layout';

CREATE FUNCTION @extschema@.snowflake_id(layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval_in' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_id(@extschema@.snowflake_layout) IS
    'a new ID in the given layout';

-- This is PARALLEL UNSAFE because it writes the sequence _snowflake.lastval, which no part of a parallel query may do.
CREATE FUNCTION @extschema@.snowflake_serial() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_serial() IS
    'a new ID in the default layout, which lastval() then returns';

CREATE FUNCTION @extschema@.snowflake_serial(layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial_in' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_serial(@extschema@.snowflake_layout) IS
    'a new ID in the given layout, which lastval() then returns';

CREATE FUNCTION @extschema@.snowflake_lastval() RETURNS bigint
    AS 'MODULE_PATHNAME', 'lastval_wrapper' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_lastval() IS
    'this connection''s latest ID from snowflake_nextval';

CREATE FUNCTION @extschema@.snowflake_daily_nextval(key text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_daily_nextval' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_daily_nextval(text) IS
    'a new ID in the daily layout: the second, then the key''s counter for the UTC day';

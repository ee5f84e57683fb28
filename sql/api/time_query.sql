-- What the planner needs to turn a condition on an ID's time into a range of IDs.

CREATE FUNCTION @extschema@._snowflake_time_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'time_support_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_time_support(internal) IS
    'internal: tells the planner that a query decodes IDs';

CREATE FUNCTION @extschema@._snowflake_first_id(
    at timestamptz, inclusive boolean, layout @extschema@.snowflake_layout
)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'first_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_first_id(
    timestamptz, boolean, @extschema@.snowflake_layout
) IS 'internal: the smallest ID dated after a time, or at it if inclusive; else NULL';

CREATE FUNCTION @extschema@._snowflake_last_id(
    at timestamptz, inclusive boolean, layout @extschema@.snowflake_layout
)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'last_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_last_id(
    timestamptz, boolean, @extschema@.snowflake_layout
) IS 'internal: the largest ID dated before a time, or at it if inclusive; else NULL';

CREATE FUNCTION @extschema@._snowflake_first_id(times tstzrange, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'first_id_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_first_id(tstzrange, @extschema@.snowflake_layout) IS
    'internal: the smallest ID not dated before a range; else NULL';

CREATE FUNCTION @extschema@._snowflake_last_id(times tstzrange, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'last_id_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_last_id(tstzrange, @extschema@.snowflake_layout) IS
    'internal: the largest ID not dated after a range; else NULL';

CREATE FUNCTION @extschema@._snowflake_instant(date) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_of_date_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_instant(date) IS
    'internal: the cast to timestamptz, with an infinity where that overflows';

CREATE FUNCTION @extschema@._snowflake_instant(timestamp) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_of_timestamp_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_instant(timestamp) IS
    'internal: the cast to timestamptz, with an infinity where that overflows';

CREATE FUNCTION @extschema@._snowflake_period_bound(
    bound timestamp, is_upper boolean, inclusive boolean, unit text
) RETURNS timestamp
    AS 'MODULE_PATHNAME', 'period_bound_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_period_bound(timestamp, boolean, boolean, text) IS
    'internal: turns a bound on the result of date_trunc into one on its argument';

CREATE FUNCTION @extschema@._snowflake_instant_bound(
    bound timestamp, is_upper boolean, inclusive boolean, zone text
) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_bound_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_instant_bound(timestamp, boolean, boolean, text) IS
    'internal: turns a bound on a local time into one on its instant; an empty zone is the session''s';

CREATE FUNCTION @extschema@._snowflake_local_bound(
    bound timestamptz, is_upper boolean, inclusive boolean, zone text
) RETURNS timestamp
    AS 'MODULE_PATHNAME', 'local_bound_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@._snowflake_local_bound(timestamptz, boolean, boolean, text) IS
    'internal: turns a bound on an instant into one on its local time; an empty zone is the session''s';

-- The next two functions end up in users' queries, so every role must be able to run them. They are in _snowflake,
-- where a REVOKE ... ON ALL FUNCTIONS in the user's schema does not reach them.
CREATE FUNCTION _snowflake.refuse_counter_key(
    key bigint, layout @extschema@.snowflake_layout, table_id oid, column_number smallint
) RETURNS boolean
    AS 'MODULE_PATHNAME', 'refuse_counter_key_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake.refuse_counter_key IS
    'internal: raises an error for a counter key of a row that was picked by its time; else true';

CREATE FUNCTION _snowflake.default_layout_argument() RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'default_layout_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake.default_layout_argument IS
    'internal: gives layout "twitter", and notes that snowflake_min_id was called without a layout';

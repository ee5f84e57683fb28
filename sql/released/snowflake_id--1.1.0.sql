\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit
-- The home of the procedures' helpers. In the extension's own schema, a role that may create there
-- could overload one, and so have its code run by whoever calls a procedure. For the same reason,
-- each call of a public function gives every argument its exact type.

CREATE SCHEMA _snowflake;
COMMENT ON SCHEMA _snowflake IS 'internal: helpers of the snowflake_id extension''s procedures';
-- The snowflake_layout type.

CREATE TYPE snowflake_layout;

CREATE FUNCTION snowflake_layout_in(cstring) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_out(snowflake_layout) RETURNS cstring
    AS 'MODULE_PATHNAME', 'layout_out_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_recv(internal) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME', 'layout_recv_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- A layout is 16 canonical bytes, like a uuid, whose functions therefore send, compare and hash it.
CREATE FUNCTION snowflake_layout_send(snowflake_layout) RETURNS bytea
    AS 'uuid_send' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE snowflake_layout (
    INPUT = snowflake_layout_in,
    OUTPUT = snowflake_layout_out,
    RECEIVE = snowflake_layout_recv,
    SEND = snowflake_layout_send,
    INTERNALLENGTH = 16,
    ALIGNMENT = char
);

CREATE FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'uuid_eq' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'uuid_ne' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_hash(snowflake_layout) RETURNS integer
    AS 'uuid_hash' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR = (
    LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout, FUNCTION = snowflake_layout_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES
);
CREATE OPERATOR <> (
    LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout, FUNCTION = snowflake_layout_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 snowflake_layout_hash(snowflake_layout);

CREATE FUNCTION snowflake_layout_info(
    layout snowflake_layout DEFAULT 'twitter',
    OUT datacenters bigint,
    OUT workers bigint,
    OUT ids_per_second numeric,
    OUT starts_at timestamptz,
    OUT ends_at timestamptz,
    OUT javascript_safe boolean
) AS 'MODULE_PATHNAME', 'layout_info_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON TYPE snowflake_layout IS 'how an ID''s bits are shared out, with its unit and epoch';
COMMENT ON FUNCTION snowflake_layout_in IS 'reads a layout from text';
COMMENT ON FUNCTION snowflake_layout_out IS 'writes a layout as canonical text';
COMMENT ON FUNCTION snowflake_layout_recv IS 'reads a layout in binary';
COMMENT ON FUNCTION snowflake_layout_send IS 'writes a layout in binary';
COMMENT ON FUNCTION snowflake_layout_eq IS 'implements = for layouts';
COMMENT ON FUNCTION snowflake_layout_ne IS 'implements <> for layouts';
COMMENT ON FUNCTION snowflake_layout_hash IS 'hashes a layout';
COMMENT ON OPERATOR = (snowflake_layout, snowflake_layout) IS 'same layout, however spelled';
COMMENT ON OPERATOR <> (snowflake_layout, snowflake_layout) IS 'different layouts';
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING hash IS 'groups and joins layouts';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING hash IS 'groups and joins layouts';
COMMENT ON FUNCTION snowflake_layout_info IS 'what a layout can hold, and for how long';
-- The procedures compare and print layouts with this function and not with a cast, because in the
-- portable edition a cast keeps the spelling that the user typed.

CREATE FUNCTION _snowflake.layout_text(layout snowflake_layout) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT layout::text
$$;
COMMENT ON FUNCTION _snowflake.layout_text IS 'internal: the canonical text of a layout';
-- Between an ID and its parts.

CREATE FUNCTION snowflake_decode(
    id bigint,
    layout snowflake_layout DEFAULT 'twitter',
    OUT created_at timestamptz,
    OUT datacenter_id integer,
    OUT worker_id integer,
    OUT sequence bigint
) AS 'MODULE_PATHNAME', 'decode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_decode IS 'the time, datacenter, worker and sequence of an ID';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz,
    datacenter_id integer,
    worker_id integer,
    sequence bigint,
    layout snowflake_layout DEFAULT 'twitter'
) RETURNS bigint
    AS 'MODULE_PATHNAME', 'encode_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_encode IS 'the ID with these parts; the inverse of snowflake_decode';

CREATE FUNCTION snowflake_time(id bigint, layout snowflake_layout DEFAULT 'twitter')
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'time_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_time IS 'the time of an ID';

CREATE FUNCTION snowflake_min_id(at timestamptz, layout snowflake_layout DEFAULT 'twitter')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'min_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_min_id IS 'the smallest ID whose time is at or after the given time';
-- What the planner needs to turn a condition on an ID's time into a range of IDs.

CREATE FUNCTION _snowflake_time_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'time_support_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_time_support IS
    'internal: tells the planner that a query decodes IDs';

ALTER FUNCTION snowflake_time(bigint, snowflake_layout)
    SUPPORT @extschema@._snowflake_time_support;
ALTER FUNCTION snowflake_decode(bigint, snowflake_layout)
    SUPPORT @extschema@._snowflake_time_support;

CREATE FUNCTION _snowflake_first_id(at timestamptz, inclusive boolean, layout snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'first_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_first_id(timestamptz, boolean, snowflake_layout) IS
    'internal: the smallest ID dated after a time, or at it if inclusive; else NULL';

CREATE FUNCTION _snowflake_last_id(at timestamptz, inclusive boolean, layout snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'last_id_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_last_id(timestamptz, boolean, snowflake_layout) IS
    'internal: the largest ID dated before a time, or at it if inclusive; else NULL';

CREATE FUNCTION _snowflake_first_id(times tstzrange, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'first_id_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_first_id(tstzrange, snowflake_layout) IS
    'internal: the smallest ID not dated before a range; else NULL';

CREATE FUNCTION _snowflake_last_id(times tstzrange, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'last_id_in_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_last_id(tstzrange, snowflake_layout) IS
    'internal: the largest ID not dated after a range; else NULL';

CREATE FUNCTION _snowflake_instant(date) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_of_date_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_instant(date) IS
    'internal: the cast to timestamptz, with an infinity where that overflows';

CREATE FUNCTION _snowflake_instant(timestamp) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_of_timestamp_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_instant(timestamp) IS
    'internal: the cast to timestamptz, with an infinity where that overflows';

CREATE FUNCTION _snowflake_period_bound(
    bound timestamp, is_upper boolean, inclusive boolean, unit text
) RETURNS timestamp
    AS 'MODULE_PATHNAME', 'period_bound_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_period_bound IS
    'internal: turns a bound on the result of date_trunc into one on its argument';

CREATE FUNCTION _snowflake_instant_bound(
    bound timestamp, is_upper boolean, inclusive boolean, zone text
) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'instant_bound_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_instant_bound IS
    'internal: turns a bound on a local time into one on its instant; an empty zone is the session''s';

CREATE FUNCTION _snowflake_local_bound(
    bound timestamptz, is_upper boolean, inclusive boolean, zone text
) RETURNS timestamp
    AS 'MODULE_PATHNAME', 'local_bound_wrapper' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _snowflake_local_bound IS
    'internal: turns a bound on an instant into one on its local time; an empty zone is the session''s';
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
-- Keeps the reservation from falling. A restore sets snowflake_reservation to the dump's value, and
-- with --clean it first drops the extension.

CREATE SEQUENCE _snowflake.reservation_copy MINVALUE 0;
COMMENT ON SEQUENCE _snowflake.reservation_copy IS
    'internal: snowflake_reservation once more, where no dump or restore touches it';

CREATE FUNCTION _snowflake.remember_reservation() RETURNS void
    AS 'MODULE_PATHNAME', 'remember_reservation_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _snowflake.remember_reservation() IS
    'internal: keeps the reservation in memory, for the next CREATE EXTENSION to start from';

-- An update fills the copy from the generator and not from the main sequence. That one runs ahead
-- of the clock, and calls would wait for the time in a copy of it.
CREATE FUNCTION _snowflake.high_water() RETURNS bigint
    AS 'MODULE_PATHNAME', 'high_water_wrapper' LANGUAGE c;
SELECT _snowflake.remember_reservation();
SELECT pg_catalog.setval('_snowflake.reservation_copy', _snowflake.high_water());
DROP FUNCTION _snowflake.high_water();

CREATE FUNCTION _snowflake.before_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.remember_reservation();
EXCEPTION WHEN undefined_file OR undefined_function OR insufficient_privilege THEN
    -- A library that is missing or older must not keep anybody from dropping anything.
    NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.before_drop() IS 'internal: the trigger snowflake_id_before_drop';

CREATE EVENT TRIGGER snowflake_id_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION _snowflake.before_drop();
COMMENT ON EVENT TRIGGER snowflake_id_before_drop IS
    'internal: remembers the reservation, in case the command drops the extension';
-- How a dump brings its reservation back, in both editions: as a row for the table restored. That
-- takes no right on the sequence, and can only raise it.

-- It runs as a superuser. A body of this form names its objects by OID, so the owner of the
-- extension's schema cannot rename that and put others in their place.
CREATE FUNCTION _snowflake.raise_reservation(until bigint) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN (
        SELECT pg_catalog.setval('@extschema@.snowflake_reservation'::pg_catalog.regclass, until)
        FROM @extschema@.snowflake_reservation
        WHERE until OPERATOR(pg_catalog.>) last_value
    ) IS NOT NULL;
COMMENT ON FUNCTION _snowflake.raise_reservation(bigint) IS
    'internal: raises snowflake_reservation to a time in Unix milliseconds; true if it was lower';

-- The constraint does the trigger's work in a restore that has disabled triggers.
CREATE TABLE _snowflake.restored (
    until bigint CONSTRAINT is_taken_up CHECK (_snowflake.raise_reservation(until) IS NOT UNKNOWN)
);
COMMENT ON TABLE _snowflake.restored IS
    'internal: a row inserted here raises snowflake_reservation, and is not kept';

CREATE FUNCTION _snowflake.take_up_restored() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.raise_reservation(NEW.until);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.take_up_restored() IS 'internal: the trigger of _snowflake.restored';

CREATE TRIGGER take_up BEFORE INSERT ON _snowflake.restored
    FOR EACH ROW EXECUTE FUNCTION _snowflake.take_up_restored();
-- How a dump takes the reservation along. pg_dump appends this condition to its query of the table.

SELECT pg_catalog.pg_extension_config_dump('_snowflake.restored',
    'WHERE false UNION ALL SELECT _snowflake.reservation_to_dump()');

CREATE FUNCTION _snowflake.reservation_to_dump() RETURNS bigint
    LANGUAGE sql
    RETURN greatest(
        (SELECT last_value FROM @extschema@.snowflake_reservation),
        (SELECT last_value FROM _snowflake.reservation_copy));
COMMENT ON FUNCTION _snowflake.reservation_to_dump() IS
    'internal: the reservation, as pg_dump reads it';
-- Two more ways to call the generator of snowflake_nextval, for the tools that stand between an
-- application and its tables.

-- Several tools take any default that contains "nextval" for a call of a sequence.
CREATE FUNCTION snowflake_id() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_id() IS 'a new ID in the default layout';

CREATE FUNCTION snowflake_id(layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_nextval_in' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_id(snowflake_layout) IS 'a new ID in the given layout';

-- These write a sequence, which PostgreSQL allows in no part of a parallel query.
CREATE FUNCTION snowflake_serial() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_serial() IS
    'a new ID in the default layout, which lastval() then returns';

CREATE FUNCTION snowflake_serial(layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_serial_in' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_serial(snowflake_layout) IS
    'a new ID in the given layout, which lastval() then returns';

-- Each call draws from it before setting it, so it must go on after the largest ID.
CREATE SEQUENCE _snowflake.lastval MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE _snowflake.lastval IS
    'internal: carries the ID of snowflake_serial to lastval(); no ID is drawn from it';

-- Its value need not survive a crash, and logging it would take two WAL records for each ID.
-- PostgreSQL 14 has no unlogged sequences.
DO $$
BEGIN
    IF pg_catalog.current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE _snowflake.lastval SET UNLOGGED;
    END IF;
END
$$;
-- What a superuser can vouch for about this server's worker ID.

CREATE FUNCTION snowflake_accept_store() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_store_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_accept_store IS
    'vouches that the lease store knows every holder of a number, and so ends the wait for it';

CREATE FUNCTION snowflake_accept_worker_id() RETURNS void
    AS 'MODULE_PATHNAME', 'accept_worker_id_wrapper' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_accept_worker_id IS
    'vouches that no other server has this fixed worker ID, and so ends the warning of a copy';
-- The time for anything that dates or removes data.

CREATE FUNCTION _snowflake.now() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'trusted_time_wrapper' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _snowflake.now IS
    'internal: the present as the generator sees it, which ignores a leap that it distrusts';
-- The forms that an ID takes outside its table.

CREATE FUNCTION snowflake_encrypt(id bigint, key bytea) RETURNS bigint
    AS 'MODULE_PATHNAME', 'encrypt_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_encrypt
    IS 'an ID that shows neither time nor order, by FF1 with an AES key';

CREATE FUNCTION snowflake_decrypt(id bigint, key bytea) RETURNS bigint
    AS 'MODULE_PATHNAME', 'decrypt_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_decrypt IS 'the inverse of snowflake_encrypt';

CREATE FUNCTION snowflake_to_text(id bigint, alphabet text DEFAULT 'base32') RETURNS text
    AS 'MODULE_PATHNAME', 'to_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_to_text IS 'an ID in base32 or base62, of fixed width';

CREATE FUNCTION snowflake_from_text(text text, alphabet text DEFAULT 'base32') RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_from_text IS 'the inverse of snowflake_to_text';

CREATE FUNCTION snowflake_try_from_text(text text, alphabet text DEFAULT 'base32') RETURNS bigint
    AS 'MODULE_PATHNAME', 'try_from_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_try_from_text IS 'snowflake_from_text, but NULL for text that is no ID';

CREATE FUNCTION snowflake_to_uuid(id bigint, layout snowflake_layout DEFAULT 'twitter') RETURNS uuid
    AS 'MODULE_PATHNAME', 'to_uuid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_to_uuid IS 'an ID as a UUIDv7 of the same time';

CREATE FUNCTION snowflake_from_uuid(uuid uuid, layout snowflake_layout DEFAULT 'twitter')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_uuid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_from_uuid IS 'the inverse of snowflake_to_uuid';

CREATE FUNCTION snowflake_to_ulid(id bigint, layout snowflake_layout DEFAULT 'twitter') RETURNS text
    AS 'MODULE_PATHNAME', 'to_ulid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_to_ulid IS 'an ID as a ULID of the same time';

CREATE FUNCTION snowflake_from_ulid(ulid text, layout snowflake_layout DEFAULT 'twitter')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_ulid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_from_ulid IS 'the inverse of snowflake_to_ulid';

CREATE FUNCTION snowflake_shard(id bigint, shards integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'shard_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_shard IS 'an ID''s shard, from 0, by jump consistent hash';
-- Daily counters.

CREATE FUNCTION snowflake_daily_nextval(key text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_daily_nextval' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_daily_nextval
    IS 'a new ID in the daily layout: the second, then the key''s counter for the UTC day';
-- Which generator and layout a column's IDs have. Its default is the only record of that.

CREATE FUNCTION _snowflake.default_call(table_name regclass, column_name name) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    -- Under this search_path, the extension's functions print with the same prefix as its type.
    SELECT substr(expression, length(prefix) + 1)
    FROM pg_attribute a
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum),
    pg_get_expr(coalesce(d.adbin, t.typdefaultbin), coalesce(d.adrelid, 0)) AS expression,
    left('@extschema@.snowflake_layout'::regtype::text, -length('snowflake_layout')) AS prefix
    WHERE a.attrelid = table_name AND a.attname = column_name AND starts_with(expression, prefix)
$$;
COMMENT ON FUNCTION _snowflake.default_call IS
    'internal: a column''s default without the extension''s schema, or NULL if it starts otherwise';

CREATE FUNCTION _snowflake.generators() RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY['snowflake_nextval', 'snowflake_id', 'snowflake_serial']
$$;
COMMENT ON FUNCTION _snowflake.generators IS
    'internal: the names of the functions that draw an ID in a layout';

CREATE FUNCTION _snowflake.default_generator(table_name regclass, column_name name) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT generator
    FROM _snowflake.default_call(table_name, column_name) AS call,
        unnest(_snowflake.generators()) AS generator
    WHERE starts_with(call, generator || '(')
$$;
COMMENT ON FUNCTION _snowflake.default_generator IS
    'internal: which of the generators a column''s default calls, or NULL';

CREATE FUNCTION _snowflake.default_layout(table_name regclass, column_name name)
    RETURNS snowflake_layout
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN starts_with(call, 'snowflake_daily_nextval(') THEN 'daily'
        WHEN arguments = '()' THEN 'twitter'
        -- The layout may be passed by name, and may have been cast from text.
        ELSE substring(arguments FROM '^[(](?:layout => )?[(]?''([^'']*)''(?:::text[)])?::')
    END::@extschema@.snowflake_layout
    FROM _snowflake.default_call(table_name, column_name) AS call,
        substr(call, length(_snowflake.default_generator(table_name, column_name)) + 1) AS arguments
$$;
COMMENT ON FUNCTION _snowflake.default_layout IS
    'internal: the layout that a column''s default generates in, or NULL';

CREATE FUNCTION _snowflake.column_layout(
    table_name regclass, column_name name, given snowflake_layout, fallback snowflake_layout
) RETURNS snowflake_layout
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named CONSTANT @extschema@.snowflake_layout :=
        _snowflake.default_layout(table_name, column_name);
BEGIN
    IF _snowflake.layout_text(given) <> _snowflake.layout_text(named) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('layout "%s" conflicts with the default of %s.%I',
                given, table_name, column_name),
            DETAIL = format('The default generates IDs in layout "%s".', named),
            HINT = 'Leave out the layout argument. A column keeps one layout for good.';
    ELSIF coalesce(named, given, fallback) IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the layout of %s.%I is not known', table_name, column_name),
            DETAIL = 'The column''s default is not a call of snowflake_nextval, snowflake_id '
                'or snowflake_serial.',
            HINT = 'Pass the layout argument, such as layout => ''twitter''.';
    END IF;
    RETURN coalesce(named, given, fallback);
END
$$;
COMMENT ON FUNCTION _snowflake.column_layout IS
    'internal: a column''s layout, from its default, else the given one, else the fallback';
-- From the table and column that a caller names to the column in the catalog.
--
-- Adopting and re-keying run with the caller's rights. Every internal function fixes its
-- search_path, so no other role's function can stand in for a built-in one, and a regclass prints
-- quoted and with its schema.

CREATE TYPE _snowflake.column AS (table_id regclass, number smallint, name name, base_type regtype);
COMMENT ON TYPE _snowflake.column IS 'internal: a column, with the type under its domains';

CREATE FUNCTION _snowflake.column_of(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE layers(number, type_id) AS (
        SELECT attnum, atttypid FROM pg_attribute
        WHERE attrelid = table_name AND attname = column_name AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, typbasetype FROM layers JOIN pg_type t ON t.oid = type_id AND typtype = 'd'
    )
    SELECT table_name, number, column_name, type_id::regtype
    FROM layers JOIN pg_type t ON t.oid = type_id AND typtype <> 'd'
$$;
COMMENT ON FUNCTION _snowflake.column_of IS 'internal: the column of exactly this name, or NULL';

CREATE FUNCTION _snowflake.label(col _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('%s.%I', col.table_id, col.name) $$;
COMMENT ON FUNCTION _snowflake.label IS 'internal: a column''s full name';

CREATE FUNCTION _snowflake.named_column(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    typed CONSTANT text := btrim(column_name);
    spelling name;
    col _snowflake.column;
BEGIN
    -- As it is stored, or else as SQL would read it.
    FOREACH spelling IN ARRAY ARRAY[
        column_name,
        coalesce(replace(substring(typed FROM '^"(.*)"$'), '""', '"'), lower(typed))::name
    ] LOOP
        col := _snowflake.column_of(table_name, spelling);
        IF col.number IS NOT NULL THEN
            RETURN col;
        END IF;
    END LOOP;
    RAISE invalid_parameter_value USING
        MESSAGE = format('table %s has no column %s', table_name, quote_nullable(column_name)),
        DETAIL = (
            SELECT format('Its columns are: %s.', string_agg(attname, ', ' ORDER BY attnum))
            FROM pg_attribute WHERE attrelid = table_name AND attnum > 0 AND NOT attisdropped
        ),
        HINT = 'Pass one of those names.';
END
$$;
COMMENT ON FUNCTION _snowflake.named_column IS 'internal: the column that a caller means by a name';

CREATE FUNCTION _snowflake.primary_column(table_name regclass) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    members name[];
    counted name[];
    whole name[];
    uuids name[];
BEGIN
    -- A partitioned table's primary key often holds a time or a tenant beside the ID.
    SELECT array_agg(attname),
        array_agg(attname) FILTER (
            WHERE attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE '%nextval%'
                OR _snowflake.default_layout(table_name, attname) IS NOT NULL),
        array_agg(attname) FILTER (WHERE atttypid = ANY ('{int2,int4,int8}'::regtype[])),
        array_agg(attname) FILTER (WHERE atttypid = 'uuid'::regtype)
    INTO members, counted, whole, uuids
    FROM pg_constraint
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE conrelid = table_name AND contype = 'p';

    members := coalesce(counted, whole, uuids, members);
    IF cardinality(members) = 1 THEN
        RETURN members[1];
    END IF;
    RAISE invalid_parameter_value USING
        MESSAGE = format('cannot tell which column of %s is its key', table_name),
        DETAIL = coalesce(
            'Its primary key has the columns ' || array_to_string(members, ', ') || '.',
            'It has no primary key.'),
        HINT = 'Pass the column_name argument.';
END
$$;
COMMENT ON FUNCTION _snowflake.primary_column IS 'internal: the ID column of a primary key';

CREATE FUNCTION _snowflake.require_table(table_name regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name AND relkind IN ('r', 'p')) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not a table', coalesce(table_name::text, 'NULL')),
            DETAIL = 'Only ordinary and partitioned tables have keys to change.',
            HINT = 'Pass the table that stores the rows.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_table IS 'internal: refuses a relation that has no keys';

CREATE FUNCTION _snowflake.key_column(
    table_name regclass, column_name name, other_types regtype[] DEFAULT '{}'
) RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key _snowflake.column;
    parent regclass;
BEGIN
    PERFORM _snowflake.require_table(table_name);
    key := _snowflake.named_column(
        table_name, coalesce(column_name, _snowflake.primary_column(table_name)));

    IF key.base_type <> ALL ('{int2,int4,int8}' || other_types) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not an integer column', _snowflake.label(key)),
            DETAIL = format('Its type is %s, and an ID is a bigint.', key.base_type),
            HINT = CASE WHEN key.base_type = 'uuid'::regtype
                THEN 'snowflake_online_plan can replace a uuid key.'
                ELSE 'Add a bigint column for the IDs, and pass it as column_name.'
            END;
    END IF;
    SELECT inhparent INTO parent
    FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attname = key.name
    WHERE inhrelid = table_name;
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is an inherited column', _snowflake.label(key)),
            DETAIL = format('The table is a partition or child of %s.', parent),
            HINT = format('Pass %s, which covers all of its partitions and children.', parent);
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION _snowflake.key_column IS
    'internal: the named column, or else the primary key, checked to be of a type that can be used';
-- The columns that hold a key's values: by foreign key or by inheritance.

CREATE FUNCTION _snowflake.foreign_key_pairs()
    RETURNS TABLE (
        constraint_id oid, from_table oid, from_number smallint, to_table oid, to_number smallint)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid, conrelid, pair.referencing, confrelid, pair.referenced
    FROM pg_constraint c, unnest(conkey, confkey) AS pair(referencing, referenced)
    WHERE contype = 'f' AND conparentid = 0
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_pairs IS
    'internal: each column of each declared foreign key, with the column that it references';

-- A partition with a foreign key of its own can be updated alone, but can change a column's type
-- only together with its parent and siblings. `with_parents` takes those in.
CREATE FUNCTION _snowflake.linked_columns(key _snowflake.column, with_parents boolean)
    RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE links(source, source_name, target, target_name) AS MATERIALIZED (
        SELECT to_table, t.attname, from_table, f.attname
        FROM _snowflake.foreign_key_pairs()
        JOIN pg_attribute t ON (t.attrelid, t.attnum) = (to_table, to_number)
        JOIN pg_attribute f ON (f.attrelid, f.attnum) = (from_table, from_number)
        UNION ALL
        SELECT inhparent, attname, inhrelid, attname
        FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attnum > 0
        UNION ALL
        SELECT inhrelid, attname, inhparent, attname
        FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent AND attnum > 0
        WHERE with_parents AND atttypid <> 'bigint'::regtype
    ), linked(table_id, name) AS (
        SELECT key.table_id::oid, key.name
        UNION
        SELECT target, target_name
        FROM linked JOIN links ON (source, source_name) = (table_id, name)
    )
    SELECT array_agg(col ORDER BY col.table_id <> key.table_id, col.table_id, col.number)
    FROM linked l, _snowflake.column_of(l.table_id, l.name) col
$$;
COMMENT ON FUNCTION _snowflake.linked_columns IS
    'internal: a key, and every column that references or inherits it, through any depth';

CREATE FUNCTION _snowflake.topmost(columns _snowflake.column[]) RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM unnest(columns) col
    WHERE (col.table_id::oid, col.name) NOT IN (
        SELECT inhrelid, parent.name
        FROM unnest(columns) parent JOIN pg_inherits ON inhparent = parent.table_id)
$$;
COMMENT ON FUNCTION _snowflake.topmost IS
    'internal: those of the columns that a statement on another of them does not reach';

CREATE FUNCTION _snowflake.tables_of(columns _snowflake.column[]) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT ARRAY(SELECT DISTINCT table_id FROM unnest(columns)) $$;
COMMENT ON FUNCTION _snowflake.tables_of IS 'internal: the tables that have these columns';

CREATE FUNCTION _snowflake.outside_references(columns _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, referenced regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT col, to_table::regclass
    FROM unnest(columns) col
    JOIN _snowflake.foreign_key_pairs()
        ON (from_table, from_number) = (col.table_id, col.number)
    WHERE (to_table, to_number) NOT IN (SELECT table_id::oid, number FROM unnest(columns))
$$;
COMMENT ON FUNCTION _snowflake.outside_references IS
    'internal: those of the columns that also reference a column which is not among them';

CREATE FUNCTION _snowflake.with_children(tables regclass[])
    RETURNS TABLE (table_id regclass, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree(id, depth) AS (
        SELECT unnest(tables)::oid, 0
        UNION
        SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = id
    )
    SELECT id::regclass, max(depth) FROM tree GROUP BY id
$$;
COMMENT ON FUNCTION _snowflake.with_children IS
    'internal: tables or indexes with all their partitions and children, which lie deeper';
-- What stands in the way of ALTER COLUMN TYPE, and what is to become of it.

CREATE TYPE _snowflake.dependent AS (
    -- 'view' and 'attached' (a trigger, rule or policy) are dropped and made again. Nothing here
    -- can carry a 'blocker' over.
    kind text,
    catalog regclass,
    object_id oid,
    sub_id integer,
    -- The view itself, or the relation that the object is attached to.
    relation regclass,
    -- An object lies deeper than every view that it uses.
    depth integer
);
COMMENT ON TYPE _snowflake.dependent IS 'internal: an object that depends on a column or a view';

CREATE FUNCTION _snowflake.direct_dependents(used regclass, column_number smallint)
    RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS (
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = used
            AND refobjsubid = coalesce(column_number, refobjsubid)
        UNION ALL
        SELECT d.* FROM pg_class c
        JOIN pg_type t ON t.oid = c.reltype
        JOIN pg_depend d ON refclassid = 'pg_type'::regclass AND refobjid IN (t.oid, t.typarray)
        WHERE c.oid = used AND column_number IS NULL
    ), sorted AS (
        SELECT classid, objid, objsubid,
            coalesce(r.ev_class, t.tgrelid, p.polrelid, c.oid) AS relation,
            CASE
                WHEN r.rulename = '_RETURN' OR c.relkind IN ('v', 'm') THEN 'view'
                -- A partition's copy of a trigger comes and goes with the original.
                WHEN t.tgparentid <> 0 THEN NULL
                WHEN coalesce(r.oid, t.oid, p.oid) IS NOT NULL THEN 'attached'
                -- Indexes and defaults are rebuilt by ALTER TABLE, or along with their view.
                WHEN c.relkind IN ('i', 'I') AND (deptype = 'a' OR column_number IS NOT NULL)
                    OR classid = 'pg_attrdef'::regclass AND deptype = 'a' THEN NULL
                WHEN column_number IS NOT NULL AND (c.relkind = 'S'
                    OR classid = ANY ('{pg_constraint,pg_statistic_ext}'::regclass[])) THEN NULL
                ELSE 'blocker'
            END AS kind
        FROM uses
        LEFT JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
        LEFT JOIN pg_trigger t ON (classid, objid) = (t.tableoid, t.oid)
        LEFT JOIN pg_policy p ON (classid, objid) = (p.tableoid, p.oid)
        LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
        WHERE deptype <> 'i'
    )
    SELECT kind, 'pg_class'::regclass, relation, 0, relation::regclass, 1
    FROM sorted WHERE kind = 'view' AND relation <> used
    UNION
    SELECT kind, classid::regclass, objid, objsubid, relation::regclass, 1
    FROM sorted WHERE kind <> 'view'
$$;
COMMENT ON FUNCTION _snowflake.direct_dependents IS
    'internal: what depends on a column, or with no column on any part of a view';

CREATE FUNCTION _snowflake.dependents(columns _snowflake.column[]) RETURNS _snowflake.dependent[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached AS (
        SELECT d.*
        FROM unnest(columns) c, _snowflake.direct_dependents(c.table_id, c.number) d
        UNION
        SELECT d.kind, d.catalog, d.object_id, d.sub_id, d.relation, r.depth + 1
        FROM reached r, _snowflake.direct_dependents(r.relation, NULL) d
        -- Views can be defined in a circle, but no true chain is longer than there are views.
        WHERE r.kind = 'view'
            AND r.depth <= (SELECT count(*) FROM pg_class WHERE relkind IN ('v', 'm'))
    )
    SELECT ARRAY(
        SELECT (kind, catalog, object_id, sub_id, relation, max(depth))
            ::_snowflake.dependent
        FROM reached GROUP BY kind, catalog, object_id, sub_id, relation
        ORDER BY kind <> 'view', max(depth), catalog, object_id)
$$;
COMMENT ON FUNCTION _snowflake.dependents IS
    'internal: what depends on columns, through any depth of views, in an order to create it in';

CREATE FUNCTION _snowflake.objects_on(columns _snowflake.column[], catalog regclass) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT DISTINCT objid
        FROM unnest(columns) col, LATERAL (
            SELECT classid, objid FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, col.table_id, col.number)
            -- This keeps the lookup by column, which is quicker than any join of the whole catalog.
            OFFSET 0
        ) AS uses
        WHERE classid = catalog ORDER BY objid)
$$;
COMMENT ON FUNCTION _snowflake.objects_on IS
    'internal: the objects of one catalog that depend directly on any of the columns';
-- Names of objects and roles, as statements spell them.

CREATE FUNCTION _snowflake.object_name(catalog regclass, object_id oid, sub_id integer DEFAULT 0)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN sub_id <> 0 THEN 'COLUMN'
        WHEN type = 'table constraint' THEN 'CONSTRAINT'
        WHEN type = 'statistics object' THEN 'STATISTICS'
        ELSE upper(type COLLATE "C")
    END || ' ' || identity
    FROM pg_identify_object(catalog, object_id, sub_id)
    -- pg_identify_object raises an internal error for a table that is no catalog of objects.
    -- PostgreSQL 14 has rows of type p that name no catalog.
    WHERE EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND deptype <> 'p')
$$;
COMMENT ON FUNCTION _snowflake.object_name IS 'internal: an object as DROP and COMMENT name it';

CREATE FUNCTION _snowflake.role_name(role_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT CASE role_id WHEN 0 THEN 'PUBLIC' ELSE role_id::regrole::text END $$;
COMMENT ON FUNCTION _snowflake.role_name IS 'internal: a role as GRANT names it';

CREATE FUNCTION _snowflake.can_become(member name, role_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_has_role(member, role_id,
        CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
$$;
COMMENT ON FUNCTION _snowflake.can_become IS 'internal: whether a role may SET ROLE to another';

CREATE FUNCTION _snowflake.free_name(beside regclass, ending text, before_number text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text;
    schema regnamespace;
    suffix text := ending;
    attempt integer := 1;
BEGIN
    SELECT relname, relnamespace INTO stem, schema FROM pg_class WHERE oid = beside;
    LOOP
        -- PostgreSQL would cut a long name at its end, which is what tells it from the table's.
        WHILE stem <> ''
            AND octet_length(stem || suffix) > current_setting('max_identifier_length')::integer
        LOOP
            stem := left(stem, -1);
        END LOOP;
        EXIT WHEN to_regclass(format('%s.%I', schema, stem || suffix)) IS NULL;
        attempt := attempt + 1;
        suffix := ending || before_number || attempt;
    END LOOP;
    RETURN format('%s.%I', schema, stem || suffix);
END
$$;
COMMENT ON FUNCTION _snowflake.free_name IS
    'internal: a table''s qualified name with an ending, numbered if that is taken';

-- A trigger's name has one more character in front, which makes it fire last.
CREATE FUNCTION _snowflake.migration_of(object_name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT substring(object_name FROM '^.?(snowflake_online_[0-9a-f]{8})') $$;
COMMENT ON FUNCTION _snowflake.migration_of IS
    'internal: the online migration that made an object of this name for its own use, or NULL';

CREATE FUNCTION _snowflake.digest(content text, digits integer) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT left(encode(sha256(convert_to(content, 'UTF8')), 'hex'), digits) $$;
COMMENT ON FUNCTION _snowflake.digest IS 'internal: a short name that stands for a text';
-- Changing the keys of existing tables. One engine (files 1x) judges a change, turns it into steps,
-- takes the locks and runs the steps. Files 2x make steps that restore dropped objects, 3x find what
-- an adoption touches, and 4x name its risks. Adoption (5x), re-keying (6x) and the online path (7x, 8x)
-- are three plans over them.
--
-- This file has the findings: what a caller should know before anything changes.

CREATE TYPE _snowflake.finding AS (
    -- 'risk', 'blocker', or 'denied' for a blocker that is a missing right.
    kind text,
    note text
);
COMMENT ON TYPE _snowflake.finding IS 'internal: something that a caller should know beforehand';

CREATE FUNCTION _snowflake.refuse_blockers(action text, findings _snowflake.finding[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    notes text;
    denied boolean;
BEGIN
    SELECT string_agg(note, chr(10)), bool_or(kind = 'denied') INTO notes, denied
    FROM unnest(findings) WHERE kind <> 'risk';
    IF notes IS NOT NULL THEN
        RAISE USING
            ERRCODE = CASE WHEN denied THEN '42501' ELSE '55000' END,
            MESSAGE = 'cannot ' || action,
            DETAIL = notes,
            HINT = 'Nothing was changed. Clear each of these, and call the procedure again.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_blockers IS 'internal: raises one error for all blockers';

CREATE FUNCTION _snowflake.judge(action text, findings _snowflake.finding[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    risk text;
BEGIN
    PERFORM _snowflake.refuse_blockers(action, findings);
    FOR risk IN SELECT note FROM unnest(findings) ORDER BY note COLLATE "C" LOOP
        RAISE WARNING 'risk: %', risk;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.judge IS 'internal: refuses blockers, and warns of risks';

CREATE FUNCTION _snowflake.not_owned(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'denied', format(
        '%s belongs to role %s. Call this as a role that has the rights of every owner.',
        oid::regclass, relowner::regrole)
    FROM pg_class WHERE oid = ANY (relations) AND NOT pg_has_role(relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.not_owned IS 'internal: the relations that the caller may not alter';
-- Steps: the statements of a change, how a plan shows them, and how they are run.

CREATE TYPE _snowflake.step AS (
    -- 'prepare', 'backfill', 'index', 'swap' or 'finish'. An offline change is one long swap.
    phase text,
    sql text,
    -- The strongest lock that it takes on a table or view, or 'none'.
    lock text,
    rewrites boolean,
    -- Reading rows runs the functions of checks and indexes, which may need the caller's path.
    reads_rows boolean,
    -- The statement that takes it back, where a rollback cannot.
    undo text,
    note text,
    -- What to lock beforehand, for a step that has a transaction to itself.
    relations regclass[]
);
COMMENT ON TYPE _snowflake.step IS 'internal: one statement of a plan';

CREATE FUNCTION _snowflake.new_step(
    sql text, lock text, note text DEFAULT NULL, rewrites boolean DEFAULT false,
    reads_rows boolean DEFAULT false, phase text DEFAULT 'swap', undo text DEFAULT NULL,
    relations regclass[] DEFAULT '{}'
) RETURNS _snowflake.step
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT phase, sql, lock, rewrites, reads_rows OR rewrites, undo, note, relations $$;
COMMENT ON FUNCTION _snowflake.new_step IS 'internal: a step, with the usual values filled in';

CREATE FUNCTION _snowflake.plan_rows(findings _snowflake.finding[], steps _snowflake.step[])
    RETURNS TABLE (step integer, phase text, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (row_number() OVER (ORDER BY part, place, note COLLATE "C"))::integer,
        phase, sql, lock, rewrites, note
    FROM (
        SELECT DISTINCT 1, (kind = 'risk')::integer::bigint, NULL, NULL, NULL, false,
            CASE kind WHEN 'risk' THEN 'risk: ' ELSE 'blocker: ' END || note
        FROM unnest(findings)
        UNION ALL
        SELECT 2, ordinality, phase, sql, lock, rewrites, note FROM unnest(steps) WITH ORDINALITY
    ) AS listed(part, place, phase, sql, lock, rewrites, note)
    ORDER BY 1
$$;
COMMENT ON FUNCTION _snowflake.plan_rows IS 'internal: blockers, risks and steps as a plan''s rows';

-- Definitions are printed for a bare search_path, and read back the same only under it. But a user's
-- event trigger that sets no path runs under that of the statement, and may need the caller's.
CREATE FUNCTION _snowflake.ddl_path(caller_path text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat_ws(', ', 'pg_catalog',
        (SELECT nullif(btrim(caller_path), '')
            FROM pg_event_trigger JOIN pg_proc ON pg_proc.oid = evtfoid
            WHERE evtenabled <> 'D' AND pronamespace <> '_snowflake'::regnamespace
                AND NOT EXISTS (SELECT FROM unnest(proconfig) AS s WHERE starts_with(s, 'search_path='))
            LIMIT 1),
        'pg_temp')
$$;
COMMENT ON FUNCTION _snowflake.ddl_path IS 'internal: the search_path to run definitions under';

-- The SET clause puts the path back on return.
CREATE FUNCTION _snowflake.run(statement text, path text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed bigint;
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE statement;
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END
$$;
COMMENT ON FUNCTION _snowflake.run IS
    'internal: runs a statement under a search_path, and counts the rows that it changed';

CREATE FUNCTION _snowflake.run_all(statements text[], path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY coalesce(statements, '{}') LOOP
        PERFORM _snowflake.run(statement, path);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.run_all IS 'internal: runs statements in order under a search_path';

CREATE FUNCTION _snowflake.run_steps(action text, steps _snowflake.step[], caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    step _snowflake.step;
    done integer := 0;
BEGIN
    FOREACH step IN ARRAY coalesce(steps, '{}') LOOP
        done := done + 1;
        IF step.rewrites THEN
            RAISE NOTICE '%, change % of %: %', action, done, cardinality(steps), step.note;
        END IF;
        PERFORM _snowflake.run(
            step.sql, CASE WHEN step.reads_rows THEN caller_path ELSE ddl_path END);
    END LOOP;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
    -- Only PostgreSQL can tell whether an expression still makes sense with a bigint in it.
    RAISE USING
        ERRCODE = SQLSTATE,
        MESSAGE = format('cannot %s: %s', action, SQLERRM),
        DETAIL = format('This step failed: %s', step.sql),
        HINT = 'Nothing was changed. Change or drop the object that the step trips over, '
            'and try again.';
END
$$;
COMMENT ON FUNCTION _snowflake.run_steps IS 'internal: runs steps in order, in this transaction';

-- The first query on a table expands the SQL functions in its indexes, which may need the caller's
-- search_path. Later ones find them expanded, and can keep to the bare path.
CREATE FUNCTION _snowflake.load_indexes(table_id regclass, caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run(format('SELECT FROM %s LIMIT 0', table_id), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.load_indexes IS
    'internal: readies a table to be read under any path';
-- Taking exclusive locks on several tables without deadlocking the application.
--
-- PostgreSQL ends a transaction that has waited for deadlock_timeout and is then in a cycle. So an
-- attempt holds one lock while it waits for another only for a fraction of that time. If that is not
-- enough it lets go of everything, and the next attempt starts with the lock that was missing.

CREATE FUNCTION _snowflake.require_fresh_snapshots() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    isolation CONSTANT text := current_setting('transaction_isolation');
BEGIN
    IF isolation IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot change keys at isolation level %s', isolation),
            DETAIL = 'The transaction would miss what others commit before it has its locks.',
            HINT = 'Call the procedure after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_fresh_snapshots IS
    'internal: refuses a transaction that cannot see what is committed while it waits for a lock';

-- A statement that waits for an exclusive lock holds up every query behind it. So with no word from
-- the caller or the connection, the wait is short.
CREATE FUNCTION _snowflake.lock_timeout(given interval) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF given IS NULL THEN
        RETURN coalesce(nullif(current_setting('lock_timeout'), '0'), '5s');
    ELSIF given NOT BETWEEN '0' AND '24 days' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('lock_timeout "%s" is out of range', given),
            DETAIL = 'It runs from 0, which waits without limit, to 24 days.',
            HINT = 'Pass an interval such as ''5s''.';
    END IF;
    RETURN ceil(extract(epoch FROM given) * 1000) || 'ms';
END
$$;
COMMENT ON FUNCTION _snowflake.lock_timeout IS 'internal: how long a procedure waits for its locks';

CREATE FUNCTION _snowflake.lock_sql(relation regclass, mode text DEFAULT 'ACCESS EXCLUSIVE')
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- LOCK would go on to every table under a view, and refuses the other kinds of relation. Giving
    -- one the schema or the owner that it has locks it alone, and changes nothing.
    SELECT CASE
        WHEN relkind IN ('v', 'm') THEN format('ALTER %s SET SCHEMA %s',
            _snowflake.object_name('pg_class', relation), relnamespace::regnamespace)
        WHEN relkind IN ('S', 'f') THEN format('ALTER %s OWNER TO %s',
            _snowflake.object_name('pg_class', relation), relowner::regrole)
        ELSE format('LOCK TABLE %s%s IN %s MODE',
            CASE WHEN relhassubclass THEN 'ONLY ' END, relation, mode)
    END
    FROM pg_class WHERE oid = relation AND (relpersistence <> 't' OR relkind <> 'v')
$$;
COMMENT ON FUNCTION _snowflake.lock_sql IS
    'internal: locks one relation; NULL for a view that nobody else can use';

CREATE FUNCTION _snowflake.lock_steps(relations regclass[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE',
        'Only takes the lock, so that a wait comes before any work.')
    FROM unnest(relations) WITH ORDINALITY AS r(relation, place)
    JOIN pg_class c ON c.oid = relation, _snowflake.lock_sql(relation) AS statement
    WHERE statement IS NOT NULL AND relkind <> 'S' AND pg_has_role(relowner, 'USAGE')
    ORDER BY place
$$;
COMMENT ON FUNCTION _snowflake.lock_steps IS 'internal: the locks on tables and views, for a plan';

CREATE FUNCTION _snowflake.raise_lock_timeout(action text, timeout text, context text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE lock_not_available USING
        MESSAGE = format('cannot %s: lock timeout', action),
        DETAIL = format('No lock was granted within %s for %s.',
            timeout, split_part(context, chr(10), 1)),
        HINT = 'Nothing was changed. Try again when long transactions have ended, '
            'or with a longer lock_timeout.';
END
$$;
COMMENT ON FUNCTION _snowflake.raise_lock_timeout IS 'internal: says which wait ran out';

CREATE FUNCTION _snowflake.wait_until(deadline timestamptz) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN isfinite(deadline)
        THEN greatest(1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text
        ELSE '0'
    END
$$;
COMMENT ON FUNCTION _snowflake.wait_until IS 'internal: the lock_timeout that ends at a time';

-- Autovacuum gives way only to a request that has waited for deadlock_timeout, which a brief attempt
-- never has. This weaker lock can wait that long, since reads and writes pass it in the queue.
CREATE FUNCTION _snowflake.outwait_vacuum(relations regclass[]) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_all(ARRAY(
        SELECT format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', c.oid::regclass)
        FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND mode = 'ShareUpdateExclusiveLock' AND granted AND pid <> pg_backend_pid()
            AND relation = ANY (relations) AND relkind IN ('r', 'p')
            AND pg_has_role(relowner, 'USAGE')), 'pg_catalog, pg_temp')
$$;
COMMENT ON FUNCTION _snowflake.outwait_vacuum IS 'internal: makes autovacuum leave tables';

-- `scope` is a query for an array of all relations that `work` will lock, partitions too. It may
-- raise an error for a blocker. An `online` caller never keeps a queue waiting for more than a
-- moment. Any other may queue for its first lock until the timeout, as it holds none meanwhile.
-- To keep the locks short, an online scope is not asked again under them. Its work gets the locked
-- relations as $1, and raises lock_not_available if it finds that it needs more.
CREATE FUNCTION _snowflake.run_locked(
    action text, scope text, work text, timeout text, caller_path text, online boolean DEFAULT false,
    mode text DEFAULT 'ACCESS EXCLUSIVE'
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 SET jit = off
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    moment CONSTANT interval := least('100ms', current_setting('deadlock_timeout')::interval / 4);
    deadline CONSTANT timestamptz :=
        coalesce(clock_timestamp() + nullif(timeout::interval, '0'), 'infinity');
    attempts integer := 0;
    attempt_ends timestamptz;
    wanted regclass[];
    held regclass[];
    target record;
    missing regclass;
    waits_long boolean;
    all_held boolean;
    context text;
BEGIN
    PERFORM _snowflake.require_fresh_snapshots();
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', _snowflake.wait_until(deadline), true);
            EXECUTE scope INTO wanted;
            PERFORM _snowflake.outwait_vacuum(wanted);
            held := '{}';
            all_held := true;
            waits_long := NOT online;
            attempt_ends := NULL;
            -- Others may add a view or a foreign key meanwhile, so look again until all is locked.
            WHILE EXISTS (SELECT unnest(wanted) EXCEPT SELECT unnest(held)) LOOP
                FOR target IN
                    SELECT relation, _snowflake.lock_sql(relation, mode) AS statement,
                        pg_has_role(relowner, 'USAGE') OR relkind IN ('r', 'p')
                            AND has_schema_privilege(relnamespace, 'USAGE')
                            AND has_table_privilege(relation, 'UPDATE, DELETE, TRUNCATE') AS allowed
                    FROM unnest(wanted) WITH ORDINALITY AS r(relation, place)
                    JOIN pg_class c ON c.oid = relation
                    ORDER BY relation IS DISTINCT FROM missing, place
                LOOP
                    all_held := all_held AND target.allowed;
                    CONTINUE WHEN target.statement IS NULL OR NOT target.allowed;
                    missing := target.relation;
                    attempt_ends := coalesce(attempt_ends, clock_timestamp() + moment);
                    PERFORM set_config('lock_timeout', _snowflake.wait_until(
                        CASE WHEN waits_long THEN deadline ELSE attempt_ends END), true);
                    PERFORM _snowflake.run(target.statement || CASE
                        WHEN clock_timestamp() > attempt_ends AND target.statement LIKE 'LOCK %'
                        THEN ' NOWAIT' ELSE ''
                    END, ddl_path);
                    waits_long := false;
                END LOOP;
                held := wanted;
                EXIT WHEN online;
                EXECUTE scope INTO wanted;
            END LOOP;

            -- The work itself has to wait for a table that the caller may not lock beforehand.
            PERFORM set_config('lock_timeout', CASE WHEN all_held AND NOT online THEN timeout
                ELSE _snowflake.wait_until(clock_timestamp() + moment) END, true);
            EXECUTE work USING held;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        END;
        IF clock_timestamp() >= deadline THEN
            PERFORM _snowflake.raise_lock_timeout(action, timeout, context);
        END IF;
        -- The queue drains meanwhile. A random length keeps attempts out of step with a steady load.
        attempts := attempts + 1;
        PERFORM pg_sleep(extract(epoch FROM moment) * least(attempts, 10) * (0.5 + random()));
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.run_locked IS
    'internal: runs a statement with relations locked exclusively, trying until a timeout';
-- The steps that make a trigger, a rule or a policy again, just as it is now.

CREATE FUNCTION _snowflake.comments_sql(
    catalog regclass, object_id oid, only_column smallint DEFAULT NULL
) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s IS %L',
        _snowflake.object_name(catalog, object_id, objsubid), description)
    FROM pg_description
    WHERE (classoid, objoid) = (catalog, object_id) AND objsubid = coalesce(only_column, objsubid)
    UNION ALL
    SELECT format('SECURITY LABEL FOR %I ON %s IS %L',
        provider, _snowflake.object_name(catalog, object_id, objsubid), label)
    FROM pg_seclabel
    WHERE (classoid, objoid) = (catalog, object_id) AND objsubid = coalesce(only_column, objsubid)
$$;
COMMENT ON FUNCTION _snowflake.comments_sql IS
    'internal: restores the comments and security labels of an object and its columns';

CREATE FUNCTION _snowflake.comment_steps(catalog regclass, object_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'SHARE UPDATE EXCLUSIVE')
    FROM _snowflake.comments_sql(catalog, object_id) AS statement
$$;
COMMENT ON FUNCTION _snowflake.comment_steps IS 'internal: comments_sql as steps';

CREATE FUNCTION _snowflake.firing_sql(table_id regclass, kind text, object_name name, state "char")
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s %s %s %I', table_id,
        CASE state
            WHEN 'O' THEN 'ENABLE' WHEN 'D' THEN 'DISABLE'
            WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS'
        END, kind, object_name)
$$;
COMMENT ON FUNCTION _snowflake.firing_sql IS 'internal: sets when a trigger or a rule fires';

CREATE FUNCTION _snowflake.trigger_steps(trigger_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies AS (
        SELECT oid, tgrelid, tgname, tgenabled FROM pg_trigger WHERE oid = trigger_id
        UNION ALL
        SELECT t.oid, t.tgrelid, t.tgname, t.tgenabled
        FROM copies
        JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON (t.tgrelid, t.tgparentid) = (inhrelid, copies.oid)
    )
    SELECT _snowflake.new_step(pg_get_triggerdef(trigger_id), 'SHARE ROW EXCLUSIVE')
    UNION ALL
    SELECT _snowflake.new_step(
        _snowflake.firing_sql(tgrelid, 'TRIGGER', tgname, tgenabled), 'SHARE ROW EXCLUSIVE')
    FROM copies WHERE tgenabled <> 'O'
    UNION ALL
    SELECT _snowflake.comment_steps('pg_trigger', oid) FROM copies
$$;
COMMENT ON FUNCTION _snowflake.trigger_steps IS 'internal: makes a trigger again';

CREATE FUNCTION _snowflake.rule_steps(rule_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(rtrim(pg_get_ruledef(rule_id), ';'), 'ACCESS EXCLUSIVE')
    UNION ALL
    SELECT _snowflake.new_step(
        _snowflake.firing_sql(ev_class, 'RULE', rulename, ev_enabled), 'ACCESS EXCLUSIVE')
    FROM pg_rewrite WHERE oid = rule_id AND ev_enabled <> 'O'
    UNION ALL
    SELECT _snowflake.comment_steps('pg_rewrite', rule_id)
$$;
COMMENT ON FUNCTION _snowflake.rule_steps IS 'internal: makes a rule again';

CREATE FUNCTION _snowflake.policy_steps(policy_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass,
            CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
            CASE polcmd
                WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                WHEN 'd' THEN 'DELETE' WHEN '*' THEN 'ALL'
            END,
            (SELECT string_agg(_snowflake.role_name(r), ', ') FROM unnest(polroles) r),
            ' USING (' || pg_get_expr(polqual, polrelid) || ')',
            ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'),
        'ACCESS EXCLUSIVE')
    FROM pg_policy WHERE oid = policy_id
    UNION ALL
    SELECT _snowflake.comment_steps('pg_policy', policy_id)
$$;
COMMENT ON FUNCTION _snowflake.policy_steps IS 'internal: makes a row security policy again';

-- FORCE ROW LEVEL SECURITY hides rows from a table's owner too, even while PostgreSQL checks a
-- foreign key. The owner may lift it, and under an exclusive lock nobody else sees that.
CREATE FUNCTION _snowflake.row_security_sql(tables regclass[])
    RETURNS TABLE (table_id regclass, lift text, restore text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid::regclass,
        format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', oid::regclass),
        format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', oid::regclass)
    FROM pg_class
    WHERE oid = ANY (tables) AND pg_has_role(relowner, 'USAGE') AND row_security_active(oid)
    ORDER BY oid
$$;
COMMENT ON FUNCTION _snowflake.row_security_sql IS
    'internal: lifts and restores the row security that binds the caller on its own tables';
-- The steps that make indexes again, with the primary key, unique and exclusion constraints that
-- they serve.

CREATE FUNCTION _snowflake.options_list(options text[], prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ')
    FROM pg_options_to_table(options)
$$;
COMMENT ON FUNCTION _snowflake.options_list IS 'internal: stored options as WITH (...) takes them';

CREATE FUNCTION _snowflake.index_parts(
    index_id oid, OUT method text, OUT body text, OUT predicate text
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT quote_ident(amname), substr(definition, length(head) + 1,
        length(definition) - length(head) - length(tail)), tail
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    JOIN pg_am am ON am.oid = relam,
    pg_get_indexdef(indexrelid) AS definition,
    format('CREATE %sINDEX %I ON %s%s USING %I ', CASE WHEN indisunique THEN 'UNIQUE ' END, relname,
        CASE relkind WHEN 'I' THEN 'ONLY ' END,
        (pg_identify_object(c.tableoid, indrelid, 0)).identity, amname) AS head,
    coalesce(' WHERE ' || pg_get_expr(indpred, indrelid), '') AS tail
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.index_parts IS
    'internal: an index''s access method, its columns and options, and its WHERE clause';

CREATE FUNCTION _snowflake.tablespace_clause(relation oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN reltablespace <> 0
            OR relkind <> 'I' AND current_setting('default_tablespace') <> ''
        THEN format(' TABLESPACE %I', spcname) ELSE ''
    END
    FROM pg_class c, pg_database, pg_tablespace s
    WHERE c.oid = relation AND datname = current_database()
        AND s.oid = coalesce(nullif(reltablespace, 0), dattablespace)
$$;
COMMENT ON FUNCTION _snowflake.tablespace_clause IS
    'internal: puts a new index where this one is, if it would not go there anyway';

CREATE FUNCTION _snowflake.index_attribute_steps(index_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, lock, format('Restores a setting of %s.', c.oid::regclass))
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, LATERAL (
        SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I',
            indrelid::regclass, relname), 'ACCESS EXCLUSIVE'
        WHERE indisreplident
        UNION ALL
        SELECT format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname),
            'SHARE UPDATE EXCLUSIVE'
        WHERE indisclustered
        UNION ALL
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
            c.oid::regclass, attnum, attstattarget), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_attribute WHERE attrelid = index_id AND attstattarget >= 0
        UNION ALL
        SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', c.oid::regclass, extname),
            'ACCESS EXCLUSIVE'
        FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
        WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'x')
        UNION ALL
        SELECT _snowflake.comments_sql('pg_class', index_id), 'SHARE UPDATE EXCLUSIVE'
    ) AS settings(statement, lock)
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.index_attribute_steps IS
    'internal: restores what an index has besides its definition';

CREATE FUNCTION _snowflake.index_constraint(index_id oid) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.* FROM pg_index JOIN pg_constraint c ON (conrelid, conindid) = (indrelid, indexrelid)
    WHERE indexrelid = index_id AND contype IN ('p', 'u', 'x')
$$;
COMMENT ON FUNCTION _snowflake.index_constraint IS 'internal: the constraint that owns an index';

CREATE FUNCTION _snowflake.drop_index_steps(indexes oid[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        CASE WHEN con.oid IS NULL THEN format('DROP INDEX %s', c.oid::regclass)
            ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
        END, 'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM pg_class c LEFT JOIN _snowflake.index_constraint(c.oid) con ON true
    WHERE c.oid = ANY (indexes) AND NOT relispartition ORDER BY c.oid
$$;
COMMENT ON FUNCTION _snowflake.drop_index_steps IS
    'internal: drops indexes, and with them those of their partitions';

-- `built` names an index that is there already, and only has to take this one's place.
CREATE FUNCTION _snowflake.create_index_sql(index_id oid, built name) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(array_remove(CASE
        -- USING INDEX takes neither of these kinds.
        WHEN con.oid IS NOT NULL AND (relkind = 'I' OR indisexclusion) THEN ARRAY[
            add_constraint || left(definition, length(definition) - length(timing))
                || CASE WHEN contype = 'x' OR reloptions IS NULL THEN ''
                    ELSE format(' WITH (%s)', _snowflake.options_list(reloptions)) END
                || timing,
            CASE WHEN reltablespace <> 0
                THEN format('ALTER INDEX %s SET%s', c.oid::regclass, place) END]
        ELSE ARRAY[
            CASE WHEN built IS NULL THEN (
                SELECT format('CREATE %sINDEX %I ON ONLY %s USING %s %s%s%s',
                    CASE WHEN indisunique THEN 'UNIQUE ' END, relname, indrelid::regclass,
                    method, body, place, predicate)
                FROM _snowflake.index_parts(index_id))
            ELSE format('ALTER INDEX %s.%I RENAME TO %I', relnamespace::regnamespace, built, relname)
            END,
            add_constraint || CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END
                || format(' USING INDEX %I', relname) || timing]
    END, NULL))
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN _snowflake.index_constraint(index_id) con ON true,
    _snowflake.tablespace_clause(index_id) AS place,
    pg_get_constraintdef(con.oid) AS definition,
    format('ALTER TABLE ONLY %s ADD CONSTRAINT %I ', indrelid::regclass, relname) AS add_constraint,
    concat(CASE WHEN condeferrable THEN ' DEFERRABLE' END,
        CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END) AS timing
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.create_index_sql IS
    'internal: makes one index again with its constraint, but not those of its partitions';

-- Each partition's index is made alone and then attached, so that it keeps what is its own.
CREATE FUNCTION _snowflake.index_steps(indexes oid[], built name[] DEFAULT '{}')
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE',
        format('Restores index %s.', id::regclass), reads_rows => true)
    FROM unnest(indexes, built) AS listed(id, twin),
        _snowflake.create_index_sql(id, twin) WITH ORDINALITY AS s(statement, place)
    ORDER BY id, place)
    UNION ALL
    (SELECT _snowflake.new_step(
        format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, inhrelid::regclass),
        'ACCESS EXCLUSIVE', format('Restores index %s.', inhparent::regclass))
    FROM _snowflake.with_children(indexes::regclass[]) JOIN pg_inherits ON inhrelid = table_id
    ORDER BY depth DESC, inhrelid)
    UNION ALL
    SELECT _snowflake.index_attribute_steps(id) FROM unnest(indexes) AS id
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', con.oid)
    FROM unnest(indexes) AS id, _snowflake.index_constraint(id) con
$$;
COMMENT ON FUNCTION _snowflake.index_steps IS
    'internal: makes indexes again, which must be listed with those of their partitions';
-- The steps that make constraints and statistics objects again, just as they are now.

-- Nearly all constraints have the same conparentid, zero, so the planner expects an equality to find
-- them all, and reads the whole catalog for each call. It expects a range to find few.
CREATE FUNCTION _snowflake.foreign_key_copies(constraint_id oid)
    RETURNS TABLE (copy_id oid, depth integer)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies(id, referenced, depth) AS (
        SELECT oid, confrelid, 0 FROM pg_constraint WHERE oid = constraint_id
        UNION ALL
        SELECT oid, confrelid, depth + 1
        FROM copies, LATERAL (
            SELECT oid, confrelid FROM pg_constraint WHERE conparentid BETWEEN id AND id OFFSET 0
        ) AS children
        WHERE confrelid = referenced
    )
    SELECT id, depth FROM copies ORDER BY depth DESC, id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_copies IS
    'internal: a foreign key''s copies on the partitions of its table, and last the key itself';

CREATE FUNCTION _snowflake.add_constraint_sql(constraint_id oid, unchecked boolean DEFAULT false)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, conname,
        pg_get_constraintdef(oid), CASE WHEN unchecked AND convalidated THEN ' NOT VALID' END)
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.add_constraint_sql IS
    'internal: adds a constraint again, and if unchecked leaves the stored rows for later';

CREATE FUNCTION _snowflake.drop_constraint_step(constraint_id oid) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.drop_constraint_step IS 'internal: drops a constraint';

CREATE FUNCTION _snowflake.validate_step(constraint_id oid) RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        'SHARE UPDATE EXCLUSIVE', format('Checks the rows of %s.', conrelid::regclass),
        reads_rows => true)
    FROM pg_constraint WHERE oid = constraint_id
$$;
COMMENT ON FUNCTION _snowflake.validate_step IS 'internal: validates a constraint';

-- Each partition's copy is added first, for its parent's to take over. So it keeps its name and its
-- comment, and stays valid under a parent that is not.
CREATE FUNCTION _snowflake.foreign_key_steps(constraint_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(_snowflake.add_constraint_sql(copy_id), 'SHARE ROW EXCLUSIVE',
        format('Restores %s.', pg_describe_object('pg_constraint'::regclass, copy_id, 0)),
        reads_rows => true)
    FROM _snowflake.foreign_key_copies(constraint_id)
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', copy_id)
    FROM _snowflake.foreign_key_copies(constraint_id)
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_steps IS 'internal: makes a foreign key again';

-- Before PostgreSQL 18, NOT NULL has no row in pg_constraint, and so no name.
CREATE FUNCTION _snowflake.not_nulls(columns _snowflake.column[])
    RETURNS TABLE (
        col _snowflake.column, constraint_id oid, is_valid boolean, is_inherited boolean,
        is_own boolean, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT col, con.oid, coalesce(convalidated, true), coalesce(coninhcount > 0, false),
        coalesce(conislocal, true) OR NOT EXISTS (
            SELECT FROM pg_inherits JOIN pg_constraint parent ON parent.conrelid = inhparent
            WHERE inhrelid = attrelid
                AND (parent.conname, parent.convalidated) = (con.conname, con.convalidated)),
        depth
    FROM unnest(columns) col
    JOIN _snowflake.with_children(_snowflake.tables_of(columns)) USING (table_id)
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number) AND attnotnull
    LEFT JOIN pg_constraint con ON conrelid = attrelid AND contype = 'n' AND conkey = ARRAY[attnum]
$$;
COMMENT ON FUNCTION _snowflake.not_nulls IS
    'internal: the NOT NULL columns, and whether each has more than a copy of its parent''s rule';

CREATE FUNCTION _snowflake.drop_not_null_steps(columns _snowflake.column[])
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP NOT NULL', (col).table_id, (col).name),
        'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM _snowflake.not_nulls(columns) WHERE is_own ORDER BY depth, col
$$;
COMMENT ON FUNCTION _snowflake.drop_not_null_steps IS 'internal: lets columns be null';

CREATE FUNCTION _snowflake.not_null_steps(columns _snowflake.column[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT _snowflake.new_step(
        coalesce(_snowflake.add_constraint_sql(constraint_id),
            format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', (col).table_id, (col).name)),
        'ACCESS EXCLUSIVE', format('Restores NOT NULL on %s.', _snowflake.label(col)))
    FROM _snowflake.not_nulls(columns) WHERE is_own ORDER BY depth DESC, col)
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', constraint_id)
    FROM _snowflake.not_nulls(columns) WHERE constraint_id IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.not_null_steps IS 'internal: makes columns NOT NULL again';

CREATE FUNCTION _snowflake.statistics_attribute_steps(statistics_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER STATISTICS %s.%I %s', stxnamespace::regnamespace, stxname, setting),
        'SHARE UPDATE EXCLUSIVE', format('Restores a setting of statistics object %I.', stxname))
    FROM pg_statistic_ext, unnest(ARRAY[
        'SET STATISTICS ' || nullif(stxstattarget, -1),
        CASE WHEN pg_get_userbyid(stxowner) <> current_user
            THEN 'OWNER TO ' || stxowner::regrole END
    ]) AS setting
    WHERE oid = statistics_id AND setting IS NOT NULL AND pg_has_role(stxowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.statistics_attribute_steps IS
    'internal: restores a statistics object''s target and owner';
-- The steps that make a view or a materialized view again, just as it is now.

CREATE FUNCTION _snowflake.grants(relation regclass, only_column smallint DEFAULT NULL)
    RETURNS TABLE (statement text, grantor regrole, as_grantor boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- In the order of the list, where a grant option precedes the grants made with it.
    SELECT format('GRANT %s ON %s TO %s%s', string_agg(privilege_type || columns, ', '), relation,
            _snowflake.role_name(grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),
        nullif(a.grantor, relowner)::regrole,
        a.grantor <> relowner AND _snowflake.can_become(session_user, a.grantor)
            AND has_schema_privilege(a.grantor, relnamespace, 'USAGE')
            -- SET ROLE is forbidden inside a function that runs as its definer.
            AND current_user = coalesce(nullif(current_setting('role'), 'none'), session_user)
    FROM pg_class c,
        LATERAL (
            SELECT 0, '', coalesce(relacl, acldefault('r', relowner))
            UNION ALL
            SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = c.oid
        ) AS lists(number, columns, list),
        unnest(list) WITH ORDINALITY AS items(item, place),
        aclexplode(ARRAY[item]) a
    WHERE c.oid = relation AND number = coalesce(only_column, number)
    GROUP BY number, place, a.grantor, grantee, is_grantable, relowner, relnamespace
    ORDER BY number, place, is_grantable
$$;
COMMENT ON FUNCTION _snowflake.grants IS
    'internal: the grants on a relation and its columns, with the grantor unless it is the owner';

CREATE FUNCTION _snowflake.grants_sql(relation regclass, only_column smallint DEFAULT NULL)
    RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Each is made by its grantor, so that revoking the grantor's option still takes it along.
    SELECT unnest(CASE WHEN as_grantor
        THEN ARRAY[format('SET LOCAL ROLE %s', grantor), statement,
            format('SET LOCAL ROLE %L', current_setting('role'))]
        ELSE ARRAY[statement]
    END)
    FROM _snowflake.grants(relation, only_column)
$$;
COMMENT ON FUNCTION _snowflake.grants_sql IS 'internal: makes the grants on a relation again';

-- The caller's default privileges apply to the new view, and must not open it to anyone.
CREATE FUNCTION _snowflake.revoke_defaults_sql(view_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('REVOKE ALL ON %s FROM %s', view_id,
        string_agg(DISTINCT _snowflake.role_name(holder), ', '))
    FROM pg_class c, LATERAL (
        SELECT relowner
        UNION
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
            AND defaclnamespace IN (0, relnamespace)
    ) AS holders(holder)
    WHERE c.oid = view_id
$$;
COMMENT ON FUNCTION _snowflake.revoke_defaults_sql IS 'internal: takes every right on a new view';

CREATE FUNCTION _snowflake.view_column_steps(view_id regclass) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(format('ALTER %s ALTER COLUMN %I SET %s',
            _snowflake.object_name('pg_class', view_id), attname, setting),
        -- The second and third settings only concern statistics.
        CASE WHEN place IN (2, 3) THEN 'SHARE UPDATE EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END)
    FROM pg_attribute
    JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
    unnest(ARRAY[
        'DEFAULT ' || pg_get_expr(adbin, adrelid),
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Only the options that a user can set: some releases keep their own among them.
        '(' || _snowflake.options_list(
            ARRAY(SELECT o FROM unnest(attoptions) o WHERE starts_with(o, 'n_distinct'))) || ')',
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        'STORAGE ' || CASE nullif(attstorage, typstorage)
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN'
            WHEN 'x' THEN 'EXTENDED'
        END
    ]) WITH ORDINALITY AS settings(setting, place)
    WHERE attrelid = view_id AND attnum > 0 AND setting IS NOT NULL
    ORDER BY attnum
$$;
COMMENT ON FUNCTION _snowflake.view_column_steps IS
    'internal: restores the defaults and storage settings of a view''s columns';

CREATE FUNCTION _snowflake.view_steps(view_id regclass) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- A materialized view starts empty and goes to its owner first: its query and its index
    -- expressions must never run with the caller's rights.
    SELECT _snowflake.new_step(unnest(ARRAY[
        format('CREATE %s%s%s%s AS%s%s', view_name, ' USING ' || quote_ident(amname),
            ' WITH (' || nullif(concat_ws(', ', _snowflake.options_list(c.reloptions),
                _snowflake.options_list(toast.reloptions, 'toast.')), '') || ')',
            ' TABLESPACE ' || quote_ident(spcname), rtrim(pg_get_viewdef(view_id), ';'),
            CASE c.relkind WHEN 'm' THEN ' WITH NO DATA' END),
        format('ALTER %s OWNER TO %s', view_name, c.relowner::regrole)]), 'ACCESS EXCLUSIVE')
    FROM pg_class c
    LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
    LEFT JOIN pg_am am ON am.oid = c.relam
    LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace,
    _snowflake.object_name('pg_class', view_id) AS view_name
    WHERE c.oid = view_id
    UNION ALL SELECT _snowflake.new_step(_snowflake.revoke_defaults_sql(view_id), 'none')
    UNION ALL SELECT _snowflake.new_step(_snowflake.grants_sql(view_id), 'none')
    UNION ALL SELECT _snowflake.view_column_steps(view_id)
    UNION ALL
    SELECT _snowflake.new_step(sql, lock) FROM _snowflake.index_steps(
        ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = view_id))
    UNION ALL SELECT _snowflake.comment_steps('pg_class', view_id)
    UNION ALL SELECT _snowflake.comment_steps('pg_type', reltype) FROM pg_class WHERE oid = view_id
$$;
COMMENT ON FUNCTION _snowflake.view_steps IS 'internal: makes a view or a materialized view again';

-- The settings make constants print so that they read back exactly.
CREATE FUNCTION _snowflake.definition_steps(catalog regclass, object_id oid)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.view_steps(object_id) WHERE catalog = 'pg_class'::regclass
    UNION ALL
    SELECT _snowflake.trigger_steps(object_id) WHERE catalog = 'pg_trigger'::regclass
    UNION ALL
    SELECT _snowflake.rule_steps(object_id) WHERE catalog = 'pg_rewrite'::regclass
    UNION ALL
    SELECT _snowflake.policy_steps(object_id) WHERE catalog = 'pg_policy'::regclass
$$;
COMMENT ON FUNCTION _snowflake.definition_steps IS
    'internal: makes a view, trigger, rule or policy again';
-- What adopting a key touches, offline or online.

CREATE TYPE _snowflake.adoption AS (
    key _snowflake.column,
    layout snowflake_layout,
    generator text,
    -- The key in its table and in every partition or child.
    family _snowflake.column[],
    -- Whether any of the family still needs its default.
    sets_default boolean,
    linked _snowflake.column[],
    -- Those of the linked columns that are not yet bigint.
    narrow _snowflake.column[],
    dependents _snowflake.dependent[],
    -- These use a narrow column. The foreign keys are listed without their copies on partitions.
    indexes oid[],
    foreign_keys oid[],
    checks oid[],
    -- The tables at both ends of those foreign keys, with their partitions.
    rechecked regclass[],
    -- Every table and view that is altered, in the order to lock them in.
    relations regclass[]
);
COMMENT ON TYPE _snowflake.adoption IS 'internal: everything that adopting one key touches';

CREATE FUNCTION _snowflake.is_integer(col _snowflake.column) RETURNS boolean
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT col.base_type = ANY ('{int2,int4,int8}'::regtype[]) $$;
COMMENT ON FUNCTION _snowflake.is_integer IS 'internal: whether a column has an integer type';

-- A connection keeps the plans of a trigger's function, with the old types in them, until the
-- function or the trigger is a new one. Only its owner can renew the function.
CREATE FUNCTION _snowflake.triggers_to_renew(tables regclass[]) RETURNS SETOF _snowflake.dependent
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'attached', 'pg_trigger'::regclass, t.oid, 0, tgrelid::regclass, 1
    FROM pg_trigger t
    JOIN pg_proc p ON p.oid = tgfoid
    JOIN pg_language l ON l.oid = prolang
    WHERE tgrelid = ANY (tables) AND tgparentid = 0 AND lanname = 'plpgsql'
        AND NOT pg_has_role(proowner, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')
        AND has_schema_privilege(pronamespace, 'USAGE')
    ORDER BY t.oid
$$;
COMMENT ON FUNCTION _snowflake.triggers_to_renew IS
    'internal: the triggers whose PL/pgSQL function belongs to another role';

-- What an online migration has added for its own use is left out.
CREATE FUNCTION _snowflake.adoption_of(
    table_name regclass, column_name name, layout snowflake_layout,
    other_types regtype[] DEFAULT '{numeric,text,varchar}', generator text DEFAULT NULL
) RETURNS _snowflake.adoption
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a _snowflake.adoption;
    constraints oid[];
    layout_text text;
BEGIN
    a.key := _snowflake.key_column(table_name, column_name, other_types);
    a.layout := _snowflake.column_layout(table_name, (a.key).name, layout, 'twitter');
    layout_text := _snowflake.layout_text(a.layout);
    IF layout_text = 'daily' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'cannot adopt a column in layout "daily"',
            DETAIL = 'That layout belongs to snowflake_daily_nextval, which needs a key.',
            HINT = 'Choose another layout, or set the default with ALTER TABLE.';
    END IF;
    a.generator := coalesce(
        generator, _snowflake.default_generator(table_name, (a.key).name), 'snowflake_nextval');
    a.family := ARRAY(
        SELECT _snowflake.column_of(table_id, (a.key).name)
        FROM _snowflake.with_children(ARRAY[table_name]) ORDER BY depth, table_id);
    a.sets_default := NOT _snowflake.is_integer(a.key) OR EXISTS (
        SELECT FROM unnest(a.family)
        WHERE _snowflake.layout_text(_snowflake.default_layout(table_id, name))
                IS DISTINCT FROM layout_text
            OR _snowflake.default_generator(table_id, name) <> generator);
    a.linked := _snowflake.linked_columns(a.key, with_parents => true);
    a.narrow := ARRAY(SELECT col FROM unnest(a.linked) col WHERE base_type <> 'bigint'::regtype);

    a.dependents := _snowflake.dependents(a.narrow);
    a.dependents := ARRAY(
        SELECT d FROM unnest(a.dependents || ARRAY(
            SELECT t FROM _snowflake.triggers_to_renew(_snowflake.tables_of(a.narrow)) t
            EXCEPT
            SELECT d FROM unnest(a.dependents) d)) d
        WHERE catalog <> 'pg_trigger'::regclass
            OR (SELECT _snowflake.migration_of(tgname) FROM pg_trigger WHERE oid = object_id) IS NULL);
    constraints := _snowflake.objects_on(a.narrow, 'pg_constraint');
    a.indexes := ARRAY(
        SELECT oid FROM pg_class
        WHERE relkind IN ('i', 'I') AND _snowflake.migration_of(relname) IS NULL
            AND oid = ANY (_snowflake.objects_on(a.narrow, 'pg_class') || ARRAY(
                SELECT conindid FROM pg_constraint WHERE oid = ANY (constraints) AND contype <> 'f'))
        ORDER BY oid);
    -- A foreign key between other columns may rest on an index that only includes a narrow one.
    a.foreign_keys := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0
            AND (oid IN (SELECT unnest(constraints)) OR conindid IN (SELECT unnest(a.indexes)))
        ORDER BY oid);
    a.checks := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE oid = ANY (constraints) AND contype = 'c' AND _snowflake.migration_of(conname) IS NULL
        ORDER BY oid);
    a.rechecked := ARRAY(
        WITH ends AS (
            SELECT c.oid::regclass AS id, relkind
            FROM pg_constraint con JOIN pg_class c ON c.oid IN (conrelid, confrelid)
            WHERE con.oid = ANY (a.foreign_keys)
        )
        SELECT id FROM ends
        UNION
        SELECT table_id
        FROM _snowflake.with_children(ARRAY(SELECT DISTINCT id FROM ends WHERE relkind = 'p')));

    -- A query locks a view before what lies under it. The same order avoids a deadlock with it.
    a.relations := ARRAY(
        SELECT relation FROM (
            SELECT relation, CASE kind WHEN 'view' THEN depth ELSE 0 END
            FROM unnest(a.dependents) WHERE kind <> 'blocker'
            UNION ALL
            SELECT table_id, 0 FROM unnest(a.narrow)
            UNION ALL
            -- ALTER TABLE locks those of other roles too, but the caller may not do so beforehand.
            SELECT oid, 0 FROM pg_class
            WHERE oid = ANY (a.rechecked) AND pg_has_role(relowner, 'USAGE')
            UNION ALL
            SELECT table_id, 0 FROM unnest(a.family) WHERE a.sets_default
        ) AS touched(relation, depth)
        GROUP BY relation ORDER BY max(depth) DESC, relation <> table_name, relation);
    RETURN a;
END
$$;
COMMENT ON FUNCTION _snowflake.adoption_of IS 'internal: finds everything that an adoption touches';

CREATE FUNCTION _snowflake.own_sequences(columns _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, sequence_id regclass, is_identity boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT col, s.oid::regclass, deptype = 'i'
    FROM unnest(columns) col
    JOIN pg_depend
        ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, col.table_id, col.number)
    JOIN pg_class s ON (classid, objid) = (s.tableoid, s.oid) AND relkind = 'S'
    ORDER BY s.oid
$$;
COMMENT ON FUNCTION _snowflake.own_sequences IS
    'internal: the sequences of serial and identity columns';

CREATE FUNCTION _snowflake.adoption_locks(a _snowflake.adoption) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT a.relations
        || ARRAY(SELECT unnest(a.rechecked) EXCEPT SELECT unnest(a.relations))
        || ARRAY(
            SELECT sequence_id FROM _snowflake.own_sequences(
                a.narrow || CASE WHEN a.sets_default THEN a.family END)
            -- An identity's sequence cannot be given an owner, which is how sequences are locked.
            WHERE NOT is_identity)
$$;
COMMENT ON FUNCTION _snowflake.adoption_locks IS 'internal: every relation that an adoption locks';
-- What in the catalog forbids an adoption.

CREATE FUNCTION _snowflake.column_blockers(narrow _snowflake.column[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker',
        format('%s cannot become a bigint: %s', _snowflake.label(col), why)
    FROM unnest(narrow) col
    JOIN pg_class c ON c.oid = col.table_id
    JOIN pg_type row_type ON row_type.oid = c.reltype
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number),
    LATERAL (
        SELECT format('its type is the domain %s. Give it a domain over bigint.', atttypid::regtype)
        WHERE atttypid <> col.base_type
        UNION ALL
        SELECT format('its table is of type %s. Use ALTER TYPE on that.', reloftype::regtype)
        WHERE reloftype <> 0
        UNION ALL
        SELECT 'it is inherited from several parents. Detach all but one with NO INHERIT.'
        WHERE attinhcount > 1
        UNION ALL
        SELECT format('index %s has an operator class for its present type. Drop that first.',
            indexrelid::regclass)
        FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) AS listed(number, class)
        WHERE indrelid = c.oid AND listed.number = col.number
            AND NOT (SELECT opcdefault FROM pg_opclass WHERE oid = class)
        UNION ALL
        -- Only the columns of a partition key depend on their own table.
        SELECT 'it is in the partition key. Move the rows to a table that has it as a bigint.'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = (c.tableoid, c.oid, col.number)
            AND (refclassid, refobjid, refobjsubid, deptype) = (c.tableoid, c.oid, 0, 'i')
        UNION ALL
        SELECT format('%s stores whole rows of its table. Change or drop that first.',
            pg_describe_object(classid, objid, objsubid))
        FROM pg_depend JOIN pg_class holder ON (classid, objid) = (holder.tableoid, holder.oid)
        WHERE refclassid = row_type.tableoid AND refobjid IN (row_type.oid, row_type.typarray)
            AND holder.relkind NOT IN ('v', 'c')
    ) AS reasons(why)
$$;
COMMENT ON FUNCTION _snowflake.column_blockers IS 'internal: why columns cannot be widened';

CREATE FUNCTION _snowflake.view_blockers(view_id regclass) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT kind, format('%s cannot be made again: %s', view_id, why)
    FROM pg_class c, LATERAL (
        SELECT 'blocker', 'it is a temporary view of another connection. End that connection.'
        WHERE pg_is_other_temp_schema(relnamespace)
        UNION ALL
        SELECT 'blocker', format('it is part of %s. Drop that first.',
            pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
        UNION ALL
        SELECT 'denied', format('role %s may not create in schema %s. Grant it CREATE there.',
            oid::regrole, relnamespace::regnamespace)
        FROM pg_roles
        WHERE (rolname = current_user OR oid = relowner) AND relpersistence <> 't'
            AND NOT has_schema_privilege(oid, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT 'denied', format(
            'the caller may not hand it back to role %s. Call as that role.', relowner::regrole)
        WHERE pg_has_role(relowner, 'USAGE')
            AND NOT _snowflake.can_become(current_user, relowner)
    ) AS reasons(kind, why)
    WHERE c.oid = view_id
$$;
COMMENT ON FUNCTION _snowflake.view_blockers IS 'internal: why the caller cannot make a view again';

-- Citus keeps this catalog, and has its own rules for changing the tables in it.
CREATE FUNCTION _snowflake.distributed(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY
        SELECT 'blocker', format('%s is distributed by Citus. Call undistribute_table on it first, '
            'and distribute it again afterwards.', logicalrelid)
        FROM pg_catalog.pg_dist_partition WHERE logicalrelid = ANY (relations);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.distributed IS 'internal: the tables that Citus manages';

CREATE FUNCTION _snowflake.other_migrations(tables regclass[], own text DEFAULT NULL)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT 'blocker', format('%s is part of an online migration. Finish or undo that '
        'first: snowflake_online_progress() lists them.', objoid::regclass)
    FROM pg_description, _snowflake.migration_of(description) AS migration
    WHERE objoid = ANY (tables) AND classoid = 'pg_class'::regclass AND objsubid > 0
        AND migration <> coalesce(own, '')
$$;
COMMENT ON FUNCTION _snowflake.other_migrations IS
    'internal: the tables that have a new column of an online migration besides the given one';

CREATE FUNCTION _snowflake.catalog_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(a.relations)
    UNION ALL
    SELECT * FROM _snowflake.distributed(a.relations)
    UNION ALL
    SELECT 'blocker', format('%s is a generated column, and can have no default. '
        'Use ALTER COLUMN ... DROP EXPRESSION first.', _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attgenerated <> ''
    UNION ALL
    SELECT 'blocker', format('%s references %s, so it cannot make up its own values. '
        'Adopt that table instead.', _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col = ANY (a.family)
    UNION ALL
    SELECT 'blocker', format('%s also references %s, whose key would stay of type %s. '
        'Drop that foreign key first.', _snowflake.label(col), referenced, (col).base_type)
    FROM _snowflake.outside_references(a.linked)
    WHERE col <> ALL (a.family) AND (col).base_type <> ALL ('{int2,int4,int8,numeric}'::regtype[])
    UNION ALL
    SELECT * FROM _snowflake.column_blockers(a.narrow)
    UNION ALL
    SELECT 'blocker', format('%s depends on a column that must become a bigint, or on a view of '
        'one. Drop it first, and make it again afterwards.',
        pg_describe_object(catalog, object_id, sub_id))
    FROM unnest(a.dependents) WHERE kind = 'blocker'
    UNION ALL
    SELECT b.* FROM unnest(a.dependents) d, _snowflake.view_blockers(d.relation) b
    WHERE d.kind = 'view'
$$;
COMMENT ON FUNCTION _snowflake.catalog_blockers IS
    'internal: the blockers of an adoption that the catalog alone shows';
-- Whether the server can generate IDs, and how they would sit beside the stored keys.

CREATE FUNCTION _snowflake.cannot_generate(layout snowflake_layout) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN worker_id IS NULL THEN
                'This server has no worker ID. Set snowflake_id.worker_id, or lease one.'
            WHEN worker_id >= workers OR datacenter_id >= datacenters THEN
                format('Datacenter %s and worker %s do not fit layout "%s". '
                    'Change them or the layout.',
                    datacenter_id, worker_id, _snowflake.layout_text(layout))
            WHEN _snowflake.now() NOT BETWEEN starts_at AND ends_at THEN
                format('Layout "%s" runs from %s to %s. Choose one that covers the present.',
                    _snowflake.layout_text(layout), starts_at, ends_at)
        END
        FROM @extschema@.snowflake_status, @extschema@.snowflake_layout_info(layout));
END
$$;
COMMENT ON FUNCTION _snowflake.cannot_generate IS
    'internal: why this server cannot generate in a layout, or NULL';

CREATE FUNCTION _snowflake.counter_limit(layout snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- 30 days, whatever the time zone. In the default layout that is all keys below 10^16.
    SELECT @extschema@.snowflake_min_id(starts_at + interval '720 hours', layout)
    FROM @extschema@.snowflake_layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.counter_limit IS
    'internal: keys below this decode so near the epoch that they may come from a counter';

-- A plain cast would turn '007' into 7 and round 1.5, and so could make two keys one.
CREATE FUNCTION _snowflake.is_bigint(digits text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN digits COLLATE "C" ~ '^(0|-?[1-9][0-9]{0,18})$'
        THEN abs(digits::numeric) <= 9223372036854775807 ELSE false
    END
$$;
COMMENT ON FUNCTION _snowflake.is_bigint IS 'internal: whether text is just what a bigint prints';

CREATE FUNCTION _snowflake.exact_bigint(digits text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT _snowflake.is_bigint(digits) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('key %L cannot become a bigint', left(digits, 100)),
            DETAIL = 'A key must be a whole number below 2^63, with no leading zeros or spaces.',
            HINT = 'Correct that key.';
    END IF;
    RETURN digits::bigint;
END
$$;
COMMENT ON FUNCTION _snowflake.exact_bigint IS 'internal: the bigint that prints as this text';

CREATE FUNCTION _snowflake.as_digits(col _snowflake.column, value text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(CASE WHEN col.base_type = 'numeric'::regtype
        THEN 'pg_catalog.trim_scale(%s)' ELSE '%s' END, value) || '::pg_catalog.text'
$$;
COMMENT ON FUNCTION _snowflake.as_digits IS 'internal: an expression for a column''s value as text';

CREATE FUNCTION _snowflake.as_bigint(col _snowflake.column, value text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN _snowflake.is_integer(col) THEN value
        ELSE format('_snowflake.exact_bigint(%s)', _snowflake.as_digits(col, value))
    END
$$;
COMMENT ON FUNCTION _snowflake.as_bigint IS
    'internal: an expression for a value of an integer, numeric or text column as a number';

CREATE FUNCTION _snowflake.digit_blockers(narrow _snowflake.column[], caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    col _snowflake.column;
    example text;
BEGIN
    FOR col IN
        SELECT * FROM _snowflake.topmost(narrow) c
        WHERE base_type = ANY ('{numeric,text,varchar}'::regtype[])
            AND has_column_privilege(table_id, number, 'SELECT')
    LOOP
        PERFORM _snowflake.load_indexes(col.table_id, caller_path);
        EXECUTE format('SELECT %1$s FROM %2$s WHERE NOT _snowflake.is_bigint(%1$s) LIMIT 1',
            _snowflake.as_digits(col, quote_ident(col.name)), col.table_id)
        INTO example;
        IF example IS NOT NULL THEN
            RETURN NEXT ('blocker'::text, format('%s holds %L, which a bigint cannot keep as it is. '
                'Make every key a whole number below 2^63, with no leading zeros or spaces.',
                _snowflake.label(col), left(example, 100)));
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.digit_blockers IS
    'internal: the numeric and text columns that hold something other than a bigint';

CREATE FUNCTION _snowflake.stored_key_findings(
    key _snowflake.column, layout snowflake_layout, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(key);
    lowest bigint;
    highest bigint;
    next_id bigint;
BEGIN
    IF row_security_active(key.table_id)
        OR NOT has_column_privilege(key.table_id, key.number, 'SELECT') THEN
        RETURN NEXT ('risk'::text, format('The keys in %s were not checked, since the caller '
            'cannot see them all. Make sure that none is above new IDs.', label));
        RETURN;
    END IF;
    PERFORM _snowflake.load_indexes(key.table_id, caller_path);
    EXECUTE format('SELECT min(%1$s), max(%1$s) FROM %2$s',
        _snowflake.as_bigint(key, quote_ident(key.name)), key.table_id)
    INTO lowest, highest;

    -- Keys that were just generated may be ahead of the clock: by this server's lead, or by a
    -- little when they come from another.
    SELECT @extschema@.snowflake_min_id(_snowflake.now() + greatest(lead, '0') + '1s', layout)
    INTO next_id FROM @extschema@.snowflake_status;
    IF highest >= next_id AND next_id > 0 THEN
        RETURN NEXT ('blocker'::text, format('%s has existing keys above new IDs: up to %s, while '
            'new ones start near %s. They would sort out of order, and could collide. Pass the '
            'layout that made them, or one with an earlier epoch.', label, highest, next_id));
    END IF;
    IF lowest < least(_snowflake.counter_limit(layout), next_id) THEN
        RETURN NEXT ('risk'::text, format('Old keys in %s, such as %s, carry no time: they decode '
            'to about the epoch. snowflake_rekey can date them by a time column.', label, lowest));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.stored_key_findings IS
    'internal: how the keys that a column holds would sit beside new IDs';

CREATE FUNCTION _snowflake.partition_findings(table_id regclass, column_name name, id bigint)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    number CONSTANT smallint := (_snowflake.column_of(table_id, column_name)).number;
    scheme pg_partitioned_table;
    reached oid[] := ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = table_id);
BEGIN
    SELECT * INTO scheme FROM pg_partitioned_table WHERE partrelid = table_id;
    IF NOT FOUND THEN
        RETURN;
    ELSIF scheme.partstrat <> 'h' AND scheme.partattrs[0] = number THEN
        SELECT coalesce(array_agg(oid), array_remove(ARRAY[scheme.partdefid], 0)) INTO reached
        FROM pg_class, regexp_match(
            replace(replace(pg_get_expr(relpartbound, 0), 'MINVALUE', '-inf'), 'MAXVALUE', 'inf'),
            '^FOR VALUES FROM [(]''?([-0-9inf]+).* TO [(]''?([-0-9inf]+)') AS bounds
        WHERE oid = ANY (reached) AND id >= bounds[1]::numeric AND id < bounds[2]::numeric;
        IF reached = '{}' THEN
            RETURN NEXT ('blocker'::text, format('%s has no partition for new keys, which start '
                'near %s. Add one first, as snowflake_maintain_partitions does.', table_id, id));
        END IF;
    ELSIF scheme.partstrat <> 'h' AND scheme.partdefid = 0 AND EXISTS (
        SELECT FROM pg_depend
        WHERE (classid, objid, objsubid, deptype) = ('pg_class'::regclass, table_id, number, 'i')
    ) THEN
        RETURN NEXT ('risk'::text, format('%s is partitioned by %s, and may have no partition for '
            'new keys, which start near %s.', table_id, pg_get_partkeydef(table_id), id));
    END IF;
    RETURN QUERY
    SELECT f.* FROM unnest(reached) AS part,
        _snowflake.partition_findings(part, column_name, id) f;
END
$$;
COMMENT ON FUNCTION _snowflake.partition_findings IS
    'internal: where in a partitioned table a row with this ID would find no partition';

CREATE FUNCTION _snowflake.key_findings(a _snowflake.adoption, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    next_id CONSTANT bigint := @extschema@.snowflake_min_id(_snowflake.now(), a.layout);
BEGIN
    RETURN QUERY SELECT * FROM _snowflake.digit_blockers(a.narrow, caller_path);
    IF NOT FOUND AND (a.key).base_type <> 'uuid'::regtype THEN
        RETURN QUERY SELECT * FROM _snowflake.stored_key_findings(a.key, a.layout, caller_path);
    END IF;
    RETURN QUERY
    SELECT 'blocker', why FROM _snowflake.cannot_generate(a.layout) AS why WHERE why IS NOT NULL
    UNION ALL
    SELECT f.* FROM _snowflake.topmost(a.linked) col,
        _snowflake.partition_findings(col.table_id, col.name, next_id) f;
END
$$;
COMMENT ON FUNCTION _snowflake.key_findings IS
    'internal: the findings of an adoption that come from the generator and the stored keys';
-- The steps that an adoption takes both offline and online.

CREATE FUNCTION _snowflake.drop_dependent_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step('DROP ' || _snowflake.object_name(catalog, object_id),
        'ACCESS EXCLUSIVE', 'It is in the way of a wider column, and is made again below.')
    FROM unnest(a.dependents) WITH ORDINALITY WHERE kind <> 'blocker' ORDER BY ordinality DESC
$$;
COMMENT ON FUNCTION _snowflake.drop_dependent_steps IS
    'internal: drops the views, triggers, rules and policies that use the narrow columns';

CREATE FUNCTION _snowflake.restore_dependent_steps(a _snowflake.adoption)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        s.sql, s.lock, format('Restores %s.', pg_describe_object(catalog, object_id, 0)))
    FROM unnest(a.dependents) WITH ORDINALITY d,
        _snowflake.definition_steps(catalog, object_id) WITH ORDINALITY s
    WHERE kind <> 'blocker' ORDER BY d.ordinality, s.ordinality
$$;
COMMENT ON FUNCTION _snowflake.restore_dependent_steps IS
    'internal: makes again what drop_dependent_steps drops';

CREATE FUNCTION _snowflake.refresh_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(format('REFRESH MATERIALIZED VIEW %s', relation),
        'ACCESS EXCLUSIVE', format('Fills %s with current rows.', relation), rewrites => true)
    FROM unnest(a.dependents) WITH ORDINALITY JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated ORDER BY ordinality
$$;
COMMENT ON FUNCTION _snowflake.refresh_steps IS
    'internal: fills the materialized views that were made again';

-- Every connection compiles a PL/pgSQL function once, with the types of NEW, of its records and of
-- its %TYPE variables, and does so again only when the function's row in the catalog has changed.
CREATE FUNCTION _snowflake.recompile_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (
        SELECT oid, lower(relname) AS name FROM pg_class
        WHERE oid = ANY (_snowflake.tables_of(a.narrow)
            || ARRAY(SELECT relation FROM unnest(a.dependents) WHERE kind = 'view'))
    )
    SELECT _snowflake.new_step(
        format('ALTER ROUTINE %s SECURITY %s', p.oid::regprocedure,
            CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END),
        'none', 'Changes nothing, but makes open connections compile it for the new types.')
    FROM pg_proc p
    WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql') AND a.narrow <> '{}'
        AND pronamespace <> '_snowflake'::regnamespace AND NOT starts_with(proname, 'snowflake_')
        AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
        AND (p.oid IN (SELECT tgfoid FROM pg_trigger JOIN changed c ON c.oid = tgrelid)
            OR proargtypes::oid[] && ARRAY(SELECT reltype FROM pg_class JOIN changed USING (oid))
            OR EXISTS (
                SELECT FROM regexp_matches(lower(prosrc), '"([^"]+)"|([[:alnum:]_$]+)', 'g') AS word
                WHERE coalesce(word[1], word[2]) IN (SELECT name FROM changed)))
    ORDER BY p.oid
$$;
COMMENT ON FUNCTION _snowflake.recompile_steps IS
    'internal: renews the PL/pgSQL routines that are triggers of the changed tables, or name one';

CREATE FUNCTION _snowflake.drop_identity_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', (col).table_id, (col).name),
        'ACCESS EXCLUSIVE', 'An identity column can have no default. Its sequence goes with it.')
    FROM _snowflake.own_sequences(a.family) WHERE is_identity AND a.sets_default
$$;
COMMENT ON FUNCTION _snowflake.drop_identity_steps IS 'internal: makes the key a plain column';

CREATE FUNCTION _snowflake.default_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s.%s(%s)',
            (a.key).table_id, (a.key).name, '@extschema@', a.generator,
            quote_literal(nullif(layout, 'twitter')) || '::@extschema@.snowflake_layout'),
        'ACCESS EXCLUSIVE',
        format('New rows get IDs in layout "%s"%s.', layout, (
            SELECT ', in place of ' || pg_get_expr(adbin, adrelid)
            FROM pg_attrdef WHERE (adrelid, adnum) = ((a.key).table_id, (a.key).number))))
    FROM _snowflake.layout_text(a.layout) AS layout
    UNION ALL
    -- Left with the column, a sequence would make tools take it for a serial, and try to set the
    -- sequence to its largest key.
    SELECT _snowflake.new_step(
        format(CASE WHEN in_use THEN 'ALTER SEQUENCE %s OWNED BY NONE' ELSE 'DROP SEQUENCE %s' END,
            sequence_id),
        CASE WHEN in_use THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END,
        CASE WHEN in_use
            THEN 'Another object uses or names the sequence, so it stays. It no longer gives keys.'
            ELSE 'Nothing in the database uses the sequence any more.'
        END)
    FROM _snowflake.own_sequences(a.family)
    JOIN pg_class s ON s.oid = sequence_id,
    LATERAL (
        SELECT EXISTS (
                SELECT FROM pg_proc
                WHERE pronamespace <> ALL ('{pg_catalog,_snowflake}'::regnamespace[])
                    AND strpos(lower(prosrc), lower(s.relname)) > 0)
            OR EXISTS (
                SELECT FROM pg_depend
                WHERE (refclassid, refobjid) = (s.tableoid, s.oid) AND deptype <> 'i'
                    AND NOT (classid = 'pg_attrdef'::regclass AND objid IN (
                        SELECT oid FROM unnest(a.family)
                        JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number))))
    ) AS usage(in_use)
    WHERE NOT is_identity
$$;
COMMENT ON FUNCTION _snowflake.default_steps IS 'internal: makes the key draw from the generator';

CREATE FUNCTION _snowflake.reference_default_steps(
    a _snowflake.adoption, columns _snowflake.column[]
) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', table_id, name,
            CASE WHEN _snowflake.is_integer(col) THEN expression
                ELSE format('(%s)::bigint', expression) END),
        'ACCESS EXCLUSIVE', format('Restores the default of %s.', _snowflake.label(col)))
    FROM unnest(columns) col
    JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number),
    pg_get_expr(adbin, adrelid) AS expression
    WHERE base_type <> 'uuid'::regtype
        AND NOT (a.sets_default AND col IN (SELECT f FROM unnest(a.family) f))
    ORDER BY table_id, number
$$;
COMMENT ON FUNCTION _snowflake.reference_default_steps IS
    'internal: restores the defaults of columns, other than the key''s own and those of uuids';
-- Looking at users' rows for a plan: a bounded number of them, and without leaving a trace.

-- The query runs in a subtransaction that is always rolled back. That frees its locks, and takes
-- back whatever a user's function in it has written.
CREATE FUNCTION _snowflake.peek(
    query text, tables regclass[], caller_path text, calls_user_code boolean DEFAULT false
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    answer text;
BEGIN
    PERFORM _snowflake.load_indexes(table_id, caller_path) FROM unnest(tables) AS table_id;
    IF calls_user_code THEN
        PERFORM set_config('search_path',
            concat_ws(', ', 'pg_catalog', nullif(btrim(caller_path), ''), 'pg_temp'), true);
    END IF;
    EXECUTE query INTO answer;
    RAISE SQLSTATE 'SFUND';
EXCEPTION WHEN SQLSTATE 'SFUND' THEN
    RETURN answer;
END
$$;
COMMENT ON FUNCTION _snowflake.peek IS 'internal: the first value of a query that changes nothing';

CREATE FUNCTION _snowflake.may_read(table_id regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT')
        AND NOT row_security_active(oid)
    FROM pg_class WHERE oid = table_id
$$;
COMMENT ON FUNCTION _snowflake.may_read IS 'internal: whether the caller sees all rows of a table';

CREATE FUNCTION _snowflake.leads_an_index(col _snowflake.column) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (
        SELECT FROM pg_index
        JOIN pg_opclass o ON o.oid = indclass[0] AND opcdefault
        JOIN pg_am m ON m.oid = opcmethod AND amname = 'btree'
        JOIN pg_attribute ON (attrelid, attnum, attcollation) = (indrelid, indkey[0], indcollation[0])
        WHERE indrelid = col.table_id AND indkey[0] = col.number AND indisvalid AND indpred IS NULL)
$$;
COMMENT ON FUNCTION _snowflake.leads_an_index IS
    'internal: whether a column''s values can be looked up without a scan';

-- The table goes between the pieces of `query`, under the name `sampled`. It gives about `pages`
-- pages from all over the table, the same ones each time, or with NULL the whole table. A risk is
-- not worth a wait or an error, so the answer is NULL where the rows cannot be had at once.
CREATE FUNCTION _snowflake.sample(table_id regclass, pages integer, query text[], caller_path text)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms'
AS $$
DECLARE
    size numeric;
    is_remote boolean;
BEGIN
    SELECT sum(pg_relation_size(id)) / current_setting('block_size')::integer,
        bool_or((SELECT relkind = 'f' FROM pg_class WHERE oid = id))
    INTO size, is_remote FROM _snowflake.with_children(ARRAY[table_id]) AS tree(id, depth);
    IF size = 0 OR is_remote OR NOT _snowflake.may_read(table_id) THEN
        RETURN NULL;
    END IF;
    RETURN _snowflake.peek(
        array_to_string(query, format(' %s AS sampled ', table_id) || CASE WHEN size > pages
            THEN format('TABLESAMPLE SYSTEM (%s) REPEATABLE (0) ', 100 * pages / size) ELSE '' END),
        ARRAY[table_id], caller_path);
EXCEPTION WHEN lock_not_available OR insufficient_privilege OR undefined_table OR undefined_column
THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.sample IS
    'internal: the answer to a query on a sample of a table; NULL if it is empty or unreadable';

-- Keys may be stored as numeric or as text, and not every such value is a bigint.
CREATE FUNCTION _snowflake.bigint_or_null_sql(expression text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($sql$CASE WHEN %1$s::text COLLATE "C" ~ '^[0-9]{1,19}$' THEN
        CASE WHEN %1$s::text::numeric <= 9223372036854775807 THEN %1$s::text::bigint END END$sql$,
        expression)
$$;
COMMENT ON FUNCTION _snowflake.bigint_or_null_sql IS
    'internal: an expression as a bigint, or NULL where it is not the digits of one';

CREATE FUNCTION _snowflake.sampled_values(col _snowflake.column, caller_path text) RETURNS text[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.sample(col.table_id, 16, ARRAY[
        format('SELECT array_agg(left(value, 40)) FROM (SELECT value FROM '
            '(SELECT DISTINCT %s::text COLLATE "C" AS value FROM', format(
                CASE typcategory WHEN 'A' THEN 'unnest(%I[:10])' ELSE '%I' END, col.name)),
        ') AS seen WHERE value IS NOT NULL ORDER BY hashtext(value) LIMIT 100) AS chosen'
    ], caller_path)::text[]
    FROM pg_type WHERE oid = col.base_type
$$;
COMMENT ON FUNCTION _snowflake.sampled_values IS
    'internal: up to 100 different values of a column, or elements of its arrays';

-- A sample may miss a rare kind. Where the column leads an index, as frameworks have it, this steps
-- from each value to the next. Where it is a foreign key, the row that it points to has the name.
CREATE FUNCTION _snowflake.sampled_kinds(col _snowflake.column, caller_path text) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    head CONSTANT text := format('SELECT array_agg(left(%s, 200)) FROM (', coalesce((
        SELECT format('(SELECT ROW(named.*)::text FROM %s AS named WHERE named.%I = kinds.kind)',
            confrelid::regclass, attname)
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (confrelid, confkey[1])
        WHERE conrelid = col.table_id AND contype = 'f' AND conkey = ARRAY[col.number]
            AND col.base_type = ANY ('{int2,int4,int8}'::regtype[])
            AND _snowflake.may_read(confrelid)
        LIMIT 1), 'kind::text'));
    tail CONSTANT text := 'LIMIT 500) AS kinds(kind) WHERE kind IS NOT NULL';
BEGIN
    IF _snowflake.leads_an_index(col)
        AND col.base_type = ANY ('{int2,int4,int8,text,varchar}'::regtype[]) THEN
        RETURN _snowflake.sample(col.table_id, NULL, ARRAY[
            head || format('WITH RECURSIVE steps(kind) AS ((SELECT sampled.%I FROM', col.name),
            format('ORDER BY 1 LIMIT 1) UNION ALL SELECT (SELECT sampled.%I FROM', col.name),
            format('WHERE sampled.%I > steps.kind ORDER BY 1 LIMIT 1) FROM steps '
                'WHERE kind IS NOT NULL) TABLE steps ', col.name) || tail
        ], caller_path);
    END IF;
    RETURN _snowflake.sample(col.table_id, 128,
        ARRAY[head || format('SELECT DISTINCT %I FROM', col.name), tail], caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.sampled_kinds IS
    'internal: what the type column of a polymorphic pair holds, as text';

-- `top` is the highest key that a counter could have given.
CREATE FUNCTION _snowflake.look_up_keys(
    key _snowflake.column, wanted text[], caller_path text, OUT present text[], OUT top bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_integer CONSTANT boolean := key.base_type = ANY ('{int2,int4,int8}'::regtype[]);
    spelling CONSTANT text := CASE key.base_type
        WHEN 'uuid'::regtype THEN '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
        ELSE '^[0-9]{1,19}$'
    END;
    -- Without an index, only a small table is searched.
    pages CONSTANT integer := CASE WHEN NOT _snowflake.leads_an_index(key) THEN 2000 END;
BEGIN
    IF wanted = '{}' OR (SELECT relpages > pages FROM pg_class WHERE oid = key.table_id) THEN
        RETURN;
    END IF;
    present := _snowflake.sample(key.table_id, pages, ARRAY[
        format('SELECT ARRAY(SELECT DISTINCT %I::text FROM', key.name),
        format('WHERE %I = ANY (%L::%s[]))', key.name, ARRAY(
            SELECT value FROM unnest(wanted) AS value
            WHERE value ~ spelling AND (length(value) <> 19 OR value <= '9223372036854775807')),
            CASE WHEN is_integer THEN 'bigint' ELSE key.base_type END)
    ], caller_path);
    IF is_integer THEN
        top := _snowflake.sample(key.table_id, pages, ARRAY[
            format('SELECT max(%I) FROM', key.name), format('WHERE %I < 4294967296', key.name)
        ], caller_path);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.look_up_keys IS
    'internal: which of some values a key holds; NULL if that cannot be told quickly';
-- Columns whose names suggest that they hold a key's values, in any style of naming.

CREATE FUNCTION _snowflake.words(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT btrim(lower(regexp_replace(
        name COLLATE "C", '[[:punct:] ]+|(?<=[a-z0-9])(?=[A-Z])', '_', 'g')), '_')
$$;
COMMENT ON FUNCTION _snowflake.words IS 'internal: a name in lower case, with _ between its words';

-- Styles differ in where they part words, so names are compared with their words run together.
CREATE FUNCTION _snowflake.endings(words text) RETURNS TABLE (ending text, is_whole boolean)
    LANGUAGE sql IMMUTABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_to_string(list[place:], ''), place = 1
    FROM string_to_array(words, '_') AS list, generate_subscripts(list, 1) AS place
$$;
COMMENT ON FUNCTION _snowflake.endings IS 'internal: the last word of a name, the last two, and so on';

CREATE FUNCTION _snowflake.nouns(table_words text) RETURNS TABLE (noun text, is_whole boolean)
    LANGUAGE sql IMMUTABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT noun, is_whole
    FROM _snowflake.endings(regexp_replace(table_words, '^(tbl_?|tb?_)|_(tbl|table|tab)$', '', 'g')),
        unnest(ARRAY[ending, ending || 's'] || ARRAY(
            SELECT left(ending, -length(plural)) || singular
            FROM (VALUES ('s', ''), ('es', ''), ('ies', 'y'), ('ves', 'f'), ('ves', 'fe'),
                ('ices', 'ex'), ('ices', 'ix'), ('ses', 'sis'), ('people', 'person'),
                ('children', 'child'), ('men', 'man')) AS forms(plural, singular)
            WHERE right(ending, length(plural)) = plural)) AS noun
    WHERE noun <> ''
$$;
COMMENT ON FUNCTION _snowflake.nouns IS 'internal: what other names may call a row of a table';

-- What is left of a name without the part that marks it as a key: "album" for album_id, albumIds,
-- id_album, fk_album and album_id_2. A name without such a part gives NULL.
CREATE FUNCTION _snowflake.subject(words text, key_words text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT nullif(regexp_replace(words,
        '^(ids?|fk)_?(?!.*_id$)|^fk_|(_?(uu|gu)?ids?|_[fp]k|_' || key_words
            || ')(_?[0-9]+|_(old|new|list|array))?$', '', 'g'), words)
$$;
COMMENT ON FUNCTION _snowflake.subject IS 'internal: what a column''s name says that it is a key of';

CREATE FUNCTION _snowflake.unlinked_columns(key _snowflake.column, linked _snowflake.column[])
    RETURNS TABLE (col _snowflake.column, words text, is_array boolean, is_alike boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE holders(type_id, base_type, is_array, is_alike) AS (
        -- Text can hold any key, but is seldom meant to.
        SELECT type_id::oid, type_id, false, CASE
            WHEN type_id = ANY ('{text,varchar}'::regtype[])
                THEN key.base_type = ANY ('{text,varchar}'::regtype[])
            WHEN (type_id = 'uuid'::regtype) = (key.base_type = 'uuid'::regtype) THEN true
        END
        FROM unnest('{int2,int4,int8,numeric,uuid,text,varchar}'::regtype[]) AS type_id
        UNION ALL
        SELECT t.oid, CASE typtype WHEN 'd' THEN base_type ELSE t.oid END,
            is_array OR typtype <> 'd', is_alike
        FROM holders JOIN pg_type t ON type_id = coalesce(nullif(typbasetype, 0), typelem)
        WHERE typtype = 'd' OR typlen = -1 AND typstorage <> 'p'
    ), ours AS (
        -- These are the maps and the new columns that our own procedures make.
        SELECT objoid, objsubid FROM pg_description
        WHERE classoid = 'pg_class'::regclass AND (starts_with(description, 'old and new keys of ')
            OR _snowflake.migration_of(description) IS NOT NULL)
        UNION ALL
        SELECT oid, 0 FROM pg_class WHERE relkind = 'r' AND _snowflake.migration_of(relname) IS NOT NULL
    )
    SELECT (attrelid, attnum, attname, base_type)::_snowflake.column, _snowflake.words(attname),
        is_array, is_alike
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND attinhcount = 0 AND attgenerated = ''
    JOIN holders ON type_id = atttypid AND is_alike IS NOT NULL
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relkind IN ('r', 'p') AND (relpersistence <> 't' OR c.oid = key.table_id)
        AND NOT relispartition
        AND relnamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
        -- An amount with decimal places is no key.
        AND (atttypid <> 'numeric'::regtype OR atttypmod = -1 OR (atttypmod - 4) & 65535 = 0)
        AND (attrelid, attnum) NOT IN (SELECT table_id::oid, number FROM unnest(linked))
        AND (attrelid, attnum) NOT IN (
            SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype = 'f')
        -- A column that draws its own values is its table's key.
        AND (attrelid, attnum) NOT IN (
            SELECT refobjid, refobjsubid::smallint FROM pg_depend JOIN pg_sequence ON seqrelid = objid
            WHERE classid = 'pg_class'::regclass AND refclassid = classid)
        AND c.oid NOT IN (SELECT objoid FROM ours WHERE objsubid = 0)
        AND (attrelid, attnum::integer) NOT IN (TABLE ours)
$$;
COMMENT ON FUNCTION _snowflake.unlinked_columns IS
    'internal: the columns without a foreign key whose types could hold a key''s values';

-- A history table is named after its table, or has all of that table's columns and no key.
CREATE FUNCTION _snowflake.history_tables(key _snowflake.column) RETURNS SETOF oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH names AS (
        SELECT attname FROM pg_attribute
        WHERE attrelid = key.table_id AND attnum > 0 AND NOT attisdropped
    ), marks(mark) AS (
        VALUES ('(histor(y|ies|ical)|hist|aud(its?)?|logs?|archived?s?|versions?|revisions?|'
            || 'backup|bak|old|copy|deleted|snapshots?|shadow)')
    ), patterns AS MATERIALIZED (
        SELECT mark, '(' || string_agg(noun, '|') || ')' AS nouns,
            '(' || string_agg(noun, '|') FILTER (WHERE is_whole) || ')' AS whole
        FROM marks, pg_class, _snowflake.nouns(_snowflake.words(relname))
        WHERE oid = key.table_id GROUP BY mark
    )
    SELECT c.oid
    FROM patterns, pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON (attrelid, attname) = (c.oid, key.name)
    WHERE c.oid <> key.table_id AND relkind IN ('r', 'p') AND NOT relispartition AND (
        replace(_snowflake.words(relname), '_', '') ~ CASE WHEN _snowflake.words(nspname) ~ mark
            THEN format('^(%1$s)?%2$s(%1$s)?[0-9]*$', mark, whole)
            ELSE format('^%2$s%1$s[0-9]*$|%1$s%3$s$', mark, whole, nouns) END
        OR (SELECT count(*) > 1 FROM names)
            AND NOT EXISTS (
                SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indkey::text = attnum::text)
            AND NOT EXISTS (TABLE names EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = c.oid))
$$;
COMMENT ON FUNCTION _snowflake.history_tables IS 'internal: tables that seem to keep copies of rows';

-- How much a name says, from most to least:
--   'named'    it names the key's table and a key, as album_id does;
--   'history'  it is the key's own name, in a history table;
--   'hinted'   it may mean the table, as album and parent_id do;
--   'paired'   it says nothing, but `kind_column` tells which table each row means;
--   'unnamed'  it is some table's key, and no table has that name;
--   'other'    it names another table, which only `kind_column` can overrule.
CREATE FUNCTION _snowflake.suspects(key _snowflake.column, linked _snowflake.column[])
    RETURNS TABLE (
        col _snowflake.column, sign text, is_array boolean, is_alike boolean, kind_column name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH nouns AS MATERIALIZED (
        SELECT oid AS table_id, relnamespace AS home, noun, is_whole
        FROM pg_class, _snowflake.nouns(_snowflake.words(relname))
        WHERE relkind IN ('r', 'p') AND NOT relispartition
            AND relnamespace <> ALL ('{pg_catalog,information_schema}'::regnamespace[])
    ), columns AS MATERIALIZED (
        SELECT u.*, row_number() OVER () AS place, relnamespace AS home,
            _snowflake.subject(words, (SELECT _snowflake.words(key.name))) AS subject
        FROM _snowflake.unlinked_columns(key, linked) u JOIN pg_class c ON c.oid = (col).table_id
    ), endings AS MATERIALIZED (
        SELECT place, home, ending, is_whole FROM columns, _snowflake.endings(coalesce(
            subject, regexp_replace(words, '_(ref|key|no|nr|num|number)s?$|^ref_', '')))
    ), fits AS (
        -- A name means the table that fits it best: by more letters, by its whole name, or by
        -- being in the same schema.
        SELECT place, bool_or(e.is_whole AND ours.noun IS NOT NULL) AS is_exact,
            max(4 * length(ours.noun) + 2 * ours.is_whole::int + (ours.home = e.home)::int) AS ours,
            max(4 * length(ending)
                + greatest(2 * anywhere.is_whole::int, 2 * near.is_whole::int + 1)) AS best
        FROM endings e
        JOIN (SELECT noun, bool_or(is_whole) AS is_whole FROM nouns GROUP BY 1) AS anywhere
            ON anywhere.noun = ending
        LEFT JOIN (SELECT noun, home, bool_or(is_whole) AS is_whole FROM nouns GROUP BY 1, 2) AS near
            ON (near.noun, near.home) = (ending, e.home)
        LEFT JOIN nouns ours ON (ours.noun, ours.table_id) = (ending, key.table_id::oid)
        GROUP BY place
    ), kinds AS (
        SELECT DISTINCT ON (place) place, attname
        FROM columns
        JOIN pg_attribute ON attrelid = (col).table_id AND attnum > 0 AND attnum <> (col).number
            AND attname ~* 'type|kind|class|model|table|entity' AND NOT attisdropped
        WHERE subject <> '' AND replace(_snowflake.words(attname), '_', '') ~ format(
            '^(%s(content)?(type|kind|class|model|table)%s)(id|name)?$', replace(subject, '_', ''),
            CASE WHEN subject ~ '^(object|obj|record|row|entity|ref|reference|target|model)$'
                THEN '|contenttype|table|model|entity|class' END)
        ORDER BY place, attnum
    ), signed AS (
        SELECT col, CASE
            WHEN subject IS NOT NULL AND ours = best THEN 'named'
            WHEN (col).name = key.name AND words ~ '_id$' THEN 'named'
            WHEN (col).name = key.name AND is_history THEN 'history'
            -- A plural such as "albums" is a count, unless it is an array.
            WHEN ours = best AND is_exact AND (is_array OR words !~ '[^su]s$') THEN 'hinted'
            WHEN best IS NOT NULL AND ours IS DISTINCT FROM best
                THEN CASE WHEN attname IS NOT NULL THEN 'other' END
            WHEN attname IS NOT NULL THEN 'paired'
            WHEN coalesce(subject, words) ~ ('^(parent|root|ancestor|child|children|prev|previous|next|'
                    || 'predecessor|successor|original|manager|supervisor|referrer|(in_)?reply_to|'
                    || 'duplicate_of|merged_into|replaced_by)s?$')
                THEN CASE WHEN (col).table_id = key.table_id OR is_history THEN 'hinted' END
            WHEN coalesce(subject, words) ~ '(_by|^(author|owner|creator|assignee|actor))$'
                AND (SELECT bool_or(noun = 'user') FROM nouns WHERE table_id = key.table_id)
                THEN 'hinted'
            WHEN words !~ '^((uu|gu)?id|pk|key)$' AND (col).name IN (SELECT name FROM unnest(linked))
                THEN 'hinted'
            WHEN words ~ '(._((uu|gu)?ids?|[fp]k|ref|by)|^(id|fk)_.+)$'
                OR is_alike AND key.base_type = 'uuid'::regtype THEN 'unnamed'
        END AS sign, is_array, is_alike, attname
        FROM columns LEFT JOIN fits USING (place) LEFT JOIN kinds USING (place),
            LATERAL (SELECT (col).table_id::oid IN (SELECT _snowflake.history_tables(key))) AS h(is_history)
    )
    SELECT * FROM signed WHERE sign IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.suspects IS
    'internal: the columns whose names suggest a reference to a key, though they have no foreign key';
-- References without a foreign key: the suspects that a sample of their values does not clear.

CREATE FUNCTION _snowflake.names_table(kinds text[], table_id regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Codes such as 3 or 'A' could mean any table.
    SELECT bool_or(ending IN (
        SELECT noun FROM pg_class, _snowflake.nouns(_snowflake.words(relname)) WHERE oid = table_id))
    FROM unnest(kinds) AS kind, regexp_split_to_table(kind COLLATE "C", '[,()]') AS field,
        _snowflake.endings(_snowflake.words(field))
    WHERE kind COLLATE "C" !~ '^([0-9]+|..?)$'
$$;
COMMENT ON FUNCTION _snowflake.names_table IS
    'internal: whether a value of a polymorphic type column names a table; NULL if all are codes';

CREATE FUNCTION _snowflake.unseen_references(
    key _snowflake.column, linked _snowflake.column[], caller_path text
) RETURNS TABLE (col _snowflake.column, is_named boolean, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH sampled AS MATERIALIZED (
        SELECT s.*, row_number() OVER () AS place,
            _snowflake.sampled_values(col, caller_path) AS seen,
            CASE WHEN kind_column IS NOT NULL THEN _snowflake.names_table(
                _snowflake.sampled_kinds(_snowflake.column_of((col).table_id, kind_column), caller_path),
                key.table_id) END AS kind_fits
        FROM _snowflake.suspects(key, linked) s
    ), keys AS MATERIALIZED (
        SELECT * FROM _snowflake.look_up_keys(
            key, ARRAY(SELECT DISTINCT unnest(seen) FROM sampled), caller_path)
    ), counted AS (
        -- A column has no row here if its values could not be compared with the keys.
        SELECT place, count(*) AS tried, count(found) AS found,
            min(digits) > (SELECT top FROM keys) AS all_above,
            -- Any small number is among a counter's keys, so a match proves little unless it is
            -- one of many and lies high up. A large key or a UUID is not matched by chance.
            bool_or(found IS NOT NULL AND coalesce(digits >= 4294967296, true))
                OR count(found) >= greatest(20, 0.9 * count(*))
                    AND max(digits) >= (SELECT top / 2 FROM keys) AS is_telling
        FROM sampled CROSS JOIN unnest(seen) AS value
        LEFT JOIN (SELECT unnest(present) FROM keys) AS p(found) ON found = value,
            LATERAL (SELECT substring(value FROM '^[0-9]{1,19}$')::numeric) AS d(digits)
        WHERE (SELECT present IS NOT NULL FROM keys)
        GROUP BY place
    )
    SELECT col, sign = 'named', format('%s looks like a reference to %s, but has no foreign key.%s',
        _snowflake.label(col), key.table_id, CASE
            WHEN kind_fits OR sign = 'paired'
                THEN format(' Column %I tells which table each row means.', kind_column)
            WHEN sign = 'history' THEN ' Its table seems to keep copies of rows.'
            WHEN sign = 'unnamed' THEN ' Its values are among the keys.'
        END)
    FROM sampled LEFT JOIN counted USING (place)
    WHERE CASE
        WHEN kind_fits THEN true
        WHEN sign = 'other' OR sign = 'paired' AND NOT kind_fits THEN false
        WHEN sign = 'unnamed' THEN is_telling
        WHEN tried IS NULL THEN is_alike
        -- Such a column may outlive the rows that it means, but cannot be ahead of them all.
        WHEN sign IN ('named', 'history') AND is_alike
            THEN (found = 0 AND tried >= 10 AND all_above) IS NOT TRUE
        WHEN sign = 'paired' THEN found > 0
        ELSE 2 * found >= tried
    END
$$;
COMMENT ON FUNCTION _snowflake.unseen_references IS
    'internal: the columns that seem to hold a key''s values, though they have no foreign key';

CREATE FUNCTION _snowflake.reference_risks(a _snowflake.adoption, caller_path text)
    RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT note || CASE
        WHEN (a.key).base_type = 'uuid'::regtype
            THEN ' It keeps its UUIDs. Add a foreign key first, or translate it afterwards.'
        WHEN is_narrow THEN ' Widen it yourself, or it cannot hold new keys.'
        ELSE ' Without one, snowflake_rekey does not follow it.'
    END
    FROM _snowflake.unseen_references(a.key, a.linked, caller_path),
        LATERAL (
            SELECT (col).base_type::text !~ '^(bigint|numeric|text|character varying)([[][]])?$'
        ) AS n(is_narrow)
    -- A column that is wide enough comes to no harm, so a mere hint is not worth a line.
    WHERE is_narrow OR is_named OR (a.key).base_type = 'uuid'::regtype
$$;
COMMENT ON FUNCTION _snowflake.reference_risks IS
    'internal: the references that an adoption does not follow';
-- Keys that come from somewhere else: stored ones from another generator, and future ones from a
-- trigger, a sequence or the application.

CREATE FUNCTION _snowflake.tick_width(layout snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT @extschema@.snowflake_min_id(starts_at + interval '1 microsecond', layout)
    FROM @extschema@.snowflake_layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.tick_width IS 'internal: how many IDs of a layout share one time';

-- A day's slack covers any time zone, and a column of type date.
CREATE FUNCTION _snowflake.agrees_sql(layout snowflake_layout) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($sql$(CASE WHEN id BETWEEN 0 AND %L::bigint THEN pg_catalog.abs(
            pg_catalog.date_part('epoch', at) - pg_catalog.date_part('epoch',
                %2$s.snowflake_time(id, %3$L::%2$s.snowflake_layout))) <= 86400::float8
        END IS TRUE)$sql$,
        @extschema@.snowflake_encode(ends_at - interval '1 microsecond', 0, 0, 0::bigint, layout)
            + (_snowflake.tick_width(layout) - 1),
        '@extschema@', layout)
    FROM @extschema@.snowflake_layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.agrees_sql IS
    'internal: a condition that holds where `id` is dated within a day of `at`';

-- Only keys too large for a counter are sampled. `preset` is the one under which at least half of
-- those that disagree with the time column would agree with it.
CREATE FUNCTION _snowflake.compare_times(
    key _snowflake.column, time_column name, layout snowflake_layout, caller_path text,
    OUT sampled bigint, OUT disagreeing bigint, OUT preset text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    presets CONSTANT text[] :=
        '{twitter,discord,instagram,sonyflake,sonyflake2,mastodon,pgedge,js53,tsid}';
    counts bigint[];
BEGIN
    SELECT _snowflake.sample(key.table_id, 16, ARRAY[
        format('SELECT ARRAY[count(*), count(*) FILTER (WHERE disagrees), %s] FROM (SELECT *, NOT %s '
            'AS disagrees FROM (SELECT %s AS id, CASE WHEN %4$I BETWEEN ''1970-01-01'' AND '
            '''9999-01-01'' THEN %4$I::timestamptz END AS at FROM',
            string_agg(format('count(*) FILTER (WHERE disagrees AND %s)',
                _snowflake.agrees_sql(name::@extschema@.snowflake_layout)), ', ' ORDER BY place),
            _snowflake.agrees_sql(layout), _snowflake.bigint_or_null_sql(quote_ident(key.name)),
            time_column),
        'OFFSET 0) AS stored WHERE id >= 4294967296 AND at IS NOT NULL) AS compared'
    ], caller_path)
    INTO counts FROM unnest(presets) WITH ORDINALITY AS p(name, place);
    sampled := counts[1];
    disagreeing := counts[2];
    SELECT name INTO preset FROM unnest(presets, counts[3:]) AS p(name, fitting)
    WHERE fitting > 0 AND 2 * fitting >= disagreeing ORDER BY fitting DESC, name;
END
$$;
COMMENT ON FUNCTION _snowflake.compare_times IS
    'internal: how a sample of keys agrees with a time column, and which preset would agree better';

CREATE FUNCTION _snowflake.other_generator_risk(
    key _snowflake.column, layout snowflake_layout, caller_path text
) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(key);
    best record;
    example bigint;
BEGIN
    IF key.base_type = ANY ('{int2,int4,uuid}'::regtype[]) THEN
        RETURN;
    END IF;
    SELECT * INTO best
    FROM (
        SELECT attname, attnum, attname ~* 'creat|insert|added' AS is_birth FROM pg_attribute
        WHERE attrelid = key.table_id AND attnum > 0
            AND (_snowflake.column_of(attrelid, attname)).base_type
                = ANY ('{timestamptz,timestamp,date}'::regtype[])
        ORDER BY 3 DESC, 2 LIMIT 4
    ) AS times, _snowflake.compare_times(key, attname, layout, caller_path)
    WHERE sampled > 0
    ORDER BY disagreeing = 0 DESC, preset IS NULL, disagreeing::real / sampled, is_birth DESC, attnum;

    IF best.preset IS NOT NULL THEN
        RETURN NEXT format('Keys in %s seem to come from another generator: they disagree with %I '
            'in layout "%s", and fit the preset "%4$s". Pass layout => ''%4$s'', or have '
            'snowflake_rekey replace them afterwards.', label, best.attname, layout, best.preset);
    ELSIF (2 * best.disagreeing <= best.sampled) IS NOT TRUE
        AND (best.is_birth OR _snowflake.default_layout(key.table_id, key.name) IS NULL) THEN
        example := _snowflake.sample(key.table_id, 16, ARRAY[
            format('SELECT min(id) FROM (SELECT %s AS id FROM',
                _snowflake.bigint_or_null_sql(quote_ident(key.name))),
            format(') AS stored WHERE id >= %s', _snowflake.counter_limit(layout))
        ], caller_path);
        -- Keys from the layout's future are a blocker already.
        IF example < @extschema@.snowflake_min_id(_snowflake.now(), layout) THEN
            RETURN NEXT format('Keys in %s may come from another generator: layout "%s" dates %s to '
                '%s, and no time column agrees. If that is wrong, pass the layout that made them.',
                label, layout, example,
                to_char(@extschema@.snowflake_time(example, layout) AT TIME ZONE 'UTC', 'YYYY-MM-DD'));
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.other_generator_risk IS
    'internal: whether stored keys would be misdated in a layout';

CREATE FUNCTION _snowflake.user_routines() RETURNS TABLE (routine oid, name name, body text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid, proname, lower(translate(
        regexp_replace(prosrc COLLATE "C", '--[^' || chr(10) || ']*|/[*]([^*]|[*]+[^*/])*[*]+/', ' ', 'g'),
        '"', ''))
    FROM pg_proc p
    WHERE pronamespace <> ALL ('{pg_catalog,information_schema,_snowflake}'::regnamespace[])
        AND NOT starts_with(proname, 'snowflake_')
        AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
$$;
COMMENT ON FUNCTION _snowflake.user_routines IS
    'internal: the bodies of the users'' routines, in lower case and without comments or quotes';

-- Brackets and chr(92) keep these patterns free of backslashes, whose meaning depends on a setting.
CREATE FUNCTION _snowflake.word_pattern(word text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT '(?<![[:alnum:]_])' || regexp_replace(lower(translate(word COLLATE "C", '"', '')),
        '[[:punct:]]', repeat(chr(92), 3) || '&', 'g') || '(?![[:alnum:]_])'
$$;
COMMENT ON FUNCTION _snowflake.word_pattern IS 'internal: a regular expression for a name in a body';

CREATE FUNCTION _snowflake.drawing_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH key AS (
        SELECT _snowflake.label(a.key) AS label, attidentity, d.oid AS default_id,
            pg_get_expr(adbin, adrelid) AS drawn_by
        FROM pg_attribute LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number)
            AND _snowflake.default_layout(attrelid, attname) IS NULL
    ), sequences AS (
        SELECT seqrelid, relname, seqincrement, label FROM key, pg_sequence
        JOIN pg_class c ON c.oid = seqrelid
        WHERE seqrelid IN (
            SELECT objid FROM pg_depend
            WHERE (classid, refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, 'pg_class'::regclass, (a.key).table_id, (a.key).number)
            UNION ALL
            SELECT refobjid FROM pg_depend
            WHERE (classid, objid, refclassid)
                = ('pg_attrdef'::regclass, (SELECT default_id FROM key), 'pg_class'::regclass))
    ), routines AS MATERIALIZED (
        SELECT * FROM _snowflake.user_routines()
    ), setters AS (
        -- 7 is a BEFORE INSERT trigger for each row.
        SELECT t.oid FROM pg_trigger t JOIN routines ON routine = tgfoid
        WHERE tgrelid IN (SELECT table_id::oid FROM unnest(a.family))
            AND tgtype & 7 = 7 AND tgparentid = 0 AND tgenabled <> 'D'
            AND body ~ format('into( strict)?[[:space:]]+new[.]%1$s|new[.]%1$s[[:space:]]*:=|'
                '(;|begin|then|else|loop)[[:space:]]*new[.]%1$s[[:space:]]*=',
                _snowflake.word_pattern((a.key).name))
    )
    SELECT format('%s sets %s itself, and may keep it from getting IDs. Drop or change it.',
        pg_describe_object('pg_trigger'::regclass, oid, 0), _snowflake.label(a.key))
    FROM setters
    UNION ALL
    SELECT format('%s had no default, so the application may supply its keys. Only an INSERT that '
        'leaves the key out gets an ID.', label)
    FROM key WHERE default_id IS NULL AND attidentity = '' AND NOT EXISTS (TABLE setters)
    UNION ALL
    SELECT format('Sequence %s steps by %s, as it does for an ORM that calls it by name. Have the '
        'application leave %s to its default.', seqrelid::regclass, seqincrement, label)
    FROM sequences WHERE seqincrement <> 1
    UNION ALL
    SELECT DISTINCT format('Function %s uses sequence %s, which no longer gives the keys of %s. '
        'Use INSERT ... RETURNING there.', routine::regprocedure, seqrelid::regclass, label)
    FROM sequences, routines
    WHERE body ~ _snowflake.word_pattern(relname)
        OR body ~ 'lastval[[:space:]]*[(]|pg_get_serial_sequence' AND body ~ (
            SELECT _snowflake.word_pattern(relname) FROM pg_class WHERE oid = (a.key).table_id)
    UNION ALL
    -- With no other sequence to answer from, lastval() fails aloud.
    SELECT DISTINCT format('Clients that read a new key of %s with lastval(), as PDO and Doctrine '
        'do, would get another table''s number. Make snowflake_serial() the default for them.', label)
    FROM sequences
    WHERE a.generator <> 'snowflake_serial'
        AND CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
            THEN pg_sequence_last_value(seqrelid) IS NOT NULL END
        AND EXISTS (
            SELECT FROM pg_sequence other JOIN pg_class c ON c.oid = other.seqrelid
            WHERE other.seqrelid <> sequences.seqrelid AND NOT starts_with(c.relname, 'snowflake_')
                AND relnamespace <> '_snowflake'::regnamespace)
$$;
COMMENT ON FUNCTION _snowflake.drawing_risks IS
    'internal: what draws or reads new keys in a way that a new default does not serve';
-- Stored code that takes a key for an integer, and so fails once it meets an ID.

-- A cast counts only in a condition that also names one of the key's columns.
CREATE FUNCTION _snowflake.cast_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    WITH narrow(kind, types, casts) AS (
        -- An integer constant has such a cast too, after its closing quote.
        SELECT 'an integer', '{int2,int4,int2[],int4[]}'::regtype[], '[^'']::(integer|smallint)'
        WHERE (a.key).base_type <> 'uuid'::regtype
        UNION ALL
        SELECT 'a uuid', '{uuid,uuid[]}', '::uuid' WHERE (a.key).base_type = 'uuid'::regtype
    ), expressions AS MATERIALIZED (
        SELECT DISTINCT classid, objid, col.name, CASE
            WHEN p.oid IS NOT NULL THEN concat_ws(chr(10),
                pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
            WHEN d.oid IS NOT NULL THEN col.name || ' ' || pg_get_expr(adbin, adrelid)
            ELSE pg_get_ruledef(objid)
        END AS expression
        FROM unnest(a.linked) col
        JOIN pg_depend
            ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, col.table_id, col.number)
        LEFT JOIN pg_policy p ON (classid, objid) = (p.tableoid, p.oid)
        LEFT JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid) AND adnum = col.number
            -- The key's own default is replaced.
            AND (col.table_id, col.number) NOT IN (SELECT table_id, number FROM unnest(a.family))
        WHERE p.oid IS NOT NULL OR d.oid IS NOT NULL OR classid = 'pg_rewrite'::regclass
    )
    SELECT DISTINCT format('%s matches %I with %s, from a cast or a function, which new keys do '
        'not fit. Use bigint there.', pg_describe_object(classid, objid, 0), name, kind)
    FROM narrow, expressions e,
        regexp_split_to_table(expression COLLATE "C", ' (AND|OR) |' || chr(10)) AS part,
        lower(translate(part, '"', '')) AS clause
    WHERE clause ~ _snowflake.word_pattern(name) AND (
        clause ~ casts AND clause !~ 'count[(]'
        OR EXISTS (
            SELECT FROM pg_depend call
            JOIN pg_proc f ON (call.refclassid, call.refobjid) = (f.tableoid, f.oid)
            WHERE (call.classid, call.objid) = (e.classid, e.objid)
                AND prorettype = ANY (types)
                AND NOT proargtypes::oid[] && '{int2,int4,int8}'::regtype[]::oid[]
                AND clause ~ _snowflake.word_pattern(proname)))
$$;
COMMENT ON FUNCTION _snowflake.cast_risks IS
    'internal: the policies, views and defaults that cast a key''s value to its old type';

-- The names that lead a value into an integer: the types, the functions that have no form for a
-- bigint, and the tables that keep an integer column.
CREATE FUNCTION _snowflake.narrow_names(linked _snowflake.column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest('{int,integer,int2,int4,smallint,execute}'::text[])
    UNION
    SELECT lower(proname) FROM pg_proc
    WHERE pronamespace <> 'pg_catalog'::regnamespace OR proname ~ '^pg_(try_)?advisory'
    GROUP BY proname, pronargs
    HAVING bool_and(proargtypes::oid[] && '{int2,int4,int2[],int4[]}'::regtype[]::oid[])
    UNION
    SELECT lower(relname) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'f') AND relnamespace <> 'pg_catalog'::regnamespace
        AND attnum > 0 AND atttypid = ANY ('{int2,int4,int2[],int4[]}'::regtype[])
        AND (attrelid, attnum) NOT IN (SELECT table_id::oid, number FROM unnest(linked))
        AND attidentity = '' AND NOT atthasdef
$$;
COMMENT ON FUNCTION _snowflake.narrow_names IS
    'internal: the words in a routine that show a place too narrow for an ID';

CREATE FUNCTION _snowflake.trigger_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH uses AS MATERIALIZED (
        SELECT t.oid AS trigger_id, tgfoid AS routine, col.name,
            tgnewtable IS NOT NULL OR tgoldtable IS NOT NULL AS has_tables
        FROM unnest(a.linked) col JOIN pg_trigger t ON tgrelid = col.table_id
        WHERE NOT tgisinternal AND tgparentid = 0
    ), passing AS MATERIALIZED (
        SELECT routine, u.name, has_tables, body
        FROM (SELECT DISTINCT routine, name, has_tables FROM uses) u
        JOIN _snowflake.user_routines() r USING (routine),
            format('(%s%s|(new|old)[.][*])', CASE WHEN NOT has_tables THEN '(new|old)[.]' END,
                _snowflake.word_pattern(u.name)) AS mention
        -- A key that is only set, compared or widened goes nowhere.
        WHERE regexp_replace(body, format(
            '(where|and|or|on|if|when)[[:space:](]+[[:alnum:]_.]+[[:space:]]*(=|<>|!=)[[:space:]]*%1$s|'
            'is distinct from %1$s|%1$s[[:space:]]*(::[[:space:]]*(text|varchar|bigint|int8|numeric)|'
            ':=|[=<>!]|is[[:space:]])', mention), ' ', 'g') ~ mention
    )
    SELECT DISTINCT format('%s passes %I on in function %s, which may take it for %s. Make sure '
        'that its variables, calls and tables take a bigint.',
        pg_describe_object('pg_trigger'::regclass, trigger_id, 0), name, routine::regprocedure,
        CASE (a.key).base_type WHEN 'uuid'::regtype THEN 'a uuid' ELSE 'an integer' END)
    FROM uses JOIN (
        SELECT routine, name, has_tables FROM passing
        WHERE (a.key).base_type <> ALL ('{int2,int4,int8}'::regtype[])
        UNION
        SELECT routine, name, has_tables
        FROM passing, regexp_split_to_table(
            body, '[[:space:]()[,;.:=]+') AS word
        WHERE word IN (SELECT _snowflake.narrow_names(a.linked))
    ) AS narrowing USING (routine, name, has_tables)
$$;
COMMENT ON FUNCTION _snowflake.trigger_risks IS
    'internal: the triggers that pass a key on to something that may be too narrow';

CREATE FUNCTION _snowflake.argument_risks(key _snowflake.column) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT format('Function %s has the argument %I, which new keys of %s do not fit. '
        'Make it a bigint.', routine::regprocedure, argument, key.table_id)
    FROM _snowflake.user_routines() JOIN pg_proc p ON p.oid = routine,
        unnest(proargnames, coalesce(proallargtypes, proargtypes::oid[])) AS a(argument, type_id),
        _snowflake.endings(_snowflake.subject(_snowflake.words(argument), _snowflake.words(key.name)))
    WHERE type_id = ANY (CASE key.base_type WHEN 'uuid'::regtype THEN '{uuid,uuid[]}'
            ELSE '{int2,int4,int2[],int4[]}' END::regtype[])
        AND ending IN (
            SELECT noun FROM pg_class, _snowflake.nouns(_snowflake.words(relname))
            WHERE oid = key.table_id AND is_whole)
$$;
COMMENT ON FUNCTION _snowflake.argument_risks IS
    'internal: the routines with a narrow argument that is named after a key';
-- What may break once a column gets IDs.

CREATE FUNCTION _snowflake.schema_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH published AS MATERIALIZED (
        SELECT pubname, format('%I.%I', schemaname, tablename) AS relation FROM pg_publication_tables
    )
    SELECT format('%s loses GENERATED ALWAYS: an INSERT or UPDATE may then give it any value.',
        _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attidentity = 'a'
    UNION ALL
    SELECT format('%s also references %s, which must hold the same new keys.',
        _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col <> ALL (a.family)
    UNION ALL
    SELECT DISTINCT format('New keys may fail %s: %s.',
        pg_describe_object(c.tableoid, c.oid, 0), pg_get_constraintdef(c.oid))
    FROM unnest(a.linked) col
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number)
    CROSS JOIN LATERAL (
        SELECT tableoid, * FROM pg_constraint WHERE conrelid = attrelid AND conkey = ARRAY[attnum]
        UNION ALL
        SELECT tableoid, * FROM pg_constraint WHERE contypid = atttypid
    ) c
    WHERE contype = 'c' AND conislocal AND pg_get_constraintdef(c.oid) ~ '<[= ]'
    UNION ALL
    SELECT DISTINCT format('%s is in publication %I. Widen it on every subscriber first.',
        _snowflake.label(col), pubname)
    FROM unnest(a.narrow) col JOIN published ON relation = col.table_id::text
    UNION ALL
    SELECT DISTINCT format('%s calls %s, which cannot take a bigint. If it passes a key there, '
        'adoption fails until the function can.',
        pg_describe_object(own.classid, own.objid, 0), p.oid::regprocedure)
    FROM pg_depend own
    JOIN pg_depend call ON (call.classid, call.objid) = (own.classid, own.objid)
    JOIN pg_proc p ON (call.refclassid, call.refobjid) = (p.tableoid, p.oid)
    WHERE own.refclassid = 'pg_class'::regclass
        AND (own.refobjid, own.refobjsubid) IN (
            SELECT table_id::oid, number FROM unnest(a.narrow)
            UNION ALL
            SELECT relation::oid, 0 FROM unnest(a.dependents) WHERE kind = 'view')
        AND p.proargtypes::oid[] && '{int2,int4}'::regtype[]::oid[]
    UNION ALL
    SELECT DISTINCT format('What role %s has granted on %s is granted again by its owner, since '
        'the caller cannot act as that role.', grantor, relation)
    FROM unnest(a.dependents), _snowflake.grants(relation)
    WHERE kind = 'view' AND grantor IS NOT NULL AND NOT as_grantor
$$;
COMMENT ON FUNCTION _snowflake.schema_risks IS
    'internal: what an adoption leaves for the caller to look into';

CREATE FUNCTION _snowflake.adoption_risks(a _snowflake.adoption, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', note FROM (
        SELECT _snowflake.schema_risks(a)
        UNION ALL SELECT _snowflake.reference_risks(a, caller_path)
        UNION ALL SELECT _snowflake.other_generator_risk(a.key, a.layout, caller_path)
        UNION ALL SELECT _snowflake.drawing_risks(a)
        UNION ALL SELECT _snowflake.cast_risks(a)
        UNION ALL SELECT _snowflake.trigger_risks(a)
        UNION ALL SELECT _snowflake.argument_risks(a.key)
    ) AS risks(note)
$$;
COMMENT ON FUNCTION _snowflake.adoption_risks IS 'internal: all that may break after an adoption';
-- The statements of an offline adoption, in order.
--
-- ALTER COLUMN TYPE rebuilds indexes and constraints by itself, but it forgets some of their
-- settings, and makes those of partitions anew from their parent's. So these steps restore the
-- settings, and drop and make again whatever has copies on partitions.

-- PostgreSQL 18 loses the name of a child's own NOT NULL constraint, or fails on it.
CREATE FUNCTION _snowflake.remade_not_nulls(a _snowflake.adoption) RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT col FROM unnest(a.narrow) col
        JOIN pg_class c ON c.oid = table_id AND (relhassubclass
            OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid))
        WHERE name IN (
            SELECT (n.col).name FROM _snowflake.not_nulls(a.narrow) n WHERE is_inherited AND is_own))
$$;
COMMENT ON FUNCTION _snowflake.remade_not_nulls IS
    'internal: the columns whose NOT NULL constraints cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.remade_indexes(a _snowflake.adoption) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT oid FROM pg_class JOIN pg_index ON indexrelid = oid
        WHERE oid = ANY (a.indexes) AND (relkind = 'I' OR relispartition
            -- These would keep NOT NULL from being dropped.
            OR (indisprimary OR indisreplident)
                AND indrelid IN (SELECT table_id FROM unnest(_snowflake.remade_not_nulls(a))))
        ORDER BY oid)
$$;
COMMENT ON FUNCTION _snowflake.remade_indexes IS
    'internal: the indexes that cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.remade_foreign_keys(a _snowflake.adoption) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT con.*
    FROM pg_constraint con
    JOIN pg_class referencing ON referencing.oid = conrelid
    WHERE con.oid = ANY (a.foreign_keys) AND (
        relkind = 'p' AND pg_has_role(relowner, 'USAGE')
        OR conindid IN (SELECT unnest(_snowflake.remade_indexes(a)))
        OR con.oid NOT IN (SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_constraint')))
        -- Between two rewrites, a foreign key could not compare a bigint with text or a numeric.
        OR EXISTS (SELECT FROM unnest(a.narrow) col WHERE NOT _snowflake.is_integer(col)))
    ORDER BY con.oid
$$;
COMMENT ON FUNCTION _snowflake.remade_foreign_keys IS
    'internal: the foreign keys that cannot be left to ALTER COLUMN TYPE';

CREATE FUNCTION _snowflake.rewrite_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- One statement a table, so that each is rewritten once.
    SELECT _snowflake.new_step(format('ALTER TABLE %s %s', table_id,
            string_agg(format(CASE WHEN _snowflake.is_integer(col)
                THEN 'ALTER COLUMN %1$I TYPE bigint'
                ELSE 'ALTER COLUMN %1$I DROP DEFAULT, ALTER COLUMN %1$I TYPE bigint USING %2$s'
            END, name, _snowflake.as_bigint(col, quote_ident(name))), ', ' ORDER BY number)),
        'ACCESS EXCLUSIVE',
        format('Rewrites %s and its indexes, and checks its foreign keys. Prepared statements keep '
            'the old type, so recycle the application''s connections afterwards.', table_id),
        rewrites => true)
    FROM _snowflake.topmost(a.narrow) col
    GROUP BY table_id ORDER BY table_id <> (a.key).table_id, table_id
$$;
COMMENT ON FUNCTION _snowflake.rewrite_steps IS 'internal: makes the narrow columns bigint';

CREATE FUNCTION _snowflake.repair_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.reference_default_steps(a,
        ARRAY(SELECT col FROM unnest(a.narrow) col WHERE NOT _snowflake.is_integer(col)))
    UNION ALL
    SELECT _snowflake.index_attribute_steps(id)
    FROM (SELECT unnest(a.indexes) EXCEPT SELECT unnest(_snowflake.remade_indexes(a))
        ORDER BY 1) AS rebuilt(id)
    UNION ALL
    SELECT _snowflake.validate_step(oid) FROM pg_constraint
    WHERE oid = ANY (a.checks) AND coninhcount > 0 AND convalidated AND conname IN (
        SELECT conname FROM pg_constraint WHERE oid = ANY (a.checks) AND NOT convalidated)
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', oid) FROM pg_constraint
    WHERE oid = ANY (a.checks) AND coninhcount > 0
    UNION ALL
    SELECT _snowflake.statistics_attribute_steps(id)
    FROM unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')) AS id
$$;
COMMENT ON FUNCTION _snowflake.repair_steps IS 'internal: restores what ALTER COLUMN TYPE forgets';

-- The settings make constants print so that they read back exactly.
CREATE FUNCTION _snowflake.adopt_changes(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.drop_dependent_steps(a)
    UNION ALL
    SELECT _snowflake.new_step(lift, 'ACCESS EXCLUSIVE',
        'Lets PostgreSQL see every row when it checks the foreign keys.')
    FROM _snowflake.row_security_sql(a.rechecked)
    UNION ALL
    SELECT _snowflake.drop_constraint_step(oid) FROM _snowflake.remade_foreign_keys(a)
    UNION ALL
    SELECT _snowflake.drop_index_steps(_snowflake.remade_indexes(a))
    UNION ALL
    SELECT _snowflake.drop_identity_steps(a)
    UNION ALL
    SELECT _snowflake.drop_not_null_steps(_snowflake.remade_not_nulls(a))
    UNION ALL
    SELECT _snowflake.rewrite_steps(a)
    UNION ALL
    SELECT _snowflake.not_null_steps(_snowflake.remade_not_nulls(a))
    UNION ALL
    SELECT _snowflake.index_steps(_snowflake.remade_indexes(a))
    UNION ALL
    SELECT _snowflake.foreign_key_steps(oid) FROM _snowflake.remade_foreign_keys(a)
    UNION ALL
    SELECT _snowflake.repair_steps(a)
    UNION ALL
    SELECT _snowflake.new_step(
        restore, 'ACCESS EXCLUSIVE', 'Binds the owner to row security again.')
    FROM _snowflake.row_security_sql(a.rechecked)
    UNION ALL
    SELECT _snowflake.restore_dependent_steps(a)
    UNION ALL
    SELECT _snowflake.recompile_steps(a)
    UNION ALL
    (SELECT _snowflake.new_step(format('ANALYZE %s', table_id), 'SHARE UPDATE EXCLUSIVE',
        'A change of type discards the column''s statistics.', reads_rows => true)
    FROM _snowflake.topmost(a.narrow) GROUP BY table_id ORDER BY table_id)
    UNION ALL
    SELECT _snowflake.refresh_steps(a)
    UNION ALL
    SELECT _snowflake.default_steps(a) WHERE a.sets_default
$$;
COMMENT ON FUNCTION _snowflake.adopt_changes IS 'internal: what an adoption does under its locks';
-- Switching an existing column to IDs: the plan, and the procedure that runs it.

CREATE FUNCTION _snowflake.offline_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.catalog_blockers(a)
    UNION ALL
    SELECT * FROM _snowflake.not_owned(
        ARRAY(SELECT conrelid::regclass FROM _snowflake.remade_foreign_keys(a)
            EXCEPT SELECT unnest(a.relations)))
    UNION ALL
    SELECT * FROM _snowflake.other_migrations(a.relations)
$$;
COMMENT ON FUNCTION _snowflake.offline_blockers IS
    'internal: the blockers of snowflake_adopt that the catalog alone shows';

CREATE FUNCTION _snowflake.adopt_findings(a _snowflake.adoption, caller_path text)
    RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        -- A column that is adopted already has nothing left to block.
        SELECT (CASE WHEN a.relations = '{}' THEN 'risk' ELSE kind END, note)
            ::_snowflake.finding
        FROM (
            SELECT * FROM _snowflake.offline_blockers(a)
            UNION ALL
            SELECT * FROM _snowflake.key_findings(a, caller_path)
            UNION ALL
            SELECT * FROM _snowflake.adoption_risks(a, caller_path)
        ) AS findings
        ORDER BY kind = 'risk', note COLLATE "C")
$$;
COMMENT ON FUNCTION _snowflake.adopt_findings IS
    'internal: an adoption''s blockers, then its risks';

CREATE FUNCTION _snowflake.adopt_plan(
    table_name regclass, column_name name, layout snowflake_layout, caller_path text
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT step, sql, lock, rewrites, note
    FROM _snowflake.adoption_of(table_name, column_name, layout) a,
        _snowflake.plan_rows(_snowflake.adopt_findings(a, caller_path),
            ARRAY(SELECT _snowflake.lock_steps(a.relations))
                || ARRAY(SELECT _snowflake.adopt_changes(a)))
$$;
COMMENT ON FUNCTION _snowflake.adopt_plan IS 'internal: the body of snowflake_adopt_plan';

CREATE FUNCTION _snowflake.adopt_scope(
    table_name regclass, column_name name, layout snowflake_layout
) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a CONSTANT _snowflake.adoption := _snowflake.adoption_of(table_name, column_name, layout);
BEGIN
    IF a.relations <> '{}' THEN
        PERFORM _snowflake.refuse_blockers(
            'adopt ' || _snowflake.label(a.key), ARRAY(SELECT _snowflake.offline_blockers(a)));
    END IF;
    RETURN _snowflake.adoption_locks(a);
END
$$;
COMMENT ON FUNCTION _snowflake.adopt_scope IS
    'internal: what an adoption must lock, unless the catalog forbids it anyway';

CREATE FUNCTION _snowflake.adopt_locked(
    table_name regclass, column_name name, layout snowflake_layout, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    a CONSTANT _snowflake.adoption := _snowflake.adoption_of(table_name, column_name, layout);
    action CONSTANT text := 'adopt ' || _snowflake.label(a.key);
BEGIN
    IF a.relations = '{}' THEN
        RAISE NOTICE '% is adopted already', _snowflake.label(a.key);
        RETURN;
    END IF;
    PERFORM _snowflake.judge(action, _snowflake.adopt_findings(a, caller_path));
    -- All are written before the first runs, since it may drop what the others are read from.
    PERFORM _snowflake.run_steps(action, ARRAY(SELECT _snowflake.adopt_changes(a)), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.adopt_locked IS 'internal: adopts a key whose tables are locked';

CREATE FUNCTION _snowflake.adopt(
    table_name regclass, column_name name, layout snowflake_layout, timeout text, caller_path text
) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_locked(format('adopt %s', table_name),
        format('SELECT _snowflake.adopt_scope(%L, %L, %L)', table_name::oid, column_name, layout),
        format('SELECT _snowflake.adopt_locked(%L, %L, %L, %L)',
            table_name::oid, column_name, layout, caller_path),
        timeout, caller_path)
$$;
COMMENT ON FUNCTION _snowflake.adopt IS 'internal: the body of snowflake_adopt';

-- These two have no SET clause, so that they can read the caller's search_path.

CREATE FUNCTION snowflake_adopt_plan(
    table_name regclass, column_name name DEFAULT NULL, layout snowflake_layout DEFAULT NULL
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.adopt_plan(
        table_name, column_name, layout, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adopt_plan IS
    'the blockers, risks and statements of snowflake_adopt; changes nothing';

CREATE PROCEDURE snowflake_adopt(
    table_name regclass,
    column_name name DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL,
    lock_timeout interval DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.adopt(table_name, column_name, layout,
        _snowflake.lock_timeout(lock_timeout),
        pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE snowflake_adopt IS
    'makes an existing key draw IDs, widening it and its references; all or nothing';
-- What re-keying changes, and which foreign keys could notice. Nothing here takes a lock.

CREATE TYPE _snowflake.rekey_target AS (
    -- A partitioned table with all that is under it, or one ordinary table without its children.
    table_id regclass,
    members regclass[],
    columns name[],
    -- For each column, the members in which it holds the key, or '' for all of them. A partition
    -- can have a foreign key that its siblings lack.
    only_in text[],
    -- Whether one of the columns is in a partition key, so that rows may change their partition.
    moves boolean
);
COMMENT ON TYPE _snowflake.rekey_target IS 'internal: what one UPDATE of a re-keying changes';

CREATE TYPE _snowflake.rekeying AS (
    key _snowflake.column,
    linked _snowflake.column[],
    -- The generated columns that PostgreSQL computes anew.
    derived _snowflake.column[],
    targets _snowflake.rekey_target[],
    -- Each foreign key whose action could fire. All are dropped while the keys change.
    foreign_keys oid[],
    -- Every table to lock.
    relations regclass[]
);
COMMENT ON TYPE _snowflake.rekeying IS 'internal: everything that re-keying one key touches';

-- pg_partition_tree would lock them.
CREATE FUNCTION _snowflake.with_partitions(tables regclass[])
    RETURNS TABLE (top regclass, member regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree(top, member) AS (
        SELECT DISTINCT id, id::oid FROM unnest(tables) AS id
        UNION ALL
        SELECT top, inhrelid FROM tree
        JOIN pg_partitioned_table ON partrelid = member JOIN pg_inherits ON inhparent = member
    )
    SELECT top, member::regclass FROM tree
$$;
COMMENT ON FUNCTION _snowflake.with_partitions IS
    'internal: each table with itself and with each partition under it';

CREATE FUNCTION _snowflake.rekey_targets(linked _snowflake.column[])
    RETURNS _snowflake.rekey_target[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH members AS MATERIALIZED (
        SELECT * FROM _snowflake.with_partitions(ARRAY(
            SELECT table_id FROM unnest(linked)
            EXCEPT
            SELECT inhrelid FROM unnest(linked)
            JOIN pg_partitioned_table ON partrelid = table_id JOIN pg_inherits ON inhparent = table_id))
    ), columns AS (
        SELECT top, name, CASE WHEN bool_or(member = top) THEN ''
            ELSE array_agg(member ORDER BY member)::text END AS only_in
        FROM members JOIN unnest(linked) ON table_id = member GROUP BY top, name
    ), partition_keys AS (
        -- Only the columns of a partition key depend on their own table.
        SELECT top, attname AS name
        FROM members
        JOIN pg_depend ON (classid, objid, refclassid, refobjid, deptype)
            = ('pg_class'::regclass, member, 'pg_class'::regclass, member, 'i')
        JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid)
        UNION
        -- A key that uses the whole row records no column.
        SELECT top, name FROM members JOIN pg_partitioned_table ON partrelid = member
        JOIN columns USING (top) WHERE partexprs::text LIKE '%:varattno 0 %'
    )
    SELECT array_agg((top, list, names, only_in, moves)::_snowflake.rekey_target ORDER BY top)
    FROM (
        SELECT top, array_agg(name ORDER BY name) AS names, array_agg(only_in ORDER BY name) AS only_in,
            bool_or((top, name) IN (TABLE partition_keys)) AS moves
        FROM columns GROUP BY top
    ) AS changes
    JOIN (SELECT top, array_agg(member ORDER BY member) AS list FROM members GROUP BY top) AS lists
        USING (top)
$$;
COMMENT ON FUNCTION _snowflake.rekey_targets IS 'internal: sorts columns into one UPDATE a table';

CREATE FUNCTION _snowflake.derived_columns(r _snowflake.rekeying) RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT _snowflake.column_of(attrelid, attname)
        FROM unnest(r.targets) t CROSS JOIN unnest(t.members) AS member
        JOIN pg_attribute ON attrelid = member AND attgenerated <> ''
        JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        -- In a row that moves, all are computed anew.
        WHERE t.moves OR EXISTS (
            SELECT FROM pg_depend
            JOIN pg_attribute used ON (used.attrelid, used.attnum) = (refobjid, refobjsubid)
            WHERE refclassid = 'pg_class'::regclass AND refobjid = member
                AND used.attname = ANY (t.columns)
                -- PostgreSQL 14 records the column as the dependent, and later ones its expression.
                AND (classid, objid, objsubid) IN ((d.tableoid, d.oid, 0), (refclassid, adrelid, adnum))))
$$;
COMMENT ON FUNCTION _snowflake.derived_columns IS
    'internal: the generated columns that change with the linked ones';

-- A foreign key to a partitioned table has a copy for each partition, and the copy is what acts.
CREATE FUNCTION _snowflake.exposed_foreign_keys(r _snowflake.rekeying) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE exposed(id, parent) AS (
        SELECT oid, conparentid FROM pg_constraint, unnest(confkey) AS referenced
        WHERE contype = 'f' AND (
            (confrelid, referenced) IN (SELECT table_id::oid, number FROM unnest(r.linked || r.derived))
            -- A row that moves is deleted from its partition.
            OR confrelid IN (SELECT unnest(members)::oid FROM unnest(r.targets) WHERE moves)
            -- A BEFORE UPDATE trigger for each row (19) may set any column, and these still fire.
            OR confupdtype IN ('c', 'n', 'd') AND confrelid IN (
                SELECT tgrelid FROM unnest(r.linked) JOIN pg_trigger ON tgrelid = table_id
                WHERE tgenabled = 'A' AND tgtype & 19 = 19))
        UNION
        SELECT oid, conparentid FROM exposed JOIN pg_constraint ON oid = parent
    )
    SELECT ARRAY(SELECT id FROM exposed WHERE parent = 0 ORDER BY id)
$$;
COMMENT ON FUNCTION _snowflake.exposed_foreign_keys IS
    'internal: the foreign keys that reference a row or a column which may change';

-- In PostgreSQL 14 only a superuser may disable a partition's copy of a trigger. The owner can drop
-- the original, and make it again.
CREATE FUNCTION _snowflake.triggers_to_drop(tables regclass[]) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copied(id) AS (
        SELECT tgparentid FROM unnest(tables) AS table_id JOIN pg_trigger ON tgrelid = table_id
        WHERE tgenabled IN ('O', 'R') AND tgisinternal
        UNION
        SELECT tgparentid FROM copied JOIN pg_trigger ON oid = id
    )
    SELECT t.* FROM copied JOIN pg_trigger t ON oid = id WHERE NOT tgisinternal ORDER BY oid
$$;
COMMENT ON FUNCTION _snowflake.triggers_to_drop IS
    'internal: the triggers that cannot be disabled on these tables';

CREATE FUNCTION _snowflake.rekeying_of(table_name regclass, column_name name)
    RETURNS _snowflake.rekeying
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r _snowflake.rekeying;
BEGIN
    r.key := _snowflake.key_column(table_name, column_name);
    r.linked := _snowflake.linked_columns(r.key, with_parents => false);
    r.targets := _snowflake.rekey_targets(r.linked);
    r.derived := _snowflake.derived_columns(r);
    r.foreign_keys := _snowflake.exposed_foreign_keys(r);
    r.relations := ARRAY(
        SELECT member FROM _snowflake.with_partitions(_snowflake.tables_of(r.linked) || ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass
            FROM unnest(r.foreign_keys) AS id JOIN pg_constraint ON oid = id
            UNION
            -- A row that moves is inserted, and its own references are checked again. A wait for
            -- one of those rows, half-way through, could deadlock with the application.
            SELECT confrelid FROM unnest(r.targets) t CROSS JOIN unnest(t.members) AS member
            JOIN pg_constraint ON conrelid = member AND contype = 'f' WHERE t.moves
            UNION
            SELECT tgrelid FROM _snowflake.triggers_to_drop(_snowflake.tables_of(r.linked))))
        GROUP BY member ORDER BY member <> table_name, member);
    RETURN r;
END
$$;
COMMENT ON FUNCTION _snowflake.rekeying_of IS 'internal: finds everything that a re-keying touches';
-- Which rows get new keys, and which keys they get.

CREATE FUNCTION _snowflake.time_column(table_name regclass, column_name name)
    RETURNS _snowflake.column
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    col CONSTANT _snowflake.column :=
        _snowflake.named_column(table_name, column_name);
BEGIN
    IF col.base_type <> ALL ('{timestamptz,timestamp,date}'::regtype[]) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not a time column', _snowflake.label(col)),
            DETAIL = format('Its type is %s.', col.base_type),
            HINT = 'Pass a column of type timestamptz, timestamp or date.';
    END IF;
    RETURN col;
END
$$;
COMMENT ON FUNCTION _snowflake.time_column IS 'internal: the named column, checked to hold times';

-- The fields are names and not numbers, so that a plan's statement can carry one to another server.
CREATE TYPE _snowflake.dating AS (
    table_id regclass,
    key_name name,
    time_name name,
    -- The zone that times without one are read in.
    time_zone text,
    layout snowflake_layout,
    -- The preset of another generator whose keys the table holds, if any.
    former_preset text
);
COMMENT ON TYPE _snowflake.dating IS 'internal: how the rows of a table get their new keys';

-- A query for each row's key and time, and whether the key is an old one. Those from a counter are
-- tiny. A bigger one that is dated near the epoch may be a true ID of a young layout, and then it
-- agrees with its row's time to within a day, whatever the column's type and zone.
CREATE FUNCTION _snowflake.rows_sql(d _snowflake.dating) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        SELECT id, at, CASE
            WHEN id < %4$L::bigint THEN true
            WHEN id < %5$L::bigint THEN (at <= %6$s.snowflake_time(id, %7$L::%6$s.snowflake_layout)
                + interval '24 hours') IS NOT TRUE
            ELSE %8$s
        END AS is_old
        FROM (SELECT %2$I::bigint AS id, %3$I::timestamptz AS at FROM %1$s) AS stored
        WHERE id IS NOT NULL$query$,
        d.table_id, d.key_name, d.time_name, least(1::bigint << 32, counter_limit), counter_limit,
        '@extschema@', d.layout,
        CASE WHEN d.former_preset IS NULL THEN 'false'
            ELSE _snowflake.agrees_sql(d.former_preset::@extschema@.snowflake_layout)
                || ' AND NOT ' || _snowflake.agrees_sql(d.layout) END)
    FROM _snowflake.counter_limit(d.layout) AS counter_limit
$$;
COMMENT ON FUNCTION _snowflake.rows_sql IS 'internal: a query that tells old rows from the others';

CREATE FUNCTION _snowflake.check_times(
    d _snowflake.dating, OUT misdated bigint, OUT earliest timestamptz, OUT latest timestamptz
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := format('%s.%I', d.table_id, d.time_name);
    info CONSTANT record := @extschema@.snowflake_layout_info(d.layout);
    -- The generator counts whole milliseconds, and a row may be dated within the present one.
    present CONSTANT timestamptz :=
        least(_snowflake.now() + interval '999 us', info.ends_at - interval '1 us');
    nulls bigint;
    strays bigint;
    example bigint;
BEGIN
    EXECUTE format($query$
        SELECT count(*) FILTER (WHERE CASE WHEN at BETWEEN $1 AND $2
                THEN id < 0 OR id - id %% $3 <> %2$s.snowflake_encode(at, 0, 0, 0::bigint, $4) END),
            min(at), max(at), count(*) - count(at),
            count(*) FILTER (WHERE at NOT BETWEEN $1 AND $2),
            coalesce(min(id) FILTER (WHERE at IS NULL),
                min(id) FILTER (WHERE at NOT BETWEEN $1 AND $2))
        FROM (%1$s) AS stored WHERE is_old$query$, _snowflake.rows_sql(d), '@extschema@')
    INTO misdated, earliest, latest, nulls, strays, example
    USING info.starts_at, present, _snowflake.tick_width(d.layout), d.layout;

    IF nulls > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is null in rows that need a new key', label),
            DETAIL = format('Rows without a time: %s. One has the key %s.', nulls, example),
            HINT = 'Nothing was changed. Give those rows a time first.';
    ELSIF strays > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has times %s', label, CASE
                WHEN earliest < info.starts_at
                    THEN format('before the epoch of layout "%s"', d.layout)
                WHEN latest > _snowflake.now() THEN 'in the future of the generator'
                ELSE format('past the end of layout "%s"', d.layout)
            END),
            DETAIL = format('Times run from %s to %s, and must lie from %s to %s. '
                'Rows outside: %s. One has the key %s.',
                earliest, latest, info.starts_at, present, strays, example),
            HINT = 'Nothing was changed. Correct those times, or pass another time column.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_times IS
    'internal: counts the keys that lack their row''s time; refuses times that no ID can carry';

CREATE FUNCTION _snowflake.require_distinct_keys(d _snowflake.dating) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT _snowflake.column := _snowflake.column_of(d.table_id, d.key_name);
    repeated bigint;
BEGIN
    IF EXISTS (
        SELECT FROM pg_index
        WHERE indrelid = key.table_id AND indisunique AND indisvalid AND indimmediate
            AND indpred IS NULL AND indnkeyatts = 1 AND indkey[0] = key.number
    ) AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = key.table_id) THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT id FROM (%s) AS stored GROUP BY id '
        'HAVING count(*) > 1 AND bool_or(is_old) LIMIT 1', _snowflake.rows_sql(d))
    INTO repeated;
    IF repeated IS NOT NULL THEN
        RAISE unique_violation USING
            MESSAGE = format('%s is not unique', _snowflake.label(key)),
            DETAIL = format('Several rows have the key %s, and it maps to one ID.', repeated),
            HINT = 'Nothing was changed. Give those rows different keys first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_distinct_keys IS 'internal: refuses an old key that repeats';

CREATE FUNCTION _snowflake.map_name(table_name regclass, given text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home CONSTANT text := (
        SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE pg_class.oid = table_name);
    parts text[];
BEGIN
    IF given IS NULL THEN
        RETURN _snowflake.free_name(table_name, '_rekey_map', '_');
    END IF;
    BEGIN
        parts := parse_ident(given);
    EXCEPTION WHEN invalid_parameter_value THEN
        -- Its own error has no hint, and quotes the text however long it is.
        parts := '{}';
    END;
    parts := CASE cardinality(parts) WHEN 1 THEN home || parts ELSE parts END;
    IF cardinality(parts) <> 2 OR parts[2] <> parts[2]::name::text THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('map_table %L is not a table''s name', left(given, 200)),
            DETAIL = 'A name has up to 63 bytes, and may follow a schema and a dot.',
            HINT = 'Pass a name such as ''archive.order_keys''.';
    END IF;
    RETURN format('%I.%I', parts[1], parts[2]);
END
$$;
COMMENT ON FUNCTION _snowflake.map_name IS
    'internal: the map table''s full name: the given one, or else a free one beside the table';

CREATE FUNCTION _snowflake.map_schema(map text) RETURNS regnamespace
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT to_regnamespace(quote_ident((parse_ident(map))[1])) $$;
COMMENT ON FUNCTION _snowflake.map_schema IS 'internal: the schema in a map table''s name, or NULL';

-- The map is always a new table: one that is there may be anyone's, and have any triggers.
CREATE FUNCTION _snowflake.require_free_map(map text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home CONSTANT regnamespace := _snowflake.map_schema(map);
BEGIN
    IF (parse_ident(map))[1] <> 'pg_temp' AND has_schema_privilege(home, 'CREATE') IS NOT TRUE THEN
        RAISE USING
            ERRCODE = CASE WHEN home IS NULL THEN '3F000' ELSE '42501' END,
            MESSAGE = format('cannot create map table %s', map),
            DETAIL = 'Its schema does not exist, or the caller may not create in it.',
            HINT = 'Pass a map_table in another schema.';
    ELSIF to_regclass(map) IS NOT NULL THEN
        RAISE duplicate_table USING
            MESSAGE = format('map table %s already exists', map),
            DETAIL = 'The old and new keys go into a new table.',
            HINT = 'Pass another map_table, or none to get a free name.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_free_map IS 'internal: refuses a map table that cannot be made';

-- The IDs that share a time are handed out from the top down. A generator counts up from sequence
-- 0, so the top is where it is least likely ever to have been: its IDs may be in hands that have
-- not inserted them yet. Only sorts are used, which spill to disk.
--
-- A row whose tick is full gets `-1 - tick`, so that the caller can report that time.
CREATE FUNCTION _snowflake.new_keys_sql(
    d _snowflake.dating, earliest timestamptz, latest timestamptz
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($query$
        WITH placed AS (
            SELECT id, at, is_old, CASE
                WHEN is_old
                    THEN %3$s.snowflake_encode(at, 0, 0, 0::bigint, %4$L::%3$s.snowflake_layout)
                ELSE id - id %% %2$s
            END AS tick
            FROM (%1$s) AS stored
            WHERE is_old OR id BETWEEN %5$L::bigint AND %6$L::bigint
        ), ranked AS (
            -- An old row's rank counts the old rows that come after it. A key that stays is ranked
            -- by the free IDs above it, and so pushes down every old row of that rank or more.
            SELECT id, tick, is_old, CASE
                    WHEN is_old THEN row_number() OVER peers - 1
                    ELSE tick + (%2$s - 1) - id - (row_number() OVER peers - 1)
                END AS rank,
                -- Right at the epoch, what looks like a counter's value may be a key from an
                -- earlier call. Where all have their row's time, they stay.
                bool_or(id NOT BETWEEN tick AND tick + (%2$s - 1)) OVER peers AS misdated
            FROM placed
            WINDOW peers AS (
                PARTITION BY tick, is_old ORDER BY CASE WHEN is_old THEN at END DESC, id DESC
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), pushed AS (
            SELECT id, tick, is_old, misdated, rank + count(*) FILTER (WHERE NOT is_old)
                OVER (PARTITION BY tick ORDER BY rank, is_old ROWS UNBOUNDED PRECEDING) AS from_top
            FROM ranked
        )
        SELECT id AS old_id,
            CASE WHEN from_top < %2$s THEN tick + (%2$s - 1 - from_top) ELSE -1 - tick END AS new_id
        FROM pushed WHERE is_old AND misdated$query$,
        _snowflake.rows_sql(d), width || '::bigint', '@extschema@', d.layout,
        @extschema@.snowflake_encode(earliest, 0, 0, 0::bigint, d.layout),
        @extschema@.snowflake_encode(latest, 0, 0, 0::bigint, d.layout) + (width - 1))
    FROM _snowflake.tick_width(d.layout) AS width
$$;
COMMENT ON FUNCTION _snowflake.new_keys_sql IS 'internal: a query for old and new keys';

CREATE FUNCTION _snowflake.require_room(keys_sql text, layout snowflake_layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lowest bigint;
    left_over bigint;
BEGIN
    EXECUTE format('SELECT min(new_id), count(*) FROM (%s) AS map WHERE new_id < 0', keys_sql)
    INTO lowest, left_over;
    IF left_over > 0 THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many rows have the time %s',
                @extschema@.snowflake_time(-1 - lowest, layout)),
            DETAIL = format('Layout "%s" has %s IDs for one time. Rows left without one: %s.',
                layout, _snowflake.tick_width(layout), left_over),
            HINT = 'Nothing was changed. Pass a column with finer times, or spread these rows out.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_room IS 'internal: refuses a time with more rows than IDs';

-- The SET clause puts the time zone back on return.
CREATE FUNCTION _snowflake.fill_map(map regclass, d _snowflake.dating, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off
AS $$
DECLARE
    times record;
BEGIN
    PERFORM set_config('TimeZone', d.time_zone, true);
    PERFORM _snowflake.load_indexes(d.table_id, caller_path);
    times := _snowflake.check_times(d);
    EXECUTE format('INSERT INTO %s %s', map, _snowflake.new_keys_sql(d, times.earliest, times.latest));
    PERFORM _snowflake.require_room(format('TABLE %s', map), d.layout);
END
$$;
COMMENT ON FUNCTION _snowflake.fill_map IS 'internal: gives each old key a new one';
-- Asking what the rows would be like with their new keys, without changing one.
--
-- A probe is a condition on each row that would change. It sees the row as it is now under the name
-- _old, and `future_sql` evaluates an expression on the row as it would be.

CREATE TYPE _snowflake.probe AS (
    -- The target, and the member of it whose rows are looked at.
    target regclass,
    source regclass,
    condition text,
    -- A further condition with a subquery, kept apart so that it can be planned as a join.
    semi_join text,
    -- What is tested, and the blocker if any row meets the conditions.
    subject text,
    note text
);
COMMENT ON TYPE _snowflake.probe IS 'internal: a question about the rows that re-keying would change';

CREATE FUNCTION _snowflake.stored_in_sql(alias text, tables text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE tables WHEN '' THEN 'true' ELSE format(
        '%s.tableoid OPERATOR(pg_catalog.=) ANY (%L::pg_catalog.regclass[]::pg_catalog.oid[])',
        alias, tables) END
$$;
COMMENT ON FUNCTION _snowflake.stored_in_sql IS
    'internal: a condition that a row is in one of an array of tables; true for an empty string';

-- The row has the name and the columns of `member`, so any expression of that table can be used.
CREATE FUNCTION _snowflake.future_sql(t _snowflake.rekey_target, member regclass, expression text)
    RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('(SELECT %s FROM (SELECT %s FROM (SELECT %s) AS written) AS %I)', expression,
        string_agg(CASE attgenerated WHEN '' THEN quote_ident(attname)
            ELSE format('(%s)::%s AS %I', pg_get_expr(adbin, adrelid), type_name, attname)
        END, ', ' ORDER BY attnum),
        string_agg(CASE WHEN place IS NULL THEN format('_old.%I', attname)
            ELSE format('coalesce(_map%s.new_id, _old.%2$I)::%3$s AS %2$I', place, attname, type_name)
        END, ', '),
        (SELECT relname FROM pg_class WHERE oid = member))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        format_type(atttypid, atttypmod) AS type_name, array_position(t.columns, attname) AS place
    WHERE attrelid = member AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION _snowflake.future_sql IS 'internal: an expression''s value after re-keying';

CREATE FUNCTION _snowflake.changes_sql(t _snowflake.rekey_target, member regclass, column_name name)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s::text COLLATE "C" IS DISTINCT FROM _old.%I::text COLLATE "C"',
        _snowflake.future_sql(t, member, quote_ident(column_name)), column_name)
$$;
COMMENT ON FUNCTION _snowflake.changes_sql IS 'internal: a condition that a column''s value changes';

CREATE FUNCTION _snowflake.fits_sql(t _snowflake.rekey_target, member regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(_snowflake.future_sql(t, member,
        '(' || pg_get_partition_constraintdef(member) || ') IS NOT FALSE'), 'true')
$$;
COMMENT ON FUNCTION _snowflake.fits_sql IS
    'internal: a condition that a row is within a partition''s bounds after re-keying';

CREATE FUNCTION _snowflake.ends_in_sql(t _snowflake.rekey_target, member regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN member = t.table_id THEN 'true'
        WHEN t.moves THEN _snowflake.fits_sql(t, member)
        ELSE _snowflake.stored_in_sql('_old',
            ARRAY(SELECT p.member FROM _snowflake.with_partitions(ARRAY[member]) p)::text)
    END
$$;
COMMENT ON FUNCTION _snowflake.ends_in_sql IS
    'internal: a condition that a row is in a member of its target after re-keying';

CREATE FUNCTION _snowflake.scope_sql(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || table_id FROM pg_class WHERE oid = table_id
$$;
COMMENT ON FUNCTION _snowflake.scope_sql IS
    'internal: a table with its partitions, but without the tables that inherit from it';

-- The map is computed once, and each table is read once for all of its plain conditions.
CREATE FUNCTION _snowflake.probes_sql(
    r _snowflake.rekeying, probes _snowflake.probe[], keys_sql text
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('WITH _map AS MATERIALIZED (%s) SELECT ARRAY(%s)', keys_sql, string_agg(format(
        'SELECT pg_catalog.unnest(ARRAY[%s]) FROM %s AS _old %s WHERE (%s) AND %s',
        tests, _snowflake.scope_sql(source), joins, changes, coalesce(semi_join, 'true')),
        ' UNION ALL '))
    FROM (
        SELECT target, source, semi_join, string_agg(format(
            'pg_catalog.max(CASE WHEN %s THEN %s ELSE 0 END)', condition, ordinality), ', ') AS tests
        FROM unnest(probes) WITH ORDINALITY GROUP BY target, source, semi_join
    ) AS scans
    JOIN unnest(r.targets) t ON t.table_id = target, LATERAL (
        SELECT string_agg(format('LEFT JOIN _map AS _map%s ON _map%1$s.old_id = _old.%I::bigint AND %s',
                place, name, _snowflake.stored_in_sql('_old', tables)), ' ') AS joins,
            string_agg(format('_map%s.new_id IS NOT NULL', place), ' OR ') AS changes
        FROM unnest(t.columns, t.only_in) WITH ORDINALITY AS c(name, tables, place)
    ) AS lookups
$$;
COMMENT ON FUNCTION _snowflake.probes_sql IS 'internal: a query for the numbers of the probes that hit';

-- The planner cannot tell how many rows the map has, and a nested loop over it would never end.
CREATE FUNCTION _snowflake.probe_findings(
    r _snowflake.rekeying, probes _snowflake.probe[], keys_sql text, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off
AS $$
DECLARE
    half CONSTANT integer := cardinality(probes) / 2;
    hits integer[];
BEGIN
    IF probes = '{}' THEN
        RETURN;
    END IF;
    hits := _snowflake.peek(
        _snowflake.probes_sql(r, probes, keys_sql), '{}', caller_path, calls_user_code => true);
    RETURN QUERY SELECT DISTINCT 'blocker', (probes[hit]).note FROM unnest(hits) AS hit WHERE hit > 0;
EXCEPTION WHEN data_exception OR integrity_constraint_violation OR plpgsql_error
    OR read_only_sql_transaction
THEN
    -- The error does not say which expression raised it, so halve the probes until one is left.
    IF half > 0 THEN
        RETURN QUERY
        SELECT * FROM _snowflake.probe_findings(r, probes[:half], keys_sql, caller_path)
        UNION
        SELECT * FROM _snowflake.probe_findings(r, probes[half + 1:], keys_sql, caller_path);
    ELSIF SQLSTATE = '25006' THEN
        RETURN NEXT ('risk'::text, format('New keys were not tried on %s, since it writes and '
            'this transaction is read-only.', (probes[1]).subject));
    ELSE
        RETURN NEXT ('blocker'::text, format('With new keys, %s fails: %s. Change or drop it first.',
            (probes[1]).subject, SQLERRM));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.probe_findings IS 'internal: the blockers of the probes that hit a row';
-- What forbids re-keying: in the catalog, and in the rows as they would become.

CREATE FUNCTION _snowflake.rekey_blockers(r _snowflake.rekeying) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(_snowflake.tables_of(r.linked))
    UNION ALL
    SELECT * FROM _snowflake.distributed(r.relations)
    UNION ALL
    SELECT * FROM _snowflake.other_migrations(r.relations)
    UNION ALL
    SELECT kind, format('%s It has foreign key %I, whose action re-keying could fire.', note, conname)
    FROM unnest(r.foreign_keys) AS id JOIN pg_constraint ON oid = id,
        _snowflake.not_owned(ARRAY[conrelid]::regclass[])
    WHERE conrelid NOT IN (SELECT table_id::oid FROM unnest(r.linked))
    UNION ALL
    SELECT 'blocker', format('%s %s', _snowflake.label(col), why)
    FROM unnest(r.linked) col
    JOIN pg_class c ON c.oid = col.table_id
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number),
    LATERAL (
        SELECT format('is too narrow for IDs. Call snowflake_adopt on %s first.', (r.key).table_id)
        WHERE col.base_type <> 'bigint'::regtype
        UNION ALL
        SELECT 'is GENERATED ALWAYS, and cannot be updated. Adopt it, or make it a plain column.'
        WHERE attidentity = 'a' OR attgenerated <> ''
        UNION ALL
        SELECT 'is in a foreign table. Detach that first.' WHERE relkind = 'f'
    ) AS reasons(why)
    UNION ALL
    SELECT 'blocker', format('%s references %s, whose keys would not change with it. '
        'Re-key that table instead, or drop the foreign key.',
        _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(r.linked)
$$;
COMMENT ON FUNCTION _snowflake.rekey_blockers IS
    'internal: the blockers of a re-keying that the catalog alone shows';

CREATE FUNCTION _snowflake.target_members(r _snowflake.rekeying)
    RETURNS TABLE (member regclass, t _snowflake.rekey_target)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Each row would otherwise carry the list of all its siblings.
    SELECT member, (table_id, NULL, columns, only_in, moves)::_snowflake.rekey_target
    FROM unnest(r.targets), unnest(members) AS member
$$;
COMMENT ON FUNCTION _snowflake.target_members IS 'internal: each updated table with its target';

CREATE FUNCTION _snowflake.is_referenced_sql(constraint_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('EXISTS (SELECT FROM %s AS _referrer WHERE %s)', _snowflake.scope_sql(conrelid),
        string_agg(format('_old.%I::%s%s OPERATOR(%s.%s) _referrer.%I::%s',
            t.attname, format_type(coalesce(left_type.oid, t.atttypid), -1),
            ' COLLATE ' || nullif(t.attcollation, 0)::regcollation, oprnamespace::regnamespace, oprname,
            f.attname, format_type(coalesce(right_type.oid, f.atttypid), -1)), ' AND '))
    FROM pg_constraint c
    CROSS JOIN unnest(confkey, conkey, conpfeqop) AS pair(referenced, referencing, operator_id)
    JOIN pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, referenced)
    JOIN pg_attribute f ON (f.attrelid, f.attnum) = (conrelid, referencing)
    JOIN pg_operator o ON o.oid = operator_id
    LEFT JOIN pg_type left_type ON left_type.oid = oprleft AND left_type.typtype <> 'p'
    LEFT JOIN pg_type right_type ON right_type.oid = oprright AND right_type.typtype <> 'p'
    WHERE c.oid = constraint_id GROUP BY conrelid
$$;
COMMENT ON FUNCTION _snowflake.is_referenced_sql IS
    'internal: a condition that some row references this one through a foreign key';

-- No action fires, since the foreign keys are dropped meanwhile. These find the joins that would be
-- lost all the same, which adding a NOT VALID foreign key again would not show.
CREATE FUNCTION _snowflake.foreign_key_probes(r _snowflake.rekeying) RETURNS SETOF _snowflake.probe
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH members AS MATERIALIZED (
        SELECT * FROM _snowflake.target_members(r)
    ), linked AS MATERIALIZED (
        SELECT table_id::oid, name FROM unnest(r.linked)
    ), derived AS MATERIALIZED (
        SELECT table_id::oid, name FROM unnest(r.derived)
    ), keys AS MATERIALIZED (
        SELECT oid AS id, conrelid, confrelid, conkey, confkey,
            format('foreign key %I of %s', conname, conrelid::regclass) AS subject
        FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
    ), incoming AS MATERIALIZED (
        -- The referenced table is a member of a target, or has a whole target as a partition.
        SELECT keys.*, t, m.member
        FROM keys
        JOIN _snowflake.with_partitions(ARRAY(
            SELECT confrelid::regclass FROM keys WHERE id IN (SELECT unnest(r.foreign_keys)))) p
            ON top = confrelid
        JOIN members m ON m.member = p.member AND m.member IN (top, (t).table_id)
    ), outgoing AS MATERIALIZED (
        SELECT keys.*, t, m.member
        FROM keys
        JOIN _snowflake.with_partitions(ARRAY(SELECT conrelid::regclass FROM keys)) p ON top = conrelid
        JOIN members m ON m.member = p.member AND m.member IN (top, (t).table_id)
    )
    SELECT (t).table_id, member, 'NOT ' || _snowflake.fits_sql(t, member),
        _snowflake.is_referenced_sql(id), subject,
        format('Rows would leave partition %s, where %s needs them. Have it reference %s, or drop it.',
            member, subject, (t).table_id)
    FROM incoming WHERE (t).moves AND member <> (t).table_id
    UNION ALL
    SELECT (t).table_id, member, _snowflake.changes_sql(t, member, attname),
        _snowflake.is_referenced_sql(id), subject,
        format('%s.%I would change, but not the rows that reference it through %s. Drop that '
            'foreign key, and update them from the map afterwards.', member, attname, subject)
    FROM incoming JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey)
    WHERE (confrelid, attname) NOT IN (TABLE linked)
        AND (attname = ANY ((t).columns) OR attgenerated <> '' OR (member, attname) IN (TABLE derived))
    UNION ALL
    SELECT (t).table_id, member, _snowflake.changes_sql(t, member, attname), NULL, subject,
        format('%s.%I would change, and so point to other rows through %s. Drop that foreign key '
            'first.', member, attname, subject)
    FROM outgoing JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE (conrelid, attname) NOT IN (TABLE linked)
        AND (attname = ANY ((t).columns) OR (member, attname) IN (TABLE derived))
    UNION ALL
    SELECT (t).table_id, (t).table_id,
        format('_old.%I IS NOT NULL AND NOT %s AND %s', attname,
            _snowflake.stored_in_sql('_old', tables), _snowflake.fits_sql(t, member)), NULL, subject,
        format('Rows would move into %s, where %s takes their %I for a key, which it is not now. '
            'Declare it on %s, or drop it.', member, subject, attname, (t).table_id)
    FROM outgoing JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey),
        unnest((t).columns, (t).only_in) AS c(name, tables)
    WHERE (t).moves AND name = attname AND tables <> ''
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_probes IS 'internal: probes for joins that would be lost';

-- PostgreSQL tests every check on each row that it updates, even one that is NOT VALID. It is left
-- to find the faults of new keys by itself, except in a dry run.
CREATE FUNCTION _snowflake.check_probes(r _snowflake.rekeying, dry_run boolean)
    RETURNS SETOF _snowflake.probe
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH members AS MATERIALIZED (
        SELECT * FROM _snowflake.target_members(r)
    ), changed AS MATERIALIZED (
        SELECT table_id::oid, number FROM unnest(r.linked || r.derived)
    )
    SELECT (t).table_id, (t).table_id,
        format('CASE WHEN %s THEN %s IS FALSE END', _snowflake.ends_in_sql(t, member),
            _snowflake.future_sql(t, member, coalesce(pg_get_expr(conbin, conrelid),
                format('%I IS NOT NULL', attname)))),
        NULL, subject, format(CASE WHEN convalidated
            THEN 'Rows would break %s with their new keys. Change or drop it first.'
            ELSE 'Rows that get a new key break %s, which is NOT VALID but binds every update. '
                'Correct them, or drop it and add it again afterwards.' END, subject)
    FROM members JOIN pg_constraint c ON conrelid = member
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1]),
        format('constraint %I of %s', conname, member) AS subject
    WHERE (contype = 'c' OR contype = 'n' AND NOT convalidated)
        AND (conislocal OR member = (t).table_id)
        AND (to_jsonb(c) ->> 'conenforced') IS DISTINCT FROM 'false'
        AND (NOT convalidated OR dry_run AND ((t).moves AND member <> (t).table_id OR EXISTS (
            SELECT FROM unnest(conkey) AS used WHERE used = 0 OR (conrelid, used) IN (TABLE changed))))
    UNION ALL
    -- Computing the value is the test: a generated column may overflow, and a domain has checks.
    SELECT (t).table_id, (t).table_id,
        format('pg_catalog.num_nulls(%s) > %s',
            _snowflake.future_sql(t, member, quote_ident(attname)), (NOT attnotnull)::integer),
        NULL, format('column %s.%I', member, attname),
        format('%s.%I would become null. Change its expression first.', member, attname)
    FROM members JOIN pg_attribute ON attrelid = member
    WHERE dry_run AND member = (t).table_id AND (attrelid, attnum) IN (TABLE changed)
        AND (attgenerated <> '' OR atttypid <> 'bigint'::regtype)
    UNION ALL
    SELECT (t).table_id, (t).table_id, 'NOT ' || _snowflake.fits_sql(t, member), NULL,
        format('the bound of %s', member),
        format('Rows would leave partition %s, which alone has the foreign key. Declare that on '
            'the partitioned table.', member)
    FROM members JOIN pg_class c ON c.oid = member
    WHERE dry_run AND member = (t).table_id AND relispartition
    UNION ALL
    SELECT (t).table_id, (t).table_id,
        format('%s AND %s', _snowflake.fits_sql(t, member), _snowflake.future_sql(t, member, (
            SELECT format('NOT (%s)', coalesce(string_agg(
                '(' || pg_get_partition_constraintdef(inhrelid) || ')', ' OR '), 'false'))
            FROM pg_inherits WHERE inhparent = member))),
        NULL, format('the partition key of %s', member),
        format('%s has no partition for some rows with their new keys. Add those first, as '
            'snowflake_create_partitions does.', member)
    FROM members JOIN pg_partitioned_table ON partrelid = member
    WHERE dry_run AND (t).moves AND partdefid = 0
$$;
COMMENT ON FUNCTION _snowflake.check_probes IS 'internal: probes for rows that could not be written';
-- Re-keying under logical replication. A subscriber must end up with the same rows and keys.

-- One row for each table that a publication lists and each target that has rows in it. The listed
-- table is a partition of the target, the target itself, or a table above it.
CREATE FUNCTION _snowflake.published_targets(r _snowflake.rekeying)
    RETURNS TABLE (
        publication name, t _snowflake.rekey_target, member regclass, leaves regclass[],
        row_filter text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH listed AS MATERIALIZED (
        -- PostgreSQL 14 has no row filters, and no such column.
        SELECT pubname, c.oid::regclass AS top, to_jsonb(p) ->> 'rowfilter' AS row_filter
        FROM pg_publication_tables p
        JOIN pg_namespace n ON nspname = schemaname
        JOIN pg_class c ON (relnamespace, relname) = (n.oid, tablename)
    )
    SELECT pubname, t, CASE WHEN bool_or(top = m.member) THEN top ELSE (t).table_id END,
        array_agg(m.member) FILTER (WHERE relkind = 'r'), row_filter
    FROM listed
    JOIN _snowflake.with_partitions(ARRAY(SELECT top FROM listed)) p USING (top)
    JOIN _snowflake.target_members(r) m ON m.member = p.member
    JOIN pg_class c ON c.oid = m.member
    GROUP BY pubname, t, top, row_filter HAVING bool_or(relkind = 'r')
$$;
COMMENT ON FUNCTION _snowflake.published_targets IS 'internal: the publications of updated tables';

CREATE FUNCTION _snowflake.publication_probes(r _snowflake.rekeying) RETURNS SETOF _snowflake.probe
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH published AS MATERIALIZED (
        SELECT publication, t, format('publication %I', publication) AS subject,
            string_agg(_snowflake.stored_in_sql('_old', leaves::text), ' OR ') AS is_listed,
            string_agg(format('%s AND (SELECT %s FROM (SELECT _old.*) AS present) IS TRUE',
                _snowflake.stored_in_sql('_old', leaves::text), coalesce(row_filter, 'true')),
                ' OR ') AS is_sent,
            string_agg(format('%s AND %s IS TRUE', _snowflake.ends_in_sql(t, member),
                coalesce(_snowflake.future_sql(t, member, row_filter), 'true')), ' OR ') AS will_be_sent,
            bool_or(row_filter IS NOT NULL) OR (t).moves AND sum(cardinality(leaves)) < (
                SELECT count(*) FROM _snowflake.with_partitions(ARRAY[(t).table_id]) p
                JOIN pg_class c ON c.oid = p.member AND relkind <> 'p') AS is_partial
        FROM _snowflake.published_targets(r) GROUP BY publication, t
    )
    -- A row that moves to another partition is sent as a delete and an insert.
    SELECT (t).table_id, (t).table_id, is_listed, NULL, subject,
        format('Publication %I does not publish %s, so its subscribers would not get the new keys '
            'of %s. Have it publish those during the call, or take the table out of it.',
            publication, lacking, (t).table_id)
    FROM published JOIN pg_publication ON pubname = publication,
        concat_ws(' or ', CASE WHEN NOT pubupdate THEN 'updates' END,
            CASE WHEN (t).moves AND NOT pubinsert THEN 'inserts' END,
            CASE WHEN (t).moves AND NOT pubdelete THEN 'deletes' END) AS lacking
    WHERE lacking <> ''
    UNION ALL
    SELECT (t).table_id, (t).table_id, format('(%s) <> (%s)', is_sent, will_be_sent), NULL, subject,
        format('With their new keys, rows of %s would leave or enter publication %I, so its '
            'subscribers would lose or gain rows. Change its row filter or its tables first.',
            (t).table_id, publication)
    FROM published WHERE is_partial
$$;
COMMENT ON FUNCTION _snowflake.publication_probes IS
    'internal: probes for changes that would not reach a subscriber as they are';

-- What a replica identity must cover grows with each version of PostgreSQL: row filters, column
-- lists, generated columns. EXPLAIN makes it apply its own rules, and changes nothing.
CREATE FUNCTION _snowflake.identity_blocker(t _snowflake.rekey_target, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
BEGIN
    PERFORM _snowflake.peek(
        format('EXPLAIN UPDATE %s SET %2$I = %2$I', _snowflake.scope_sql(t.table_id), t.columns[1]),
        '{}', caller_path, calls_user_code => true);
EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_column_reference THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN NEXT ('blocker'::text, format('%s is published, and PostgreSQL %s. %sSet its REPLICA '
        'IDENTITY or change the publication first.', t.table_id, SQLERRM, nullif(detail, '') || ' '));
END
$$;
COMMENT ON FUNCTION _snowflake.identity_blocker IS
    'internal: why a published table cannot be updated at all';

CREATE FUNCTION _snowflake.would_publish(map text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (parse_ident(map))[1] !~ '^pg_temp' AND (
        EXISTS (SELECT FROM pg_publication WHERE puballtables) OR EXISTS (
            SELECT FROM pg_depend
            WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, _snowflake.map_schema(map))
                AND classid = to_regclass('pg_publication_namespace')))
$$;
COMMENT ON FUNCTION _snowflake.would_publish IS
    'internal: whether a new table of this name joins a publication by itself';

CREATE FUNCTION _snowflake.replication_findings(r _snowflake.rekeying, map text, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH published AS MATERIALIZED (SELECT DISTINCT publication, t FROM _snowflake.published_targets(r))
    SELECT f.* FROM (SELECT DISTINCT t FROM published) AS targets,
        _snowflake.identity_blocker(t, caller_path) f
    UNION ALL
    SELECT 'risk', format('Publication %I sends the new keys to its subscribers, which need bigint '
        'columns for them%s. Tables that only a subscriber has keep the old keys.', publication,
        CASE WHEN bool_or((t).moves)
            THEN ', and every partition that rows move to: refresh the subscriptions first' END)
    FROM published GROUP BY publication
    UNION ALL
    SELECT 'risk', format('The map table %s joins a publication, but its rows are not sent. Before '
        'a subscription is refreshed or the map is edited, drop it or create it on the subscribers.', map)
    WHERE _snowflake.would_publish(map)
    UNION ALL
    -- A table that is also published may be replicated both ways, and then its publisher follows.
    SELECT DISTINCT CASE WHEN subenabled AND (t).table_id NOT IN (SELECT (t).table_id FROM published)
            THEN 'blocker' ELSE 'risk' END,
        format('%s gets its rows from subscription %I, whose changes would miss rows that have new '
            'keys only here. Re-key on the publisher instead.', (t).table_id, subname)
    FROM _snowflake.target_members(r)
    JOIN (
        SELECT srsubid, member FROM pg_subscription_rel
        JOIN _snowflake.with_partitions(ARRAY(SELECT srrelid::regclass FROM pg_subscription_rel))
            ON top = srrelid
    ) AS subscribed USING (member)
    JOIN pg_subscription s ON s.oid = srsubid
$$;
COMMENT ON FUNCTION _snowflake.replication_findings IS
    'internal: what the catalog says against re-keying replicated tables';
-- The routines that the steps of a re-keying call: they write the new keys, and check the result.

-- Each column's new value is `lookup`, with %s for its present one. No value that it yields may be
-- one that it changes: an updated row can move to a page that is still to come.
--
-- The statements run under the caller's search_path, for the sake of triggers and checks, so they
-- name the schema of every operator.
CREATE FUNCTION _snowflake.update_table(
    table_id regclass, columns name[], only_in text[], lookup text, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_tidscan = on SET enable_indexscan = on SET jit = off
AS $$
DECLARE
    scope CONSTANT text := _snowflake.scope_sql(table_id) || ' AS target';
    pages bigint;
    has_triggers boolean;
    batch bigint;
    done bigint := 0;
    changed bigint := 0;
    due bigint;
    assignments text;
    is_due text;
BEGIN
    SELECT max(pg_relation_size(member)) / current_setting('block_size')::integer,
        bool_or(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member AND tgenabled = 'A'))
    INTO pages, has_triggers FROM _snowflake.with_partitions(ARRAY[table_id]);
    batch := greatest(1024, pages / 100 + 1);

    -- All of a row's columns change at once, so a check that compares them sees no half-way state.
    SELECT string_agg(format('%1$I = coalesce(%2$s, target.%1$I)', name, new_value), ', '),
        string_agg(new_value || ' IS NOT NULL', ' OR ')
    INTO assignments, is_due
    FROM unnest(columns, only_in) AS c(name, tables),
        format('(CASE WHEN %s THEN %s END)', _snowflake.stored_in_sql('target', tables),
            format(lookup, format('target.%I::pg_catalog.int8', name))) AS new_value;
    IF has_triggers THEN
        due := _snowflake.peek(
            format('SELECT count(*) FROM %s WHERE %s', scope, is_due), ARRAY[table_id], caller_path);
    END IF;

    WHILE done < pages LOOP
        changed := changed + _snowflake.run(format('UPDATE %s SET %s WHERE (%s)'
            ' AND ctid OPERATOR(pg_catalog.>=) ''(%s,0)'''
            ' AND ctid OPERATOR(pg_catalog.<) ''(%s,0)''',
            scope, assignments, is_due, done, least(done + batch, pages)), caller_path);
        done := least(done + batch, pages);
        RAISE NOTICE 'updating %: % %% done, % rows changed', table_id, done * 100 / pages, changed;
    END LOOP;

    -- A trigger can skip a row, put its old key back, or drop it on its way to another partition.
    IF has_triggers AND (changed < due OR _snowflake.peek(
        format('SELECT EXISTS (SELECT FROM %s WHERE %s)', scope, is_due), '{}', caller_path)::boolean)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('a trigger kept rows of %s from getting their new keys', table_id),
            DETAIL = format('Rows that were to change: %s.', due),
            HINT = 'Nothing was changed. Disable the table''s ENABLE ALWAYS triggers first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.update_table IS
    'internal: replaces values in columns of a table, a range of pages at a time';

CREATE FUNCTION _snowflake.apply_map(
    map regclass, table_id regclass, columns name[], only_in text[], moves boolean, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- CASE spares most rows that stay a look into the map.
    template CONSTANT text := '(CASE WHEN %%1$s OPERATOR(pg_catalog.>=) ''%s''::bigint '
        'AND %%1$s OPERATOR(pg_catalog.<=) ''%s''::bigint THEN (SELECT %s FROM %s AS map WHERE '
        'map.old_id OPERATOR(pg_catalog.=) (%%1$s OPERATOR(pg_catalog.-) ''%s''::bigint)) END)';
    map_name CONSTANT text := replace(map::text, '%', '%%');
    lowest bigint;
    highest bigint;
    top bigint;
    overlap boolean;
    shift bigint := 0;
BEGIN
    EXECUTE format('SELECT min(old_id), max(old_id), max(new_id), min(new_id) <= max(old_id) FROM %s',
        map) INTO lowest, highest, top, overlap;
    IF lowest IS NULL THEN
        RETURN;
    ELSIF overlap THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %1$s a JOIN %1$s b ON a.new_id = b.old_id)', map)
        INTO overlap;
    END IF;
    IF overlap THEN
        IF moves AND '' <> ANY (only_in) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('cannot re-key the partitions of %s', table_id),
                DETAIL = 'Some new keys equal old ones, so rows would move twice, between partitions '
                    'that differ in their foreign keys.',
                HINT = 'Nothing was changed. Declare the foreign keys on the partitioned table.';
        END IF;
        -- One row's new key is another's old one, and a unique index looks at each row as it
        -- changes. So the old keys first move out of the way, above all others.
        SELECT greatest(top, highest, max(_snowflake.peek(
            format('SELECT max(%I) FROM %s', name, table_id), ARRAY[table_id], caller_path)::bigint))
            + 1 - lowest
        INTO shift FROM unnest(columns) AS name;
        PERFORM _snowflake.update_table(table_id, columns, only_in,
            format(template, lowest, highest,
                format('map.old_id OPERATOR(pg_catalog.+) ''%s''::bigint', shift), map_name, 0),
            caller_path);
    END IF;
    PERFORM _snowflake.update_table(table_id, columns, only_in,
        format(template, lowest + shift, highest + shift, 'map.new_id', map_name, shift), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.apply_map IS 'internal: replaces each old key in a table by its new one';

-- ALTER TABLE refuses a table with checks still deferred. There may be some from the caller's own
-- work, and a row that this transaction has written queues them again at any update.
CREATE FUNCTION _snowflake.run_deferred_checks(tables regclass[], caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH deferrables AS (
        -- SET CONSTRAINTS reaches every constraint of that name in the schema.
        SELECT format('SET CONSTRAINTS %s.%I ', connamespace::regnamespace, conname) AS command,
            bool_and(condeferred) AS deferred
        FROM pg_constraint
        WHERE has_schema_privilege(connamespace, 'USAGE')
        GROUP BY connamespace, conname
        HAVING bool_or(condeferrable AND (conrelid = ANY (tables) OR confrelid = ANY (tables)))
    )
    SELECT _snowflake.run_all(ARRAY(SELECT command || 'IMMEDIATE' FROM deferrables)
        || ARRAY(SELECT command || 'DEFERRED' FROM deferrables WHERE deferred), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.run_deferred_checks IS
    'internal: runs the deferred checks of tables now, and defers later ones again';

-- No generator may come to the time of a new key later on. That is a concern only for rows of the
-- last moments, or with a clock that is wrong.
CREATE FUNCTION _snowflake.leave_behind(latest timestamptz, layout snowflake_layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    generated_at timestamptz;
BEGIN
    -- Up to a second for the rest of the tick, and one for servers whose clocks lag.
    PERFORM pg_sleep(least(2, extract(epoch FROM latest + interval '2s' - _snowflake.now())))
    WHERE latest IS NOT NULL;
    IF _snowflake.layout_text(layout) = 'daily' OR _snowflake.cannot_generate(layout) IS NOT NULL THEN
        RETURN;
    END IF;
    -- This server's later IDs are above this one, wherever its clock goes.
    generated_at := @extschema@.snowflake_time(@extschema@.snowflake_nextval(layout), layout);
    IF generated_at <= latest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'rows have times in the future of the generator',
            DETAIL = format('The latest is %s, and new IDs are dated %s.', latest, generated_at),
            HINT = 'Nothing was changed. Check the clock, and see snowflake_status.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.leave_behind IS
    'internal: makes sure that IDs generated from now on are dated after a time';
-- The statements of a re-keying, in order.

CREATE FUNCTION _snowflake.call_sql(routine text, VARIADIC arguments text[]) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT _snowflake.%s(%s, pg_catalog.current_setting(''search_path''))',
        routine, string_agg(quote_literal(argument), ', ' ORDER BY place))
    FROM unnest(arguments) WITH ORDINALITY AS a(argument, place)
$$;
COMMENT ON FUNCTION _snowflake.call_sql IS
    'internal: a call of a helper whose last argument is the caller''s search_path';

CREATE FUNCTION _snowflake.deferred_check_steps(r _snowflake.rekeying) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(_snowflake.call_sql('run_deferred_checks', r.relations::text), 'none',
        'Runs the checks that are deferred, since ALTER TABLE cannot wait for them.',
        reads_rows => true)
    WHERE EXISTS (
        SELECT FROM pg_constraint
        WHERE condeferrable AND (conrelid = ANY (r.relations) OR confrelid = ANY (r.relations)))
$$;
COMMENT ON FUNCTION _snowflake.deferred_check_steps IS 'internal: run_deferred_checks, if there are any';

-- The procedure runs `opening` before it looks at any row, and `closing` even if none needs a key.
CREATE FUNCTION _snowflake.rekey_frame(
    r _snowflake.rekeying, OUT opening _snowflake.step[], OUT closing _snowflake.step[]
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT _snowflake.deferred_check_steps(r))
            || array_agg(_snowflake.new_step(lift, 'ACCESS EXCLUSIVE', 'Shows every row to the owner.')),
        array_agg(_snowflake.new_step(
            restore, 'ACCESS EXCLUSIVE', 'Binds the owner to row security again.'))
    FROM _snowflake.row_security_sql(r.relations)
$$;
COMMENT ON FUNCTION _snowflake.rekey_frame IS 'internal: the first and the last steps of a re-keying';

-- A subscriber stops at the first row of a table that it lacks. Logical decoding sends nothing of an
-- unlogged table, nor of the rewrite that makes it a logged one, which then survives a crash.
CREATE FUNCTION _snowflake.map_steps(d _snowflake.dating, map text) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT step FROM _snowflake.would_publish(map) AS is_published, unnest(ARRAY[
        _snowflake.new_step(format('CREATE %sTABLE %s (old_id bigint NOT NULL, new_id bigint NOT NULL)',
            CASE WHEN is_published THEN 'UNLOGGED ' END, map), 'ACCESS EXCLUSIVE',
            'Makes the map of old and new keys.'),
        _snowflake.new_step(_snowflake.call_sql('fill_map', map, d::text), 'ROW EXCLUSIVE',
            format('Dates the old rows by %I.', d.time_name), reads_rows => true),
        _snowflake.new_step(CASE WHEN is_published THEN format('ALTER TABLE %s SET LOGGED', map) END,
            'ACCESS EXCLUSIVE', 'Makes the map durable, without sending its rows to subscribers.'),
        _snowflake.new_step(
            format('ALTER TABLE %s ADD PRIMARY KEY (old_id), ADD UNIQUE (new_id)', map),
            'ACCESS EXCLUSIVE', 'Indexes the map both ways.'),
        _snowflake.new_step(format('COMMENT ON TABLE %s IS %L', map,
            format('old and new keys of %s.%I', d.table_id, d.key_name)), 'SHARE UPDATE EXCLUSIVE',
            'Says what the map is for.'),
        _snowflake.new_step(format('ANALYZE %s', map), 'SHARE UPDATE EXCLUSIVE',
            'Lets the planner look keys up by index.'),
        _snowflake.new_step((
            SELECT format('ALTER TABLE %s OWNER TO %s', map, relowner::regrole) FROM pg_class
            WHERE oid = d.table_id AND pg_get_userbyid(relowner) <> current_user
                AND _snowflake.can_become(current_user, relowner)
                AND has_schema_privilege(relowner, _snowflake.map_schema(map), 'CREATE')),
            'ACCESS EXCLUSIVE', 'Hands the map to the table''s owner.')
    ]) AS step
    WHERE step.sql IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.map_steps IS 'internal: makes and fills the table of old and new keys';

-- A new key is no change to the row: it must not move updated_at, fill an audit log or be turned
-- into something else by a rule. Triggers marked ENABLE ALWAYS ask to see even such changes.
--
-- Left in place, a foreign key would run its action and keep an event in memory for every row. Added
-- anew, it is checked by a single join.
CREATE FUNCTION _snowflake.rekey_pauses(r _snowflake.rekeying)
    RETURNS TABLE (pause _snowflake.step, resume _snowflake.step[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH dropped AS MATERIALIZED (
        SELECT oid FROM _snowflake.triggers_to_drop(_snowflake.tables_of(r.linked))
    ), paused(catalog, id, pause, lock, resume) AS (
        SELECT c.tableoid, oid, (_snowflake.drop_constraint_step(oid)).sql, 'ACCESS EXCLUSIVE',
            ARRAY(SELECT _snowflake.foreign_key_steps(oid))
        FROM unnest(r.foreign_keys) AS id JOIN pg_constraint c ON oid = id
        UNION ALL
        SELECT 'pg_trigger'::regclass, oid, 'DROP ' || _snowflake.object_name('pg_trigger', oid),
            'ACCESS EXCLUSIVE', ARRAY(SELECT _snowflake.definition_steps('pg_trigger', oid))
        FROM dropped
        UNION ALL
        SELECT catalog, id, _snowflake.firing_sql(table_id, kind, name, 'D'), lock,
            ARRAY[_snowflake.new_step(_snowflake.firing_sql(table_id, kind, name, state), lock)]
        FROM (
            -- Not only those on UPDATE: a row that moves to another partition is deleted and inserted.
            SELECT tableoid, oid, tgrelid, 'TRIGGER', tgname, tgenabled, 'SHARE ROW EXCLUSIVE'
            FROM pg_trigger
            WHERE tgenabled IN ('O', 'R') AND NOT tgisinternal AND oid NOT IN (TABLE dropped)
            UNION ALL
            SELECT tableoid, oid, ev_class, 'RULE', rulename, ev_enabled, 'ACCESS EXCLUSIVE'
            FROM pg_rewrite WHERE ev_enabled <> 'D'
        ) AS active(catalog, id, table_id, kind, name, state, lock)
        WHERE table_id IN (SELECT l.table_id::oid FROM unnest(r.linked) l)
    )
    SELECT _snowflake.new_step(pause, lock, format('Keeps %s from firing.', object)), ARRAY(
        SELECT _snowflake.new_step(s.sql, s.lock, format('Restores %s.', object),
            reads_rows => catalog = 'pg_constraint'::regclass)
        FROM unnest(resume) s)
    FROM paused, pg_describe_object(catalog, id, 0) AS object
    ORDER BY catalog <> 'pg_constraint'::regclass, catalog, id
$$;
COMMENT ON FUNCTION _snowflake.rekey_pauses IS
    'internal: suspends and restores the foreign keys, triggers and rules that would fire';

CREATE FUNCTION _snowflake.rekey_changes(r _snowflake.rekeying, d _snowflake.dating, map text)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH pauses AS MATERIALIZED (SELECT * FROM _snowflake.rekey_pauses(r) WITH ORDINALITY)
    SELECT * FROM _snowflake.map_steps(d, map)
    UNION ALL
    (SELECT (pause).* FROM pauses ORDER BY ordinality)
    UNION ALL
    SELECT s.* FROM unnest(r.targets), _snowflake.new_step(
        _snowflake.call_sql('apply_map', map, table_id::text, columns::text, only_in::text, moves::text),
        'ROW EXCLUSIVE', format('Writes the new keys into %s (%s)%s.', table_id,
            array_to_string(columns, ', '), CASE WHEN moves THEN ', moving rows between partitions' END),
        rewrites => true) s
    UNION ALL
    SELECT * FROM _snowflake.deferred_check_steps(r)
    UNION ALL
    SELECT s.* FROM _snowflake.topmost(r.linked), _snowflake.new_step(
        format('ANALYZE %s (%I)', table_id, name), 'SHARE UPDATE EXCLUSIVE',
        'The statistics describe the old keys, and each foreign key is checked by a join.',
        reads_rows => true) s
    UNION ALL
    (SELECT (resume[place]).* FROM pauses, generate_subscripts(resume, 1) AS place
    ORDER BY ordinality, place)
    UNION ALL
    SELECT * FROM _snowflake.new_step(
        format('SELECT _snowflake.leave_behind(%1$s.snowflake_time(pg_catalog.max(new_id), '
            '%2$L::%1$s.snowflake_layout), %2$L) FROM %3$s', '@extschema@', d.layout, map),
        'ACCESS SHARE', 'Makes sure that IDs generated from now on are above the new keys.')
$$;
COMMENT ON FUNCTION _snowflake.rekey_changes IS 'internal: what a re-keying does under its locks';
-- Giving old rows IDs that carry their own time: the plan, and the procedure that runs it.

CREATE FUNCTION _snowflake.dating_of(
    key _snowflake.column, time_column name, layout snowflake_layout, caller_path text
) RETURNS _snowflake.dating
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dated CONSTANT _snowflake.column := _snowflake.time_column(key.table_id, time_column);
BEGIN
    layout := _snowflake.column_layout(key.table_id, key.name, layout, NULL);
    RETURN (key.table_id, key.name, dated.name, current_setting('TimeZone'), layout,
        (_snowflake.compare_times(key, dated.name, layout, caller_path)).preset);
END
$$;
COMMENT ON FUNCTION _snowflake.dating_of IS 'internal: a dating from the arguments of snowflake_rekey';

CREATE FUNCTION _snowflake.rekey_risks(
    r _snowflake.rekeying, d _snowflake.dating, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', note || ' It is not changed, so update it from the map table.'
    FROM _snowflake.unseen_references(r.key, r.linked, caller_path)
    UNION ALL
    SELECT 'risk', format('%s may still hold old keys afterwards. Refresh it.', relation)
    FROM unnest(_snowflake.dependents(r.linked || r.derived)) JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated
    UNION ALL
    SELECT 'risk', format('%s is generated, and may change with the keys.', _snowflake.label(col))
    FROM _snowflake.topmost(r.derived) col
    UNION ALL
    SELECT 'risk', format('Keys of %s that agree with %I only in the preset "%s" come from another '
        'generator, and are replaced too.', d.table_id, d.time_name, d.former_preset)
    WHERE d.former_preset IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.rekey_risks IS 'internal: what a re-keying leaves for the caller to do';

-- The settings make the constants in checks and bounds print so that they read back exactly.
CREATE FUNCTION _snowflake.rekey_findings(
    r _snowflake.rekeying, d _snowflake.dating, map text, keys_sql text, dry_run boolean,
    caller_path text
) RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.load_indexes(table_id, caller_path) FROM unnest(r.targets) WHERE keys_sql <> '';
    SELECT ARRAY(
        SELECT f FROM _snowflake.probe_findings(r, ARRAY(
            SELECT _snowflake.foreign_key_probes(r)
            UNION ALL SELECT _snowflake.check_probes(r, dry_run)
            UNION ALL SELECT _snowflake.publication_probes(r)), keys_sql, caller_path) f
        WHERE keys_sql <> ''
        UNION ALL SELECT _snowflake.replication_findings(r, map, caller_path)
        UNION ALL SELECT _snowflake.rekey_risks(r, d, caller_path))
$$;
COMMENT ON FUNCTION _snowflake.rekey_findings IS
    'internal: a re-keying''s blockers and risks; with no query for new keys, no row is tried';

-- Some refusals have an SQLSTATE of their own in the procedure. The plan shows them as blockers.
CREATE FUNCTION _snowflake.refusal_of(call text) RETURNS _snowflake.finding[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE 'SELECT _snowflake.' || call;
    RETURN '{}';
EXCEPTION WHEN invalid_parameter_value OR unique_violation OR program_limit_exceeded
    OR duplicate_table OR invalid_schema_name OR insufficient_privilege
THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN ARRAY[('blocker', format('%s. %s %s', SQLERRM, detail,
        replace(hint, 'Nothing was changed. ', '')))::_snowflake.finding];
END
$$;
COMMENT ON FUNCTION _snowflake.refusal_of IS 'internal: the error of a helper''s call, as a blocker';

-- A plan with a blocker has no statements: run all the same, they would lose what it protects.
CREATE FUNCTION _snowflake.rekey_preview(
    table_name regclass, time_column name, layout snowflake_layout, map_table text,
    column_name name, caller_path text, OUT findings _snowflake.finding[], OUT steps _snowflake.step[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
    map CONSTANT text := _snowflake.map_name(table_name, map_table);
    frame CONSTANT record := _snowflake.rekey_frame(r);
    d _snowflake.dating;
    times record;
    keys_sql text;
BEGIN
    PERFORM _snowflake.time_column(table_name, time_column);
    findings := ARRAY(SELECT _snowflake.rekey_blockers(r));
    IF findings <> '{}' THEN
        RETURN;
    END IF;
    d := _snowflake.dating_of(r.key, time_column, layout, caller_path);
    findings := ARRAY(
        SELECT ('risk', format('No row was checked, since the caller cannot see all of %s. The '
            'procedure checks them, but these statements do not.', table_id))::_snowflake.finding
        FROM unnest(r.targets) WHERE NOT _snowflake.may_read(table_id));
    IF findings = '{}' THEN
        PERFORM _snowflake.load_indexes(table_name, caller_path);
        findings := _snowflake.refusal_of(format('check_times(%L)', d))
            || _snowflake.refusal_of(format('require_distinct_keys(%L)', d));
    END IF;
    IF findings = '{}' THEN
        times := _snowflake.check_times(d);
        IF times.misdated = 0 THEN
            RETURN;
        END IF;
        keys_sql := _snowflake.new_keys_sql(d, times.earliest, times.latest);
        findings := _snowflake.refusal_of(format('require_room(%L, %L)', keys_sql, d.layout));
    END IF;
    findings := findings || _snowflake.refusal_of(format('require_free_map(%L)', map))
        || _snowflake.rekey_findings(
            r, d, map, CASE WHEN findings = '{}' THEN keys_sql END, true, caller_path);
    IF NOT EXISTS (SELECT FROM unnest(findings) WHERE kind <> 'risk') THEN
        steps := ARRAY(SELECT _snowflake.lock_steps(r.relations)) || frame.opening
            || ARRAY(SELECT _snowflake.rekey_changes(r, d, map)) || frame.closing;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_preview IS 'internal: the body of snowflake_rekey_plan';

CREATE FUNCTION _snowflake.rekey_scope(table_name regclass, column_name name) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
BEGIN
    PERFORM _snowflake.refuse_blockers(
        're-key ' || _snowflake.label(r.key), ARRAY(SELECT _snowflake.rekey_blockers(r)));
    RETURN r.relations;
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_scope IS
    'internal: what a re-keying must lock, unless the catalog forbids it anyway';

CREATE FUNCTION _snowflake.rekey_locked(
    table_name regclass, time_column name, layout snowflake_layout, map_table text,
    column_name name, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r CONSTANT _snowflake.rekeying := _snowflake.rekeying_of(table_name, column_name);
    label CONSTANT text := _snowflake.label(r.key);
    action CONSTANT text := 're-key ' || label;
    frame CONSTANT record := _snowflake.rekey_frame(r);
    d _snowflake.dating;
    map text;
    times record;
BEGIN
    PERFORM _snowflake.run_steps(action, frame.opening, caller_path);
    d := _snowflake.dating_of(r.key, time_column, layout, caller_path);
    map := _snowflake.map_name(table_name, map_table);
    PERFORM _snowflake.load_indexes(table_name, caller_path);
    times := _snowflake.check_times(d);
    IF times.misdated = 0 THEN
        RAISE NOTICE '% has no keys without a time', label;
    ELSE
        PERFORM _snowflake.require_free_map(map), _snowflake.require_distinct_keys(d);
        PERFORM _snowflake.judge(action, _snowflake.rekey_findings(r, d, map,
            _snowflake.new_keys_sql(d, times.earliest, times.latest), false, caller_path));
        RAISE NOTICE 're-keying %: dating % rows by %', label, times.misdated,
            quote_ident(d.time_name) || CASE (_snowflake.column_of(table_name, d.time_name)).base_type
                WHEN 'timestamptz'::regtype THEN '' ELSE ', read in time zone ' || d.time_zone END;
        -- All are written before the first runs, since it may drop what the others are read from.
        PERFORM _snowflake.run_steps(
            action, ARRAY(SELECT _snowflake.rekey_changes(r, d, map)), caller_path);
        RAISE NOTICE 're-keyed %: old and new keys are in %', label, map::regclass;
    END IF;
    PERFORM _snowflake.run_steps(action, frame.closing, caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.rekey_locked IS 'internal: re-keys a table whose tables are locked';

CREATE FUNCTION _snowflake.rekey(
    table_name regclass, time_column name, layout snowflake_layout, map_table text,
    column_name name, timeout text, caller_path text
) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_locked(format('re-key %s', table_name),
        format('SELECT _snowflake.rekey_scope(%L, %L)', table_name::oid, column_name),
        format('SELECT _snowflake.rekey_locked(%L, %L, %L, %L, %L, %L)',
            table_name::oid, time_column, layout, map_table, column_name, caller_path),
        timeout, caller_path)
$$;
COMMENT ON FUNCTION _snowflake.rekey IS 'internal: the body of snowflake_rekey';

-- These two have no SET clause, so that they can read the caller's search_path.

CREATE FUNCTION snowflake_rekey_plan(
    table_name regclass,
    time_column name,
    layout snowflake_layout DEFAULT NULL,
    map_table text DEFAULT NULL,
    column_name name DEFAULT NULL
) RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql
AS $$
    SELECT p.step, p.sql, p.lock, p.rewrites, p.note
    FROM _snowflake.rekey_preview(table_name, time_column, layout, map_table, column_name,
            pg_catalog.current_setting('search_path')),
        _snowflake.plan_rows(findings, steps) p
$$;
COMMENT ON FUNCTION snowflake_rekey_plan IS
    'the blockers, risks and statements of snowflake_rekey; changes nothing';

CREATE PROCEDURE snowflake_rekey(
    table_name regclass,
    time_column name,
    layout snowflake_layout DEFAULT NULL,
    map_table text DEFAULT NULL,
    column_name name DEFAULT NULL
) LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM _snowflake.rekey(table_name, time_column, layout, map_table, column_name,
        _snowflake.lock_timeout(NULL), pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE snowflake_rekey IS
    'gives rows whose keys carry no time IDs dated by their own time column; all or nothing';
-- The online path: a new bigint column beside each old one, kept in step by a trigger, filled in
-- batches and indexed concurrently. A short transaction then swaps the two.
--
-- A migration has no list of the steps that it has done. Each plan works out which helper objects
-- the tables need as they are now, and compares that with the catalog. So it resumes after any
-- interruption, and follows changes to the schema.
--
-- This file has what little a migration does record: its settings, in the comment of a function
-- that takes the table's row type. That follows the table through a rename and a dump, needs no
-- right in the extension's schema, and is in no publication.

CREATE TYPE _snowflake.migration AS (
    table_id regclass,
    -- Every helper object's name starts with this.
    name text,
    -- The schema of the helper functions.
    home regnamespace,
    -- NULL before the first step.
    stored jsonb,
    -- The rest is NULL after the swap.
    settings jsonb,
    a _snowflake.adoption,
    -- Only for a uuid key: the column that dates the IDs, and the table that pairs them with uuids.
    dated _snowflake.column,
    map text
);
COMMENT ON TYPE _snowflake.migration IS 'internal: an online migration of one key';

-- Anyone may make a function of such a name, so only those of the table's owner count.
CREATE FUNCTION _snowflake.migrations() RETURNS SETOF _snowflake.migration
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid::regclass, proname::text, pronamespace::regnamespace,
        coalesce(obj_description(p.oid, 'pg_proc'), '{}')::jsonb,
        NULL::jsonb, NULL::_snowflake.adoption, NULL::_snowflake.column, NULL
    FROM pg_proc p
    JOIN pg_type t ON t.oid = proargtypes[0]
    JOIN pg_class c ON c.oid = typrelid
    WHERE proname LIKE 'snowflake!_online!_%' ESCAPE '!'
        AND proname = _snowflake.migration_of(proname) AND pg_has_role(proowner, relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.migrations IS 'internal: the online migrations, as they are stored';

CREATE FUNCTION _snowflake.stored_migration(table_name regclass) RETURNS _snowflake.migration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    m _snowflake.migration;
BEGIN
    PERFORM _snowflake.require_table(table_name);
    SELECT * INTO m FROM _snowflake.migrations() WHERE table_id = table_name;
    IF NOT FOUND THEN
        m.table_id := table_name;
        -- Not from the OID, so that a plan that was saved from one database runs in its copies.
        m.name := 'snowflake_online_' || _snowflake.digest(table_name::text, 8);
        m.home := (SELECT relnamespace FROM pg_class WHERE oid = table_name);
    END IF;
    RETURN m;
END
$$;
COMMENT ON FUNCTION _snowflake.stored_migration IS
    'internal: a table''s migration as it is stored, or a new one';

CREATE FUNCTION _snowflake.record_name(m _snowflake.migration) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('FUNCTION %s.%s(%s)', m.home, m.name, m.table_id) $$;
COMMENT ON FUNCTION _snowflake.record_name IS 'internal: the function that records a migration';

CREATE FUNCTION _snowflake.record_sql(m _snowflake.migration, state jsonb) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('COMMENT ON %s IS %L', _snowflake.record_name(m), state) $$;
COMMENT ON FUNCTION _snowflake.record_sql IS 'internal: stores the state of a migration';

CREATE FUNCTION _snowflake.generator_name(given text) RETURNS text
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name CONSTANT text := regexp_replace(lower(btrim(given)), '^.*[.]| *[(] *[)]$', '', 'g');
BEGIN
    IF name <> ALL (_snowflake.generators()) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a generator', left(given, 100)),
            DETAIL = format('The generators are %s.',
                array_to_string(_snowflake.generators(), ', ')),
            HINT = 'Pass one of those names, or leave the argument out.';
    END IF;
    RETURN name;
END
$$;
COMMENT ON FUNCTION _snowflake.generator_name IS 'internal: the generator that a caller means';

-- A column that is gone was renamed, and the caller may give its new name.
CREATE FUNCTION _snowflake.require_same_settings(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed record;
BEGIN
    FOR changed IN
        SELECT key, value FROM jsonb_each_text(m.stored)
        WHERE value <> m.settings ->> key AND CASE
            WHEN key IN ('column_name', 'time_column')
                THEN (_snowflake.column_of(m.table_id, value::name)).number IS NOT NULL
            ELSE key = 'layout' AND m.map IS NOT NULL
        END
    LOOP
        RAISE invalid_parameter_value USING
            MESSAGE = format('a migration of %s is under way with another %s',
                m.table_id, changed.key),
            DETAIL = format('It was started with "%s".', changed.value),
            HINT = 'Leave the argument out to resume it, or run snowflake_online_undo first.';
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.require_same_settings IS
    'internal: refuses arguments that contradict the work done so far';

-- `given` has the caller's arguments by name. What it leaves out comes from the stored settings.
CREATE FUNCTION _snowflake.migration_for(table_name regclass, given jsonb)
    RETURNS _snowflake.migration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    m _snowflake.migration := _snowflake.stored_migration(table_name);
    asked CONSTANT jsonb := coalesce(m.stored, '{}') || jsonb_strip_nulls(given);
    generator CONSTANT text := _snowflake.generator_name(asked ->> 'generator');
BEGIN
    IF m.stored ? 'finish' THEN
        RETURN m;
    END IF;
    m.a := _snowflake.adoption_of(table_name, (asked ->> 'column_name')::name,
        (asked ->> 'layout')::@extschema@.snowflake_layout, '{numeric,text,varchar,uuid}',
        generator);
    IF (m.a).key.base_type = 'uuid'::regtype THEN
        IF NOT asked ? 'time_column' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s is a uuid key, which needs a time_column',
                    _snowflake.label((m.a).key)),
                DETAIL = 'Each row gets an ID that is dated by that column.',
                HINT = 'Pass it, as in time_column => ''created_at''.';
        END IF;
        m.dated := _snowflake.time_column(table_name, (asked ->> 'time_column')::name);
        m.map := format('%s.%s_map', m.home, m.name);
    END IF;
    m.settings := jsonb_strip_nulls(jsonb_build_object(
        'column_name', (m.a).key.name, 'layout', _snowflake.layout_text((m.a).layout),
        'generator', generator, 'time_column', (m.dated).name,
        -- The zone is kept, so that another connection reads the remaining times in the same way.
        'time_zone', CASE WHEN (m.dated).base_type <> 'timestamptz'::regtype
            THEN coalesce(asked ->> 'time_zone', current_setting('TimeZone')) END));
    PERFORM _snowflake.require_same_settings(m);
    RETURN m;
END
$$;
COMMENT ON FUNCTION _snowflake.migration_for IS
    'internal: a table''s migration, with everything that it touches now';

-- Whoever runs the first steps, the table's owner must be able to run the rest.
CREATE FUNCTION _snowflake.hand_over_sql(m _snowflake.migration, object text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER %s OWNER TO %s', object, relowner::regrole)
    FROM pg_class
    WHERE oid = m.table_id AND _snowflake.can_become(current_user, relowner)
        AND has_schema_privilege(relowner, m.home, 'CREATE')
$$;
COMMENT ON FUNCTION _snowflake.hand_over_sql IS
    'internal: gives a helper object to the table''s owner; NULL where that is not allowed';

CREATE FUNCTION _snowflake.start_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(concat_ws('; ',
        CASE WHEN m.stored IS NULL THEN concat_ws('; ',
            format('CREATE %s RETURNS void LANGUAGE sql AS %L', _snowflake.record_name(m),
                '-- Its comment records a migration. See snowflake_online_progress().'),
            _snowflake.hand_over_sql(m, _snowflake.record_name(m)))
        END,
        _snowflake.record_sql(m, m.settings || jsonb_build_object('started_at',
            coalesce(m.stored -> 'started_at', to_jsonb(clock_timestamp()))))),
        'none', phase => 'prepare', undo => 'DROP ' || _snowflake.record_name(m))
    WHERE m.settings IS DISTINCT FROM m.stored - 'started_at'
$$;
COMMENT ON FUNCTION _snowflake.start_steps IS 'internal: records a migration, unless that is done';
-- The helper objects of an online migration: their names, and which of them exist.

CREATE FUNCTION _snowflake.suffixed(stem name, suffix text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN (stem || suffix)::name::text = stem || suffix THEN stem || suffix
        ELSE left(stem, 10) || '_' || _snowflake.digest(stem, 8) || suffix
    END::name
$$;
COMMENT ON FUNCTION _snowflake.suffixed IS 'internal: a column''s name with an ending that fits';

CREATE FUNCTION _snowflake.shadow_name(column_name name) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT _snowflake.suffixed(column_name, '_snowflake') $$;
COMMENT ON FUNCTION _snowflake.shadow_name IS 'internal: the new column that will replace this one';

-- A helper is named for its definition. So one that has the right name is right, and one that the
-- schema has outgrown is no longer wanted.
CREATE FUNCTION _snowflake.helper_name(migration text, definition text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT (migration || '_' || _snowflake.digest(definition, 12))::name $$;
COMMENT ON FUNCTION _snowflake.helper_name IS 'internal: the name of a helper object';

CREATE FUNCTION _snowflake.stored_columns(columns _snowflake.column[])
    RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM unnest(columns)
    WHERE (SELECT relkind FROM pg_class WHERE oid = table_id) = 'r'
$$;
COMMENT ON FUNCTION _snowflake.stored_columns IS
    'internal: those of the columns whose tables hold rows themselves';

CREATE FUNCTION _snowflake.drop_helper_sql(kind text, table_id regclass, helper name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE kind
        WHEN 'TRIGGER' THEN format('DROP TRIGGER %I ON %s', helper, table_id)
        WHEN 'INDEX' THEN format('DROP INDEX %s.%I',
            (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = table_id), helper)
        ELSE format('ALTER TABLE %s DROP %s %I', table_id, kind, helper)
    END
$$;
COMMENT ON FUNCTION _snowflake.drop_helper_sql IS 'internal: drops a helper object of a table';

CREATE TYPE _snowflake.helper AS (
    -- 'index', 'sync' (a table's copying triggers and its check), 'watch' (the trigger that enters
    -- new uuids in the map), 'column', 'function' or 'map'.
    kind text,
    table_id regclass,
    -- It equals the undo of the step that made the helper.
    drop_sql text,
    -- False for an index whose build failed, and for a trigger that somebody has disabled since.
    is_sound boolean,
    -- Whether the walk over the table's rows is complete, and where it was last.
    is_walked boolean,
    walk text
);
COMMENT ON TYPE _snowflake.helper IS 'internal: an object that an online migration has made';

CREATE FUNCTION _snowflake.table_helpers(migration text) RETURNS SETOF _snowflake.helper
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH parts(kind, table_id, drop_sql, is_sound, is_walked, walk) AS (
        SELECT 'sync', conrelid, _snowflake.drop_helper_sql('CONSTRAINT', conrelid, conname), true,
            convalidated, obj_description(oid, 'pg_constraint')
        FROM pg_constraint WHERE starts_with(conname, migration) AND contype = 'c'
        UNION ALL
        SELECT CASE tgname WHEN migration || '_watch' THEN 'watch' ELSE 'sync' END, tgrelid,
            _snowflake.drop_helper_sql('TRIGGER', tgrelid, tgname), tgenabled = 'A',
            (walk::jsonb -> 'is_done')::boolean, walk
        FROM (
            SELECT *, obj_description(oid, 'pg_trigger') AS walk FROM pg_trigger
            WHERE strpos(tgname, migration) IN (1, 2)
        ) AS triggers
    )
    SELECT 'index', indrelid::regclass, _snowflake.drop_helper_sql('INDEX', indrelid, relname),
        indisvalid, false, NULL
    FROM pg_class c JOIN pg_index ON indexrelid = c.oid
    WHERE starts_with(relname, migration) AND NOT starts_with(relname, migration || '_map')
    UNION ALL
    (SELECT kind, table_id::regclass, string_agg(drop_sql, '; ' ORDER BY drop_sql COLLATE "C"),
        bool_and(is_sound), coalesce(bool_or(is_walked), false), max(walk)
    FROM parts GROUP BY kind, table_id ORDER BY kind, table_id)
    UNION ALL
    -- A child's own column outlives its parent's, and can be dropped only after it.
    (WITH columns AS (
        SELECT attrelid::regclass AS table_id, attname
        FROM pg_description JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND starts_with(description, migration) AND attislocal
    )
    SELECT 'column', table_id, _snowflake.drop_helper_sql('COLUMN', table_id, attname), true, false,
        NULL
    FROM columns JOIN _snowflake.with_children(ARRAY(SELECT table_id FROM columns)) USING (table_id)
    ORDER BY depth, table_id)
$$;
COMMENT ON FUNCTION _snowflake.table_helpers IS
    'internal: what a migration has added to tables, in an order to drop it in';

CREATE FUNCTION _snowflake.helpers(m _snowflake.migration) RETURNS SETOF _snowflake.helper
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- CREATE TABLE ... LIKE copies helpers, and a temporary copy is out of reach.
    SELECT * FROM _snowflake.table_helpers(m.name)
    WHERE (SELECT relpersistence FROM pg_class WHERE oid = table_id) <> 't'
    UNION ALL
    SELECT kind, NULL, drop_sql, true, false, NULL
    FROM (
        SELECT 'function', format('DROP FUNCTION %s.%s()', m.home, proname), proowner FROM pg_proc
        WHERE starts_with(proname, m.name || '_') AND pronamespace = m.home
        UNION ALL
        SELECT 'map', format('DROP TABLE %s.%s_map', m.home, m.name), relowner FROM pg_class
        WHERE relname = (m.name || '_map')::name AND relnamespace = m.home
    ) AS made(kind, drop_sql, owner)
    WHERE pg_has_role(owner, (SELECT relowner FROM pg_class WHERE oid = m.table_id), 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.helpers IS
    'internal: all that a migration has made but its record, in an order to drop it in';

CREATE FUNCTION _snowflake.drop_helper_step(helper _snowflake.helper, phase text)
    RETURNS _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(helper.drop_sql,
        CASE WHEN helper.table_id IS NULL THEN 'none' ELSE 'ACCESS EXCLUSIVE' END, phase => phase,
        relations => ARRAY(
            SELECT table_id FROM _snowflake.with_children(ARRAY[helper.table_id])
            WHERE table_id IS NOT NULL AND (depth = 0 OR helper.kind = 'column') ORDER BY depth))
$$;
COMMENT ON FUNCTION _snowflake.drop_helper_step IS 'internal: drops a helper under its locks';
-- The new columns, and the triggers and checks that keep them in step with the old ones.
--
-- Triggers and checks go on each table that holds rows, never on a partitioned one. A partition
-- that is added meanwhile then works as it is, and the next plan takes it in.

CREATE FUNCTION _snowflake.mark_column_sql(migration text, col _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON COLUMN %s.%I IS %L', col.table_id, _snowflake.shadow_name(col.name),
        format('%s: will replace %I', migration, col.name))
$$;
COMMENT ON FUNCTION _snowflake.mark_column_sql IS 'internal: marks a new column as a helper';

-- A child that declares the old column itself gets the new one first, and so declares that too.
CREATE FUNCTION _snowflake.column_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        format('ALTER TABLE %s ADD COLUMN %I bigint; %s',
            col.table_id, shadow, _snowflake.mark_column_sql(m.name, col)),
        'ACCESS EXCLUSIVE', phase => 'prepare',
        undo => _snowflake.drop_helper_sql('COLUMN', col.table_id, shadow),
        relations => ARRAY(
            SELECT t.table_id FROM _snowflake.with_children(ARRAY[col.table_id]) t ORDER BY t.depth))
    FROM unnest((m.a).narrow) col
    JOIN _snowflake.with_children(_snowflake.tables_of((m.a).narrow)) tree USING (table_id),
    _snowflake.shadow_name(col.name) AS shadow
    WHERE coalesce(
        (SELECT attislocal AND col_description(attrelid, attnum) IS NOT NULL
            FROM pg_attribute WHERE (attrelid, attname) = (col.table_id, shadow)),
        (SELECT attislocal FROM pg_attribute WHERE (attrelid, attnum) = (col.table_id, col.number)))
    ORDER BY tree.depth DESC, col
$$;
COMMENT ON FUNCTION _snowflake.column_steps IS 'internal: adds the new columns';

CREATE FUNCTION _snowflake.copied_column(table_id oid, trigger_name name, shadow name) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attname
    FROM pg_trigger t
    JOIN pg_depend ON (classid, objid, refobjid) = (t.tableoid, t.oid, tgrelid)
    JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE (tgrelid, tgname) = (table_id, trigger_name) AND attname <> shadow
$$;
COMMENT ON FUNCTION _snowflake.copied_column IS
    'internal: the present name of the column that a migration''s trigger copies';

-- A uuid gets its ID from the map, where it is entered when it is first seen. So a reference may be
-- written before the row that it refers to, and a row that is deleted and inserted again keeps its
-- ID. The function then runs as its owner, since no other role may read the map.
CREATE FUNCTION _snowflake.copy_function(
    migration text, map text, layout snowflake_layout, column_name name, base_type regtype,
    OUT name name, OUT definition text
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.helper_name(migration, definition), definition
    FROM _snowflake.shadow_name(column_name) AS shadow, format($body$
DECLARE
    source %3$s;
    target bigint;
BEGIN
    BEGIN
        source := NEW.%1$I;
    EXCEPTION WHEN undefined_column THEN
        -- The column has been renamed, which must not stop the application's writes.
        EXECUTE pg_catalog.format('SELECT ($1).%%I', _snowflake.copied_column(TG_RELID, TG_NAME, %2$L))
        INTO source USING NEW;
    END;
    %4$s
    NEW.%2$I := target;
    RETURN NEW;
END
$body$, column_name, shadow, base_type, CASE
        WHEN map IS NULL THEN format('target := %s;', _snowflake.as_bigint(
            (NULL, NULL, NULL, base_type)::_snowflake.column, 'source'))
        ELSE format($lookup$SELECT new_id INTO target FROM %1$s WHERE old_id = source;
    WHILE target IS NULL AND source IS NOT NULL LOOP
        INSERT INTO %1$s VALUES (source, %2$s.snowflake_nextval(%3$L::%2$s.snowflake_layout))
        ON CONFLICT DO NOTHING;
        SELECT new_id INTO target FROM %1$s WHERE old_id = source;
    END LOOP;$lookup$, map, '@extschema@', _snowflake.layout_text(layout))
    END) AS body,
    format('RETURNS trigger LANGUAGE plpgsql %sAS %L', CASE WHEN map IS NOT NULL
        THEN 'SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off '
    END, body) AS definition
$$;
COMMENT ON FUNCTION _snowflake.copy_function IS
    'internal: the trigger function that fills the new column from the old one';

CREATE FUNCTION _snowflake.function_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- With row security and no policy, the map is closed whatever the default privileges are.
    SELECT _snowflake.new_step(concat_ws('; ',
        format('CREATE TABLE %s (old_id uuid PRIMARY KEY, new_id bigint NOT NULL UNIQUE)', m.map),
        format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', m.map),
        _snowflake.hand_over_sql(m, 'TABLE ' || m.map)),
        'none', phase => 'prepare', undo => 'DROP TABLE ' || m.map)
    WHERE m.map IS NOT NULL
    UNION ALL
    SELECT _snowflake.new_step(concat_ws('; ',
        format('CREATE %s %s', object, f.definition),
        format('REVOKE ALL ON %s FROM PUBLIC', object),
        _snowflake.hand_over_sql(m, object)),
        'none', phase => 'prepare', undo => 'DROP ' || object)
    FROM (SELECT DISTINCT name, base_type FROM unnest((m.a).narrow)) col,
        _snowflake.copy_function(m.name, m.map, (m.a).layout, col.name, base_type) f,
        format('FUNCTION %s.%s()', m.home, f.name) AS object
$$;
COMMENT ON FUNCTION _snowflake.function_steps IS 'internal: makes the map and trigger functions';

-- ALWAYS makes it fire for a subscription's apply worker, and under any session_replication_role.
CREATE FUNCTION _snowflake.helper_trigger_sql(
    table_id regclass, trigger_name name, events text, condition text, function_name text
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH ROW WHEN (%s) EXECUTE FUNCTION %s(); %s',
        trigger_name, events, table_id, condition, function_name,
        _snowflake.firing_sql(table_id, 'TRIGGER', trigger_name, 'A'))
$$;
COMMENT ON FUNCTION _snowflake.helper_trigger_sql IS 'internal: makes a trigger of a migration';

-- Until the stored uuids are dated, only new ones may enter the map. So this fires after the write:
-- a BEFORE trigger would also see the stored uuid in an INSERT ... ON CONFLICT.
CREATE FUNCTION _snowflake.watch_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        _snowflake.helper_trigger_sql(table_id, watch, 'AFTER INSERT',
            format('NEW.%I IS NOT NULL', col.name), format('%s.%s', m.home, f.name)),
        'ACCESS EXCLUSIVE', phase => 'prepare', relations => ARRAY[table_id],
        undo => _snowflake.drop_helper_sql('TRIGGER', table_id, watch))
    FROM _snowflake.stored_columns((m.a).family) col,
        _snowflake.copy_function(m.name, m.map, (m.a).layout, (m.a).key.name, 'uuid') f,
        CAST(m.name || '_watch' AS name) AS watch
    WHERE m.map IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.watch_steps IS 'internal: enters the uuids of new rows in the map';

-- Triggers fire in the order of their names, and the copy must see what the others have changed.
CREATE FUNCTION _snowflake.last_initial(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT chr(greatest(ascii('~'), max(ascii(tgname::text)) + 1))
    FROM pg_trigger
    WHERE tgrelid = table_id AND tgtype & 3 = 3 AND _snowflake.migration_of(tgname) IS NULL
$$;
COMMENT ON FUNCTION _snowflake.last_initial IS
    'internal: a character that sorts after the names of a table''s BEFORE ROW triggers';

-- The check refuses any write that gets past the trigger. Once validated, it proves that no row was
-- missed, and lets SET NOT NULL skip its scan.
CREATE FUNCTION _snowflake.copies(m _snowflake.migration)
    RETURNS TABLE (
        table_id regclass, check_name name, create_sql text, drop_sql text,
        -- For the backfill: how to tell a row that is behind, and how to bring it up to date.
        is_behind text, assignments text)
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
AS $$
    WITH functions AS MATERIALIZED (
        SELECT col.name, base_type, f.name AS function_name,
            quote_ident(_snowflake.shadow_name(col.name)) AS shadow
        FROM (SELECT DISTINCT name, base_type FROM unnest((m.a).narrow)) col,
            _snowflake.copy_function(m.name, m.map, (m.a).layout, col.name, base_type) f
    ), columns AS (
        SELECT col, col.table_id, shadow, function_name, quote_ident(col.name) AS old,
            _snowflake.as_bigint(col, quote_ident(col.name)) AS value,
            (_snowflake.last_initial(col.table_id) || function_name)::name AS trigger_name,
            col IN (SELECT n.col FROM _snowflake.not_nulls((m.a).narrow) n WHERE is_valid) AS required
        FROM _snowflake.stored_columns((m.a).narrow) col JOIN functions USING (name, base_type)
    ), tables AS (
        SELECT table_id,
            string_agg(concat(CASE WHEN required THEN shadow || ' IS NOT NULL AND ' END,
                CASE WHEN m.map IS NULL THEN format('%s IS NOT DISTINCT FROM %s', shadow, value)
                    ELSE format('(%s IS NULL) = (%s IS NULL)', shadow, old)
                END), ' AND ' ORDER BY old COLLATE "C") AS rule,
            string_agg(_snowflake.mark_column_sql(m.name, col) || '; '
                || _snowflake.helper_trigger_sql(table_id, trigger_name, 'BEFORE INSERT OR UPDATE',
                    CASE WHEN m.map IS NULL
                        THEN format('NEW.%s IS DISTINCT FROM %s',
                            shadow, _snowflake.as_bigint(col, 'NEW.' || old))
                        ELSE format('NEW.%s IS NOT NULL OR NEW.%s IS NOT NULL', shadow, old)
                    END, format('%s.%s', m.home, function_name)), '; ') AS triggers,
            array_agg(_snowflake.drop_helper_sql('TRIGGER', table_id, trigger_name)) AS drops,
            string_agg(CASE WHEN m.map IS NULL THEN format('%s IS DISTINCT FROM %s', shadow, value)
                ELSE format('(%1$s IS NULL) <> (%2$s IS NULL) OR %1$s IS DISTINCT FROM '
                    '(SELECT new_id FROM %3$s WHERE old_id = stored.%2$s)', shadow, old, m.map)
            END, ' OR ') AS is_behind,
            -- For a uuid, the trigger fills in the ID.
            string_agg(shadow || ' = ' || CASE WHEN m.map IS NULL THEN value ELSE 'NULL' END, ', ')
                AS assignments
        FROM columns GROUP BY table_id
    )
    SELECT table_id, check_name,
        format('%s; ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s) NO INHERIT NOT VALID',
            triggers, table_id, check_name, rule),
        (SELECT string_agg(statement, '; ' ORDER BY statement COLLATE "C") FROM unnest(
            drops || _snowflake.drop_helper_sql('CONSTRAINT', table_id, check_name)) AS statement),
        is_behind, assignments
    FROM tables, _snowflake.helper_name(m.name, rule) AS check_name
    ORDER BY table_id <> m.table_id, table_id
$$;
COMMENT ON FUNCTION _snowflake.copies IS
    'internal: for each table that holds rows, how its new columns are kept in step';
-- The indexes that an online migration builds concurrently, to take the old ones' places.

-- `definition` is as PostgreSQL prints it: keywords are in upper case, and other words are not.
CREATE FUNCTION _snowflake.on_shadows(definition text, columns name[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(string_agg(space || CASE
        -- These places hold a type, a collation, an operator class, or the field of an EXTRACT.
        WHEN before IN ('.', '::', 'COLLATE', ')') OR before ~ '^[a-z_"]' OR opener = 'EXTRACT'
        -- And these a function, a schema, a named argument or an option.
            OR after IN ('(', '.', '=>') OR after = '=' AND space_after = '' THEN token
        ELSE coalesce((
            SELECT quote_ident(_snowflake.shadow_name(name))
            FROM unnest(columns) AS name WHERE quote_ident(name) = token), token)
    END, '' ORDER BY place), '')
    FROM (
        SELECT place, part[1], part[2], lag(part[2]) OVER text, lag(part[2], 2) OVER text,
            lead(part[2]) OVER text, lead(part[1]) OVER text
        FROM regexp_matches(definition COLLATE "C",
            $re$([[:space:]]*)('(?:[^']|'')*'|"(?:[^"]|"")*"|[[:alnum:]_]+|::|=>|.)$re$, 'g')
            WITH ORDINALITY AS parts(part, place)
        WINDOW text AS (ORDER BY place)
    ) AS tokens(place, space, token, before, opener, after, space_after)
$$;
COMMENT ON FUNCTION _snowflake.on_shadows IS
    'internal: part of an index''s definition, with the new columns in place of the old';

-- The uuids may be unique only together with other columns, such as a tenant or a partition's key.
CREATE FUNCTION _snowflake.uuid_index_columns(key _snowflake.column) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT (
            SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum <> key.number, attname)
            FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (keys))
        FROM pg_index, CAST(indkey[:indnkeyatts - 1] AS smallint[]) AS keys
        WHERE indrelid = key.table_id AND indisunique AND indisvalid AND indpred IS NULL
            AND indexprs IS NULL AND key.number = ANY (keys)
        ORDER BY indnkeyatts, indisprimary DESC, indexrelid LIMIT 1), quote_ident(key.name))
$$;
COMMENT ON FUNCTION _snowflake.uuid_index_columns IS
    'internal: the columns of the unique index that keeps old uuids, with the uuid first';

-- The settings keep a definition, and so its name, the same in every connection.
CREATE FUNCTION _snowflake.twins(m _snowflake.migration)
    RETURNS TABLE (table_id regclass, original oid, name name, step _snowflake.step)
    LANGUAGE sql STABLE ROWS 1000 SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET TimeZone = UTC
    SET bytea_output = hex
AS $$
    WITH tables AS MATERIALIZED (
        SELECT table_id, array_agg(name) AS columns
        FROM _snowflake.stored_columns((m.a).narrow) GROUP BY table_id
    ), wanted(table_id, original, is_unique, body, tablespace, predicate, note) AS (
        SELECT table_id, indexrelid, indisunique,
            format('%s %s', method, _snowflake.on_shadows(body, columns)),
            _snowflake.tablespace_clause(indexrelid), _snowflake.on_shadows(predicate, columns),
            format('Builds the index that will replace %s.', indexrelid::regclass)
        FROM tables JOIN pg_index ON indrelid = table_id, _snowflake.index_parts(indexrelid)
        WHERE indexrelid IN (SELECT unnest((m.a).indexes))
        UNION ALL
        SELECT table_id, NULL, true, format('btree (%s)', _snowflake.uuid_index_columns(col)), '', '',
            format('Builds the index for looking up the old uuids of %s.', table_id)
        FROM _snowflake.stored_columns((m.a).family) col WHERE m.map IS NOT NULL
    )
    SELECT table_id, original, name, _snowflake.new_step(
        format('CREATE %sINDEX CONCURRENTLY IF NOT EXISTS %s ON %s USING %s%s%s',
            CASE WHEN is_unique THEN 'UNIQUE ' END, name, table_id, body, tablespace, predicate),
        'SHARE UPDATE EXCLUSIVE', note, reads_rows => true, phase => 'index',
        undo => _snowflake.drop_helper_sql('INDEX', table_id, name))
    FROM wanted, _snowflake.helper_name(m.name, replace(concat(
        coalesce(original, table_id)::regclass, is_unique, body, predicate,
        (SELECT spcname FROM pg_class c JOIN pg_tablespace s ON s.oid = reltablespace
            WHERE c.oid = original)),
        -- How a backslash prints depends on standard_conforming_strings, as it must.
        repeat(chr(92), CASE current_setting('standard_conforming_strings') WHEN 'on' THEN 1 ELSE 2 END),
        chr(92))) AS name
    ORDER BY table_id <> m.table_id, table_id, original
$$;
COMMENT ON FUNCTION _snowflake.twins IS
    'internal: the indexes to build, each with the one that it replaces, if any';
-- Walking a table in ranges of pages, a batch to a transaction.
--
-- A walk's position is saved in the comment of the helper whose work it does. It only saves time:
-- a walk may repeat any range, and ends with a look at the whole table.

CREATE TYPE _snowflake.walk AS (
    -- VACUUM FULL and its kin move the rows to another file, and the walk then starts again.
    file oid,
    page bigint,
    pages bigint,
    rows bigint,
    seconds double precision,
    is_done boolean,
    -- The rest matters only to the call that is walking.
    batch_at timestamptz,
    saved_at timestamptz,
    rest double precision
);
COMMENT ON TYPE _snowflake.walk IS 'internal: how far a backfill has come in one table';

CREATE FUNCTION _snowflake.saved_walk(comment text) RETURNS _snowflake.walk
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT jsonb_populate_record(NULL::_snowflake.walk, comment::jsonb) $$;
COMMENT ON FUNCTION _snowflake.saved_walk IS 'internal: the position that a helper''s comment holds';

CREATE FUNCTION _snowflake.open_batch(w _snowflake.walk, table_id regclass, caller_path text)
    RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    share double precision;
BEGIN
    -- This also takes a lock, which keeps the file as it is.
    PERFORM _snowflake.load_indexes(table_id, caller_path);
    IF w.file IS DISTINCT FROM pg_relation_filenode(table_id) THEN
        w := (pg_relation_filenode(table_id), 0,
            pg_relation_size(table_id) / current_setting('block_size')::integer, 0, 0, false,
            NULL, NULL, NULL);
        -- The planner's figure is missing for a new table, so count the rows of some 200 pages.
        share := least(1, 200.0 / greatest(w.pages, 1));
        EXECUTE format('SELECT count(*) / $1 FROM ONLY %s TABLESAMPLE SYSTEM (100 * $1)', table_id)
        INTO w.rows USING share;
    END IF;
    w.batch_at := coalesce(w.batch_at, clock_timestamp());
    w.rest := 0;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.open_batch IS 'internal: starts or continues a walk';

CREATE FUNCTION _snowflake.batch_end(w _snowflake.walk, batch_rows integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- It aims a little low, since a range with a row too many takes a second batch.
    SELECT least(w.pages,
        w.page + greatest(1, floor(0.9 * batch_rows * w.pages / greatest(w.rows, w.pages, 1))))::bigint
$$;
COMMENT ON FUNCTION _snowflake.batch_end IS 'internal: the page after the next batch''s range';

CREATE FUNCTION _snowflake.batch_range(w _snowflake.walk, batch_rows integer) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ctid >= ''(%s,0)'' AND ctid < ''(%s,0)''',
        w.page, _snowflake.batch_end(w, batch_rows))
$$;
COMMENT ON FUNCTION _snowflake.batch_range IS 'internal: a condition for the next batch''s rows';

CREATE FUNCTION _snowflake.close_batch(w _snowflake.walk, helper text, caller_path text)
    RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now CONSTANT timestamptz := clock_timestamp();
BEGIN
    w.seconds := w.seconds + greatest(0, extract(epoch FROM now - w.batch_at));
    w.batch_at := now;
    -- A comment fires event triggers, so it is written once a second at most.
    IF w.is_done OR w.saved_at IS NULL OR w.saved_at NOT BETWEEN now - interval '1s' AND now THEN
        PERFORM _snowflake.run(
            format('COMMENT ON %s IS %L', helper, to_jsonb(w) - '{batch_at,saved_at,rest}'::text[]),
            _snowflake.ddl_path(caller_path));
        w.saved_at := now;
    END IF;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.close_batch IS 'internal: times a batch, and saves the position';
-- The backfill: filling the new columns of the rows that were there before the triggers.

CREATE FUNCTION _snowflake.online_timeout() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT coalesce(nullif(current_setting('lock_timeout'), '0'), '10min') $$;
COMMENT ON FUNCTION _snowflake.online_timeout IS
    'internal: how long an online step goes on trying for its locks';

-- A copy is no change to the row: it must not move updated_at or fill an audit log. An owner can
-- silence a trigger only by disabling it, so each batch does that and enables it again. The lock
-- that this takes keeps other writers out meanwhile, so none of theirs is missed.
CREATE FUNCTION _snowflake.silencers(table_id regclass)
    RETURNS TABLE (silence text, restore text[], exclusive regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH firing(state) AS (
        VALUES ('A'::"char"),
            (CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END
                ::"char")
    ), triggers AS (
        SELECT t.* FROM pg_trigger t LEFT JOIN pg_constraint con ON con.oid = tgconstraint
        WHERE tgrelid = table_id AND tgtype & 16 <> 0 AND tgenabled IN (TABLE firing)
            AND coalesce(contype, 't') = 't' AND _snowflake.migration_of(tgname) IS NULL
            -- UPDATE OF never names a new column, but any update counts as one of a generated column.
            AND (cardinality(tgattr::smallint[]) = 0 OR EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = table_id AND attnum = ANY (tgattr) AND attgenerated <> ''))
    )
    SELECT _snowflake.firing_sql(table_id, 'TRIGGER', tgname, 'D'),
        ARRAY[_snowflake.firing_sql(table_id, 'TRIGGER', tgname, tgenabled)], '{}'::regclass[]
    FROM triggers WHERE NOT tgisinternal
    UNION ALL
    -- In PostgreSQL 14 only a superuser may disable a partition's copy of a trigger.
    SELECT 'DROP ' || _snowflake.object_name('pg_trigger', original.oid),
        ARRAY(SELECT sql FROM _snowflake.definition_steps('pg_trigger', original.oid)),
        ARRAY(SELECT t.table_id FROM _snowflake.with_children(ARRAY[original.tgrelid::regclass]) t
            ORDER BY depth)
    FROM triggers copy JOIN pg_trigger original USING (tgname)
    WHERE copy.tgisinternal AND NOT original.tgisinternal
        AND original.tgrelid IN (SELECT pg_partition_ancestors(table_id))
    UNION ALL
    SELECT _snowflake.firing_sql(table_id, 'RULE', rulename, 'D'),
        ARRAY[_snowflake.firing_sql(table_id, 'RULE', rulename, ev_enabled)], ARRAY[table_id]
    FROM pg_rewrite WHERE ev_class = table_id AND ev_type = '2' AND ev_enabled IN (TABLE firing)
$$;
COMMENT ON FUNCTION _snowflake.silencers IS
    'internal: suspends and restores the triggers and rules that an UPDATE of a table would fire';

CREATE FUNCTION _snowflake.update_silently(table_id regclass, statement text, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    silences text[];
    restores text[];
BEGIN
    SELECT array_agg(silence) FILTER (WHERE place = 1), array_agg(step) INTO silences, restores
    FROM _snowflake.silencers(table_id), unnest(restore) WITH ORDINALITY AS steps(step, place);
    -- ALTER TABLE refuses a table whose checks are still deferred.
    SET CONSTRAINTS ALL IMMEDIATE;
    PERFORM _snowflake.run_all(silences, ddl_path);
    PERFORM _snowflake.run(statement, caller_path);
    PERFORM _snowflake.run_all(restores, ddl_path);
END
$$;
COMMENT ON FUNCTION _snowflake.update_silently IS
    'internal: updates a locked table without firing its triggers and rules';

-- It passes over rows that others have locked, and so never waits for one while it holds another.
-- The statement runs under the caller's search_path, for the sake of checks and indexes.
CREATE FUNCTION _snowflake.copy_rows(
    table_id regclass, rows tid[], assignments text, caller_path text, OUT kept_writers_out boolean
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    statement CONSTANT text := format(
        'UPDATE ONLY %1$s SET %2$s WHERE ctid OPERATOR(pg_catalog.=) ANY (ARRAY('
        'SELECT ctid FROM ONLY %1$s WHERE ctid OPERATOR(pg_catalog.=) ANY (%3$L::pg_catalog.tid[]) '
        'FOR NO KEY UPDATE SKIP LOCKED))', table_id, assignments, rows);
    exclusive regclass[];
BEGIN
    -- From here on, nobody can add or enable a trigger.
    EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', table_id);
    SELECT count(*) > 0, array_agg(relation) FILTER (WHERE relation IS NOT NULL)
    INTO kept_writers_out, exclusive
    FROM _snowflake.silencers(table_id) s LEFT JOIN unnest(s.exclusive) AS relation ON true;
    IF kept_writers_out THEN
        PERFORM _snowflake.run_locked(format('fill the new columns of %s', table_id),
            format('SELECT %L::regclass[]', coalesce(exclusive, ARRAY[table_id])),
            format('SELECT _snowflake.update_silently(%L, %L, %L)', table_id, statement, caller_path),
            _snowflake.online_timeout(), caller_path, online => true,
            mode => CASE WHEN exclusive IS NULL THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END);
    ELSE
        PERFORM _snowflake.run(statement, caller_path);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.copy_rows IS 'internal: fills the new columns of some rows';

-- Rows that are written meanwhile get their copy from the trigger, wherever they go. So one pass
-- over the pages is enough. With row_security off, a policy that would hide rows raises an error.
CREATE FUNCTION _snowflake.copy_batch(
    w _snowflake.walk, table_id regclass, check_name name, is_behind text, assignments text,
    batch_rows integer, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
AS $$
DECLARE
    began CONSTANT timestamptz := clock_timestamp();
    query text;
    behind tid[];
    still_behind tid[] := '{}';
BEGIN
    w := _snowflake.open_batch(w, table_id, caller_path);
    IF w.page < w.pages THEN
        query := format('SELECT ARRAY(SELECT ctid FROM ONLY %s AS stored WHERE %s AND (%s) LIMIT %s)',
            table_id, _snowflake.batch_range(w, batch_rows), is_behind, batch_rows);
        EXECUTE query INTO behind;
        IF behind <> '{}' THEN
            IF _snowflake.copy_rows(table_id, behind, assignments, caller_path) THEN
                -- The writers get the table for as long as this batch had it.
                w.rest := least(1, extract(epoch FROM clock_timestamp() - began));
            END IF;
            EXECUTE query INTO still_behind;
        END IF;
        IF still_behind = '{}' THEN
            w.page := _snowflake.batch_end(w, batch_rows);
        ELSIF still_behind = behind THEN
            w.rest := w.rest + 0.05;
        END IF;
    ELSE
        PERFORM _snowflake.run(
            format('ALTER TABLE %s VALIDATE CONSTRAINT %I', table_id, check_name), caller_path);
        w.is_done := true;
    END IF;
    RETURN _snowflake.close_batch(
        w, format('CONSTRAINT %I ON %s', check_name, table_id), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.copy_batch IS 'internal: one transaction of a table''s backfill';
-- Giving each stored uuid an ID that carries its row's time, in the migration's map.

CREATE FUNCTION _snowflake.time_sql(m _snowflake.migration) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN m.settings ? 'time_zone'
        THEN format('%I::timestamp AT TIME ZONE %L', (m.dated).name, m.settings ->> 'time_zone')
        ELSE format('%I::timestamptz', (m.dated).name)
    END
$$;
COMMENT ON FUNCTION _snowflake.time_sql IS 'internal: an expression for the time of a row';

CREATE FUNCTION _snowflake.undatable_note(
    table_id regclass, id uuid, at timestamptz, layout snowflake_layout
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('The row of %s with the key %s has %s.', table_id, id,
        CASE WHEN at IS NULL THEN 'no time'
            ELSE format('the time %s, before the epoch of layout "%s"',
                at, _snowflake.layout_text(layout))
        END)
$$;
COMMENT ON FUNCTION _snowflake.undatable_note IS 'internal: why no ID can carry a row''s time';

-- The IDs of one time are handed out from the bottom up, above all that the map has. The generator
-- never returns to a time before its latest ID, so rows of any later time get its own IDs.
CREATE FUNCTION _snowflake.enter_in_map(
    map regclass, ids uuid[], times timestamptz[], layout snowflake_layout
) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
DECLARE
    width CONSTANT bigint := _snowflake.tick_width(layout);
    present CONSTANT timestamptz :=
        @extschema@.snowflake_time(@extschema@.snowflake_nextval(layout), layout);
    entered bigint;
    full_tick bigint;
BEGIN
    EXECUTE format($query$
        WITH placed AS (
            SELECT id, at, CASE WHEN at < $3 THEN %2$s.snowflake_encode(at, 0, 0, 0::bigint, $4) END
                AS tick
            FROM unnest($1, $2) AS fresh(id, at)
        ), numbered AS MATERIALIZED (
            SELECT id, tick, CASE WHEN tick IS NULL THEN %2$s.snowflake_nextval($4)
                ELSE row_number() OVER (PARTITION BY tick ORDER BY at, id) + coalesce(
                    (SELECT new_id FROM %1$s WHERE new_id BETWEEN tick AND tick + ($5 - 1)
                        ORDER BY new_id DESC LIMIT 1), tick - 1)
            END AS new_id
            FROM placed
        ), inserted AS (
            INSERT INTO %1$s SELECT id, new_id FROM numbered ON CONFLICT DO NOTHING RETURNING 1
        )
        SELECT (SELECT count(*) FROM inserted), min(tick) FROM numbered WHERE new_id - tick >= $5
    $query$, map, '@extschema@')
    INTO entered, full_tick USING ids, times, present, layout, width;
    IF full_tick IS NOT NULL THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many rows have the time %s',
                @extschema@.snowflake_time(full_tick, layout)),
            DETAIL = format('Layout "%s" has %s IDs for one time.',
                _snowflake.layout_text(layout), width),
            HINT = 'Spread these rows out and run the plan again, or undo the migration and choose '
                'another layout.';
    END IF;
    RETURN entered = cardinality(ids);
EXCEPTION WHEN lock_not_available THEN
    -- An open transaction has entered one of them, and may be about to want another.
    RETURN false;
END
$$;
COMMENT ON FUNCTION _snowflake.enter_in_map IS
    'internal: dates uuids, and tells whether all of them were entered';

-- An update may move a row to a page that the walk has passed. So the last batches look at the whole
-- table, until one finds nothing more.
CREATE FUNCTION _snowflake.date_batch(
    w _snowflake.walk, table_id regclass, trigger_name name, key name, time_sql text, map regclass,
    layout snowflake_layout, batch_rows integer, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
AS $$
DECLARE
    epoch CONSTANT timestamptz := (@extschema@.snowflake_layout_info(layout)).starts_at;
    ids uuid[];
    times timestamptz[];
    stray record;
BEGIN
    w := _snowflake.open_batch(w, table_id, caller_path);
    EXECUTE format($query$
        SELECT coalesce(array_agg(id), '{}'), array_agg(at) FROM (
            SELECT %2$I::uuid, %3$s FROM ONLY %1$s AS stored
            WHERE %5$s AND %2$I IS NOT NULL
                AND (SELECT true FROM %4$s WHERE old_id = stored.%2$I) IS NULL
            LIMIT %6$s
        ) AS fresh(id, at)
    $query$, table_id, key, time_sql, map,
        CASE WHEN w.page < w.pages THEN _snowflake.batch_range(w, batch_rows) ELSE 'true' END,
        batch_rows)
    INTO ids, times;
    FOR stray IN
        SELECT * FROM unnest(ids, times) AS fresh(id, at) WHERE at IS NULL OR at < epoch LIMIT 1
    LOOP
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot date the keys of %s', table_id),
            DETAIL = _snowflake.undatable_note(table_id, stray.id, stray.at, layout),
            HINT = 'Correct the times of such rows, and run the plan again.';
    END LOOP;

    IF NOT _snowflake.enter_in_map(map, ids, times, layout) THEN
        w.rest := 0.05;
    ELSIF cardinality(ids) < batch_rows THEN
        w.is_done := w.page >= w.pages;
        w.page := _snowflake.batch_end(w, batch_rows);
    END IF;
    RETURN _snowflake.close_batch(
        w, format('TRIGGER %I ON %s', trigger_name, table_id), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.date_batch IS 'internal: one transaction of dating a table''s uuids';
-- The statements of the swap, none of which reads a row, and those that it leaves for afterwards.

CREATE FUNCTION _snowflake.kept_name(col _snowflake.column) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT _snowflake.suffixed(col.name, '_uuid') $$;
COMMENT ON FUNCTION _snowflake.kept_name IS 'internal: the column in which the old uuids stay';

-- A reference may hold a uuid that is no key: in a partition or child without the foreign key, or
-- beside a NULL in a composite one. The swap has no time to look for those, so it keeps the column,
-- in every table that shares it.
CREATE FUNCTION _snowflake.kept_columns(m _snowflake.migration) RETURNS SETOF _snowflake.column
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE trees AS MATERIALIZED (
        SELECT top, _snowflake.column_of(tree.table_id, top.name) AS col
        FROM _snowflake.topmost((m.a).narrow) top, _snowflake.with_children(ARRAY[top.table_id]) tree
    ), full_checks AS MATERIALIZED (
        SELECT conrelid, own, confrelid, referenced
        FROM pg_constraint, unnest(conkey, confkey) AS pair(own, referenced)
        WHERE conrelid IN (SELECT table_id FROM unnest((m.a).narrow)) AND contype = 'f'
            AND (confmatchtype = 'f' OR NOT EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attnum <> own AND NOT attnotnull))
    ), checked(table_id, number) AS (
        -- Only a chain that ends at the key counts, or a circle would vouch for itself.
        SELECT table_id::oid, number FROM unnest((m.a).family)
        UNION
        SELECT conrelid, own FROM full_checks JOIN checked ON (confrelid, referenced) = (table_id, number)
    ), needed AS (
        SELECT own AS col FROM unnest((m.a).family) own
        UNION ALL
        SELECT col FROM _snowflake.stored_columns((m.a).narrow) col
        WHERE (table_id::oid, number) NOT IN (TABLE checked)
    )
    SELECT DISTINCT (col).* FROM trees
    WHERE m.map IS NOT NULL AND top IN (SELECT top FROM trees JOIN needed USING (col))
$$;
COMMENT ON FUNCTION _snowflake.kept_columns IS 'internal: the uuid columns that outlast the swap';

CREATE FUNCTION _snowflake.own_checks(a _snowflake.adoption)
    RETURNS TABLE (id oid, is_own boolean, is_valid boolean, depth integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid, conislocal, convalidated, depth
    FROM pg_constraint JOIN _snowflake.with_children(_snowflake.tables_of(a.narrow))
        ON table_id = conrelid
    WHERE oid = ANY (a.checks)
$$;
COMMENT ON FUNCTION _snowflake.own_checks IS
    'internal: the checks on the narrow columns, and whether each table declares its own';

-- Before PostgreSQL 18, a partitioned table can have no NOT VALID foreign key. So the swap adds one
-- to each table that holds rows, and their parents take them over once they are validated.
CREATE FUNCTION _snowflake.foreign_key_parts(a _snowflake.adoption)
    RETURNS TABLE (id oid, holds_rows boolean, is_valid boolean, ends regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT con.oid, relkind <> 'p', convalidated, ARRAY[conrelid, confrelid]::regclass[]
    FROM unnest(a.foreign_keys) AS original, _snowflake.foreign_key_copies(original)
    JOIN pg_constraint con ON con.oid = copy_id
    JOIN pg_class c ON c.oid = conrelid
    ORDER BY original, depth DESC, copy_id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_parts IS
    'internal: the foreign keys of the narrow columns, each after its copies on partitions';

CREATE FUNCTION _snowflake.clearing_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT sql FROM _snowflake.drop_dependent_steps(a)
    UNION ALL
    SELECT (_snowflake.drop_constraint_step(id)).sql FROM unnest(a.foreign_keys) AS id
    UNION ALL
    (SELECT (_snowflake.drop_constraint_step(id)).sql FROM _snowflake.own_checks(a)
    WHERE is_own ORDER BY depth, id)
    UNION ALL
    SELECT sql FROM _snowflake.drop_index_steps(a.indexes)
    UNION ALL
    SELECT format('DROP STATISTICS %s.%I', stxnamespace::regnamespace, stxname)
    FROM pg_statistic_ext WHERE oid IN (SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')))
    UNION ALL
    SELECT sql FROM _snowflake.drop_identity_steps(a)
    UNION ALL
    -- Otherwise it would be dropped with its column.
    SELECT format('ALTER SEQUENCE %s OWNED BY NONE', sequence_id)
    FROM _snowflake.own_sequences(a.narrow) WHERE NOT is_identity
    UNION ALL
    SELECT sql FROM _snowflake.drop_not_null_steps(a.narrow)
$$;
COMMENT ON FUNCTION _snowflake.clearing_sql IS 'internal: drops all that hangs on the old columns';

-- The old columns go last, since they take along the checks that spare NOT NULL its scan.
CREATE FUNCTION _snowflake.exchange_sql(m _snowflake.migration) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS MATERIALIZED (
        SELECT col, table_id, name, depth, is_kept,
            CASE WHEN is_kept THEN _snowflake.kept_name(col)
                ELSE _snowflake.helper_name(m.name, name) END AS aside,
            attislocal, attinhcount = 0 AS is_topmost
        FROM unnest((m.a).narrow) col
        JOIN _snowflake.with_children(_snowflake.tables_of((m.a).narrow)) USING (table_id)
        JOIN pg_attribute ON (attrelid, attnum) = (table_id, number),
        LATERAL (SELECT col IN (SELECT k FROM _snowflake.kept_columns(m) k)) AS kept(is_kept)
    )
    SELECT unnest(ARRAY[
        format('ALTER TABLE %s RENAME COLUMN %I TO %I', table_id, name, aside),
        format('ALTER TABLE %s RENAME COLUMN %I TO %I', table_id, _snowflake.shadow_name(name), name)])
    FROM columns WHERE is_topmost
    UNION ALL
    SELECT sql FROM _snowflake.not_null_steps((m.a).narrow)
    UNION ALL
    SELECT drop_sql FROM _snowflake.table_helpers(m.name)
    WHERE kind IN ('sync', 'watch') AND table_id IN (SELECT table_id FROM columns)
    UNION ALL
    (SELECT format(CASE WHEN is_kept THEN 'ALTER TABLE %s ALTER COLUMN %I DROP DEFAULT'
        ELSE 'ALTER TABLE %s DROP COLUMN %I' END, table_id, aside)
    FROM columns WHERE attislocal ORDER BY depth, col)
$$;
COMMENT ON FUNCTION _snowflake.exchange_sql IS 'internal: puts the new columns in the old ones'' place';

CREATE FUNCTION _snowflake.column_attributes_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM unnest(a.narrow) col JOIN pg_attribute ON (attrelid, attnum) = (table_id, number),
    format('ALTER TABLE ONLY %s ALTER COLUMN %I SET ', table_id, name) AS alter_column, LATERAL (
        VALUES (format('COMMENT ON COLUMN %s IS NULL', _snowflake.label(col))),
            (alter_column || 'STATISTICS ' || nullif(attstattarget, -1)),
            (alter_column || '(' || _snowflake.options_list(attoptions) || ')')
        UNION ALL
        SELECT _snowflake.comments_sql('pg_class', table_id, number)
        UNION ALL
        SELECT _snowflake.grants_sql(table_id, number) WHERE attacl IS NOT NULL
    ) AS settings(statement)
    WHERE statement IS NOT NULL
    UNION ALL
    SELECT sql FROM _snowflake.reference_default_steps(a, a.narrow)
    UNION ALL
    SELECT format('ALTER SEQUENCE %s OWNED BY %s', sequence_id, _snowflake.label(col))
    FROM _snowflake.own_sequences(a.narrow) WHERE NOT is_identity
$$;
COMMENT ON FUNCTION _snowflake.column_attributes_sql IS
    'internal: gives the new columns the comments, settings, grants and defaults of the old ones';

CREATE FUNCTION _snowflake.twin_sql(m _snowflake.migration) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH twins AS MATERIALIZED (
        SELECT t.*, c.oid, relnamespace::regnamespace AS schema
        FROM _snowflake.twins(m) t JOIN pg_class c ON relname = t.name
            AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = t.table_id)
    ), listed AS (
        SELECT array_agg(id) AS ids, array_agg(name) AS names
        FROM unnest((m.a).indexes) AS id LEFT JOIN twins ON original = id
    )
    -- An index keeps the names that its columns had when it was built.
    SELECT format('ALTER TABLE %s.%s RENAME COLUMN %I TO %I', schema, name, new_name, old_name)
    FROM twins, unnest(
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = twins.oid ORDER BY attnum),
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = original ORDER BY attnum)
    ) AS names(new_name, old_name)
    WHERE new_name = _snowflake.shadow_name(old_name)
    UNION ALL
    SELECT sql FROM listed, _snowflake.index_steps(ids, names)
    UNION ALL
    SELECT format('ALTER INDEX %s.%s RENAME TO %I', schema, name,
        (parse_ident(_snowflake.free_name(table_id, '_uuid_key', '')))[2])
    FROM twins WHERE original IS NULL
$$;
COMMENT ON FUNCTION _snowflake.twin_sql IS 'internal: puts the new indexes in the old ones'' place';

CREATE FUNCTION _snowflake.constraint_sql(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH added AS MATERIALIZED (
        (SELECT id, is_own FROM _snowflake.own_checks(a) ORDER BY depth DESC, id)
        UNION ALL
        SELECT id, true FROM _snowflake.foreign_key_parts(a) WHERE holds_rows
    ), statistics AS (
        SELECT unnest(_snowflake.objects_on(a.narrow, 'pg_statistic_ext')) AS id
    )
    SELECT _snowflake.add_constraint_sql(id, unchecked => true) FROM added WHERE is_own
    UNION ALL
    SELECT _snowflake.comments_sql('pg_constraint', id) FROM added
    UNION ALL
    SELECT pg_get_statisticsobjdef(id) FROM statistics
    UNION ALL
    SELECT _snowflake.comments_sql('pg_statistic_ext', id) FROM statistics
    UNION ALL
    SELECT sql FROM statistics, _snowflake.statistics_attribute_steps(id)
$$;
COMMENT ON FUNCTION _snowflake.constraint_sql IS
    'internal: makes checks, foreign keys and statistics objects again, without a look at the rows';

CREATE FUNCTION _snowflake.finish_steps(a _snowflake.adoption) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.refresh_steps(a)
    UNION ALL
    SELECT _snowflake.validate_step(id) FROM _snowflake.foreign_key_parts(a)
    WHERE holds_rows AND is_valid
    UNION ALL
    SELECT _snowflake.new_step(
        concat_ws('; ', VARIADIC _snowflake.add_constraint_sql(id)
            || ARRAY(SELECT _snowflake.comments_sql('pg_constraint', id))),
        'ACCESS EXCLUSIVE', relations => ends)
    FROM _snowflake.foreign_key_parts(a) WHERE NOT holds_rows
    UNION ALL
    (SELECT _snowflake.validate_step(id) FROM _snowflake.own_checks(a)
    WHERE is_valid ORDER BY depth DESC, id)
    UNION ALL
    SELECT _snowflake.new_step(format('ANALYZE %s', table_id), 'SHARE UPDATE EXCLUSIVE',
        reads_rows => true)
    FROM _snowflake.topmost(a.narrow) GROUP BY table_id
$$;
COMMENT ON FUNCTION _snowflake.finish_steps IS
    'internal: the work after the swap, which reads rows but blocks no writer for long';

-- The settings make constants print so that they read back exactly.
CREATE FUNCTION _snowflake.swap_steps(m _snowflake.migration, rows_total bigint)
    RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE') FROM (
        SELECT _snowflake.clearing_sql(m.a)
        UNION ALL SELECT _snowflake.exchange_sql(m)
        UNION ALL SELECT _snowflake.column_attributes_sql(m.a)
        UNION ALL SELECT _snowflake.twin_sql(m)
        UNION ALL SELECT _snowflake.constraint_sql(m.a)
        UNION ALL SELECT sql FROM _snowflake.restore_dependent_steps(m.a)
        UNION ALL SELECT sql FROM _snowflake.recompile_steps(m.a)
        UNION ALL SELECT sql FROM _snowflake.default_steps(m.a) WHERE (m.a).sets_default
        -- The catalog no longer shows what is left to do, so the record has to.
        UNION ALL SELECT _snowflake.record_sql(m, m.stored || jsonb_build_object('rows', rows_total,
            'finish', to_jsonb(ARRAY(SELECT _snowflake.finish_steps(m.a)))))
    ) AS statements(statement)
$$;
COMMENT ON FUNCTION _snowflake.swap_steps IS 'internal: what the swap does under its locks';
-- What forbids an online migration, and what the application must be ready for.

CREATE FUNCTION _snowflake.online_table_blockers(m _snowflake.migration)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH published AS MATERIALIZED (
        SELECT table_id FROM _snowflake.with_children(ARRAY(
            SELECT DISTINCT relid::regclass
            FROM pg_publication, pg_get_publication_tables(pubname::text) WHERE pubupdate))
    )
    SELECT kind, format('%s %s', c.oid::regclass, why)
    FROM pg_class c, LATERAL (
        SELECT 'blocker', 'is a temporary or foreign table. Use snowflake_adopt.'
        WHERE relkind = 'f' OR relpersistence = 't'
        UNION ALL
        SELECT 'denied', format('is in schema %s, where the caller may not create indexes. '
            'Grant it CREATE there.', relnamespace::regnamespace)
        WHERE NOT has_schema_privilege(relnamespace, 'CREATE')
        UNION ALL
        SELECT 'blocker', 'is published but has no replica identity, so the backfill cannot update '
            'it. Give it a primary key, or REPLICA IDENTITY FULL.'
        WHERE relkind = 'r' AND relreplident <> 'f' AND c.oid IN (SELECT table_id FROM published)
            AND pg_get_replica_identity_index(c.oid) IS NULL
        UNION ALL
        SELECT 'blocker', 'gets rows from a subscription, which would go on sending uuids. Migrate '
            'the publisher, and copy the table afresh.'
        WHERE m.map IS NOT NULL AND c.oid IN (SELECT srrelid FROM pg_subscription_rel)
        UNION ALL
        SELECT 'blocker', format('has the trigger %I, which inserts whole rows and would fail on a '
            'new column. Make %s name its columns.', tgname, tgfoid::regproc)
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid = c.oid AND tgparentid = 0
            -- A parent's trigger hands rows to its children, which get the new column too. That works
            -- only if each has its columns in the same places.
            AND NOT (relkind = 'r' AND relhassubclass AND (
                SELECT count(*) > 1 AND count(DISTINCT ARRAY(
                    SELECT attname FROM pg_attribute
                    WHERE attrelid = table_id AND attnum > 0 AND NOT attisdropped ORDER BY attnum)) = 1
                FROM _snowflake.with_children(ARRAY[c.oid::regclass])))
            AND regexp_replace(prosrc, '[[:space:]]+', ' ', 'g') ~* (
                'insert into[^;]*(select|values ?[(]|,) ?' || CASE
                    WHEN coalesce(tgnewtable, tgoldtable) IS NULL THEN '[(]?(new|old|[$]1)[)]?[.][*]'
                    ELSE '([[:alnum:]_]+[.])?[*]'
                END)
    ) AS reasons(kind, why)
    WHERE c.oid IN (SELECT table_id FROM unnest((m.a).narrow))
    UNION ALL
    SELECT 'denied', format('%s has row security that binds the caller, and would hide rows from '
        'the backfill and from the checks. Call as a role with BYPASSRLS, or use snowflake_adopt.', id)
    FROM unnest(_snowflake.tables_of((m.a).narrow) || (m.a).rechecked) AS id
    WHERE row_security_active(id)
$$;
COMMENT ON FUNCTION _snowflake.online_table_blockers IS
    'internal: why tables cannot be migrated online';

CREATE FUNCTION _snowflake.online_column_blockers(m _snowflake.migration)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('%s %s', _snowflake.label(col), why)
    FROM unnest((m.a).narrow) col
    JOIN pg_attribute old ON (old.attrelid, old.attnum) = (table_id, number)
    LEFT JOIN pg_attribute new
        ON (new.attrelid, new.attname) = (table_id, _snowflake.shadow_name(name)),
    LATERAL (
        SELECT 'is a generated or identity column. Make it a plain one, or use snowflake_adopt.'
        WHERE (old.attgenerated <> '' OR old.attidentity <> '')
            AND col NOT IN (SELECT f FROM unnest((m.a).family) f)
        UNION ALL
        SELECT format('needs the name %I for its new column. Rename the one that has it.', new.attname)
        WHERE new.attinhcount = 0
            AND _snowflake.migration_of(col_description(table_id, new.attnum)) IS NULL
        UNION ALL
        SELECT format('has a new column that %s uses, perhaps through a *. Make that again without '
            '%I.', pg_describe_object(catalog, object_id, sub_id), new.attname)
        FROM _snowflake.direct_dependents(table_id, new.attnum)
        WHERE new.attnum IS NOT NULL AND NOT (catalog = 'pg_trigger'::regclass AND
            (SELECT _snowflake.migration_of(tgname) FROM pg_trigger WHERE oid = object_id) IS NOT NULL)
    ) AS reasons(why)
    UNION ALL
    SELECT 'blocker', format('%s needs the name %I for the old uuids. Rename the column that has it.',
        _snowflake.label(col), attname)
    FROM _snowflake.kept_columns(m) col
    JOIN pg_attribute ON (attrelid, attname) = (table_id, _snowflake.kept_name(col))
$$;
COMMENT ON FUNCTION _snowflake.online_column_blockers IS
    'internal: why columns cannot be replaced online';

-- The swap makes these objects again from their printed text, after it has moved a column to the end.
-- PostgreSQL also prints aliases of its own, to tell the columns of two USING clauses apart.
CREATE FUNCTION _snowflake.alias_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH queries(catalog, object_id, printed, tree) AS (
        SELECT catalog, object_id, pg_get_ruledef(r.oid), ev_action::text
        FROM unnest(a.dependents) JOIN pg_rewrite r ON ev_class = relation
            AND CASE kind WHEN 'view' THEN rulename = '_RETURN'
                ELSE (catalog::oid, object_id) = (r.tableoid, r.oid) END
        UNION ALL
        SELECT catalog, object_id,
            concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)),
            concat(polqual, polwithcheck)
        FROM unnest(a.dependents) JOIN pg_policy p ON (catalog::oid, object_id) = (p.tableoid, p.oid)
    )
    SELECT DISTINCT 'blocker', format('%s names the columns of %s by position, and the swap changes '
        'their order. Make it again with no list of column aliases, and with ON for USING.',
        pg_describe_object(catalog, object_id, 0), found[1])
    FROM queries, regexp_matches(printed COLLATE "C",
        format('(%1$s[.]%1$s)( %1$s[(])?', '(?:"(?:[^"]|"")*"|[a-z_][a-z0-9_]*)'), 'g') AS found
    WHERE found[1] IN (SELECT table_id::text FROM unnest(a.narrow))
        -- A join's list prints just like a subquery's, so only the stored query shows it.
        AND (found[2] IS NOT NULL OR tree ~ ':colnames [(][^{}]*[}] :eref [{][^{}]*[}] :rtekind 2 ')
$$;
COMMENT ON FUNCTION _snowflake.alias_blockers IS
    'internal: the views, rules and policies whose column aliases would name other columns after a swap';

CREATE FUNCTION _snowflake.online_blockers(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.catalog_blockers(m.a)
    UNION ALL
    SELECT * FROM _snowflake.not_owned((m.a).rechecked)
    UNION ALL
    SELECT * FROM _snowflake.other_migrations((m.a).relations, m.name)
    UNION ALL
    SELECT * FROM _snowflake.online_table_blockers(m)
    UNION ALL
    SELECT * FROM _snowflake.online_column_blockers(m)
    UNION ALL
    SELECT * FROM _snowflake.alias_blockers(m.a)
    UNION ALL
    SELECT 'blocker', format('%s records a migration under the name that this one needs. Finish '
        'that first, or give the function to its table''s owner.', oid::regprocedure)
    FROM pg_proc WHERE proname = m.name::name AND pronamespace = m.home AND m.stored IS NULL
    UNION ALL
    SELECT 'blocker', format('Index %s %s', indexrelid::regclass, CASE WHEN indisvalid
        THEN 'serves a deferrable or exclusion constraint, which cannot be built concurrently. Drop '
            'that for the time of the migration, or use snowflake_adopt.'
        ELSE 'is invalid. Drop it, or complete it.'
    END)
    FROM pg_index
    WHERE indexrelid = ANY ((m.a).indexes) AND (indisexclusion OR NOT indimmediate OR NOT indisvalid)
    UNION ALL
    SELECT 'denied', format('Statistics object %I belongs to role %s. Call this as a role that has '
        'the rights of every owner.', stxname, stxowner::regrole)
    FROM pg_statistic_ext
    WHERE oid IN (SELECT unnest(_snowflake.objects_on((m.a).narrow, 'pg_statistic_ext')))
        AND NOT pg_has_role(stxowner, 'USAGE')
    UNION ALL
    SELECT 'blocker', format('%s is not validated, and a uuid that refers to no row would be lost. '
        'Validate it first.', pg_describe_object(tableoid, oid, 0))
    FROM pg_constraint WHERE oid = ANY ((m.a).foreign_keys) AND NOT convalidated AND m.map IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.online_blockers IS
    'internal: the blockers of an online migration that the catalog alone shows';

-- A later row that cannot be dated stops the backfill, which loses nothing and can be resumed.
CREATE FUNCTION _snowflake.time_blockers(m _snowflake.migration, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF m.map IS NOT NULL AND has_table_privilege(m.table_id, 'SELECT') THEN
        PERFORM _snowflake.load_indexes(m.table_id, caller_path);
        RETURN QUERY EXECUTE format($query$
            SELECT 'blocker', _snowflake.undatable_note($1, id, at, $2)
                || ' Correct the times of such rows, or pass another time_column or layout.'
            FROM (SELECT %2$I::uuid, %3$s FROM %1$s LIMIT 100000) AS sample(id, at)
            WHERE id IS NOT NULL AND (at IS NULL OR at < $3) LIMIT 1
        $query$, m.table_id, (m.a).key.name, _snowflake.time_sql(m))
        USING m.table_id, (m.a).layout, (@extschema@.snowflake_layout_info((m.a).layout)).starts_at;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.time_blockers IS
    'internal: a row among the first 100,000 whose time no ID can carry';

-- A NOT VALID check applies to any row that is updated, and the backfill updates them all.
CREATE FUNCTION _snowflake.broken_checks(tables regclass[], caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
DECLARE
    unproven record;
BEGIN
    FOR unproven IN
        SELECT conrelid::regclass AS table_id, conname, coalesce(pg_get_expr(conbin, conrelid), (
            SELECT format('%I IS NOT NULL', attname)
            FROM pg_attribute WHERE (attrelid, attnum) = (conrelid, conkey[1]))) AS rule
        FROM pg_constraint con JOIN pg_class c ON c.oid = conrelid AND relkind = 'r'
        WHERE conrelid = ANY (tables) AND contype IN ('c', 'n') AND NOT convalidated
            AND to_jsonb(con) -> 'conenforced' IS DISTINCT FROM 'false'
            AND _snowflake.migration_of(conname) IS NULL AND has_table_privilege(conrelid, 'SELECT')
    LOOP
        IF _snowflake.run(format('SELECT FROM ONLY %s WHERE NOT (%s) LIMIT 1',
            unproven.table_id, unproven.rule), caller_path) > 0
        THEN
            RETURN NEXT ('blocker'::text, format('Rows of %s break the NOT VALID constraint %I, so '
                'the backfill cannot update them. Correct them, or drop it for the time of the '
                'migration.', unproven.table_id, unproven.conname));
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.broken_checks IS 'internal: the checks that stored rows break';

CREATE FUNCTION _snowflake.online_data_findings(m _snowflake.migration, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.key_findings(m.a, caller_path)
    UNION ALL
    SELECT * FROM _snowflake.time_blockers(m, caller_path) WHERE m.stored IS NULL
    UNION ALL
    SELECT * FROM _snowflake.broken_checks(_snowflake.tables_of((m.a).narrow), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.online_data_findings IS
    'internal: the findings of an online migration that take a look at rows';

CREATE FUNCTION _snowflake.online_risks(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', note FROM (
        SELECT 'Prepared statements keep their old types, and one with a * fails once a column is '
            'added. Turn them off in the driver meanwhile, or recycle the application''s connections '
            'after the phases prepare and swap.'
        UNION ALL
        SELECT 'Each replaced column ends up last in its table. An INSERT or COPY without a column '
            'list, or code that reads SELECT * by position, must name its columns first.'
        UNION ALL
        SELECT format('At the swap, the application must take the key and its references for '
            'bigints, and leave new keys to the database: %s. It can look up old uuids in %s.%I, '
            'which is null in later rows. Views, policies and functions that take the key for a '
            'uuid must go or change before the swap.',
            string_agg(_snowflake.label(col), ', '), m.table_id, _snowflake.kept_name((m.a).key))
        FROM _snowflake.topmost((m.a).narrow) col HAVING m.map IS NOT NULL
        UNION ALL
        SELECT format('%s keeps its old uuids in %I, because no foreign key checks all its rows. A uuid '
            'that is no key gets an ID that refers to no row.', _snowflake.label(col), _snowflake.kept_name(col))
        FROM _snowflake.topmost(ARRAY(
            SELECT kept FROM _snowflake.kept_columns(m) kept
            EXCEPT SELECT own FROM unnest((m.a).family) own)) col
        UNION ALL
        SELECT format('%s loses its default, which is a uuid.', _snowflake.label(col))
        FROM _snowflake.topmost((m.a).narrow) col
        JOIN pg_attrdef ON (adrelid, adnum) = (table_id, number)
        WHERE m.map IS NOT NULL AND col <> (m.a).key
        UNION ALL
        SELECT format('%s cannot be read from the swap until the phase finish has filled it.', relation)
        FROM unnest((m.a).dependents) JOIN pg_class c ON c.oid = relation
        WHERE kind = 'view' AND relkind = 'm' AND relispopulated
        UNION ALL
        SELECT format('%s is published. %s', table_id, CASE
            WHEN m.map IS NOT NULL OR relreplident = 'f' THEN 'Subscribers cannot follow this swap. '
                'Drop their subscriptions first, and copy the tables afresh afterwards.'
            ELSE format('Each subscriber stops until it has run: ALTER TABLE %s ADD COLUMN %I bigint.',
                table_id, _snowflake.shadow_name(name))
        END)
        FROM unnest((m.a).narrow) JOIN pg_class c ON c.oid = table_id
        WHERE table_id IN (SELECT relid FROM pg_publication, pg_get_publication_tables(pubname::text))
        UNION ALL
        SELECT format('The statement_timeout of %s would end the long steps. Set it to 0 in this '
            'connection.', current_setting('statement_timeout'))
        WHERE current_setting('statement_timeout') <> '0'
    ) AS risks(note)
    WHERE (m.a).narrow <> '{}'
$$;
COMMENT ON FUNCTION _snowflake.online_risks IS
    'internal: the risks that an online migration has besides those of any adoption';
-- What an online migration has left to do. A task is one statement of the plan, and runs its steps
-- in a transaction each.

CREATE FUNCTION _snowflake.task_list() RETURNS TABLE (place bigint, task text, note text)
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT row_number() OVER (), * FROM (VALUES
        ('start', 'Records the migration and its settings.'),
        ('add columns', 'Adds an empty bigint column beside each old one, in %s.'),
        ('add functions', 'Makes the functions that fill the new columns.'),
        ('watch keys', 'Gives IDs to the new rows of %s.'),
        ('date keys', 'Dates the stored uuids of %s, in batches.'),
        ('add triggers', 'Keeps the new columns in step with every write to %s.'),
        ('drop helpers', 'Drops helpers that the schema no longer calls for.'),
        ('copy rows', 'Fills the new columns of %s in batches, and checks that none was missed.'),
        ('drop indexes', 'Drops indexes that failed, or that the schema no longer calls for.'),
        ('build index', NULL),
        ('swap', 'Puts the new columns in place, and sets the default. It reads no row while it '
            'locks %s. After this there is no undo.'),
        ('finish', 'Fills materialized views, validates constraints, and drops the helpers.'),
        ('undo indexes', 'Drops the new indexes of %s.'),
        ('undo triggers', 'Drops the copying triggers and checks of %s.'),
        ('undo columns', 'Drops the new columns of %s.'),
        ('undo start', 'Drops the migration''s functions and its record.')
    ) AS tasks
$$;
COMMENT ON FUNCTION _snowflake.task_list IS 'internal: the tasks of the online path, in order';

CREATE TYPE _snowflake.task_step AS (task text, step _snowflake.step);
COMMENT ON TYPE _snowflake.task_step IS 'internal: a step of an online migration, with its task';

-- The statement of a backfill's step takes the position, the rows in a batch and the caller's path.
-- Names must not depend on quote_all_identifiers, since helpers are named for their definitions.
CREATE FUNCTION _snowflake.steps_before_swap(m _snowflake.migration)
    RETURNS SETOF _snowflake.task_step
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    WITH helpers AS MATERIALIZED (
        SELECT * FROM _snowflake.helpers(m)
    ), copies AS MATERIALIZED (
        SELECT * FROM _snowflake.copies(m)
    ), wanted(task, step) AS MATERIALIZED (
        SELECT 'add columns', _snowflake.column_steps(m)
        UNION ALL
        SELECT 'add functions', _snowflake.function_steps(m)
        UNION ALL
        SELECT 'watch keys', _snowflake.watch_steps(m)
        UNION ALL
        SELECT 'add triggers', _snowflake.new_step(create_sql, 'ACCESS EXCLUSIVE', undo => drop_sql,
            phase => CASE WHEN m.map IS NULL THEN 'prepare' ELSE 'backfill' END,
            relations => ARRAY[table_id])
        FROM copies
        UNION ALL
        SELECT 'build index', step FROM _snowflake.twins(m)
    ), kept AS MATERIALIZED (
        SELECT * FROM helpers WHERE is_sound AND drop_sql IN (SELECT (step).undo FROM wanted)
    ), replaceable AS MATERIALIZED (
        -- The check would refuse every write while its trigger is gone, so these are dropped and
        -- made again in one transaction.
        SELECT (step).undo, drop_sql FROM wanted JOIN helpers ON table_id = (step).relations[1]
            AND kind = CASE task WHEN 'add triggers' THEN 'sync' WHEN 'watch keys' THEN 'watch' END
    )
    SELECT 'start', _snowflake.start_steps(m)
    UNION ALL
    (SELECT task, _snowflake.new_step(concat_ws('; ', drop_sql, (step).sql), (step).lock, (step).note,
        phase => (step).phase, undo => (step).undo, relations => (step).relations)
    FROM (SELECT *, row_number() OVER () AS place FROM wanted) AS numbered
    LEFT JOIN replaceable ON replaceable.undo = (step).undo
    WHERE (step).undo NOT IN (SELECT drop_sql FROM kept) ORDER BY place)
    UNION ALL
    SELECT CASE kind WHEN 'index' THEN 'drop indexes' ELSE 'drop helpers' END,
        _snowflake.drop_helper_step(h, CASE WHEN kind = 'index' THEN 'index'
            WHEN m.map IS NULL THEN 'prepare' ELSE 'backfill' END)
    FROM helpers h
    WHERE drop_sql NOT IN (SELECT drop_sql FROM kept UNION ALL SELECT drop_sql FROM replaceable)
    UNION ALL
    SELECT 'date keys', _snowflake.new_step(format('SELECT * FROM _snowflake.date_batch('
        'coalesce($1, _snowflake.saved_walk(%L)), %L, %L, %L, %L, %L, %L, $2, $3)',
        walk, col.table_id, m.name || '_watch', name, _snowflake.time_sql(m), m.map,
        m.settings ->> 'layout'), 'ACCESS SHARE', phase => 'backfill', relations => ARRAY[col.table_id])
    FROM _snowflake.stored_columns((m.a).family) col
    LEFT JOIN kept ON (kind, kept.table_id) = ('watch', col.table_id)
    WHERE m.map IS NOT NULL AND is_walked IS NOT TRUE
    UNION ALL
    (SELECT 'copy rows', _snowflake.new_step(format('SELECT * FROM _snowflake.copy_batch('
        'coalesce($1, _snowflake.saved_walk(%L)), %L, %L, %L, %L, $2, $3)',
        walk, copies.table_id, check_name, is_behind, assignments),
        coalesce((
            SELECT min(CASE exclusive WHEN '{}' THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END)
            FROM _snowflake.silencers(copies.table_id)), 'SHARE UPDATE EXCLUSIVE'),
        phase => 'backfill', relations => ARRAY[copies.table_id])
    FROM copies LEFT JOIN kept USING (drop_sql)
    WHERE is_walked IS NOT TRUE ORDER BY copies.table_id <> m.table_id, copies.table_id)
$$;
COMMENT ON FUNCTION _snowflake.steps_before_swap IS
    'internal: the steps that bring a migration''s helpers in line with the schema';

CREATE FUNCTION _snowflake.pending_steps(m _snowflake.migration) RETURNS SETOF _snowflake.task_step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF m.settings IS NOT NULL THEN
        IF m.stored IS NULL AND (m.a).relations = '{}' THEN
            RETURN;
        END IF;
        RETURN QUERY SELECT * FROM _snowflake.steps_before_swap(m);
        RETURN NEXT ('swap'::text,
            _snowflake.new_step(NULL, 'ACCESS EXCLUSIVE', relations => (m.a).relations));
    END IF;
    RETURN NEXT ('finish'::text, _snowflake.new_step(NULL, CASE WHEN EXISTS (
            SELECT FROM _snowflake.finish_steps(m.a) WHERE lock = 'ACCESS EXCLUSIVE')
            OR m.stored -> 'finish' @> '[{"lock": "ACCESS EXCLUSIVE"}]'
        THEN 'ACCESS EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END, phase => 'finish'));
END
$$;
COMMENT ON FUNCTION _snowflake.pending_steps IS
    'internal: what a migration has left to do; the swap and the finish work out their own statements';

CREATE FUNCTION _snowflake.undo_steps(m _snowflake.migration) RETURNS SETOF _snowflake.task_step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE kind
            WHEN 'index' THEN 'undo indexes' WHEN 'column' THEN 'undo columns'
            WHEN 'sync' THEN 'undo triggers' WHEN 'watch' THEN 'undo triggers' ELSE 'undo start'
        END, _snowflake.drop_helper_step(h, CASE kind WHEN 'index' THEN 'index' ELSE 'prepare' END)
    FROM _snowflake.helpers(m) h WHERE m.stored IS NOT NULL
    UNION ALL
    SELECT 'undo start',
        _snowflake.new_step('DROP ' || _snowflake.record_name(m), 'none', phase => 'prepare')
    WHERE m.stored IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.undo_steps IS 'internal: drops all that a migration has made';

CREATE FUNCTION _snowflake.some_names(relations regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(array_to_string(names[:5], ', '),
        ' and ' || nullif(greatest(cardinality(names) - 5, 0), 0) || ' more')
    FROM (SELECT ARRAY(SELECT DISTINCT id FROM unnest(relations) AS id ORDER BY id)) AS listed(names)
$$;
COMMENT ON FUNCTION _snowflake.some_names IS 'internal: the first few of many relations, for a note';

-- CREATE INDEX CONCURRENTLY runs in no routine, so it is a statement of the plan itself. Out of turn
-- it fails for want of its column, or does no harm.
CREATE FUNCTION _snowflake.task_statements(
    m _snowflake.migration, steps _snowflake.task_step[], throttle text
) RETURNS _snowflake.step[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT step FROM (
            SELECT place, 0, _snowflake.new_step(
                format('CALL _snowflake.online_task(%L, %L%s)', m.table_id, task, CASE
                    WHEN task = 'start' THEN format(', settings => %L', m.settings)
                    WHEN task IN ('date keys', 'copy rows') THEN throttle
                END),
                -- The names of the locks that occur here sort from the strongest to the weakest.
                min((step).lock COLLATE "C"),
                format(note, _snowflake.some_names(array_agg(relation))), phase => min((step).phase))
            FROM unnest(steps) JOIN _snowflake.task_list() USING (task)
            LEFT JOIN unnest((step).relations) AS relation ON true
            WHERE task <> 'build index' GROUP BY place, task, note
            UNION ALL
            SELECT place, ordinality, step
            FROM unnest(steps) WITH ORDINALITY JOIN _snowflake.task_list() USING (task)
            WHERE task = 'build index'
        ) AS statements(place, turn, step)
        ORDER BY place, turn)
$$;
COMMENT ON FUNCTION _snowflake.task_statements IS 'internal: the statements that a client runs';
-- How far each online migration has come.

-- A row whose uuid is dated first and copied later counts half for each.
CREATE FUNCTION _snowflake.backfill_progress(
    m _snowflake.migration, OUT rows_done bigint, OUT rows_total bigint, OUT time_left interval
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH walks(table_id, kind) AS (
        SELECT table_id, 'sync' FROM _snowflake.stored_columns((m.a).narrow)
        UNION
        SELECT table_id, 'watch' FROM _snowflake.stored_columns((m.a).family) WHERE m.map IS NOT NULL
    ), tables AS (
        SELECT coalesce(max(w.rows), greatest(reltuples, pg_stat_get_live_tuples(c.oid))) AS rows,
            avg(CASE WHEN is_walked THEN 1 ELSE coalesce(w.page / nullif(w.pages, 0)::float8, 0) END)
                AS share,
            sum(w.seconds) AS seconds
        FROM walks
        JOIN pg_class c ON c.oid = table_id
        LEFT JOIN _snowflake.table_helpers(m.name) USING (table_id, kind),
        _snowflake.saved_walk(walk) w
        GROUP BY c.oid, reltuples
    )
    SELECT done::bigint, total::bigint, make_interval(secs => CASE WHEN done = total THEN 0
        ELSE ceil(seconds * (total - done) / nullif(done, 0)) END)
    FROM (SELECT coalesce(sum(rows * share), 0), coalesce(sum(rows), 0), sum(seconds) FROM tables)
        AS sums(done, total, seconds)
$$;
COMMENT ON FUNCTION _snowflake.backfill_progress IS
    'internal: estimates of a backfill''s rows, and of its time left at the pace so far';

CREATE FUNCTION snowflake_online_progress()
    RETURNS TABLE (
        table_name regclass, phase text, rows_done bigint, rows_total bigint,
        started_at timestamptz, time_left interval)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    m _snowflake.migration;
BEGIN
    FOR m IN SELECT * FROM _snowflake.migrations() ORDER BY table_id::text LOOP
        SELECT m.table_id, 'finish', m.stored ->> 'rows', m.stored ->> 'rows',
            m.stored ->> 'started_at', CASE WHEN m.stored ? 'finish' THEN interval '0' END
        INTO table_name, phase, rows_done, rows_total, started_at, time_left;
        IF NOT m.stored ? 'finish' THEN
            BEGIN
                m := _snowflake.migration_for(m.table_id, '{}');
                SELECT (step).phase INTO phase
                FROM _snowflake.pending_steps(m) JOIN _snowflake.task_list() USING (task)
                ORDER BY place LIMIT 1;
                SELECT * INTO rows_done, rows_total, time_left FROM _snowflake.backfill_progress(m);
            EXCEPTION WHEN invalid_parameter_value OR insufficient_privilege THEN
                -- One migration whose key was renamed, say, must not hide the others.
                phase := NULL;
            END;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_online_progress IS
    'each online migration''s next phase, and how far its backfill has come';
-- Running the tasks of an online migration. psql goes on after an error, and days may pass between
-- two tasks, so each one judges the migration afresh.

CREATE FUNCTION _snowflake.require_turn(
    m _snowflake.migration, this_task text, pending _snowflake.task_step[]
) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    earlier CONSTANT text := (
        SELECT task FROM unnest(pending) JOIN _snowflake.task_list() USING (task)
        WHERE place < (SELECT place FROM _snowflake.task_list() WHERE task = this_task)
        ORDER BY place LIMIT 1);
BEGIN
    IF earlier IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot run step "%s" for %s yet', this_task, m.table_id),
            DETAIL = format('The step "%s" is not done: it failed, was left out, or is due again '
                'since the schema changed.', earlier),
            HINT = 'Ask for the plan again, and run its statements in order.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_turn IS 'internal: refuses a task while an earlier one is due';

CREATE FUNCTION _snowflake.require_no_swap(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF m.stored ? 'finish' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s', m.table_id),
            DETAIL = 'The swap is done, and the old columns are gone.',
            HINT = 'Run snowflake_online_plan to finish it.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_no_swap IS 'internal: refuses an undo after the swap';

-- A transaction whose snapshot is older than the backfill would see the new columns empty.
CREATE FUNCTION _snowflake.outwait_snapshots(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    timeout CONSTANT text := _snowflake.online_timeout();
    deadline CONSTANT timestamptz := clock_timestamp() + timeout::interval;
    -- A check's row was last written when it was validated, just after its table's backfill.
    filled CONSTANT integer := (
        SELECT min(age(xmin)) FROM pg_constraint WHERE starts_with(conname, m.name));
    older text[];
    pids text;
BEGIN
    LOOP
        PERFORM pg_stat_clear_snapshot();
        SELECT array_agg(virtualxid), string_agg(pid::text, ', ') INTO older, pids
        FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
            AND age(backend_xmin) >= filled AND virtualxid = virtualtransaction
            AND (older IS NULL OR virtualxid = ANY (older));
        EXIT WHEN older IS NULL;
        IF clock_timestamp() >= deadline THEN
            RAISE lock_not_available USING
                MESSAGE = format('cannot swap the columns of %s yet', m.table_id),
                DETAIL = format('Transactions from before the backfill did not end within %s, '
                    'in processes %s.', timeout, pids),
                HINT = 'Run the plan again when they have ended.';
        END IF;
        PERFORM pg_sleep(0.05);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.outwait_snapshots IS
    'internal: waits for the transactions that cannot see the whole backfill';

CREATE FUNCTION _snowflake.swap_locked(
    table_name regclass, locked regclass[], rows_total bigint, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, '{}');
    action CONSTANT text := format('swap the columns of %s', table_name);
BEGIN
    -- Another connection may have been quicker.
    IF m.settings IS NULL THEN
        RETURN;
    ELSIF EXISTS (SELECT unnest(_snowflake.adoption_locks(m.a)) EXCEPT SELECT unnest(locked)) THEN
        RAISE lock_not_available;
    END IF;
    PERFORM _snowflake.refuse_blockers(action, ARRAY(SELECT _snowflake.online_blockers(m)));
    PERFORM _snowflake.require_turn(m, 'swap', ARRAY(SELECT _snowflake.steps_before_swap(m)));
    PERFORM _snowflake.run_steps(
        action, ARRAY(SELECT _snowflake.swap_steps(m, rows_total)), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.swap_locked IS 'internal: swaps the columns of tables that are locked';

CREATE FUNCTION _snowflake.swap(table_name regclass, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, '{}');
    rows_total CONSTANT bigint := (_snowflake.backfill_progress(m)).rows_total;
BEGIN
    PERFORM _snowflake.outwait_snapshots(m);
    PERFORM _snowflake.run_locked(format('swap the columns of %s', table_name),
        format('SELECT _snowflake.adoption_locks((_snowflake.migration_for(%L, ''{}'')).a)',
            table_name::oid),
        format('SELECT _snowflake.swap_locked(%L, $1, %L, %L)',
            table_name::oid, rows_total, caller_path),
        _snowflake.online_timeout(), caller_path, online => true);
END
$$;
COMMENT ON FUNCTION _snowflake.swap IS 'internal: the swap, with all its waiting';

CREATE FUNCTION _snowflake.run_online(table_name regclass, step _snowflake.step, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path CONSTANT text :=
        CASE WHEN step.reads_rows THEN caller_path ELSE _snowflake.ddl_path(caller_path) END;
BEGIN
    IF step.relations = '{}' THEN
        PERFORM _snowflake.run(step.sql, path);
    ELSE
        PERFORM _snowflake.run_locked(format('migrate %s', table_name),
            format('SELECT %L::regclass[]', step.relations),
            format('SELECT _snowflake.run(%L, %L)', step.sql, path),
            _snowflake.online_timeout(), caller_path, online => true);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.run_online IS 'internal: runs a step, trying briefly for its locks';

CREATE FUNCTION _snowflake.finish_next(table_name regclass, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    m CONSTANT _snowflake.migration := _snowflake.stored_migration(table_name);
    saved CONSTANT jsonb := m.stored #> '{finish,0}';
    step _snowflake.step;
BEGIN
    IF saved IS NULL THEN
        RETURN;
    END IF;
    PERFORM _snowflake.run(_snowflake.record_sql(m, m.stored #- '{finish,0}'),
        _snowflake.ddl_path(caller_path));
    BEGIN
        step := jsonb_populate_record(step, saved);
        step.relations := ARRAY(
            SELECT table_id FROM _snowflake.with_children(step.relations) ORDER BY depth, table_id);
        PERFORM _snowflake.run_online(table_name, step, caller_path);
    EXCEPTION WHEN undefined_table OR undefined_object OR undefined_column OR duplicate_object THEN
        RAISE WARNING 'skipped a step, since the schema has changed after the swap: %', SQLERRM
        USING DETAIL = saved ->> 'sql', HINT = 'If the object was only renamed, run this yourself.';
    END;
END
$$;
COMMENT ON FUNCTION _snowflake.finish_next IS
    'internal: runs the first step that the swap has left, and strikes it off';

CREATE FUNCTION _snowflake.steps_of_task(
    table_name regclass, this_task text, settings jsonb, caller_path text
) RETURNS _snowflake.step[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    action CONSTANT text := format('migrate %s', table_name);
    m _snowflake.migration := _snowflake.stored_migration(table_name);
    pending _snowflake.task_step[];
BEGIN
    IF NOT EXISTS (SELECT FROM _snowflake.task_list() WHERE task = this_task AND note IS NOT NULL) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a step of an online migration', left(this_task, 100)),
            DETAIL = 'This procedure is only for the statements of a plan.',
            HINT = 'Run the statements of snowflake_online_plan as they are.';
    END IF;
    PERFORM _snowflake.refuse_blockers(action, ARRAY(SELECT _snowflake.not_owned(ARRAY[table_name])));
    IF starts_with(this_task, 'undo') THEN
        PERFORM _snowflake.require_no_swap(m);
        pending := ARRAY(SELECT _snowflake.undo_steps(m));
    ELSIF m.stored IS NULL AND this_task <> 'start' THEN
        pending := ARRAY[('start', NULL)::_snowflake.task_step];
    ELSE
        m := _snowflake.migration_for(table_name, settings);
        pending := ARRAY(SELECT _snowflake.pending_steps(m));
        IF m.settings IS NOT NULL AND pending <> '{}' THEN
            PERFORM _snowflake.refuse_blockers(action, ARRAY(
                SELECT _snowflake.online_blockers(m)
                UNION
                SELECT _snowflake.online_data_findings(m, caller_path)
                WHERE this_task IN ('start', 'swap')));
        END IF;
    END IF;
    PERFORM _snowflake.require_turn(m, this_task, pending);

    IF this_task = 'swap' AND m.settings IS NOT NULL THEN
        -- Writing the statements once beforehand fills caches, which shortens the time under locks.
        PERFORM _snowflake.swap_steps(m, 0);
        -- The planner needs figures for the new columns from the first query on.
        RETURN ARRAY(
            SELECT _snowflake.new_step(
                format('ANALYZE %s (%I)', table_id, _snowflake.shadow_name(name)),
                'SHARE UPDATE EXCLUSIVE', reads_rows => true)
            FROM _snowflake.topmost((m.a).narrow))
            || _snowflake.new_step(
                format('SELECT _snowflake.swap(%L, %L)', table_name, caller_path), 'ACCESS EXCLUSIVE');
    ELSIF this_task = 'finish' AND m.stored ? 'finish' THEN
        RETURN ARRAY(
            SELECT _snowflake.new_step(
                format('SELECT _snowflake.finish_next(%L, %L)', table_name, caller_path), lock)
            FROM jsonb_to_recordset(m.stored -> 'finish') AS saved(lock text))
            || ARRAY(SELECT step FROM _snowflake.undo_steps(m));
    END IF;
    RETURN ARRAY(SELECT step FROM unnest(pending) WHERE task = this_task);
END
$$;
COMMENT ON FUNCTION _snowflake.steps_of_task IS
    'internal: the steps that a task has left, unless it is blocked or out of turn';

CREATE FUNCTION _snowflake.next_batch(
    step _snowflake.step, w _snowflake.walk, batch_rows integer, pause interval, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- The last batch is committed, so no lock is held during its rest.
    PERFORM pg_sleep(w.rest + extract(epoch FROM pause));
    EXECUTE step.sql INTO w USING w, batch_rows, caller_path;
    RETURN w;
END
$$;
COMMENT ON FUNCTION _snowflake.next_batch IS 'internal: rests, and runs a batch of a backfill';

-- A procedure that commits can have no SET clause, so this one uses no operator.
CREATE PROCEDURE _snowflake.online_task(
    table_name regclass, task text, settings jsonb DEFAULT '{}', batch_rows integer DEFAULT NULL,
    pause interval DEFAULT '0'
) LANGUAGE plpgsql
AS $$
DECLARE
    path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    steps _snowflake.step[];
    step _snowflake.step;
    w _snowflake.walk;
BEGIN
    -- Each statement must see what was committed while it waited for a lock.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    steps := _snowflake.steps_of_task(table_name, task, settings, path);
    FOREACH step IN ARRAY steps LOOP
        COMMIT AND CHAIN;
        IF batch_rows IS NULL THEN
            PERFORM _snowflake.run_online(table_name, step, path);
        ELSE
            w := NULL;
            WHILE w.is_done IS NOT TRUE LOOP
                w := _snowflake.next_batch(step, w, batch_rows, pause, path);
                COMMIT AND CHAIN;
            END LOOP;
        END IF;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.online_task IS
    'internal: one statement of snowflake_online_plan; it commits, so it runs in no transaction block';
-- Moving a live table to IDs: the plan, and the plan that takes it back.

CREATE FUNCTION _snowflake.throttle_sql(batch_rows integer, pause interval) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF batch_rows NOT BETWEEN 1 AND 1000000 OR pause NOT BETWEEN '0' AND '1 hour' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'batch_rows or pause is out of range',
            DETAIL = 'A batch has 1 to 1,000,000 rows, and a pause lasts from 0 to 1 hour.',
            HINT = 'Pass such as batch_rows => 1000, pause => ''50ms''.';
    END IF;
    RETURN concat(', batch_rows => ', coalesce(batch_rows, 2000),
        ', pause => ''' || trim_scale(nullif(extract(epoch FROM pause), 0)) || ' seconds''');
END
$$;
COMMENT ON FUNCTION _snowflake.throttle_sql IS 'internal: the arguments that pace a backfill';

CREATE FUNCTION _snowflake.online_plan(
    table_name regclass, column_name name, layout snowflake_layout, time_column name,
    generator text, batch_rows integer, pause interval, caller_path text
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    throttle CONSTANT text := _snowflake.throttle_sql(batch_rows, pause);
    m CONSTANT _snowflake.migration := _snowflake.migration_for(table_name, jsonb_build_object(
        'column_name', column_name, 'layout', _snowflake.layout_text(layout),
        'time_column', time_column, 'generator', generator));
    pending CONSTANT _snowflake.task_step[] := ARRAY(SELECT _snowflake.pending_steps(m));
    findings _snowflake.finding[];
BEGIN
    IF m.settings IS NOT NULL AND pending <> '{}' THEN
        findings := ARRAY(
            SELECT _snowflake.online_blockers(m)
            UNION ALL SELECT _snowflake.online_data_findings(m, caller_path)
            UNION ALL SELECT _snowflake.online_risks(m)
            UNION ALL SELECT _snowflake.adoption_risks(m.a, caller_path)
            UNION ALL
            SELECT ('risk', 'time_column is not used: only uuids are replaced, and other keys keep '
                'their values. snowflake_rekey can date them afterwards.')::_snowflake.finding
            WHERE time_column IS NOT NULL AND m.map IS NULL);
    END IF;
    RETURN QUERY
    SELECT r.step, r.phase, r.sql, r.lock, r.note
    FROM _snowflake.plan_rows(findings, _snowflake.task_statements(m, pending, throttle)) r;
END
$$;
COMMENT ON FUNCTION _snowflake.online_plan IS 'internal: the body of snowflake_online_plan';

-- No SET clause, so that it can read the caller's search_path.
CREATE FUNCTION snowflake_online_plan(
    table_name regclass,
    column_name name DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL,
    time_column name DEFAULT NULL,
    generator text DEFAULT NULL,
    batch_rows integer DEFAULT NULL,
    pause interval DEFAULT NULL
) RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql
AS $$
    SELECT * FROM _snowflake.online_plan(table_name, column_name, layout, time_column, generator,
        batch_rows, pause, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_online_plan IS
    'the blockers, risks and remaining statements that move a live table to IDs; changes nothing';

CREATE FUNCTION snowflake_online_undo(table_name regclass)
    RETURNS TABLE (step integer, phase text, sql text, lock text, note text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT _snowflake.require_no_swap(_snowflake.stored_migration(table_name));
    SELECT step, phase, sql, lock, note
    FROM _snowflake.stored_migration(table_name) m, _snowflake.plan_rows(NULL,
        _snowflake.task_statements(m, ARRAY(SELECT _snowflake.undo_steps(m)), NULL))
$$;
COMMENT ON FUNCTION snowflake_online_undo IS
    'the statements that take back an online migration before its swap; changes nothing';
-- Which calendar partitions a table has, and which it lacks. Periods are in UTC, so that callers in
-- different time zones agree on the bounds.

CREATE FUNCTION _snowflake.period(every text, OUT unit text, OUT length interval, OUT label text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    word CONSTANT text := regexp_replace(lower(btrim(every) COLLATE "C"), '^1 *|s$', '', 'g');
    span interval;
BEGIN
    BEGIN
        span := every::interval;
    EXCEPTION WHEN data_exception THEN
        span := NULL;
    END;
    -- Compared as text, because 30 days equal a month as intervals.
    SELECT p.unit, p.length, p.label INTO unit, length, label
    FROM (VALUES
        ('hour', 'hourly', interval '1 hour', 'YYYY_MM_DD_HH24'),
        ('day', 'daily', '1 day', 'YYYY_MM_DD'),
        ('week', 'weekly', '7 days', 'IYYY_"w"IW'),
        ('month', 'monthly', '1 month', 'YYYY_MM'),
        ('quarter', 'quarterly', '3 months', 'YYYY_"q"Q'),
        ('year', 'yearly', '1 year', 'YYYY')
    ) AS p (unit, adverb, length, label)
    WHERE word IN (p.unit, p.adverb) OR span::text = p.length::text
        OR (p.unit IN ('day', 'week') AND span = p.length);
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a calendar period', left(every, 80)),
            DETAIL = 'A partition covers one hour, day, week, month, quarter or year.',
            HINT = 'Pass one of those words, such as every => ''month''.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.period IS
    'internal: a period''s unit for date_trunc, its length, and the pattern of its name';

CREATE FUNCTION _snowflake.partition_key(parent regclass) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := (
        SELECT a.attname
        FROM pg_partitioned_table p
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.partrelid, p.partattrs[0])
        JOIN pg_opclass o ON o.oid = p.partclass[0]
        WHERE p.partrelid = parent AND p.partstrat = 'r' AND p.partnatts = 1
            AND o.opcintype = 'bigint'::regtype
    );
BEGIN
    IF key IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not partitioned by range of one bigint column', parent),
            DETAIL = coalesce('It is partitioned by ' || pg_get_partkeydef(parent) || '.',
                'It is not a partitioned table.'),
            HINT = 'Create the table with PARTITION BY RANGE (id), where id holds the IDs.';
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION _snowflake.partition_key IS
    'internal: the ID column that a table is partitioned by';

CREATE FUNCTION _snowflake.partitions(parent regclass)
    RETURNS TABLE (child regclass, ids int8range, is_detaching boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid, int8range(bound[1]::bigint, bound[2]::bigint), i.inhdetachpending
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid,
    -- The pattern has no backslash, whose meaning depends on standard_conforming_strings.
    regexp_match(pg_get_expr(c.relpartbound, 0),
        'FROM [(](?:MINVALUE|''?(-?[0-9]+)''?)[)] TO [(](?:MAXVALUE|''?(-?[0-9]+)''?)[)]') AS bound
    WHERE i.inhparent = parent AND bound IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.partitions IS 'internal: a table''s partitions but the default one';

-- A partition that is being detached counts as covering its range, because PostgreSQL lets no
-- other take that range until the detach has ended.
CREATE FUNCTION _snowflake.missing_partitions(
    parent regclass, every text, layout snowflake_layout, first_time timestamptz,
    last_time timestamptz
) RETURNS TABLE (label text, ids int8range)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    period CONSTANT record := _snowflake.period(every);
    past_the_end CONSTANT bigint := @extschema@.snowflake_min_id(timestamptz 'infinity', layout);
    lifetime CONSTANT record := @extschema@.snowflake_layout_info(layout);
    covered CONSTANT int8multirange :=
        (SELECT coalesce(range_agg(p.ids), '{}') FROM _snowflake.partitions(parent) p);
BEGIN
    RETURN QUERY
    SELECT to_char(start, period.label), piece
    FROM generate_series(date_trunc(period.unit, greatest(first_time, lifetime.starts_at)),
        least(last_time, lifetime.ends_at), period.length) AS start,
    @extschema@.snowflake_min_id(start, layout) AS first_id,
    @extschema@.snowflake_min_id(start + period.length, layout) AS next_id,
    unnest(multirange(int8range(first_id, nullif(next_id, past_the_end))) - covered) AS piece
    WHERE first_id < past_the_end;
END
$$;
COMMENT ON FUNCTION _snowflake.missing_partitions IS
    'internal: the periods, or parts of periods, between two times that have no partition';
-- Creating and detaching partitions. These statements run under the caller's search_path, which
-- event triggers and the functions in index expressions may need, and so name every table in full.

CREATE FUNCTION _snowflake.most_new_partitions() RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN 1000;
COMMENT ON FUNCTION _snowflake.most_new_partitions IS
    'internal: the limit for one call, since each new partition holds locks until the commit';

-- The lock makes two calls take turns, and neither blocks nor waits for readers and writers.
CREATE FUNCTION _snowflake.lock_partitioned(parent regclass, given snowflake_layout)
    RETURNS snowflake_layout
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', parent);
    RETURN _snowflake.column_layout(parent, key, given, NULL);
END
$$;
COMMENT ON FUNCTION _snowflake.lock_partitioned IS
    'internal: locks a table against other changes to its partitions, and returns its layout';

-- CREATE TABLE ... PARTITION OF would block the table's readers and writers. ATTACH does not.
CREATE PROCEDURE _snowflake.add_partition(parent regclass, label text, ids int8range, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    child CONSTANT text := _snowflake.free_name(parent, '_' || label, '_v');
    owner regrole;
    storage text;
BEGIN
    SELECT c.relowner,
        concat(' USING ' || quote_ident(m.amname), ' TABLESPACE ' || quote_ident(t.spcname))
    INTO owner, storage
    FROM pg_class c
    LEFT JOIN pg_am m ON m.oid = c.relam
    LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace
    WHERE c.oid = parent;

    PERFORM _snowflake.run_all(ARRAY[
        format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS'
            ' INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s',
            child, parent, storage),
        format('ALTER TABLE %s OWNER TO %s', child, owner),
        format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)',
            parent, child, lower(ids), coalesce(upper(ids)::text, 'MAXVALUE'))
    ], path);
    RAISE NOTICE 'created partition %', child;
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partition IS 'internal: creates and attaches one partition';

-- A failure here is only a warning: it must not undo the partitions that inserts are about to need.
CREATE PROCEDURE _snowflake.detach_partitions(parent regclass, first_kept bigint, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    leaving regclass;
    expired regclass;
    reason text;
BEGIN
    -- Another connection may still be at work on such a partition, so it is not finished here.
    FOR leaving IN SELECT child FROM _snowflake.partitions(parent) WHERE is_detaching LOOP
        RAISE WARNING object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s is being detached', leaving),
            DETAIL = 'It takes no new rows, and no other partition can take its range yet.',
            HINT = format('If that DETACH was interrupted, run '
                'ALTER TABLE %s DETACH PARTITION %s FINALIZE.', parent, leaving);
    END LOOP;

    FOR expired IN
        SELECT child FROM _snowflake.partitions(parent)
        WHERE upper(ids) BETWEEN 1 AND first_kept AND NOT is_detaching ORDER BY ids
    LOOP
        BEGIN
            PERFORM _snowflake.run(
                format('ALTER TABLE %s DETACH PARTITION %s', parent, expired), path);
            RAISE NOTICE 'detached partition %', expired;
        EXCEPTION
            WHEN lock_not_available THEN
                RAISE WARNING lock_not_available USING
                    MESSAGE = format('could not detach partition %s', expired),
                    DETAIL = format('Another transaction held a lock on %s for %s.',
                        parent, current_setting('lock_timeout')),
                    HINT = 'The next call tries again.';
                RETURN;
            WHEN foreign_key_violation THEN
                GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
                RAISE WARNING foreign_key_violation USING
                    MESSAGE = format('could not detach partition %s', expired),
                    DETAIL = reason,
                    HINT = 'Remove the rows that refer to it. The next call tries again.';
        END;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE _snowflake.detach_partitions IS
    'internal: detaches the partitions that lie wholly below an ID';

CREATE PROCEDURE _snowflake.report_default_rows(parent regclass, ids int8range)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
    catch_all CONSTANT regclass :=
        (SELECT partdefid FROM pg_partitioned_table WHERE partrelid = parent);
    in_range CONSTANT text := concat(format('%I >= %s', key, lower(ids)),
        format(' AND %I < ', key) || upper(ids));
    columns CONSTANT text := (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = parent AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    );
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('default partition %s holds rows that belong in a new partition',
            catch_all),
        DETAIL = format('The new partitions would take the rows where %s. Nothing was changed.',
            in_range),
        HINT = format(E'Move the rows in one transaction:\n'
            'ALTER TABLE %1$s DETACH PARTITION %2$s;\n'
            '-- Repeat this CALL here.\n'
            'WITH moved AS (DELETE FROM %2$s WHERE %3$s RETURNING %4$s)'
            ' INSERT INTO %1$s (%4$s) OVERRIDING SYSTEM VALUE TABLE moved;\n'
            'ALTER TABLE %1$s ATTACH PARTITION %2$s DEFAULT;',
            parent, catch_all, in_range, columns);
END
$$;
COMMENT ON PROCEDURE _snowflake.report_default_rows IS
    'internal: raises the error for rows that block a new partition';

CREATE PROCEDURE _snowflake.add_partitions(
    parent regclass, labels text[], ranges int8range[], path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    FOR i IN 1..coalesce(cardinality(ranges), 0) LOOP
        CALL _snowflake.add_partition(parent, labels[i], ranges[i], path);
    END LOOP;
EXCEPTION
    WHEN check_violation THEN
        CALL _snowflake.report_default_rows(
            parent, range_merge(ranges[1], ranges[cardinality(ranges)]));
    WHEN lock_not_available THEN
        GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        PERFORM _snowflake.raise_lock_timeout(
            format('add a partition to %s', parent), current_setting('lock_timeout'), context);
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partitions IS
    'internal: creates partitions in rising order, and explains what stops it';
-- Keeping partitions ahead of the clock, and detaching those that have expired.

CREATE FUNCTION _snowflake.gap_start(
    parent regclass, layout snowflake_layout, current_start timestamptz
) RETURNS timestamptz
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    current_id CONSTANT bigint := @extschema@.snowflake_min_id(current_start, layout);
    is_covered boolean;
    newest_end bigint;
    ended_at timestamptz;
BEGIN
    SELECT bool_or(ids @> current_id),
        max(upper(ids)) FILTER (WHERE upper(ids) BETWEEN 1 AND current_id)
    INTO is_covered, newest_end
    FROM _snowflake.partitions(parent);
    ended_at := @extschema@.snowflake_time(newest_end, layout);

    -- If the current period has a partition, no call was missed, and what ended long ago is imported
    -- history. A bound inside a tick was not made from a time: it closes a partition of older serial
    -- keys. In neither case are the years in between a gap.
    IF NOT is_covered AND @extschema@.snowflake_min_id(ended_at, layout) = newest_end THEN
        RETURN ended_at;
    END IF;
    RETURN current_start;
END
$$;
COMMENT ON FUNCTION _snowflake.gap_start IS
    'internal: since when a table has lacked partitions, or else the start of the current period';

CREATE PROCEDURE _snowflake.maintain_partitions(
    table_name regclass, every text, ahead integer, keep interval, layout snowflake_layout,
    path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    most_at_once CONSTANT integer := _snowflake.most_new_partitions();
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    period record;
    lifetime record;
    at timestamptz;
    labels text[];
    ranges int8range[];
    first_kept bigint;
BEGIN
    IF table_name IS NULL OR ahead IS NULL OR ahead < 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a table and a number of periods ahead are required',
            DETAIL = format('table_name is %L, and ahead is %L.', table_name, ahead),
            HINT = 'Name a table. For the current period alone, pass ahead => 0.';
    ELSIF ahead >= most_at_once THEN
        RAISE program_limit_exceeded USING
            MESSAGE = 'too many periods ahead',
            DETAIL = format('ahead is %s, and must be below %s.', ahead, most_at_once),
            HINT = 'Pass a smaller ahead, or a longer period.';
    ELSIF keep < '1 hour' AND keep <> '0' THEN
        -- keep => '12' means twelve seconds, and would detach every past partition.
        RAISE invalid_parameter_value USING
            MESSAGE = 'keep must be at least an hour, or 0',
            DETAIL = format('keep is %s. It is an interval, and does not count periods.', keep),
            HINT = 'Give it a unit, such as keep => ''12 months''.';
    ELSIF keep > '5000 years' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'keep must be at most 5000 years',
            DETAIL = format('keep is %s.', keep),
            HINT = 'To keep every partition, leave out keep.';
    END IF;
    period := _snowflake.period(every);
    layout := _snowflake.lock_partitioned(table_name, layout);
    -- By the wall clock, a leap that the generator ignores would expire every live partition.
    at := _snowflake.now();
    lifetime := @extschema@.snowflake_layout_info(layout);
    IF at < lifetime.starts_at OR at >= lifetime.ends_at THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('the clock is outside the range of layout "%s"',
                _snowflake.layout_text(layout)),
            DETAIL = format('It is %s. The layout starts at %s and ends at %s.',
                at, lifetime.starts_at, lifetime.ends_at),
            HINT = 'Check the server''s clock and the layout''s epoch.';
    END IF;

    first_kept := @extschema@.snowflake_min_id(at - keep, layout);
    SELECT array_agg(label ORDER BY ids), array_agg(ids ORDER BY ids) INTO labels, ranges
    FROM _snowflake.missing_partitions(table_name, every, layout,
        greatest(_snowflake.gap_start(table_name, layout, date_trunc(period.unit, at)), at - keep),
        date_trunc(period.unit, at) + ahead * period.length)
    -- What the next call would detach is not worth creating.
    WHERE (upper(ids) <= first_kept) IS NOT TRUE;
    IF cardinality(ranges) > most_at_once THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('too many partitions of %s are missing', table_name),
            DETAIL = format('%s are missing, from %s on. One call creates at most %s.',
                cardinality(ranges), labels[1], most_at_once),
            HINT = 'Call once with a longer period to cover the gap, or pass a shorter keep.';
    END IF;

    -- From here on, queries may queue behind the locks that we wait for.
    PERFORM set_config('lock_timeout', _snowflake.lock_timeout(NULL), true);
    -- Detaching locks the table and attaching its default partition. Queries lock them in that
    -- order too, so the other order could deadlock.
    CALL _snowflake.detach_partitions(table_name, first_kept, path);
    CALL _snowflake.add_partitions(table_name, labels, ranges, path);
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;
COMMENT ON PROCEDURE _snowflake.maintain_partitions IS
    'internal: snowflake_maintain_partitions itself';

CREATE PROCEDURE snowflake_maintain_partitions(
    table_name regclass,
    every text,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.maintain_partitions(
        table_name, every, ahead, keep, layout, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE
    snowflake_maintain_partitions(regclass, text, integer, interval, snowflake_layout)
    IS 'creates calendar partitions from now to ahead periods on, and detaches those past keep';

CREATE PROCEDURE snowflake_maintain_partitions(
    table_name regclass,
    every interval,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL @extschema@.snowflake_maintain_partitions(
        table_name, every::pg_catalog.text, ahead, keep, layout);
END
$$;
COMMENT ON PROCEDURE
    snowflake_maintain_partitions(regclass, interval, integer, interval, snowflake_layout)
    IS 'the same, with the period as an interval';
-- Partitions for a span that the caller names, such as the years of an import.

CREATE PROCEDURE _snowflake.create_partitions(
    table_name regclass, every text, from_time timestamptz, to_time timestamptz,
    layout snowflake_layout, path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
DECLARE
    most_at_once CONSTANT integer := _snowflake.most_new_partitions();
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    period CONSTANT record := _snowflake.period(every);
    lifetime record;
    labels text[];
    ranges int8range[];
BEGIN
    IF table_name IS NULL
        OR (isfinite(from_time) AND isfinite(to_time) AND from_time <= to_time) IS NOT TRUE
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a table and a span of time are required',
            DETAIL = format('table_name is %L, from_time is %L, and to_time is %L.',
                table_name, from_time, to_time),
            HINT = 'Name a table, and pass two finite times, the earlier one first.';
    END IF;
    layout := _snowflake.lock_partitioned(table_name, layout);
    lifetime := @extschema@.snowflake_layout_info(layout);
    IF to_time < lifetime.starts_at OR from_time >= lifetime.ends_at THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the span is outside the range of layout "%s"',
                _snowflake.layout_text(layout)),
            DETAIL = format('It runs from %s to %s. The layout starts at %s and ends at %s.',
                from_time, to_time, lifetime.starts_at, lifetime.ends_at),
            HINT = 'Pass times that the table''s IDs can carry.';
    END IF;

    from_time := date_trunc(period.unit, greatest(from_time, lifetime.starts_at));
    to_time := least(to_time, lifetime.ends_at);
    IF from_time + most_at_once * period.length <= to_time THEN
        RAISE program_limit_exceeded USING
            MESSAGE = 'too many periods in the span',
            DETAIL = format('One call covers at most %s, which here reach from %s to %s.',
                most_at_once, from_time, from_time + most_at_once * period.length),
            HINT = 'Pass a longer period, or cover the span in several transactions.';
    END IF;
    SELECT array_agg(label ORDER BY ids), array_agg(ids ORDER BY ids) INTO labels, ranges
    FROM _snowflake.missing_partitions(table_name, every, layout, from_time, to_time);

    PERFORM set_config('lock_timeout', _snowflake.lock_timeout(NULL), true);
    CALL _snowflake.add_partitions(table_name, labels, ranges, path);
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;
COMMENT ON PROCEDURE _snowflake.create_partitions IS 'internal: snowflake_create_partitions itself';

CREATE PROCEDURE snowflake_create_partitions(
    table_name regclass,
    every text,
    from_time timestamptz,
    to_time timestamptz,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.create_partitions(
        table_name, every, from_time, to_time, layout, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE
    snowflake_create_partitions(regclass, text, timestamptz, timestamptz, snowflake_layout)
    IS 'creates calendar partitions from the period of from_time through that of to_time';

CREATE PROCEDURE snowflake_create_partitions(
    table_name regclass,
    every interval,
    from_time timestamptz,
    to_time timestamptz,
    layout snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL @extschema@.snowflake_create_partitions(
        table_name, every::pg_catalog.text, from_time, to_time, layout);
END
$$;
COMMENT ON PROCEDURE
    snowflake_create_partitions(regclass, interval, timestamptz, timestamptz, snowflake_layout)
    IS 'the same, with the period as an interval';
-- How importers keep out of each other's way.
--
-- An importer cannot see the rows of another's open transaction. So the IDs of every tick are cut
-- into 64 equal lanes, and a transaction draws only from lanes on which it holds an advisory lock.
-- One lock covers its lane in all ticks, so a table never has more than 64, whatever is imported.

CREATE TYPE _snowflake.import AS (
    table_id regclass,
    key name,
    layout snowflake_layout,
    -- How many IDs share one time.
    width bigint,
    -- What the transaction has locked, as offsets into a tick, in the order in which it uses them.
    stretches int8range[]
);
COMMENT ON TYPE _snowflake.import IS 'internal: what a transaction knows of a table that it fills';

CREATE SEQUENCE _snowflake.import_turn;
COMMENT ON SEQUENCE _snowflake.import_turn IS 'internal: tells each importer where to start';
GRANT SELECT, USAGE ON SEQUENCE _snowflake.import_turn TO PUBLIC;

CREATE FUNCTION _snowflake.new_import(table_name regclass) RETURNS _snowflake.import
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    isolation CONSTANT text := current_setting('transaction_isolation');
    generated name[];
    in_primary_key name[];
    import _snowflake.import;
BEGIN
    IF isolation IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot find a free key at isolation level %s', isolation),
            DETAIL = 'The transaction would miss the keys that others commit while it runs.',
            HINT = 'Import after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    SELECT array_agg(attname ORDER BY attnum), array_agg(attname) FILTER (WHERE attnum = ANY (conkey))
    INTO generated, in_primary_key
    FROM pg_attribute
    LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
    WHERE attrelid = table_name AND attnum > 0
        AND _snowflake.default_layout(table_name, attname) IS NOT NULL;
    generated := coalesce(in_primary_key, generated, '{}');
    IF cardinality(generated) <> 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot tell which column of %s holds its IDs', table_name),
            DETAIL = coalesce(
                'These columns generate IDs: ' || nullif(array_to_string(generated, ', '), '') || '.',
                'No column has a default that generates IDs.'),
            HINT = 'Give the primary key a default such as snowflake_nextval(), which names its layout.';
    END IF;

    import.table_id := table_name;
    -- This refuses a view, and a partition, whose importers would not meet those of its table.
    import.key := (_snowflake.key_column(table_name, generated[1])).name;
    import.layout := _snowflake.default_layout(table_name, import.key);
    import.width := _snowflake.tick_width(import.layout);
    import.stretches := '{}';
    RETURN import;
END
$$;
COMMENT ON FUNCTION _snowflake.new_import IS 'internal: finds the key and the layout to import with';

-- With row_security off, a policy that would hide taken keys raises an error instead. The caller's
-- search_path is appended because planning expands the SQL functions in the table's indexes.
CREATE FUNCTION _snowflake.first_free_ids(
    import _snowflake.import, lowest bigint, highest bigint, path text, OUT first_id bigint,
    OUT last_id bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    keys CONSTANT text := format(
        'SELECT %2$I::bigint AS id FROM %1$s WHERE %2$I::bigint BETWEEN $1 AND $2',
        import.table_id, import.key);
    taken bigint;
BEGIN
    PERFORM set_config('search_path',
        concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp'), true);
    EXECUTE concat(keys, ' ORDER BY 1 LIMIT 1') INTO taken USING lowest, highest;
    IF taken IS DISTINCT FROM lowest THEN
        first_id := lowest;
        last_id := coalesce(taken - 1, highest);
    ELSE
        EXECUTE concat('SELECT id + 1, last_free FROM (
                SELECT id, coalesce(lead(id) OVER (ORDER BY id) - 1, $2) AS last_free
                FROM (', keys, ') AS keys
            ) AS gaps WHERE last_free > id ORDER BY id LIMIT 1')
        INTO first_id, last_id USING lowest, highest;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.first_free_ids IS
    'internal: the first run of IDs between two bounds that no visible row has, or NULLs';

-- Each turn of the sequence names a lane and a place in it, and no two turns within a tick's worth
-- name the same. So IDs that one transaction drew and never inserted are the last to come again.
CREATE FUNCTION _snowflake.lock_lane(import _snowflake.import, tick bigint, path text)
    RETURNS int8range[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lanes CONSTANT integer := least(import.width, 64);
    size CONSTANT bigint := import.width / lanes;
    -- Steps of the golden ratio leave the most room between the places. An odd one reaches them all.
    step CONSTANT numeric := (size * 0.618034)::bigint | 1;
    -- This is "snow" in ASCII, to keep clear of the small numbers that applications lock.
    first_lock CONSTANT integer := 1936617335;
    table_lock CONSTANT integer := import.table_id::oid::integer;
    tried bigint[] := ARRAY(SELECT DISTINCT lower(s) / size FROM unnest(import.stretches) s);
    turn bigint;
    lane integer;
    busy_turn bigint;
    start bigint;
BEGIN
    <<search>>
    BEGIN
        WHILE cardinality(tried) < lanes LOOP
            turn := nextval('_snowflake.import_turn');
            lane := turn % lanes;
            CONTINUE WHEN lane = ANY (tried);
            tried := tried || lane::bigint;
            -- A lane that is full at this time is left to those who import other times.
            CONTINUE WHEN (_snowflake.first_free_ids(
                import, tick + lane * size, tick + lane * size + (size - 1), path)).first_id IS NULL;
            EXIT search WHEN pg_try_advisory_xact_lock(table_lock, first_lock + lane);
            busy_turn := turn;
        END LOOP;

        IF busy_turn IS NULL THEN
            RAISE program_limit_exceeded USING
                MESSAGE = format('too many rows of %s have the time %s',
                    import.table_id, @extschema@.snowflake_time(tick, import.layout)),
                DETAIL = format('Layout "%s" has %s IDs for one time, and all are taken.',
                    _snowflake.layout_text(import.layout), import.width),
                HINT = 'Pass finer times, or spread these rows out.';
        ELSIF cardinality(import.stretches) > 0 THEN
            -- Two importers that each waited for the other's lanes would deadlock.
            RAISE lock_not_available USING
                MESSAGE = format('other importers hold the IDs that %s has left for the time %s',
                    import.table_id, @extschema@.snowflake_time(tick, import.layout)),
                DETAIL = format('Layout "%s" has %s IDs for one time. Importers take them in %s '
                    'shares, and keep those until they commit.',
                    _snowflake.layout_text(import.layout), import.width, lanes),
                HINT = 'Try again when they have committed, or import with fewer connections.';
        END IF;
        turn := busy_turn;
        lane := turn % lanes;
        PERFORM pg_advisory_xact_lock(table_lock, first_lock + lane);
    END;
    start := lane * size + mod(turn / lanes * step, size);
    RETURN array_remove(
        ARRAY[int8range(start, (lane + 1) * size), int8range(lane * size, start)], 'empty');
END
$$;
COMMENT ON FUNCTION _snowflake.lock_lane IS
    'internal: locks one more lane that has room in a tick, and returns its stretches';
-- How a transaction remembers the IDs that it has drawn, which need not be in the table yet.
--
-- For each table and tick it keeps a run of free IDs. Runs live in settings that are local to the
-- transaction, because nothing else in SQL can be changed as quickly. A rollback to a savepoint
-- undoes them together with the locks. A connection never forgets a setting's name, so there is a
-- fixed number of them, and a run that loses its setting to another moves to a temporary table.

CREATE TYPE _snowflake.free_run AS (
    last_drawn bigint,
    tag bigint,
    last_free bigint,
    table_id oid,
    millisecond bigint,
    -- Which of the import's stretches the run lies in.
    stretch integer
);
COMMENT ON TYPE _snowflake.free_run IS 'internal: free IDs of one table and tick, and how many are drawn';

-- The SQL functions here are bound when they are created. So they need no SET clause, and the
-- planner can inline them.
CREATE FUNCTION _snowflake.millisecond(at timestamptz) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (least(greatest(date_part('epoch', at) + 1::float8, 0), 9e12) * 1e6::float8)::bigint
        / 1000::bigint;
COMMENT ON FUNCTION _snowflake.millisecond IS
    'internal: numbers the milliseconds from a second before 1970, without overflow at either end';

-- The tag changes with each statement, which so looks at the table again before it uses a run.
CREATE FUNCTION _snowflake.run_tag(table_name regclass, millisecond bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN millisecond
        # hashfloat8extended(date_part('epoch', statement_timestamp()), table_name::oid::bigint);
COMMENT ON FUNCTION _snowflake.run_tag IS 'internal: one number for a table, a tick and a statement';

-- The divisor is a prime, so 1,021 days, hours or seconds in a row all get settings of their own.
CREATE FUNCTION _snowflake.run_setting(millisecond bigint) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN '_snowflake.r'::text || (millisecond % 1021::bigint)::text;
COMMENT ON FUNCTION _snowflake.run_setting IS 'internal: the setting that holds a tick''s run';

CREATE FUNCTION _snowflake.setting(name text) RETURNS text
    LANGUAGE sql STABLE
    RETURN nullif(current_setting(name, true), ''::text);
COMMENT ON FUNCTION _snowflake.setting IS 'internal: a setting of this transaction, or NULL';

-- A setting holds a run as the text of its row, without the parentheses. The space after the first
-- field lets snowflake_id_at replace that field without reading or writing the others.
CREATE FUNCTION _snowflake.run_text(run _snowflake.free_run) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat(run.last_drawn, ' ,', concat_ws(',',
        run.tag, run.last_free, run.table_id, run.millisecond, run.stretch));
COMMENT ON FUNCTION _snowflake.run_text IS 'internal: a run as its setting holds it';

-- The table has no statistics, and any plan but the index's would read all of it for every row.
CREATE FUNCTION _snowflake.swap_run(evicted _snowflake.free_run, table_name regclass, wanted bigint)
    RETURNS _snowflake.free_run
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    found_run _snowflake.free_run;
BEGIN
    -- Asking for the owner keeps a SECURITY DEFINER function from using a table of its caller's.
    IF NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = to_regclass('pg_temp.snowflake_id_at_runs')
            AND pg_get_userbyid(relowner) = current_user
    ) THEN
        CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run ON COMMIT DROP;
        CREATE INDEX ON pg_temp.snowflake_id_at_runs (table_id, millisecond, stretch, last_drawn);
    END IF;
    -- Updating a row again and again in one transaction would get slower each time. A later run
    -- sorts after the earlier ones of its tick, so inserting is enough.
    INSERT INTO pg_temp.snowflake_id_at_runs VALUES (evicted.*);
    SELECT * INTO found_run FROM pg_temp.snowflake_id_at_runs
    WHERE table_id = table_name AND millisecond = wanted
    ORDER BY stretch DESC, last_drawn DESC LIMIT 1;
    RETURN found_run;
END
$$;
COMMENT ON FUNCTION _snowflake.swap_run IS
    'internal: puts one run aside, and returns the latest that was put aside for another tick';
-- Keys for rows of the past.

CREATE FUNCTION _snowflake.check_past(at timestamptz, layout snowflake_layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lifetime CONSTANT record := @extschema@.snowflake_layout_info(layout);
    -- A minute is the largest max_lead, and so the furthest step back that a generator absorbs. It
    -- also leaves room for servers whose clocks are behind, and for inserts that are under way.
    latest CONSTANT timestamptz := _snowflake.now() - interval '1 minute';
BEGIN
    IF at < lifetime.starts_at OR (at >= lifetime.ends_at AND at <= latest) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time %s is %s of layout "%s"', at,
                CASE WHEN at < lifetime.starts_at THEN 'before the epoch' ELSE 'past the end' END,
                _snowflake.layout_text(layout)),
            DETAIL = format('The layout starts at %s and ends at %s.',
                lifetime.starts_at, lifetime.ends_at),
            HINT = 'Correct the time, or give the table a layout that holds it.';
    ELSIF at > latest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time %s is not far enough in the past', at),
            DETAIL = format('A generator could still issue IDs dated after %s.', latest),
            HINT = 'Give rows from the last minute the column''s default, or import them later.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.check_past IS
    'internal: refuses a time that no ID can carry, or that a generator could still reach';

-- Left to choose, PostgreSQL would plan some of these statements anew for every row.
CREATE FUNCTION _snowflake.draw_past_id(table_name regclass, at timestamptz, path text)
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    import_setting CONSTANT text := '_snowflake.import_' || table_name::oid;
    import _snowflake.import := _snowflake.setting(import_setting)::_snowflake.import;
    tick bigint;
    millisecond bigint;
    run _snowflake.free_run;
    free record;
BEGIN
    IF import.key IS NULL THEN
        import := _snowflake.new_import(table_name);
    END IF;
    PERFORM _snowflake.check_past(at, import.layout);
    tick := @extschema@.snowflake_encode(at, 0, 0, 0::bigint, import.layout);
    millisecond := _snowflake.millisecond(@extschema@.snowflake_time(tick, import.layout));

    run := ('(' || _snowflake.setting(_snowflake.run_setting(millisecond)) || ')')::_snowflake.free_run;
    IF run.table_id <> table_name OR run.millisecond <> millisecond THEN
        run := _snowflake.swap_run(run, table_name, millisecond);
    END IF;

    IF run.tag = _snowflake.run_tag(table_name, millisecond) AND run.last_drawn < run.last_free THEN
        run.last_drawn := run.last_drawn + 1;
    ELSE
        run.stretch := coalesce(run.stretch, 1);
        LOOP
            IF run.stretch > cardinality(import.stretches) THEN
                import.stretches := import.stretches || _snowflake.lock_lane(import, tick, path);
                PERFORM set_config(import_setting, import::text, true);
            END IF;
            -- This looks after the lock was granted, and so sees all that its last holder wrote.
            free := _snowflake.first_free_ids(import,
                coalesce(run.last_drawn + 1, tick + lower(import.stretches[run.stretch])),
                tick + (upper(import.stretches[run.stretch]) - 1), path);
            EXIT WHEN free.first_id <= free.last_id;
            run.stretch := run.stretch + 1;
            run.last_drawn := NULL;
        END LOOP;
        run := ROW(free.first_id, _snowflake.run_tag(table_name, millisecond), free.last_id,
            table_name::oid, millisecond, run.stretch);
    END IF;
    PERFORM set_config(_snowflake.run_setting(millisecond), _snowflake.run_text(run), true);
    RETURN run.last_drawn;
END
$$;
COMMENT ON FUNCTION _snowflake.draw_past_id IS
    'internal: snowflake_id_at, where the time''s setting holds no run to draw from';

-- This is the shortcut for a time that the statement has just had. A SET clause, or reading the
-- whole run, would double its cost. So every name has its schema, and it picks fields out of text.
CREATE FUNCTION snowflake_id_at(table_name regclass, at timestamptz) RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT
AS $$
DECLARE
    millisecond CONSTANT bigint := _snowflake.millisecond(at);
    setting CONSTANT pg_catalog.text := _snowflake.run_setting(millisecond);
    run pg_catalog.text := _snowflake.setting(setting);
    id CONSTANT bigint := pg_catalog.split_part(run, ' ', 1)::bigint OPERATOR(pg_catalog.+) 1;
BEGIN
    IF pg_catalog.split_part(run, ',', 2)::bigint
            OPERATOR(pg_catalog.=) _snowflake.run_tag(table_name, millisecond)
        AND id OPERATOR(pg_catalog.<=) pg_catalog.split_part(run, ',', 3)::bigint
    THEN
        -- PERFORM would start a query, which an assignment does not.
        run := pg_catalog.set_config(setting, id::pg_catalog.text OPERATOR(pg_catalog.||) ' '
            OPERATOR(pg_catalog.||) pg_catalog.split_part(run, ' ', 2), true);
        RETURN id;
    END IF;
    RETURN _snowflake.draw_past_id(table_name, at, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON FUNCTION snowflake_id_at IS
    'a key dated at a past time that is free in the table, for importing history';
-- Used by the privileges of both editions, which drop it when they are done.

-- A blanket default for an application must not let it repeat IDs, or overload a helper.
CREATE PROCEDURE _snowflake.keep_to_owner(kind text, object text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    grantee regrole;
BEGIN
    EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC', kind, object);
    FOR grantee IN
        SELECT a.grantee
        FROM aclexplode(CASE kind
            WHEN 'FUNCTION' THEN (SELECT proacl FROM pg_proc WHERE oid = to_regprocedure(object))
            WHEN 'SCHEMA' THEN (SELECT nspacl FROM pg_namespace WHERE oid = to_regnamespace(object))
            ELSE (SELECT relacl FROM pg_class WHERE oid = to_regclass(object))
        END) a
        WHERE a.grantee <> a.grantor
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', kind, object, grantee);
    END LOOP;
END
$$;
-- The rights that must hold whatever the installer's default privileges are.

-- Nobody would think to grant functions that they never call.
CREATE PROCEDURE _snowflake.open_helpers()
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    helper regprocedure;
BEGIN
    FOR helper IN
        SELECT p.oid
        FROM pg_proc p
        JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid
        WHERE e.extname = 'snowflake_id' AND NOT starts_with(p.proname, 'snowflake_')
    LOOP
        EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', helper);
    END LOOP;
END
$$;

CALL _snowflake.open_helpers();

-- Whoever owns the database may restore its dump.
CALL _snowflake.keep_to_owner('TABLE', '_snowflake.restored');
CALL _snowflake.keep_to_owner('FUNCTION', '_snowflake.raise_reservation(bigint)');
GRANT SELECT ON _snowflake.restored TO PUBLIC;
GRANT INSERT ON _snowflake.restored TO pg_database_owner;
GRANT EXECUTE ON FUNCTION _snowflake.raise_reservation(bigint) TO pg_database_owner;

-- Install only: an update keeps what the administrator has granted since.
CALL _snowflake.keep_to_owner('SCHEMA', '_snowflake');
-- Install only.
CALL _snowflake.keep_to_owner('SEQUENCE', '@extschema@.snowflake_reservation');
-- Install only.
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_clock(boolean)');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_store()');
CALL _snowflake.keep_to_owner('FUNCTION', '@extschema@.snowflake_accept_worker_id()');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.lastval');
CALL _snowflake.keep_to_owner('SEQUENCE', '_snowflake.reservation_copy');

DROP PROCEDURE _snowflake.open_helpers, _snowflake.keep_to_owner;

GRANT EXECUTE ON FUNCTION
    snowflake_nextval(), snowflake_nextval(snowflake_layout), snowflake_lastval(),
    snowflake_daily_nextval(text)
TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    snowflake_id(), snowflake_id(snowflake_layout),
    snowflake_serial(), snowflake_serial(snowflake_layout)
TO PUBLIC;
-- lastval() asks for this right, which does not allow drawing from the sequence.
GRANT SELECT ON SEQUENCE _snowflake.lastval TO PUBLIC;
GRANT USAGE ON SCHEMA _snowflake TO PUBLIC;
GRANT SELECT ON snowflake_status TO PUBLIC;
-- So that any role can dump the database.
GRANT SELECT ON SEQUENCE snowflake_reservation TO PUBLIC;
GRANT SELECT ON SEQUENCE _snowflake.reservation_copy TO PUBLIC;

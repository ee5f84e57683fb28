-- Checks that an expired partition's rows are as old as its bounds say. Each *_doubt function returns a reason to doubt
-- that, or NULL. A partition with such a doubt stays attached.

CREATE FUNCTION _snowflake.counter_key_doubt(
    key _snowflake.column, ids int8range, layout @extschema@.snowflake_layout, path text
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    -- An index finds a counter key at once, so use it whatever the statistics say. With row_security off, a policy that
    -- would hide rows raises insufficient_privilege instead, which is caught below.
    SET enable_seqscan = off SET jit = off SET row_security = off
AS $$
DECLARE
    first_dated CONSTANT bigint := _snowflake.counter_limit(layout);
    meaning CONSTANT text :=
        format('counter keys, which lie below %s and carry no time', first_dated);
BEGIN
    IF lower(ids) >= first_dated THEN
        RETURN NULL;
    ELSIF upper(ids) <= first_dated THEN
        RETURN format('Its range is only for %s.', meaning);
    ELSIF _snowflake.run(format('SELECT FROM %s WHERE %I OPERATOR(pg_catalog.<) %L::bigint LIMIT 1',
        key.table_id, key.name, first_dated), path) > 0
    THEN
        RETURN format('It holds %s.', meaning);
    ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RETURN format('It may hold %s. Only a READ COMMITTED transaction can tell.', meaning);
    END IF;
    RETURN NULL;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN format('It may hold %s. The caller cannot read all of its rows.', meaning);
END
$$;
COMMENT ON FUNCTION _snowflake.counter_key_doubt IS
    'internal: why a partition may hold counter keys, or NULL';

-- Reads a period's start from a partition's name, such as events_2026_03, _2026_w09 or _2026_q1. The result must not be
-- later than the true start, and ISO week 1 may start in December, so weeks are dated one week early.
CREATE FUNCTION _snowflake.time_in_name(child regclass) RETURNS timestamptz
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
AS $$
    SELECT make_date(field[1]::integer, 1, 1)::timestamptz + make_interval(
        months => coalesce(field[2]::integer - 1, 3 * (field[5]::integer - 1), 0),
        weeks => coalesce(field[4]::integer - 2, 0), days => coalesce(field[3]::integer - 1, 0))
    FROM pg_class, regexp_match(relname, '_(2[0-9]{3})'
        '(?:_([01][0-9])(?:_([0-3][0-9])(?:_[0-2][0-9])?)?|_w([0-5][0-9])|_q([1-4]))?(?:_v[0-9]+)?$')
        AS field
    WHERE oid = child
$$;
COMMENT ON FUNCTION _snowflake.time_in_name IS
    'internal: about when the period starts that a partition is named for, or NULL';

-- Checks whether a partition only seems expired because its IDs were made in a layout with a later epoch, and so decode
-- years too early. Only something outside the IDs can show that: the partition's name, or a sampled time column.
CREATE FUNCTION _snowflake.other_layout_doubt(
    key _snowflake.column, ids int8range, layout @extschema@.snowflake_layout, path text
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ends_at CONSTANT timestamptz := _snowflake.time_of(upper(ids), layout);
    best record;
BEGIN
    -- A day's slack covers a partition that was named in another time zone.
    IF _snowflake.time_in_name(key.table_id) > ends_at + interval '24 hours' THEN
        RETURN format('It is named for a later time than %s, when it ends in layout "%s". '
            'It may have been made for another layout.', ends_at, _snowflake.layout_text(layout));
    END IF;

    WITH times AS MATERIALIZED (
        SELECT attname, attnum FROM pg_attribute
        WHERE attrelid = key.table_id AND attnum > 0
            AND (_snowflake.column_of(attrelid, attname)).base_type
                = ANY ('{timestamptz,timestamp,date}'::regtype[])
    )
    SELECT attname, preset INTO best
    FROM times, _snowflake.compare_times(key, attname, layout, path)
    WHERE sampled > 0
    -- If some time column agrees with every sampled key, the layout is right. That column sorts first and has no
    -- preset. Otherwise prefer a column for which another preset fits.
    ORDER BY disagreeing = 0 DESC, preset IS NULL, attnum;
    IF best.preset IS NOT NULL THEN
        RETURN format('Its keys disagree with column %I in layout "%s", and fit layout "%s".',
            best.attname, _snowflake.layout_text(layout), best.preset);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.other_layout_doubt IS
    'internal: why a partition seems to hold IDs of another layout, or NULL';

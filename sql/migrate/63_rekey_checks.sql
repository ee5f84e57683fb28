-- What forbids re-keying, and what the caller must see to afterwards.

CREATE FUNCTION _snowflake.rekey_blockers(key _snowflake.column, linked _snowflake.column[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(_snowflake.tables_of(linked))
    UNION ALL
    SELECT 'blocker', format('%s %s', _snowflake.label(col), why)
    FROM unnest(linked) col
    JOIN pg_class c ON c.oid = col.table_id
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number),
    LATERAL (
        SELECT format('is too narrow for IDs. Call snowflake_adopt on %s first.', key.table_id)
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
    FROM _snowflake.outside_references(linked)
$$;
COMMENT ON FUNCTION _snowflake.rekey_blockers IS 'internal: why a key''s values cannot be replaced';

CREATE FUNCTION _snowflake.rekey_risks(key _snowflake.column, linked _snowflake.column[])
    RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s looks like a reference to %s, but has no foreign key and was not changed. '
        'Update it from the map table.', _snowflake.label(col), key.table_id)
    FROM _snowflake.lookalikes(key, linked) col
    UNION ALL
    SELECT format('%s may still hold old keys. Refresh it.', relation)
    FROM unnest(_snowflake.dependents(linked)) JOIN pg_class c ON c.oid = relation
    WHERE kind = 'view' AND relkind = 'm' AND relispopulated
$$;
COMMENT ON FUNCTION _snowflake.rekey_risks IS
    'internal: where old keys may be left after re-keying';

CREATE FUNCTION _snowflake.require_distinct_keys(key _snowflake.column, rows_sql text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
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
        'HAVING count(*) > 1 AND bool_or(counted) LIMIT 1', rows_sql)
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

CREATE FUNCTION _snowflake.require_all_moved(key _snowflake.column, map regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    missing bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %s AS map WHERE NOT EXISTS '
        '(SELECT FROM %s AS stored WHERE stored.%I = map.new_id)', map, key.table_id, key.name)
    INTO missing;
    IF missing > 0 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('a trigger kept rows of %s from getting their new keys', key.table_id),
            DETAIL = format('Rows without their new key: %s.', missing),
            HINT = 'Nothing was changed. Disable the table''s ENABLE ALWAYS triggers first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_all_moved IS 'internal: refuses a map that is not the truth';

-- No generator may come to the time of a new key later on. That is a concern only for rows of the
-- last moments, or with a clock that is wrong.
CREATE FUNCTION _snowflake.leave_behind(latest timestamptz, layout snowflake_layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    generated_at timestamptz;
BEGIN
    -- Up to a second for the rest of the tick, and one for servers whose clocks lag.
    PERFORM pg_sleep(least(2, extract(epoch FROM latest + interval '2s' - clock_timestamp())));
    IF layout::text = 'daily' OR _snowflake.cannot_generate(layout) IS NOT NULL THEN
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

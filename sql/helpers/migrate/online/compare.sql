-- The last check before the swap: that a copy's rows equal its table's.

CREATE FUNCTION _snowflake.catalog_stamp(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.digest(string_agg(version::text, ' ' ORDER BY version::text), 32) FROM (
        SELECT xmin FROM pg_class WHERE oid = ANY (_snowflake.parts_of(c))
        UNION ALL
        SELECT xmin FROM pg_namespace WHERE oid = c.home
        UNION ALL
        SELECT xmin FROM pg_proc WHERE oid = to_regprocedure(_snowflake.part(c, 'follow') || '()')
    ) AS versions(version)
$$;
COMMENT ON FUNCTION _snowflake.catalog_stamp IS
    'internal: a digest that shows even a change that was taken back, after which rows must be compared again';

-- Compares a table with its copy, under one snapshot because the function is STABLE. The answer is NULL if the log has
-- entries, since the two are then expected to differ.
CREATE FUNCTION _snowflake.rows_are_equal(c _snowflake.copy) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off
    SET extra_float_digits = 3 SET enable_seqscan = off SET enable_nestloop = off SET jit = off
AS $$
DECLARE
    block CONSTANT bigint := current_setting('block_size')::bigint;
    copy CONSTANT regclass := _snowflake.part(c, 'copy');
    began CONSTANT timestamptz := clock_timestamp();
    total CONSTANT bigint := (pg_relation_size(c.table_id) + pg_relation_size(copy)) / block;
    speaks_at timestamptz := began + interval '3 s';
    side record;
    page bigint;
    found_rows bigint;
    found_hash numeric;
    done bigint := 0;
    row_balance numeric := 0;
    hash_balance numeric := 0;
BEGIN
    IF _snowflake.log_entries(c, 1) > 0 THEN
        RETURN NULL;
    END IF;
    FOR side IN
        SELECT id, changes, sign,
            _snowflake.hash_sql(c, name, 's', true) AS hash, pg_relation_size(id) / block AS pages
        FROM (VALUES ('pages', c.table_id, c.changes, 1), ('copy', copy, NULL, -1)) AS sides(name, id, changes, sign)
    LOOP
        FOR page IN SELECT generate_series(0, side.pages - 1, 2048) LOOP
            EXECUTE format('SELECT count(*), sum(%s) FROM %s',
                side.hash, _snowflake.rows_in_pages_sql(side.id, side.changes, page, page + 2048))
            INTO found_rows, found_hash;
            row_balance := row_balance + side.sign * found_rows;
            hash_balance := hash_balance + side.sign * coalesce(found_hash, 0);
            done := done + least(2048, side.pages - page);
            IF clock_timestamp() > speaks_at THEN
                PERFORM _snowflake.say_share(format('comparing %s with its copy', c.table_id),
                    done, greatest(total, done), (clock_timestamp() - began) / done * greatest(total - done, 0));
                speaks_at := clock_timestamp() + interval '3 s';
            END IF;
        END LOOP;
    END LOOP;
    RETURN row_balance = 0 AND hash_balance = 0;
END
$$;
COMMENT ON FUNCTION _snowflake.rows_are_equal IS 'internal: compares the count and a checksum of all rows';

-- Raises an error for a reference that matches no key despite a valid foreign key, as after a load with triggers
-- disabled. The map marks such a value `is_stray`, and the swap would replace it by an ID that means nothing.
CREATE FUNCTION _snowflake.require_no_orphans(mv _snowflake.move, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    key CONSTANT _snowflake.column := (mv.a).key;
    col _snowflake.column;
    example text;
BEGIN
    EXECUTE format('SELECT concat(old_id) FROM %s WHERE is_stray LIMIT 1', mv.map) INTO example;
    IF example IS NULL THEN
        RETURN;
    END IF;
    FOR col IN
        SELECT * FROM unnest(mv.mapped)
        EXCEPT SELECT * FROM unnest((mv.a).family) EXCEPT SELECT * FROM _snowflake.unchecked_references(mv)
    LOOP
        example := _snowflake.peek(format('SELECT concat(old_id) FROM %1$s WHERE is_stray '
                'AND EXISTS (SELECT FROM ONLY %2$s AS s WHERE s.%3$I::%6$s %7$s old_id) '
                'AND NOT EXISTS (SELECT FROM %4$s AS s WHERE s.%5$I::%6$s %7$s old_id) LIMIT 1',
            mv.map, col.table_id, col.name, key.table_id, key.name, _snowflake.key_type_sql(key),
            _snowflake.equals_sql(key.base_type)), ARRAY[col.table_id, key.table_id], caller_path);
        IF example IS NOT NULL THEN
            RAISE foreign_key_violation USING
                MESSAGE = format('%s holds %L, which is no key of %s',
                    _snowflake.label(col), left(example, 100), key.table_id),
                DETAIL = 'Its foreign key should have prevented that, and the value would be lost in the swap.',
                HINT = 'Correct such rows, and run the plan again.';
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.require_no_orphans IS 'internal: refuses to lose a reference that matches no key';

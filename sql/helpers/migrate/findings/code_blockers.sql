-- Stored expressions and routines that would go wrong once the key gets IDs, although inserts succeed.

-- A cast would cut a string that is too long for its column. The column raises an error instead, as
-- the type's length function does when its last argument is false.
CREATE FUNCTION _snowflake.generation_sql(table_id regclass, number smallint) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT format('%s((%s)::%s, %s, false)', castfunc::regproc, expression,
            format_type(atttypid, -1), atttypmod)
        FROM pg_cast JOIN pg_proc p ON p.oid = castfunc
        WHERE (castsource, casttarget) = (atttypid, atttypid) AND pronargs = 3 AND atttypmod >= 0
    ), format('(%s)::%s', expression, format_type(atttypid, atttypmod)))
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) AS expression
    WHERE (attrelid, attnum) = (table_id, number)
$$;
COMMENT ON FUNCTION _snowflake.generation_sql IS
    'internal: an expression that gives a generated column''s value, or fails as the column would';

-- PostgreSQL computes a virtual column only when it is read, so an insert does not show that it fails.
-- Each is tried on IDs of today and of the layout's last day. If it also uses other columns, no trial
-- covers all their values, so any arithmetic that could overflow counts.
CREATE FUNCTION _snowflake.virtual_column_blockers(a _snowflake.adoption)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
DECLARE
    ends_at CONSTANT timestamptz := (_snowflake.layout_info(a.layout)).ends_at;
    ids CONSTANT bigint[] := ARRAY(
        SELECT _snowflake.min_id(at, a.layout) + low_bits
        FROM unnest(ARRAY[_snowflake.now(), ends_at - interval '24 hours']) AS at,
            unnest(ARRAY[0, _snowflake.tick_width(a.layout) - 1]) AS low_bits
        WHERE at < ends_at - interval '1 s');
    virtual record;
    failure text;
BEGIN
    FOR virtual IN
        SELECT _snowflake.label(_snowflake.column_of(v.attrelid, v.attname)) AS label,
            _snowflake.generation_sql(v.attrelid, v.attnum) AS expression,
            string_agg(format('%s::%s AS %I', CASE WHEN col.name IS NULL THEN 'NULL' ELSE 'id' END,
                format_type(used.atttypid, -1), used.attname), ', ') AS inputs,
            bool_or(col.name IS NULL) AS uses_others, v.atttypmod >= 0 AS has_limit
        FROM pg_attribute v
        JOIN pg_attrdef d ON (adrelid, adnum) = (v.attrelid, v.attnum)
        JOIN pg_depend ON (classid, objid, refobjid) = (d.tableoid, d.oid, adrelid)
        JOIN pg_attribute used ON (used.attrelid, used.attnum) = (refobjid, nullif(refobjsubid, adnum))
        -- A column that has yet to become a bigint is blocked by any generated column.
        LEFT JOIN unnest(a.linked) col ON (col.table_id, col.number, col.base_type)
            = (used.attrelid, used.attnum, 'bigint'::regtype)
        WHERE v.attrelid = ANY (_snowflake.tables_of(a.linked)) AND v.attgenerated = 'v'
        GROUP BY v.attrelid, v.attnum, v.attname, v.atttypmod HAVING count(col.name) > 0
    LOOP
        BEGIN
            EXECUTE format('SELECT count(%s) FROM (SELECT %s FROM unnest($1) AS id) AS stored',
                virtual.expression, virtual.inputs) USING ids;
            CONTINUE WHEN NOT virtual.uses_others;
            IF virtual.expression !~ '[)]::(integer|smallint|numeric[(])|int[24][(]| [*] ' THEN
                RETURN QUERY SELECT 'risk', format('%s is a virtual column of limited length. See that '
                    'it has room for a key of 19 digits.', virtual.label) WHERE virtual.has_limit;
                CONTINUE;
            END IF;
            failure := 'it may overflow, depending on its other columns';
        EXCEPTION WHEN data_exception THEN
            failure := SQLERRM;
        END;
        RETURN NEXT ('blocker'::text, format('%s is a virtual column that would make rows with new keys '
            'unreadable: %s. Change or drop it first.', virtual.label, failure));
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.virtual_column_blockers IS
    'internal: the virtual columns that could not be computed from an ID';

-- Once the column has no sequence, pg_get_serial_sequence gives NULL, and currval passes that on.
CREATE FUNCTION _snowflake.currval_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH parsed(marker) AS (
        SELECT format(':funcid %s ', 'pg_get_serial_sequence(text, text)'::regprocedure::oid)
    ), code(catalog, id, body) AS (
        SELECT 'pg_proc'::regclass, routine, body FROM _snowflake.user_routines()
        UNION ALL
        SELECT tableoid, oid, pg_get_function_sqlbody(oid) FROM pg_proc, parsed
        WHERE strpos(prosqlbody::text, marker) > 0
        UNION ALL
        SELECT tableoid, oid, pg_get_expr(adbin, adrelid) FROM pg_attrdef, parsed
        WHERE strpos(adbin::text, marker) > 0
        UNION ALL
        SELECT tableoid, oid, pg_get_ruledef(oid) FROM pg_rewrite, parsed
        WHERE ev_type <> '1' AND strpos(ev_action::text, marker) > 0
    )
    SELECT DISTINCT 'blocker', format('%s reads new keys of %s with currval(pg_get_serial_sequence(...)), '
        'which would give NULL. Use INSERT ... RETURNING or lastval() there.',
        pg_describe_object(catalog, id, 0), _snowflake.label(col))
    FROM _snowflake.own_sequences(a.family)
    JOIN pg_class c ON c.oid = (col).table_id JOIN pg_namespace n ON n.oid = relnamespace, code
    WHERE a.sets_default AND strpos(body, 'currval') > 0
        AND lower(translate(body COLLATE "C", '"', '')) ~ format('currval[[:space:](]+(pg_catalog[.])?'
            'pg_get_serial_sequence[[:space:](]+''+(%s[.])?%s''[^,]*,[[:space:]]*''+%s''',
            _snowflake.word_pattern(nspname), _snowflake.word_pattern(relname),
            _snowflake.word_pattern((col).name))
$$;
COMMENT ON FUNCTION _snowflake.currval_blockers IS
    'internal: the stored code that asks for the key''s sequence in order to read a new key';

CREATE FUNCTION _snowflake.code_blockers(a _snowflake.adoption) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.virtual_column_blockers(a)
    UNION ALL
    SELECT * FROM _snowflake.currval_blockers(a)
$$;
COMMENT ON FUNCTION _snowflake.code_blockers IS 'internal: the stored code that forbids an adoption';

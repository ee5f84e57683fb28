-- What the stored rows say of an online migration, and what the application must be ready for.

-- The copy checks each row and computes its generated columns anew. That goes as it did at first, unless
-- the expression reads the clock or calls a function that may have been replaced since.
CREATE FUNCTION _snowflake.outdated_rows(c _snowflake.copy, caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
    WITH rules(tree, is_broken, note) AS MATERIALIZED (
        SELECT conbin::text, format('NOT (%s)', pg_get_expr(conbin, conrelid)),
            format('no longer pass the check %I, so they cannot be copied. Correct them, or add the check again '
                'as NOT VALID.', conname)
        FROM _snowflake.checks_of(c.table_id) JOIN pg_constraint con ON con.oid = id
        WHERE contype = 'c' AND NOT is_for_swap
        UNION ALL
        SELECT adbin::text,
            format('NOT record_image_eq(ROW(%I), ROW(%s))', attname, _snowflake.generation_sql(attrelid, attnum)),
            format('hold a value in the generated column %I that its expression no longer gives, and a copy would '
                'compute it anew. Update them, use DROP EXPRESSION, or use snowflake_adopt.', attname)
        FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = c.table_id AND attgenerated = 's'
    )
    SELECT 'blocker', format('Rows of %s %s', c.table_id, note)
    FROM rules WHERE CASE WHEN tree ~ 'SQLVALUEFUNCTION' OR EXISTS (
        SELECT FROM regexp_matches(tree, 'funcid ([0-9]+) ', 'g') AS found JOIN pg_proc p ON p.oid = found[1]::oid
        WHERE provolatile <> 'i' OR pronamespace <> 'pg_catalog'::regnamespace
    ) THEN _snowflake.peek(format('SELECT EXISTS (SELECT FROM ONLY %s WHERE %s)', c.table_id, is_broken),
        '{}', caller_path, calls_user_code => true)::boolean END
$$;
COMMENT ON FUNCTION _snowflake.outdated_rows IS 'internal: the stored rows that a copy would refuse or change';

CREATE FUNCTION _snowflake.move_findings(mv _snowflake.move, caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.key_findings(mv.a, caller_path) WHERE (mv.r).is_key
    UNION ALL
    SELECT * FROM _snowflake.digit_blockers((mv.a).narrow, caller_path) WHERE NOT (mv.r).is_key
    UNION ALL
    SELECT * FROM _snowflake.code_blockers(mv.a)
$$;
COMMENT ON FUNCTION _snowflake.move_findings IS 'internal: what the stored keys and the stored code say of a move';

-- A later row that cannot be dated stops the backfill, which loses nothing and can be resumed.
CREATE FUNCTION _snowflake.row_findings(m _snowflake.migration, caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.* FROM unnest(m.moves) mv, _snowflake.move_findings(mv, caller_path) f
    UNION ALL
    SELECT f.* FROM unnest(m.copies) c, LATERAL (
        SELECT * FROM _snowflake.outdated_rows(c, caller_path)
        WHERE c.holds_rows AND m.name IS NULL AND _snowflake.may_read(c.table_id)) f
    UNION ALL
    SELECT 'blocker', note || ' Correct the times of such rows, or pass another time_column or layout.'
    FROM unnest(m.moves) mv, LATERAL (
        SELECT _snowflake.undatable_row(mv, _snowflake.times_sql(mv, (r).table_id::text) || ' LIMIT 100000')
        FROM _snowflake.load_indexes((r).table_id, caller_path)
        WHERE (r).is_mapped AND m.name IS NULL AND _snowflake.may_read((r).table_id)
        OFFSET 0
    ) AS sample(note)
    WHERE note IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.row_findings IS
    'internal: the findings of an online migration that take more than a look at the catalog';

-- A subscriber stops at a change to a table that it lacks, but skips one to a table that it has not subscribed to.
CREATE FUNCTION _snowflake.stand_in_sql(m _snowflake.migration) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(format('CREATE TABLE IF NOT EXISTS %s (%s text);', part, array_to_string(columns, ' text, ')), ' ')
    FROM (
        SELECT _snowflake.part(c, 'copy'), ARRAY(SELECT quote_ident(name) FROM _snowflake.copy_columns(c))
        FROM unnest(m.copies) c
        UNION ALL
        SELECT _snowflake.part(c, 'log'), '{place,sign}' || ARRAY(SELECT log_name FROM _snowflake.logged_columns(c))
        FROM unnest(m.copies) c WHERE holds_rows
        UNION ALL
        SELECT map, '{old_id,new_id,is_stray}' FROM unnest(m.moves) WHERE map IS NOT NULL
    ) AS parts(part, columns)
$$;
COMMENT ON FUNCTION _snowflake.stand_in_sql IS 'internal: empty tables with the names and columns of ours';

CREATE FUNCTION _snowflake.stored_oid_risks(tables regclass[], caller_path text) RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s.%I holds the OID of a table that is replaced, and would name no table afterwards. Keep the '
        'names as text meanwhile.', attrelid::regclass, attname)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE CASE WHEN atttypid = 'regclass'::regtype AND relkind = 'r' AND relpersistence <> 't'
        AND _snowflake.may_read(attrelid)
    THEN _snowflake.peek(format('SELECT EXISTS (SELECT FROM ONLY %s WHERE %I::oid = ANY (%L))',
        attrelid::regclass, attname, tables::oid[]), ARRAY[attrelid::regclass], caller_path)::boolean END
$$;
COMMENT ON FUNCTION _snowflake.stored_oid_risks IS 'internal: the regclass columns that name any of the tables';

CREATE FUNCTION _snowflake.online_risks(m _snowflake.migration, caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH replaced AS MATERIALIZED (
        SELECT ARRAY(SELECT table_id FROM unnest(m.copies)) AS tables
    ), dependents AS MATERIALIZED (
        SELECT d.* FROM replaced, unnest(_snowflake.table_dependents(tables)) d
    )
    SELECT 'risk', note FROM (
        SELECT 'Prepared statements keep their old types. Turn them off in the driver meanwhile, or recycle the '
            'application''s connections after the swap.'
        WHERE m.copies <> '{}'
        UNION ALL
        SELECT format('At the swap, the application must take the key and its references for bigints, and leave '
            'new keys to the database: %s. It can look up old %s in %s.%I, which is null in later rows.',
            (SELECT string_agg(_snowflake.label(col), ', ') FROM _snowflake.topmost(mapped) col),
            CASE (a).key.base_type WHEN 'uuid'::regtype THEN 'uuids' ELSE 'keys' END,
            (r).table_id, _snowflake.suffixed((r).column_name, _snowflake.kept_suffix((a).key)))
        FROM unnest(m.moves) WHERE (r).is_mapped
        UNION ALL
        SELECT format('%s keeps its old values in %I, because no foreign key checks all its rows. A value that is '
            'no key gets an ID that refers to no row.', _snowflake.label(col), kept)
        FROM unnest(m.copies) c, unnest(c.changes) WHERE kept IS NOT NULL AND NOT is_key
            AND (SELECT attinhcount = 0 FROM pg_attribute WHERE (attrelid, attnum) = (c.table_id, (col).number))
        UNION ALL
        SELECT format('%s loses its default, which gives an old key.', _snowflake.label(col))
        FROM unnest(m.copies) c CROSS JOIN unnest(c.changes)
        JOIN pg_attrdef ON (adrelid, adnum) = (c.table_id, (col).number)
        WHERE map IS NOT NULL AND NOT is_key AND c.depth = 0
        UNION ALL
        SELECT format('%s is computed anew, and its stored rows are discarded. It cannot be read from the swap '
            'until the phase finish has filled it.', relation)
        FROM dependents JOIN pg_class c ON c.oid = relation WHERE kind = 'view' AND relkind = 'm' AND relispopulated
        UNION ALL
        SELECT DISTINCT format('What role %s has granted on %s is granted again by its owner, since the caller '
            'cannot act as that role.', grantor, relation)
        FROM (
            SELECT unnest(tables) FROM replaced UNION SELECT relation FROM dependents WHERE kind = 'view'
        ) AS r(relation), _snowflake.grants(relation)
        WHERE grantor IS NOT NULL AND NOT as_grantor
        UNION ALL
        SELECT format('Subscribers of publication %I cannot follow the swap of %s. Drop their subscriptions first, '
            'and copy the tables afresh afterwards.', publication, _snowflake.some_names(array_agg(table_id)))
        FROM unnest(m.moves), _snowflake.published(_snowflake.tables_of(mapped)) WHERE (r).is_mapped GROUP BY publication
        UNION ALL
        SELECT 'A publication takes in new tables, and its subscribers stop at one that they lack. So first run '
            'this on each subscriber: ' || _snowflake.stand_in_sql(m)
        WHERE m.copies <> '{}' AND EXISTS (
            SELECT FROM pg_publication WHERE puballtables
            UNION ALL
            SELECT FROM pg_depend WHERE classid = to_regclass('pg_publication_namespace')
                AND refobjid IN (SELECT home FROM unnest(m.copies)))
        UNION ALL
        SELECT _snowflake.stored_oid_risks(tables, caller_path) FROM replaced WHERE tables <> '{}'
        UNION ALL
        SELECT format('The statement_timeout of %s would end the long steps. Set it to 0 in this connection.',
            current_setting('statement_timeout'))
        WHERE current_setting('statement_timeout') <> '0' AND m.copies <> '{}'
    ) AS risks(note)
    UNION ALL
    SELECT f.* FROM unnest(m.moves) mv, _snowflake.adoption_risks(mv.a, caller_path) f
    -- The columns that the plan widens anyway are no longer at risk.
    WHERE (r).is_key AND NOT EXISTS (
        SELECT FROM unnest(m.moves) other WHERE NOT (other.r).is_key
            AND starts_with(f.note, _snowflake.label((other.a).key) || ' looks like a reference'))
$$;
COMMENT ON FUNCTION _snowflake.online_risks IS 'internal: all that may break after an online migration';

CREATE FUNCTION _snowflake.online_findings(m _snowflake.migration, caller_path text) RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT _snowflake.online_blockers(m)
        UNION SELECT _snowflake.row_findings(m, caller_path)
        UNION SELECT _snowflake.online_risks(m, caller_path))
$$;
COMMENT ON FUNCTION _snowflake.online_findings IS 'internal: all findings of an online migration';

-- The findings of an online migration that come from the stored rows, and the risks that the application must expect.

-- Finds stored rows that would fail a check, or get a different generated value, when inserted into the copy. That can
-- happen only if the expression reads the clock, or calls a function that is not immutable or not built in. So the
-- table is scanned only for such expressions.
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
$$;
COMMENT ON FUNCTION _snowflake.move_findings IS 'internal: what the stored keys say of a move';

-- Only the first 100,000 rows are checked for a usable time. A later row without one stops the backfill with an error,
-- which loses no work: the user corrects the row and resumes.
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

-- A subscriber stops with an error at a change to a table that it lacks. If the table exists but is not part of the
-- subscription, the change is skipped. So empty tables with the names of our copies, logs and maps keep it running.
CREATE FUNCTION _snowflake.subscriber_sql(m _snowflake.migration) RETURNS text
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
COMMENT ON FUNCTION _snowflake.subscriber_sql IS 'internal: empty tables with the names and columns of ours';

CREATE FUNCTION _snowflake.stored_oid_hazards(tables regclass[], caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (_snowflake.hazard(label, label || ' holds the OID of a table that is replaced, and would name no table '
        'afterwards. Keep the names as text meanwhile.')).*
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid, format('%s.%I', attrelid::regclass, attname) AS label
    WHERE CASE WHEN atttypid = 'regclass'::regtype AND relkind = 'r' AND relpersistence <> 't'
        AND NOT _snowflake.is_migration_table(relname) AND _snowflake.may_read(attrelid)
    THEN _snowflake.peek(format('SELECT EXISTS (SELECT FROM ONLY %s WHERE %I::oid = ANY (%L))',
        attrelid::regclass, attname, tables::oid[]), ARRAY[attrelid::regclass], caller_path)::boolean END
$$;
COMMENT ON FUNCTION _snowflake.stored_oid_hazards IS 'internal: the regclass columns that name any of the tables';

CREATE FUNCTION _snowflake.online_foresight(m _snowflake.migration, caller_path text) RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.foresight(ARRAY(SELECT a FROM unnest(m.moves) WHERE (r).is_key), ARRAY(
        SELECT (col, is_key, is_mapped, kept)::_snowflake.shift
        FROM (SELECT col, is_key, is_mapped FROM unnest(_snowflake.shifts_of(ARRAY(SELECT a FROM unnest(m.moves))))) AS shifts
        LEFT JOIN (SELECT col, kept FROM unnest(m.copies) c, unnest(c.changes)) AS changes USING (col)), caller_path)
    WHERE m.moves <> '{}'
    UNION ALL
    SELECT * FROM _snowflake.stored_oid_hazards(ARRAY(SELECT table_id FROM unnest(m.copies)), caller_path)
    WHERE m.copies <> '{}'
$$;
COMMENT ON FUNCTION _snowflake.online_foresight IS 'internal: what would fail or go wrong at the swap, or after it';

CREATE FUNCTION _snowflake.online_risks(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'risk', 'Prepared statements keep their old types. Turn them off in the driver meanwhile, or recycle the '
        'application''s connections after the swap.'
    WHERE m.copies <> '{}'
    UNION ALL
    SELECT f.* FROM unnest(m.moves), _snowflake.shared_risk(format('From the swap on, the application must use the new '
        'bigints in %%s and in all references, and leave new keys to the database. It can look up old keys in a last '
        'column, whose name ends in %s.', _snowflake.kept_suffix((a).key)), _snowflake.label((a).key)) f
    WHERE (r).is_mapped
    UNION ALL
    SELECT f.* FROM unnest(m.copies) c, unnest(c.changes), _snowflake.shared_risk('No foreign key checks all rows of %s. '
        'A value that is no key gets an ID that refers to no row, so the old values stay in a last column.',
        _snowflake.label(col)) f
    WHERE kept IS NOT NULL AND NOT is_key
        AND (SELECT attinhcount = 0 FROM pg_attribute WHERE (attrelid, attnum) = (c.table_id, (col).number))
    UNION ALL
    SELECT (_snowflake.hazard('default of ' || _snowflake.label(col), format('%s loses its default, which gives an old key. '
        'Drop it first, and set a new one afterwards.', _snowflake.label(col)))).*
    FROM unnest(m.copies) c CROSS JOIN unnest(c.changes) JOIN pg_attrdef ON (adrelid, adnum) = (c.table_id, (col).number)
    WHERE map IS NOT NULL AND NOT is_key AND c.depth = 0
    UNION ALL
    SELECT f.* FROM (SELECT ARRAY(SELECT table_id FROM unnest(m.copies))) AS replaced(tables),
        _snowflake.remade_view_risks(_snowflake.table_dependents(tables), tables,
            ' It cannot be read from the swap until the phase finish has filled it.') f
    UNION ALL
    SELECT 'risk', format('Subscribers of publication %I cannot follow the swap of %s. Drop their subscriptions first, '
        'and copy the tables afresh afterwards.', publication, _snowflake.some_names(array_agg(table_id)))
    FROM _snowflake.published(ARRAY(SELECT table_id FROM unnest(m.moves) mv, unnest(mv.mapped))) GROUP BY publication
    UNION ALL
    SELECT 'risk', 'A publication takes in new tables, and its subscribers stop at one that they lack. So first run '
        'this on each subscriber: ' || _snowflake.subscriber_sql(m)
    WHERE m.copies <> '{}' AND EXISTS (
        SELECT FROM pg_publication WHERE puballtables
        UNION ALL
        SELECT FROM pg_depend WHERE classid = to_regclass('pg_publication_namespace')
            AND refobjid IN (SELECT home FROM unnest(m.copies)))
    UNION ALL
    SELECT 'risk', format('The statement_timeout of %s would end the long steps. Set it to 0 in this connection.',
        current_setting('statement_timeout'))
    WHERE current_setting('statement_timeout') <> '0' AND m.copies <> '{}'
$$;
COMMENT ON FUNCTION _snowflake.online_risks IS 'internal: what is peculiar to a migration by copy';

CREATE FUNCTION _snowflake.online_findings(m _snowflake.migration, caller_path text) RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT _snowflake.online_blockers(m)
        UNION ALL SELECT _snowflake.row_findings(m, caller_path)
        UNION ALL SELECT _snowflake.online_foresight(m, caller_path)
        UNION ALL SELECT _snowflake.online_risks(m))
$$;
COMMENT ON FUNCTION _snowflake.online_findings IS 'internal: all findings of an online migration';

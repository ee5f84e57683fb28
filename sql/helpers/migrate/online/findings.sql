-- What forbids an online migration, and what the application must be ready for.

CREATE FUNCTION _snowflake.published(tables regclass[]) RETURNS TABLE (table_id regclass, publication name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT table_id, pubname
    FROM pg_publication, _snowflake.with_children(ARRAY(SELECT relid::regclass FROM pg_get_publication_tables(pubname::text)))
    WHERE table_id = ANY (tables)
$$;
COMMENT ON FUNCTION _snowflake.published IS 'internal: those of the tables whose rows a publication sends';

CREATE FUNCTION _snowflake.table_blockers(c _snowflake.copy) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT kind, format('%s %s', c.table_id, why)
    FROM pg_class t, LATERAL (
        SELECT 'blocker', 'is a temporary table. Use snowflake_adopt.' WHERE relpersistence = 't'
        UNION ALL
        SELECT 'blocker', format('is of type %s. Make it a plain table with NOT OF first.', reloftype::regtype)
        WHERE reloftype <> 0
        UNION ALL
        SELECT 'blocker', 'gets rows from a subscription, which would not follow it to its copy. Use '
            'snowflake_adopt, or take the table out of the subscription first.'
        WHERE EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = t.oid)
        UNION ALL
        SELECT 'blocker', 'is being detached. Complete that with DETACH PARTITION ... FINALIZE.'
        FROM pg_inherits WHERE inhrelid = t.oid AND inhdetachpending
        UNION ALL
        SELECT 'blocker', format('has the invalid index %s. Drop that, or complete it.', indexrelid::regclass)
        FROM pg_index WHERE indrelid = t.oid AND NOT indisvalid AND c.holds_rows
        UNION ALL
        SELECT 'denied', format('is listed in publication %I, to which only role %s may add its copy. Call as a '
            'role that has the rights of both owners, or use ALTER PUBLICATION ... OWNER TO.', pubname, pubowner::regrole)
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
        WHERE prrelid = t.oid AND NOT pg_has_role(pubowner, 'USAGE')
        UNION ALL
        SELECT 'denied', format('has the statistics object %I of role %s. Call this as a role that has the rights '
            'of every owner.', stxname, stxowner::regrole)
        FROM pg_statistic_ext WHERE stxrelid = t.oid AND NOT pg_has_role(stxowner, 'USAGE')
        UNION ALL
        SELECT 'denied', format('uses tablespace %I, in which the caller may not create. Grant it CREATE there.', spcname)
        FROM pg_tablespace s WHERE NOT has_tablespace_privilege(s.oid, 'CREATE') AND s.oid IN (
            SELECT t.reltablespace
            UNION ALL
            SELECT reltablespace FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = t.oid)
        UNION ALL
        SELECT 'blocker', format('has an identity whose sequence %s is used by %s. Drop that first, and make it '
            'again afterwards.', seqrelid::regclass, pg_describe_object(use.classid, use.objid, 0))
        FROM pg_depend own JOIN pg_sequence ON seqrelid = own.objid
        JOIN pg_depend use ON (use.refclassid, use.refobjid, use.deptype) = (own.classid, own.objid, 'n')
        WHERE (own.refclassid, own.refobjid, own.classid, own.deptype) = (t.tableoid, t.oid, t.tableoid, 'i')
        UNION ALL
        SELECT 'blocker', format('has an expression for column %I that uses operator %s in NULLIF, IS DISTINCT '
            'FROM or CASE, and might compare differently in the copy. Write that comparison with = or <>.', attname, hidden)
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum),
            _snowflake.hidden_operator(adbin::text, pg_get_expr(adbin, adrelid)) AS hidden
        WHERE adrelid = t.oid AND hidden IS NOT NULL
    ) AS reasons(kind, why)
    WHERE t.oid = c.table_id
$$;
COMMENT ON FUNCTION _snowflake.table_blockers IS 'internal: why a table cannot be replaced by a copy';

CREATE FUNCTION _snowflake.change_blockers(c _snowflake.copy) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('%s %s', _snowflake.label(col), why)
    FROM unnest(c.changes) JOIN pg_attribute ON (attrelid, attnum) = (c.table_id, (col).number), LATERAL (
        SELECT 'is a generated column. Make it a plain one, or use snowflake_adopt.' WHERE attgenerated <> ''
        UNION ALL
        SELECT format('is used by the generated column %I. Drop that first, and add it again afterwards.', made.attname)
        FROM pg_attrdef d JOIN pg_attribute made ON (made.attrelid, made.attnum) = (adrelid, adnum)
        WHERE adrelid = c.table_id AND adnum <> (col).number AND EXISTS (
            SELECT FROM pg_depend WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, adrelid, (col).number)
                -- PostgreSQL 14 records the column as the dependent, and later ones its expression.
                AND (classid, objid, objsubid) IN ((d.tableoid, d.oid, 0), (refclassid, adrelid, adnum)))
        UNION ALL
        SELECT format('needs the name %I for its old values. Rename the column that has it.', kept)
        WHERE (_snowflake.column_of(c.table_id, kept)).number IS NOT NULL
        UNION ALL
        SELECT 'is in the partition key, so its rows would change partition. Use snowflake_rekey.'
        FROM pg_depend WHERE (classid, objid, objsubid, refobjid, deptype)
            = ('pg_class'::regclass, c.table_id, (col).number, c.table_id, 'i') AND (col).base_type = 'bigint'::regtype
    ) AS reasons(why)
$$;
COMMENT ON FUNCTION _snowflake.change_blockers IS 'internal: why columns cannot change in a copy';

CREATE FUNCTION _snowflake.routine_blockers(routine_id oid) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT kind, format('%s depends on a table that is replaced, and cannot be made again: %s',
        pg_describe_object(p.tableoid, p.oid, 0), why)
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang, LATERAL (
        SELECT 'blocker', format('it is part of %s. Drop that first.', pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e')
        UNION ALL
        SELECT 'denied', format('it belongs to role %s. Call as a role that may act as that one, and may create '
            'in schema %s and in language %I.', proowner::regrole, pronamespace::regnamespace, lanname)
        WHERE NOT (pg_has_role(proowner, 'USAGE') AND _snowflake.can_become(current_user, proowner)
                AND has_schema_privilege(proowner, pronamespace, 'CREATE') AND lanpltrusted)
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT 'blocker', format('it uses operator %s in NULLIF, IS DISTINCT FROM, CASE or USING. Write that '
            'comparison with = or <>.', hidden)
        FROM _snowflake.hidden_operator(prosqlbody::text, pg_get_function_sqlbody(p.oid)) AS hidden
        WHERE hidden IS NOT NULL
    ) AS reasons(kind, why)
    WHERE p.oid = routine_id
$$;
COMMENT ON FUNCTION _snowflake.routine_blockers IS 'internal: why the caller cannot make a routine again';

-- A swap locks each table and its copy, and every object that it drops. The lock table holds somewhat
-- more than the settings promise, but other connections need their share too.
CREATE FUNCTION _snowflake.lock_blockers(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('The swap of %s needs about %s locks, and this server has room for %s. Set '
        'max_locks_per_transaction to at least %s and restart it, or move fewer tables at a time.',
        _snowflake.some_names(roots), needed, room, ceil(1.2 * needed * each / room))
    FROM (
        SELECT array_agg(root) AS roots, sum(4 + (
            SELECT count(DISTINCT objid) FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, table_id)
        ) + (
            SELECT 2 * count(*) FROM pg_index WHERE indrelid = table_id
        )) AS needed
        FROM unnest(m.copies) JOIN _snowflake.swap_turns(m) USING (root) GROUP BY turn
    ) AS turns, CAST(current_setting('max_locks_per_transaction') AS integer) AS each, LATERAL (
        SELECT each * sum(setting::integer) FROM pg_settings WHERE name IN ('max_connections',
            'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders', 'autovacuum_max_workers')
    ) AS server(room)
    WHERE needed > room
$$;
COMMENT ON FUNCTION _snowflake.lock_blockers IS 'internal: the swaps that would run out of locks';

CREATE FUNCTION _snowflake.online_blockers(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH replaced AS MATERIALIZED (
        SELECT _snowflake.replacement(m.copies) AS a, ARRAY(SELECT table_id FROM unnest(m.copies)) AS tables,
            ARRAY(SELECT table_id FROM unnest(m.moves) mv, unnest((mv.a).family)) AS keyed
    )
    SELECT b.* FROM replaced, LATERAL (
        SELECT * FROM _snowflake.remake_blockers(a)
        UNION ALL SELECT * FROM _snowflake.not_owned(keyed)
        UNION ALL SELECT * FROM _snowflake.distributed(keyed)
        UNION ALL SELECT * FROM _snowflake.storage_blockers(tables, walks_pages => true)
        UNION ALL SELECT * FROM _snowflake.other_migrations(tables || keyed, m.name)
        UNION ALL SELECT v.* FROM unnest(tables) AS id, _snowflake.view_blockers(id) v
        UNION ALL SELECT r.* FROM unnest((a).dependents) d, _snowflake.routine_blockers(d.object_id) r
            WHERE d.kind = 'routine'
        UNION ALL
        SELECT 'blocker', format('%s depends on a table that is replaced by a copy, or on its row type. Drop it '
            'first and make it again afterwards, or use snowflake_adopt.', pg_describe_object(catalog, object_id, sub_id))
        FROM unnest((a).dependents) WHERE kind = 'blocker'
        UNION ALL
        SELECT 'denied', format('%s has row security that binds the caller, and would hide rows from the copy and '
            'from the checks. Call as a role with BYPASSRLS, or use snowflake_adopt.', oid::regclass)
        FROM pg_class WHERE oid = ANY (tables || (a).rechecked) AND pg_has_role(relowner, 'USAGE')
            AND row_security_active(oid)
        UNION ALL
        SELECT 'denied', format('%s references %s, on which the caller has no REFERENCES right. Grant it that.',
            conrelid::regclass, confrelid::regclass)
        FROM pg_constraint, unnest(confkey) AS number
        WHERE oid = ANY ((a).foreign_keys) AND NOT has_column_privilege(confrelid, number, 'REFERENCES')
    ) b
    UNION SELECT b.* FROM unnest(m.copies) c, _snowflake.table_blockers(c) b
    UNION SELECT b.* FROM unnest(m.copies) c, _snowflake.change_blockers(c) b
    UNION SELECT b.* FROM unnest(m.moves), _snowflake.key_blockers(a) b WHERE (r).is_key
    UNION SELECT b.* FROM unnest(m.moves), _snowflake.type_blockers(a) b
    UNION SELECT * FROM _snowflake.lock_blockers(m)
    UNION
    SELECT 'blocker', format('%s is only widened, so it would keep its old numbers while keys get new ones. Give '
        'it a foreign key instead, which may be NOT VALID, or widen it in a plan of its own.', _snowflake.label((a).key))
    FROM unnest(m.moves) WHERE NOT (r).is_key AND EXISTS (
        SELECT FROM unnest(m.moves) WHERE (r).is_mapped AND (a).key.base_type <> 'uuid'::regtype)
    UNION
    -- A subscriber's uuid column refuses a bigint. Any other would take it, and keep the old keys beside it.
    SELECT 'blocker', format('%s is in publication %I, whose subscribers would keep the old keys. Take it out, and '
        'have them copy it afresh afterwards.', table_id, publication)
    FROM unnest(m.moves), _snowflake.published(_snowflake.tables_of(mapped))
    WHERE (r).is_mapped AND (a).key.base_type <> 'uuid'::regtype
$$;
COMMENT ON FUNCTION _snowflake.online_blockers IS
    'internal: the blockers of an online migration that the catalog alone shows';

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
        FROM (SELECT unnest(tables) FROM replaced UNION SELECT relation FROM dependents WHERE kind = 'view') AS r(relation),
            _snowflake.grants(relation)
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

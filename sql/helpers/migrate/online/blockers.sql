-- The blockers of an online migration that can be found in the catalog alone.

CREATE FUNCTION _snowflake.published(tables regclass[]) RETURNS TABLE (table_id regclass, publication name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT table_id, pubname
    FROM pg_publication,
        _snowflake.with_children(ARRAY(SELECT relid::regclass FROM pg_get_publication_tables(pubname::text)))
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
            'FROM or CASE, and might compare differently in the copy. Write that comparison with = or <>.',
            attname, hidden)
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
            SELECT FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, adrelid, (col).number)
                -- For a generated column, pg_depend lists the column in PostgreSQL 14, and its pg_attrdef row later.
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

-- Estimates whether a swap fits in PostgreSQL's lock table: it locks each table, its copy and all that it drops. The
-- lock table holds at least 1.6 times what the settings promise. We assume 1.4, to leave room for other connections.
CREATE FUNCTION _snowflake.lock_blockers(m _snowflake.migration) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('The swap of %s needs about %s locks, and this server has room for %s. Set '
        'max_locks_per_transaction to at least %s and restart it, or move fewer tables at a time.',
        _snowflake.some_names(roots), needed, room, ceil(1.2 * needed * each / room))
    FROM (
        SELECT array_agg(root) AS roots, sum(4 + (
            SELECT count(DISTINCT objid) FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, table_id)
                AND NOT EXISTS (SELECT FROM pg_trigger WHERE oid = objid AND starts_with(tgname, '!snowflake_'))
        ) + (
            SELECT 2 * count(*) FROM pg_index WHERE indrelid = table_id
        )) AS needed
        FROM unnest(m.copies) JOIN _snowflake.swap_turns(m) USING (root) GROUP BY turn
    ) AS turns, CAST(current_setting('max_locks_per_transaction') AS integer) AS each, LATERAL (
        SELECT floor(1.4 * each * sum(setting::integer)) FROM pg_settings WHERE name IN ('max_connections',
            'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders', 'autovacuum_max_workers')
    ) AS server(room)
    WHERE needed > room
$$;
COMMENT ON FUNCTION _snowflake.lock_blockers IS 'internal: the swaps that would run out of locks';

-- If only one partition has a foreign key to the migrated key, only that partition's column gets new values. That would
-- break another foreign key which starts or ends at the same column of the partitioned table.
CREATE FUNCTION _snowflake.partition_blockers(mapped _snowflake.column[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (SELECT table_id::oid, number FROM unnest(mapped))
    SELECT DISTINCT 'blocker', format('Only one side of foreign key %I of %s would get new values, since a partition '
        'refers to the key by itself. Declare that reference on the partitioned table, or drop one of the two.',
        parent.conname, parent.conrelid::regclass)
    FROM pg_constraint con JOIN pg_constraint parent ON parent.oid = con.conparentid,
        unnest(con.conkey, con.confkey) AS pair(own, referenced)
    WHERE con.contype = 'f'
        AND ((con.conrelid, own) IN (TABLE changed)) <> ((con.confrelid, referenced) IN (TABLE changed))
$$;
COMMENT ON FUNCTION _snowflake.partition_blockers IS 'internal: the foreign keys that new values would tear apart';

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
        UNION ALL SELECT * FROM _snowflake.storage_blockers(
            ARRAY(SELECT table_id FROM _snowflake.hypertables() WHERE table_id = ANY ((a).rechecked)), walks_pages => true)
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
    UNION SELECT * FROM _snowflake.partition_blockers(ARRAY(SELECT unnest(mapped) FROM unnest(m.moves)))
    UNION SELECT * FROM _snowflake.lock_blockers(m)
    UNION
    SELECT 'blocker', format('%s is only widened, so it would keep its old numbers while keys get new ones. Give '
        'it a foreign key instead, which may be NOT VALID, or widen it in a plan of its own.', _snowflake.label((a).key))
    FROM unnest(m.moves) WHERE NOT (r).is_key AND EXISTS (
        SELECT FROM unnest(m.moves) WHERE (r).is_mapped AND (a).key.base_type <> 'uuid'::regtype)
    UNION
    -- A subscriber with a uuid column rejects the new bigint keys with an error. With any other type it would silently
    -- accept them, and end up with a mix of old and new keys.
    SELECT 'blocker', format('%s is in publication %I, whose subscribers would keep the old keys. Take it out, and '
        'have them copy it afresh afterwards.', table_id, publication)
    FROM unnest(m.moves), _snowflake.published(_snowflake.tables_of(mapped))
    WHERE (r).is_mapped AND (a).key.base_type <> 'uuid'::regtype
$$;
COMMENT ON FUNCTION _snowflake.online_blockers IS
    'internal: the blockers of an online migration that the catalog alone shows';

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
        SELECT 'blocker', 'is a temporary table. Use snowflake_adopt.' WHERE relpersistence = 't'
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
    SELECT * FROM _snowflake.storage_blockers(_snowflake.tables_of((m.a).narrow), walks_pages => true)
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
        USING m.table_id, (m.a).layout, (_snowflake.layout_info((m.a).layout)).starts_at;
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
            AND _snowflake.hidden_operator(conbin::text, pg_get_expr(conbin, conrelid)) IS NULL
    LOOP
        IF _snowflake.peek(format('SELECT EXISTS (SELECT FROM ONLY %s WHERE NOT (%s))',
            unproven.table_id, unproven.rule), '{}', caller_path, calls_user_code => true)::boolean
        THEN
            RETURN NEXT ('blocker'::text, format('Rows of %s break the NOT VALID constraint %I, so '
                'the backfill cannot update them. Correct them, or drop it for the time of the '
                'migration.', unproven.table_id, unproven.conname));
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.broken_checks IS 'internal: the checks that stored rows break';

-- No operator can take the place of one in pg_catalog whose types match exactly.
CREATE FUNCTION _snowflake.index_path_blockers(a _snowflake.adoption, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'blocker', format('Index %s compares with IS DISTINCT FROM, NULLIF or CASE, and an operator '
        'in %s could take that over. Take that off the search_path for the migration.',
        id::regclass, left_out)
    FROM unnest(a.indexes) AS id, _snowflake.index_parts(id),
        _snowflake.qualified(body || predicate) AS definition,
        _snowflake.safe_path(caller_path, definition, NULL)
    WHERE left_out IS NOT NULL AND EXISTS (
        SELECT FROM pg_index, regexp_matches(concat(indexprs, indpred), ':opno ([0-9]+) ', 'g') AS found
        JOIN pg_operator o ON o.oid = found[1]::oid JOIN pg_type t ON t.oid = oprleft
        WHERE indexrelid = id AND oprname = '=' AND typtype = 'p')
$$;
COMMENT ON FUNCTION _snowflake.index_path_blockers IS
    'internal: the indexes that the client cannot safely build under its search_path';

CREATE FUNCTION _snowflake.online_data_findings(m _snowflake.migration, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.key_findings(m.a, caller_path)
    UNION ALL
    SELECT * FROM _snowflake.code_blockers(m.a)
    UNION ALL
    SELECT * FROM _snowflake.index_path_blockers(m.a, caller_path)
    UNION ALL
    SELECT * FROM _snowflake.time_blockers(m, caller_path) WHERE m.stored IS NULL
    UNION ALL
    SELECT * FROM _snowflake.broken_checks(_snowflake.tables_of((m.a).narrow), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.online_data_findings IS
    'internal: the findings of an online migration that take more than a look at the catalog';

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

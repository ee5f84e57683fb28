-- What forbids a re-keying: the blockers that the catalog shows, and the trials that look for blockers in the rows.

CREATE FUNCTION _snowflake.rekey_blockers(r _snowflake.rekeying) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM _snowflake.not_owned(_snowflake.tables_of(r.linked))
    UNION ALL
    SELECT * FROM _snowflake.distributed(r.relations)
    UNION ALL
    SELECT * FROM _snowflake.storage_blockers(_snowflake.tables_of(r.linked), walks_pages => true)
    UNION ALL
    SELECT * FROM _snowflake.overload_blockers(r.relations, '{}')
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
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number),
    LATERAL (
        SELECT format('is too narrow for IDs. Call snowflake_adopt on %s first.', (r.key).table_id)
        WHERE col.base_type <> 'bigint'::regtype
        UNION ALL
        SELECT 'is GENERATED ALWAYS, and cannot be updated. Adopt it, or make it a plain column.'
        WHERE attidentity = 'a' OR attgenerated <> ''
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
    -- Each row's target omits `members`, or the row of each partition would carry a list of all partitions.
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

-- These trials find rows that would no longer match through a foreign key. The foreign keys are dropped while the keys
-- change, so PostgreSQL does not notice. It would not notice afterwards either if the foreign key is NOT VALID.
CREATE FUNCTION _snowflake.foreign_key_trials(r _snowflake.rekeying) RETURNS SETOF _snowflake.rekey_trial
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
        -- The referenced table is either a member of a target, or a partitioned table that has a target as a partition.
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
COMMENT ON FUNCTION _snowflake.foreign_key_trials IS 'internal: trials for joins that would be lost';

-- Builds trials for rows that would break a check, a generated column or a partition bound. The update itself tests
-- every check, even a NOT VALID one, but does not compute virtual columns, so the procedure needs these trials too.
CREATE FUNCTION _snowflake.check_trials(r _snowflake.rekeying) RETURNS SETOF _snowflake.rekey_trial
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
        -- Skip a check whose printed text may mean something else (see hidden_operator). The update itself tests it.
        AND _snowflake.hidden_operator(conbin::text, pg_get_expr(conbin, conrelid)) IS NULL
        AND (to_jsonb(c) ->> 'conenforced') IS DISTINCT FROM 'false'
        AND (NOT convalidated OR (t).moves AND member <> (t).table_id OR EXISTS (
            SELECT FROM unnest(conkey) AS used WHERE used = 0 OR (conrelid, used) IN (TABLE changed)))
    UNION ALL
    -- Computing the new value may itself fail: a generated column can overflow, and a domain can have checks.
    SELECT (t).table_id, (t).table_id,
        format('CASE WHEN %s THEN pg_catalog.num_nulls(%s) > %s END', _snowflake.ends_in_sql(t, member),
            _snowflake.future_sql(t, member, quote_ident(attname)), (NOT attnotnull)::integer),
        NULL, format('column %s.%I', member, attname),
        format('%s.%I would become null. Change its expression first.', member, attname)
    FROM members JOIN pg_attribute ON attrelid = member
    WHERE (attrelid, attnum) IN (TABLE changed) AND (attgenerated <> '' OR atttypid <> 'bigint'::regtype)
        -- A partition needs a trial of its own only if it generates the column with a different expression.
        AND (member = (t).table_id OR _snowflake.default_sql(member, attname)
            <> _snowflake.default_sql((t).table_id, attname) AND attgenerated <> '')
    UNION ALL
    SELECT (t).table_id, (t).table_id, 'NOT ' || _snowflake.fits_sql(t, member), NULL,
        format('the bound of %s', member),
        format('Rows would leave partition %s, which alone has the foreign key. Declare that on '
            'the partitioned table.', member)
    FROM members JOIN pg_class c ON c.oid = member
    WHERE member = (t).table_id AND relispartition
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
    WHERE (t).moves AND partdefid = 0
$$;
COMMENT ON FUNCTION _snowflake.check_trials IS 'internal: trials for rows that could not be written';

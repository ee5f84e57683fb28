-- What would go wrong once a column gets IDs: with the server, the stored keys, or the schema.

CREATE FUNCTION _snowflake.cannot_generate(layout snowflake_layout) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN worker_id IS NULL THEN
                'This server has no worker ID. Set snowflake_id.worker_id, or lease one.'
            WHEN worker_id >= workers OR datacenter_id >= datacenters THEN
                format('Datacenter %s and worker %s do not fit layout "%s". '
                    'Change them or the layout.', datacenter_id, worker_id, layout)
            WHEN clock_timestamp() NOT BETWEEN starts_at AND ends_at THEN
                format('Layout "%s" runs from %s to %s. Choose one that covers the present.',
                    layout, starts_at, ends_at)
        END
        FROM @extschema@.snowflake_status, @extschema@.snowflake_layout_info(layout));
END
$$;
COMMENT ON FUNCTION _snowflake.cannot_generate IS
    'internal: why this server cannot generate in a layout, or NULL';

CREATE FUNCTION _snowflake.counter_limit(layout snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- 30 days, whatever the time zone. In the default layout that is all keys below 10^16.
    SELECT @extschema@.snowflake_min_id(starts_at + interval '720 hours', layout)
    FROM @extschema@.snowflake_layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.counter_limit IS
    'internal: keys below this decode so near the epoch that they may come from a counter';

CREATE FUNCTION _snowflake.stored_key_findings(
    key _snowflake.column, layout snowflake_layout, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(key);
    lowest bigint;
    highest bigint;
    next_id bigint;
BEGIN
    IF row_security_active(key.table_id)
        OR NOT has_column_privilege(key.table_id, key.number, 'SELECT') THEN
        RETURN NEXT ('risk'::text, format('The keys in %s were not checked, since the caller '
            'cannot see them all. Make sure that none is above new IDs.', label));
        RETURN;
    END IF;
    PERFORM _snowflake.load_indexes(key.table_id, caller_path);
    EXECUTE format('SELECT min(%1$I), max(%1$I) FROM %2$s', key.name, key.table_id)
    INTO lowest, highest;

    -- Keys that were just generated may be ahead of the clock: by this server's lead, or by a
    -- little when they come from another.
    SELECT @extschema@.snowflake_min_id(clock_timestamp() + greatest(lead, '0') + '1s', layout)
    INTO next_id FROM @extschema@.snowflake_status;
    IF highest >= next_id AND next_id > 0 THEN
        RETURN NEXT ('blocker'::text, format('%s has existing keys above new IDs: up to %s, while '
            'new ones start near %s. They would sort out of order, and could collide. Pass the '
            'layout that made them, or one with an earlier epoch.', label, highest, next_id));
    END IF;
    IF lowest < least(_snowflake.counter_limit(layout), next_id) THEN
        RETURN NEXT ('risk'::text, format('Old keys in %s, such as %s, carry no time: they decode '
            'to about the epoch. snowflake_rekey can date them by a time column.', label, lowest));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.stored_key_findings IS
    'internal: how the keys that a column holds would sit beside new IDs';

CREATE FUNCTION _snowflake.partition_findings(table_id regclass, column_name name, id bigint)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    number CONSTANT smallint := (_snowflake.column_of(table_id, column_name)).number;
    scheme pg_partitioned_table;
    reached oid[] := ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = table_id);
BEGIN
    SELECT * INTO scheme FROM pg_partitioned_table WHERE partrelid = table_id;
    IF NOT FOUND THEN
        RETURN;
    ELSIF scheme.partstrat <> 'h' AND scheme.partattrs[0] = number THEN
        SELECT coalesce(array_agg(oid), array_remove(ARRAY[scheme.partdefid], 0)) INTO reached
        FROM pg_class, regexp_match(
            replace(replace(pg_get_expr(relpartbound, 0), 'MINVALUE', '-inf'), 'MAXVALUE', 'inf'),
            '^FOR VALUES FROM [(]''?([-0-9inf]+).* TO [(]''?([-0-9inf]+)') AS bounds
        WHERE oid = ANY (reached) AND id >= bounds[1]::numeric AND id < bounds[2]::numeric;
        IF reached = '{}' THEN
            RETURN NEXT ('blocker'::text, format('%s has no partition for new keys, which start '
                'near %s. Add one first, as snowflake_maintain_partitions does.', table_id, id));
        END IF;
    ELSIF scheme.partstrat <> 'h' AND scheme.partdefid = 0 AND EXISTS (
        SELECT FROM pg_depend
        WHERE (classid, objid, objsubid, deptype) = ('pg_class'::regclass, table_id, number, 'i')
    ) THEN
        RETURN NEXT ('risk'::text, format('%s is partitioned by %s, and may have no partition for '
            'new keys, which start near %s.', table_id, pg_get_partkeydef(table_id), id));
    END IF;
    RETURN QUERY
    SELECT f.* FROM unnest(reached) AS part,
        _snowflake.partition_findings(part, column_name, id) f;
END
$$;
COMMENT ON FUNCTION _snowflake.partition_findings IS
    'internal: where in a partitioned table a row with this ID would find no partition';

CREATE FUNCTION _snowflake.schema_risks(a _snowflake.adoption) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s loses GENERATED ALWAYS: an INSERT or UPDATE may then give it any value.',
        _snowflake.label(a.key))
    FROM pg_attribute
    WHERE (attrelid, attnum) = ((a.key).table_id, (a.key).number) AND attidentity = 'a'
    UNION ALL
    SELECT format('%s looks like a reference to %s, but has no foreign key. %s',
        _snowflake.label(col), (a.key).table_id,
        CASE WHEN col.base_type = 'bigint'::regtype
            THEN 'Add one if snowflake_rekey is to follow it.'
            ELSE 'Add one or widen it yourself, or it cannot hold new keys.'
        END)
    FROM _snowflake.lookalikes(a.key, a.linked) col
    UNION ALL
    SELECT format('%s also references %s, which must hold the same new keys.',
        _snowflake.label(col), referenced)
    FROM _snowflake.outside_references(a.linked) WHERE col <> ALL (a.family)
    UNION ALL
    SELECT DISTINCT format('New keys may fail %s: %s.',
        pg_describe_object(c.tableoid, c.oid, 0), pg_get_constraintdef(c.oid))
    FROM unnest(a.linked) col
    JOIN pg_attribute ON (attrelid, attnum) = (col.table_id, col.number)
    JOIN pg_constraint c ON conrelid = attrelid AND conkey = ARRAY[attnum] OR contypid = atttypid
    WHERE contype = 'c' AND conislocal AND pg_get_constraintdef(c.oid) ~ '<[= ]'
    UNION ALL
    SELECT DISTINCT format('%s is in publication %I. Widen it on every subscriber first.',
        _snowflake.label(col), pubname)
    FROM unnest(a.narrow) col
    JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = col.table_id::text
    UNION ALL
    SELECT DISTINCT format('%s calls %s, which cannot take a bigint. If it passes a key there, '
        'adoption fails until the function can.',
        pg_describe_object(own.classid, own.objid, 0), p.oid::regprocedure)
    FROM pg_depend own
    JOIN pg_depend call ON (call.classid, call.objid) = (own.classid, own.objid)
    JOIN pg_proc p ON (call.refclassid, call.refobjid) = (p.tableoid, p.oid)
    WHERE own.refclassid = 'pg_class'::regclass
        AND (own.refobjid, own.refobjsubid) IN (
            SELECT table_id::oid, number FROM unnest(a.narrow)
            UNION ALL
            SELECT relation::oid, 0 FROM unnest(a.dependents) WHERE kind = 'view')
        AND p.proargtypes::oid[] && '{int2,int4}'::regtype[]::oid[]
    UNION ALL
    SELECT DISTINCT format('What role %s has granted on %s is granted again by its owner, since '
        'the caller cannot act as that role.', grantor, relation)
    FROM unnest(a.dependents), _snowflake.grants(relation)
    WHERE kind = 'view' AND grantor IS NOT NULL AND NOT as_grantor
$$;
COMMENT ON FUNCTION _snowflake.schema_risks IS
    'internal: what an adoption leaves for the caller to look into';

CREATE FUNCTION _snowflake.adopt_findings(a _snowflake.adoption, caller_path text)
    RETURNS _snowflake.finding[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        -- A column that is adopted already has nothing left to block.
        SELECT (CASE WHEN a.relations = '{}' THEN 'risk' ELSE kind END, note)
            ::_snowflake.finding
        FROM (
            SELECT * FROM _snowflake.catalog_blockers(a)
            UNION ALL
            SELECT 'blocker', why FROM _snowflake.cannot_generate(a.layout) AS why
            WHERE why IS NOT NULL
            UNION ALL
            SELECT * FROM _snowflake.stored_key_findings(a.key, a.layout, caller_path)
            UNION ALL
            SELECT f.* FROM _snowflake.topmost(a.linked) col,
                _snowflake.partition_findings(col.table_id, col.name,
                    @extschema@.snowflake_min_id(clock_timestamp(), a.layout)) f
            UNION ALL
            SELECT 'risk', _snowflake.schema_risks(a)
        ) AS findings
        ORDER BY kind = 'risk', note COLLATE "C")
$$;
COMMENT ON FUNCTION _snowflake.adopt_findings IS
    'internal: an adoption''s blockers, then its risks';

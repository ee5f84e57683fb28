-- The settings that PostgreSQL does not pass on to a new partition. They are copied from the parent table or from a
-- "model", usually the preceding partition. The statements must run after the new partition is attached.

-- Picks the partition whose settings each new one copies: the nearest before it, or else the nearest after it. Foreign
-- tables and partitions that are themselves partitioned have no settings to copy, and are skipped.
CREATE FUNCTION _snowflake.model_partitions(parent regclass, ranges int8range[]) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH stored AS MATERIALIZED (
        SELECT child, ids FROM _snowflake.partitions(parent) JOIN pg_class ON oid = child
        WHERE relkind = 'r'
    )
    SELECT array_agg(coalesce(
        (SELECT child FROM stored WHERE ids << wanted ORDER BY ids DESC LIMIT 1),
        (SELECT child FROM stored ORDER BY ids LIMIT 1)) ORDER BY place)
    FROM unnest(ranges) WITH ORDINALITY AS given (wanted, place)
$$;
COMMENT ON FUNCTION _snowflake.model_partitions IS
    'internal: for each new range, the partition to take settings from, or NULL';

-- Finds the index of `child` that has the same definition as another partition's index. It cannot go through the parent
-- table's index, because that other partition may have been detached a moment ago.
CREATE FUNCTION _snowflake.matching_index(child regclass, other_index oid) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT quote_ident(min(relname))
    FROM pg_index theirs, pg_index ours JOIN pg_class ON oid = ours.indexrelid
    WHERE theirs.indexrelid = other_index AND ours.indrelid = child
        AND (ours.indisunique, ours.indimmediate) = (theirs.indisunique, theirs.indimmediate)
        AND split_part(pg_get_indexdef(ours.indexrelid), ' USING ', -1)
            = split_part(pg_get_indexdef(other_index), ' USING ', -1)
$$;
COMMENT ON FUNCTION _snowflake.matching_index IS
    'internal: the name of a partition''s index that is like another table''s, or NULL';

-- A new partition gets its parent's replica identity. If that is the default, it gets that of `model`, a neighbouring
-- partition, since many users set it only on partitions, where it takes effect. If the new partition lacks the
-- identity's index, it gets FULL, which logs at least the columns of that index.
CREATE FUNCTION _snowflake.replica_identity_like(child regclass, parent regclass, model regclass)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE relreplident WHEN 'n' THEN 'NOTHING' WHEN 'f' THEN 'FULL' ELSE coalesce(
        'USING INDEX ' || _snowflake.matching_index(child,
            (SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisreplident)),
        'FULL') END
    FROM pg_class c WHERE oid IN (parent, model) AND relreplident <> 'd'
    ORDER BY oid = parent DESC LIMIT 1
$$;
COMMENT ON FUNCTION _snowflake.replica_identity_like IS
    'internal: the replica identity for a new partition, or NULL for the default';

CREATE FUNCTION _snowflake.partition_settings_sql(child regclass, parent regclass, model regclass)
    RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(format('ALTER TABLE %s %s', child, action))
    FROM (
        SELECT 'REPLICA IDENTITY ' || _snowflake.replica_identity_like(child, parent, model)
        UNION ALL
        -- Storage options are copied only if both partitions have the same access method, as another may not know them.
        SELECT 'SET (' || list || ')'
        FROM pg_class m LEFT JOIN pg_class toast ON toast.oid = m.reltoastrelid,
            unnest(ARRAY[_snowflake.options_list(m.reloptions),
                _snowflake.options_list(toast.reloptions, 'toast.')]) AS list
        WHERE m.oid = model AND m.relam = (SELECT relam FROM pg_class WHERE oid = child)
        UNION ALL
        SELECT 'CLUSTER ON ' || _snowflake.matching_index(child, indexrelid)
        FROM pg_index WHERE indrelid = model AND indisclustered
        UNION ALL
        SELECT format('ALTER %I SET (', attname) || _snowflake.options_list(
            -- Copy only the options that a user can set. Some PostgreSQL releases keep internal ones in attoptions too.
            ARRAY(SELECT o FROM unnest(attoptions) o WHERE starts_with(o, 'n_distinct'))) || ')'
        FROM pg_attribute WHERE attrelid = model AND attoptions IS NOT NULL AND NOT attisdropped
        UNION ALL (
            SELECT DISTINCT ON (attname) format('ALTER %I SET STATISTICS %s', attname, attstattarget)
            FROM pg_attribute
            WHERE attrelid IN (parent, model) AND attnum > 0 AND NOT attisdropped
                AND attstattarget >= 0
            ORDER BY attname, attrelid = parent)
    ) AS actions (action)
    WHERE action IS NOT NULL
$$;
COMMENT ON FUNCTION _snowflake.partition_settings_sql IS
    'internal: gives a new partition its replica identity, storage options and column settings';

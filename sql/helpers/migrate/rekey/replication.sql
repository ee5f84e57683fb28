-- Re-keying under logical replication. A subscriber must end up with the same rows and keys.

-- This gives one row for each pair of a table that a publication lists and a target that shares rows with that table.
-- The listed table is a partition of the target, the target itself, or a table that has the target as a partition.
CREATE FUNCTION _snowflake.published_targets(r _snowflake.rekeying)
    RETURNS TABLE (
        publication name, t _snowflake.rekey_target, member regclass, leaves regclass[],
        row_filter text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH listed AS MATERIALIZED (
        -- to_jsonb reads `rowfilter` without an error on PostgreSQL 14, which has no such column.
        SELECT pubname, c.oid::regclass AS top, to_jsonb(p) ->> 'rowfilter' AS row_filter
        FROM pg_publication_tables p
        JOIN pg_namespace n ON nspname = schemaname
        JOIN pg_class c ON (relnamespace, relname) = (n.oid, tablename)
    )
    SELECT pubname, t, CASE WHEN bool_or(top = m.member) THEN top ELSE (t).table_id END,
        array_agg(m.member) FILTER (WHERE relkind = 'r'), row_filter
    FROM listed
    JOIN _snowflake.with_partitions(ARRAY(SELECT top FROM listed)) p USING (top)
    JOIN _snowflake.target_members(r) m ON m.member = p.member
    JOIN pg_class c ON c.oid = m.member
    GROUP BY pubname, t, top, row_filter HAVING bool_or(relkind = 'r')
$$;
COMMENT ON FUNCTION _snowflake.published_targets IS 'internal: the publications of updated tables';

CREATE FUNCTION _snowflake.publication_trials(r _snowflake.rekeying) RETURNS SETOF _snowflake.rekey_trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH published AS MATERIALIZED (
        SELECT publication, t, format('publication %I', publication) AS subject,
            string_agg(_snowflake.stored_in_sql('_old', leaves::text), ' OR ') AS is_listed,
            string_agg(format('%s AND (SELECT %s FROM (SELECT _old.*) AS present) IS TRUE',
                _snowflake.stored_in_sql('_old', leaves::text), coalesce(row_filter, 'true')),
                ' OR ') AS is_sent,
            string_agg(format('%s AND %s IS TRUE', _snowflake.ends_in_sql(t, member),
                coalesce(_snowflake.future_sql(t, member, row_filter), 'true')), ' OR ') AS will_be_sent,
            bool_or(row_filter IS NOT NULL) OR (t).moves AND sum(cardinality(leaves)) < (
                SELECT count(*) FROM _snowflake.with_partitions(ARRAY[(t).table_id]) p
                JOIN pg_class c ON c.oid = p.member AND relkind <> 'p') AS is_partial
        FROM _snowflake.published_targets(r) GROUP BY publication, t
    )
    -- Updates must be published, and also deletes and inserts if rows change partition, since a move is sent as those.
    SELECT (t).table_id, (t).table_id, is_listed, NULL, subject,
        format('Publication %I does not publish %s, so its subscribers would not get the new keys '
            'of %s. Have it publish those during the call, or take the table out of it.',
            publication, lacking, (t).table_id)
    FROM published JOIN pg_publication ON pubname = publication,
        concat_ws(' or ', CASE WHEN NOT pubupdate THEN 'updates' END,
            CASE WHEN (t).moves AND NOT pubinsert THEN 'inserts' END,
            CASE WHEN (t).moves AND NOT pubdelete THEN 'deletes' END) AS lacking
    WHERE lacking <> ''
    UNION ALL
    SELECT (t).table_id, (t).table_id, format('(%s) <> (%s)', is_sent, will_be_sent), NULL, subject,
        format('With their new keys, rows of %s would leave or enter publication %I, so its '
            'subscribers would lose or gain rows. Change its row filter or its tables first.',
            (t).table_id, publication)
    FROM published WHERE is_partial
$$;
COMMENT ON FUNCTION _snowflake.publication_trials IS
    'internal: trials for changes that would not reach a subscriber as they are';

-- PostgreSQL refuses to update a published table whose replica identity lacks certain columns, and the rules differ in
-- each version. So this asks PostgreSQL itself: EXPLAIN UPDATE applies those rules, and changes nothing.
CREATE FUNCTION _snowflake.identity_blocker(t _snowflake.rekey_target, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
BEGIN
    PERFORM _snowflake.peek(format('SELECT _snowflake.run(%L, %L)',
        format('EXPLAIN UPDATE %s SET %2$I = %2$I', _snowflake.scope_sql(t.table_id), t.columns[1]),
        caller_path), '{}', caller_path);
EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_column_reference THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN NEXT ('blocker'::text, format('%s is published, and PostgreSQL %s. %sSet its REPLICA '
        'IDENTITY or change the publication first.', t.table_id, SQLERRM, nullif(detail, '') || ' '));
END
$$;
COMMENT ON FUNCTION _snowflake.identity_blocker IS
    'internal: why a published table cannot be updated at all';

CREATE FUNCTION _snowflake.would_publish(map text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (parse_ident(map))[1] !~ '^pg_temp' AND (
        EXISTS (SELECT FROM pg_publication WHERE puballtables) OR EXISTS (
            SELECT FROM pg_depend
            WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, _snowflake.map_schema(map))
                AND classid = to_regclass('pg_publication_namespace')))
$$;
COMMENT ON FUNCTION _snowflake.would_publish IS
    'internal: whether a new table of this name joins a publication by itself';

CREATE FUNCTION _snowflake.replication_findings(r _snowflake.rekeying, map text, caller_path text)
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH published AS MATERIALIZED (SELECT DISTINCT publication, t FROM _snowflake.published_targets(r))
    SELECT f.* FROM (SELECT DISTINCT t FROM published) AS targets,
        _snowflake.identity_blocker(t, caller_path) f
    UNION ALL
    SELECT 'risk', format('Publication %I sends the new keys to its subscribers, which need bigint '
        'columns for them%s. Tables that only a subscriber has keep the old keys.', publication,
        CASE WHEN bool_or((t).moves)
            THEN ', and every partition that rows move to: refresh the subscriptions first' END)
    FROM published GROUP BY publication
    UNION ALL
    SELECT 'risk', format('The map table %s joins a publication, but its rows are not sent. Before '
        'a subscription is refreshed or the map is edited, drop it or create it on the subscribers.', map)
    WHERE _snowflake.would_publish(map)
    UNION ALL
    -- A subscribed table that is also published may be replicated both ways, and its publisher would then get the new
    -- keys too. That case is only a risk, as is a disabled subscription.
    SELECT DISTINCT CASE WHEN subenabled AND (t).table_id NOT IN (SELECT (t).table_id FROM published)
            THEN 'blocker' ELSE 'risk' END,
        format('%s gets its rows from subscription %I, whose changes would miss rows that have new '
            'keys only here. Re-key on the publisher instead.', (t).table_id, subname)
    FROM _snowflake.target_members(r)
    JOIN (
        SELECT srsubid, member FROM pg_subscription_rel
        JOIN _snowflake.with_partitions(ARRAY(SELECT srrelid::regclass FROM pg_subscription_rel))
            ON top = srrelid
    ) AS subscribed USING (member)
    JOIN pg_subscription s ON s.oid = srsubid
$$;
COMMENT ON FUNCTION _snowflake.replication_findings IS
    'internal: what the catalog says against re-keying replicated tables';

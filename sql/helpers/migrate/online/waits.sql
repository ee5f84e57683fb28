-- What a migration waits for besides locks, and how it says where it stands.

CREATE FUNCTION _snowflake.online_timeout() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT coalesce(nullif(current_setting('lock_timeout'), '0'), '10min') $$;
COMMENT ON FUNCTION _snowflake.online_timeout IS 'internal: how long an online step waits for anything';

CREATE FUNCTION _snowflake.say_share(doing text, done numeric, total numeric, time_left interval) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres
AS $$
BEGIN
    RAISE NOTICE '%: % done%', doing, floor(100 * done / greatest(total, 1)) || '%',
        coalesce(', about ' || date_trunc('second', time_left + '0.5 s') || ' left', '');
END
$$;
COMMENT ON FUNCTION _snowflake.say_share IS 'internal: prints how far a long step has come';

-- Lists the transactions and standbys with a snapshot older than `mirrored_in`, which would see an incomplete copy
-- after the swap. Of local transactions, only those that the first call found (`known`) matter: any later one has a
-- newer snapshot, whatever its xmin. A standby reports only an xmin, and only with hot_standby_feedback.
CREATE FUNCTION _snowflake.older_snapshots(mirrored_in xid8, known text[])
    RETURNS TABLE (id text, holder text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_stat_clear_snapshot();
    SELECT virtualxid, 'process ' || pid
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
        AND age(backend_xmin) >= age(mirrored_in::xid) AND virtualxid = virtualtransaction
        AND (known IS NULL OR virtualxid = ANY (known)) AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT '', format('the standby of process %s', pid) FROM pg_stat_replication
    WHERE age(backend_xmin) >= age(mirrored_in::xid)
    UNION ALL
    SELECT '', format('the standby of process %s, on slot %I', active_pid, slot_name) FROM pg_replication_slots
    WHERE active AND slot_type = 'physical' AND age(xmin) >= age(mirrored_in::xid)
$$;
COMMENT ON FUNCTION _snowflake.older_snapshots IS 'internal: who cannot yet see all that a copy holds';

-- Any role can see the replication slots. A standby without one shows its position only to roles such as pg_monitor.
CREATE FUNCTION _snowflake.straggler() RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s is %s behind', name, pg_size_pretty(behind))
    FROM (
        SELECT format('slot %I', slot_name), coalesce(confirmed_flush_lsn, restart_lsn) FROM pg_replication_slots
        UNION ALL
        SELECT format('the standby of process %s', pid), replay_lsn FROM pg_stat_replication
    ) AS followers(name, position), pg_wal_lsn_diff(pg_current_wal_lsn(), position) AS behind
    WHERE behind > 128 * 1024 * 1024 ORDER BY behind DESC LIMIT 1
$$;
COMMENT ON FUNCTION _snowflake.straggler IS 'internal: a standby or a slot that is over 128 MB behind, or NULL';

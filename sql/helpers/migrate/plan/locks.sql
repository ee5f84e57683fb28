-- Taking exclusive locks on several tables without deadlocking the application. PostgreSQL looks for a deadlock only
-- after a wait of deadlock_timeout. So once an attempt holds a lock, it waits for further locks for only a fraction of
-- that time. If that is not enough, it releases all its locks, and the next attempt starts with the one it missed.

CREATE FUNCTION _snowflake.require_fresh_snapshots() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    isolation CONSTANT text := current_setting('transaction_isolation');
BEGIN
    IF isolation IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot change keys at isolation level %s', isolation),
            DETAIL = 'The transaction would miss what others commit before it has its locks.',
            HINT = 'Call the procedure after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_fresh_snapshots IS
    'internal: refuses a transaction that cannot see what is committed while it waits for a lock';

-- The default is only 5 seconds, because a statement that waits for an exclusive lock holds up every query behind it.
CREATE FUNCTION _snowflake.lock_timeout(given interval) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF given IS NULL THEN
        RETURN coalesce(nullif(current_setting('lock_timeout'), '0'), '5s');
    ELSIF given NOT BETWEEN '0' AND '24 days' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('lock_timeout "%s" is out of range', given),
            DETAIL = 'It runs from 0, which waits without limit, to 24 days.',
            HINT = 'Pass an interval such as ''5s''.';
    END IF;
    RETURN ceil(extract(epoch FROM given) * 1000) || 'ms';
END
$$;
COMMENT ON FUNCTION _snowflake.lock_timeout IS 'internal: how long a procedure waits for its locks';

CREATE FUNCTION _snowflake.lock_sql(relation regclass, mode text DEFAULT 'ACCESS EXCLUSIVE')
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- LOCK on a view would also lock every table under the view, and LOCK refuses materialized views, sequences and
    -- foreign tables. An ALTER to the relation's present schema or owner locks only that relation, and changes nothing.
    SELECT CASE
        WHEN relkind IN ('v', 'm') THEN format('ALTER %s SET SCHEMA %s',
            _snowflake.object_name('pg_class', relation), relnamespace::regnamespace)
        WHEN relkind IN ('S', 'f') THEN format('ALTER %s OWNER TO %s',
            _snowflake.object_name('pg_class', relation), relowner::regrole)
        ELSE format('LOCK TABLE %s%s IN %s MODE',
            CASE WHEN relhassubclass THEN 'ONLY ' END, relation, mode)
    END
    FROM pg_class WHERE oid = relation AND (relpersistence <> 't' OR relkind <> 'v')
$$;
COMMENT ON FUNCTION _snowflake.lock_sql IS
    'internal: locks one relation; NULL for a view that nobody else can use';

CREATE FUNCTION _snowflake.lock_steps(relations regclass[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE',
        'Only takes the lock, so that a wait comes before any work.')
    FROM unnest(relations) WITH ORDINALITY AS r(relation, place)
    JOIN pg_class c ON c.oid = relation, _snowflake.lock_sql(relation) AS statement
    WHERE statement IS NOT NULL AND relkind <> 'S' AND pg_has_role(relowner, 'USAGE')
    ORDER BY place
$$;
COMMENT ON FUNCTION _snowflake.lock_steps IS 'internal: the locks on tables and views, for a plan';

CREATE FUNCTION _snowflake.lock_holders(relations regclass[], wanted text) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(holder, ', ') FROM (
        SELECT format('%s, which has locked %s',
            coalesce('process ' || pid, 'a prepared transaction'), min(relation)::regclass)
        FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND relation = ANY (relations) AND granted AND pid IS DISTINCT FROM pg_backend_pid()
            AND CASE wanted
                WHEN 'ACCESS SHARE' THEN mode = 'AccessExclusiveLock'
                WHEN 'ACCESS EXCLUSIVE' THEN mode <> 'SIReadLock'
                ELSE mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock')
            END
        GROUP BY pid ORDER BY min(xact_start) NULLS FIRST, pid LIMIT 5
    ) AS holders(holder)
$$;
COMMENT ON FUNCTION _snowflake.lock_holders IS 'internal: who is in the way of a lock, or NULL';

CREATE FUNCTION _snowflake.raise_lock_timeout(
    action text, timeout text, context text, holders text DEFAULT NULL
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE lock_not_available USING
        MESSAGE = format('cannot %s: lock timeout', action),
        DETAIL = format('No lock was granted within %s for %s.%s',
            timeout, split_part(context, chr(10), 1), ' It waited for ' || holders || '.'),
        HINT = 'Nothing was changed. Try again when long transactions have ended, '
            'or with a longer lock_timeout.';
END
$$;
COMMENT ON FUNCTION _snowflake.raise_lock_timeout IS 'internal: says which wait ran out';

CREATE FUNCTION _snowflake.wait_until(deadline timestamptz) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN isfinite(deadline)
        THEN greatest(1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text
        ELSE '0'
    END
$$;
COMMENT ON FUNCTION _snowflake.wait_until IS 'internal: the lock_timeout that ends at a time';

-- Autovacuum is cancelled only for a lock request that has waited for deadlock_timeout, and run_locked's attempts are
-- shorter. So first ask for SHARE UPDATE EXCLUSIVE, which can wait that long without blocking reads or writes.
CREATE FUNCTION _snowflake.outwait_vacuum(relations regclass[]) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run_all(ARRAY(
        SELECT format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', c.oid::regclass)
        FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND mode = 'ShareUpdateExclusiveLock' AND granted AND pid <> pg_backend_pid()
            AND relation = ANY (relations) AND relkind IN ('r', 'p')
            AND pg_has_role(relowner, 'USAGE')), '')
$$;
COMMENT ON FUNCTION _snowflake.outwait_vacuum IS 'internal: makes autovacuum leave tables';

-- Locks the relations that the query `scope` returns as an array, partitions included, and then runs the query `work`
-- with `argument` as $1. `scope` may raise an error for a blocker. With `online`, every wait is brief so that the
-- application never queues for long, and `scope` is not run again under the locks. Otherwise the first lock may be
-- waited for until the timeout, as no other lock is held meanwhile.
CREATE FUNCTION _snowflake.run_locked(
    action text, scope text, work text, timeout text, caller_path text, online boolean DEFAULT false,
    mode text DEFAULT 'ACCESS EXCLUSIVE', argument anyelement DEFAULT NULL::integer
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 SET jit = off
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    moment CONSTANT interval := least('100ms', current_setting('deadlock_timeout')::interval / 4);
    deadline CONSTANT timestamptz :=
        coalesce(clock_timestamp() + nullif(timeout::interval, '0'), 'infinity');
    speaks_at timestamptz := clock_timestamp() + interval '1 s';
    attempts integer := 0;
    attempt_ends timestamptz;
    wanted regclass[];
    held regclass[];
    target record;
    missing regclass;
    waits_long boolean;
    all_held boolean;
    answer text;
    context text;
    holders text;
BEGIN
    PERFORM _snowflake.require_fresh_snapshots();
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', _snowflake.wait_until(CASE WHEN online
                THEN least(deadline, clock_timestamp() + 2 * current_setting('deadlock_timeout')::interval)
                ELSE deadline END), true);
            EXECUTE scope INTO wanted;
            PERFORM _snowflake.outwait_vacuum(wanted) WHERE mode <> 'ACCESS SHARE';
            held := '{}';
            all_held := true;
            waits_long := NOT online;
            attempt_ends := NULL;
            -- Another session may add a view or a foreign key during a wait, so repeat until the scope has no more.
            WHILE EXISTS (SELECT unnest(wanted) EXCEPT SELECT unnest(held)) LOOP
                FOR target IN
                    SELECT relation, _snowflake.lock_sql(relation, mode) AS statement,
                        pg_has_role(relowner, 'USAGE') OR relkind IN ('r', 'p')
                            AND has_schema_privilege(relnamespace, 'USAGE')
                            AND has_table_privilege(relation, 'UPDATE, DELETE, TRUNCATE') AS allowed
                    FROM unnest(wanted) WITH ORDINALITY AS r(relation, place)
                    JOIN pg_class c ON c.oid = relation
                    ORDER BY relation IS DISTINCT FROM missing, place
                LOOP
                    all_held := all_held AND target.allowed;
                    CONTINUE WHEN target.statement IS NULL OR NOT target.allowed;
                    missing := target.relation;
                    attempt_ends := coalesce(attempt_ends, clock_timestamp() + moment);
                    PERFORM set_config('lock_timeout', _snowflake.wait_until(
                        CASE WHEN waits_long THEN deadline ELSE attempt_ends END), true);
                    PERFORM _snowflake.run(target.statement || CASE
                        WHEN clock_timestamp() > attempt_ends AND target.statement LIKE 'LOCK %'
                        THEN ' NOWAIT' ELSE ''
                    END, ddl_path);
                    waits_long := false;
                END LOOP;
                held := wanted;
                EXIT WHEN online;
                EXECUTE scope INTO wanted;
            END LOOP;

            -- If the caller lacked the right to lock some table above, `work` will wait for that table while holding
            -- the other locks. That wait must be brief, like every wait of an online caller.
            missing := NULL;
            PERFORM set_config('lock_timeout', CASE WHEN all_held AND NOT online THEN timeout
                ELSE _snowflake.wait_until(clock_timestamp() + moment) END, true);
            EXECUTE work INTO answer USING argument;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        END;
        IF clock_timestamp() >= least(speaks_at, deadline) THEN
            PERFORM pg_stat_clear_snapshot();
            holders := coalesce(
                _snowflake.lock_holders(ARRAY[missing], mode), _snowflake.lock_holders(wanted, mode));
            IF clock_timestamp() >= deadline THEN
                PERFORM _snowflake.raise_lock_timeout(action, timeout, context, holders);
            END IF;
            RAISE NOTICE 'waiting to %: %', action, coalesce('in the way is ' || holders,
                'no lock yet for ' || left(split_part(context, chr(10), 1), 200));
            speaks_at := clock_timestamp() + interval '5 s';
        END IF;
        -- Let the queries that queued behind this attempt run. A random length avoids colliding with a periodic load.
        attempts := attempts + 1;
        PERFORM pg_sleep(extract(epoch FROM moment) * least(attempts, 10) * (0.5 + random()));
    END LOOP;
    RETURN answer;
END
$$;
COMMENT ON FUNCTION _snowflake.run_locked IS
    'internal: the answer of a query that runs with relations locked, tried for until a timeout';

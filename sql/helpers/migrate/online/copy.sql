-- The backfill: filling the new columns of the rows that were there before the triggers.

CREATE FUNCTION _snowflake.online_timeout() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT coalesce(nullif(current_setting('lock_timeout'), '0'), '10min') $$;
COMMENT ON FUNCTION _snowflake.online_timeout IS
    'internal: how long an online step goes on trying for its locks';

-- A copy is no change to the row: it must not move updated_at or fill an audit log. An owner can
-- silence a trigger only by disabling it, so each batch does that and enables it again. The lock
-- that this takes keeps other writers out meanwhile, so none of theirs is missed.
CREATE FUNCTION _snowflake.silencers(table_id regclass)
    RETURNS TABLE (silence text, restore text[], exclusive regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH firing(state) AS (
        VALUES ('A'::"char"),
            (CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END
                ::"char")
    ), triggers AS (
        SELECT t.* FROM pg_trigger t LEFT JOIN pg_constraint con ON con.oid = tgconstraint
        WHERE tgrelid = table_id AND tgtype & 16 <> 0 AND tgenabled IN (TABLE firing)
            AND coalesce(contype, 't') = 't' AND _snowflake.migration_of(tgname) IS NULL
            -- UPDATE OF never names a new column, but any update counts as one of a generated column.
            AND (cardinality(tgattr::smallint[]) = 0 OR EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = table_id AND attnum = ANY (tgattr) AND attgenerated <> ''))
    )
    SELECT _snowflake.firing_sql(table_id, 'TRIGGER', tgname, 'D'),
        ARRAY[_snowflake.firing_sql(table_id, 'TRIGGER', tgname, tgenabled)], '{}'::regclass[]
    FROM triggers WHERE NOT tgisinternal
    UNION ALL
    -- In PostgreSQL 14 only a superuser may disable a partition's copy of a trigger.
    SELECT 'DROP ' || _snowflake.object_name('pg_trigger', original.oid),
        ARRAY(SELECT sql FROM _snowflake.definition_steps('pg_trigger', original.oid)),
        ARRAY(SELECT t.table_id FROM _snowflake.with_children(ARRAY[original.tgrelid::regclass]) t
            ORDER BY depth)
    FROM triggers copy JOIN pg_trigger original USING (tgname)
    WHERE copy.tgisinternal AND NOT original.tgisinternal
        AND original.tgrelid IN (SELECT pg_partition_ancestors(table_id))
    UNION ALL
    SELECT _snowflake.firing_sql(table_id, 'RULE', rulename, 'D'),
        ARRAY[_snowflake.firing_sql(table_id, 'RULE', rulename, ev_enabled)], ARRAY[table_id]
    FROM pg_rewrite WHERE ev_class = table_id AND ev_type = '2' AND ev_enabled IN (TABLE firing)
$$;
COMMENT ON FUNCTION _snowflake.silencers IS
    'internal: suspends and restores the triggers and rules that an UPDATE of a table would fire';

CREATE FUNCTION _snowflake.update_silently(table_id regclass, statement text, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ddl_path CONSTANT text := _snowflake.ddl_path(caller_path);
    silences text[];
    restores text[];
BEGIN
    SELECT array_agg(silence) FILTER (WHERE place = 1), array_agg(step) INTO silences, restores
    FROM _snowflake.silencers(table_id), unnest(restore) WITH ORDINALITY AS steps(step, place);
    -- ALTER TABLE refuses a table whose checks are still deferred.
    SET CONSTRAINTS ALL IMMEDIATE;
    PERFORM _snowflake.run_all(silences, ddl_path);
    PERFORM _snowflake.run(statement, caller_path);
    PERFORM _snowflake.run_step(_snowflake.new_step(step, NULL), ddl_path)
    FROM unnest(restores) AS step;
END
$$;
COMMENT ON FUNCTION _snowflake.update_silently IS
    'internal: updates a locked table without firing its triggers and rules';

-- It passes over rows that others have locked, and so never waits for one while it holds another.
-- The statement runs under the caller's search_path, for the sake of checks and indexes.
CREATE FUNCTION _snowflake.copy_rows(
    table_id regclass, rows tid[], assignments text, caller_path text, OUT kept_writers_out boolean
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    statement CONSTANT text := format(
        'UPDATE ONLY %1$s SET %2$s WHERE ctid OPERATOR(pg_catalog.=) ANY (ARRAY('
        'SELECT ctid FROM ONLY %1$s WHERE ctid OPERATOR(pg_catalog.=) ANY (%3$L::pg_catalog.tid[]) '
        'FOR NO KEY UPDATE SKIP LOCKED))', table_id, assignments, rows);
    exclusive regclass[];
BEGIN
    -- From here on, nobody can add or enable a trigger.
    EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', table_id);
    SELECT count(*) > 0, array_agg(relation) FILTER (WHERE relation IS NOT NULL)
    INTO kept_writers_out, exclusive
    FROM _snowflake.silencers(table_id) s LEFT JOIN unnest(s.exclusive) AS relation ON true;
    IF kept_writers_out THEN
        PERFORM _snowflake.run_locked(format('fill the new columns of %s', table_id),
            format('SELECT %L::regclass[]', coalesce(exclusive, ARRAY[table_id])),
            format('SELECT _snowflake.update_silently(%L, %L, %L)', table_id, statement, caller_path),
            _snowflake.online_timeout(), caller_path, online => true,
            mode => CASE WHEN exclusive IS NULL THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS EXCLUSIVE' END);
    ELSE
        PERFORM _snowflake.run(statement, caller_path);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.copy_rows IS 'internal: fills the new columns of some rows';

-- Rows that are written meanwhile get their copy from the trigger, wherever they go. So one pass
-- over the pages is enough. With row_security off, a policy that would hide rows raises an error.
CREATE FUNCTION _snowflake.copy_batch(
    w _snowflake.walk, table_id regclass, check_name name, is_behind text, assignments text,
    batch_rows integer, caller_path text
) RETURNS _snowflake.walk
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off
AS $$
DECLARE
    began CONSTANT timestamptz := clock_timestamp();
    query text;
    behind tid[];
    still_behind tid[] := '{}';
BEGIN
    w := _snowflake.open_batch(w, table_id, caller_path);
    IF w.page < w.pages THEN
        query := format('SELECT ARRAY(SELECT ctid FROM ONLY %s AS stored WHERE %s AND (%s) LIMIT %s)',
            table_id, _snowflake.batch_range(w, batch_rows), is_behind, batch_rows);
        EXECUTE query INTO behind;
        IF behind <> '{}' THEN
            IF _snowflake.copy_rows(table_id, behind, assignments, caller_path) THEN
                -- The writers get the table for as long as this batch had it.
                w.rest := least(1, extract(epoch FROM clock_timestamp() - began));
            END IF;
            EXECUTE query INTO still_behind;
        END IF;
        IF still_behind = '{}' THEN
            w.page := _snowflake.batch_end(w, batch_rows);
        ELSIF still_behind = behind THEN
            w.rest := w.rest + 0.05;
        END IF;
    ELSE
        PERFORM _snowflake.run(
            format('ALTER TABLE %s VALIDATE CONSTRAINT %I', table_id, check_name), caller_path);
        w.is_done := true;
    END IF;
    RETURN _snowflake.close_batch(
        w, format('CONSTRAINT %I ON %s', check_name, table_id), caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.copy_batch IS 'internal: one transaction of a table''s backfill';

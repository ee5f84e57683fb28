-- The trigger that follows the writes to a table.
--
-- It keeps one promise: the log names every difference between the table and its copy. At first it logs
-- every write. For the swap it also mirrors: it tries the write on the copy, in the writer's own
-- transaction, and logs only what does not go through. So the copy can never make a write fail.

CREATE FUNCTION _snowflake.log_sql(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(CASE WHEN index_id IS NULL THEN $body$
    IF TG_OP OPERATOR(pg_catalog.<>) 'INSERT' THEN
        INSERT INTO %1$s (place, sign, %2$s) VALUES (OLD.ctid, '-1', %3$s);
    END IF;
    IF TG_OP OPERATOR(pg_catalog.<>) 'DELETE' THEN
        INSERT INTO %1$s (place, sign, %2$s) VALUES (NEW.ctid, '1', %4$s);
    END IF;$body$ ELSE $body$
    IF TG_OP OPERATOR(pg_catalog.<>) 'INSERT' THEN
        INSERT INTO %1$s (%2$s) VALUES (%3$s);
    END IF;
    IF TG_OP OPERATOR(pg_catalog.<>) 'DELETE' AND NOT pg_catalog.record_image_eq(ROW(%3$s), ROW(%4$s)) THEN
        INSERT INTO %1$s (%2$s) VALUES (%4$s);
    END IF;$body$ END, _snowflake.part(c, 'log'), string_agg(log_name, ', '),
        string_agg(format('OLD.%I', (source).name), ', '), string_agg(format('NEW.%I', (source).name), ', '))
    FROM _snowflake.logged_columns(c), _snowflake.row_key(c.table_id) GROUP BY index_id
$$;
COMMENT ON FUNCTION _snowflake.log_sql IS 'internal: the part of a trigger that logs a write';

-- If this fails, the key gets its ID when its row is copied.
CREATE FUNCTION _snowflake.enter_sql(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(format($body$
    IF NEW.%1$I IS NOT NULL AND NOT pg_catalog.record_image_eq(ROW(OLD.%1$I), ROW(NEW.%1$I)) THEN
        BEGIN
            INSERT INTO %2$s VALUES (NEW.%1$I, COALESCE(%3$s, _snowflake.next_id(%4$L))) ON CONFLICT DO NOTHING;
        EXCEPTION WHEN OTHERS THEN
            NULL;
        END;
    END IF;$body$, (col).name, map,
        _snowflake.fitting_id_sql(col, format('NEW.%I', (col).name), 'pg_catalog.now()', layout), layout), '')
    FROM unnest(c.changes) JOIN pg_index ON indrelid = to_regclass(map) AND indisprimary WHERE is_key
$$;
COMMENT ON FUNCTION _snowflake.enter_sql IS 'internal: the part of a trigger that enters new keys in the map';

-- A row is changed only if it is just as OLD shows it. It is not where the writer's snapshot is older
-- than the copy, or where another trigger has changed the row again. The trigger's name makes it fire
-- first, so that is rare.
--
-- The copy's deferrable constraints are checked at the commit, where no handler can catch them. A row
-- that is out of date could trip them, so such a table is not mirrored while its log has entries.
CREATE FUNCTION _snowflake.mirror_sql(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($body$
    BEGIN%5$s
        IF TG_OP OPERATOR(pg_catalog.=) 'INSERT' THEN
            INSERT INTO %1$s (%2$s) VALUES (%3$s);
        ELSIF TG_OP OPERATOR(pg_catalog.=) 'UPDATE' THEN
            UPDATE ONLY %1$s AS c SET (%2$s) = ROW(%3$s) WHERE %4$s;
        ELSE
            DELETE FROM ONLY %1$s AS c WHERE %4$s;
        END IF;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;$body$, copy, names, list,
        CASE WHEN index_id IS NOT NULL THEN same ELSE format('c.ctid OPERATOR(pg_catalog.=) '
            '(SELECT c.ctid FROM ONLY %s AS c WHERE %s LIMIT 1 FOR UPDATE SKIP LOCKED)', copy, same) END,
        (SELECT format($body$
        IF EXISTS (SELECT FROM %s) THEN
            RAISE object_in_use;
        END IF;
        SET CONSTRAINTS %s DEFERRED;$body$,
            _snowflake.part(c, 'log'), string_agg(format('%s.%I', c.home, conname), ', '))
        FROM pg_constraint WHERE conrelid = copy::regclass AND condeferrable HAVING count(*) > 0))
    FROM _snowflake.part(c, 'copy') AS copy, _snowflake.stored_values(c, 'table', 'NEW', true),
        _snowflake.same_row_sql(c, 'table', 'OLD') AS same, _snowflake.row_key(c.table_id)
$$;
COMMENT ON FUNCTION _snowflake.mirror_sql IS 'internal: the part of a trigger that repeats a write on the copy';

-- It runs as its owner, since no other role may write our tables. A table that has changed so that
-- can_log fails is copied again, so its writes need no log.
CREATE FUNCTION _snowflake.write_follower(c _snowflake.copy, mirrors boolean, caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run(format('CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql '
            'SECURITY DEFINER SET search_path = %s SET enable_seqscan = off SET jit = off AS %L',
        _snowflake.part(c, 'follow'),
        (SELECT concat_ws(', ', 'pg_catalog', string_agg(quote_ident(schema), ', '), 'pg_temp')
            FROM unnest(_snowflake.schemas_on(caller_path)) AS schema
            WHERE mirrors AND schema !~ '^pg_'),
        format($body$
BEGIN
    IF NOT _snowflake.can_log(%L::pg_catalog.regclass, %L::pg_catalog.regclass, %L, %L) THEN
        RETURN NULL;
    END IF;%s%s%s
    RETURN NULL;
END
$body$, c.table_id::oid, log::regclass::oid, log, ARRAY(SELECT (source).name FROM _snowflake.logged_columns(c)),
            _snowflake.enter_sql(c), CASE WHEN mirrors THEN _snowflake.mirror_sql(c) END, _snowflake.log_sql(c))
    ), _snowflake.ddl_path(caller_path))
    FROM _snowflake.part(c, 'log') AS log
$$;
COMMENT ON FUNCTION _snowflake.write_follower IS 'internal: writes the function of a table''s trigger';

-- ALWAYS makes it fire under any session_replication_role. The WHEN clause is never evaluated: it makes
-- the trigger depend on can_log, so that nobody can drop that while writes need it.
CREATE FUNCTION _snowflake.create_trigger(c _snowflake.copy, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    follow CONSTANT text := _snowflake.part(c, 'follow') || '()';
    owner CONSTANT regrole := (SELECT relowner FROM pg_class WHERE oid = c.table_id);
BEGIN
    PERFORM _snowflake.write_follower(c, false, caller_path);
    PERFORM _snowflake.run_all(ARRAY[
        format('CREATE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW '
            'WHEN (true OR _snowflake.can_log(NULL, NULL, NULL, NULL)) EXECUTE FUNCTION %s',
            '!snowflake_' || c.name, c.table_id, follow),
        _snowflake.firing_sql(c.table_id, 'TRIGGER', ('!snowflake_' || c.name)::name, 'A')
    ] || ARRAY(
        -- A role that may execute the function could put it on a table of its own, and so write our tables.
        SELECT format('REVOKE ALL ON FUNCTION %s FROM %s', follow, _snowflake.role_name(grantee))
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = follow::regprocedure AND grantee <> proowner
    ) || ARRAY(
        -- It stays the caller's only where the table's owner may not use another owner's map.
        SELECT format('ALTER FUNCTION %s OWNER TO %s', follow, owner)
        WHERE NOT EXISTS (SELECT FROM unnest(c.changes) WHERE NOT has_table_privilege(owner, map, 'INSERT'))
    ), _snowflake.ddl_path(caller_path));
END
$$;
COMMENT ON FUNCTION _snowflake.create_trigger IS 'internal: starts to log the writes to a table';

-- The trigger that makes the log name every difference between a table and its copy. At first it logs every write.
-- Shortly before the swap it starts to mirror: it repeats each write on the copy, in the writer's own transaction, and
-- logs the write only if that fails. So the copy can never make the application's write fail.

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

-- The trigger ignores any error from the map. The key then gets its ID later, when its row is copied.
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

-- The copy's row is updated or deleted only if it equals OLD, and otherwise the write is logged. The two can differ if
-- the writer's snapshot is older than the copy, or if another trigger has already changed the row again. That is rare,
-- because the ! in this trigger's name makes it fire first.
--
-- The copy's deferrable constraints are checked at the commit, where no handler can catch the error. An outdated row in
-- the copy could violate them, so a table with such constraints is not mirrored while its log has entries.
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

-- Creates the trigger's function, as SECURITY DEFINER since the application may not write to the log, copy or map. It
-- logs nothing once can_log reports that DDL has broken the logging, since the table is then copied again anyway.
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

-- ENABLE ALWAYS makes the trigger fire under any session_replication_role. The call in the WHEN clause never runs. It
-- makes the trigger depend on can_log, so that nobody can drop that function while writes need it.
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
        -- A role that may execute the function could attach it to a table of its own, and so write to the log or copy.
        SELECT format('REVOKE ALL ON FUNCTION %s FROM %s', follow, _snowflake.role_name(grantee))
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = follow::regprocedure AND grantee <> proowner
    ) || ARRAY(
        -- The table's owner gets the function, unless that role may not write to a map that the function uses.
        SELECT format('ALTER FUNCTION %s OWNER TO %s', follow, owner)
        WHERE NOT EXISTS (SELECT FROM unnest(c.changes) WHERE NOT has_table_privilege(owner, map, 'INSERT'))
    ), _snowflake.ddl_path(caller_path));
END
$$;
COMMENT ON FUNCTION _snowflake.create_trigger IS 'internal: starts to log the writes to a table';

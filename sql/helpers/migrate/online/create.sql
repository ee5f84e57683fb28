-- Making a table's copy and its log, and detecting when they must be made again. A copy starts with only its columns,
-- checks and storage settings. Indexes are built once it is full. The swap adds the rest, as the table has it by then.

-- Stored rows may violate a check that is NOT VALID here or in a parent, so only the swap adds it (`is_for_swap`).
CREATE FUNCTION _snowflake.checks_of(table_id regclass)
    RETURNS TABLE (id oid, name name, is_own boolean, is_valid boolean, is_for_swap boolean)
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE lineage(id) AS (
        SELECT table_id::oid UNION SELECT inhparent FROM lineage JOIN pg_inherits ON inhrelid = id
    )
    SELECT oid, conname, conislocal, convalidated, EXISTS (
        SELECT FROM lineage JOIN pg_constraint other ON (other.conrelid, other.conname) = (id, con.conname)
        WHERE NOT other.convalidated)
    FROM pg_constraint con WHERE conrelid = table_id AND contype IN ('c', 'n') ORDER BY conname
$$;
COMMENT ON FUNCTION _snowflake.checks_of IS 'internal: a table''s checks, and from PostgreSQL 18 its NOT NULLs';

-- Spells a definition so that a dump is the same after an online migration as after snowflake_adopt. There, ALTER
-- COLUMN TYPE re-parses only definitions that use a changed column. The rest go through faithful() to print unchanged.
CREATE FUNCTION _snowflake.as_adopted(c _snowflake.copy, catalog regclass, object_id oid, definition text)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN exact = definition OR NOT EXISTS (
        SELECT FROM pg_depend JOIN unnest(c.changes) ON refobjsubid = (col).number
        WHERE (classid, objid, refobjid) = (catalog, object_id, c.table_id)
    ) THEN exact ELSE definition END
    FROM _snowflake.faithful(definition) AS exact
$$;
COMMENT ON FUNCTION _snowflake.as_adopted IS 'internal: a definition that prints as it would after an adoption';

CREATE FUNCTION _snowflake.column_definitions(c _snowflake.copy)
    RETURNS TABLE (name name, definition text, is_own boolean, is_inherited boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name, concat(quote_ident(name), ' ',
        CASE WHEN (change).col.number IS NOT NULL THEN 'bigint' ELSE concat(format_type(atttypid, atttypmod),
            CASE WHEN attcollation <> typcollation THEN _snowflake.collation_sql(attrelid, attnum) END) END,
        CASE WHEN generated <> '' THEN format(' GENERATED ALWAYS AS (%s) %s',
            _snowflake.faithful(pg_get_expr(adbin, adrelid)),
            CASE generated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END) END),
        attislocal, attinhcount > 0
    FROM _snowflake.copy_columns(c) WITH ORDINALITY
    JOIN pg_attribute ON (attrelid, attnum) = (c.table_id, (source).number)
    JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION _snowflake.column_definitions IS 'internal: the columns of a copy, as CREATE TABLE takes them';

-- Writes the statements that make an empty copy. A partition's copy is attached later, once it is indexed. The copy of
-- an inheritance child gets its inherited columns one by one, through a throwaway parent. That keeps their order, and
-- does not mark them as local. The SET clauses make constants print alike everywhere, as shape() hashes the result.
CREATE FUNCTION _snowflake.copy_sql(c _snowflake.copy) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET TimeZone = UTC
    SET bytea_output = hex
AS $$
    SELECT ARRAY(
        SELECT format('CREATE TABLE %s ()', stand_in) WHERE is_heir
        UNION ALL
        SELECT concat('CREATE ', CASE t.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, 'TABLE ', copy,
            CASE WHEN is_heir THEN format(' () INHERITS (%s)', stand_in)
                ELSE (SELECT format(' (%s)', string_agg(definition, ', ')) FROM _snowflake.column_definitions(c))
            END,
            ' PARTITION BY ' || pg_get_partkeydef(t.oid), ' USING ' || quote_ident(amname),
            ' WITH (' || nullif(concat_ws(', ', _snowflake.options_list(t.reloptions),
                _snowflake.options_list(toast.reloptions, 'toast.')), '') || ')',
            ' TABLESPACE ' || quote_ident(spcname))
        UNION ALL
        SELECT format('ALTER TABLE %s ADD %s', target, definition)
        FROM _snowflake.column_definitions(c),
            unnest(ARRAY[CASE WHEN is_own THEN copy END, CASE WHEN is_inherited THEN stand_in END]) AS target
        WHERE is_heir AND target IS NOT NULL
        UNION ALL
        SELECT format('ALTER TABLE %s %s', target, string_agg(action, ', '))
        FROM (
            SELECT CASE WHEN is_heir AND NOT is_own THEN stand_in ELSE copy END,
                format('ADD CONSTRAINT %I %s', name,
                    _snowflake.as_adopted(c, 'pg_constraint', id, pg_get_constraintdef(id)))
            FROM _snowflake.checks_of(c.table_id) WHERE NOT is_for_swap
            UNION ALL
            SELECT copy, format('ALTER %I SET NOT NULL', attname) FROM pg_attribute
            WHERE attrelid = c.table_id AND attnum > 0 AND attnotnull
                AND current_setting('server_version_num')::integer < 180000
            UNION ALL
            SELECT copy, format('ALTER %I SET %s', name, setting) FROM _snowflake.column_settings(c.table_id)
            WHERE is_for_statistics OR number NOT IN (SELECT (col).number FROM unnest(c.changes))
        ) AS actions(target, action)
        GROUP BY target
        UNION ALL
        SELECT unnest(
            ARRAY(SELECT format('ALTER TABLE %s INHERIT %s', copy, unnest(c.parent_copies)))
            || ARRAY[format('ALTER TABLE %s NO INHERIT %s', copy, stand_in), 'DROP TABLE ' || stand_in])
        WHERE is_heir)
    FROM pg_class t
    LEFT JOIN pg_class toast ON toast.oid = t.reltoastrelid
    LEFT JOIN pg_am am ON am.oid = t.relam
    LEFT JOIN pg_tablespace s ON s.oid = t.reltablespace,
    _snowflake.part(c, 'copy') AS copy, _snowflake.part(c, 'parent') AS stand_in,
    LATERAL (SELECT c.parent_copies <> '{}' AND NOT t.relispartition) AS kind(is_heir)
    WHERE t.oid = c.table_id
$$;
COMMENT ON FUNCTION _snowflake.copy_sql IS 'internal: the statements that make an empty copy';

CREATE FUNCTION _snowflake.bound_sql(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET TimeZone = UTC
    SET bytea_output = hex
    AS $$ SELECT pg_get_expr(relpartbound, 0) FROM pg_class WHERE oid = table_id $$;
COMMENT ON FUNCTION _snowflake.bound_sql IS 'internal: a partition''s bound, or NULL';

-- Hashes what a table's copy should be like, so that a change has the copy made again. For a default partition this
-- includes the list of its siblings, because the copy may hold rows that belong in a newly added sibling.
CREATE FUNCTION _snowflake.shape(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    SELECT _snowflake.digest(ROW(
        _snowflake.copy_sql(c), c.parent_copies, bound, (_snowflake.row_key(c.table_id)).columns,
        ARRAY(SELECT ROW((col).name, map, layout, is_key)::text FROM unnest(c.changes)),
        relowner, relrowsecurity, relforcerowsecurity,
        ARRAY(
            SELECT sibling.inhrelid FROM pg_inherits own JOIN pg_inherits sibling USING (inhparent)
            WHERE own.inhrelid = c.table_id AND bound = 'DEFAULT' ORDER BY 1)
    )::text, 32)
    FROM pg_class, _snowflake.bound_sql(c.table_id) AS bound WHERE oid = c.table_id
$$;
COMMENT ON FUNCTION _snowflake.shape IS 'internal: a digest of what a table''s copy should be like';

CREATE FUNCTION _snowflake.parts_of(c _snowflake.copy) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY[c.table_id, to_regclass(_snowflake.part(c, 'copy')), to_regclass(_snowflake.part(c, 'log'))]
        || ARRAY(SELECT DISTINCT to_regclass(map) FROM unnest(c.changes) WHERE map IS NOT NULL ORDER BY 1)
$$;
COMMENT ON FUNCTION _snowflake.parts_of IS 'internal: a table, its copy, its log and its maps; NULL where missing';

-- The digest covers each way in which a write could bypass the log. TRUNCATE and a rewrite fire no row trigger, but
-- change relfilenode. A trigger or a column that was altered has a new xmin in the catalog, even if it was altered
-- back. A restore gives everything new OIDs.
CREATE FUNCTION _snowflake.fingerprint(c _snowflake.copy) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.digest(string_agg(ROW(t.oid, relfilenode, relowner,
        has_table_privilege(relowner, t.oid, 'INSERT'),
        ARRAY(
            SELECT CASE t.oid WHEN c.table_id THEN xmin::text ELSE ROW(attname, atttypid, atttypmod)::text END
            FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 ORDER BY attnum),
        ARRAY(
            SELECT xmin::text FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal
                AND (t.oid <> c.table_id OR tgname = ('!snowflake_' || c.name)::name) ORDER BY oid)
    )::text, '' ORDER BY place), 32)
    FROM unnest(_snowflake.parts_of(c)) WITH ORDINALITY AS parts(id, place) LEFT JOIN pg_class t ON t.oid = id
$$;
COMMENT ON FUNCTION _snowflake.fingerprint IS 'internal: a digest that changes whenever the log may have missed a write';

CREATE FUNCTION _snowflake.log_table_sql(c _snowflake.copy) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY[
        format('CREATE %sTABLE %s (%s%s) USING heap', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, log,
            CASE WHEN index_id IS NULL THEN 'place pg_catalog.tid, sign smallint, ' END,
            string_agg(concat(log_name, ' ', format_type(atttypid, -1),
                _snowflake.collation_sql(attrelid, attnum)), ', ' ORDER BY ordinality)),
        format('CREATE INDEX ON %s (%s)', log,
            CASE WHEN index_id IS NULL THEN 'place' ELSE string_agg(log_name, ', ' ORDER BY ordinality) END),
        -- A publication FOR ALL TABLES includes the log, and then forbids DELETE unless the log has a replica identity.
        format('ALTER TABLE %s REPLICA IDENTITY FULL', log)]
    FROM _snowflake.logged_columns(c) WITH ORDINALITY
    JOIN pg_attribute ON (attrelid, attnum) = (c.table_id, (source).number)
    JOIN pg_class t ON t.oid = attrelid, _snowflake.row_key(c.table_id), _snowflake.part(c, 'log') AS log
    GROUP BY relpersistence, index_id, log
$$;
COMMENT ON FUNCTION _snowflake.log_table_sql IS 'internal: the statements that make a table''s log';

CREATE FUNCTION _snowflake.run_ddl(action text, statements text[], reads_rows boolean, caller_path text)
    RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET check_function_bodies = off
    SET client_min_messages = warning
AS $$
    SELECT _snowflake.run_steps(action, ARRAY(
        SELECT ROW(NULL, statement, NULL, false, reads_rows, NULL, NULL)::_snowflake.step
        FROM unnest(statements) AS statement), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.run_ddl IS 'internal: run_steps for plain statements, without their notices';

-- The caller must lock out writers, so that each row is either in the pages counted here or logged by the new trigger.
CREATE FUNCTION _snowflake.create_copy(c _snowflake.copy, caller_path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    action CONSTANT text := format('copy %s', c.table_id);
    copy CONSTANT text := _snowflake.part(c, 'copy');
    size CONSTANT bigint := pg_relation_size(c.table_id) / current_setting('block_size')::integer;
    density double precision := 0;
BEGIN
    PERFORM _snowflake.run_ddl(action, _snowflake.copy_sql(c), true, caller_path);
    PERFORM _snowflake.close_part(copy::regclass, ARRAY[c.table_id], false, caller_path);
    IF c.holds_rows THEN
        PERFORM _snowflake.run_ddl(action,
            _snowflake.log_table_sql(c) || format('ALTER TABLE %s SET (autovacuum_enabled = off)', copy),
            false, caller_path);
        PERFORM _snowflake.close_part(_snowflake.part(c, 'log')::regclass, ARRAY[c.table_id], true, caller_path);
        PERFORM _snowflake.create_trigger(c, caller_path);
        density := coalesce(
            (SELECT reltuples / relpages FROM pg_class WHERE oid = c.table_id AND reltuples > 0 AND relpages > 0),
            _snowflake.number_from(format('SELECT pg_catalog.count(*) FROM ONLY %s '
                'WHERE ctid OPERATOR(pg_catalog.<) ''(32,0)''', c.table_id), caller_path)
                / greatest(least(size, 32), 1.0));
    END IF;
    UPDATE _snowflake.migration_tables
    SET stage = CASE WHEN c.holds_rows THEN 'created' ELSE 'copied' END,
        shape = _snowflake.shape(c), fingerprint = _snowflake.fingerprint(c), mirrored_in = NULL, compared_at = NULL,
        pages = size, pages_done = 0, rows_total = density * size, rows_done = 0, indexes_done = 0,
        indexes = (SELECT count(*) FROM _snowflake.twins(c))
    WHERE name = c.name;
END
$$;
COMMENT ON FUNCTION _snowflake.create_copy IS 'internal: makes a table''s copy, log and trigger';

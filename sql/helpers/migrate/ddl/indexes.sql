-- The steps that make indexes again, with the primary key, unique and exclusion constraints that they serve.

CREATE FUNCTION _snowflake.options_list(options text[], prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ')
    FROM pg_options_to_table(options)
$$;
COMMENT ON FUNCTION _snowflake.options_list IS 'internal: stored options as WITH (...) takes them';

CREATE FUNCTION _snowflake.index_parts(
    index_id oid, OUT method text, OUT body text, OUT predicate text
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT quote_ident(amname), substr(definition, length(head) + 1,
        length(definition) - length(head) - length(tail)), tail
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    JOIN pg_am am ON am.oid = relam,
    pg_get_indexdef(indexrelid) AS definition,
    format('CREATE %sINDEX %I ON %s%s USING %I ', CASE WHEN indisunique THEN 'UNIQUE ' END, relname,
        CASE relkind WHEN 'I' THEN 'ONLY ' END,
        (pg_identify_object(c.tableoid, indrelid, 0)).identity, amname) AS head,
    coalesce(' WHERE ' || pg_get_expr(indpred, indrelid), '') AS tail
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.index_parts IS
    'internal: an index''s access method, its columns and options, and its WHERE clause';

CREATE FUNCTION _snowflake.tablespace_clause(relation oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN reltablespace <> 0
            OR relkind <> 'I' AND current_setting('default_tablespace') <> ''
        THEN format(' TABLESPACE %I', spcname) ELSE ''
    END
    FROM pg_class c, pg_database, pg_tablespace s
    WHERE c.oid = relation AND datname = current_database()
        AND s.oid = coalesce(nullif(reltablespace, 0), dattablespace)
$$;
COMMENT ON FUNCTION _snowflake.tablespace_clause IS
    'internal: puts a new index where this one is, if it would not go there anyway';

CREATE FUNCTION _snowflake.index_attribute_steps(index_id oid) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(statement, lock, format('Restores a setting of %s.', c.oid::regclass))
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, LATERAL (
        SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I',
            indrelid::regclass, relname), 'ACCESS EXCLUSIVE'
        WHERE indisreplident
        UNION ALL
        SELECT format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname),
            'SHARE UPDATE EXCLUSIVE'
        WHERE indisclustered
        UNION ALL
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
            c.oid::regclass, attnum, attstattarget), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_attribute WHERE attrelid = index_id AND attstattarget >= 0
        UNION ALL
        SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', c.oid::regclass, extname),
            'ACCESS EXCLUSIVE'
        FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
        WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'x')
        UNION ALL
        SELECT _snowflake.comments_sql('pg_class', index_id), 'SHARE UPDATE EXCLUSIVE'
    ) AS settings(statement, lock)
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.index_attribute_steps IS
    'internal: restores what an index has besides its definition';

CREATE FUNCTION _snowflake.index_constraint(index_id oid) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.* FROM pg_index JOIN pg_constraint c ON (conrelid, conindid) = (indrelid, indexrelid)
    WHERE indexrelid = index_id AND contype IN ('p', 'u', 'x')
$$;
COMMENT ON FUNCTION _snowflake.index_constraint IS 'internal: the constraint that owns an index';

CREATE FUNCTION _snowflake.drop_index_steps(indexes oid[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(
        CASE WHEN con.oid IS NULL THEN format('DROP INDEX %s', c.oid::regclass)
            ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
        END, 'ACCESS EXCLUSIVE', 'It is made again below, with all its settings.')
    FROM pg_class c LEFT JOIN _snowflake.index_constraint(c.oid) con ON true
    WHERE c.oid = ANY (indexes) AND NOT relispartition ORDER BY c.oid
$$;
COMMENT ON FUNCTION _snowflake.drop_index_steps IS
    'internal: drops indexes, and with them those of their partitions';

-- With `other_table` and `other_name`, the same index is made under that name on another table of the same schema.
CREATE FUNCTION _snowflake.create_index_sql(
    index_id oid, other_table text DEFAULT NULL, other_name name DEFAULT NULL
) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(array_remove(CASE
        -- ADD CONSTRAINT ... USING INDEX supports neither partitioned indexes nor exclusion constraints.
        WHEN con.oid IS NOT NULL AND (relkind = 'I' OR indisexclusion) THEN ARRAY[
            add_constraint || left(definition, length(definition) - length(timing))
                || CASE WHEN contype = 'x' OR reloptions IS NULL THEN ''
                    ELSE format(' WITH (%s)', _snowflake.options_list(reloptions)) END
                || timing,
            CASE WHEN reltablespace <> 0
                THEN format('ALTER INDEX %s.%I SET%s', relnamespace::regnamespace, index_name, place) END]
        ELSE ARRAY[
            (SELECT format('CREATE %sINDEX %I ON ONLY %s USING %s %s%s%s',
                CASE WHEN indisunique THEN 'UNIQUE ' END, index_name, target, method, body, place, predicate)
            FROM _snowflake.index_parts(index_id)),
            add_constraint || CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END
                || format(' USING INDEX %I', index_name) || timing]
    END, NULL))
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN _snowflake.index_constraint(index_id) con ON true,
    _snowflake.tablespace_clause(index_id) AS place,
    pg_get_constraintdef(con.oid) AS definition,
    coalesce(other_table, indrelid::regclass::text) AS target,
    coalesce(other_name, relname) AS index_name,
    format('ALTER TABLE ONLY %s ADD CONSTRAINT %I ', target, index_name) AS add_constraint,
    concat(CASE WHEN condeferrable THEN ' DEFERRABLE' END,
        CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END) AS timing
    WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.create_index_sql IS
    'internal: makes one index again with its constraint, but not those of its partitions';

-- Each partition's index is made separately and then attached, so that it keeps its own name and settings.
CREATE FUNCTION _snowflake.index_steps(indexes oid[]) RETURNS SETOF _snowflake.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    (SELECT _snowflake.new_step(statement, 'ACCESS EXCLUSIVE',
        format('Restores index %s.', id::regclass), reads_rows => true)
    FROM unnest(indexes) AS id, _snowflake.create_index_sql(id) WITH ORDINALITY AS s(statement, place)
    ORDER BY id, place)
    UNION ALL
    (SELECT _snowflake.new_step(
        format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, inhrelid::regclass),
        'ACCESS EXCLUSIVE', format('Restores index %s.', inhparent::regclass))
    FROM _snowflake.with_children(indexes::regclass[]) JOIN pg_inherits ON inhrelid = table_id
    ORDER BY depth DESC, inhrelid)
    UNION ALL
    SELECT _snowflake.index_attribute_steps(id) FROM unnest(indexes) AS id
    UNION ALL
    SELECT _snowflake.comment_steps('pg_constraint', con.oid)
    FROM unnest(indexes) AS id, _snowflake.index_constraint(id) con
$$;
COMMENT ON FUNCTION _snowflake.index_steps IS
    'internal: makes indexes again, which must be listed with those of their partitions';

-- Creating partitions. The statements that this folder builds run under the caller's search_path (the argument `path`),
-- which event triggers and functions in index expressions may need. So they give every table and operator its schema.

CREATE FUNCTION _snowflake.most_new_partitions() RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN 1000;
COMMENT ON FUNCTION _snowflake.most_new_partitions IS
    'internal: the limit for one call, since each new partition holds locks until the commit';

-- SHARE UPDATE EXCLUSIVE makes two calls take turns, but neither blocks nor waits for readers and writers.
CREATE FUNCTION _snowflake.lock_partitioned(parent regclass, given @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key CONSTANT name := _snowflake.partition_key(parent);
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', parent);
    RETURN _snowflake.column_layout(parent, key, given, NULL);
END
$$;
COMMENT ON FUNCTION _snowflake.lock_partitioned IS
    'internal: locks a table against other changes to its partitions, and returns its layout';

-- CREATE TABLE ... PARTITION OF would block the table's readers and writers. ATTACH does not.
CREATE PROCEDURE _snowflake.add_partition(
    parent regclass, label text, ids int8range, model regclass, path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    child CONSTANT text := _snowflake.free_name(parent, '_' || label, '_v');
    owner regrole;
    storage text;
BEGIN
    SELECT c.relowner,
        concat(' USING ' || quote_ident(m.amname), ' TABLESPACE ' || quote_ident(t.spcname))
    INTO owner, storage
    FROM pg_class c
    LEFT JOIN pg_am m ON m.oid = c.relam
    LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace
    WHERE c.oid = parent;

    PERFORM _snowflake.run_all(ARRAY[
        format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS'
            ' INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s',
            child, parent, storage),
        format('ALTER TABLE %s OWNER TO %s', child, owner),
        format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)',
            parent, child, lower(ids), coalesce(upper(ids)::text, 'MAXVALUE')),
        format('COMMENT ON TABLE %s IS %L', child, _snowflake.partition_mark())
    ], path);
    PERFORM _snowflake.run_all(
        _snowflake.partition_settings_sql(child::regclass, parent, model)
        || _snowflake.close_table_sql(child::regclass, ARRAY[parent])
        || ARRAY(SELECT _snowflake.partition_policy_sql(parent, child::regclass)
            FROM _snowflake.row_security_of(ARRAY[parent]) WHERE is_enabled),
        path);
    RAISE NOTICE 'created partition %', child;
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partition IS 'internal: creates and attaches one partition';

CREATE PROCEDURE _snowflake.add_partitions(
    parent regclass, labels text[], ranges int8range[], models regclass[], path text
)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    FOR i IN 1..coalesce(cardinality(ranges), 0) LOOP
        CALL _snowflake.add_partition(parent, labels[i], ranges[i], models[i], path);
    END LOOP;
EXCEPTION
    WHEN lock_not_available THEN
        GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
        PERFORM _snowflake.raise_lock_timeout(
            format('add a partition to %s', parent), current_setting('lock_timeout'), context);
END
$$;
COMMENT ON PROCEDURE _snowflake.add_partitions IS
    'internal: creates partitions in rising order, and explains a wait that times out';

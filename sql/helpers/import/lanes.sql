-- How concurrent imports into one table avoid drawing the same ID, though they cannot see each other's rows. The IDs of
-- every tick are cut into 64 equal "lanes", and a transaction draws only from lanes on which it holds an advisory lock.
-- One lock covers its lane in all ticks, so a table never needs more than 64 locks.

CREATE TYPE _snowflake.import AS (
    table_id regclass,
    key name,
    layout @extschema@.snowflake_layout,
    -- How many IDs share one time.
    width bigint,
    -- The parts of a tick that the transaction has locked, as offsets from the tick's first ID, in the order of use. A
    -- lane gives two stretches: from a starting point to the lane's end, and from its beginning to that point.
    stretches int8range[]
);
COMMENT ON TYPE _snowflake.import IS 'internal: what a transaction knows of a table that it fills';

CREATE FUNCTION _snowflake.new_import(table_name regclass) RETURNS _snowflake.import
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    isolation CONSTANT text := current_setting('transaction_isolation');
    generated name[];
    in_primary_key name[];
    import _snowflake.import;
BEGIN
    IF isolation IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot find a free key at isolation level %s', isolation),
            DETAIL = 'The transaction would miss the keys that others commit while it runs.',
            HINT = 'Import after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    SELECT array_agg(attname ORDER BY attnum), array_agg(attname) FILTER (WHERE attnum = ANY (conkey))
    INTO generated, in_primary_key
    FROM pg_attribute
    LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
    WHERE attrelid = table_name AND attnum > 0
        AND _snowflake.default_layout(table_name, attname) IS NOT NULL;
    generated := coalesce(in_primary_key, generated, '{}');
    IF cardinality(generated) <> 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot tell which column of %s holds its IDs', table_name),
            DETAIL = coalesce(
                'These columns generate IDs: ' || nullif(array_to_string(generated, ', '), '') || '.',
                'No column has a default that generates IDs.'),
            HINT = 'Give the primary key a default such as snowflake_nextval(), which names its layout.';
    END IF;

    import.table_id := table_name;
    -- key_column refuses views and partitions. Locks are per table, so they would miss importers into the parent.
    import.key := (_snowflake.key_column(table_name, generated[1])).name;
    import.layout := _snowflake.default_layout(table_name, import.key);
    import.width := _snowflake.tick_width(import.layout);
    import.stretches := '{}';
    RETURN import;
END
$$;
COMMENT ON FUNCTION _snowflake.new_import IS 'internal: finds the key and the layout to import with';

CREATE FUNCTION _snowflake.keys_sql(import _snowflake.import) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('SELECT %2$I::bigint AS id FROM %1$s'
        ' WHERE %2$I::bigint OPERATOR(pg_catalog.>=) $1 AND %2$I::bigint OPERATOR(pg_catalog.<=) $2',
        import.table_id, import.key);
COMMENT ON FUNCTION _snowflake.keys_sql IS 'internal: a query for the table''s keys from $1 to $2';

-- Searches the table for unused IDs. With row_security off, a policy that would hide keys raises an error. `path`, the
-- caller's search_path, is needed because the planner expands SQL functions in the table's indexes, which may use it.
CREATE FUNCTION _snowflake.first_free_ids(
    import _snowflake.import, lowest bigint, highest bigint, path text, OUT first_id bigint,
    OUT last_id bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    keys CONSTANT text := _snowflake.keys_sql(import);
    first_taken CONSTANT text := keys || ' ORDER BY 1 LIMIT 1';
    first_gap CONSTANT text := 'SELECT id OPERATOR(pg_catalog.+) 1, last_free FROM (
            SELECT id, coalesce(pg_catalog.lead(id) OVER (ORDER BY id) OPERATOR(pg_catalog.-) 1, $2)
                AS last_free
            FROM (' || keys || ') AS keys
        ) AS gaps WHERE last_free OPERATOR(pg_catalog.>) id ORDER BY id LIMIT 1';
    taken bigint;
BEGIN
    -- From here on every name needs its schema: a user's overload could fit better than a built-in.
    PERFORM set_config('search_path',
        concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp'), true);
    EXECUTE first_taken INTO taken USING lowest, highest;
    IF taken OPERATOR(pg_catalog.=) lowest THEN
        EXECUTE first_gap INTO first_id, last_id USING lowest, highest;
    ELSE
        first_id := lowest;
        last_id := coalesce(taken OPERATOR(pg_catalog.-) 1, highest);
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.first_free_ids IS
    'internal: the first run of IDs between two bounds that no visible row has, or NULLs';

-- The settings and the path are as in first_free_ids.
CREATE FUNCTION _snowflake.keys_between(
    import _snowflake.import, from_id bigint, to_id bigint, most bigint, path text
) RETURNS SETOF bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    keys CONSTANT text := format('%s ORDER BY 1 %s LIMIT %s',
        _snowflake.keys_sql(import), CASE WHEN from_id > to_id THEN 'DESC' END, most);
BEGIN
    PERFORM set_config('search_path',
        concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp'), true);
    RETURN QUERY EXECUTE keys USING least(from_id, to_id), greatest(from_id, to_id);
END
$$;
COMMENT ON FUNCTION _snowflake.keys_between IS 'internal: the first keys on the way from one ID to another';

-- Locks one more lane (a share of every tick's IDs) for this transaction. The next value of import_turn, a "turn",
-- picks the lane and a starting point in it. A pair recurs only after as many turns as a tick has IDs, so IDs that one
-- transaction drew and never inserted are unlikely to be drawn by the next.
CREATE FUNCTION _snowflake.lock_lane(import _snowflake.import, tick bigint, path text)
    RETURNS int8range[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lanes CONSTANT integer := least(import.width, 64);
    size CONSTANT bigint := import.width / lanes;
    -- A step of the golden ratio keeps successive starting points far apart. An odd step reaches every point.
    step CONSTANT numeric := (size * 0.618034)::bigint | 1;
    -- This is "snow" in ASCII, to keep clear of the small numbers that applications lock.
    first_lock CONSTANT integer := 1936617335;
    table_lock CONSTANT integer := import.table_id::oid::integer;
    tried bigint[] := ARRAY(SELECT DISTINCT lower(s) / size FROM unnest(import.stretches) s);
    turn bigint;
    lane integer;
    busy_turn bigint;
    start bigint;
BEGIN
    <<search>>
    BEGIN
        WHILE cardinality(tried) < lanes LOOP
            turn := nextval('_snowflake.import_turn');
            lane := turn % lanes;
            CONTINUE WHEN lane = ANY (tried);
            tried := tried || lane::bigint;
            -- Do not lock a lane that is full in this tick, because an importer of other times may need it.
            CONTINUE WHEN (_snowflake.first_free_ids(
                import, tick + lane * size, tick + lane * size + (size - 1), path)).first_id IS NULL;
            EXIT search WHEN pg_try_advisory_xact_lock(table_lock, first_lock + lane);
            busy_turn := turn;
        END LOOP;

        IF busy_turn IS NULL THEN
            RAISE program_limit_exceeded USING
                MESSAGE = format('too many rows of %s have the time %s',
                    import.table_id, _snowflake.time_of(tick, import.layout)),
                DETAIL = format('Layout "%s" has %s IDs for one time, and all are taken.',
                    _snowflake.layout_text(import.layout), import.width),
                HINT = 'Pass finer times, or spread these rows out.';
        ELSIF cardinality(import.stretches) > 0 THEN
            -- Only an importer that holds no lane may wait. Two that waited for each other's lanes would deadlock.
            RAISE lock_not_available USING
                MESSAGE = format('other importers hold the IDs that %s has left for the time %s',
                    import.table_id, _snowflake.time_of(tick, import.layout)),
                DETAIL = format('Layout "%s" has %s IDs for one time. Importers take them in %s '
                    'shares, and keep those until they commit.',
                    _snowflake.layout_text(import.layout), import.width, lanes),
                HINT = 'Try again when they have committed, or import with fewer connections.';
        END IF;
        turn := busy_turn;
        lane := turn % lanes;
        PERFORM pg_advisory_xact_lock(table_lock, first_lock + lane);
    END;
    start := lane * size + mod(turn / lanes * step, size);
    RETURN array_remove(
        ARRAY[int8range(start, (lane + 1) * size), int8range(lane * size, start)], 'empty');
END
$$;
COMMENT ON FUNCTION _snowflake.lock_lane IS
    'internal: locks one more lane that has room in a tick, and returns its stretches';

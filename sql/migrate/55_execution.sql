-- How the procedures run their statements, and how they refuse to.

CREATE TYPE _snowflake.finding AS (
    -- 'risk', 'blocker', or 'denied' for a blocker that is a missing right.
    kind text,
    note text
);
COMMENT ON TYPE _snowflake.finding IS 'internal: something that a caller should know beforehand';

CREATE FUNCTION _snowflake.refuse_blockers(action text, findings _snowflake.finding[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    notes text;
    denied boolean;
BEGIN
    SELECT string_agg(note, chr(10)), bool_or(kind = 'denied') INTO notes, denied
    FROM unnest(findings) WHERE kind <> 'risk';
    IF notes IS NOT NULL THEN
        RAISE USING
            ERRCODE = CASE WHEN denied THEN '42501' ELSE '55000' END,
            MESSAGE = 'cannot ' || action,
            DETAIL = notes,
            HINT = 'Nothing was changed. Clear each of these, and call the procedure again.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_blockers IS 'internal: raises one error for all blockers';

CREATE FUNCTION _snowflake.not_owned(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'denied', format(
        '%s belongs to role %s. Call this as a role that has the rights of every owner.',
        oid::regclass, relowner::regrole)
    FROM pg_class WHERE oid = ANY (relations) AND NOT pg_has_role(relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.not_owned IS 'internal: the relations that the caller may not alter';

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

-- A statement that waits for an exclusive lock holds up every query behind it. So with no word from
-- the caller or the connection, the wait is short.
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
COMMENT ON FUNCTION _snowflake.lock_timeout IS 'internal: how long a procedure waits for each lock';

-- Definitions are printed for a bare search_path, and read back the same only under it. But event
-- triggers run under the path of the statement that fires them, and may need the caller's.
CREATE FUNCTION _snowflake.ddl_path(caller_path text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat_ws(', ', 'pg_catalog',
        (SELECT nullif(btrim(caller_path), '')
            FROM pg_event_trigger WHERE evtenabled <> 'D' LIMIT 1),
        'pg_temp')
$$;
COMMENT ON FUNCTION _snowflake.ddl_path IS 'internal: the search_path to run definitions under';

-- The SET clause puts the path back on return.
CREATE FUNCTION _snowflake.run(statement text, path text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed bigint;
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE statement;
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END
$$;
COMMENT ON FUNCTION _snowflake.run IS
    'internal: runs a statement under a search_path, and counts the rows that it changed';

CREATE FUNCTION _snowflake.run_all(statements text[], path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY coalesce(statements, '{}') LOOP
        PERFORM _snowflake.run(statement, path);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.run_all IS 'internal: runs statements in order under a search_path';

-- The first query on a table expands the SQL functions in its indexes, which may need the caller's
-- search_path. Later ones find them expanded, and can keep to the bare path.
CREATE FUNCTION _snowflake.load_indexes(table_id regclass, caller_path text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.run(format('SELECT FROM %s LIMIT 0', table_id), caller_path)
$$;
COMMENT ON FUNCTION _snowflake.load_indexes IS
    'internal: readies a table to be read under any path';

CREATE FUNCTION _snowflake.lock_sql(relation regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- LOCK would go on to every table under a view, and refuses a materialized view. Moving one to
    -- the schema that it is in locks it alone, and changes nothing.
    SELECT CASE WHEN relkind IN ('v', 'm')
        THEN format('ALTER %s SET SCHEMA %s',
            _snowflake.object_name('pg_class', relation), relnamespace::regnamespace)
        ELSE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', relation)
    END
    FROM pg_class WHERE oid = relation AND (relpersistence <> 't' OR relkind <> 'v')
$$;
COMMENT ON FUNCTION _snowflake.lock_sql IS
    'internal: locks a table or view exclusively; NULL for a view that nobody else can use';

CREATE FUNCTION _snowflake.raise_lock_timeout(action text, timeout text, context text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE lock_not_available USING
        MESSAGE = format('cannot %s: lock timeout', action),
        DETAIL = format('No lock was granted within %s for %s.',
            timeout, split_part(context, chr(10), 1)),
        HINT = 'Nothing was changed. Try again when long transactions have ended, '
            'or with a longer lock_timeout.';
END
$$;
COMMENT ON FUNCTION _snowflake.raise_lock_timeout IS 'internal: says which wait ran out';

CREATE FUNCTION _snowflake.free_name(beside regclass, ending text, before_number text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text;
    schema regnamespace;
    suffix text := ending;
    attempt integer := 1;
BEGIN
    SELECT relname, relnamespace INTO stem, schema FROM pg_class WHERE oid = beside;
    LOOP
        -- PostgreSQL would cut a long name at its end, which is what tells it from the table's.
        WHILE stem <> ''
            AND octet_length(stem || suffix) > current_setting('max_identifier_length')::integer
        LOOP
            stem := left(stem, -1);
        END LOOP;
        EXIT WHEN to_regclass(format('%s.%I', schema, stem || suffix)) IS NULL;
        attempt := attempt + 1;
        suffix := ending || before_number || attempt;
    END LOOP;
    RETURN format('%s.%I', schema, stem || suffix);
END
$$;
COMMENT ON FUNCTION _snowflake.free_name IS
    'internal: a table''s qualified name with an ending, numbered if that is taken';

-- Trials find out what would go wrong once the rows have their new keys, without changing a row. A trial is a condition
-- on each row that would change. It sees the present row as _old, and uses `future_sql` to evaluate an expression with
-- the new keys. These trials read the real rows, whereas those in rehearsal/ try code on empty temporary tables.

CREATE TYPE _snowflake.rekey_trial AS (
    -- `source` is the table whose rows are read. It is the target itself or one of the target's partitions.
    target regclass,
    source regclass,
    condition text,
    -- A second condition, which has a subquery. It goes into the WHERE clause, where PostgreSQL can plan it as a join.
    semi_join text,
    -- `subject` names the object that is tested. `note` is the blocker to report if any row meets the conditions.
    subject text,
    note text
);
COMMENT ON TYPE _snowflake.rekey_trial IS 'internal: a question about the rows that re-keying would change';

CREATE FUNCTION _snowflake.stored_in_sql(alias text, tables text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE tables WHEN '' THEN 'true' ELSE format(
        '%s.tableoid OPERATOR(pg_catalog.=) ANY (%L::pg_catalog.regclass[]::pg_catalog.oid[])',
        alias, tables) END
$$;
COMMENT ON FUNCTION _snowflake.stored_in_sql IS
    'internal: a condition that a row is in one of an array of tables; true for an empty string';

-- The subquery builds the future row with the name and the columns of `member`. So any expression that PostgreSQL
-- prints for that table, such as a check, can be evaluated on it.
CREATE FUNCTION _snowflake.future_sql(t _snowflake.rekey_target, member regclass, expression text)
    RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('(SELECT %s FROM (SELECT %s FROM (SELECT %s) AS written) AS %I)', expression,
        string_agg(CASE WHEN attgenerated = '' OR NOT uses_a_key THEN quote_ident(attname)
            ELSE format('%s AS %I', _snowflake.generation_sql(member, attnum), attname)
        END, ', ' ORDER BY attnum),
        string_agg(CASE WHEN place IS NULL THEN format('_old.%I', attname)
            ELSE format('coalesce(_map%s.new_id, _old.%2$I)::%3$s AS %2$I', place, attname, type_name)
        END, ', '),
        (SELECT relname FROM pg_class WHERE oid = member))
    FROM pg_attribute a,
        format_type(atttypid, atttypmod) AS type_name, array_position(t.columns, attname) AS place,
        LATERAL (SELECT EXISTS (
            SELECT FROM pg_attrdef d, pg_attribute used
            WHERE (adrelid, adnum) = (member, a.attnum) AND used.attrelid = member
                AND used.attname = ANY (t.columns)
                AND adbin::text ~ format(':varattno (0|%s) ', used.attnum))) AS uses(uses_a_key)
    WHERE attrelid = member AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION _snowflake.future_sql IS 'internal: an expression''s value after re-keying';

CREATE FUNCTION _snowflake.changes_sql(t _snowflake.rekey_target, member regclass, column_name name)
    RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s::text COLLATE "C" IS DISTINCT FROM _old.%I::text COLLATE "C"',
        _snowflake.future_sql(t, member, quote_ident(column_name)), column_name)
$$;
COMMENT ON FUNCTION _snowflake.changes_sql IS 'internal: a condition that a column''s value changes';

CREATE FUNCTION _snowflake.fits_sql(t _snowflake.rekey_target, member regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(_snowflake.future_sql(t, member,
        '(' || pg_get_partition_constraintdef(member) || ') IS NOT FALSE'), 'true')
$$;
COMMENT ON FUNCTION _snowflake.fits_sql IS
    'internal: a condition that a row is within a partition''s bounds after re-keying';

CREATE FUNCTION _snowflake.ends_in_sql(t _snowflake.rekey_target, member regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN member = t.table_id THEN 'true'
        WHEN t.moves THEN _snowflake.fits_sql(t, member)
        ELSE _snowflake.stored_in_sql('_old',
            ARRAY(SELECT p.member FROM _snowflake.with_partitions(ARRAY[member]) p)::text)
    END
$$;
COMMENT ON FUNCTION _snowflake.ends_in_sql IS
    'internal: a condition that a row is in a member of its target after re-keying';

CREATE FUNCTION _snowflake.scope_sql(table_id regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || table_id FROM pg_class WHERE oid = table_id
$$;
COMMENT ON FUNCTION _snowflake.scope_sql IS
    'internal: a table with its partitions, but without the tables that inherit from it';

-- One query runs all trials, so that the map is computed once. Trials with no `semi_join` share one scan per table.
CREATE FUNCTION _snowflake.trials_sql(
    r _snowflake.rekeying, trials _snowflake.rekey_trial[], keys_sql text
) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('WITH _map AS MATERIALIZED (%s) SELECT ARRAY(%s)', keys_sql, string_agg(format(
        'SELECT pg_catalog.unnest(ARRAY[%s]) FROM %s AS _old %s WHERE (%s) AND %s',
        tests, _snowflake.scope_sql(source), joins, changes, coalesce(semi_join, 'true')),
        ' UNION ALL '))
    FROM (
        SELECT target, source, semi_join, string_agg(format(
            'pg_catalog.max(CASE WHEN %s THEN %s ELSE 0 END)', condition, ordinality), ', ') AS tests
        FROM unnest(trials) WITH ORDINALITY GROUP BY target, source, semi_join
    ) AS scans
    JOIN unnest(r.targets) t ON t.table_id = target, LATERAL (
        SELECT string_agg(format('LEFT JOIN _map AS _map%s ON _map%1$s.old_id = _old.%I::bigint AND %s',
                place, name, _snowflake.stored_in_sql('_old', tables)), ' ') AS joins,
            string_agg(format('_map%s.new_id IS NOT NULL', place), ' OR ') AS changes
        FROM unnest(t.columns, t.only_in) WITH ORDINALITY AS c(name, tables, place)
    ) AS lookups
$$;
COMMENT ON FUNCTION _snowflake.trials_sql IS 'internal: a query for the numbers of the trials that hit';

-- Nested loops are off because the planner cannot estimate the map's size, and might read all of it for each row.
CREATE FUNCTION _snowflake.trial_findings(
    r _snowflake.rekeying, trials _snowflake.rekey_trial[], keys_sql text, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off
AS $$
DECLARE
    half CONSTANT integer := cardinality(trials) / 2;
    hits integer[];
BEGIN
    IF trials = '{}' THEN
        RETURN;
    END IF;
    hits := _snowflake.peek(
        _snowflake.trials_sql(r, trials, keys_sql), '{}', caller_path, calls_user_code => true)::integer[];
    RETURN QUERY SELECT DISTINCT 'blocker', (trials[hit]).note FROM unnest(hits) AS hit WHERE hit > 0;
EXCEPTION WHEN data_exception OR integrity_constraint_violation OR plpgsql_error
    OR read_only_sql_transaction
THEN
    -- An expression of the user's has failed on a new key, and the error does not say which one. So try each half of
    -- the trials by itself, until a single trial is left.
    IF half > 0 THEN
        RETURN QUERY
        SELECT * FROM _snowflake.trial_findings(r, trials[:half], keys_sql, caller_path)
        UNION
        SELECT * FROM _snowflake.trial_findings(r, trials[half + 1:], keys_sql, caller_path);
    ELSIF SQLSTATE = '25006' THEN
        RETURN NEXT ('risk'::text, format('New keys were not tried on %s, since it writes and '
            'this transaction is read-only.', (trials[1]).subject));
    ELSE
        RETURN NEXT ('blocker'::text, format('With new keys, %s fails: %s. Change or drop it first.',
            (trials[1]).subject, SQLERRM));
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.trial_findings IS 'internal: the blockers of the trials that hit a row';

-- What must be out of the way while keys change, and how it is put back.

CREATE TYPE _snowflake.pause AS (pause text[], resume text[]);
COMMENT ON TYPE _snowflake.pause IS 'internal: statements that suspend something, and restore it';

-- Left in place, a foreign key would run its ON UPDATE action and keep an event in memory for every
-- row. Added anew, it is checked by a single join.
CREATE FUNCTION _snowflake.foreign_key_pauses(linked _snowflake.column[])
    RETURNS SETOF _snowflake.pause
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copies(id, depth, is_distinct) AS (
        SELECT constraint_id, 0, true
        FROM _snowflake.foreign_key_pairs()
        JOIN unnest(linked) ON (to_table, to_number) = (table_id, number)
        UNION
        -- A partition's copy with a name of its own is added first, for its parent's to take over.
        SELECT c.oid, depth + 1, c.conname <> parent.conname
        FROM copies
        JOIN pg_constraint parent ON parent.oid = id
        JOIN pg_constraint c ON c.conparentid = id AND c.confrelid = parent.confrelid
    )
    SELECT
        ARRAY(SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
            WHERE depth = 0),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s',
            conrelid::regclass, conname, pg_get_constraintdef(id))
            || ARRAY(SELECT _snowflake.comments_sql('pg_constraint', id))
    FROM copies JOIN pg_constraint ON oid = id
    WHERE is_distinct ORDER BY depth DESC, id
$$;
COMMENT ON FUNCTION _snowflake.foreign_key_pauses IS
    'internal: drops and adds the foreign keys between linked columns';

-- A new key is no change to the row: it must not move updated_at, fill an audit log or be turned
-- into something else by a rule. Triggers marked ENABLE ALWAYS ask to see even such changes.
CREATE FUNCTION _snowflake.trigger_pauses(tables regclass[]) RETURNS SETOF _snowflake.pause
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- In PostgreSQL 14 only a superuser may disable a partition's copy of a trigger. The owner can
    -- drop the original, and make it again.
    WITH dropped AS (
        SELECT DISTINCT original.oid
        FROM pg_trigger copy JOIN pg_trigger original ON original.tgname = copy.tgname
        WHERE copy.tgrelid = ANY (tables) AND copy.tgenabled IN ('O', 'R')
            AND copy.tgisinternal AND NOT original.tgisinternal
            AND original.tgrelid IN (SELECT pg_partition_ancestors(copy.tgrelid))
    )
    SELECT ARRAY['DROP ' || _snowflake.object_name('pg_trigger', oid)],
        ARRAY(SELECT _snowflake.definition_sql('pg_trigger', oid))
    FROM dropped
    UNION ALL
    SELECT ARRAY[_snowflake.firing_sql(table_id, kind, name, 'D')],
        ARRAY[_snowflake.firing_sql(table_id, kind, name, state)]
    FROM (
        -- Not only those on UPDATE: a row that moves to another partition is deleted and inserted.
        SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger
        WHERE tgenabled IN ('O', 'R') AND NOT tgisinternal AND oid NOT IN (TABLE dropped)
        UNION ALL
        SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_enabled <> 'D'
    ) AS active(table_id, kind, name, state)
    WHERE table_id = ANY (tables)
$$;
COMMENT ON FUNCTION _snowflake.trigger_pauses IS
    'internal: disables and enables triggers and rules';

-- ALTER TABLE refuses a table with checks still deferred. There may be some from the caller's own
-- work, and a row that this transaction has written queues them again at any update.
CREATE FUNCTION _snowflake.deferred_checks_sql(tables regclass[]) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH deferrables AS (
        -- SET CONSTRAINTS reaches every constraint of that name in the schema.
        SELECT format('SET CONSTRAINTS %s.%I ', connamespace::regnamespace, conname) AS command,
            bool_and(condeferred) AS deferred
        FROM pg_constraint
        WHERE has_schema_privilege(connamespace, 'USAGE')
        GROUP BY connamespace, conname
        HAVING bool_or(condeferrable AND (conrelid = ANY (tables) OR confrelid = ANY (tables)))
    )
    SELECT ARRAY(SELECT command || 'IMMEDIATE' FROM deferrables)
        || ARRAY(SELECT command || 'DEFERRED' FROM deferrables WHERE deferred)
$$;
COMMENT ON FUNCTION _snowflake.deferred_checks_sql IS
    'internal: runs the deferred checks of tables now, and defers later ones again';

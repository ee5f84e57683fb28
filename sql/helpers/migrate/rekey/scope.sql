-- The tables and columns that a re-keying changes, and the foreign keys that could react. Nothing here takes a lock.

CREATE TYPE _snowflake.rekey_target AS (
    -- A target is a partitioned table with all of its partitions, or one ordinary table without the tables that inherit
    -- from it. `members` lists the table and those partitions.
    table_id regclass,
    members regclass[],
    columns name[],
    -- For each column, the members in which that column refers to the key, or '' for all members. The members can
    -- differ, because one partition can have a foreign key that the other partitions lack.
    only_in text[],
    -- Whether one of the columns is in a partition key, so that rows may change their partition.
    moves boolean
);
COMMENT ON TYPE _snowflake.rekey_target IS 'internal: what one UPDATE of a re-keying changes';

CREATE TYPE _snowflake.rekeying AS (
    key _snowflake.column,
    linked _snowflake.column[],
    -- The generated columns that PostgreSQL computes anew.
    derived _snowflake.column[],
    targets _snowflake.rekey_target[],
    -- Each foreign key whose ON UPDATE or ON DELETE action could fire. These are dropped while the keys change.
    foreign_keys oid[],
    relations regclass[]
);
COMMENT ON TYPE _snowflake.rekeying IS 'internal: everything that re-keying one key touches';

CREATE FUNCTION _snowflake.rekey_targets(linked _snowflake.column[])
    RETURNS _snowflake.rekey_target[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
    WITH members AS MATERIALIZED (
        SELECT * FROM _snowflake.with_partitions(ARRAY(
            SELECT table_id FROM unnest(linked)
            EXCEPT
            SELECT inhrelid FROM unnest(linked)
            JOIN pg_partitioned_table ON partrelid = table_id JOIN pg_inherits ON inhparent = table_id))
    ), columns AS (
        SELECT top, name, CASE WHEN bool_or(member = top) THEN ''
            ELSE array_agg(member ORDER BY member)::text END AS only_in
        FROM members JOIN unnest(linked) ON table_id = member GROUP BY top, name
    ), partition_keys AS (
        -- pg_depend lists a column as internally dependent on its own table only if the column is in the partition key.
        SELECT top, attname AS name
        FROM members
        JOIN pg_depend ON (classid, objid, refclassid, refobjid, deptype)
            = ('pg_class'::regclass, member, 'pg_class'::regclass, member, 'i')
        JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid)
        UNION
        -- A partition key that uses the whole row has no such records, and any column may affect it.
        SELECT top, name FROM members JOIN pg_partitioned_table ON partrelid = member
        JOIN columns USING (top) WHERE partexprs::text LIKE '%:varattno 0 %'
    )
    SELECT array_agg((top, list, names, only_in, moves)::_snowflake.rekey_target ORDER BY top)
    FROM (
        SELECT top, array_agg(name ORDER BY name) AS names, array_agg(only_in ORDER BY name) AS only_in,
            bool_or((top, name) IN (TABLE partition_keys)) AS moves
        FROM columns GROUP BY top
    ) AS changes
    JOIN (SELECT top, array_agg(member ORDER BY member) AS list FROM members GROUP BY top) AS lists
        USING (top)
$$;
COMMENT ON FUNCTION _snowflake.rekey_targets IS 'internal: sorts columns into one UPDATE a table';

CREATE FUNCTION _snowflake.derived_columns(r _snowflake.rekeying) RETURNS _snowflake.column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT _snowflake.column_of(attrelid, attname)
        FROM unnest(r.targets) t CROSS JOIN unnest(t.members) AS member
        JOIN pg_attribute ON attrelid = member AND attgenerated <> ''
        JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        -- When a row moves to another partition, all of its generated columns are computed again.
        WHERE t.moves OR EXISTS (
            SELECT FROM pg_depend
            JOIN pg_attribute used ON (used.attrelid, used.attnum) = (refobjid, refobjsubid)
            WHERE refclassid = 'pg_class'::regclass AND refobjid = member
                AND used.attname = ANY (t.columns)
                -- PostgreSQL 14 records the generated column as the dependent. Later versions record its expression.
                AND (classid, objid, objsubid) IN ((d.tableoid, d.oid, 0), (refclassid, adrelid, adnum))))
$$;
COMMENT ON FUNCTION _snowflake.derived_columns IS
    'internal: the generated columns that change with the linked ones';

-- A foreign key to a partitioned table has a child constraint for each partition, and the child is what fires. Only the
-- topmost constraint can be dropped, so the query climbs from each child to that one.
CREATE FUNCTION _snowflake.exposed_foreign_keys(r _snowflake.rekeying) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE exposed(id, parent) AS (
        SELECT oid, conparentid FROM pg_constraint, unnest(confkey) AS referenced
        WHERE contype = 'f' AND (
            (confrelid, referenced) IN (SELECT table_id::oid, number FROM unnest(r.linked || r.derived))
            -- A row that moves is deleted from its old partition, which fires any foreign key to that partition.
            OR confrelid IN (SELECT unnest(members)::oid FROM unnest(r.targets) WHERE moves)
            -- An ENABLE ALWAYS trigger still fires during re-keying. If it is a BEFORE UPDATE trigger for each row
            -- (type 19), it may change any column, and so fire the action of any foreign key to its table.
            OR confupdtype IN ('c', 'n', 'd') AND confrelid IN (
                SELECT tgrelid FROM unnest(r.linked) JOIN pg_trigger ON tgrelid = table_id
                WHERE tgenabled = 'A' AND tgtype & 19 = 19))
        UNION
        SELECT oid, conparentid FROM exposed JOIN pg_constraint ON oid = parent
    )
    SELECT ARRAY(SELECT id FROM exposed WHERE parent = 0 ORDER BY id)
$$;
COMMENT ON FUNCTION _snowflake.exposed_foreign_keys IS
    'internal: the foreign keys that reference a row or a column which may change';

-- In PostgreSQL 14 only a superuser may disable a partition's copy of a trigger. The table's owner can instead drop the
-- original trigger, and make it again afterwards.
CREATE FUNCTION _snowflake.triggers_to_drop(tables regclass[]) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE copied(id) AS (
        SELECT tgparentid FROM unnest(tables) AS table_id JOIN pg_trigger ON tgrelid = table_id
        WHERE tgenabled IN ('O', 'R') AND tgisinternal
        UNION
        SELECT tgparentid FROM copied JOIN pg_trigger ON oid = id
    )
    SELECT t.* FROM copied JOIN pg_trigger t ON oid = id WHERE NOT tgisinternal ORDER BY oid
$$;
COMMENT ON FUNCTION _snowflake.triggers_to_drop IS
    'internal: the triggers that cannot be disabled on these tables';

CREATE FUNCTION _snowflake.rekeying_of(table_name regclass, column_name name)
    RETURNS _snowflake.rekeying
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r _snowflake.rekeying;
BEGIN
    r.key := _snowflake.key_column(table_name, column_name);
    r.linked := _snowflake.linked_columns(r.key, with_parents => false);
    r.targets := _snowflake.rekey_targets(r.linked);
    r.derived := _snowflake.derived_columns(r);
    r.foreign_keys := _snowflake.exposed_foreign_keys(r);
    r.relations := ARRAY(
        SELECT member FROM _snowflake.with_partitions(_snowflake.tables_of(r.linked) || ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass
            FROM unnest(r.foreign_keys) AS id JOIN pg_constraint ON oid = id
            UNION
            -- A row that moves is inserted into its new partition, and its foreign keys then lock the rows that it
            -- refers to. Waiting for such a row half-way through could deadlock with the application, so the referenced
            -- tables are locked beforehand.
            SELECT confrelid FROM unnest(r.targets) t CROSS JOIN unnest(t.members) AS member
            JOIN pg_constraint ON conrelid = member AND contype = 'f' WHERE t.moves
            UNION
            SELECT tgrelid FROM _snowflake.triggers_to_drop(_snowflake.tables_of(r.linked))))
        GROUP BY member ORDER BY member <> table_name, member);
    RETURN r;
END
$$;
COMMENT ON FUNCTION _snowflake.rekeying_of IS 'internal: finds everything that a re-keying touches';

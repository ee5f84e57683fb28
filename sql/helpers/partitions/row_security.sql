-- Row security on the partitions that these procedures make. PostgreSQL applies a table's policies only to queries that
-- name the table, so a query that names a partition would bypass them.

CREATE FUNCTION _snowflake.partition_mark() RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN 'managed by snowflake_id'::text;
COMMENT ON FUNCTION _snowflake.partition_mark IS
    'internal: the comment on a partition whose row security follows that of its table';

-- Whether these procedures made a partition, which the comment from partition_mark() shows. Releases before 1.2.0 set
-- no comment, so without one a name such as events_2026_03 is enough. As a user may have chosen that name too, all the
-- partition's grants must then be ones that default privileges could have given.
CREATE FUNCTION _snowflake.is_our_partition(parent regclass, child regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(obj_description(child, 'pg_class') = _snowflake.partition_mark(),
        starts_with(c.relname, left(p.relname, 40)) AND _snowflake.time_in_name(child) IS NOT NULL
        AND NOT EXISTS (
            SELECT grantee, privilege_type FROM aclexplode(c.relacl) WHERE grantee <> c.relowner
            EXCEPT
            SELECT grantee, privilege_type FROM pg_default_acl, aclexplode(defaclacl)
            WHERE defaclobjtype = 'r' AND defaclnamespace IN (0, c.relnamespace)))
    FROM pg_class p, pg_class c WHERE p.oid = parent AND c.oid = child
$$;
COMMENT ON FUNCTION _snowflake.is_our_partition IS
    'internal: whether a partition''s row security is ours to change';

CREATE FUNCTION _snowflake.drop_partition_policy_sql(child regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('DROP POLICY %I ON %s', polname, child)
    FROM pg_policy WHERE polrelid = child AND polname = 'snowflake_through_table'
$$;
COMMENT ON FUNCTION _snowflake.drop_partition_policy_sql IS
    'internal: drops our policy from a partition, or NULL if it has none';

-- Builds a partition's policy, which allows no writes and shows a row only if the parent table shows it. Copies of the
-- parent's policies would go stale. With no policy, an owner under FORCE ROW LEVEL SECURITY would see an empty
-- partition, and so would PostgreSQL when it validates that owner's foreign key.
CREATE FUNCTION _snowflake.partition_policy_sql(parent regclass, child regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('CREATE POLICY snowflake_through_table ON %2$s FOR SELECT USING (EXISTS ('
        'SELECT FROM %1$s AS whole WHERE whole.%3$I OPERATOR(pg_catalog.=) %2$s.%3$I'
        ' AND whole.ctid OPERATOR(pg_catalog.=) %2$s.ctid))',
        parent, child, _snowflake.partition_key(parent))
$$;
COMMENT ON FUNCTION _snowflake.partition_policy_sql IS
    'internal: the policy by which a partition shows what its table shows';

-- Returns the statements that give our partitions their table's row security. They turn it off only on a partition that
-- has our policy snowflake_through_table, because on any other it was the user who turned it on.
CREATE FUNCTION _snowflake.follow_row_security_sql(parent regclass) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(statement ORDER BY child, place)
    FROM (
        SELECT oid::regclass AS child, relrowsecurity, relforcerowsecurity,
            _snowflake.drop_partition_policy_sql(oid) AS drop_policy
        FROM pg_inherits JOIN pg_class ON oid = inhrelid
        WHERE inhparent = parent AND relkind <> 'f'
        OFFSET 0
    ) AS children, _snowflake.row_security_of(ARRAY[parent]), unnest(ARRAY[
        -- The table has row security, but its partitions get none because that would break a role's dumps (see
        -- has_dump_to_spare). Revoke their grants instead, so that roles must go through the table.
        CASE WHEN NOT is_enabled AND (SELECT p.relrowsecurity FROM pg_class p WHERE p.oid = parent)
            THEN _snowflake.revoke_all_sql(child) END,
        CASE WHEN relrowsecurity <> is_enabled AND (is_enabled OR drop_policy IS NOT NULL)
            THEN format('ALTER TABLE %s %s ROW LEVEL SECURITY',
                child, CASE WHEN is_enabled THEN 'ENABLE' ELSE 'DISABLE' END) END,
        CASE WHEN relforcerowsecurity <> is_forced AND (is_forced OR drop_policy IS NOT NULL)
            THEN format('ALTER TABLE %s %s ROW LEVEL SECURITY',
                child, CASE WHEN is_forced THEN 'FORCE' ELSE 'NO FORCE' END) END,
        CASE WHEN NOT is_enabled THEN drop_policy
            WHEN drop_policy IS NULL THEN _snowflake.partition_policy_sql(parent, child) END
    ]) WITH ORDINALITY AS statements (statement, place)
    WHERE CASE WHEN statement IS NOT NULL THEN drop_policy IS NOT NULL
        OR _snowflake.is_our_partition(parent, child) END
$$;
COMMENT ON FUNCTION _snowflake.follow_row_security_sql IS
    'internal: what brings the row security of our partitions into line with their table, or NULL';

-- Updates the partitions' row security. A failure only warns, as an error would also roll back the new partitions.
CREATE PROCEDURE _snowflake.follow_row_security(parent regclass, path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statements CONSTANT text[] := _snowflake.follow_row_security_sql(parent);
BEGIN
    IF statements IS NOT NULL THEN
        -- Lock the table before its partitions, as queries do. The reverse order could deadlock with them.
        EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', parent);
        PERFORM _snowflake.run_all(statements, path);
        RAISE NOTICE 'gave the partitions of % its row security', parent;
    END IF;
EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN
    RAISE WARNING USING
        ERRCODE = SQLSTATE,
        MESSAGE = format('could not give the partitions of %s its row security', parent),
        DETAIL = format('The reason is: %s.', SQLERRM),
        HINT = 'The next call tries again.';
END
$$;
COMMENT ON PROCEDURE _snowflake.follow_row_security IS
    'internal: follows a change to a table''s row security in the partitions that we made';

-- Warns of user-made partitions whose grants bypass row security. The grants may be intended, so nothing is changed.
CREATE PROCEDURE _snowflake.report_open_partitions(parent regclass)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    children CONSTANT regclass[] := ARRAY(
        SELECT c.oid
        FROM pg_class p JOIN pg_inherits ON inhparent = p.oid JOIN pg_class c ON c.oid = inhrelid
        WHERE p.oid = parent AND p.relrowsecurity AND NOT c.relrowsecurity AND c.relkind <> 'f'
            AND NOT _snowflake.is_our_partition(parent, c.oid)
            AND EXISTS (SELECT FROM aclexplode(c.relacl) WHERE grantee <> c.relowner)
        ORDER BY c.relname);
BEGIN
    IF children <> '{}' THEN
        RAISE WARNING object_not_in_prerequisite_state USING
            MESSAGE = format('partitions of %s are open to roles that its row security binds', parent),
            DETAIL = format('%s of them have grants and no row security, such as %s.',
                cardinality(children), children[1]),
            HINT = format('Run COMMENT ON TABLE %s IS %L for each, and repeat this call.',
                children[1], _snowflake.partition_mark());
    END IF;
END
$$;
COMMENT ON PROCEDURE _snowflake.report_open_partitions IS
    'internal: warns of other partitions by which roles can go round a table''s row security';

-- Choosing the search_path that a statement runs under.
--
-- A user's checks, triggers, indexes and event triggers may need the caller's path. But on that path, another role's
-- overload could take the place of a function that our statement calls, and would run with the caller's rights. So:
--
-- - pg_catalog always comes first, and our own statements give each function and operator its schema.
-- - A query with a user's expression in it is parsed under the bare path (pg_catalog, pg_temp). See enter_path.
-- - DDL with a user's expression in it runs without the schemas that could supply an overload. See safe_path.

CREATE FUNCTION _snowflake.after_catalog(path text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp') $$;
COMMENT ON FUNCTION _snowflake.after_catalog IS 'internal: a search_path with pg_catalog in front';

-- This function's SET clause undoes the set_config when the function returns.
CREATE FUNCTION _snowflake.run(statement text, path text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed bigint;
BEGIN
    PERFORM set_config('search_path', _snowflake.after_catalog(path), true);
    EXECUTE statement;
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END
$$;
COMMENT ON FUNCTION _snowflake.run IS
    'internal: runs a statement that names everything in full, and counts the rows that it changed';

CREATE FUNCTION _snowflake.number_from(query text, path text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer bigint;
BEGIN
    PERFORM set_config('search_path', _snowflake.after_catalog(path), true);
    EXECUTE query INTO answer;
    RETURN answer;
END
$$;
COMMENT ON FUNCTION _snowflake.number_from IS 'internal: the answer of a query that names everything in full';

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

-- A query with this function in its FROM clause is parsed under the current search_path, but planned and run under
-- `path`. It is marked IMMUTABLE so that the planner calls it: by then the query's names are resolved, but the user's
-- SQL functions, which may need `path`, are not yet inlined. The caller needs a SET clause to restore its own path.
CREATE FUNCTION _snowflake.enter_path(path text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN pg_catalog.set_config('search_path', path, true);
COMMENT ON FUNCTION _snowflake.enter_path IS
    'internal: changes the search_path between the parsing and the planning of a query';

CREATE FUNCTION _snowflake.ddl_path(caller_path text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN EXISTS (
        SELECT FROM pg_event_trigger JOIN pg_proc ON pg_proc.oid = evtfoid
        WHERE evtenabled <> 'D' AND pronamespace <> '_snowflake'::regnamespace
            AND NOT EXISTS (SELECT FROM unnest(proconfig) AS s WHERE starts_with(s, 'search_path='))
    ) THEN caller_path ELSE '' END
$$;
COMMENT ON FUNCTION _snowflake.ddl_path IS
    'internal: the caller''s search_path if an event trigger has none of its own, or else an empty one';

CREATE FUNCTION _snowflake.has_callers_rights(role_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT role_id <> 0 AND pg_has_role(
        CASE WHEN role_id = 'pg_database_owner'::regrole THEN datdba ELSE role_id END,
        current_user, 'MEMBER')
    FROM pg_database WHERE datname = current_database()
$$;
COMMENT ON FUNCTION _snowflake.has_callers_rights IS
    'internal: whether a role gains nothing by having its code run as the caller';

CREATE FUNCTION _snowflake.schemas_on(path text) RETURNS name[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM set_config('search_path', _snowflake.after_catalog(path), true);
    RETURN pg_catalog.current_schemas(false);
END
$$;
COMMENT ON FUNCTION _snowflake.schemas_on IS 'internal: the schemas that a search_path leads to now';

-- Removes from `path` each schema that has a function or operator with a name that `statement` looks up, or in which
-- another role could create one. An extension's overloads are harmless if their owner has the caller's rights anyway:
-- citext, for example, overloads most operators, but only for its own type. `definitions` are expressions that
-- PostgreSQL prints and parses again during the statement. It prints them without any schema that is on the path, so
-- even their schema-qualified names are looked up.
CREATE FUNCTION _snowflake.safe_path(
    path text, statement text, definitions text, OUT kept text, OUT left_out text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    kept := path;
    IF path = '' OR definitions IS NULL
        AND NOT EXISTS (SELECT FROM _snowflake.called_names(statement) WHERE schema_name IS NULL)
    THEN
        RETURN;
    END IF;
    WITH names AS (
        SELECT * FROM _snowflake.called_names(statement) WHERE schema_name IS NULL
        UNION
        SELECT * FROM _snowflake.called_names(definitions)
    ), rivals AS MATERIALIZED (
        SELECT home FROM names JOIN _snowflake.callables() c ON c.name = called
        WHERE home IS DISTINCT FROM to_regnamespace(quote_ident(schema_name))
            AND NOT (_snowflake.has_callers_rights(c.owner) AND EXISTS (
                SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, id, 'e')))
    )
    SELECT coalesce(string_agg(quote_ident(nspname), ', ' ORDER BY place) FILTER (WHERE is_safe), ''),
        string_agg(quote_ident(nspname), ', ' ORDER BY place) FILTER (WHERE NOT is_safe)
    INTO kept, left_out
    FROM unnest(_snowflake.schemas_on(path)) WITH ORDINALITY AS listed(nspname, place)
    JOIN pg_namespace n USING (nspname), LATERAL (
        SELECT n.oid NOT IN (TABLE rivals) AND _snowflake.has_callers_rights(nspowner) AND NOT EXISTS (
            SELECT FROM aclexplode(nspacl)
            WHERE privilege_type = 'CREATE' AND NOT _snowflake.has_callers_rights(grantee))
    ) AS judged(is_safe)
    WHERE nspname <> 'pg_catalog' AND n.oid <> pg_my_temp_schema();
END
$$;
COMMENT ON FUNCTION _snowflake.safe_path IS
    'internal: the part of a search_path under which a statement means what it means under the bare one';

-- Writing the new keys into a table and all that reference it.

-- Each column's new value is `lookup`, with %s for its present one. No value that it yields may be
-- one that it changes: an updated row can move to a page that is still to come.
CREATE FUNCTION _snowflake.update_table(
    table_id regclass, columns name[], lookup text, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    pages bigint;
    batch bigint;
    done bigint := 0;
    changed bigint := 0;
    update_sql text;
BEGIN
    WITH RECURSIVE tree(id) AS (
        SELECT table_id::oid UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id
    )
    SELECT max(pg_relation_size(id)) / current_setting('block_size')::integer INTO pages FROM tree;
    batch := greatest(1024, pages / 100 + 1);

    -- All of a row's columns change at once, so a check that compares them sees no half-way state.
    SELECT format('UPDATE %s AS target SET %s WHERE (%s)', table_id,
        string_agg(format('%1$I = coalesce(%2$s, target.%1$I)', name, new_value), ', '),
        string_agg(new_value || ' IS NOT NULL', ' OR '))
    INTO update_sql
    FROM unnest(columns) AS name, format(lookup, format('target.%I::bigint', name)) AS new_value;

    WHILE done < pages LOOP
        changed := changed + _snowflake.run(update_sql || format(
            ' AND ctid OPERATOR(pg_catalog.>=) ''(%s,0)'''
            ' AND ctid OPERATOR(pg_catalog.<) ''(%s,0)''',
            done, least(done + batch, pages)), caller_path);
        done := least(done + batch, pages);
        RAISE NOTICE 'updating %: % %% done, % rows changed', table_id, done * 100 / pages, changed;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.update_table IS
    'internal: replaces values in columns of a table, a range of pages at a time';

CREATE FUNCTION _snowflake.update_linked(linked _snowflake.column[], lookup text, caller_path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target record;
BEGIN
    FOR target IN
        SELECT table_id, array_agg(name) AS columns FROM _snowflake.topmost(linked)
        GROUP BY table_id ORDER BY table_id
    LOOP
        PERFORM _snowflake.update_table(
            target.table_id, target.columns, lookup, caller_path);
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.update_linked IS 'internal: replaces values in all linked columns';

-- The statements run under the caller's search_path, for the sake of triggers and checks, so they
-- name the schema of every operator.
CREATE FUNCTION _snowflake.apply_map(
    key _snowflake.column, linked _snowflake.column[], map regclass, caller_path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- CASE spares most rows that stay a look into the map.
    template CONSTANT text := '(CASE WHEN %%1$s OPERATOR(pg_catalog.>=) ''%s''::bigint '
        'AND %%1$s OPERATOR(pg_catalog.<=) ''%s''::bigint THEN (SELECT %s FROM %s AS map WHERE '
        'map.old_id OPERATOR(pg_catalog.=) (%%1$s OPERATOR(pg_catalog.-) ''%s''::bigint)) END)';
    map_name CONSTANT text := replace(map::text, '%', '%%');
    lowest bigint;
    highest bigint;
    overlap boolean;
    shift bigint := 0;
BEGIN
    EXECUTE format('SELECT min(old_id), max(old_id), min(new_id) <= max(old_id) FROM %s', map)
    INTO lowest, highest, overlap;
    IF overlap THEN
        -- One row's new key may be another's old one, and a unique index looks at each row as it
        -- changes. So the old keys first move out of the way, above all others.
        EXECUTE format('SELECT greatest(max(%I), (SELECT max(new_id) FROM %s)) + 1 - $1 FROM %s',
            key.name, map, key.table_id)
        INTO shift USING lowest;
        PERFORM _snowflake.update_linked(linked,
            format(template, lowest, highest,
                format('map.old_id OPERATOR(pg_catalog.+) ''%s''::bigint', shift), map_name, 0),
            caller_path);
    END IF;
    PERFORM _snowflake.update_linked(linked,
        format(template, lowest + shift, highest + shift, 'map.new_id', map_name, shift),
        caller_path);
END
$$;
COMMENT ON FUNCTION _snowflake.apply_map IS 'internal: replaces each old key by its new one';

-- From the arguments of a plan to the columns that a migration is to move.

CREATE TYPE _snowflake.request AS (
    table_id regclass,
    column_name name,
    -- A key gets a default that generates IDs. Any other column is only widened, and has none of the settings below.
    is_key boolean,
    layout text,
    generator text,
    -- Whether the stored keys are replaced by IDs. With no time column, the times come from the keys, as in a UUIDv7.
    is_mapped boolean,
    time_column name,
    -- The zone in which a timestamp or date column is read, so that a resumed migration reads it the same way.
    time_zone text
);
COMMENT ON TYPE _snowflake.request IS 'internal: one column that an online migration moves, and how';

CREATE FUNCTION _snowflake.generator_name(given text) RETURNS text
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name CONSTANT text := regexp_replace(lower(btrim(given)), '^.*[.]| *[(] *[)]$', '', 'g');
BEGIN
    IF name <> ALL (_snowflake.generators()) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a generator', left(given, 100)),
            DETAIL = format('The generators are %s.',
                array_to_string(_snowflake.generators(), ', ')),
            HINT = 'Pass one of those names, or leave the argument out.';
    END IF;
    RETURN name;
END
$$;
COMMENT ON FUNCTION _snowflake.generator_name IS 'internal: the generator that a caller means';

CREATE FUNCTION _snowflake.stored_requests(migration_name text)
    RETURNS TABLE (place integer, r _snowflake.request, is_done boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT place,
        (table_id, column_name, is_key, layout, generator, is_mapped, time_column, time_zone)
            ::_snowflake.request,
        is_done
    FROM _snowflake.migration_columns c
    JOIN _snowflake.migration_members(migration_name) t ON (t.migration, t.name) = (c.migration, c.member)
    WHERE c.migration = migration_name AND table_id IS NOT NULL ORDER BY place
$$;
COMMENT ON FUNCTION _snowflake.stored_requests IS
    'internal: the requests that a migration has recorded, less those whose table was dropped';

CREATE FUNCTION _snowflake.require_same(table_id regclass, argument text, started text, given text)
    RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF started <> given THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a migration of %s is under way with another %s', table_id, argument),
            DETAIL = format('It was started with "%s".', started),
            HINT = 'Leave the argument out to resume it, or run snowflake_online_undo first.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.require_same IS 'internal: refuses an argument that contradicts the work so far';

-- `given` has the caller's arguments, with `rekey` as is_mapped. `stored` is the request of the migration being
-- resumed, if any, and supplies the arguments that the caller left out. If a column that `stored` names no longer
-- exists, it is taken to have been renamed, and the caller may give the new name.
CREATE FUNCTION _snowflake.key_request(given _snowflake.request, stored _snowflake.request, caller_path text)
    RETURNS _snowflake.request
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    t CONSTANT regclass := given.table_id;
    stored_key CONSTANT name := (_snowflake.column_of(t, stored.column_name)).name;
    key CONSTANT _snowflake.column :=
        _snowflake.named_column(t, coalesce(given.column_name, stored_key, _snowflake.primary_column(t)));
    layout CONSTANT @extschema@.snowflake_layout := _snowflake.column_layout(
        t, key.name, coalesce(given.layout, stored.layout)::@extschema@.snowflake_layout, 'twitter');
    time_name CONSTANT name := coalesce(given.time_column, stored.time_column);
    r _snowflake.request := (t, key.name, true, _snowflake.layout_text(layout),
        coalesce(given.generator, stored.generator), false, NULL::name, NULL::text);
    dated _snowflake.column;
BEGIN
    PERFORM _snowflake.require_same(t, 'column_name', stored_key, key.name);
    r.is_mapped := CASE
        WHEN stored.is_mapped THEN true
        WHEN given.is_mapped THEN NOT _snowflake.is_dated(t, key.name)
        WHEN NOT stored.is_mapped THEN false
        ELSE _snowflake.needs_new_values(key, layout, time_name IS NOT NULL, caller_path)
    END;
    PERFORM _snowflake.require_same(t, 'rekey', stored.is_mapped::text, r.is_mapped::text);
    IF NOT r.is_mapped THEN
        RETURN r;
    END IF;

    PERFORM _snowflake.require_same(t, 'layout', stored.layout, r.layout);
    -- One time_column serves all tables of a plan. A table may lack that column if its keys carry their own time.
    IF (_snowflake.column_of(t, time_name)).number IS NULL
        AND (stored.is_mapped AND time_name IS NULL OR _snowflake.carries_time(key, layout, caller_path))
    THEN
        RETURN r;
    ELSIF time_name IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is a key of type %s, which needs a time_column', _snowflake.label(key),
                key.base_type),
            DETAIL = 'Each row gets an ID that is dated by that column.',
            HINT = 'Pass it, as in time_column => ''created_at''.';
    END IF;
    dated := _snowflake.time_column(t, time_name);
    PERFORM _snowflake.require_same(
        t, 'time_column', (_snowflake.column_of(t, stored.time_column)).name, dated.name);
    r.time_column := dated.name;
    r.time_zone := CASE WHEN dated.base_type <> 'timestamptz'::regtype
        THEN coalesce(stored.time_zone, current_setting('TimeZone')) END;
    RETURN r;
END
$$;
COMMENT ON FUNCTION _snowflake.key_request IS 'internal: how a table''s key is to be moved';

CREATE FUNCTION _snowflake.table_on_path(name text, caller_path text) RETURNS regclass
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', caller_path, true);
    RETURN pg_catalog.to_regclass(name);
END
$$;
COMMENT ON FUNCTION _snowflake.table_on_path IS 'internal: the table that a caller means by a name, or NULL';

CREATE FUNCTION _snowflake.widen_request(spelled text, caller_path text) RETURNS _snowflake.request
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[];
    table_id regclass;
    col _snowflake.column;
BEGIN
    BEGIN
        parts := parse_ident(spelled);
    EXCEPTION WHEN invalid_parameter_value THEN
        -- parse_ident's error has no hint and quotes the whole text, however long. A better error is raised below.
        parts := '{}';
    END;
    IF cardinality(parts) IN (2, 3) THEN
        table_id := _snowflake.table_on_path(
            (SELECT string_agg(quote_ident(part), '.') FROM unnest(trim_array(parts, 1)) AS part), caller_path);
    END IF;
    IF table_id IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L in widen is no column of a table', left(spelled, 200)),
            DETAIL = 'Each entry is the name of an existing table, a dot and the name of a column.',
            HINT = 'Pass such as widen => ''{visits.user_id, audit.events.user_id}''.';
    END IF;
    col := _snowflake.named_column(table_id, parts[cardinality(parts)]::name);
    IF col.base_type <> ALL ('{int2,int4,int8,numeric,text,varchar}'::regtype[]) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s cannot be widened', _snowflake.label(col)),
            DETAIL = format('Its type is %s, and only numbers keep their values.', col.base_type),
            HINT = 'To have it follow a key that gets new values, add a foreign key. That may be NOT VALID.';
    END IF;
    RETURN (table_id, col.name, false, NULL::text, NULL::text, false, NULL::name, NULL::text);
END
$$;
COMMENT ON FUNCTION _snowflake.widen_request IS 'internal: the column that an entry of widen names';

-- A copy, log or map also identifies its migration, so that undo works even after all the user's tables were dropped.
CREATE FUNCTION _snowflake.migration_with(table_name regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT min(migration) FROM _snowflake.migration_members(), pg_class c
    WHERE c.oid = table_name
        AND (table_id = table_name OR _snowflake.is_migration_table(relname) AND right(relname, 8) = name)
$$;
COMMENT ON FUNCTION _snowflake.migration_with IS 'internal: the migration that a table is part of, or NULL';

-- If a running migration already moves one of the requested columns, the plan resumes that migration and adds the other
-- columns to it. If the arguments request no column, the plan resumes the migration that one of `tables` is part of.
-- With `one_table`, a table without a usable key is an error instead of being skipped.
CREATE FUNCTION _snowflake.requests_for(
    tables regclass[], given _snowflake.request, widen text[], one_table boolean, caller_path text,
    OUT migration_name text, OUT requests _snowflake.request[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    widened CONSTANT _snowflake.request[] :=
        ARRAY(SELECT DISTINCT _snowflake.widen_request(entry, caller_path) FROM unnest(widen) AS entry);
    keyed regclass[];
    stored record;
    refusals text[];
BEGIN
    PERFORM _snowflake.require_table(id) FROM unnest(tables) AS id;
    keyed := ARRAY(
        SELECT id FROM unnest(tables) WITH ORDINALITY AS listed(id, place) JOIN pg_class c ON c.oid = id
        WHERE NOT _snowflake.is_migration_table(relname) AND relnamespace <> '_snowflake'::regnamespace
            AND (given.column_name IS NOT NULL OR _snowflake.has_own_key(id))
        GROUP BY id ORDER BY min(place));
    migration_name := (
        SELECT min(m.name) FROM _snowflake.migrations m, _snowflake.stored_requests(m.name)
        WHERE (r).is_key AND (r).table_id = ANY (tables) OR r = ANY (widened));
    IF migration_name IS NULL AND keyed = '{}' AND widened = '{}' THEN
        migration_name := (SELECT min(_snowflake.migration_with(id)) FROM unnest(tables) AS id);
        -- Keep a lone table although it has no usable key, so that key_request or a later check says what it lacks.
        keyed := CASE WHEN migration_name IS NULL AND (one_table OR cardinality(tables) = 1)
            THEN ARRAY(SELECT unnest(tables)) ELSE '{}' END;
    END IF;

    requests := '{}';
    FOR stored IN SELECT * FROM _snowflake.stored_requests(migration_name) LOOP
        given.table_id := (stored.r).table_id;
        keyed := CASE WHEN (stored.r).is_key THEN array_remove(keyed, given.table_id) ELSE keyed END;
        CONTINUE WHEN stored.is_done;
        requests := requests || CASE WHEN (stored.r).is_key AND given.table_id = ANY (tables)
            THEN _snowflake.key_request(given, stored.r, caller_path) ELSE stored.r END;
    END LOOP;
    FOR place IN 1..cardinality(keyed) LOOP
        given.table_id := keyed[place];
        BEGIN
            requests := requests || _snowflake.key_request(given, NULL, caller_path);
        EXCEPTION WHEN invalid_parameter_value THEN
            IF cardinality(keyed) = 1 THEN
                RAISE;
            END IF;
            refusals := refusals || SQLERRM;
        END;
    END LOOP;
    IF refusals IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the arguments do not fit %s of the tables', cardinality(refusals)),
            DETAIL = array_to_string(refusals, chr(10)),
            HINT = 'Leave those tables out. Keys such as country codes are best left as they are, and the '
                'others can move in a plan of their own.';
    END IF;
    requests := requests || ARRAY(
        SELECT w FROM unnest(widened) w
        WHERE (w.table_id, w.column_name) NOT IN (
            SELECT table_id, column_name FROM unnest(requests)
            UNION ALL
            SELECT (r).table_id, (r).column_name FROM _snowflake.stored_requests(migration_name))
        ORDER BY w.table_id, w.column_name);
END
$$;
COMMENT ON FUNCTION _snowflake.requests_for IS
    'internal: the migration that a plan resumes, if any, and the columns that are left to move';

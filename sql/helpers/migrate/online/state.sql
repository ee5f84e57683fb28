-- The online path: a new bigint column beside each old one, kept in step by a trigger, filled in
-- batches and indexed concurrently. A short transaction then swaps the two.
--
-- A migration has no list of the steps that it has done. Each plan works out which helper objects
-- the tables need as they are now, and compares that with the catalog. So it resumes after any
-- interruption, and follows changes to the schema.
--
-- This file has what little a migration does record: its settings, in the comment of a function
-- that takes the table's row type. That follows the table through a rename and a dump, needs no
-- right in the extension's schema, and is in no publication.

CREATE TYPE _snowflake.migration AS (
    table_id regclass,
    -- Every helper object's name starts with this.
    name text,
    -- The schema of the helper functions.
    home regnamespace,
    -- NULL before the first step.
    stored jsonb,
    -- The rest is NULL after the swap.
    settings jsonb,
    a _snowflake.adoption,
    -- Only for a uuid key: the column that dates the IDs, and the table that pairs them with uuids.
    dated _snowflake.column,
    map text
);
COMMENT ON TYPE _snowflake.migration IS 'internal: an online migration of one key';

-- Anyone may make a function of such a name, so only those of the table's owner count.
CREATE FUNCTION _snowflake.migrations() RETURNS SETOF _snowflake.migration
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT c.oid::regclass, proname::text, pronamespace::regnamespace,
        coalesce(obj_description(p.oid, 'pg_proc'), '{}')::jsonb,
        NULL::jsonb, NULL::_snowflake.adoption, NULL::_snowflake.column, NULL
    FROM pg_proc p
    JOIN pg_type t ON t.oid = proargtypes[0]
    JOIN pg_class c ON c.oid = typrelid
    WHERE proname LIKE 'snowflake!_online!_%' ESCAPE '!'
        AND proname = _snowflake.migration_of(proname) AND pg_has_role(proowner, relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.migrations IS 'internal: the online migrations, as they are stored';

CREATE FUNCTION _snowflake.stored_migration(table_name regclass) RETURNS _snowflake.migration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
DECLARE
    m _snowflake.migration;
BEGIN
    PERFORM _snowflake.require_table(table_name);
    SELECT * INTO m FROM _snowflake.migrations() WHERE table_id = table_name;
    IF NOT FOUND THEN
        m.table_id := table_name;
        -- Not from the OID, so that a plan that was saved from one database runs in its copies.
        m.name := 'snowflake_online_' || _snowflake.digest(table_name::text, 8);
        m.home := (SELECT relnamespace FROM pg_class WHERE oid = table_name);
    END IF;
    RETURN m;
END
$$;
COMMENT ON FUNCTION _snowflake.stored_migration IS
    'internal: a table''s migration as it is stored, or a new one';

CREATE FUNCTION _snowflake.record_name(m _snowflake.migration) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('FUNCTION %s.%s(%s)', m.home, m.name, m.table_id) $$;
COMMENT ON FUNCTION _snowflake.record_name IS 'internal: the function that records a migration';

CREATE FUNCTION _snowflake.record_sql(m _snowflake.migration, state jsonb) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT format('COMMENT ON %s IS %L', _snowflake.record_name(m), state) $$;
COMMENT ON FUNCTION _snowflake.record_sql IS 'internal: stores the state of a migration';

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

-- A column that is gone was renamed, and the caller may give its new name.
CREATE FUNCTION _snowflake.require_same_settings(m _snowflake.migration) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed record;
BEGIN
    FOR changed IN
        SELECT key, value FROM jsonb_each_text(m.stored)
        WHERE value <> m.settings ->> key AND CASE
            WHEN key IN ('column_name', 'time_column')
                THEN (_snowflake.column_of(m.table_id, value::name)).number IS NOT NULL
            ELSE key = 'layout' AND m.map IS NOT NULL
        END
    LOOP
        RAISE invalid_parameter_value USING
            MESSAGE = format('a migration of %s is under way with another %s',
                m.table_id, changed.key),
            DETAIL = format('It was started with "%s".', changed.value),
            HINT = 'Leave the argument out to resume it, or run snowflake_online_undo first.';
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.require_same_settings IS
    'internal: refuses arguments that contradict the work done so far';

-- `given` has the caller's arguments by name. What it leaves out comes from the stored settings.
CREATE FUNCTION _snowflake.migration_for(table_name regclass, given jsonb)
    RETURNS _snowflake.migration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    m _snowflake.migration := _snowflake.stored_migration(table_name);
    asked CONSTANT jsonb := coalesce(m.stored, '{}') || jsonb_strip_nulls(given);
    generator CONSTANT text := _snowflake.generator_name(asked ->> 'generator');
BEGIN
    IF m.stored ? 'finish' THEN
        RETURN m;
    END IF;
    m.a := _snowflake.adoption_of(table_name, (asked ->> 'column_name')::name,
        (asked ->> 'layout')::@extschema@.snowflake_layout, '{numeric,text,varchar,uuid}',
        generator);
    IF (m.a).key.base_type = 'uuid'::regtype THEN
        IF NOT asked ? 'time_column' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s is a uuid key, which needs a time_column',
                    _snowflake.label((m.a).key)),
                DETAIL = 'Each row gets an ID that is dated by that column.',
                HINT = 'Pass it, as in time_column => ''created_at''.';
        END IF;
        m.dated := _snowflake.time_column(table_name, (asked ->> 'time_column')::name);
        m.map := format('%s.%s_map', m.home, m.name);
    END IF;
    m.settings := jsonb_strip_nulls(jsonb_build_object(
        'column_name', (m.a).key.name, 'layout', _snowflake.layout_text((m.a).layout),
        'generator', generator, 'time_column', (m.dated).name,
        -- The zone is kept, so that another connection reads the remaining times in the same way.
        'time_zone', CASE WHEN (m.dated).base_type <> 'timestamptz'::regtype
            THEN coalesce(asked ->> 'time_zone', current_setting('TimeZone')) END));
    PERFORM _snowflake.require_same_settings(m);
    RETURN m;
END
$$;
COMMENT ON FUNCTION _snowflake.migration_for IS
    'internal: a table''s migration, with everything that it touches now';

-- Whoever runs the first steps, the table's owner must be able to run the rest.
CREATE FUNCTION _snowflake.hand_over_sql(m _snowflake.migration, object text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER %s OWNER TO %s', object, relowner::regrole)
    FROM pg_class
    WHERE oid = m.table_id AND _snowflake.can_become(current_user, relowner)
        AND has_schema_privilege(relowner, m.home, 'CREATE')
$$;
COMMENT ON FUNCTION _snowflake.hand_over_sql IS
    'internal: gives a helper object to the table''s owner; NULL where that is not allowed';

CREATE FUNCTION _snowflake.start_steps(m _snowflake.migration) RETURNS SETOF _snowflake.step
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.new_step(concat_ws('; ',
        CASE WHEN m.stored IS NULL THEN concat_ws('; ',
            format('CREATE %s RETURNS void LANGUAGE sql AS %L', _snowflake.record_name(m),
                '-- Its comment records a migration. See snowflake_online_progress().'),
            _snowflake.hand_over_sql(m, _snowflake.record_name(m)))
        END,
        _snowflake.record_sql(m, m.settings || jsonb_build_object('started_at',
            coalesce(m.stored -> 'started_at', to_jsonb(clock_timestamp()))))),
        'none', phase => 'prepare', undo => 'DROP ' || _snowflake.record_name(m),
        -- Later steps compare values, and so lose the unsafe part of the search_path. An event trigger
        -- that needs that part had better fail here, while nothing has changed.
        definitions => '=')
    WHERE m.settings IS DISTINCT FROM m.stored - 'started_at'
$$;
COMMENT ON FUNCTION _snowflake.start_steps IS 'internal: records a migration, unless that is done';

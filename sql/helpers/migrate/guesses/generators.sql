-- Guessing whether another generator made the stored keys, or a trigger, a sequence or the application sets new ones.

-- Builds a condition that the time inside the key `id` is within a day of the row's time `at`. The day allows for any
-- time zone and for a column of type date.
CREATE FUNCTION _snowflake.agrees_sql(layout @extschema@.snowflake_layout) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format($sql$(CASE WHEN id BETWEEN 0 AND %L::bigint THEN pg_catalog.abs(
            pg_catalog.date_part('epoch', at) - pg_catalog.date_part('epoch',
                _snowflake.time_of(id, %3$L::%2$s.snowflake_layout))) <= 86400::float8
        END IS TRUE)$sql$,
        _snowflake.id_in_tick(_snowflake.tick_at(ends_at - interval '1 us', layout), _snowflake.tick_width(layout), 0),
        '@extschema@', layout)
    FROM _snowflake.layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.agrees_sql IS
    'internal: a condition that holds where `id` is dated within a day of `at`';

-- Samples keys of 2^32 and above, and counts those whose time in `layout` disagrees with the row's time column.
-- `preset` is the built-in layout in which most of those keys do agree, or NULL if none fits at least half of them.
CREATE FUNCTION _snowflake.compare_times(
    key _snowflake.column, time_column name, layout @extschema@.snowflake_layout, caller_path text,
    OUT sampled bigint, OUT disagreeing bigint, OUT preset text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- No other generator uses the layout of our daily counters.
    presets CONSTANT text[] := array_remove(_snowflake.preset_names(), 'daily');
    counts bigint[];
BEGIN
    SELECT _snowflake.sample(key.table_id, 16, ARRAY[
        format('SELECT ARRAY[count(*), count(*) FILTER (WHERE disagrees), %s] FROM (SELECT *, NOT %s '
            'AS disagrees FROM (SELECT %s AS id, CASE WHEN %4$I BETWEEN ''1970-01-01'' AND '
            '''9999-01-01'' THEN %4$I::timestamptz END AS at FROM',
            string_agg(format('count(*) FILTER (WHERE disagrees AND %s)',
                _snowflake.agrees_sql(name::@extschema@.snowflake_layout)), ', ' ORDER BY place),
            _snowflake.agrees_sql(layout), _snowflake.bigint_or_null_sql(quote_ident(key.name)),
            time_column),
        'OFFSET 0) AS stored WHERE id >= 4294967296 AND at IS NOT NULL) AS compared'
    ], caller_path)::bigint[]
    INTO counts FROM unnest(presets) WITH ORDINALITY AS p(name, place);
    sampled := counts[1];
    disagreeing := counts[2];
    SELECT name INTO preset FROM unnest(presets, counts[3:]) AS p(name, fitting)
    WHERE fitting > 0 AND 2 * fitting >= disagreeing ORDER BY fitting DESC, name;
END
$$;
COMMENT ON FUNCTION _snowflake.compare_times IS
    'internal: how a sample of keys agrees with a time column, and which preset would agree better';

CREATE FUNCTION _snowflake.other_generator_risk(
    key _snowflake.column, layout @extschema@.snowflake_layout, caller_path text
) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := _snowflake.label(key);
    best record;
    example bigint;
BEGIN
    IF key.base_type = ANY ('{int2,int4,uuid}'::regtype[]) THEN
        RETURN;
    END IF;
    SELECT * INTO best
    FROM (
        SELECT attname, attnum, attname ~* 'creat|insert|added' AS is_birth FROM pg_attribute
        WHERE attrelid = key.table_id AND attnum > 0
            AND (_snowflake.column_of(attrelid, attname)).base_type
                = ANY ('{timestamptz,timestamp,date}'::regtype[])
        ORDER BY 3 DESC, 2 LIMIT 4
    ) AS times, _snowflake.compare_times(key, attname, layout, caller_path)
    WHERE sampled > 0
    ORDER BY disagreeing = 0 DESC, preset IS NULL, disagreeing::real / sampled, is_birth DESC, attnum;

    IF best.preset IS NOT NULL THEN
        RETURN NEXT format('Keys in %s seem to come from another generator: they disagree with %I '
            'in layout "%s", and fit the preset "%4$s". Pass layout => ''%4$s'', or have '
            'snowflake_rekey replace them afterwards.', label, best.attname, layout, best.preset);
    ELSIF (2 * best.disagreeing <= best.sampled) IS NOT TRUE
        AND (best.is_birth OR _snowflake.default_layout(key.table_id, key.name) IS NULL) THEN
        example := _snowflake.sample(key.table_id, 16, ARRAY[
            format('SELECT min(id) FROM (SELECT %s AS id FROM',
                _snowflake.bigint_or_null_sql(quote_ident(key.name))),
            format(') AS stored WHERE id >= %s', _snowflake.first_month_limit(layout))
        ], caller_path)::bigint;
        -- A key that decodes to a future time is reported elsewhere, as a blocker.
        IF example < _snowflake.min_id(_snowflake.now(), layout) THEN
            RETURN NEXT format('Keys in %s may come from another generator: layout "%s" dates %s to '
                '%s, and no time column agrees. If that is wrong, pass the layout that made them.',
                label, layout, example,
                to_char(_snowflake.time_of(example, layout) AT TIME ZONE 'UTC', 'YYYY-MM-DD'));
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.other_generator_risk IS
    'internal: whether stored keys would be misdated in a layout';

CREATE FUNCTION _snowflake.drawing_risks(adoptions _snowflake.adoption[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS MATERIALIZED (
        SELECT key, family, generator, _snowflake.label(key) AS label, attidentity, d.oid AS default_id, relname
        FROM unnest(adoptions) JOIN pg_attribute ON (attrelid, attnum) = ((key).table_id, (key).number)
        JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        WHERE _snowflake.default_layout(attrelid, attname) IS NULL
    ), sequences AS MATERIALIZED (
        SELECT seqrelid, c.relname AS name, keys.relname AS table_name, seqincrement, label, generator
        FROM keys, LATERAL (
            SELECT sequence_id FROM _snowflake.own_sequences(ARRAY[key])
            UNION
            SELECT refobjid FROM pg_depend
            WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, default_id, 'pg_class'::regclass)
        ) AS drawn JOIN pg_sequence ON seqrelid = sequence_id JOIN pg_class c ON c.oid = seqrelid
    ), routines AS MATERIALIZED (
        SELECT * FROM _snowflake.user_routines()
    ), setters AS MATERIALIZED (
        -- Type 7 is a BEFORE INSERT trigger for each row. The pattern finds an assignment to the key of NEW.
        SELECT t.oid, label FROM keys CROSS JOIN unnest(family) col
        JOIN pg_trigger t ON tgrelid = col.table_id JOIN routines ON routine = tgfoid
        WHERE tgtype & 7 = 7 AND tgparentid = 0 AND tgenabled <> 'D'
            AND translate(lower(code), '"', '') ~ format('into( strict)? new[.]%1$s|new[.]%1$s ?:=|'
                '(;|begin|then|else|loop) ?new[.]%1$s ?=', _snowflake.word_pattern((key).name))
    )
    SELECT 'risk', format('%s sets %s itself, and may keep it from getting IDs. Drop or change it.',
        pg_describe_object('pg_trigger'::regclass, oid, 0), label)
    FROM setters
    UNION ALL
    SELECT f.* FROM keys, _snowflake.shared_risk('%s had no default, so the application may supply the keys. Only an '
        'INSERT that leaves the key out gets an ID.', label) f
    WHERE default_id IS NULL AND attidentity = '' AND (key).base_type <> 'uuid'::regtype
        AND label NOT IN (SELECT label FROM setters)
    UNION ALL
    SELECT f.* FROM sequences, _snowflake.shared_risk(format('Sequence %%s steps by %s, as it does for an ORM that '
        'calls it by name. Have the application leave the key to its default.', seqincrement),
        seqrelid::regclass::text) f
    WHERE seqincrement <> 1
    UNION ALL
    SELECT 'risk', format('Function %s uses sequence %s, which will give no more keys. Use INSERT ... RETURNING there.',
        routine::regprocedure, _snowflake.some_names(array_agg(seqrelid::regclass)))
    FROM routines, _snowflake.words_in(code) AS word
    JOIN (SELECT unnest(ARRAY[name, table_name]) AS mentioned, * FROM sequences) AS s ON mentioned = word
    WHERE code ~ 'nextval|currval|setval|lastval|pg_get_serial_sequence|sequence'
        AND (word = name OR code ~ 'pg_get_serial_sequence'
            OR code ~ 'lastval ?[(]' AND generator <> 'snowflake_serial')
    GROUP BY routine
    UNION ALL
    -- Warn only if lastval() could silently return another sequence's number. Without one it raises an error.
    SELECT f.* FROM sequences, _snowflake.shared_risk('Clients that read a new key of %s with lastval(), as PDO and '
        'Doctrine do, would get another table''s number. Pass generator => ''snowflake_serial''.', label) f
    WHERE generator <> 'snowflake_serial'
        AND CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
            THEN pg_sequence_last_value(seqrelid) IS NOT NULL END
        AND EXISTS (
            SELECT FROM pg_sequence other JOIN pg_class c ON c.oid = other.seqrelid
            WHERE other.seqrelid NOT IN (SELECT seqrelid FROM sequences) AND NOT starts_with(c.relname, 'snowflake_')
                AND relnamespace <> '_snowflake'::regnamespace)
$$;
COMMENT ON FUNCTION _snowflake.drawing_risks IS
    'internal: what draws or reads new keys in a way that a new default does not serve';

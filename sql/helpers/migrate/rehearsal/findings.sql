-- Choosing the code that a rehearsal tries, and turning the outcomes of the trials into findings.

-- Parsing a definition can run code of its owner, such as the check of a domain, with the caller's rights. The owners
-- of the migrated tables are trusted with that, because the migration runs their checks and indexes in any case.
CREATE FUNCTION _snowflake.is_trusted(role_id oid, owners oid[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT _snowflake.has_callers_rights(role_id)
        OR EXISTS (SELECT FROM unnest(owners) AS owner WHERE pg_has_role(role_id, owner, 'MEMBER'))
$$;
COMMENT ON FUNCTION _snowflake.is_trusted IS 'internal: whether a role''s code may be tried with the caller''s rights';

-- Only tables that a trial needs get a stand-in, because each stand-in takes a few of the server's limited locks.
CREATE FUNCTION _snowflake.choose_trials(
    shifts _snowflake.shift[], rules _snowflake.row_rule[], caller_path text,
    OUT tables _snowflake.stand_in[], OUT trials _snowflake.trial[], OUT untried text[]
) LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (
        SELECT oid::regclass AS id, relname, relowner FROM pg_class
        WHERE oid IN (SELECT (col).table_id FROM unnest(shifts))
    ), facts AS MATERIALIZED (
        SELECT ARRAY(SELECT DISTINCT relowner FROM changed) AS owners,
            (SELECT bool_or((col).base_type <> 'bigint'::regtype) FROM unnest(shifts)) AS are_remade
    ), dependents AS MATERIALIZED (
        SELECT (kind, catalog, object_id, sub_id, relation, depth)::_snowflake.dependent AS d, ordinality,
            _snowflake.is_trusted(owner, owners) OR are_remade AND pg_has_role(owner, 'USAGE') AS is_tried
        FROM facts, unnest(_snowflake.table_dependents(ARRAY(SELECT id FROM changed))) WITH ORDINALITY,
            coalesce((SELECT relowner FROM pg_class WHERE oid = relation),
                (SELECT proowner FROM pg_proc WHERE oid = object_id)) AS owner
        WHERE kind <> 'blocker' AND NOT EXISTS (
            SELECT FROM pg_trigger WHERE (tableoid, oid) = (catalog, object_id) AND tgqual IS NULL)
    ), relations AS MATERIALIZED (
        SELECT id, relname FROM changed
        UNION SELECT oid, relname FROM dependents JOIN pg_class ON oid = (d).relation
        WHERE (d).kind = 'view' AND is_tried
    ), triggers AS MATERIALIZED (
        SELECT tgfoid AS routine, array_agg(DISTINCT id) AS triggered FROM relations JOIN pg_trigger ON tgrelid = id
        WHERE NOT tgisinternal AND tgparentid = 0 GROUP BY tgfoid
    ), routines AS MATERIALIZED (
        SELECT routine, code, triggered, named, _snowflake.is_trusted(proowner, owners) AS is_tried
        FROM facts, _snowflake.user_routines() JOIN pg_proc p ON p.oid = routine LEFT JOIN triggers USING (routine)
        LEFT JOIN (
            SELECT routine, array_agg(id) AS named
            FROM _snowflake.user_routines(), _snowflake.words_in(code) AS word
            JOIN relations ON relname = word GROUP BY 1
        ) AS mentions USING (routine)
        WHERE triggered IS NOT NULL OR named IS NOT NULL OR routine IN (SELECT (d).object_id FROM dependents)
    ), needed AS MATERIALIZED (
        SELECT id FROM changed WHERE id IN (
            SELECT table_id FROM unnest(rules)
            UNION ALL
            SELECT unnest(triggered || named) FROM routines WHERE is_tried
            UNION ALL
            SELECT id FROM changed, _snowflake.users_of('pg_class', id, NULL, true) u
            WHERE (u.catalog, u.object_id) IN (SELECT (d).catalog, (d).object_id FROM dependents))
        UNION
        -- A rule can only be tried on its own table, so that table needs a stand-in even if it does not change.
        SELECT oid FROM dependents JOIN pg_class ON oid = (d).relation
        WHERE (d).catalog = 'pg_rewrite'::regclass AND is_tried AND oid NOT IN (SELECT id FROM relations)
    ), stand_ins AS MATERIALIZED (
        SELECT * FROM unnest(_snowflake.stand_ins(
            ARRAY(TABLE needed UNION SELECT (d).relation FROM dependents WHERE (d).kind = 'view' AND is_tried),
            ARRAY(SELECT (d).object_id FROM dependents WHERE (d).kind = 'routine' AND is_tried), caller_path))
    ), lookups AS MATERIALIZED (
        SELECT (SELECT coalesce(jsonb_object_agg(spelling, quote_ident(name)), '{}') FROM stand_ins) AS names,
            (SELECT jsonb_object_agg((col).name, true) FROM unnest(shifts)) AS columns
    )
    SELECT ARRAY(SELECT s::_snowflake.stand_in FROM stand_ins s
            WHERE catalog = 'pg_class'::regclass AND id IN (TABLE needed)),
        ARRAY(
            (SELECT t FROM dependents, _snowflake.dependent_trials(d, names) WITH ORDINALITY
                    AS listed(subject, kind, statement, is_kept, result_sql, path, turn),
                LATERAL (SELECT (subject, kind, statement, is_kept, result_sql, path)::_snowflake.trial) AS made(t)
            WHERE is_tried ORDER BY ordinality, turn)
            UNION ALL
            SELECT _snowflake.row_rule_trial(r, names) FROM unnest(rules) r
            UNION ALL
            SELECT _snowflake.routine_trials(routine, code, triggered, NULL, names, columns, caller_path)
            FROM routines WHERE is_tried),
        ARRAY(
            SELECT pg_describe_object('pg_proc'::regclass, routine, 0) FROM routines WHERE NOT is_tried
            UNION
            SELECT pg_describe_object((d).catalog, (d).object_id, 0) FROM dependents, facts
            WHERE NOT (is_tried OR are_remade) ORDER BY 1)
    FROM lookups
$$;
COMMENT ON FUNCTION _snowflake.choose_trials IS 'internal: the stand-ins and the trials of a rehearsal';

-- Builds trials for the routines to which the first trials passed a key, since such a routine need not name any table.
CREATE FUNCTION _snowflake.callee_trials(outcomes _snowflake.outcome[], tables regclass[], caller_path text)
    RETURNS _snowflake.trial[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT _snowflake.routine_trials(p.oid, _snowflake.plain_code(coalesce(pg_get_function_sqlbody(p.oid), prosrc)),
            NULL, keys, '{}', '{}', caller_path)
        FROM (
            SELECT split_part(what, ' ', 1)::oid AS routine, array_agg(split_part(what, ' ', 2)::integer) AS keys
            FROM unnest(outcomes) WHERE effect = 'calls' GROUP BY 1
        ) AS calls JOIN pg_proc p ON p.oid = routine
        WHERE pronamespace <> '_snowflake'::regnamespace AND NOT starts_with(proname, 'snowflake_')
            AND _snowflake.is_trusted(proowner, ARRAY(SELECT DISTINCT relowner FROM pg_class WHERE oid = ANY (tables))))
$$;
COMMENT ON FUNCTION _snowflake.callee_trials IS 'internal: the trials of the routines that were seen to be given keys';

-- Reports each object's worst failure, and one hazard for all its wrong results. Routines that fail in the same way
-- share one finding.
CREATE FUNCTION _snowflake.outcome_findings(trials _snowflake.trial[], outcomes _snowflake.outcome[])
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH seen AS MATERIALIZED (
        SELECT subject, effect, regexp_replace(what, 'pg_temp(_[0-9]+)?[.]', '', 'g') AS what,
            kind = 'definition' AND effect <> 'suspect' AS is_blocker
        FROM unnest(outcomes) o JOIN unnest(trials) WITH ORDINALITY t ON ordinality = place WHERE effect <> 'calls'
    ), worst AS (
        SELECT DISTINCT ON (subject) * FROM seen WHERE effect <> 'wrong'
        ORDER BY subject, is_blocker DESC, array_position('{error,refuses,fails,suspect}', effect), what COLLATE "C"
    )
    SELECT 'blocker', format(CASE effect
        WHEN 'error' THEN '%s will not take the new type: %s. Change it, or drop it and make it again afterwards.'
        WHEN 'refuses' THEN '%s will not take new IDs: %s. Change or drop it first.'
        ELSE '%s %s, and will not take new IDs. Change it first.' END, subject, what)
    FROM worst WHERE is_blocker
    UNION ALL
    SELECT 'risk', format(CASE effect
        WHEN 'error' THEN 'This code will fail with "%s", so change it: %s.'
        WHEN 'suspect' THEN 'This code %s: %s.'
        ELSE 'This code %s, and will fail on new IDs, so use bigint there: %s.' END,
        what, string_agg(subject, ', ' ORDER BY subject COLLATE "C"))
    FROM worst WHERE NOT is_blocker GROUP BY effect, what
    UNION ALL
    SELECT (_snowflake.hazard(note, note)).* FROM (
        SELECT format('%s %s. Change it first.', subject,
            string_agg(DISTINCT what COLLATE "C", ', and ' ORDER BY what COLLATE "C"))
        FROM seen WHERE effect = 'wrong' AND subject NOT IN (SELECT subject FROM worst WHERE is_blocker)
        GROUP BY subject
    ) AS hazards(note)
$$;
COMMENT ON FUNCTION _snowflake.outcome_findings IS 'internal: the findings of a rehearsal''s outcomes';

-- Re-keying passes `has_own_trials`, because it tries checks and generated columns on the real new keys (see
-- rekey/trials.sql). The settings make the constants in printed definitions read back exactly.
CREATE FUNCTION _snowflake.rehearse(
    shifts _snowflake.shift[], layout @extschema@.snowflake_layout, has_own_trials boolean, caller_path text
) RETURNS SETOF _snowflake.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET quote_all_identifiers = off
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3
AS $$
DECLARE
    columns CONSTANT _snowflake.column[] := ARRAY(SELECT col FROM unnest(shifts));
    ends_at CONSTANT timestamptz := (_snowflake.layout_info(layout)).ends_at;
    -- The trials use two sample IDs: one from the layout's last day, and one from the present.
    ids CONSTANT bigint[] := ARRAY(
        SELECT _snowflake.min_id(at, layout) + _snowflake.tick_width(layout) / 2
        FROM unnest(ARRAY[ends_at - interval '24 hours', _snowflake.now()]) AS at WHERE at < ends_at - interval '1 s');
    rules _snowflake.row_rule[];
    chosen record;
    callees _snowflake.trial[];
    outcomes _snowflake.outcome[];
BEGIN
    -- Stop if another role has an overload that a trial could call in place of a check's own function.
    RETURN QUERY SELECT * FROM _snowflake.overload_blockers(_snowflake.tables_of(columns), columns);
    IF FOUND OR EXISTS (SELECT FROM _snowflake.not_owned(_snowflake.tables_of(columns))) THEN
        RETURN;
    END IF;
    rules := ARRAY(SELECT r FROM _snowflake.row_rules(shifts) r WHERE kind = 'index' OR NOT has_own_trials);
    chosen := _snowflake.choose_trials(shifts, rules, caller_path);
    RETURN QUERY SELECT 'risk', format('This code belongs to other roles and was not tried, so see that it takes '
        'IDs: %s.', array_to_string(chosen.untried, ', ')) WHERE chosen.untried <> '{}';
    IF chosen.trials = '{}' THEN
        RETURN;
    END IF;

    outcomes := ARRAY(
        SELECT (place, 'refuses', why, NULL)::_snowflake.outcome
        FROM (SELECT (col).table_id, array_agg(s) AS own FROM unnest(shifts) s GROUP BY 1) AS tables
        JOIN unnest(rules) r USING (table_id)
        JOIN (SELECT subject, min(ordinality)::integer AS place FROM unnest(chosen.trials) WITH ORDINALITY
            GROUP BY 1) AS places USING (subject),
        _snowflake.row_failure(r, own, ids, caller_path) AS why
        WHERE kind <> 'default' AND why IS NOT NULL);
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN NEXT ('risk'::text, 'Views and routines were not tried, since this transaction is read-only. The '
            'change itself tries them first.'::text);
    ELSIF NOT has_database_privilege(current_database(), 'TEMPORARY') THEN
        RETURN NEXT ('denied'::text, format('The change is tried on temporary tables first. Grant the caller '
            'TEMPORARY on database %I.', current_database()));
    ELSE
        BEGIN
            outcomes := outcomes || ARRAY(
                SELECT _snowflake.outcomes(chosen.tables, shifts, chosen.trials, ids[1], caller_path));
            callees := _snowflake.callee_trials(outcomes, _snowflake.tables_of(columns), caller_path);
            outcomes := outcomes || ARRAY(
                SELECT (cardinality(chosen.trials) + place, effect, what, NULL)::_snowflake.outcome
                FROM unnest(_snowflake.run_trials('{}', '{}', 'marked', callees, NULL, ids[1], caller_path))
                WHERE callees <> '{}' AND effect <> 'error');
        EXCEPTION WHEN OTHERS THEN
            -- An event trigger may refuse the stand-ins, or the server may run out of locks.
            RETURN NEXT _snowflake.hazard('no rehearsal', format('Views and routines could not be tried on temporary '
                'tables: %s. See that they take IDs.', SQLERRM));
        END;
    END IF;
    RETURN QUERY SELECT * FROM _snowflake.outcome_findings(chosen.trials || callees, outcomes);
END
$$;
COMMENT ON FUNCTION _snowflake.rehearse IS 'internal: what PostgreSQL says of the code that uses the columns';

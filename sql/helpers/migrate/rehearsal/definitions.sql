-- A trial is one statement of a rehearsal. This file builds the trials of definitions that PostgreSQL stores as parse
-- trees: views, policies, checks, indexes and the like.

CREATE TYPE _snowflake.trial AS (
    subject text,
    -- 'definition' is an object that the migration must make again, so its failure is a blocker. 'statement' is one
    -- statement from a routine's body, and 'routine' is a whole body.
    kind text,
    statement text,
    -- Whether later trials need the object that this trial creates, so that it must not be rolled back yet.
    is_kept boolean,
    -- A query that returns the parse tree of the created object, or plpgsql_check's errors.
    result_sql text,
    -- The search_path under which a routine's body is parsed, or NULL for other trials.
    path text
);
COMMENT ON TYPE _snowflake.trial IS 'internal: one statement of a rehearsal';

-- Wraps the statement in a function with a BEGIN ATOMIC body, which PostgreSQL parses at creation but does not run.
CREATE FUNCTION _snowflake.parsing_trial(
    subject text, kind text, statement text, parameters text DEFAULT '', path text DEFAULT NULL
) RETURNS _snowflake.trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT subject, kind,
        format('CREATE FUNCTION pg_temp.snowflake_trial(%s) RETURNS void BEGIN ATOMIC %s; END', parameters, statement),
        false, 'SELECT prosqlbody FROM pg_proc WHERE (proname, pronamespace) = (''snowflake_trial'', pg_my_temp_schema())',
        path
$$;
COMMENT ON FUNCTION _snowflake.parsing_trial IS 'internal: a trial that only parses a query';

-- The predicate is searched for misused keys only in a unique or exclusion index. Elsewhere it affects only speed.
CREATE FUNCTION _snowflake.index_trial(index_id regclass, stand_in text) RETURNS _snowflake.trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'index ' || index_id, 'definition',
        format('CREATE TEMP TABLE snowflake_trial (LIKE pg_temp.%s) USING heap; CREATE INDEX ON pg_temp.snowflake_trial %s',
            stand_in,
            substr(definition, strpos(definition, indrelid::regclass || ' USING ') + length(indrelid::regclass::text))),
        false, format('SELECT concat(indexprs%s) FROM pg_index WHERE indrelid = ''pg_temp.snowflake_trial''::regclass',
            CASE WHEN indisunique OR indisexclusion THEN ', indpred' END), NULL
    FROM pg_index, pg_get_indexdef(indexrelid) AS definition WHERE indexrelid = index_id
$$;
COMMENT ON FUNCTION _snowflake.index_trial IS 'internal: a trial that makes an index again';

-- An explicit cast silently cuts a string that is too long, whereas storing it in the column raises an error. To get
-- that error, this calls the type's length function, such as varchar(), with its last argument (is explicit) false.
CREATE FUNCTION _snowflake.generation_sql(table_id regclass, number smallint) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT format('%s((%s)::%s, %s, false)', castfunc::regproc, expression,
            format_type(atttypid, -1), atttypmod)
        FROM pg_cast JOIN pg_proc p ON p.oid = castfunc
        WHERE (castsource, casttarget) = (atttypid, atttypid) AND pronargs = 3 AND atttypmod >= 0
    ), format('(%s)::%s', expression, format_type(atttypid, atttypmod)))
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) AS expression
    WHERE (attrelid, attnum) = (table_id, number)
$$;
COMMENT ON FUNCTION _snowflake.generation_sql IS
    'internal: an expression that gives a generated column''s value, or fails as the column would';

CREATE TYPE _snowflake.row_rule AS (
    table_id regclass,
    kind text,
    subject text,
    object_id oid,
    -- The SQL that is computed for each row. For an index or a statistics object, it evaluates all their expressions.
    expression text,
    -- The numbers of the changing columns that the rule uses.
    used smallint[]
);
COMMENT ON TYPE _snowflake.row_rule IS 'internal: something that PostgreSQL computes for the rows of a table';

-- A rule that a partition or a child has inherited is listed only for the parent.
CREATE FUNCTION _snowflake.row_rules(shifts _snowflake.shift[]) RETURNS SETOF _snowflake.row_rule
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH users AS MATERIALIZED (
        SELECT (col).table_id, classid, objid, objsubid, bool_and(NOT (is_key OR is_mapped) AND _snowflake.is_integer(col))
            AS keeps_default, bool_and((col).base_type = 'bigint'::regtype) AS is_wide,
            array_agg(DISTINCT (col).number) AS numbers
        FROM unnest(shifts), LATERAL (
            SELECT classid, objid, objsubid FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, (col).table_id, (col).number) OFFSET 0
        ) AS uses
        GROUP BY 1, 2, 3, 4
    )
    SELECT table_id, 'check', format('check %I of %s', conname, table_id), oid, pg_get_expr(conbin, conrelid), numbers
    FROM users JOIN pg_constraint c ON (c.tableoid, c.oid) = (classid, objid)
    WHERE contype = 'c' AND conislocal AND (to_jsonb(c) ->> 'conenforced') IS DISTINCT FROM 'false'
    UNION ALL
    SELECT table_id, 'index', 'index ' || indexrelid::regclass, indexrelid,
        format('CASE WHEN %s THEN num_nulls(%s) END', coalesce(pg_get_expr(indpred, indrelid), 'true'),
            coalesce(pg_get_expr(indexprs, indrelid), 'NULL')), numbers
    FROM users JOIN pg_class i ON (i.tableoid, i.oid) = (classid, objid) JOIN pg_index ON indexrelid = i.oid
    WHERE NOT relispartition AND (indexprs IS NOT NULL OR indpred IS NOT NULL
        OR relam <> (SELECT oid FROM pg_am WHERE amname = 'btree'))
    UNION ALL
    SELECT table_id, 'statistics', pg_describe_object(classid, objid, 0), objid,
        format('num_nulls(%s)', array_to_string(pg_get_statisticsobjdef_expressions(objid), ', ')), numbers
    FROM users JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (classid, objid) WHERE stxexprs IS NOT NULL
    UNION ALL
    -- For a generated column, pg_depend lists the column in PostgreSQL 14, and its pg_attrdef row later.
    SELECT table_id, CASE attgenerated WHEN '' THEN 'default' ELSE 'generated' END,
        format(CASE attgenerated WHEN '' THEN 'the default of %s.%I' ELSE 'the generated column %s.%I' END, table_id, attname),
        d.oid, CASE attgenerated WHEN '' THEN pg_get_expr(adbin, adrelid) ELSE _snowflake.generation_sql(adrelid, adnum) END,
        numbers
    FROM users JOIN pg_attrdef d ON adrelid = table_id
        AND (classid, objid, objsubid) IN ((d.tableoid, d.oid, 0), ('pg_class'::regclass, adrelid, adnum))
    JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    -- Skip a default that the migration replaces, and a generated column whose input changes type (a blocker anyway).
    WHERE CASE attgenerated WHEN '' THEN keeps_default ELSE is_wide END AND NOT EXISTS (
        SELECT FROM pg_inherits JOIN pg_attribute parent
            ON (parent.attrelid, parent.attname) = (inhparent, pg_attribute.attname)
        WHERE inhrelid = table_id AND _snowflake.default_sql(inhparent, parent.attname) = pg_get_expr(adbin, adrelid))
    UNION ALL
    SELECT attrelid, 'domain', format('the domain %s of %s', atttypid::regtype, _snowflake.label(col)), atttypid,
        format('%I::%s', attname, atttypid::regtype), ARRAY[attnum]
    FROM unnest(shifts) JOIN pg_attribute ON (attrelid, attnum) = ((col).table_id, (col).number)
    WHERE atttypid <> (col).base_type AND (col).base_type = 'bigint'::regtype AND attinhcount = 0
$$;
COMMENT ON FUNCTION _snowflake.row_rules IS 'internal: the checks, indexes and other expressions that use the columns';

CREATE FUNCTION _snowflake.row_rule_trial(r _snowflake.row_rule, names jsonb) RETURNS _snowflake.trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE r.kind
        WHEN 'index' THEN _snowflake.index_trial(r.object_id, stand_in)
        WHEN 'default' THEN _snowflake.parsing_trial(r.subject, 'definition', format('INSERT INTO pg_temp.%s (%I) VALUES (%s)',
            stand_in, (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (r.table_id, r.used[1])), r.expression))
        ELSE _snowflake.parsing_trial(r.subject, 'definition', format('SELECT %s FROM pg_temp.%s AS %I',
            _snowflake.redirected(r.expression, names), stand_in, relname))
    END
    FROM pg_class, jsonb_extract_path_text(names, translate(format('%s.%s', relnamespace::regnamespace, relname), '"', ''))
        AS stand_in
    WHERE oid = r.table_id
$$;
COMMENT ON FUNCTION _snowflake.row_rule_trial IS 'internal: a trial of a rule''s expression on its table''s stand-in';

CREATE FUNCTION _snowflake.dependent_trials(d _snowflake.dependent, names jsonb) RETURNS SETOF _snowflake.trial
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.* FROM pg_describe_object(d.catalog, d.object_id, 0) AS subject
    LEFT JOIN pg_class c ON c.oid = d.relation
    CROSS JOIN format('%s.%I', relnamespace::regnamespace, coalesce(relname, '')) AS original
    CROSS JOIN _snowflake.redirected(original, names) AS stand_in, LATERAL (
        SELECT subject, 'definition', format('CREATE VIEW %s AS %s', stand_in,
                _snowflake.redirected(rtrim(pg_get_viewdef(c.oid), ';'), names)),
            true, format('SELECT ev_action FROM pg_rewrite WHERE ev_class = %L::regclass', stand_in), NULL
        WHERE d.kind = 'view'
        UNION ALL
        SELECT i.* FROM pg_index, _snowflake.index_trial(indexrelid, substr(stand_in, length('pg_temp.') + 1)) i
        WHERE d.kind = 'view' AND indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
        UNION ALL
        SELECT subject, 'definition', _snowflake.redirected(pg_get_functiondef(d.object_id), names), true, NULL, NULL
        WHERE d.kind = 'routine'
        UNION ALL
        SELECT subject, 'definition', _snowflake.redirected(rtrim(pg_get_ruledef(oid), ';'), names), false,
            format('SELECT concat(ev_qual, ev_action) FROM pg_rewrite WHERE ev_class = %L::regclass AND rulename = %L',
                stand_in, rulename), NULL
        FROM pg_rewrite WHERE (tableoid, oid) = (d.catalog, d.object_id)
        UNION ALL
        SELECT p.* FROM pg_policy, _snowflake.parsing_trial(subject, 'definition', format('SELECT %s FROM %s AS %I',
            _snowflake.redirected(concat_ws(', ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), names),
            stand_in, relname)) p
        WHERE (tableoid, oid) = (d.catalog, d.object_id) AND coalesce(polqual, polwithcheck) IS NOT NULL
        UNION ALL
        SELECT p.* FROM pg_trigger, _snowflake.parsing_trial(subject, 'definition', format(
            'SELECT %s FROM %s AS new, %2$s AS old',
            _snowflake.redirected(substring(pg_get_triggerdef(oid) FROM ' WHEN ([(].*[)]) EXECUTE FUNCTION '), names),
            stand_in)) p
        WHERE (tableoid, oid) = (d.catalog, d.object_id) AND tgqual IS NOT NULL
    ) AS t
$$;
COMMENT ON FUNCTION _snowflake.dependent_trials IS 'internal: the trials of a view, routine, rule, policy or trigger';

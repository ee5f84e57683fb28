-- Every object of the extension: its name, its comment, and all else that an upgrade script would
-- have to change. The text is the same on every supported PostgreSQL.
WITH member AS (
    SELECT classid, objid
    FROM pg_depend d
    WHERE deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'snowflake_id')
      -- Array and row types come with their object, and are listed as members only since 17.
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (d.classid, d.objid, 'i'))
),
fact (class, objid, rank, fact) AS (
    SELECT 'pg_proc'::regclass, p.oid, 1, concat_ws(' ',
        '(' || pg_get_function_arguments(p.oid) || ')', 'returns ' || pg_get_function_result(p.oid))
    FROM pg_proc p JOIN member ON objid = p.oid
  UNION ALL
    SELECT 'pg_proc', p.oid, 2, concat_ws(', ',
        lanname || ' ' || CASE WHEN lanname IN ('c', 'internal') THEN prosrc ELSE left(md5(
            -- Since 16, PostgreSQL writes back a column's table only where it must.
            coalesce(regexp_replace(pg_get_function_sqlbody(p.oid), '\w+\.|\s', '', 'g'), prosrc)
        ), 12) END,
        CASE provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' ELSE 'volatile' END,
        CASE proparallel WHEN 's' THEN 'parallel safe' WHEN 'r' THEN 'parallel restricted' END,
        CASE WHEN proisstrict THEN 'strict' END,
        CASE WHEN proleakproof THEN 'leakproof' END,
        CASE WHEN prosecdef THEN 'security definer' END,
        'cost ' || procost, 'rows ' || nullif(prorows, 0),
        'support ' || nullif(prosupport, 0)::regproc, 'set ' || proconfig::text)
    FROM pg_proc p JOIN member ON objid = p.oid JOIN pg_language l ON l.oid = prolang
  UNION ALL
    SELECT 'pg_type', t.oid, 1, concat_ws(', ',
        'kind ' || typtype::text, 'length ' || typlen, 'align ' || typalign::text,
        'storage ' || typstorage::text, typinput, typoutput, typreceive, typsend,
        'over ' || nullif(typbasetype, 0)::regtype,
        (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY conname)
         FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'),
        (SELECT string_agg(enumlabel, ' ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
    FROM pg_type t
  UNION ALL
    SELECT relation.class, relation.oid, 2,
        string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM (SELECT 'pg_class'::regclass, oid, oid FROM pg_class WHERE relkind <> 'S'
          UNION ALL SELECT 'pg_type', oid, typrelid FROM pg_type) relation (class, oid, relid)
    JOIN pg_attribute ON attrelid = relid AND attnum > 0 AND NOT attisdropped
    GROUP BY 1, 2
  UNION ALL
    SELECT 'pg_class', c.oid, 3,
        'query ' || left(md5(regexp_replace(pg_get_viewdef(c.oid), '\w+\.|\s', '', 'g')), 12)
    FROM pg_class c JOIN member ON objid = c.oid WHERE relkind = 'v'
  UNION ALL
    SELECT 'pg_class', seqrelid, 1, format('%s from %s, %s to %s by %s, cache %s, cycle %s',
        seqtypid::regtype, seqstart, seqmin, seqmax, seqincrement, seqcache, seqcycle)
    FROM pg_sequence
  UNION ALL
    SELECT 'pg_class', relid, 4, 'dumped with the database ' || condition
    FROM pg_extension, unnest(extconfig, extcondition) AS config (relid, condition)
  UNION ALL
    SELECT 'pg_class', conrelid, 5, conname || ' ' || pg_get_constraintdef(oid)
    FROM pg_constraint JOIN member ON objid = conrelid WHERE contype <> 'n'
  UNION ALL
    SELECT 'pg_class', tgrelid, 6, pg_get_triggerdef(oid) || ', enabled ' || tgenabled::text
    FROM pg_trigger JOIN member ON objid = tgrelid WHERE NOT tgisinternal
  UNION ALL
    SELECT 'pg_event_trigger', oid, 1,
        format('%s of %s runs %s, enabled %s', evtevent, evttags, evtfoid::regproc, evtenabled)
    FROM pg_event_trigger
  UNION ALL
    SELECT 'pg_operator', oid, 1, concat_ws(', ', oprcode,
        'commutator ' || nullif(oprcom, 0)::regoperator, 'negator ' || nullif(oprnegate, 0)::regoperator,
        oprrest, oprjoin, CASE WHEN oprcanhash THEN 'hashes' END, CASE WHEN oprcanmerge THEN 'merges' END)
    FROM pg_operator
  UNION ALL
    SELECT 'pg_opclass', oid, 1, 'default for ' || opcintype::regtype FROM pg_opclass WHERE opcdefault
  UNION ALL
    SELECT 'pg_opfamily', amopfamily, 1, format('operator %s %s', amopstrategy, amopopr::regoperator)
    FROM pg_amop
  UNION ALL
    SELECT 'pg_opfamily', amprocfamily, 2, format('function %s %s', amprocnum, amproc) FROM pg_amproc
  UNION ALL
    SELECT 'pg_cast', oid, 1, format('by %s, context %s', castfunc::regproc, castcontext) FROM pg_cast
  UNION ALL
    -- The owner's own rights are left out, since 17 gave it one more.
    SELECT class, oid, 9, 'granted: ' || coalesce((
        SELECT string_agg(right_, ', ' ORDER BY right_)
        FROM aclexplode(acl), lower(privilege_type || ' to ' ||
            CASE grantee WHEN 0 THEN 'public' ELSE grantee::regrole::text END) right_
        WHERE grantee <> grantor), 'nothing')
    FROM (SELECT 'pg_proc'::regclass, oid, proacl FROM pg_proc
          UNION ALL SELECT 'pg_class', oid, relacl FROM pg_class
          UNION ALL SELECT 'pg_namespace', oid, nspacl FROM pg_namespace
          UNION ALL SELECT 'pg_type', oid, typacl FROM pg_type) secured (class, oid, acl)
    WHERE acl IS NOT NULL
)
SELECT pg_describe_object(classid, objid, 0) COLLATE "C" AS name,
       obj_description(objid, classid::regclass::name) AS comment,
       ARRAY(SELECT fact FROM fact WHERE (class, fact.objid) = (classid, member.objid)
             ORDER BY rank, fact COLLATE "C") AS facts
FROM member
ORDER BY name

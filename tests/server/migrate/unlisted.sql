-- What a dump does not show: the constraints that partitions and children inherit. Left out are the
-- copies of a foreign key for each referenced partition, which PostgreSQL names and validates itself.
SELECT c.conrelid::regclass::text, c.conname, c.convalidated, c.coninhcount,
    obj_description(c.oid, 'pg_constraint')
FROM pg_constraint c LEFT JOIN pg_constraint parent ON parent.oid = c.conparentid
WHERE c.connamespace <> 'pg_catalog'::regnamespace AND c.conrelid <> 0
    AND parent.conrelid IS DISTINCT FROM c.conrelid
ORDER BY 1, 2

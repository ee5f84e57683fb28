-- Short texts that stand for long ones, in notes and in the names of objects.

CREATE FUNCTION _snowflake.some_of(names text[]) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(array_to_string(sorted[:5], ', '),
        ' and ' || nullif(greatest(cardinality(sorted) - 5, 0), 0) || ' more')
    FROM (SELECT ARRAY(SELECT name FROM unnest(names) WITH ORDINALITY AS listed(name, place)
        GROUP BY name ORDER BY min(place))) AS listed(sorted)
$$;
COMMENT ON FUNCTION _snowflake.some_of IS 'internal: the first few of many names, for a note';

CREATE FUNCTION _snowflake.digest(content text, digits integer) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT left(encode(sha256(convert_to(content, 'UTF8')), 'hex'), digits) $$;
COMMENT ON FUNCTION _snowflake.digest IS 'internal: a short name that stands for a text';

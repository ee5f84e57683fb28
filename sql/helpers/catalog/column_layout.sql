-- Finding the generator and the layout of a column's IDs. Both are recorded only in the column's default.

CREATE FUNCTION _snowflake.default_sql(table_name regclass, column_name name) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    SELECT pg_get_expr(coalesce(d.adbin, t.typdefaultbin), coalesce(d.adrelid, 0))
    FROM pg_attribute a
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    WHERE a.attrelid = table_name AND a.attname = column_name
$$;
COMMENT ON FUNCTION _snowflake.default_sql IS 'internal: a column''s default, or else its domain''s';

CREATE FUNCTION _snowflake.default_call(table_name regclass, column_name name) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
AS $$
    -- Strip the extension's schema, which is printed before a function just as before the type snowflake_layout.
    SELECT substr(expression, length(prefix) + 1)
    FROM _snowflake.default_sql(table_name, column_name) AS expression,
        left('@extschema@.snowflake_layout'::regtype::text, -length('snowflake_layout')) AS prefix
    WHERE starts_with(expression, prefix)
$$;
COMMENT ON FUNCTION _snowflake.default_call IS
    'internal: a column''s default without the extension''s schema, or NULL if it starts otherwise';

CREATE FUNCTION _snowflake.generators() RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY['snowflake_nextval', 'snowflake_id', 'snowflake_serial']
$$;
COMMENT ON FUNCTION _snowflake.generators IS
    'internal: the names of the functions that draw an ID in a layout';

CREATE FUNCTION _snowflake.default_generator(table_name regclass, column_name name) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT generator
    FROM _snowflake.default_call(table_name, column_name) AS call,
        unnest(_snowflake.generators()) AS generator
    WHERE starts_with(call, generator || '(')
$$;
COMMENT ON FUNCTION _snowflake.default_generator IS
    'internal: which of the generators a column''s default calls, or NULL';

CREATE FUNCTION _snowflake.default_layout(table_name regclass, column_name name)
    RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN starts_with(call, 'snowflake_daily_nextval(') THEN 'daily'
        WHEN arguments = '()' THEN 'twitter'
        -- The layout may be passed by name, and may have been cast from text.
        ELSE substring(arguments FROM '^[(](?:layout => )?[(]?''([^'']*)''(?:::text[)])?::')
    END::@extschema@.snowflake_layout
    FROM _snowflake.default_call(table_name, column_name) AS call,
        substr(call, length(_snowflake.default_generator(table_name, column_name)) + 1) AS arguments
$$;
COMMENT ON FUNCTION _snowflake.default_layout IS
    'internal: the layout that a column''s default generates in, or NULL';

CREATE FUNCTION _snowflake.column_layout(
    table_name regclass, column_name name, given @extschema@.snowflake_layout,
    fallback @extschema@.snowflake_layout
) RETURNS @extschema@.snowflake_layout
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named CONSTANT @extschema@.snowflake_layout :=
        _snowflake.default_layout(table_name, column_name);
BEGIN
    IF _snowflake.layout_text(given) <> _snowflake.layout_text(named) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('layout "%s" conflicts with the default of %s.%I',
                given, table_name, column_name),
            DETAIL = format('The default generates IDs in layout "%s".', named),
            HINT = 'Leave out the layout argument. A column keeps one layout for good.';
    ELSIF coalesce(named, given, fallback) IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the layout of %s.%I is not known', table_name, column_name),
            DETAIL = 'The column''s default is not a call of snowflake_nextval, snowflake_id '
                'or snowflake_serial.',
            HINT = 'Pass the layout argument, such as layout => ''twitter''.';
    END IF;
    RETURN coalesce(named, given, fallback);
END
$$;
COMMENT ON FUNCTION _snowflake.column_layout IS
    'internal: a column''s layout, from its default, else the given one, else the fallback';

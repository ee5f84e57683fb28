-- The procedures compare and print layouts with this function and not with a cast, because in the
-- portable edition a cast keeps the spelling that the user typed.

CREATE FUNCTION _snowflake.layout_text(layout snowflake_layout) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT layout::text
$$;
COMMENT ON FUNCTION _snowflake.layout_text IS 'internal: the canonical text of a layout';

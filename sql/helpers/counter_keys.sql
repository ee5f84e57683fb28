-- Telling counter keys from IDs by their size. A counter key is small, so it decodes to a time just after the epoch.

CREATE FUNCTION _snowflake.first_month_limit(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- 720 hours are 30 days in every time zone. In the default layout they cover the keys below about 10^16.
    SELECT _snowflake.min_id(starts_at + interval '720 hours', layout)
    FROM _snowflake.layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.first_month_limit IS
    'internal: keys below this decode so near the epoch that they may come from a counter';

-- Keys below this limit are taken to come from a sequence. It lies 30 days after a preset's epoch, which is years back,
-- but only an hour after a custom epoch, which may be the day of the first IDs. Layout::counter_limit does the same.
CREATE FUNCTION _snowflake.counter_limit(layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN _snowflake.layout_text(layout) IN (
            SELECT _snowflake.layout_text(preset::@extschema@.snowflake_layout)
            FROM unnest(_snowflake.preset_names()) AS preset)
        THEN _snowflake.first_month_limit(layout)
        ELSE _snowflake.min_id(starts_at + interval '1 hour', layout)
    END
    FROM _snowflake.layout_info(layout)
$$;
COMMENT ON FUNCTION _snowflake.counter_limit IS
    'internal: keys below this are taken for a counter''s where no time column can tell';

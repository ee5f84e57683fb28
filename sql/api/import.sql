-- Keys for imported rows, dated in the past. The work is done in helpers/import/.

-- If the statement has asked for this time before, a setting holds a "run" (a range of free IDs), and the next ID is
-- taken from it. A SET clause would double the cost of that, so every name has its schema.
CREATE FUNCTION @extschema@.snowflake_id_at(table_name regclass, at timestamptz) RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT
AS $$
DECLARE
    millisecond CONSTANT bigint := _snowflake.millisecond(at);
    setting CONSTANT pg_catalog.text := _snowflake.run_setting(millisecond);
    run CONSTANT pg_catalog.text := _snowflake.setting(setting);
BEGIN
    RETURN coalesce(
        _snowflake.draw_from(run, setting, table_name, millisecond),
        _snowflake.draw_surveyed(table_name, millisecond),
        _snowflake.draw_past_id(table_name, at, pg_catalog.current_setting('search_path')));
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_id_at(regclass, timestamptz) IS
    'a key dated at a past time that is free in the table, for importing history';

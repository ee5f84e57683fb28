-- Keys for imported rows, dated in the past. The work is done in helpers/import/.

-- This body is only the fast path. If the statement has asked for this time before, a GUC holds a "run" (a range of
-- free IDs) as 'last_drawn ,tag,last_free,...', and the next ID is taken from it. A SET clause, or parsing the whole
-- run, would double the cost, so every name has its schema and split_part picks out the fields.
CREATE FUNCTION @extschema@.snowflake_id_at(table_name regclass, at timestamptz) RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT
AS $$
DECLARE
    millisecond bigint := _snowflake.millisecond(at);
    setting pg_catalog.text;
    run pg_catalog.text;
    id bigint;
BEGIN
    WHILE millisecond IS NOT NULL LOOP
        setting := _snowflake.run_setting(millisecond);
        run := _snowflake.setting(setting);
        IF pg_catalog.split_part(run, ',', 2)::bigint OPERATOR(pg_catalog.=) _snowflake.run_tag(table_name, millisecond)
        THEN
            id := pg_catalog.split_part(run, ' ', 1)::bigint;
            IF id OPERATOR(pg_catalog.<) pg_catalog.split_part(run, ',', 3)::bigint THEN
                id := id OPERATOR(pg_catalog.+) 1;
                -- The result is assigned only for speed: PERFORM would start a query, and an assignment does not.
                run := pg_catalog.set_config(setting, id::pg_catalog.text OPERATOR(pg_catalog.||) ' '
                    OPERATOR(pg_catalog.||) pg_catalog.split_part(run, ' ', 2), true);
                RETURN id;
            END IF;
        END IF;
        millisecond := _snowflake.fetch_run(table_name, millisecond, run);
    END LOOP;
    RETURN _snowflake.draw_past_id(table_name, at, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_id_at(regclass, timestamptz) IS
    'a key dated at a past time that is free in the table, for importing history';

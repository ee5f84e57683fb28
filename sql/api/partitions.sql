-- Calendar partitions over an ID column. The work is done in helpers/partitions/.

CREATE PROCEDURE @extschema@.snowflake_maintain_partitions(
    table_name regclass,
    every text,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout @extschema@.snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.maintain_partitions(
        table_name, every, ahead, keep, layout, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_maintain_partitions(
    regclass, text, integer, interval, @extschema@.snowflake_layout
) IS 'creates calendar partitions from now to ahead periods on, and detaches those past keep';

CREATE PROCEDURE @extschema@.snowflake_maintain_partitions(
    table_name regclass,
    every interval,
    ahead integer DEFAULT 3,
    keep interval DEFAULT NULL,
    layout @extschema@.snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.maintain_partitions(table_name, every::pg_catalog.text, ahead, keep, layout,
        pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_maintain_partitions(
    regclass, interval, integer, interval, @extschema@.snowflake_layout
) IS 'the same, with the period as an interval';

CREATE PROCEDURE @extschema@.snowflake_create_partitions(
    table_name regclass,
    every text,
    from_time timestamptz,
    to_time timestamptz,
    layout @extschema@.snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.create_partitions(
        table_name, every, from_time, to_time, layout, pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_create_partitions(
    regclass, text, timestamptz, timestamptz, @extschema@.snowflake_layout
) IS 'creates calendar partitions from the period of from_time through that of to_time';

CREATE PROCEDURE @extschema@.snowflake_create_partitions(
    table_name regclass,
    every interval,
    from_time timestamptz,
    to_time timestamptz,
    layout @extschema@.snowflake_layout DEFAULT NULL
)
    LANGUAGE plpgsql
AS $$
BEGIN
    CALL _snowflake.create_partitions(table_name, every::pg_catalog.text, from_time, to_time, layout,
        pg_catalog.current_setting('search_path'));
END
$$;
COMMENT ON PROCEDURE @extschema@.snowflake_create_partitions(
    regclass, interval, timestamptz, timestamptz, @extschema@.snowflake_layout
) IS 'the same, with the period as an interval';

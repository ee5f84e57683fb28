-- A layout taken apart. Columns of type snowflake_layout depend on it, through their check.

-- An empty field has no place, so two spellings of one layout are equal. Times are Unix milliseconds.
CREATE TYPE _snowflake.layout AS (
    time_bits integer,
    time_shift integer,
    datacenter_bits integer,
    datacenter_shift integer,
    worker_bits integer,
    worker_shift integer,
    sequence_bits integer,
    sequence_shift integer,
    unit bigint,
    starts bigint,
    ends bigint
);
COMMENT ON TYPE _snowflake.layout IS 'internal: the fields of a snowflake_layout';

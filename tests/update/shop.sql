-- A database as a user of 1.0.0 would have it. The roles app and operator exist.

CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), total int DEFAULT 1);
CREATE TABLE tickets (id bigint PRIMARY KEY DEFAULT snowflake_daily_nextval('ticket'));
-- With ticks of a second, two generators that run side by side repeat each other's IDs at once.
CREATE TABLE events (
    id bigint PRIMARY KEY
        DEFAULT snowflake_nextval('time=31 worker=10 sequence=22 unit=1s epoch=2020-01-01')
) PARTITION BY RANGE (id);
CREATE TABLE past_events PARTITION OF events
    FOR VALUES FROM (MINVALUE) TO (snowflake_min_id(
        date_trunc('year', now()), 'time=31 worker=10 sequence=22 unit=1s epoch=2020-01-01'));
CALL snowflake_maintain_partitions('events', 'year', 1);

-- The fields of this layout have since got the name tsid.
CREATE TABLE notes (
    id bigint PRIMARY KEY DEFAULT snowflake_nextval('time=41 worker=10 sequence=12 epoch=2020-01-01'),
    at timestamptz GENERATED ALWAYS AS
        (snowflake_time(id, 'time=41 worker=10 sequence=12 epoch=2020-01-01')) STORED
);
CREATE INDEX ON notes (snowflake_shard(id, 16));
INSERT INTO notes SELECT FROM generate_series(1, 100);

CREATE TABLE customers (id serial PRIMARY KEY, created_at timestamptz);
INSERT INTO customers (created_at) SELECT date '2021-01-01' + n FROM generate_series(1, 100) n;
CALL snowflake_adopt('customers');
CALL snowflake_rekey('customers', 'created_at');

CREATE TABLE layouts (name text, layout snowflake_layout);
CREATE INDEX ON layouts USING hash (layout);
INSERT INTO layouts VALUES
    ('preset', 'sonyflake'),
    ('custom', 'time=42 sequence=9 datacenter=2 worker=3 unit=2ms epoch=2021-03-04 05:06:07.008+02'),
    ('named since', 'time=39 sequence=8 worker=16 unit=10ms epoch=2025-01-01');

CREATE VIEW customer_keys AS
    SELECT id, parts.*, snowflake_to_text(id), snowflake_to_uuid(id), snowflake_to_ulid(id),
        snowflake_encrypt(id, '\x000102030405060708090a0b0c0d0e0f')
    FROM customers, snowflake_decode(id) AS parts;
CREATE VIEW spring_customers AS
    SELECT id, snowflake_time(id) AS created_at FROM customers
    WHERE snowflake_time(id) >= '2021-03-21Z';
CREATE VIEW layout_costs AS SELECT * FROM layouts, snowflake_layout_info(layout);
CREATE VIEW health AS SELECT * FROM snowflake_status;
CREATE VIEW next_migration AS SELECT * FROM snowflake_adopt_plan('customers');
CREATE FUNCTION order_number() RETURNS text RETURN snowflake_to_text(snowflake_nextval());

GRANT SELECT, INSERT ON orders, tickets, events TO app;
GRANT EXECUTE ON FUNCTION snowflake_accept_clock TO operator;
REVOKE EXECUTE ON PROCEDURE snowflake_rekey FROM PUBLIC;
REVOKE EXECUTE ON FUNCTION snowflake_daily_nextval FROM PUBLIC;
GRANT EXECUTE ON FUNCTION snowflake_daily_nextval TO app;

CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT ids.snowflake_id(), customer varchar(255));
CREATE TABLE lines (
    id bigint PRIMARY KEY DEFAULT ids.snowflake_id(),
    order_id bigint NOT NULL REFERENCES orders
);

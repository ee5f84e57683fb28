CALL ids.snowflake_adopt('orders')
CALL ids.snowflake_adopt('lines')
ALTER TABLE orders ALTER id SET DEFAULT ids.snowflake_id()
ALTER TABLE lines ALTER id SET DEFAULT ids.snowflake_id()

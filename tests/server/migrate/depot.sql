-- Objects with settings that are easy to lose when they are made again. Each {before|after} gives a
-- column's definition before adoption, and what adoption should make of it.
CREATE TABLE shops (
    id {serial|bigint DEFAULT snowflake_serial()},
    region integer NOT NULL DEFAULT 1,
    name text,
    CONSTRAINT shop_key PRIMARY KEY (id) INCLUDE (region) WITH (fillfactor = 80),
    CONSTRAINT shop_name UNIQUE (name) INCLUDE (id)
);
ALTER TABLE shops CLUSTER ON shop_key, ALTER id SET STATISTICS 50, ALTER id SET (n_distinct = -1);
COMMENT ON COLUMN shops.id IS 'the key';
COMMENT ON CONSTRAINT shop_key ON shops IS 'a constraint';
COMMENT ON INDEX shop_key IS 'its index';
GRANT SELECT (id), UPDATE (id) ON shops TO app;
CREATE INDEX shop_hash ON shops ((id::text), (name || ' id ') DESC) WHERE name <> 'id' AND id IS NOT NULL;
ALTER INDEX shop_hash ALTER COLUMN 1 SET STATISTICS 33;
CREATE STATISTICS shop_regions (ndistinct) ON id, region FROM shops;
ALTER STATISTICS shop_regions SET STATISTICS 44;
COMMENT ON STATISTICS shop_regions IS 'statistics';

CREATE TABLE sales (
    k integer NOT NULL,
    shop {integer|bigint} NOT NULL DEFAULT 1 CONSTRAINT sold_by REFERENCES shops ON DELETE CASCADE,
    CONSTRAINT sale_key PRIMARY KEY (k, shop) WITH (fillfactor = 95)
) PARTITION BY RANGE (k);
CREATE TABLE sales_0 (
    shop {integer|bigint} CONSTRAINT has_shop NOT NULL CONSTRAINT own_reference REFERENCES shops
        ON DELETE CASCADE,
    k integer NOT NULL,
    CONSTRAINT own_key PRIMARY KEY (k, shop) WITH (fillfactor = 60)
);
CREATE UNIQUE INDEX mine ON sales_0 (shop, k) WITH (fillfactor = 50);
ALTER TABLE sales ATTACH PARTITION sales_0 FOR VALUES FROM (0) TO (100);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM (100) TO (300) PARTITION BY HASH (k);
CREATE TABLE sales_1a PARTITION OF sales_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sales_1b PARTITION OF sales_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE UNIQUE INDEX theirs ON sales (shop, k);
CREATE INDEX alone ON sales_1a USING hash (shop);
ALTER TABLE sales_0 REPLICA IDENTITY USING INDEX mine, CLUSTER ON own_key, ALTER shop SET DEFAULT 2;
COMMENT ON INDEX mine IS 'a partition''s index';
COMMENT ON CONSTRAINT own_reference ON sales_0 IS 'a partition''s foreign key';
COMMENT ON CONSTRAINT sold_by ON sales IS 'the parent''s foreign key';

CREATE TABLE returns (
    k integer,
    shop {integer|bigint},
    FOREIGN KEY (k, shop) REFERENCES sales MATCH FULL DEFERRABLE
) PARTITION BY LIST (k);
CREATE TABLE other_returns PARTITION OF returns DEFAULT;
CREATE TABLE signs (shop text REFERENCES shops (name));

CREATE TABLE notes (shop {serial|bigserial} REFERENCES shops, CONSTRAINT noted CHECK (shop IS NOT NULL));
ALTER SEQUENCE notes_shop_seq AS integer;
CREATE TABLE old_notes (shop {integer|bigint} NOT NULL) INHERITS (notes);

INSERT INTO shops (id, name) SELECT n, 'shop ' || n FROM generate_series(1, 30) n;
INSERT INTO sales SELECT n, 1 + n % 30 FROM generate_series(1, 250) n;
INSERT INTO returns SELECT * FROM sales WHERE k % 7 = 0;
INSERT INTO signs VALUES ('shop 3');
INSERT INTO notes VALUES (4);
INSERT INTO old_notes VALUES (5);
SET CONSTRAINTS ALL IMMEDIATE;

ALTER TABLE sales ADD CONSTRAINT positive CHECK (shop > 0) NOT VALID;
ALTER TABLE sales_0 VALIDATE CONSTRAINT positive;
COMMENT ON CONSTRAINT positive ON sales_0 IS 'a partition''s check';
CREATE MATERIALIZED VIEW ranking AS SELECT shop, count(*) FROM sales GROUP BY 1;
CREATE INDEX rank ON ranking ((shop::text));
ALTER INDEX rank ALTER COLUMN 1 SET STATISTICS 22;

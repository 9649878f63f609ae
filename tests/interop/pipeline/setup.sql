CREATE TABLE bronze (body STRING COMMENT 'An event as it came', batch INT)
USING DELTA PARTITIONED BY (batch) LOCATION '$LAKE/bronze';

CREATE TABLE silver (
    order_id BIGINT NOT NULL,
    line INT,
    customer_id INT,
    sku STRING,
    quantity INT,
    price DECIMAL(10, 2),
    ordered_at TIMESTAMP,
    tags ARRAY<STRING>,
    day DATE GENERATED ALWAYS AS (CAST(ordered_at AS DATE))
) USING DELTA COMMENT 'One row for each line of an order' LOCATION '$LAKE/silver'
TBLPROPERTIES (delta.enableChangeDataFeed = true);

CREATE TABLE customers (
    customer_id INT, name STRING, city STRING, fingerprint STRING,
    valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN
) USING DELTA LOCATION '$LAKE/customers';

CREATE TEMPORARY FUNCTION tidy(text STRING) RETURNS STRING
RETURN nullif(initcap(trim(regexp_replace(text, '\\s+', ' '))), '');

DECLARE this_batch INT DEFAULT 0;

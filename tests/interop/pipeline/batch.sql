SET VAR this_batch = this_batch + 1;

-- Bronze. Orders come twice and out of order, customers move, and some events are cut short.
INSERT INTO bronze
SELECT IF(id % 23 = 0, substr(body, 1, 11), body), this_batch
FROM (
    SELECT id, to_json(named_struct(
        'orderId', (id * 7 + this_batch * 20) % 90,
        'revision', id + this_batch * 100,
        'at', date_format(TIMESTAMP '2026-01-30 20:00:00' + make_dt_interval(this_batch, 0, int(id) * 7), 'dd/MM/yyyy HH:mm'),
        'customer', named_struct(
            'id', id % 11,
            'name', concat('  customer   ', chr(97 + id % 11)),
            'city', element_at(array('oslo', 'LIMA', 'Pune ', NULL), int((id % 11 * this_batch) % 4 + 1))
        ),
        'items', transform(sequence(0, id % 3), n -> named_struct(
            'sku', format_string('S-%03d', (id + n) % 7),
            'quantity', n + 1,
            'price', IF(id % 13 = 0, 'n/a', string(id * 1.255))
        )),
        'labels', map('channel', IF(id % 2 = 0, 'web', 'shop'), 'promo', nullif(id % 3, 0) || '%')
    )) AS body
    FROM range(100)
);

CREATE OR REPLACE TEMPORARY VIEW events AS
SELECT e.*, to_timestamp(e.at, 'dd/MM/yyyy HH:mm') AS ordered_at, get_json_object(body, '$.labels.channel') AS channel
FROM (
    SELECT body, from_json(body, 'orderId BIGINT, revision INT, at STRING, customer STRUCT<id: INT, name: STRING, city: STRING>,
        items ARRAY<STRUCT<sku: STRING, quantity: INT, price: STRING>>, labels MAP<STRING, STRING>') AS e
    FROM bronze WHERE batch = (SELECT max(batch) FROM bronze)
)
WHERE e.revision IS NOT NULL;

-- Silver: the last revision of each order, a row for each line.
MERGE INTO silver
USING (
    WITH ranked AS (SELECT *, row_number() OVER (PARTITION BY orderId ORDER BY revision DESC) AS place FROM events)
    SELECT orderId AS order_id, line, customer.id AS customer_id, item.sku, item.quantity,
        try_cast(item.price AS DECIMAL(12, 3)) AS price, ordered_at,
        array_compact(array(channel, labels.promo)) AS tags
    FROM ranked LATERAL VIEW posexplode(items) lines AS line, item
    WHERE place = 1
) AS new
ON silver.order_id = new.order_id AND silver.line = new.line
WHEN MATCHED AND new.price IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET quantity = new.quantity, price = new.price * 1.1, tags = array_union(silver.tags, new.tags)
WHEN NOT MATCHED THEN INSERT (order_id, line, customer_id, sku, quantity, price, ordered_at, tags)
    VALUES (order_id, line, customer_id, sku, quantity, price, ordered_at, tags);

-- Customers, as a slowly changing dimension of type 2. A change is staged twice: to close the old row, and to open a new one.
CREATE OR REPLACE TEMPORARY VIEW latest AS
SELECT customer_id, name, city, sha2(concat_ws('|', name, city), 256) AS fingerprint, seen_at
FROM (
    SELECT customer.id AS customer_id, tidy(max_by(customer.name, revision)) AS name,
        tidy(max_by(customer.city, revision)) AS city, max(ordered_at) AS seen_at
    FROM events GROUP BY ALL
);

MERGE INTO customers c
USING (
    SELECT customer_id AS merge_key, * FROM latest
    UNION ALL
    SELECT NULL, l.* FROM latest l JOIN customers c USING (customer_id) WHERE c.is_current AND c.fingerprint <> l.fingerprint
) s
ON c.customer_id = s.merge_key AND c.is_current
WHEN MATCHED AND NOT c.fingerprint <=> s.fingerprint THEN UPDATE SET is_current = false, valid_to = s.seen_at - INTERVAL 1 SECOND
WHEN NOT MATCHED THEN INSERT (customer_id, name, city, fingerprint, valid_from, valid_to, is_current)
    VALUES (s.customer_id, s.name, s.city, s.fingerprint, s.seen_at, NULL, true);

-- Gold.
CREATE OR REPLACE TABLE gold USING DELTA LOCATION '$LAKE/gold' AS
SELECT date_format(day, 'yyyy-MM') AS month, coalesce(c.city, "unknown") AS city,
    count(DISTINCT order_id) AS orders, sum(price * quantity) AS revenue, avg(price) AS mean_price,
    count(price) / count(*) AS priced, sort_array(collect_set(sku)) AS skus,
    rank() OVER (ORDER BY sum(price * quantity) DESC) AS place
FROM silver LEFT JOIN customers c ON silver.customer_id = c.customer_id AND c.is_current
GROUP BY 1, 2;

-- The nested suite, over the table of nested_data.py.

-- 1. Filter on a struct's field that statistics decide
select count(*) as checkouts, sum(header.cents) as cents from checkouts
where header.number between 2000000 and 2010000;

-- 2. Filter on a field two levels down
select count(*) as checkouts from checkouts where customer.address.country = 'cm';

-- 3. Groups by fields
select customer.tier as tier, customer.address.country as country, count(*) as checkouts,
    sum(header.cents) as cents
from checkouts group by customer.tier, customer.address.country;

-- 4. Count distinct of a field
select count(distinct customer.id) as customers from checkouts where customer.tier <> 'free';

-- 5. Top-k by a field
select header.number as number, header.cents as cents, customer.email as email from checkouts
order by cents desc, number limit 10;

-- 6. Lengths of lists
select array_length(tags) as tag_count, count(*) as checkouts from checkouts
group by array_length(tags);

-- 7. Membership in a list
select count(*) as checkouts, sum(header.cents) as cents from checkouts
where list_contains(tags, 'tag17');

-- 8. Unnest strings
select tag, count(*) as checkouts from (select unnest(tags) as tag from checkouts) t
group by tag order by checkouts desc, tag limit 10;

-- 9. Unnest structs
select item.category as category, sum(item.quantity * item.cents) as cents
from (select unnest(items) as item from checkouts) t group by item.category;

-- 10. Unnest beside a field of the row
select tier, count(distinct item.product) as products
from (select customer.tier as tier, unnest(items) as item from checkouts) t
where item.quantity > 3 group by tier;

-- 11. An element of a list
select items[1].category as category, count(*) as checkouts from checkouts
group by items[1].category;

-- 12. A value of a map
select settings['theme'] as theme, count(*) as checkouts from checkouts
where settings['currency'] is not null group by settings['theme'];

-- 13. The keys of a map
select name, count(*) as checkouts from (select unnest(map_keys(settings)) as name from checkouts) t
group by name;

-- 14. A list as a key
select count(*) as combinations, max(checkouts) as commonest
from (select tags, count(*) as checkouts from checkouts group by tags) t;

-- 15. One JSON path
select json_extract_string(payload, '$.event') as event, count(*) as checkouts from checkouts
group by json_extract_string(payload, '$.event');

-- 16. Several JSON paths
select json_extract_string(payload, '$.client.browser') as browser,
    avg(cast(json_extract_string(payload, '$.latency_ms') as int)) as mean_latency
from checkouts where json_extract_string(payload, '$.steps[1]') <> '0'
group by json_extract_string(payload, '$.client.browser');

-- The web-analytics suite, over the tables of web_data.py. Every LIMIT follows a total order, so
-- each query has one right answer.

-- 1. Count with a filter
select count(*) as hits from hits where status <> 200;

-- 2. Aggregates without groups
select sum(bytes) as total_bytes, avg(duration_ms) as mean_duration, count(revenue) as sales,
    min(event_time) as earliest, max(event_time) as latest
from hits;

-- 3. Lookup of one sparse key
select event_id, event_time, url from hits where user_id = 7386522187715025703;

-- 4. Count distinct of sparse keys
select count(distinct user_id) as visitors from hits;

-- 5. Count distinct of long strings
select count(distinct url) as pages from hits;

-- 6. Four groups
select device, count(*) as hits, sum(bytes) as total_bytes, avg(duration_ms) as mean_duration
from hits group by device order by device;

-- 7. Hundreds of groups on two strings with nulls
select country, browser, count(*) as hits, sum(revenue) as income,
    stddev(duration_ms) as spread
from hits group by country, browser;

-- 8. Thousands of groups with count distinct
select site_id, count(distinct user_id) as visitors, count(*) as hits
from hits group by site_id order by visitors desc, site_id limit 10;

-- 9. Groups by computed keys in a range of dates
select event_date, extract(hour from event_time) as hour_of_day, count(*) as hits,
    sum(case when is_bounce then 1 else 0 end) as bounces
from hits where event_date between date '2025-03-10' and date '2025-03-16'
group by event_date, extract(hour from event_time) order by event_date, hour_of_day;

-- 10. Groups by a mostly null string
select search_phrase, count(*) as searches from hits where search_phrase is not null
group by search_phrase order by searches desc, search_phrase limit 10;

-- 11. A million groups on a sparse key
select user_id, count(*) as hits, max(duration_ms) as longest
from hits group by user_id order by hits desc, user_id limit 10;

-- 12. A million groups on a long string
select url, count(*) as hits from hits group by url order by hits desc, url limit 10;

-- 13. Millions of groups on mixed keys
select user_id, domain, event_date, count(*) as hits
from hits group by user_id, domain, event_date
order by hits desc, user_id, domain, event_date limit 10;

-- 14. One group a row
select event_id, site_id, count(*) as hits, sum(bytes) as total_bytes
from hits group by event_id, site_id order by total_bytes desc, event_id limit 10;

-- 15. String functions and HAVING
select substr(domain, 1, 3) as prefix, avg(length(url)) as mean_length, count(*) as hits,
    min(upper(country)) as first_country
from hits group by substr(domain, 1, 3) having count(*) > 10000 order by hits desc, prefix;

-- 16. LIKE with one fragment
select count(*) as hits from hits where url like '%kotaru%';

-- 17. LIKE with two fragments, and NOT LIKE
select country, count(*) as hits, min(url) as first_url
from hits where referrer like '%mira%utm%' and url not like '%.org/%'
group by country order by hits desc, country limit 10;

-- 18. Top-k of whole rows
select * from hits order by bytes desc, event_id limit 10;

-- 19. Top-k on a string, with an offset
select search_phrase, event_time, event_id from hits where search_phrase is not null
order by search_phrase, event_time, event_id limit 100 offset 1000;

-- 20. Full sort on a sparse key
select event_id, bytes from hits order by event_id;

-- 21. Full sort on strings and nulls
select domain, duration_ms, event_id from hits
order by domain, duration_ms desc nulls last, event_id;

-- 22. Join on a sparse key
select u.tier, count(*) as hits, sum(h.revenue) as income, avg(u.age) as mean_age
from hits h join users u on h.user_id = u.user_id group by u.tier order by tier;

-- 23. Left join on a string
select d.category, count(*) as hits, sum(h.bytes) as total_bytes
from hits h left join domains d on h.domain = d.domain group by d.category;

-- 24. Selective joins on both
select d.category, h.device, count(*) as hits, count(distinct h.user_id) as visitors
from hits h join users u on h.user_id = u.user_id join domains d on h.domain = d.domain
where u.tier = 'team' and u.signup_date >= date '2024-01-01' and d.popularity <= 5000
group by d.category, h.device;

-- 25. Anti-join against a large table
select u.tier, count(*) as never_bought from users u
where not exists (select 1 from hits h where h.user_id = u.user_id and h.revenue > 0)
group by u.tier order by tier;

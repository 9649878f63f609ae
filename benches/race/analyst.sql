-- The analyst suite, over the tables of web_data.py: windows, rollups, percentiles, and text and
-- time functions. Every window and LIMIT has a total order, so each query has one right answer.

-- 1. Each user's latest hit
select device, count(*) as users from (
    select device, row_number() over (partition by user_id order by event_time desc, event_id) as n
    from hits
) t where n = 1 group by device;

-- 2. The top three of each group
select country, bytes, place from (
    select country, bytes, rank() over (partition by country order by bytes desc) as place from hits
) t where place <= 3 order by country, place;

-- 3. Sessions, by the gap to the last hit
select count(*) as sessions from (
    select event_time, lag(event_time) over (partition by user_id order by event_time) as earlier
    from hits
) t where earlier is null or event_time > earlier + interval '30 minutes';

-- 4. A running total in each of many partitions
select max(total) as largest, avg(total) as mean_total from (
    select sum(bytes) over (partition by site_id order by event_time, event_id) as total from hits
) t;

-- 5. A moving average over one partition
select min(mean) as lowest, max(mean) as highest from (
    select avg(duration_ms) over (
        order by event_time, event_id rows between 99 preceding and current row
    ) as mean
    from hits
) t;

-- 6. A frame of time
select max(recent) as busiest, avg(recent) as mean_recent from (
    select count(*) over (
        partition by site_id order by event_time
        range between interval '1 hour' preceding and current row
    ) as recent
    from hits
) t;

-- 7. Each row against its whole partition
select country, count(*) as heavy from (
    select country, bytes, avg(bytes) over (partition by domain) as usual from hits
) t where bytes > 10 * usual group by country;

-- 8. Deciles
select decile, min(bytes) as least_bytes, max(bytes) as most_bytes from (
    select bytes, ntile(10) over (order by bytes) as decile from hits
) t group by decile order by decile;

-- 9. Several windows that share a sort
select first_device, next_device, count(*) as hits from (
    select first_value(device) over w as first_device, lead(device) over w as next_device
    from hits window w as (partition by user_id order by event_time, event_id)
) t group by first_device, next_device;

-- 10. Windows over groups
select event_date, country, hits, hits - lag(hits) over w as change,
    sum(hits) over (partition by event_date) as day_total
from (select event_date, country, count(*) as hits from hits group by event_date, country) t
window w as (partition by country order by event_date) order by event_date, country;

-- 11. Rollup
select country, device, browser, count(*) as hits, sum(bytes) as total_bytes,
    grouping(browser) as is_subtotal
from hits group by rollup (country, device, browser);

-- 12. Cube
select device, status, is_bounce, avg(duration_ms) as mean_duration, count(*) as hits
from hits group by cube (device, status, is_bounce);

-- 13. Grouping sets with count distinct
select event_date, device, count(distinct site_id) as sites
from hits group by grouping sets ((event_date, device), (event_date), ());

-- 14. Percentiles of a few groups
select device, median(cast(duration_ms as double)) as usual,
    percentile_cont(0.95) within group (order by cast(duration_ms as double)) as slow
from hits group by device;

-- 15. Medians of many groups
select site_id, median(cast(bytes as double)) as usual from hits
group by site_id order by usual desc, site_id limit 10;

-- 16. The value at a maximum
select country, max_by(domain, event_id) as sample_domain, corr(bytes, duration_ms) as correlation
from hits group by country;

-- 17. Ordered strings
select path, count(*) as users from (
    select string_agg(device, '>' order by event_time, event_id) as path
    from hits where revenue > 0 group by user_id
) t group by path order by users desc, path limit 10;

-- 18. Parts of a URL
select split_part(url, '/', 4) as section, count(*) as hits from hits
group by split_part(url, '/', 4) order by hits desc, section limit 10;

-- 19. A regular expression that extracts
select regexp_replace(referrer, '^https://www\.([^/]+)/.*$', '\1') as source, count(*) as hits
from hits where referrer is not null group by 1 order by hits desc, source limit 10;

-- 20. A regular expression that filters
select regexp_extract(url, 'utm_source=([a-z]+)', 1) as source, count(*) as hits from hits
where strpos(url, 'utm_') > 0 group by 1 order by hits desc, source limit 10;

-- 21. Text that is put together
select upper(left(domain, 2)) || '-' || replace(device, 'phone', 'mobile') as label,
    count(*) as hits
from hits group by 1 order by hits desc, label limit 10;

-- 22. Hours
select date_trunc('hour', event_time) as hour_start, count(*) as hits,
    round(avg(ln(bytes + 1)), 6) as mean_log
from hits group by 1 order by hour_start;

-- 23. Buckets by a range join
select low, count(*) as hits from hits
join (
    select popularity * 1000 as low, popularity * 1000 + 999 as high
    from domains where popularity <= 200
) b on bytes between low and high group by low order by low;

-- 24. The first few distinct values
select count(*) as found from (select distinct domain from hits limit 10) t;

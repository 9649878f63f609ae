-- Queries over the web suite's hits that must hold ten million rows.

-- 1. One group a row
select count(*) as groups, max(hits) as most_hits, sum(total_bytes) as total_bytes, max(url) as url
from (select url, event_id, count(*) as hits, sum(bytes) as total_bytes from hits
      group by url, event_id) as visits;

-- 2. Self-join
select count(*) as pairs, sum(case when a.url = b.url then 1 else 0 end) as same_page,
       sum(case when a.referrer < b.url then 1 else 0 end) as earlier_referrer
from hits a join hits b on a.event_id = b.event_id;

-- 3. Full sort
select url, event_id, bytes from hits order by url, event_id;

-- 4. A window over one partition of every row
select max(place) as places, sum(recent) as recent
from (select row_number() over (order by event_id) as place,
             sum(bytes) over (order by event_id rows 9 preceding) as recent from hits) as placed;

-- 5. A window over many partitions
select count(*) as repeats
from (select url, lag(url) over (partition by user_id order by event_id) as earlier from hits) as steps
where url = earlier;

-- 6. A percentile of every row
select median(cast(event_id as double)) as middle from hits;

-- 7. A rollup with one group a row
select count(*) as groups, max(total_bytes) as total_bytes
from (select sum(bytes) as total_bytes from hits group by rollup (url, event_id)) as levels;

-- Queries over the web suite's hits that must hold ten million long strings.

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

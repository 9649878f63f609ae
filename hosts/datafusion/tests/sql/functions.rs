//! A function that Photic runs itself gives what DataFusion's function of that name gives.

use datafusion::prelude::{SessionConfig, SessionContext};
use photic::arrow::compute::concat_batches;

/// A row for each combination that functions tend to get wrong.
const ROWS: &str = "
    select id, s, t, cast(n as bigint) n, cast(x as double) x, cast(at as timestamp) at, list
    from (values
        (1, 'Hello, world', 'o', 3, '2.5', '2026-03-29 01:30:45.123456', [1, 2, null]),
        (2, '', '', 0, '0', '1970-01-01 00:00:00', []),
        (3, null, null, null, null, null, null),
        (4, 'größe ΣΑΣ straße', 'ß', -2, '-2.5', '1969-12-31 23:59:59.5', [3]),
        (5, '  a,b,,c  ', ',', 2, 'NaN', '2024-02-29 12:00:00', [2, 2, 3]),
        (6, 'a rather long string of more than twelve bytes', 'long', 40, '1e300',
            '2026-10-25 01:15:00', [null]),
        (7, 'aaa', 'aa', 1, '0.125', '2027-01-01 23:59:59', [5, 4, 3, 2, 1]),
        (8, 'x1_y22-z333', null, -30, '-0.5', '2021-01-03 06:07:08', [1])
    ) v(id, s, t, n, x, at, list)";

const CALLS: &str = r"
    upper(s); lower(s); initcap(s); reverse(s); length(s); octet_length(s); ascii(s); md5(s)
    trim(s); ltrim(s); rtrim(s); btrim(s, 'a '); ltrim(s, t); rtrim(s, t); sha256(s)
    s || t; s || 'y' || t; concat(s, t, 'z'); concat_ws(t, s, 'z', s); concat_ws('-', s, t)
    replace(s, t, '<>'); replace(s, 'a', ''); repeat(t, n); left(s, n); right(s, n)
    lpad(s, abs(n)); rpad(s, abs(n)); lpad(s, 14, t); rpad(s, 14, t); substr(s, n); substr(s, n, 3)
    split_part(s, t, 2); split_part(s, ',', -1); split_part(s, t, -1); split_part(s, t, 1)
    strpos(s, t); strpos(s, 'a'); strpos(s, 'a') > 0; position('o' in s)
    starts_with(s, t); ends_with(s, t); contains(s, t); contains(s, 'o'); string_to_array(s, ',')
    s ~ '[a-c]+'; s ~* '^HEL'; s !~ 'o'; regexp_like(s, '\d{2}'); regexp_like(s, 'HELLO', 'i')
    regexp_replace(s, '[aeiou]', '.'); regexp_replace(s, '[aeiou]', '.', 'g')
    regexp_replace(s, '(\w)(\d+)', '\2\1', 'g'); regexp_replace(s, '^(\w+).*$', '\1')
    regexp_replace(s, 'A', '_', 'gi'); regexp_replace(s, 'x*', '-', 'g')
    abs(x); round(x); round(x, 1); round(n * 1.25, 1); round(n * 1.25); floor(x); ceil(x)
    floor(n * 1.25); ceil(n * 1.25); trunc(x); signum(x); sqrt(abs(x)); cbrt(x); exp(x)
    ln(abs(x) + 1); log10(abs(x) + 1); log2(abs(x) + 1); power(x, 2); isnan(x)
    sin(n); cos(n); tan(n); atan(x); degrees(x); radians(x)
    n & 6; n | 6; n ^ 6; n >> 1; n << 2
    date_trunc('year', at); date_trunc('quarter', at); date_trunc('month', at)
    date_trunc('week', at); date_trunc('day', at); date_trunc('hour', at)
    date_trunc('minute', at); date_trunc('second', at); date_trunc('millisecond', at)
    date_trunc('day', at at time zone 'Europe/London')
    date_trunc('hour', at at time zone 'Asia/Kathmandu')
    date_trunc('month', at at time zone 'America/Sao_Paulo')
    date_bin(interval '15 minutes', at); date_bin(interval '7 days', at, timestamp '2001-01-01')
    extract(epoch from at); extract(dow from at); extract(doy from at); extract(week from at)
    extract(hour from at at time zone 'Europe/London'); extract(second from at)
    at at time zone 'Asia/Tokyo' at time zone 'Europe/London'; to_unixtime(at); to_local_time(at)
    at at time zone 'Europe/London'; to_local_time(at at time zone '+05:45')
    to_char(at, '%Y-%m-%d %H:%M'); to_char(at, '%A %e %B'); make_date(2024, id, 28)
    array_length(list); cardinality(list); list[n]; list[1]; list[-1]; array_has(list, 2)
    array_has(list, n); make_array(id, n); named_struct('a', n, 'b', s)['b']; list = [3]
    list < [2, 3]; nvl(s, 'none'); nullif(s, ''); greatest(n, id); least(n, id)";

const AGGREGATES: &str = "
    median(n); median(id * 1.5); percentile_cont(0.25) within group (order by n)
    approx_distinct(s); array_agg(s order by id desc); string_agg(s, '|' order by id)
    first_value(s order by id desc); last_value(n order by id); array_agg(distinct n order by n)
    round(covar_samp(id, n), 9); round(covar_pop(id, n), 9); round(corr(id, n), 9)";

#[tokio::test]
async fn each_agrees_with_datafusions() {
    let (folder, session) = (tempfile::tempdir().unwrap(), crate::in_datafusions_sql());
    let create = format!("create table t location '{}' as {ROWS}", folder.path().display());
    session.sql(&create).await.unwrap().collect_batches().await.unwrap();
    let batches = session.sql("from t").await.unwrap().collect_batches().await.unwrap();
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let plain = SessionContext::new_with_config(config);
    plain.register_batch("t", concat_batches(&batches[0].schema(), &batches).unwrap()).unwrap();

    let listed = |calls: &'static str| calls.trim().split([';', '\n']).map(str::trim);
    let of_rows = listed(CALLS).map(|call| format!("select {call} from t order by id"));
    let of_groups = listed(AGGREGATES)
        .map(|call| format!("select {call} from t group by id % 3 order by id % 3"));
    let mut differences = Vec::new();
    for sql in of_rows.chain(of_groups) {
        let ours = async {
            let mut rows = session.sql(&sql).await?;
            let cells = crate::cells(&rows.collect_batches().await?);
            Ok::<_, photic_datafusion::Error>((cells, rows.statistics().fallbacks()))
        };
        let theirs = async { plain.sql(&sql).await?.collect().await };
        match (ours.await, theirs.await.map(|batches| (crate::cells(&batches), 0))) {
            (Ok(ours), Ok(theirs)) if ours == theirs => {}
            (ours, theirs) => differences.push(format!("{sql}\n  {ours:?}\n  {theirs:?}")),
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

//! No fast path changes an answer, on files whose tiny pages change encoding midway.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::properties::{WriterProperties, WriterVersion};
use photic_datafusion::{Session, SqlDialect};
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_operators::Executor;
use rayon::ThreadPoolBuilder;
use tempfile::TempDir;

/// `visit` ascends in runs and starts over halfway. `site` is skewed, `token` sparse.
const EVENTS: &str = "
    select value as id, value % 2000 / 3 as visit, value * value % 97 % (1 + value % 40) as site,
        nullif(value * 7919 % 613, 5) * 1000000007000 as token,
        case when value % 11 > 0 then 'https://example.org/' || (value * 31 % (1 + value / 9)) end as url,
        cast(nullif(value * 37 % 1000, 0) as decimal(9, 2)) as price
    from generate_series(0, 3999)";

const SITES: &str = "
    select value as site, 'region ' || (value % 4) as region, value * 3000000021000 as token,
        'https://example.org/' || (value * 5) as url
    from generate_series(0, 29)";

const QUERIES: [&str; 12] = [
    "select count(*) from events",
    "select visit, count(*), sum(price) from events group by 1 order by 1",
    "select visit, max(url) from events where id < 2000 group by 1 order by 1",
    "select url, site, count(distinct token), min(price) from events group by 1, 2 order by 1, 2",
    "select * from events where url like '%org/1%' and price between 100 and 300 order by id",
    "select * from events order by price desc nulls last, id limit 7",
    "select url, id from events order by url nulls first, id desc limit 400 offset 350",
    "select region, count(*), sum(price) from events join sites using (site)
        where region <> 'region 1' group by 1 order by 1",
    "select id, region from events join sites using (token) order by 1",
    "select s.site, count(id) from sites s left join events e on e.url = s.url group by 1 order by 1",
    "select site from sites where token not in (select token from events where id between 9 and 99
        and token is not null) order by 1",
    "with totals as (select site, sum(price) as total from events group by 1)
        select site from totals where total = (select max(total) from totals) order by 1",
];

async fn write(file: &Path, query: &str, version: WriterVersion) {
    let properties = WriterProperties::builder()
        .set_writer_version(version)
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(900))
        .set_write_batch_size(10)
        .set_data_page_row_count_limit(50)
        .set_dictionary_page_size_limit(1024)
        .set_column_encoding("url".into(), Encoding::PLAIN)
        .set_column_bloom_filter_enabled("token".into(), true);
    let mut rows = crate::on_datafusion(1).sql(query).await.unwrap();
    let file = File::create(file).unwrap();
    let mut writer =
        ArrowWriter::try_new(file, rows.schema().clone(), Some(properties.build())).unwrap();
    for batch in rows.collect_batches().await.unwrap() {
        writer.write(&batch).unwrap();
    }
    writer.close().unwrap();
}

/// The rows of each query, on Photic if there is an `executor` and else on DataFusion.
async fn answers(executor: Option<Executor>, folder: &Path) -> Vec<Vec<Vec<String>>> {
    let is_photic = executor.is_some();
    let session = executor
        .map_or_else(|| crate::on_datafusion(1), Session::with_executor)
        .with_dialect(SqlDialect::DataFusion);
    for table in ["events", "sites"] {
        session.register(table, folder.join(format!("{table}.parquet")).as_path()).await.unwrap();
    }
    let mut answers = Vec::new();
    for query in QUERIES {
        let mut rows = session.sql(query).await.unwrap();
        answers.push(crate::cells(&rows.collect_batches().await.unwrap()));
        assert_eq!(rows.statistics().fallbacks() == 0, is_photic, "{query}");
    }
    answers
}

#[tokio::test]
async fn each_fast_path_gives_datafusions_answers() {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    let mut all = ExecutionOptions::default();
    // Small batches scale down the sizes at which tables are set aside and merged.
    all.batch_rows = 16;

    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let folder = TempDir::new().unwrap();
        write(&folder.path().join("events.parquet"), EVENTS, version).await;
        write(&folder.path().join("sites.parquet"), SITES, version).await;
        let expected = answers(None, folder.path()).await;
        assert!(expected.iter().all(|rows| !rows.is_empty()));

        for off in FastPath::ALL.iter().copied().map(Some).chain([None]) {
            let execution = off.map_or(all, |fast_path| all.without(fast_path));
            let executor = Executor::new().with_pool(pool.clone()).with_options(execution);
            let actual = answers(Some(executor), folder.path()).await;
            for ((actual, expected), query) in actual.iter().zip(&expected).zip(QUERIES) {
                assert_eq!(actual, expected, "{query}, {version:?}, without {off:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_top_k_of_wide_rows_finds_its_keys_first() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("wide.parquet");
    let rows = "select value as id, nullif(value * 7919 % 40009, 17) as k, value % 2 as parity,
        'a' || (value % 7) as a, 'b' || (value % 11) as b, 'c' || (value % 13) as c from range(100000)";
    write(&file, rows, WriterVersion::PARQUET_1_0).await;
    let (ours, theirs) = (crate::in_datafusions_sql(), crate::on_datafusion(1));
    for session in [&ours, &theirs] {
        session.register("wide", file.as_path()).await.unwrap();
    }
    let cells = async |session: &Session, sql: &str| {
        crate::cells(&session.sql(sql).await.unwrap().collect_batches().await.unwrap())
    };
    // Keys tie, and some are NULL.
    for order in
        ["order by k, id desc", "order by k nulls first, id", "where parity = 1 order by k desc, a"]
    {
        let query = format!("select * from wide {order} limit 2");
        assert_eq!(cells(&ours, &query).await, cells(&theirs, &query).await, "{query}");
        let plan = cells(&ours, &format!("explain {query}")).await.concat().concat();
        assert!(plan.contains("Semi"), "{plan}");
    }
}

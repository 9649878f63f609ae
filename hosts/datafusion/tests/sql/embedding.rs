//! Photic inside a session that is someone else's, and the statement layer's own API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{RecordBatch, record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream;
use photic::{Table, WriteOptions};
use photic_datafusion::{PhoticPlanner, PhoticTable, Session, split_script};
use photic_operators::Executor;
use rayon::ThreadPoolBuilder;
use tempfile::TempDir;

fn sales() -> RecordBatch {
    let (regions, amounts) = (["east", "east", "west", "west", "north"], [1, 2, 30, 40, 500]);
    record_batch!(("region", Utf8, regions.to_vec()), ("amount", Int64, amounts.to_vec())).unwrap()
}

/// The sales, one file a region.
async fn table() -> TempDir {
    let (folder, options) = (TempDir::new().unwrap(), WriteOptions::new().partition_by(["region"]));
    crate::create(folder.path(), &sales().schema(), vec![sales()], &options).await;
    folder
}

async fn context(folder: &TempDir) -> SessionContext {
    let context = SessionContext::new();
    let table = PhoticTable::open(folder.path()).await.unwrap();
    context.register_table("sales", Arc::new(table)).unwrap();
    context
}

async fn run(context: &SessionContext, sql: &str) -> String {
    let batches = context.sql(sql).await.unwrap().collect().await.unwrap();
    crate::cells(&batches).iter().map(|row| row.join(" ")).collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn one_call_adds_photic_and_keeps_the_sessions_tables() {
    let folder = table().await;
    let context = context(&folder).await;
    context.register_batch("other", sales()).unwrap();
    photic_datafusion::install(&context);

    let sql = "select s.region, sum(o.amount) from sales s join other o using (amount)
               group by 1 order by 2 desc";
    assert_eq!(run(&context, sql).await, "north 500\nwest 70\neast 3");
    let plan = run(&context, &format!("explain {sql}")).await;
    assert!(plan.contains("PhoticExec") && !plan.contains("HashJoinExec"), "{plan}");
    assert!(plan.contains("fallback TableScan: other"), "{plan}");
    assert!(plan.contains("because the table is not Photic's"), "{plan}");
}

#[tokio::test]
async fn the_provider_alone_takes_filters_projection_and_limit() {
    let folder = table().await;
    let context = context(&folder).await;
    let sql = "select amount from sales where region = 'west' and amount > 30 limit 3";
    assert_eq!(run(&context, sql).await, "40");
    let plan = run(&context, &format!("explain {sql}")).await;
    assert!(
        plan.contains("projection=[amount], full_filters=") && plan.contains("fetch=3"),
        "{plan}"
    );
    assert!(!plan.contains("FilterExec"), "{plan}");

    let guarded = "select count(*) from sales where region ~ '^w' and 80 / (amount - 1) = 2";
    assert_eq!(run(&context, guarded).await, "2");
    let plan = run(&context, &format!("explain {guarded}")).await;
    assert!(plan.contains("MAY_HOLD(80 / (amount - 1) = 2)"), "{plan}");
}

#[tokio::test]
async fn a_function_of_the_hosts_filters_its_table_before_a_join_and_fails_only_after_it() {
    let folder = table().await;
    let context = context(&folder).await;
    photic_datafusion::install(&context);
    // The function fails for the amounts above 20.
    let joined = |amounts: &str| {
        let keys = format!("(values {amounts}) as k (n)");
        format!("select count(*) from sales join {keys} on amount = n where factorial(amount) > 0")
    };
    let plan = run(&context, &format!("explain {}", joined("(1)"))).await;
    assert!(plan.contains("where MAY_HOLD(host:factorial(amount) > 0)"), "{plan}");
    let all = run(&context, "select count(*) from sales where amount = 1").await;
    assert_eq!(run(&context, &joined("(1), (99999)")).await, all);
    assert!(context.sql(&joined("(1), (40)")).await.unwrap().collect().await.is_err());
}

#[tokio::test]
async fn a_users_function_sees_only_active_rows_and_shadows_a_built_in() {
    let folder = table().await;
    let context = context(&folder).await;
    photic_datafusion::install(&context);
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    let identity = move |arguments: &[ColumnarValue]| {
        counter.fetch_add(ColumnarValue::values_to_arrays(arguments)?[0].len(), Ordering::Relaxed);
        Ok(arguments[0].clone())
    };
    let (long, identity) = (DataType::Int64, Arc::new(identity));
    context.register_udf(create_udf(
        "abs",
        vec![long.clone()],
        long,
        Volatility::Immutable,
        identity,
    ));

    let sql = "select sum(amount) from sales where abs(-amount) < 0 and amount in (2, 40)";
    assert_eq!(run(&context, sql).await, "42");
    assert_eq!(seen.load(Ordering::Relaxed), 2);
    let plan = run(&context, &format!("explain {sql}")).await;
    assert!(!plan.contains("FilterExec") && !plan.contains("AggregateExec"), "{plan}");
    assert!(plan.contains("because Photic has no abs function"), "{plan}");
}

/// The test's tokio runtime has one thread too.
#[tokio::test]
async fn photic_under_a_fallback_under_photic_finishes_on_one_thread() {
    let folder = table().await;
    let context = context(&folder).await;
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    PhoticPlanner::new().with_executor(Executor::new().with_pool(pool)).install(&context);

    // Far more batches than any channel on the way holds.
    let sql = "select count(*), max(n) from (
                   select regr_count(value, value) over (rows unbounded preceding) as n
                   from sales, generate_series(1, 40000) where value > amount
               ) where n % 2 = 0";
    assert_eq!(run(&context, sql).await, "99713 199426");
    let plan = run(&context, &format!("explain {sql}")).await;
    assert_eq!(plan.matches("PhoticExec").count(), 2, "{plan}");
}

#[tokio::test]
async fn statements_report_pruning_and_explain_analyze_shows_our_operators() {
    let (folder, session) = (table().await, Session::new());
    session.register("sales", folder.path()).await.unwrap();
    let sql = "select sum(amount) from sales where region = 'west'";
    let mut rows = session.sql(sql).await.unwrap();
    assert_eq!(crate::cells(&rows.collect_batches().await.unwrap()), [["70"]]);
    let statistics = rows.statistics();
    assert_eq!((statistics.files_total(), statistics.files_read()), (Some(3), Some(1)));
    assert!(statistics.bytes_read() > 0);

    let plan = run(session.context(), &format!("explain analyze {sql}")).await;
    let scan = plan.lines().find(|line| line.contains("Scan sales")).expect(&plan);
    assert!(scan.contains("rows=2"), "{plan}");
}

#[tokio::test]
async fn each_statement_sees_the_newest_version() {
    for session in [Session::new(), crate::on_datafusion(2)] {
        let folder = table().await;
        session.register("sales", folder.path()).await.unwrap();
        let mut table = Table::open(folder.path()).await.unwrap();
        let more = stream::iter([Ok::<_, photic::Error>(sales())]);
        table.append(more, &WriteOptions::new()).await.unwrap();

        let sql = "select count(*), sum(amount) from sales where region <> 'north'";
        let batches = session.sql(sql).await.unwrap().collect_batches().await.unwrap();
        assert_eq!(crate::cells(&batches), [["8", "146"]]);
        assert_eq!(run(session.context(), sql).await, "8 146");
    }
}

#[tokio::test]
async fn results_keep_the_case_of_columns_and_aliases() {
    let session = Session::new();
    let batch = record_batch!(("UserId", Int32, [1]), ("Total", Int32, [2])).unwrap();
    session.context().register_batch("t", batch).unwrap();
    let sql = "select userid, TOTAL + 1 as total, 3 as Three from T order by THREE";
    let batches = session.sql(sql).await.unwrap().collect_batches().await.unwrap();
    let names: Vec<_> = batches[0].schema_ref().fields().iter().map(|field| field.name()).collect();
    assert_eq!(names, ["UserId", "total", "Three"]);
}

#[test]
fn scripts_split_only_at_real_semicolons() {
    let script = "select 'é;\n'; /* ; */ ;\r\nselect \"a;\" -- ;\n;select 3";
    assert_eq!(
        split_script(script),
        (vec!["select 'é;\n'", "select \"a;\" -- ;\n"], Some("select 3"))
    );
    assert_eq!(split_script("select 1; 'open;"), (vec!["select 1"], Some("'open;")));
    assert_eq!(split_script(" -- nothing\n"), (vec![], None));
}

#[tokio::test]
async fn an_equality_in_where_is_a_join_key_even_if_it_can_fail() {
    let (folder, session) = (table().await, Session::new());
    session.register("sales", folder.path()).await.unwrap();
    let sql = "explain select count(*) from sales a, sales b, sales c
               where a.amount + 1 = c.amount and trim(b.region) = c.region";
    let batches = session.sql(sql).await.unwrap().collect_batches().await.unwrap();
    let plan = crate::cells(&batches).concat().concat();
    assert_eq!(plan.matches("Join Inner").count(), 2, "{plan}");
}

#[tokio::test]
async fn the_hosts_own_tables_still_take_deletes_and_updates() {
    let context = SessionContext::new();
    photic_datafusion::install(&context);
    run(&context, "create table t as values (1), (2), (3)").await;
    run(&context, "delete from t where column1 = 2").await;
    run(&context, "update t set column1 = 4 where column1 = 3").await;
    assert_eq!(run(&context, "select * from t order by 1").await, "1\n4");
}

#[tokio::test]
async fn photic_spills_to_stay_within_the_hosts_memory_pool() {
    let pool: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(8 << 20));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc().unwrap();
    let context = SessionContext::new_with_config_rt(SessionConfig::new(), runtime);
    photic_datafusion::install(&context);

    let sql = "select count(distinct value * 7919 % 1000003) from range(500000)";
    assert_eq!(run(&context, sql).await, "500000");
    let plan = run(&context, &format!("explain analyze {sql}")).await;
    assert!(plan.contains("spilled="), "{plan}");
}

#[tokio::test]
async fn the_hosts_table_is_pruned_beside_a_condition_that_can_fail() {
    let (folder, context) = (TempDir::new().unwrap(), SessionContext::new());
    photic_datafusion::install(&context);
    context.register_batch("sales", sales()).unwrap();
    let path = folder.path().display();
    for statement in [
        format!("copy sales to '{path}/' stored as parquet partitioned by (region)"),
        format!("create external table files stored as parquet location '{path}/'"),
    ] {
        run(&context, &statement).await;
    }

    let sql = "select amount from files f where region = 'west' and 87 / (amount - 1) = 3";
    assert_eq!(run(&context, sql).await, "30");
    let plan = run(&context, &format!("explain {sql}")).await;
    assert!(plan.contains("region=west") && !plan.contains("region=east"), "{plan}");
}

#[tokio::test]
async fn a_scan_reads_one_field_of_a_struct_and_skips_by_its_statistics() {
    let (folder, session) = (tempfile::tempdir().unwrap(), Session::new());
    let rows = "select named_struct('n', value, 'note', md5(value::text)) r from range(1000)";
    let mut rows = session.sql(rows).await.unwrap();
    let batches = rows.collect_batches().await.unwrap();
    let options = photic::WriteOptions::new().row_group_rows(100);
    crate::create(folder.path(), rows.schema(), batches, &options).await;
    session.register("t", folder.path()).await.unwrap();

    let sql = "explain analyze select sum(r.n) from t where r.n between 210 and 220";
    let plan = session.sql(sql).await.unwrap().collect_batches().await.unwrap();
    let plan = crate::cells(&plan).concat().concat();
    assert!(plan.contains("Scan t [r.n]") && plan.contains("row_groups=1/10"), "{plan}");
}

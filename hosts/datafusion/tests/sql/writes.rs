//! What SQL's changes leave in the log, and what they do when another writer comes first.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use photic::arrow::array::{RecordBatch, record_batch};
use photic::arrow::datatypes::DataType;
use photic::{Dataset, ErrorKind, Table, WriteOptions};
use photic_datafusion::datafusion::catalog::MemTable;
use photic_datafusion::datafusion::common::ScalarValue;
use photic_datafusion::datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use photic_datafusion::datafusion::parquet::basic::ColumnOrder;
use photic_datafusion::datafusion::parquet::file::metadata::ParquetMetaDataReader;
use photic_datafusion::{Error, PhoticTable, Session};
use tempfile::TempDir;

async fn run(session: &Session, sql: &str) -> Result<Vec<RecordBatch>, Error> {
    session.sql(sql).await?.collect_batches().await
}

/// These columns of each row that `sql` gives, as text.
async fn columns(session: &Session, sql: &str, names: &[&str]) -> Vec<String> {
    let project = |batch: &RecordBatch| {
        let at = names.iter().map(|name| batch.schema_ref().index_of(name).unwrap());
        batch.project(&at.collect::<Vec<_>>()).unwrap()
    };
    let batches: Vec<_> = run(session, sql).await.unwrap().iter().map(project).collect();
    crate::cells(&batches).iter().map(|row| row.join(" ")).collect()
}

/// Gives `session` the table `t` of one row, and `rival()`, which appends another as it is called.
async fn with_table(session: Session, folder: &Path) -> Session {
    let create = format!("create table t location '{}' as select 1 as n", folder.display());
    run(&session, &create).await.unwrap();
    let folder = folder.to_owned();
    let rival = move |_: &[ColumnarValue]| {
        let append = || {
            let row = record_batch!(("n", Int64, [100])).unwrap();
            // The query holds a thread of the global pool, which may have no other.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            let options =
                WriteOptions::new().executor(photic::Executor::new().with_pool(pool.into()));
            Table::open_blocking(&folder).unwrap().append_blocking([row], &options).unwrap();
        };
        std::thread::scope(|scope| scope.spawn(append).join().unwrap());
        Ok(ScalarValue::Int64(Some(2)).into())
    };
    let rival = create_udf("rival", vec![], DataType::Int64, Volatility::Volatile, Arc::new(rival));
    session.context().register_udf(rival);
    session
}

#[tokio::test]
async fn a_write_that_read_its_target_loses_to_an_append() {
    for statement in [
        "insert into t select n + rival() from t",
        "insert into t select n + rival() from v",
        "insert into t select n + rival() from same",
        "insert into t values ((select max(n) from t) + rival())",
        "insert into t replace where n < 9 select n + rival() from t",
        "insert overwrite t select n + rival() from t",
        "create or replace table t as select n + rival() as n from t",
    ] {
        let folder = TempDir::new().unwrap();
        let session = with_table(Session::new(), folder.path()).await;
        session.register("same", folder.path()).await.unwrap();
        run(&session, "create view v as select * from t").await.unwrap();
        let error = run(&session, statement).await.expect_err(statement);
        assert_eq!(error.kind(), ErrorKind::Conflict, "{statement}: {error}");
        assert_eq!(columns(&session, "select n from t order by n", &["n"]).await, ["1", "100"]);
    }
}

#[tokio::test]
async fn history_tells_a_blind_append_from_one_that_read() {
    for session in [Session::new(), crate::on_datafusion(2)] {
        let folder = TempDir::new().unwrap();
        let session = with_table(session, folder.path()).await;
        let rows =
            session.sql("insert into t select rival() from t version as of 0").await.unwrap();
        assert_eq!(rows.written().map(|written| (written.version(), written.rows())), Some((2, 1)));
        run(&session, "insert into t select * from t").await.unwrap();

        let wanted = ["version", "operation", "isBlindAppend"];
        let history = columns(&session, "describe history t limit 2", &wanted).await;
        assert_eq!(history, ["3 WRITE false", "2 WRITE true"]);
        let detail = format!("desc detail '{}'", folder.path().display());
        let wanted = ["format", "version", "numRows", "partitionColumns", "minReaderVersion"];
        assert_eq!(columns(&session, &detail, &wanted).await, ["delta 3 6 [] 1"]);
    }
}

#[tokio::test]
async fn each_time_in_the_history_reads_its_own_version() {
    let folder = TempDir::new().unwrap();
    let session = with_table(Session::new(), folder.path()).await;
    for _ in 0..2 {
        run(&session, "insert into t values (2)").await.unwrap();
    }
    let times = columns(&session, "describe history t", &["timestamp"]).await;
    for (time, rows) in times.iter().zip(["3", "2", "1"]) {
        let sql = format!("select count(*) n from t timestamp as of '{time}'");
        assert_eq!(columns(&session, &sql, &["n"]).await, [rows]);
    }
}

#[tokio::test]
async fn a_view_outlives_a_new_column_and_a_fixed_table_stays() {
    for session in [Session::new(), crate::on_datafusion(2)] {
        let folder = TempDir::new().unwrap();
        let session = with_table(session, folder.path()).await;
        run(&session, "create view v as select * from t").await.unwrap();
        let dataset = Dataset::open(folder.path()).await.unwrap();
        session.register_fixed("fixed", &dataset).await.unwrap();

        let wider = record_batch!(("n", Int64, [2]), ("extra", Int64, [3])).unwrap();
        let (options, schema) = (WriteOptions::new().merge_schema(true), wider.schema());
        let rows = futures::stream::iter([wider]);
        options.write(folder.path(), photic::WriteMode::Append, &schema, rows).await.unwrap();

        assert_eq!(columns(&session, "select * from v order by n", &["n"]).await, ["1", "2"]);
        assert_eq!(columns(&session, "select sum(EXTRA) s from t", &["s"]).await, ["3"]);
        assert_eq!(columns(&session, "select * from fixed", &["n"]).await, ["1"]);
        let error = run(&session, "insert into fixed values (1)").await.unwrap_err();
        assert!(error.to_string().contains("fixed at one version"), "{error}");
    }
}

#[tokio::test]
async fn a_merge_opens_only_the_partitions_that_its_keys_and_conditions_allow() {
    let (session, folder) = (Session::new(), TempDir::new().unwrap());
    let rows = "select value as id, value div 10 as day from range(100)";
    let location = folder.path().display();
    let create = format!("create table t partitioned by (day) location '{location}' as {rows}");
    run(&session, &create).await.unwrap();
    let merge = "merge into t using (values (3), (21)) s (id) on t.id = s.id
        when matched then update set id = -s.id
        when not matched by source and t.day = 2 and t.id not in (select 22) then delete";
    let merged = session.sql(merge).await.unwrap();
    let written = merged.written().unwrap();
    assert_eq!((written.rows_updated(), written.rows_deleted()), (2, 8));
    // Days 0 and 2 for the keys, and day 2 for the condition.
    assert_eq!(merged.statistics().files_read(), Some(3));
}

#[tokio::test]
async fn a_declared_type_is_stored_as_spark_stores_it_and_read_by_either_engine() {
    for session in [Session::new(), crate::on_datafusion(2)] {
        let folder = TempDir::new().unwrap();
        let columns = "c char(3), s struct<n bigint, tags array<varchar(2)>>";
        for statement in [
            &format!("create table t ({columns}) location '{}'", folder.path().display()),
            "alter table t add column s.d decimal(5, 2)",
            "alter table t add constraint c check (c <> '')",
            "insert into t (c) values ('a'), ('a '), ('b')",
        ] {
            run(&session, statement).await.unwrap();
        }
        let query = "select c, count(*) as n from t where c = 'a' group by c";
        assert_eq!(self::columns(&session, query, &["c", "n"]).await, ["a   2"]);

        let table = Table::open(folder.path()).await.unwrap();
        let schema: serde_json::Value =
            serde_json::from_str(&table.snapshot().metadata().schema_string).unwrap();
        let declared = |at: usize| &schema["fields"][at]["metadata"]["__CHAR_VARCHAR_TYPE_STRING"];
        assert_eq!(schema["fields"][0]["type"], "string");
        assert_eq!(declared(0), "char(3)");
        assert_eq!(declared(1), "struct<n:bigint,tags:array<varchar(2)>,d:decimal(5,2)>");
    }
}

#[tokio::test]
async fn copy_declares_an_order_for_floats_that_older_readers_know() {
    let (folder, session) = (TempDir::new().unwrap(), Session::new());
    let rows = "select value % 2 part, cast(value as double) x from range(4)";
    let copy = format!(
        "copy ({rows}) to '{}/' stored as parquet partitioned by (part)",
        folder.path().display()
    );
    run(&session, &copy).await.unwrap();
    for part in ["part=0", "part=1"] {
        let file = folder.path().join(part).read_dir().unwrap().next().unwrap().unwrap().path();
        let footer =
            ParquetMetaDataReader::new().parse_and_finish(&File::open(file).unwrap()).unwrap();
        let order = footer.file_metadata().column_order(0);
        assert!(matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)), "{order:?}");
    }
    session.register("back", folder.path()).await.unwrap();
    assert_eq!(columns(&session, "select sum(x) s from back where x > 1", &["s"]).await, ["5.0"]);
}

/// A session with the table `t` of one row, and `once()`, which adds 10 to it the first time it is called.
async fn with_one_rival(folder: &Path) -> Session {
    let session = with_table(Session::new(), folder).await;
    let (folder, first) = (folder.to_owned(), std::sync::Once::new());
    let update = move || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let options = WriteOptions::new().executor(photic::Executor::new().with_pool(pool.into()));
        let (mut table, n) =
            (Table::open_blocking(&folder).unwrap(), photic::col("n") + photic::lit(10));
        photic::block_on(table.update(photic::lit(true), [("n", n)], &options)).unwrap();
    };
    let once = move |_: &[ColumnarValue]| {
        first.call_once(|| std::thread::scope(|scope| scope.spawn(&update).join().unwrap()));
        Ok(ScalarValue::Int32(Some(2)).into())
    };
    let once = create_udf("once", vec![], DataType::Int32, Volatility::Volatile, Arc::new(once));
    session.context().register_udf(once);
    session
}

#[tokio::test]
async fn a_change_that_loses_is_run_again_on_the_newer_rows() {
    let merge = "on true when matched then update set n = s.n * once()";
    for (statement, left) in [
        ("update t set n = n * once()".into(), "22"),
        ("delete from t where n < once()".into(), "11"),
        (format!("merge into t using (select max(n) n from t) s {merge}"), "22"),
        (format!("merge into t using (select int(id) n from range(3, 4)) s {merge}"), "6"),
    ] {
        let folder = TempDir::new().unwrap();
        let session = with_one_rival(folder.path()).await;
        run(&session, &statement).await.expect(&statement);
        assert_eq!(columns(&session, "select n from t", &["n"]).await, [left], "{statement}");
    }
}

#[tokio::test]
async fn a_change_is_not_run_again_on_input_that_would_be_old() {
    for source in ["held", "computed", "copied", "stream", "(select 1 n)"] {
        let folder = TempDir::new().unwrap();
        let mut session = with_one_rival(folder.path()).await;
        let old = Table::open(folder.path()).await.unwrap();
        let rows = run(&session, "select * from t").await.unwrap();
        let rows = MemTable::try_new(rows[0].schema(), vec![rows]).unwrap();
        run(&session, "create table copied as select * from t").await.unwrap();
        session.register_table("held", old.clone()).unwrap();
        session.register_provider("computed", Arc::new(rows)).unwrap();
        session.note_sources("computed", vec![old.clone()]);
        let stream = PhoticTable::new(old.query().await.unwrap());
        session.register_provider("stream", Arc::new(stream)).unwrap();
        if source.starts_with('(') {
            session = session.with_rerun_deadline(std::time::Duration::ZERO);
        }
        let clause = "when matched then update set n = s.n + once()";
        let error = run(&session, &format!("merge into t using {source} s on true {clause}")).await;
        assert_eq!(error.expect_err(source).kind(), ErrorKind::Conflict, "{source}");
        assert_eq!(columns(&session, "select n from t", &["n"]).await, ["11"]);
    }
}

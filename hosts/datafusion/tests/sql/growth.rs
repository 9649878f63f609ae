//! Plans grow in step with their statements, and large values keep to the memory limit.

use photic::ErrorKind;
use photic_datafusion::{Error, Session, SqlDialect};
use photic_operators::{Executor, MemoryBudget};

async fn run(session: &Session, sql: &str) -> Result<String, Error> {
    Ok(crate::cells(&session.sql(sql).await?.collect_batches().await?).concat().join(" "))
}

#[tokio::test]
async fn a_nested_operand_is_not_written_out_twice() {
    let cases = [
        ("coalesce(@, 1)", "nullif(value, 0)", "46"),
        ("nvl(@, 1)", "nullif(value, 0)", "46"),
        ("nullif(@, 5)", "value", "40"),
        ("case @ when 0 then 1 when 1 then 0 end", "value", "1"),
        ("case when value > 1 then abs(@) else 0 end", "value", "44"),
        ("(@ between true and true)", "(value > 6)", "3"),
        ("(@ not between false and false)", "(value > 6)", "3"),
        ("(@ in (value > 6, value > 7))", "(value > 6)", "3"),
        ("(floor(@::double) = 1)", "(value > 6)", "3"),
    ];
    let session = crate::in_datafusions_sql();
    for (shape, innermost, sum) in cases {
        let nested = (0..14).fold(innermost.to_owned(), |inner, _| shape.replace('@', &inner));
        let sql = format!("select sum(({nested})::int) as total from range(10)");
        let plan = run(&session, &format!("explain {sql}")).await.unwrap();
        assert!(plan.len() < 30 * sql.len(), "{shape}: {} bytes", plan.len());
        assert_eq!(run(&session, &sql).await.unwrap(), sum, "{shape}");
    }
}

#[tokio::test]
async fn a_long_chain_keeps_its_terms_and_their_order() {
    let chain = |term: fn(usize) -> String, by| (0..500).map(term).collect::<Vec<_>>().join(by);
    let any = chain(|at| format!("value + 1 = {}", 2 * at), " or ");
    let all = chain(|at| format!("value <> {at} and 7 / (value - {at}) < 8"), " and ");
    for (condition, count) in [(any, "499"), (all, "1500")] {
        let sql = format!("select count(*) from range(2000) where {condition}");
        assert_eq!(run(&Session::new(), &sql).await.unwrap(), count);
    }
}

#[test]
fn a_sum_too_deep_for_one_expression_still_overflows() {
    let sum = |first: i64| {
        let sql = format!("select {first}{} from range(1, 2)", " + value".repeat(300));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(run(&Session::new(), &sql)).map_err(|error| error.to_string())
    };
    // A debug build of DataFusion takes 7 KiB of stack for each term that it names.
    let thread = std::thread::Builder::new().stack_size(32 << 20);
    let [fits, overflows] =
        thread.spawn(move || [0, i64::MAX - 299].map(sum)).unwrap().join().unwrap();
    assert_eq!(fits.unwrap(), "300");
    assert!(overflows.unwrap_err().contains("overflows BIGINT"));
}

fn within_32_mib() -> Session {
    Session::with_executor(Executor::new().with_memory(MemoryBudget::new(32 << 20)))
}

#[tokio::test]
async fn large_values_are_computed_a_few_rows_at_a_time() {
    let session = within_32_mib();
    let text = "repeat(cast(value % 10 as varchar), 50000)";
    let mut rows = session.sql(&format!("select {text} from range(1000)")).await.unwrap();
    let sizes: Vec<_> =
        rows.collect_batches().await.unwrap().iter().map(|it| it.num_rows()).collect();
    assert!(
        sizes.iter().sum::<usize>() == 1000 && sizes.iter().all(|&rows| rows < 100),
        "{sizes:?}"
    );

    for (sql, expected) in [
        (format!("select sum(octet_length({text})) from range(1000)"), "50000000"),
        (format!("select count(*) from range(1000) where {text} like '7%'"), "100"),
        (format!("select distinct max(octet_length({text})) over () from range(1000)"), "50000"),
    ] {
        assert_eq!(run(&session, &sql).await.unwrap(), expected, "{sql}");
    }
}

#[tokio::test]
async fn a_value_that_passes_the_limit_is_refused() {
    let calls = [
        "repeat('ab', @)",
        "lpad('a', @)",
        "rpad('a', @, 'xy')",
        "array_repeat(1, @)",
        "array_resize([1], @)",
        "range(@)",
        "generate_series(@, 0, -1)",
        "range(timestamp '2000-01-01', to_timestamp(@ * 20), interval '1 second')",
        "replace(repeat('a', cast(@ / 5000 as int)), 'a', repeat('b', 5000))",
    ];
    for (call, dialect) in
        calls.into_iter().flat_map(|it| [(it, SqlDialect::Spark), (it, SqlDialect::DataFusion)])
    {
        let session = within_32_mib().with_dialect(dialect);
        for count in ["50000000", "(50000000 + value::int)"] {
            let sql = format!("select {} from range(2)", call.replace('@', count));
            let error = run(&session, &sql).await.map(drop).expect_err(&sql);
            assert_eq!(error.kind(), ErrorKind::OutOfResources, "{sql}: {error}");
        }
    }
}

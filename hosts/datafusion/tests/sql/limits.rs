//! Large statements run, and endless ones are refused.

use photic_datafusion::{Error, Session};

async fn run(sql: String) -> Result<Vec<Vec<String>>, Error> {
    Ok(crate::cells(&Session::new().sql(&sql).await?.collect_batches().await?))
}

#[tokio::test]
async fn a_list_is_no_chain() {
    let list: Vec<_> = (0..20_000).map(|value| (3 * value).to_string()).collect();
    let sql = format!("select count(*) from range(30) where value in ({})", list.join(", "));
    assert_eq!(run(sql).await.unwrap(), [["10"]]);
}

#[tokio::test]
async fn an_endless_chain_is_refused() {
    let links = [" + 1", " or (1 = 1)", "::int", "[1]", " is null", " union select 1, 2"];
    let more = [" + case when true then 1 end", " minus select 1, 2", ", t"];
    for link in links.into_iter().chain(more) {
        let start = if link == ", t" { "select 1 from t" } else { "select 1" };
        let error = run(format!("{start}{}", link.repeat(20_000))).await.unwrap_err();
        assert!(error.to_string().contains("00 on line 1; use an IN list"), "{link}: {error}");
    }
    let nested =
        format!("select {}1{}", "(".repeat(40), format!("{})", " + 1".repeat(500)).repeat(40));
    assert!(run(nested).await.unwrap_err().to_string().contains("passes 2000"));
}

#[tokio::test]
async fn a_plan_that_doubles_at_each_step_is_refused() {
    let step = |at| format!(", t{} as (select * from t{at} union all select * from t{at})", at + 1);
    let steps: String = (0..40).map(step).collect();
    let error = run(format!("with t0 as (select 1){steps} select * from t40")).await.unwrap_err();
    assert!(error.to_string().contains("over 100000 steps"), "{error}");
}

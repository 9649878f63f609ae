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
    for link in [" + 1", " or (1 = 1)", "::int", "[1]", " is null", " union select 1, 2"] {
        let error = run(format!("select 1{}", link.repeat(20_000))).await.unwrap_err();
        assert!(error.to_string().contains("passes 10000 parts on line 1"), "{link}: {error}");
    }
}

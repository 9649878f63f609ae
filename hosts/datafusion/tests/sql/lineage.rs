//! What a statement's OpenLineage run says of its output.

use photic_integrations::lineage::LineageFile;
use serde_json::Value;

/// The last event of `sql`, over t(a, b, c) and u(a, d). `{}` in it stands for their folder.
async fn event(sql: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let (file, place) = (folder.path().join("lineage.jsonl"), folder.path().to_str().unwrap());
    let session = crate::in_datafusions_sql().with_lineage(LineageFile::open(&file).unwrap());
    for sql in [
        // It has `AS MATERIALIZED`.
        "set datafusion.sql_parser.dialect = 'postgresql'",
        "create table t location '{}/t' as select 1 as a, 2 as b, 3 as c",
        "create table u location '{}/u' as select 1 as a, 4 as d",
        sql,
    ] {
        session.sql(&sql.replace("{}", place)).await.unwrap().collect_batches().await.unwrap();
    }
    let events = std::fs::read_to_string(file).unwrap().replace(&format!("{place}/"), "");
    serde_json::from_str(events.lines().last().unwrap()).unwrap()
}

/// Each input of the output's column `x`, with its uses. The indirect ones are in brackets.
fn sources(event: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_lowercase();
    let how = |it: &Value| match &*text(&it["type"]) {
        "direct" => text(&it["subtype"]),
        _ => format!("({})", text(&it["subtype"])),
    };
    let source = |it: &Value| {
        let uses: Vec<_> = it["transformations"].as_array().unwrap().iter().map(how).collect();
        format!("{}.{} {}", text(&it["name"]), text(&it["field"]), uses.join(" "))
    };
    let inputs = &event["outputs"][0]["facets"]["columnLineage"]["fields"]["x"]["inputFields"];
    inputs.as_array().into_iter().flatten().map(source).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn copy_has_its_file_as_the_output() {
    let event = event("copy (select a + 1 as x from t) to '{}/a b.csv'").await;
    let output = &event["outputs"][0];
    assert_eq!(
        [&event["eventType"], &output["namespace"], &output["name"]],
        ["COMPLETE", "file", "a b.csv"]
    );
    assert_eq!(output["facets"]["schema"]["fields"][0]["name"], "x");
    assert_eq!(sources(&event), "t.a transformation");
}

#[tokio::test]
async fn a_copy_that_is_only_explained_has_no_output() {
    let event = event("explain copy (select a from t) to '{}/out.csv'").await;
    assert_eq!(event["outputs"], Value::Array(Vec::new()));
}

#[tokio::test]
async fn a_column_that_only_decides_among_values_is_indirect() {
    for (query, expected) in [
        (
            "case when a > 0 then b else a end x from t",
            "t.a transformation (conditional), t.b transformation",
        ),
        (
            "case a when b then c end x from t",
            "t.a (conditional), t.b (conditional), t.c transformation",
        ),
        ("nullif(a, b) x from t", "t.a transformation, t.b (conditional)"),
        (
            "sum(a) over (partition by b order by c) x from t",
            "t.a aggregation, t.b (window), t.c (window)",
        ),
        ("max(n) x from (select rank() over (order by a) n from t)", "t.a (window)"),
        ("case when sum(a) > 0 then 1 end x from t", "t.a (conditional)"),
        ("sum(a) filter (where b > 0) x from t", "t.a aggregation, t.b (filter)"),
        ("array_agg(a order by b) x from t", "t.a aggregation, t.b (sort)"),
    ] {
        let event = event(&format!("create table o location '{{}}/o' as select {query}")).await;
        assert_eq!(sources(&event), expected, "{query}");
    }
}

#[tokio::test]
async fn columns_are_followed_through_subqueries_and_common_tables() {
    for (query, expected) in [
        ("select (select max(d) from u where u.a = t.a) x from t", "u.d aggregation"),
        ("select b + d x from t left join u using (a)", "t.b transformation, u.d transformation"),
        ("with m as materialized (select b from t) select b x from m", "t.b identity"),
        (
            "with recursive r(x, y) as (select a, b from t union all select y as p, y from r where x < y) select x from r",
            "t.a identity, t.b identity",
        ),
    ] {
        let event = event(&format!("create table o location '{{}}/o' as {query}")).await;
        assert_eq!(sources(&event), expected, "{query}");
        assert!(event["inputs"].as_array().unwrap().iter().all(|it| it["namespace"] == "file"));
    }
}

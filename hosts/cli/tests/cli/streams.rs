//! `photic stream`, and what `photic history` says of it.

use super::*;

impl Folder {
    fn stream(&self, sql: &str, flags: &[&str]) -> String {
        text(&self.ok(&[&arguments(sql)[..], flags].concat()).stderr)
    }

    fn copy(&self, sql: &str) -> String {
        text(&self.ok(&["sql", "-tcopy=copy", "--format=csv", sql]).stdout)
    }
}

fn arguments(sql: &str) -> [&str; 7] {
    ["stream", "sales", "copy", "--app-id=app", "--once", "--sql", sql]
}

#[test]
fn a_query_runs_as_a_stream_and_its_commits_name_their_source() {
    let folder = Folder::new();
    fs::write(folder.path("rates.csv"), "region,rate\neast,2\n").unwrap();
    let sql = "select amount * coalesce(rate, 1) as n from source left join rates using (region)";
    folder.stream(sql, &["-trates=rates.csv"]);
    folder.sql("csv", "insert into sales values ('east', 100); optimize sales");
    assert!(folder.stream(sql, &["-trates=rates.csv", "--user=ops"]).contains("1 row inserted"));
    assert!(folder.stream(sql, &["-trates=rates.csv"]).contains("nothing is new"));
    assert_eq!(folder.copy("select count(*) c, sum(n) s from copy"), "c,s\n4,232\n");

    let history = folder.ok(&["history", "copy", "--limit=1", "--format=json"]).stdout;
    let history: serde_json::Value = serde_json::from_slice(&history).unwrap();
    assert_eq!(history["userName"], "ops");
    assert!(history["tablesRead"][0].as_str().unwrap().ends_with("/sales@v2"), "{history}");
}

#[test]
fn statements_record_each_version_that_they_read() {
    let folder = Folder::new();
    let script = "alter table sales set tblproperties (delta.enableChangeDataFeed = true);
        delete from sales where amount = 30;
        create table copy location 'copy' as select * from sales version as of 0;
        merge into copy using table_changes('sales', 1, 2) c on c.amount = copy.amount
        when matched then delete;
        insert into copy select * from sales";
    folder.sql("csv", script);
    let history = text(&folder.ok(&["history", "copy", "--format=json"]).stdout);
    let read = history.lines().map(|line| line.rsplit_once("/sales@").unwrap().1);
    assert_eq!(read.collect::<Vec<_>>(), [r#"v2"]}"#, r#"v2"]}"#, r#"v0"]}"#]);
}

#[test]
fn what_would_differ_from_the_batch_query_is_refused_unless_it_is_recomputed() {
    let folder = Folder::new();
    for (sql, message) in [
        ("select count(*) n from source", "an aggregate would see only one micro-batch"),
        ("select * from (select distinct region from source)", "DISTINCT"),
        ("select row_number() over () n from source", "a window"),
        ("select * from source limit 1", "LIMIT"),
        ("select a.amount from source a join source b using (region)", "this join"),
        ("select * from (select 1 one) left join source on amount = one", "this join"),
        ("select * from source where amount = (select max(amount) from source)", "a subquery"),
        ("select amount from source union all select 1", "UNION"),
        ("select 1 one", "does not read `source`"),
        ("select absent from source", "no column `absent`"),
        (
            "merge into target using source on target.oops = 1 when matched then delete",
            "`target.oops`",
        ),
        (
            "merge into target using (select 1 n) s on true when matched then delete",
            "not read `source`",
        ),
        ("delete from source", "a query or a MERGE"),
        ("merge into source using source s on true when matched then delete", "MERGE INTO target"),
    ] {
        folder.fails(&arguments(sql), 1, message);
        assert!(!folder.path("copy").exists(), "{sql}");
    }
    let count = "select count(*) n from source";
    folder.stream(count, &["--mode=complete"]);
    folder.sql("csv", "delete from sales where amount = 30");
    folder.stream(count, &["--mode=complete"]);
    assert_eq!(folder.copy("select n from copy"), "n\n2\n");
}

#[test]
fn a_merge_creates_its_target_and_an_update_upstream_names_the_remedy() {
    let folder = Folder::new();
    let sql = "with new as (select region, count(*) n from source group by region)
        merge into target t using new on t.region = new.region
        when matched then update set n = t.n + new.n when not matched then insert *";
    folder.stream(sql, &["--max-files=1", "--partition-by=region"]);
    folder.sql("csv", "insert into sales values ('east', 5); update sales set amount = 0");
    let output = folder.command(&arguments(sql)).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("version 2 updated or deleted rows; skip such commits"));
    assert_eq!(folder.copy("select n from copy where region = 'east'"), "n\n3\n");

    let pruning = format!("{sql} when not matched by source then delete");
    let skipping = [&arguments(&pruning)[..], &["--mode=skip-changes"]].concat();
    folder.fails(&skipping, 1, "NOT MATCHED BY SOURCE would see only one");
}

#[test]
fn the_feeds_own_columns_are_no_new_columns_of_the_source() {
    let folder = Folder::new();
    let sql = "merge into target using source on false when not matched then insert *";
    folder.stream(sql, &["--mode=change-feed", "--allow-schema-changes"]);
    assert_eq!(folder.copy("select * from copy where amount = 1"), "Region,amount\neast,1\n");
}

#[test]
fn without_once_it_follows_the_source() {
    let folder = Folder::new();
    let mut command = folder.command(&["stream", "sales", "copy", "--app-id=a", "--poll-ms=5"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    folder.sql("csv", "insert into sales values ('west', 5)");
    let second = lines.next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        first.unwrap().contains("3 rows inserted") && second.unwrap().contains("1 row inserted")
    );
}

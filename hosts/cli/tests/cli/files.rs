//! Files that SQL names: to query, to load once, and to export to.

use std::net::TcpListener;

use super::*;

impl Folder {
    fn with_files(files: &[(&str, &str)]) -> Self {
        let folder = Self::new();
        files.iter().for_each(|(name, content)| folder.put(name, content));
        folder
    }

    fn put(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }
}

/// The URL of a server on loopback that has `content` as `/a.csv`.
pub(super) fn serve(content: &'static str, mut on_read: impl FnMut() + Send + 'static) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            request.starts_with("GET /a.csv ").then(&mut on_read);
            let is_there = request.contains(" /a.csv ");
            let (status, body) = if is_there { ("200 OK", content) } else { ("404 No", "") };
            let head = format!("Content-Length: {}\r\nConnection: close", body.len());
            let _ = write!(client, "HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}");
        }
    });
    url
}

#[test]
fn a_path_stands_where_a_table_does() {
    let folder = Folder::with_files(&[
        ("in/A.csv", "id;amount\n1;1,5\n"),
        ("in/b.csv", "amount,id\n2,2\n"),
        ("logs/day=1/x.jsonl", "{\"id\": 1}\n"),
        ("logs/day=2/x.json", "[{\"id\": 2},\n {\"id\": 3}]"),
        ("bare.txt", "1|x\n2|y\n"),
    ]);
    for (sql, expected) in [
        ("select * from 'in/*.csv'", "id,amount\n1,1.5\n2,2.0\n"),
        ("select id, _metadata.file_name f from 'in'", "id,f\n1,A.csv\n2,b.csv\n"),
        ("select * from 'in' where _metadata.file_name = 'b.csv'", "id,amount\n2,2.0\n"),
        ("select a.id, b.id c from 'in/A.csv' join csv.`in/b.csv` on true", "id,c\n1,2\n"),
        ("select * from read_files('logs', format => 'json') where day = 2", "id,day\n2,2\n3,2\n"),
        (
            "select _c1 from read_files('bare.txt', format => 'csv', header => false, sep => '|')",
            "_c1\nx\ny\n",
        ),
        ("select id from read_csv('in/b.csv') limit '1'", "id\n2\n"),
        ("select count(*) n from delta.`sales` version as of 0", "n\n3\n"),
        ("delete from delta.`sales` where amount = 30; select count(*) n from 'sales'", "n\n2\n"),
    ] {
        assert!(folder.sql("csv", sql).ends_with(expected), "{sql}: {}", folder.sql("csv", sql));
    }
    folder.fails(&["sql", "select * from 'in/*.tsv'"], 1, "check the path");
    folder.fails(&["sql", "select * from 'sales/*/*.parquet'"], 1, "deleted rows");
    folder.fails(&["sql", "select * from read_files('in', hue => 'red')"], 1, "hue");
}

#[test]
fn the_first_rows_need_only_the_start_of_a_file() {
    let rows = "1,one\n".repeat(1 << 20);
    let folder = Folder::with_files(&[("big.csv", &format!("id,name\n{rows}1,\"open\n"))]);
    assert_eq!(folder.sql("csv", "select * from 'big.csv' limit 1"), "id,name\n1,one\n");
    folder.fails(&["sql", "select count(*) from 'big.csv'"], 1, "line 1048578");
}

#[test]
fn a_parameter_is_a_value() {
    let (folder, value) = (Folder::new(), "v=east' or '' = '");
    let sql = "select count(*) n, length(:v) m from read_files(:path) where region = :v";
    let run = |value| {
        let arguments = ["sql", "--format=csv", "--param=path=sales.csv", "--param", value, sql];
        text(&folder.ok(&arguments).stdout)
    };
    assert_eq!([run("v=east"), run(value)], ["n,m\n2,4\n", "n,m\n0,15\n"]);
    folder.fails(&["sql", "select :missing"], 1, "missing");
}

#[test]
#[cfg(unix)]
fn a_pipe_is_refused_and_not_waited_for() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("pipe.csv")).status().unwrap().success());
    folder.fails(&["write", "t", "pipe.csv"], 1, "save it as a file");
}

#[test]
fn a_web_servers_file_is_read() {
    let url = serve("id\n4\n", || ());
    let folder = Folder::new();
    assert_eq!(folder.sql("csv", &format!("select * from '{url}/a.csv'")), "id\n4\n");
    folder.fails(&["sql", &format!("select * from '{url}/b.csv'")], 1, "b.csv; check the path");
}

#[test]
fn copy_into_loads_each_file_once() {
    let folder = Folder::with_files(&[("in/a.csv", "ID,zip\n1,01234\n2,2\n")]);
    let copy = "copy into t from 'in' fileformat = csv format_options ('header' = 'true')";
    let counts = |sql: &str| folder.lake(sql).lines().last().unwrap().to_owned();
    folder.lake("create table t (zip string, id int, note string)");
    assert_eq!([counts(copy), counts(copy)], ["2,2,1,0", "0,0,0,1"]);

    folder.put("in/b.csv", "id,zip\n3,3\n");
    folder.put("in/c.csv", "id,zip\n4.5,4\n");
    folder.lake_fails(copy, "c.csv");
    fs::remove_file(folder.path("in/c.csv")).unwrap();
    assert_eq!(counts(&format!("checkpoint t; {copy}")), "1,1,1,1");
    assert_eq!(folder.lake("select * from t order by id"), "zip,id,note\n01234,1,\n2,2,\n3,3,\n");

    assert_eq!(
        counts(&format!("{copy} files = ('b.csv') copy_options ('force' = 'true')")),
        "1,1,1,0"
    );
    folder.put("in/d.csv", "id,zip,new\n5,5,true\n");
    folder.lake_fails(copy, "mergeSchema");
    folder.lake(&format!("{copy} copy_options ('mergeSchema' = 'true')"));
    folder.put("in/e.csv", "id\n6\n");
    folder.lake("copy into t from (select id * 10 id, _metadata.file_name note from 'in')");
    assert_eq!(counts("select count(*), count(new), max(id), max(note) from t"), "6,1,60,e.csv");

    let log =
        fs::read_to_string(folder.path("lake/t/_delta_log/00000000000000000001.json")).unwrap();
    let file = folder.path("in/a.csv").canonicalize().unwrap();
    for mark in ["copy\",\"version\":1".into(), format!("copy/{}\",\"version\":19", file.display())]
    {
        assert!(log.contains(&format!("\"appId\":\"photic.{mark}")), "{log}");
    }
}

#[test]
fn copy_into_may_race_itself_and_be_killed() {
    let (folder, copy) = (Folder::new(), "copy into t from 'in'");
    folder.lake("create table t (file int)");
    for file in 0..12 {
        folder.put("next.csv", &format!("file\n{}", format!("{file}\n").repeat(5000)));
        fs::create_dir_all(folder.path("in")).unwrap();
        fs::rename(folder.path("next.csv"), folder.path(&format!("in/{file}.csv"))).unwrap();
        let mut doomed = folder.lake_command(copy).spawn().unwrap();
        if file % 4 == 3 {
            let all = folder.race((0..4).map(|_| copy.to_owned()));
            assert!(all.iter().all(|it| it.status.success()), "{all:?}");
        }
        std::thread::sleep(std::time::Duration::from_millis(file * 25));
        doomed.kill().and_then(|()| doomed.wait()).unwrap();
    }
    let sql = "select n, count(*) files from (select count(*) n from t group by file) group by n";
    assert_eq!(folder.lake(sql), "n,files\n5000,12\n");
}

#[test]
fn copy_to_writes_a_whole_file_or_none() {
    let (folder, rows) = (Folder::new(), "select Region, amount from sales order by 1, 2");
    for name in ["out.csv", "out.tsv.gz", "new/out.json", "out.parquet"] {
        assert_eq!(folder.sql("csv", &format!("copy ({rows}) to '{name}'")), "count\n3\n");
        assert_eq!(folder.sql("csv", &format!("select * from '{name}'")), folder.sql("csv", rows));
    }
    folder.sql(
        "csv",
        "copy (select 1, 'a;b') to 'out.txt' (format csv, header false, delimiter ';')",
    );
    assert_eq!(fs::read_to_string(folder.path("out.txt")).unwrap(), "1;\"a;b\"\n");

    let before = fs::read(folder.path("out.csv")).unwrap();
    for clauses in ["", "stored as csv options ('format.has_header' 'false')"] {
        let rows = "select 1 div (id - 90000) from range(100000)";
        folder.fails(&["sql", &format!("copy ({rows}) to 'out.csv' {clauses}")], 1, "zero");
        assert_eq!(fs::read(folder.path("out.csv")).unwrap(), before);
    }
    let partitioned =
        "copy (select 1 id, 2 amount) to 'by/' stored as parquet partitioned by (amount)";
    folder.ok(&["sql", partitioned]);
    folder.fails(&["sql", partitioned], 1, "has files already");
    folder.fails(&["sql", "copy (select 1) to 'by' (format csv)"], 1, "is a folder");
}

#[test]
fn summarize_describes_each_column() {
    let shown = Folder::new().sql("json", "summarize 'sales.csv'");
    let amount: serde_json::Value = serde_json::from_str(shown.lines().nth(1).unwrap()).unwrap();
    let figures = ["column_name", "min", "max", "approx_unique", "avg", "count", "null_percentage"];
    let found = serde_json::Value::from_iter(figures.map(|it| amount[it].clone()));
    assert_eq!(found, serde_json::json!(["amount", "1", "30", 2, 15.5, 3, 33.33]));
}

#[test]
fn a_write_has_lineage() {
    let folder = Folder::new();
    folder.ok(&["write", "--lineage=events", "copy", "sales.csv"]);
    let events = fs::read_to_string(folder.path("events")).unwrap();
    let last: serde_json::Value = serde_json::from_str(events.lines().last().unwrap()).unwrap();
    let name = |side: &str| last[side][0]["name"].as_str().unwrap().rsplit('/').next().unwrap();
    assert_eq!((name("inputs"), name("outputs")), ("sales.csv", "copy"));
    assert_eq!(last["eventType"], "COMPLETE");
}

#[test]
fn a_write_whose_first_rows_mislead_is_made_again() {
    let rows = format!("7,{}\n", "x".repeat(150)).repeat(24_000);
    let folder = Folder::with_files(&[("big.csv", &format!("n,name\n{rows}0.5,y\n"))]);
    folder.ok(&["write", "--warehouse=lake", "--lineage=events", "written", "big.csv"]);
    folder.lake("create table made as select * from 'big.csv'");
    folder.lake(
        "create table filled (n double, name string); insert into filled select * from 'big.csv'",
    );
    for table in ["written", "made", "filled"] {
        assert_eq!(folder.lake(&format!("select sum(n) n from 'lake/{table}'")), "n\n168000.5\n");
    }
    assert_eq!(fs::read_to_string(folder.path("events")).unwrap().lines().count(), 2);
}

#[test]
fn a_quoted_name_is_a_tables_before_it_is_a_path() {
    let (folder, sql) = (Folder::new(), r#"with "c" as (select * from "sales") select * from "c""#);
    folder.lake(r#"create table "sales" as select 1 id"#);
    assert_eq!(folder.lake(sql), "id\n1\n");
    folder.lake(r#"delete from "sales""#);
    assert_eq!(folder.lake("select count(*) n from './sales'"), "n\n3\n");
    folder.lake_fails("insert into missing by name select 1 id", "not found");
}

#[test]
fn copy_into_goes_back_with_a_restore() {
    let (folder, copy) = (Folder::with_files(&[("in/.keep", "")]), "copy into t from 'in'");
    let sum = |sql: &str| {
        folder.lake(&format!("{sql}; select sum(id) from t")).lines().last().unwrap().to_owned()
    };
    folder.lake(&format!("create table t (id int); {copy}"));
    for (file, version) in [("a", 1), ("b", 10)] {
        folder.put(&format!("in/{file}.csv"), &format!("id\n{version}\n"));
        folder.lake(copy);
    }
    assert_eq!(sum(&format!("restore t to version as of 0; {copy} files = ('a.csv')")), "1");
    assert_eq!(sum(copy), "11");
    assert_eq!(
        sum(&format!("restore t to version as of 0; restore t to version as of 1; {copy}")),
        "11"
    );

    let output = folder.ok(&["sql", "--warehouse=lake", &format!("truncate table t; {copy}")]);
    assert!(text(&output.stderr).contains("'force'"), "{output:?}");
    folder.lake_fails("copy into t from 'on'", "check the path");
}

#[test]
fn a_late_key_keeps_its_place_and_a_preview_its_meaning() {
    let row = format!("{{\"id\":0,\"note\":\"{}\"}}\n", "x".repeat(150));
    let folder = Folder::with_files(&[
        ("in/1.json", &(row.repeat(24_000) + r#"{"id":1,"discount":5}"#)),
        ("in/2.json", r#"{"id":2,"price":900,"discount":7}"#),
        ("de.csv", &format!("id,amount\n{}2,\"1.250,50\"", "1,1.250\n".repeat(80_000))),
    ]);
    folder.lake("create table t as select * from 'in'");
    assert_eq!(folder.lake("select * from t where id = 2"), "id,note,discount,price\n2,,7,900\n");
    assert_eq!(folder.lake("select * from 'de.csv' limit 1"), "id,amount\n1,1250.0\n");
}

#[test]
#[cfg(unix)]
fn copy_into_knows_a_file_by_any_path_and_bends_no_value() {
    let folder =
        Folder::with_files(&[("a/in/1.csv", "id,v\n1,1.50\n"), ("a/in/old/2.csv", "id,v\n2,\n")]);
    std::os::unix::fs::symlink("1.csv", folder.path("a/in/latest.csv")).unwrap();
    let copy = "copy into delta.`t` from (select id, v from 'in') pattern = '{1,2,l}*.csv'";
    let run = |home: &str, sql: &str| {
        let mut command = folder.command(&["sql", "--format=csv", sql]);
        text(&command.current_dir(folder.path(home)).output().unwrap().stdout)
    };
    run("a", &format!("create table delta.`t` (id int, v string); {copy}"));
    fs::rename(folder.path("a"), folder.path("b")).unwrap();
    folder.put("b/in/1.csv", "id,v\n1,1.50\n3,\n");
    assert!(run("b", &format!("{copy}; select * from 't'")).ends_with("0,0,0,2\nid,v\n1,1.50\n"));

    folder.lake("create table t (id int); copy (select 2.7 id) to 'in/x.parquet'");
    folder.lake_fails("copy into t from 'in'", "2.7");
    folder.lake_fails("copy into t from 'in' files = ('y.parquet')", "y.parquet");
    folder.put("none.json", "[]");
    folder.ok(&["sql", "--warehouse=lake", "--param=p=none.json", "copy into t from :p"]);
}

#[test]
fn a_likely_slip_is_named() {
    let folder = Folder::with_files(&[("data.dat", "id\n1\n")]);
    folder.lake_fails("select * from t", "has no tables, so check its path");
    folder.lake("create schema s; create table s.t (id int)");
    folder.lake_fails("select * from t", "`s.t` is in another schema");
    folder.lake_fails("select * from sales.csv", "single quotes");
    folder.lake_fails("select * from 'data.dat'", "read_csv");
    folder.fails(&["sql", "--warehouse=sales.csv", "show tables"], 1, "a warehouse is a folder");
    let output = folder.ok(&["sql", r#"select count(*) from 'sales' where "region" = 'east'"#]);
    assert!(text(&output.stderr).contains("write the column as `region`"), "{output:?}");
}

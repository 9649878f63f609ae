//! The command as a user meets it: its output, its messages and its exit status.

mod files;
mod maintenance;
mod outputs;
mod spellings;
mod streams;
#[cfg(target_os = "linux")]
mod terminal;
mod text_files;
mod warehouse;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use photic::arrow::ipc::reader::StreamReader;
use photic_datafusion::datafusion::parquet::file::metadata::{
    ParquetMetaDataReader, ParquetMetaDataWriter,
};
use tempfile::TempDir;

/// A folder with `sales.csv`, and the Delta table `sales` made from it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("sales.csv"), "Region,amount\neast,1\neast,\n\"a,\"\"b\",30\n")
            .unwrap();
        folder.ok(&["write", "sales", "sales.csv", "--partition-by", "Region"]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_photic"));
        command.current_dir(self.0.path()).env_remove("RUST_BACKTRACE").args(arguments);
        command
    }

    fn ok(&self, arguments: &[&str]) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", text(&output.stderr));
        output
    }

    /// What `sql` prints over the table `sales`.
    fn sql(&self, format: &str, sql: &str) -> String {
        text(&self.ok(&["sql", "-tsales=sales", "--format", format, sql]).stdout)
    }

    #[track_caller]
    fn fails(&self, arguments: &[&str], status: i32, message: &str) {
        let output = self.command(arguments).output().unwrap();
        let error = text(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {error}");
        assert!(error.contains(message), "{arguments:?}: {error}");
        assert!(output.stdout.is_empty() && (status == 2 || error.lines().count() <= 2), "{error}");
    }

    /// The path of a new unpartitioned table's only data file.
    fn data_file(&self, table: &str) -> PathBuf {
        self.ok(&["write", table, "sales"]);
        let files = self.path(table).read_dir().unwrap();
        files.map(|file| file.unwrap().path()).find(|file| file.is_file()).unwrap()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

#[test]
fn a_query_spills_under_a_memory_limit_and_leaves_no_file() {
    let (folder, sql) =
        (Folder::new(), "select count(distinct value * 7919 % 1000003) n from range(500000)");
    let within = |limit, dir| {
        ["sql", "--stats", "--format=csv", "--memory-limit", limit, "--spill-dir", dir, sql]
    };
    let output = folder.ok(&within("8MiB", "spill"));
    assert_eq!(text(&output.stdout), "n\n500000\n");
    let statistics: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
    assert!(statistics["spilled_bytes"].as_u64() > Some(1 << 20), "{statistics}");
    assert_eq!(folder.path("spill").read_dir().unwrap().count(), 0);

    folder.fails(&within("8MiB", "sales.csv"), 1, "cannot spill to sales.csv");
    folder.fails(&within("100KiB", "spill"), 1, "the limit is 0.1 MiB; raise the limit");
    folder.fails(&within("plenty", "spill"), 2, "expected a size");
}

#[test]
#[cfg(unix)]
fn a_spill_disk_that_fills_is_an_error() {
    // Past its limit on a file's size, a process that ignores the signal sees its writes fail.
    let (folder, script) = (Folder::new(), r#"trap '' XFSZ; ulimit -f 512; exec "$@""#);
    let output = Command::new("sh")
        .args(["-c", script, "sh", env!("CARGO_BIN_EXE_photic"), "sql", "--memory-limit=8MiB"])
        .args(["--spill-dir=spill", "select count(distinct value * 7919) from range(900000)"])
        .current_dir(folder.0.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("cannot spill to spill"), "{}", text(&output.stderr));
    assert_eq!(folder.path("spill").read_dir().unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn ctrl_c_ends_an_endless_query() {
    use std::os::unix::process::ExitStatusExt;

    let (folder, sql) = (Folder::new(), "select 1; select sum(value % 2) from range(9e18::bigint)");
    let mut command = folder.command(&["sql", "--format=csv", sql]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut rows = child.stdout.take().unwrap();
    rows.read_exact(&mut [0]).unwrap();
    assert!(
        Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success()
    );
    assert_eq!(child.wait().unwrap().signal(), Some(2));
}

#[test]
#[cfg(unix)]
fn a_signal_removes_the_files_that_a_fallback_has_spilled() {
    use std::os::unix::process::ExitStatusExt;

    let sql = "select bit_xor(value) over (order by value % 7) from range(9e18::bigint)";
    for signal in [2, 15] {
        let folder = Folder::new();
        fs::create_dir(folder.path("spill")).unwrap();
        let flags = ["sql", "--memory-limit=32MiB", "--spill-dir=spill", "--threads=1", sql];
        let mut child = folder.command(&flags).spawn().unwrap();
        let has_files = || fs::read_dir(folder.path("spill")).unwrap().next().is_some();
        while !has_files() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let kill =
            Command::new("kill").args([format!("-{signal}"), child.id().to_string()]).status();
        assert!(kill.unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert!(!has_files());
    }
}

#[test]
fn prints_each_format() {
    let (folder, all) = (Folder::new(), "select * from sales order by amount");
    assert_eq!(folder.sql("csv", all), "Region,amount\neast,\neast,1\n\"a,\"\"b\",30\n");
    assert_eq!(
        folder.sql("json", &format!("{all} desc nulls first limit 2")),
        "{\"Region\":\"east\",\"amount\":null}\n{\"Region\":\"a,\\\"b\",\"amount\":30}\n"
    );
    assert_eq!(
        folder.sql("table", "select null as n"),
        "+------+\n| n    |\n+------+\n| NULL |\n+------+\n"
    );
    assert_eq!(folder.sql("none", all), "");
    let map = "select map(1, 'a', 2, null) m";
    assert_eq!(folder.sql("json", map), "{\"m\":{\"1\":\"a\",\"2\":null}}\n");

    folder.ok(&["sql", "-t", "sales=sales", "--format", "arrow", "-o", "out", all]);
    let batches = StreamReader::try_new(fs::File::open(folder.path("out")).unwrap(), None).unwrap();
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 3);
}

#[test]
fn the_dialect_is_sparks_unless_a_flag_or_a_variable_chooses_datafusions() {
    let (folder, half) = (Folder::new(), ["sql", "--format=csv", "select 1 / 2 n"]);
    let chosen = |flags: &[&str], variable| {
        let mut command = folder.command(&[&half, flags].concat());
        text(&command.env("PHOTIC_DIALECT", variable).output().unwrap().stdout)
    };
    assert_eq!(chosen(&[], ""), "n\n0.5\n");
    assert_eq!(chosen(&[], "datafusion"), "n\n0\n");
    assert_eq!(chosen(&["--dialect=spark"], "datafusion"), "n\n0.5\n");
}

#[test]
fn an_error_in_a_script_names_its_statement_and_none_of_its_strings() {
    let folder = Folder::new();
    let script = "declare n = 1;\n\nselect n,\n  nope";
    let place = "in the statement `select ...` on line 3: no column `nope` (at line 2, column 3)";
    folder.fails(&["sql", script], 1, place);
    folder.fails(&["sql", "declare n = 1; vacuum 'a/secret' now"], 1, "`vacuum ...` on line 1");
}

#[test]
fn a_filter_on_a_rank_is_a_top_k_of_each_group() {
    let sql = "explain select * from (select row_number() over (partition by region order by amount) n from sales) where n = 1";
    assert!(Folder::new().sql("table", sql).contains(" top 1"));
}

#[test]
fn an_empty_result_keeps_its_columns() {
    let (folder, none) = (Folder::new(), "select amount from sales where amount > 99");
    assert_eq!(folder.sql("csv", none), "amount\n");
    assert!(folder.sql("table", none).contains("| amount |"));
    let stream = folder.ok(&["sql", "-t", "sales=sales", "--format", "arrow", none]).stdout;
    let batches = StreamReader::try_new(&stream[..], None).unwrap();
    assert_eq!(batches.schema().field(0).name(), "amount");
}

#[test]
fn takes_scripts_from_the_argument_a_file_and_standard_input() {
    let folder = Folder::new();
    let script = "-- two results\ncreate view v as select ';' a; select * from v; select 2 b";
    assert_eq!(folder.sql("csv", script), "a\n;\nb\n2\n");

    fs::write(folder.path("script.sql"), script).unwrap();
    assert_eq!(
        text(&folder.ok(&["sql", "--format=csv", "-f", "script.sql"]).stdout),
        "a\n;\nb\n2\n"
    );
    let input = fs::File::open(folder.path("script.sql")).unwrap();
    let output = folder.command(&["sql", "--format=csv"]).stdin(input).output().unwrap();
    assert_eq!(text(&output.stdout), "a\n;\nb\n2\n");
}

#[test]
fn both_engines_read_delta_and_parquet() {
    let folder = Folder::new();
    let file = folder.data_file("plain");
    fs::create_dir(folder.path("bare")).unwrap();
    fs::copy(&file, folder.path("bare/a.parquet")).unwrap();
    for location in ["sales", "plain", "bare", "bare/a.parquet"] {
        for engine in ["photic", "datafusion"] {
            let (table, sql) =
                (format!("t={location}"), "select sum(amount) n from t where region = 'east'");
            let output = folder.ok(&["sql", "--format=csv", "--engine", engine, "-t", &table, sql]);
            assert_eq!(text(&output.stdout), "n\n1\n", "{location} on {engine}");
        }
    }
}

#[test]
fn stats_are_one_json_line_a_statement() {
    let script =
        "select amount from sales where region = 'east'; select array_dims([region]) from sales";
    let output = Folder::new().ok(&["sql", "--stats", "--threads=1", "-t", "sales=sales", script]);
    let lines = serde_json::Deserializer::from_slice(&output.stderr).into_iter();
    let lines: Vec<serde_json::Value> = lines.map(Result::unwrap).collect();
    let field = |name| lines.iter().map(|line| line[name].as_f64().unwrap()).collect::<Vec<_>>();
    assert_eq!(text(&output.stderr).lines().count(), 2);
    assert_eq!(field("fallbacks"), [0.0, 1.0]);
    assert_eq!((field("files_read"), field("files_total")), (vec![1.0, 2.0], vec![2.0, 2.0]));
    assert!(field("elapsed_ms")[0] > 0.0 && field("bytes_read")[0] > 0.0);
    assert_eq!(field("spilled_bytes"), [0.0, 0.0]);
    assert!(!cfg!(target_os = "linux") || field("peak_memory_bytes")[0] > 1e6);
}

#[test]
fn write_refuses_an_existing_table_and_commits_a_batch_once() {
    let folder = Folder::new();
    folder.fails(&["write", "sales", "sales.csv"], 1, "already exists");
    fs::write(folder.path("more.jsonl"), "{\"amount\": 100, \"region\": \"west\"}\n").unwrap();
    let append = [
        "write",
        "sales",
        "sales.csv",
        "more.jsonl",
        "--mode=append",
        "--app-id=a",
        "--batch-id=7",
    ];
    assert!(text(&folder.ok(&append).stderr).contains("version 1"));
    assert!(text(&folder.ok(&append).stderr).contains("wrote nothing"));
    assert_eq!(folder.sql("csv", "select count(*) n, sum(amount) s from sales"), "n,s\n7,162\n");

    fs::write(folder.path("wrong.csv"), "Region,amount\nwest,many\n").unwrap();
    folder.fails(&["write", "sales", "sales.csv", "wrong.csv", "--mode=append"], 1, "amount");
    assert_eq!(folder.sql("csv", "select count(*) n from sales"), "n\n7\n");
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::new();
    folder.fails(&["sql", "--format", "xml", "select 1"], 2, "possible values");
    folder.fails(&["sql", "--no-such-option"], 2, "--no-such-option");
    folder.fails(&["sql", "--threads", "0", "select 1"], 2, "--threads");
    folder.fails(&["sql", "-t", "sales", "select 1"], 2, "NAME=LOCATION");
    folder.fails(&["sql", "-t", "a=sales", "-t", "A=sales", "select 1"], 2, "two tables");
    folder.fails(&["write", "t", "sales.csv", "--app-id", "a"], 2, "--batch-id");
}

#[test]
fn bad_input_is_named_and_exits_with_1() {
    let folder = Folder::new();
    let query = |table, sql, message| folder.fails(&["sql", "-t", table, sql], 1, message);
    query(
        "t=sales",
        "select price from t",
        "no column `price` (at line 1, column 8); choose one of Region, amount",
    );
    query("t=sales", "select 1 from u", "table 'u' not found");
    query("t=sales", "select 'open", "syntax error");
    query("t=sales", "select sum(region) from t", "`Region` is STRING");
    query("t=sales", "select amount / (amount - 1) from t", "division by zero");
    query("t=missing", "select 1", "there is no Delta table or file at");
    query("t=missing.csv", "select 1", "missing.csv; check the path");
    folder.fails(&["sql", "-f", "missing.sql"], 1, "cannot read missing.sql");
    folder.fails(&["sql", "-o", "no/such/file", "select 1"], 1, "cannot write no/such/file");

    let file = folder.data_file("cut");
    fs::write(&file, &fs::read(&file).unwrap()[..100]).unwrap();
    query("t=cut", "select * from t", file.file_name().unwrap().to_str().unwrap());

    let commit = "00000000000000000000.json";
    let mut log =
        fs::File::options().append(true).open(folder.path("sales/_delta_log").join(commit));
    log.as_mut().unwrap().write_all(b"{\"add\": {\"path\n").unwrap();
    query("t=sales", "select * from t", commit);
}

#[test]
fn a_damaged_checkpoint_is_an_ordinary_error() {
    let folder = Folder::new();
    fs::write(folder.path("actions.csv"), "protocol\n1\n").unwrap();
    folder.ok(&["write", "actions", "actions.csv"]);
    let files = folder.path("actions").read_dir().unwrap();
    let file = files.map(|file| file.unwrap().path()).find(|file| file.is_file()).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(&file).unwrap());
    let mut footer = footer.unwrap().into_builder();
    let mut group = footer.take_row_groups().remove(0);
    let chunk = group.column(0).clone().into_builder().set_total_compressed_size(-1);
    group.columns_mut()[0] = chunk.build().unwrap();
    let mut damaged = fs::read(&file).unwrap();
    ParquetMetaDataWriter::new(&mut damaged, &footer.add_row_group(group).build())
        .finish()
        .unwrap();

    let name = "00000000000000000000.checkpoint.parquet";
    fs::write(folder.path("sales/_delta_log").join(name), damaged).unwrap();
    let message = format!("{name}: its footer does not match its contents");
    folder.fails(&["sql", "-t", "t=sales", "select * from t"], 1, &message);
}

#[test]
fn a_failed_statement_leaves_the_output_file_alone() {
    let folder = Folder::new();
    fs::write(folder.path("out"), "precious").unwrap();
    let script = "select 1; select 1 / 0";
    folder.fails(&["sql", "--format=csv", "-o", "out", script], 1, "division by zero");
    assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), "precious");

    let rows = format!("n\n{}", "1234567\n".repeat(100_000));
    folder.save("in.csv", &rows);
    folder.ok(&["sql", "--format=csv", "-t", "t=in.csv", "-o", "in.csv", "select * from t"]);
    assert!(fs::read_to_string(folder.path("in.csv")).unwrap() == rows);
}

#[test]
fn a_closed_pipe_ends_the_query_quietly() {
    let folder = Folder::new();
    let script = "select * from range(1000000000000); copy (select 1 n) to 'later.csv'";
    let mut command = folder.command(&["sql", "--format=csv", script]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    assert!(folder.path("later.csv").exists());
}

#[test]
fn write_overwrites_replaces_and_merges() {
    let folder = Folder::new();
    let all = "select * from sales order by amount";
    fs::write(folder.path("east.csv"), "Region,amount\neast,5\n").unwrap();
    let replace = ["write", "sales", "east.csv", "--replace-where", "REGION = 'east'"];
    folder.fails(&replace, 2, "--mode overwrite");
    folder.ok(&[&replace[..], &["--mode=overwrite"]].concat());
    assert_eq!(folder.sql("csv", all), "Region,amount\neast,5\n\"a,\"\"b\",30\n");
    folder.ok(&["write", "new", "east.csv", "--mode=overwrite", "--replace-where=amount > 1.5"]);

    fs::write(folder.path("wide.csv"), "amount,note\n6,hi\n").unwrap();
    let overwrite = ["write", "sales", "east.csv", "wide.csv", "--mode=overwrite"];
    folder.fails(&overwrite, 1, "no column `note`");
    folder.ok(&[&overwrite[..], &["--merge-schema"]].concat());
    assert_eq!(folder.sql("csv", all), "Region,amount,note\neast,5,\n,6,hi\n");

    fs::write(folder.path("wider.csv"), "amount,c\n7,5\n").unwrap();
    let replace = "--replace-where=c = 5 or amount = 6";
    folder.ok(&["write", "sales", "wider.csv", "--mode=overwrite", "--merge-schema", replace]);
    assert_eq!(folder.sql("csv", all), "Region,amount,note,c\neast,5,,\n,7,,5\n");
}

#[test]
fn a_folder_of_parquet_files_does_not_become_a_table() {
    let folder = Folder::new();
    fs::create_dir(folder.path("pq")).unwrap();
    fs::copy(folder.data_file("plain"), folder.path("pq/a.parquet")).unwrap();
    folder.fails(&["write", "pq", "sales.csv", "--mode=append"], 1, "holds other files");
    folder.fails(&["sql", "create table t (n int) location 'pq'"], 1, "holds other files");
    assert!(!folder.path("pq/_delta_log").exists());
}

#[test]
fn folders_names_take_the_types_of_the_table_that_they_are_written_to() {
    let folder = Folder::new();
    let file = folder.data_file("plain");
    for month in ["09", "10", "may"] {
        let partition = folder.path(&format!("{month}/month={month}"));
        fs::create_dir_all(&partition).unwrap();
        fs::copy(&file, partition.join("a.parquet")).unwrap();
    }
    let months = |table: &str| {
        let sql = "select distinct month from t order by 1";
        text(&folder.ok(&["sql", &format!("-tt={table}"), "--format=csv", sql]).stdout)
    };
    for (table, [first, second], expected) in
        [("text", ["09", "10"], "month\n09\n10\n"), ("numbers", ["10", "09"], "month\n9\n10\n")]
    {
        folder.ok(&["write", table, first]);
        folder.ok(&["write", table, second, "--mode=append"]);
        assert_eq!(months(table), expected);
    }
    folder.ok(&["write", "both", "09", "10"]);
    assert_eq!(months("both"), "month\n09\n10\n");
    folder.fails(&["write", "numbers", "may", "--mode=append"], 1, "column `month`");
}

#[test]
fn describe_and_history_show_what_sql_wrote() {
    let folder = Folder::new();
    let script = "create table t (id long not null, tags array<string>) location 't' \
                  tblproperties ('team' = 'x'); insert into t values (1, ['a', 'b']); select * from t";
    let output = folder.ok(&["sql", "--format=csv", script]);
    assert_eq!(text(&output.stdout), "id,tags\n1,\"[a, b]\"\n");
    assert!(text(&output.stderr).ends_with("/t: 1 row inserted, 1 file added\n"));

    let words = |command| {
        let shown = text(&folder.ok(&[command, "t"]).stdout);
        shown.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let described = words("describe");
    for fact in ["version 1", "numRows 1", "{team: x}", "id long not null tags array<string>"] {
        assert!(described.contains(fact), "{described}");
    }
    assert!(words("history").contains("| WRITE | {mode: Append"));
    let newest = folder.ok(&["history", "t", "--limit=1", "--format=json"]).stdout;
    let newest: serde_json::Value = serde_json::from_slice(&newest).unwrap();
    assert_eq!((&newest["version"], &newest["isBlindAppend"]), (&1.into(), &true.into()));
    folder.fails(&["describe", "missing"], 1, "not a Delta table");
}

#[test]
fn describe_gives_the_commands_that_a_table_needs() {
    let folder = Folder::new();
    let create =
        "create table t (n int) location 'a b' tblproperties (delta.checkpointInterval = 99)";
    folder.ok(&["sql", &format!("{create}{}", "; insert into t values (1)".repeat(50))]);
    let advice = || {
        let shown = text(&folder.ok(&["describe", "a b"]).stdout);
        Vec::from_iter(
            shown.lines().filter_map(|line| shlex::split(line.strip_prefix("  photic ")?)),
        )
    };
    let commands = advice();
    assert_eq!(Vec::from_iter(commands.iter().map(|it| &it[2])), ["optimize t", "checkpoint t"]);
    for command in commands {
        folder.ok(&Vec::from_iter(command.iter().map(String::as_str)));
    }
    assert!(advice().is_empty());
}

#[test]
fn explain_analyze_is_a_tree_of_rows_time_pruning_and_fallbacks() {
    let sql = "explain analyze select array_dims([region]) from sales where region = 'east'";
    let tree = Folder::new().sql("table", sql);
    for part in ["\n  ", "rows=2", "time=", "files=1/2", "fallback", "array_dims"] {
        assert!(tree.contains(part), "no {part} in {tree}");
    }
}

#[test]
fn completions_know_the_flags() {
    let script = text(&Folder::new().ok(&["completions", "bash"]).stdout);
    assert!(script.contains("--day-first") && script.contains("--memory-limit"));
}

#[test]
fn a_lost_conflict_exits_with_3() {
    let (folder, mut reads) = (Folder::new(), 0);
    let mut rival = folder.command(&["write", "sales", "sales.csv", "--mode=append"]);
    // The file is read once for its types, and once more while the insert is under way.
    let url = files::serve("Region,amount\nwest,1\n", move || {
        reads += 1;
        assert!(reads != 2 || rival.output().unwrap().status.success());
    });
    let script = format!("insert into t select * from t union all select * from '{url}/a.csv'");
    let output = folder.command(&["sql", "-t", "t=sales", &script]).output().unwrap();
    assert_eq!(output.status.code(), Some(3), "{}", text(&output.stderr));
    assert_eq!(folder.sql("csv", "select count(*) n from sales"), "n\n6\n");
}

#[test]
fn storage_options_win_over_the_environment() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let _ = sender.send(lines.take_while(|line| !line.is_empty()).collect::<String>());
            let _ = client.write_all(b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n");
        }
    });
    let folder = Folder::new();
    let request = |options: &[&str]| {
        let mut command = folder.command(&["sql", "describe detail 's3://bucket/t'"]);
        command.env_clear().env("AWS_ENDPOINT_URL", &endpoint).env("AWS_SESSION_TOKEN", "ambient");
        command.env("AWS_ACCESS_KEY_ID", "inherited").env("AWS_SECRET_ACCESS_KEY", "dummy");
        let options = options.iter().map(|option| format!("--storage-option={option}"));
        assert_eq!(command.args(options).output().unwrap().status.code(), Some(1));
        requests.try_iter().last().unwrap()
    };
    let signed = request(&["aws_region=eu-west-1"]);
    assert!(["=inherited/", "/eu-west-1/", "ambient"].iter().all(|part| signed.contains(part)));
    let signed = request(&["aws_access_key_id=given", "aws_secret_access_key=dummy"]);
    assert!(signed.contains("=given/") && !signed.contains("ambient"), "{signed}");

    folder.fails(&["describe", "sales", "--storage-option=regoin=x"], 1, "`regoin`");
    let output = folder.command(&["describe", "sales", "--storage-option=hush"]).output().unwrap();
    assert!(output.status.code() == Some(2) && !text(&output.stderr).contains("hush"));
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn the_baseline_is_right_on_the_corpus_or_refuses_by_name() {
    let corpus =
        PathBuf::from(std::env::var_os("PHOTIC_CORPUS").expect("PHOTIC_CORPUS names the corpus"));
    let folder = Folder::new();
    for (table, feature) in [
        ("basic-dv-with-checkpoint", "deletion vectors"),
        ("column-mapping-id", "column mapping"),
        ("type-widening", "type widening"),
    ] {
        let table = format!("t={}", corpus.join("delta").join(table).join("table").display());
        folder.fails(&["sql", "--engine=datafusion", "-t", &table, "select * from t"], 1, feature);
    }
}

//! CSV and JSON Lines: each value is read as it was written, or refused.

use super::*;

impl Folder {
    /// The rows of `table` as JSON Lines, with `'` for each `"`.
    pub(super) fn rows(&self, table: &str) -> String {
        let table = format!("t={table}");
        let output =
            self.ok(&["sql", "--threads=1", "--format=json", "-t", &table, "select * from t"]);
        text(&output.stdout).trim_end().replace('"', "'")
    }

    pub(super) fn save(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents.replace('\'', "\"")).unwrap();
    }
}

#[test]
fn csv_is_read_however_it_was_saved() {
    let folder = Folder::new();
    for saved in [
        "id,zip,price\n1,01234,1.5\n2,99501,\n",
        "\u{feff}id;zip;price\r\n1;01234;1.5\r\n  \r\n2;99501;",
        "sep=|\nid|zip|price|\n1|01234|15e-1|\n2|99501||\n",
        "id \t\"zip\"\tprice\r 1 \t01234\t1.5\r2\t99501\t\r",
        "id, zip, price\n1, 01234, 1.5\n2, 99501, \n",
    ] {
        fs::write(folder.path("in.csv"), saved).unwrap();
        let output = folder.ok(&["sql", "--format=json", "-t", "t=in.csv", "select * from t"]);
        let rows = "{'id':1,'zip':'01234','price':1.5}\n{'id':2,'zip':'99501','price':null}\n";
        assert_eq!(text(&output.stdout), rows.replace('\'', "\""), "{saved:?}");
        assert_eq!(text(&output.stderr), "");
    }
    fs::write(folder.path("in.csv"), "n\n1\nn/a\n3\n").unwrap();
    let note = text(&folder.ok(&["sql", "-t", "t=in.csv", "select n from t"]).stderr);
    assert_eq!(note, "note: in.csv: column `n` is read as text, since line 3 has \"n/a\"\n");

    for (name, saved, message) in [
        ("in.csv", &b"a,b\n1,2\n3,4,5\n6,7\n"[..], "line 3 has 3 fields, but the header has 2"),
        ("in.csv", b"a,,c\n1,2,3\n", "column 2 has no name"),
        ("in.csv", b"a,A\n1,2\n", "two columns are named `A`"),
        ("in.csv", b"a,b\n1,\"x\n2,y\n", "a quote on line 2 is never closed"),
        ("in.csv", b"", "empty"),
        ("in.csv", b"\n\n", "no columns"),
        ("in.json", b"{\"a\": 1}\n[1]\n", "line 2 starts an array"),
    ] {
        fs::write(folder.path(name), saved).unwrap();
        folder.fails(&["write", "t", name], 1, message);
    }
}

#[test]
fn text_takes_the_types_of_the_table_that_it_is_written_to() {
    let folder = Folder::new();
    let columns = "n int, code string, price decimal(4, 2), ratio float, at timestamp";
    folder.ok(&["sql", &format!("create table t ({columns}) location 't'")]);
    fs::write(folder.path("a.csv"), "n,code,price,ratio,at\n1.0,7,1.10,0.1,2026-01-31 12:00:00\n")
        .unwrap();
    let object = r#"{"n": 1, "code": 7, "price": 1.1, "ratio": 0.1, "at": "2026-01-31T12:00:00Z"}"#;
    fs::write(folder.path("a.jsonl"), object).unwrap();
    folder.ok(&["write", "t", "a.csv", "a.jsonl", "--mode=append"]);
    let output = folder.ok(&["sql", "--format=csv", "-t", "t=t", "select * from t"]);
    let row = "1,7,1.10,0.1,2026-01-31T12:00:00Z\n";
    assert_eq!(text(&output.stdout), format!("n,code,price,ratio,at\n{row}{row}"));

    for (name, saved, message) in [
        ("b.csv", "n,price\n1,1\n2,1.005\n", "line 3: column `price` is DECIMAL(4,2)"),
        ("b.csv", "price\n100\n", "cannot hold \"100\""),
        ("b.csv", "ratio\n1e39\n", "cannot hold \"1e39\""),
        ("b.jsonl", "{\"n\": 1.9}", "line 1: column `n` is INT, which cannot hold \"1.9\""),
    ] {
        fs::write(folder.path(name), saved).unwrap();
        folder.fails(&["write", "t", name, "--mode=append"], 1, message);
    }
}

#[test]
fn a_new_table_has_the_values_of_its_file() {
    let folder = Folder::new();
    let id = "1234567890".repeat(4) + "1234567";
    let (long_id, long_id_row) = (format!("n\n{id}\n"), format!("{{'n':'{id}'}}"));
    let cases = [
        ("json", r"{'\ud842\udfb7':['\ud842\udfb7\n\\']}", r"{'𠮷':['𠮷\n\\']}"),
        ("json", "{'s':{'id':12345678901234567891}}", "{'s':{'id':12345678901234567891}}"),
        ("json", "{'a':[9007199254740993,0.5]}", "{'a':[9007199254740993.0,0.5]}"),
        ("json", "{'z':1,'s':{'y':'1','b':true},'a':2}", "{'z':1,'s':{'y':'1','b':true},'a':2}"),
        ("json", "{'z':1}\r\n\n { 'a' : 2 , 'Z' : 'x' }", "{'z':'1','a':null}\n{'z':'x','a':2}"),
        ("json", "{'a':1,'b':null,'c':[],'d':{}}", "{'a':1,'b':null,'c':[],'d':'{}'}"),
        ("json", "{'a':[null,{'x':1}]}", "{'a':[null,{'x':1}]}"),
        ("csv", "n\n1234567890123456.78\n-0.05\n", "{'n':1234567890123456.78}\n{'n':-0.05}"),
        ("csv", "n\n100000000000000000000\n", "{'n':100000000000000000000}"),
        ("csv", "n\n0.10000000000000001\n2.500000000000000000e+00\n", "{'n':0.1}\n{'n':2.5}"),
        ("csv", "n\n1e-400\n", "{'n':'1e-400'}"),
        ("csv", &long_id, &long_id_row),
        ("csv", "n\r\n1\r\n\r\n3\r\n", "{'n':1}\n{'n':null}\n{'n':3}"),
        ("csv", "a, b\n'x ', ' y' \n", "{'a':'x ','b':' y'}"),
        ("csv", "a,b\n'x\r\n\n\"\"\",5'\n", r"{'a':'x\r\n\n\'','b':'5\''}"),
        ("csv", ",a\n0,x\n", "{'column1':0,'a':'x'}"),
    ];
    for (number, (extension, saved, rows)) in cases.into_iter().enumerate() {
        let (table, file) = (format!("t{number}"), format!("in.{extension}"));
        folder.save(&file, saved);
        folder.ok(&["write", &table, &file]);
        assert_eq!(folder.rows(&table), rows, "{saved:?}");
    }
    folder.save("in.tsv", "last, first\tn\nDoe, J\t1\n");
    assert_eq!(folder.rows("in.tsv"), "{'last, first':'Doe, J','n':1}");
}

#[test]
fn text_with_no_one_meaning_is_refused() {
    let folder = Folder::new();
    let deep = format!("{{'a':{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (name, saved, message) in [
        ("in.csv", "a,b\n'x,1\n'y,2\nz,3\n", "quote on line 2 ends on line 3 with text after it"),
        ("in.json", r"{'a':'\ud842'}", "half of a character"),
        ("in.json", "{'s':{'a':1,'a':2}}", "line 1 has the key \"a\" twice"),
        ("in.json", "{'s':{'a':[1]}}\n{'s':{'a':[{}]}}", "line 2: column `s.a[]` holds single"),
        ("in.json", &deep, "nests over 64 deep"),
    ] {
        folder.save(name, saved);
        folder.fails(&["write", "t", name], 1, message);
    }
}

#[test]
fn a_float_takes_only_what_it_prints_back() {
    let folder = Folder::new();
    folder.ok(&["sql", "create table t (f float, d double) location 't'"]);
    for row in ["16777217.0,", "0.123456789,", "1e-60,", ",1234567890123456.78", ",1e-400"] {
        folder.save("in.csv", &format!("f,d\n{row}\n"));
        folder.fails(&["write", "t", "in.csv", "--mode=append"], 1, "cannot hold");
    }
    let tenths = ["0.100000", "0.100000001", "0.10000000149011612", "0.10000000000000001", "1E-1"];
    folder.save("in.csv", &format!("f,d\n{}", tenths.map(|f| format!("{f},-0\n")).concat()));
    folder.ok(&["write", "t", "in.csv", "--mode=append"]);
    assert_eq!(folder.rows("t"), ["{'f':0.1,'d':-0.0}"; 5].join("\n"));
}

#[test]
fn json_output_loads_back() {
    let folder = Folder::new();
    let script = "create table t (
            s struct<day: date, price: decimal(20, 2), at: timestamp, f: float>,
            m map<int, array<date>>, names map<string, tinyint>, y binary
        ) location 't';
        insert into t values (
            named_struct('day', '2026-01-31', 'price', 123456789012345678.91,
                'at', '2026-01-31 12:00:00.000001', 'f', 0.1),
            map(2, ['2026-02-01']), map('b', 1, 'B', null), x'00ff'
        ), (null, null, null, null)";
    folder.ok(&["sql", script]);
    let rows = folder.rows("t");
    assert!(rows.contains("'price':123456789012345678.91") && rows.contains("'00ff'"), "{rows}");
    folder.save("out.json", &rows);
    folder.ok(&["write", "t", "out.json", "--mode=overwrite"]);
    assert_eq!(folder.rows("t"), rows);

    for (saved, message) in [
        ("{'s':{'price':1.005}}", "line 1: column `s.price` is DECIMAL(20,2)"),
        ("{'names':{'a':1.5}}", "column `names.value` is TINYINT"),
        ("{'m':{'x':[]}}", "column `m.key` is INT"),
        ("{'s':{'new':1}}", "no column `s.new`"),
    ] {
        folder.save("in.json", saved);
        folder.fails(&["write", "t", "in.json", "--mode=append"], 1, message);
    }
}

#[test]
fn the_inputs_of_a_write_are_typed_together() {
    let folder = Folder::new();
    folder.save("a.csv", "amt,code,late\n5,7,\n");
    folder.save("b.csv", "AMT,code\n0.10,007\n");
    folder.save("c.json", "{'late':[1],'amt':2}");
    folder.ok(&["write", "t", "a.csv", "b.csv", "c.json"]);
    let rows = [
        "{'amt':5.0,'code':'7','late':null}",
        "{'amt':0.1,'code':'007','late':null}",
        "{'amt':2.0,'code':null,'late':[1]}",
    ];
    assert_eq!(folder.rows("t"), rows.join("\n"));

    folder.save("d.csv", "code\n8\n");
    folder.ok(&["write", "u", "t", "d.csv"]);
    assert!(folder.rows("u").ends_with("{'amt':null,'code':'8','late':null}"));
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_rows_times_keys() {
    const KEYS: usize = 3000;
    let folder = Folder::new();
    for (before, after, column) in
        [("", "", "k7"), ("{'s':", "}", "s.k7"), ("{'a':[", "]}", "get(a, 0).k7")]
    {
        let peak = |rows: usize| {
            let pairs = |row| (row..KEYS).step_by(rows).map(|key| format!("'k{key}':{key}"));
            let line =
                |row| format!("{before}{{{}}}{after}\n", Vec::from_iter(pairs(row)).join(","));
            folder.save("in.json", &(0..rows).map(line).collect::<String>());
            let sql = format!("select count(*) n, sum({column}) s from t");
            let output = folder.ok(&["sql", "--stats", "--format=csv", "-tt=in.json", &sql]);
            assert_eq!(text(&output.stdout), format!("n,s\n{rows},7\n"));
            let statistics: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
            statistics["peak_memory_bytes"].as_u64().unwrap()
        };
        // A value for each key of each row would take 72 MB.
        let (in_one_row, in_a_row_each) = (peak(1), peak(KEYS));
        assert!(in_a_row_each < in_one_row + (48 << 20), "{in_one_row}, then {in_a_row_each}");
    }
}

//! What `--format` and `--output` write keeps every value, in the form that its name promises.

use flate2::read::MultiGzDecoder;

use photic_datafusion::datafusion::parquet::basic::ColumnOrder;

use super::*;

const NOT_FINITE: &str = "select cast(t as double) d, cast(t as float) f, [cast(t as double)] l,
    named_struct('x', cast(t as float)) s from (values ('NaN'), ('inf'), ('-inf'), ('0.1'), (null)) v(t)";

#[test]
fn json_spells_nan_and_the_infinities_at_any_depth_and_reads_them_back() {
    let folder = Folder::new();
    let row = |v| format!("{{'d':{v},'f':{v},'l':[{v}],'s':{{'x':{v}}}}}");
    let rows = ["'NaN'", "'Infinity'", "'-Infinity'", "0.1", "null"].map(row).join("\n");
    assert_eq!(folder.sql("json", NOT_FINITE).trim_end().replace('"', "'"), rows);
    let map = "select map(cast('inf' as double), cast('NaN' as double)) m";
    assert_eq!(folder.sql("json", map), "{\"m\":{\"Infinity\":\"NaN\"}}\n");

    folder.save("in.json", &rows);
    assert_eq!(folder.rows("in.json"), rows);
    folder.save("in.json", "{'n':1,'word':'NaN'}\n{'n':'NaN','word':null}");
    assert_eq!(folder.rows("in.json"), "{'n':1.0,'word':'NaN'}\n{'n':'NaN','word':null}");
    let output = folder.ok(&["sql", "-tt=in.json", "select arrow_typeof(word) from t"]);
    assert!(text(&output.stdout).contains("Utf8View"));
}

#[test]
fn the_extension_chooses_the_format() {
    let (folder, sql) = (Folder::new(), "select 1 n, 'a,b' s");
    let written = |name, flags: &[&str]| {
        folder.ok(&[&["sql", "-o", name, sql], flags].concat());
        fs::read(folder.path(name)).unwrap()
    };
    assert_eq!(written("out.CSV", &[]), b"n,s\n1,\"a,b\"\n");
    assert_eq!(written("out.tsv", &[]), b"n\ts\n1\ta,b\n");
    assert_eq!(written("out.csv", &["--format=json"]), written("out.jsonl", &[]));
    assert!(written("out.parquet", &[]).starts_with(b"PAR1"));
    assert!(written("out.txt", &[]).starts_with(b"+---"));
    assert_eq!(StreamReader::try_new(&written("out.arrow", &[])[..], None).unwrap().count(), 1);
    let unzipped = std::io::read_to_string(MultiGzDecoder::new(&written("out.csv.gz", &[])[..]));
    assert_eq!(unzipped.unwrap(), "n,s\n1,\"a,b\"\n");
    for name in ["out.CSV", "out.tsv", "out.jsonl", "out.parquet", "out.csv.gz"] {
        assert_eq!(folder.rows(name), "{'n':1,'s':'a,b'}", "{name}");
    }
    folder.fails(&["sql", "-o", "out.xlsx", sql], 2, "writes no .xlsx file");
}

#[test]
fn parquet_holds_one_result_whole() {
    let folder = Folder::new();
    let times = "select to_timestamp_seconds(1) at, date '2026-01-31' d, 1.50 price, x'00' b";
    for sql in [NOT_FINITE, times, "select * from sales order by amount"] {
        let file = folder.ok(&["sql", "-tsales=sales", "--format=parquet", sql]).stdout;
        fs::write(folder.path("out.parquet"), file).unwrap();
        assert_eq!(
            folder.rows("out.parquet"),
            folder.sql("json", sql).trim_end().replace('"', "'")
        );
    }
    folder.ok(&["sql", "-o", "out.parquet", NOT_FINITE]);
    let file = fs::File::open(folder.path("out.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let orders = footer.file_metadata().column_orders().unwrap();
    assert!(!orders.contains(&ColumnOrder::IEEE_754_TOTAL_ORDER), "{orders:?}");
    assert!(footer.row_group(0).columns().iter().all(|it| it.statistics().is_none()));

    // More than one row group, and none.
    for (rows, sum) in [(1_100_000, "604999450000"), (0, "")] {
        folder.ok(&["sql", "-o", "out.parquet", &format!("select value from range({rows})")]);
        let sql = "select count(*) n, sum(value) s from t";
        let output = folder.ok(&["sql", "--format=csv", "-tt=out.parquet", sql]);
        assert_eq!(text(&output.stdout), format!("n,s\n{rows},{sum}\n"));
    }
    for (script, message) in [
        ("select 1; select 2", "one query"),
        ("select * from (select 1 id) a, (select 2 id) b", "named `id`"),
    ] {
        folder.fails(&["sql", "-o", "new.parquet", script], 1, message);
        assert!(!folder.path("new.parquet").exists());
    }
}

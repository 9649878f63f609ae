//! A table's rules for its rows are enforced, or the write is refused by name before it begins.

use std::fs;

use photic::arrow::array::{StringArray, StructArray};
use photic::arrow::datatypes::{DataType, Field};
use photic::expr::{Dialect, Flavor};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

/// An empty table of `id` and `c`, as another engine would declare it.
fn declared(c: Value, metadata: Value, features: &[&str], properties: Value) -> (TempDir, Table) {
    let schema = json!({"type": "struct", "fields": [
        {"name": "id", "type": "long", "nullable": true, "metadata": {}},
        {"name": "c", "type": c, "nullable": true, "metadata": metadata},
    ]});
    let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}});
    let metadata = json!({"metaData": {
        "id": "table", "format": {"provider": "parquet"}, "schemaString": schema.to_string(),
        "partitionColumns": [], "configuration": properties,
    }});
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("_delta_log");
    fs::create_dir(&log).unwrap();
    fs::write(log.join("00000000000000000000.json"), format!("{protocol}\n{metadata}\n")).unwrap();
    let table = Table::open_blocking(folder.path()).unwrap();
    (folder, table)
}

fn unread() -> [Result<RecordBatch, &'static str>; 1] {
    [Err("the input was read")]
}

fn append(table: &mut Table, c: ArrayRef) -> Result<u64> {
    Ok(table.append_blocking([batch([("c", c)])], &WriteOptions::new())?.rows())
}

#[test]
fn a_rule_that_we_cannot_compute_is_refused_before_the_input_is_read() {
    let invariant = json!({"expression": {"expression": "to_xml(c) > 0"}}).to_string();
    let identity = json!({"delta.identity.start": 1, "delta.identity.step": 0});
    let cases = [
        (
            "checkConstraints",
            json!({}),
            json!({"delta.constraints.positive": "to_xml(c) > 0"}),
            "positive",
        ),
        ("invariants", json!({"delta.invariants": invariant}), json!({}), "to_xml(c) > 0"),
        ("generatedColumns", json!({"delta.generationExpression": "to_xml(id)"}), json!({}), "`c`"),
        ("identityColumns", identity, json!({}), "`c`"),
    ];
    for (feature, metadata, properties, word) in cases {
        let (folder, mut table) = declared(json!("long"), metadata, &[feature], properties);
        let options = WriteOptions::new();
        for outcome in [
            table.append_blocking(unread(), &options),
            table.overwrite_blocking(unread(), &options),
        ] {
            assert_fails(outcome, ErrorKind::Unsupported, &[feature, word]);
        }
        assert!(files_on_disk(folder.path()).is_empty());
    }
}

#[test]
fn constraints_generated_columns_and_defaults_need_nothing_from_the_caller() {
    let positive = json!({"delta.constraints.positive": "C > 0"});
    let (_folder, mut table) = declared(json!("long"), json!({}), &["checkConstraints"], positive);
    assert_eq!(append(&mut table, longs([1])).unwrap(), 1);
    assert_fails(
        append(&mut table, longs([2, -3])),
        ErrorKind::InvalidInput,
        &["positive", "c = -3"],
    );

    for (feature, metadata, row) in [
        ("generatedColumns", json!({"delta.generationExpression": "floor(id / 2)"}), "7|3"),
        ("allowColumnDefaults", json!({"CURRENT_DEFAULT": "6 * 7"}), "7|42"),
    ] {
        let (_folder, mut table) = declared(json!("long"), metadata, &[feature], json!({}));
        table.append_blocking([ids([7])], &WriteOptions::new()).unwrap();
        assert_eq!(read(&table), [row]);
    }

    let members =
        json!({"type": "struct", "fields": [{"name": "m", "type": "long", "metadata": {}}]});
    let small = json!({"delta.constraints.small": "c is null or c.M < 10"});
    let (_folder, mut table) = declared(members, json!({}), &["checkConstraints"], small);
    let structs = |is_present| {
        let fields = vec![Field::new("m", DataType::Int64, true)].into();
        Arc::new(StructArray::new(
            fields,
            vec![longs([1, 10])],
            Some(vec![true, is_present].into()),
        ))
    };
    assert_eq!(append(&mut table, structs(false)).unwrap(), 2);
    assert_fails(append(&mut table, structs(true)), ErrorKind::InvalidInput, &["small"]);
}

#[test]
fn a_stored_rule_may_move_a_date_by_a_bigint() {
    for rule in ["date '2024-02-22' + id", "id + date '2024-02-22'", "date '2024-03-07' - id"] {
        let rule = json!({"delta.generationExpression": rule});
        let (_folder, mut table) = declared(json!("date"), rule, &["generatedColumns"], json!({}));
        table.append_blocking([ids([7])], &WriteOptions::new()).unwrap();
        assert_eq!(read(&table), ["7|2024-02-29"]);
    }
}

#[test]
fn another_dialect_gives_rules_its_time_zone_and_its_mode() {
    let rule = json!({"delta.generationExpression": "hour(cast(id as timestamp)) + 12 % id"});
    let (_folder, mut table) = declared(json!("integer"), rule, &["generatedColumns"], json!({}));
    let in_ansi_mode = table.append_blocking([ids([0])], &WriteOptions::new());
    assert!(in_ansi_mode.unwrap_err().to_string().contains("division by zero"));

    let tokyo = Dialect::of(Flavor::SparkLegacy).with_time_zone("Asia/Tokyo").unwrap();
    table.append_blocking([ids([0, 1])], &WriteOptions::new().evaluator(Arc::new(tokyo))).unwrap();
    assert_eq!(read(&table), ["0|NULL", "1|9"]);
}

#[test]
fn a_column_that_another_engine_would_fill_in_must_be_given() {
    let (feature, default) = ("allowColumnDefaults", json!({"CURRENT_DEFAULT": "to_xml('7')"}));
    let (_folder, mut table) = declared(json!("long"), default, &[feature], json!({}));
    let without = table.append_blocking([ids([1])], &WriteOptions::new());
    assert_fails(without, ErrorKind::Unsupported, &[feature, "`c`"]);
    assert_eq!(append(&mut table, longs([3])).unwrap(), 1);
}

#[test]
fn lengths_count_characters_and_a_char_is_padded() {
    let sized = |declared: &str| json!({"__CHAR_VARCHAR_TYPE_STRING": declared});
    let words = |word: &str| -> ArrayRef { Arc::new(StringArray::from(vec![Some(word), None])) };
    let (_folder, mut table) = declared(json!("string"), sized("varchar(2)"), &[], json!({}));
    assert_eq!(append(&mut table, words("日本")).unwrap(), 2);
    assert_fails(append(&mut table, words("abc")), ErrorKind::InvalidInput, &["`c`", "varchar(2)"]);

    let member = json!({"name": "m", "type": "string", "metadata": sized("varchar(2)")});
    let members = json!({"type": "struct", "fields": [member]});
    let (_folder, mut table) = declared(members, json!({}), &[], json!({}));
    let structs = |is_present| {
        let fields = vec![Field::new("m", DataType::Utf8, true)].into();
        Arc::new(StructArray::new(fields, vec![words("abc")], Some(vec![is_present; 2].into())))
    };
    assert_eq!(append(&mut table, structs(false)).unwrap(), 2);
    assert_fails(append(&mut table, structs(true)), ErrorKind::InvalidInput, &["`c.m`", "3 char"]);

    let (_folder, mut table) = declared(json!("string"), sized("char(2)"), &[], json!({}));
    assert_fails(append(&mut table, words("abc")), ErrorKind::InvalidInput, &["`c`", "char(2)"]);
    append(&mut table, words("é")).unwrap();
    let (path, _) = &block_on(table.data_files()).unwrap()[0];
    let file = Dataset::open_blocking(format!("/{path}")).unwrap();
    assert_eq!(text(&collect(&file.query_blocking().unwrap()).unwrap()), ["NULL|é ", "NULL|NULL"]);

    let (_folder, mut table) = declared(json!("string"), sized("array<char(2)"), &[], json!({}));
    assert_fails(append(&mut table, words("a")), ErrorKind::Unsupported, &["`c`", "array<char(2)"]);
}

#[test]
fn an_append_only_table_is_not_overwritten() {
    let options = WriteOptions::new().property("delta.appendOnly", "true");
    let mut table = create(memory(), &ids([1]), &options);
    for options in [options.clone(), options.replace_where(col("id").eq(lit(1)))] {
        let outcome = table.overwrite_blocking(unread(), &options);
        assert_fails(outcome, ErrorKind::InvalidInput, &["appendOnly"]);
    }
}

#[test]
fn rows_can_be_deleted_and_moved_whatever_the_rules() {
    let (folder, mut table) = declared(json!("long"), json!({}), &["checkConstraints"], json!({}));
    table.append_blocking([ids([1, 2, 3])], &WriteOptions::new()).unwrap();
    table.append_blocking([ids([4])], &WriteOptions::new()).unwrap();
    let mut rule = photic::txlog::Transaction::begin(table.snapshot()).unwrap();
    rule.add_constraint("positive", "to_xml(id) > 0").unwrap();
    block_on(rule.commit()).unwrap();

    let (options, before) = (WriteOptions::new(), files_on_disk(folder.path()).len());
    let update = block_on(table.update(lit(true), [("id", lit(-1))], &options));
    assert_fails(update, ErrorKind::Unsupported, &["positive", "`to_xml`"]);
    assert_eq!(files_on_disk(folder.path()).len(), before);
    block_on(table.delete(col("id").eq(lit(2)), &options)).unwrap();
    assert_eq!(block_on(table.optimize(&photic::Optimize::new(), &options)).unwrap().files(), 1);
    assert_eq!(sorted(read(&table)), ["1|NULL", "3|NULL", "4|NULL"]);
}

#[test]
fn a_restore_lets_no_identity_be_given_twice() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    for mark in [1, 7] {
        let identity = serde_json::json!({
            "delta.identity.start": 1, "delta.identity.step": 1, "delta.identity.highWaterMark": mark,
        });
        let id = serde_json::json!({"name": "id", "type": "long", "nullable": true, "metadata": identity});
        let mut change = photic::txlog::Transaction::begin(table.snapshot()).unwrap();
        let mut metadata = change.metadata().clone();
        metadata.schema_string = serde_json::json!({"type": "struct", "fields": [id]}).to_string();
        change.set_metadata(metadata).unwrap();
        block_on(change.commit()).unwrap();
        block_on(table.refresh()).unwrap();
    }
    block_on(table.restore(1, &WriteOptions::new())).unwrap();
    assert!(table.snapshot().metadata().schema_string.contains(r#"highWaterMark":7"#));
}

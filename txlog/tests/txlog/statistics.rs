use arrow::util::display::array_value_to_string;

use super::*;

/// The minimum, maximum and null count read from `stats`, for a column `a.b`. Unknown is empty.
async fn read(data_type: &str, stats: &str) -> [String; 3] {
    let mut file = add("f");
    file["add"]["stats"] = stats.into();
    let log = log_with(&[metadata(&[column("a.b", data_type)], &[]), file]).await;
    let snapshot = log.latest().await.unwrap();
    let files = snapshot.files().await.unwrap();
    let found = files.statistics(0);
    assert_eq!(found.max.data_type(), snapshot.schema().field(0).data_type());
    [found.min.as_ref(), found.max.as_ref(), &found.null_counts]
        .map(|array| array_value_to_string(array, 0).unwrap())
}

#[tokio::test]
async fn bounds_are_widened_by_what_a_writer_may_have_lost() {
    #[rustfmt::skip]
    let cases = [
        ("long", "9007199254740993", "9007199254740993", "9007199254740993"),
        ("byte", "300", "", ""),
        ("long", "1.0e18", "", ""),
        ("boolean", "true", "true", "true"),
        ("date", r#""2024-02-29""#, "2024-02-29", "2024-02-29"),
        ("binary", r#""ab""#, "", ""),
        ("string", r#""ab""#, "ab", "ac"),
        ("string", r#""""#, "", ""),
        ("string", "null", "", ""),
        ("string", r#""a\"\ufffd""#, "a\"\u{fffd}", "a#"),
        ("string", r#""\ud7ff""#, "\u{d7ff}", "\u{e000}"),
        ("string", r#""a\ud83d""#, "", ""),
        ("double", "0.1", "0.1", "0.1"),
        ("double", r#""NaN""#, "", ""),
        ("float", r#""Infinity""#, "inf", "inf"),
        ("timestamp", r#""2024-01-01T00:00:00.001-08:00""#, "2024-01-01T08:00:00.001Z", "2024-01-01T08:00:00.002Z"),
        ("timestamp", r#""1800-01-01T00:00:00.000-07:52""#, "1800-01-01T07:51:00Z", "1800-01-01T07:53:00Z"),
        ("timestamp_ntz", r#""1969-01-01 00:00:00.005""#, "1969-01-01T00:00:00.004", "1969-01-01T00:00:00.006"),
        ("decimal(5,2)", "-1.5", "-1.50", "-1.50"),
        ("decimal(5,2)", "1.2299999999999998", "1.22", "1.23"),
        ("decimal(5,2)", "-1E-9", "-0.01", "0.00"),
        ("decimal(20,0)", "1.2345678901234568e+18", "1234567890123455566", "1234567890123458034"),
        ("decimal(20,0)", "1e20", "99999999999999900000", "99999999999999999999"),
        ("decimal(20,0)", "9223372036854775807", "", ""),
        ("decimal(38,0)", "1e999999999", "", ""),
    ];
    for (data_type, stored, min, max) in cases {
        let stats = format!(r#"{{"minValues":{{"a.b":{stored}}},"maxValues":{{"a.b":{stored}}}}}"#);
        assert_eq!(read(data_type, &stats).await, [min, max, ""], "{stored} as {data_type}");
    }
}

#[tokio::test]
async fn what_is_unreadable_is_unknown() {
    assert_eq!(read("long", r#"{"nullCount":{"x":1,"a.b":2,"y":3}}"#).await, ["", "", "2"]);
    for stats in [
        "",
        r#"{"minValues":{"a.b":1"#,
        r#"{"minValues":{"a":{"b":1}},"maxValues":7,"nullCount":{"a.b":-1}}"#,
    ] {
        assert_eq!(read("long", stats).await, ["", "", ""], "{stats}");
    }
}

#[tokio::test]
async fn no_other_member_is_taken_for_the_column() {
    let decoys = [
        r#""s":"}""#,
        r#""s":"{\"a.b\":0""#,
        r#""s":"\\""#,
        r#""s":"\\\"},\"maxValues\":{\"a.b\":0}""#,
        r#""x\"a.b":0"#,
        r#""s":{"a.b":0,"t":{"a.b":"}}"}}"#,
        r#""s":[{"a.b":0},"]",[1]]"#,
        r#""maxValues":{"a.b":0}"#,
        " \"s\" :\tnull ",
    ];
    for (before, after) in decoys.iter().flat_map(|before| decoys.map(|after| (before, after))) {
        let section =
            |name, key, value| format!(r#""{name}": {{{before},"{key}": {value},{after}}}"#);
        let sections = [
            section("nullCount", "a.b", 3),
            section("minValues", r"a\u002eb", 1),
            section("maxValues", "a.b", 2),
        ];
        let stats = format!(r#"{{"other":{{{before}}},{},"numRecords":9}}"#, sections.join(","));
        serde_json::from_str::<Value>(&stats).unwrap();
        assert_eq!(read("long", &stats).await, ["1", "2", "3"], "{stats}");
    }
}

#[tokio::test]
async fn row_counts_are_null_where_the_log_has_none() {
    let mut counted = add("counted");
    counted["add"]["stats"] = r#"{"numRecords":7}"#.into();
    let log = log_with(&[counted, add("uncounted")]).await;
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert_eq!(files.row_counts().iter().collect::<Vec<_>>(), [Some(7), None]);
}

#[tokio::test]
async fn a_nested_column_has_no_count_of_nulls() {
    let mut list = column("l", "");
    list["type"] = json!({"type": "array", "elementType": "long", "containsNull": true});
    let mut file = add("f");
    // As older versions of deltalake describe the rows `[]` and `[NULL]`, neither of which is NULL.
    file["add"]["stats"] = r#"{"numRecords":2,"nullCount":{"l":2}}"#.into();
    let log = log_with(&[metadata(&[list], &[]), file]).await;
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert_eq!(files.statistics(0).null_counts.iter().collect::<Vec<_>>(), [None]);
}

//! The builder's names, types and errors.

use arrow::datatypes::DataType;
use photic_operators::{JoinKind, JoinOn, Plan, Result, col, collect_list, count_all, lit, sum};

use super::table;

fn pets() -> Plan {
    table("pets", 10, &[("id", 10), ("name", 0)])
}

fn error(plan: Result<Plan>) -> String {
    plan.unwrap_err().to_string()
}

#[test]
fn columns_are_named_by_alias_or_text() -> Result<()> {
    let plan = pets().aggregate([col("name").upper()], [sum(col("id")), count_all().alias("n")])?;
    let names: Vec<_> = plan.schema().fields().iter().map(|field| field.name()).collect();
    assert_eq!(names, ["upper(name)", "sum(id)", "n"]);
    Ok(())
}

#[test]
fn collect_list_leaves_out_nulls() -> Result<()> {
    let plan = pets().aggregate([col("id")], [collect_list(col("name"))])?.describe();
    assert!(plan.contains("NULL) AS collect_list(name)"), "{plan}");
    Ok(())
}

#[test]
fn sorting_by_an_expression_keeps_the_schema() -> Result<()> {
    assert_eq!(pets().sort([col("name").length().desc()])?.schema(), pets().schema());
    Ok(())
}

#[test]
fn keys_and_unions_take_a_common_type() -> Result<()> {
    let wide = || pets().project([col("id").cast(DataType::Int64).alias("wide")]);
    let joined = pets().join(wide()?, JoinKind::Semi, [(col("id"), col("wide"))])?;
    assert_eq!(joined.describe(), "Join Semi [id, name] on CAST(id AS Int64) = wide build right");
    let both = pets().project([col("id")])?.union(wide()?)?;
    assert_eq!(both.schema().field(0).name(), "id");
    assert_eq!(both.schema().field(0).data_type(), &DataType::Int64);
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let on = || JoinOn::keys([(col("id"), col("id"))]);
    let swapped = pets().project([col("name"), col("id")])?;
    for (plan, message) in [
        (pets().project([col("age")]), "no column `age`; choose one of id, name"),
        (pets().filter(col("id")), "a condition has type Int32, not Boolean"),
        (pets().aggregate([], [sum(col("name"))]), "sum cannot take STRING"),
        (pets().aggregate([], [count_all().filter(lit(1))]), "not Boolean"),
        (pets().join(pets(), JoinKind::Inner, on())?.sort([col("id")]), "2 columns are named `id`"),
        (pets().join(pets(), JoinKind::Inner, [(col("id"), col("name"))]), "join on `id` = `name`"),
        (pets().join(pets(), JoinKind::NullAwareAnti, on().nulls_equal()), "use NOT EXISTS"),
        (pets().union(pets().project([col("id")])?), "cannot union 2 columns with 1"),
        (pets().union(swapped), "cannot union `id` of type Int32 with Utf8"),
    ] {
        let error = error(plan);
        assert!(error.contains(message), "`{error}` lacks `{message}`");
    }
    Ok(())
}

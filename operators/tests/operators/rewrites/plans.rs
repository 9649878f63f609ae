//! What plans are rewritten to. `plans.txt` holds the answers; `PHOTIC_BLESS=1` writes it afresh.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use arrow::datatypes::DataType;
use photic_expr::{Op, TypedExpr};
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_operators::JoinKind::{Anti, Full, Inner, Left, Mark, Semi};
use photic_operators::{Expr, Plan, Result, ScalarFunction, col, count, count_all, lit, max, sum};
use photic_plan::{JoinKind, JoinOn, Node, Side, optimize};

use super::{probed, table};

type Cases = Vec<(&'static str, Plan)>;

fn sales() -> Plan {
    let columns = [("buyer", 100_000), ("item", 1_000_000), ("shop", 500), ("units", 50)];
    table("sales", 50_000_000, &columns)
}

fn users() -> Plan {
    table("users", 100_000, &[("id", 100_000), ("name", 0), ("age", 100), ("home", 20)])
}

fn items() -> Plan {
    table("items", 1_000_000, &[("sku", 1_000_000), ("size", 1000)])
}

fn shops() -> Plan {
    table("shops", 500, &[("number", 500), ("city", 20)])
}

fn on(left: &str, right: &str) -> [(Expr, Expr); 1] {
    [(col(left), col(right))]
}

fn is(column: &str, value: i32) -> Expr {
    col(column).eq(lit(value))
}

#[derive(Debug)]
struct Dice;

impl ScalarFunction for Dice {
    fn name(&self) -> &str {
        "dice"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn invoke(&self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        Ok(Arc::new(Int32Array::from_value(4, rows)))
    }

    fn is_volatile(&self) -> bool {
        true
    }
}

fn filters() -> Result<Cases> {
    let bought = |kind| sales().join(users(), kind, on("buyer", "id"));
    let by_shop = sales().aggregate([col("shop")], [sum(col("units")).alias("total")])?;
    let either = is("age", 20).and(is("units", 1)).or(is("age", 30).and(is("units", 2)));
    let linked = |rest: Expr| col("buyer").eq(col("id")).and(rest);
    let either_linked = linked(is("age", 20)).or(linked(is("units", 2)));
    let rolled = users().project([col("age"), Expr::call(Arc::new(Dice), []).alias("roll")])?;
    let ages = users().project([col("age")])?.union(items().project([col("size")])?)?;
    let marked = users().join(sales(), Mark, on("id", "buyer"))?;
    Ok(vec![
        ("constants fold", users().filter(col("age").gt(lit(10) + lit(8)).and(lit(true)))?),
        ("a filter on a group key", by_shop.filter(is("shop", 3).and(is("total", 9)))?),
        ("a filter on a union", ages.filter(is("age", 3))?),
        ("a filter crosses a key", bought(Inner)?.filter(col("id").lt(lit(10)))?),
        ("an OR gives each table its part", bought(Inner)?.filter(either)?),
        ("a key is factored out of an OR", sales().cross_join(users())?.filter(either_linked)?),
        ("a full join narrows", bought(Full)?.filter(is("age", 20))?),
        ("a test for NULL keeps a join outer", bought(Left)?.filter(col("age").is_null())?),
        ("a tested mark is an anti join", marked.filter(!col("mark"))?.project([col("name")])?),
        (
            "a division waits for its join, and its early filter goes ahead",
            bought(Inner)?.filter((lit(9) / col("age")).gt(lit(1)))?,
        ),
        ("nothing passes a volatile column", rolled.filter(is("age", 3).and(is("roll", 6)))?),
    ])
}

fn limits_and_aggregates() -> Result<Cases> {
    let shouted = users().project([col("name").upper().alias("loud"), col("age")])?;
    let keys = [col("age"), col("age") + lit(1), lit(7)];
    let calls = [count_all(), count(lit(1)), count(col("id"))];
    let bought = users().join(sales(), Left, on("id", "buyer"))?;
    Ok(vec![
        ("a top-k computes late", shouted.sort([col("age").desc()])?.offset(5)?.limit(10)?),
        ("a limit enters a union", shops().union(shops())?.limit(3)?),
        ("keys and calls that follow from others", users().aggregate(keys, calls)?),
        ("a count from statistics", sales().aggregate([], [count_all()])?),
        ("an early count", bought.aggregate([col("name")], [count(col("units")), count_all()])?),
    ])
}

fn joins() -> Result<Cases> {
    let small = || items().filter(is("size", 1));
    let star = shops().cross_join(users())?.cross_join(small()?)?.cross_join(sales())?;
    let links = [("number", "shop"), ("id", "buyer"), ("sku", "item"), ("home", "city")];
    let star = links.iter().try_fold(star, |plan, (a, b)| plan.filter(col(*a).eq(col(*b))))?;
    let wide = sales().join(users(), Inner, on("buyer", "id"))?;
    let wide = wide.join(shops().filter(is("city", 1))?, Semi, on("home", "number"))?;
    let idle = users().filter(is("age", 20))?.join(sales(), Anti, on("id", "buyer"))?;
    let most = sales().aggregate([col("item")], [max(col("units")).alias("most")])?;

    let totals = sales().aggregate([col("shop")], [sum(col("units")).alias("total")])?;
    let best = col("total").eq(TypedExpr::parameter(0, DataType::Int64).into());
    let (value, input) = (totals.clone().aggregate([], [max(col("total"))])?, totals.filter(best)?);
    Ok(vec![
        ("cross joins are ordered", star.project([col("name"), col("units")])?),
        ("a selective semi join goes first", wide.project([col("name"), col("units")])?),
        ("an anti join builds its small side", idle.project([col("name")])?),
        ("a runtime filter reaches an aggregate", small()?.join(most, Inner, on("sku", "item"))?),
        ("a repeated aggregate", Plan::new(Node::WithParameter { id: 0, value, input })?),
    ])
}

fn cases() -> Result<Cases> {
    Ok([filters()?, limits_and_aggregates()?, joins()?].concat())
}

#[test]
fn plans_are_as_recorded() -> Result<()> {
    let mut texts = Vec::new();
    for (title, plan) in cases()? {
        let optimized = optimize(&plan, &ExecutionOptions::default())?;
        assert_eq!(optimized.schema(), plan.schema());
        texts.push(format!("# {title}\n{}", optimized.to_string().trim_end()));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operators/rewrites/plans.txt");
    if std::env::var_os("PHOTIC_BLESS").is_some() {
        std::fs::write(path, texts.join("\n\n") + "\n").unwrap();
    }
    let recorded = std::fs::read_to_string(path).unwrap();
    let recorded: Vec<_> = recorded.trim_end().split("\n\n").collect();
    for (text, recorded) in texts.iter().zip(&recorded) {
        assert!(text == recorded, "expected\n{recorded}\nbut got\n{text}");
    }
    assert_eq!(texts.len(), recorded.len());
    Ok(())
}

#[test]
fn each_rewrite_has_a_switch() -> Result<()> {
    use FastPath::*;
    let texts = |options: ExecutionOptions| -> Result<Vec<String>> {
        cases()?.iter().map(|(_, plan)| Ok(optimize(plan, &options)?.to_string())).collect()
    };
    let all_on = texts(ExecutionOptions::default())?;
    let rules = [ConstantFolding, FilterPushdown, LimitPushdown, ColumnPruning, SimplerAggregates];
    let others = [StatisticsAnswers, JoinOrder, EagerAggregation, SharedSubplans];
    for fast_path in rules.into_iter().chain(others) {
        assert_ne!(texts(ExecutionOptions::default().without(fast_path))?, all_on, "{fast_path:?}");
    }
    Ok(())
}

/// Beyond an exhaustive search, and beyond the size of one region.
#[test]
fn many_joins_keep_their_keys() -> Result<()> {
    for tables in [11, 14, 70] {
        let mut plan = sales();
        for at in 0..tables {
            let key = format!("key{at}");
            let other = table("other", 100 + at, &[(&key, 500)]);
            plan = plan.join(other, Inner, on(["shop", "units"][at as usize % 2], &key))?;
        }
        let text = optimize(&plan, &ExecutionOptions::default())?.to_string();
        assert_eq!(text.matches("Join Inner").count() as u64, tables, "{text}");
    }
    Ok(())
}

/// The names of the tables that `plan` holds in memory for a join, once it is optimized.
fn built_tables(plan: &Plan) -> Result<Vec<String>> {
    let (mut built, mut pending) =
        (Vec::new(), vec![(optimize(plan, &Default::default())?, false)]);
    while let Some((plan, is_built)) = pending.pop() {
        match plan.node() {
            Node::Scan(scan) if is_built => built.push(scan.source.name()),
            Node::Join(join) => pending.extend([
                (join.left.clone(), is_built || join.build == Side::Left),
                (join.right.clone(), is_built || join.build == Side::Right),
            ]),
            node => pending.extend(node.inputs().into_iter().map(|it| (it.clone(), is_built))),
        }
    }
    built.sort();
    Ok(built)
}

#[test]
fn a_build_side_hint_overrules_the_estimates() -> Result<()> {
    for kind in [Inner, Left, JoinKind::Right, Full, Semi, Anti, Mark] {
        let keys = JoinOn::keys(on("number", "shop"));
        assert_eq!(built_tables(&shops().join(sales(), kind, keys.clone())?)?, ["shops"]);
        let hinted = shops().join(sales(), kind, keys.build_side(Side::Right))?;
        assert_eq!(built_tables(&hinted)?, ["sales"], "{kind:?}");
    }
    Ok(())
}

#[test]
fn a_source_that_prefers_the_probe_side_is_never_built() -> Result<()> {
    let target = probed(&shops()).filter(is("city", 1))?;
    let all = users().cross_join(target)?.cross_join(sales())?;
    let all = all.filter(col("number").eq(col("shop")).and(col("id").eq(col("buyer"))))?;
    assert_eq!(built_tables(&all)?, ["sales", "users"]);
    let text = optimize(&all, &ExecutionOptions::default())?.to_string();
    assert!(!text.contains("Cross"), "hinted joins are still ordered:\n{text}");
    Ok(())
}

/// Left as a filter, it would be tested on every pair of rows that agree on the other key.
#[test]
fn a_null_safe_equality_is_a_key_beside_a_strict_one() -> Result<()> {
    let joined = sales().join(users(), Inner, on("shop", "home"))?;
    let null_safe = TypedExpr::call(Op::NotDistinct, vec![joined.column(0), joined.column(4)])?;
    let mut plan = optimize(&joined.filter(null_safe.into())?, &ExecutionOptions::default())?;
    while let Node::Project { input, .. } = plan.node() {
        plan = input.clone();
    }
    let Node::Join(join) = plan.node() else { panic!("{plan}") };
    assert!(join.keys.len() == 3 && join.residual.is_none() && !join.nulls_equal, "{plan}");
    Ok(())
}

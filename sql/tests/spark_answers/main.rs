//! The Spark dialect gives Spark's answers, with ANSI mode on and off.
//!
//! `answers.txt` has an expression a line, then what Spark gave with ANSI mode on, and then what it
//! gave with it off if that differs. `tests/spark_sql/run record` fills those in.

mod answer;

use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{DataType, Field, Schema};
use photic_expr::{Dialect, Flavor, Result};
use photic_sql::Compiler;

const ANSWERS: &str = include_str!("answers.txt");
const SEPARATOR: &str = "  =>  ";
const ZONE: &str = "America/Los_Angeles";

fn cases() -> impl Iterator<Item = &'static str> {
    ANSWERS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn answer(dialect: &Dialect, sql: &str) -> Result<String> {
    answer::answer(dialect, answer::compiled(dialect, sql)?)
}

#[test]
fn expressions_have_sparks_types_and_values() {
    let mut wrong = Vec::new();
    for case in cases() {
        let fields: Vec<_> = case.split(SEPARATOR).collect();
        let (sql, answers) = (fields[0], [fields[1], fields[fields.len() - 1]]);
        for (&flavor, sparks) in Flavor::SPARK.iter().zip(answers) {
            let ours = answer(&Dialect::of(flavor).with_time_zone(ZONE).unwrap(), sql);
            if ours.as_deref().unwrap_or("error") != sparks {
                wrong.push(format!("{sql} in {flavor:?} is {sparks}, not {ours:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_has_a_case() {
    let is_operator = |name: &str| !name.starts_with(char::is_alphabetic);
    let is_called = |name: &str, case: &str| {
        let mut starts = case.match_indices(name).map(|(at, _)| at);
        starts.any(|at| {
            let is_whole = !case[..at].ends_with(|it: char| it.is_alphanumeric() || it == '_');
            is_whole && case[at + name.len()..].starts_with(['(', ' '])
        })
    };
    let dialect = Dialect::spark();
    let names = dialect.functions().flat_map(|it| it.names()).filter(|name| !is_operator(name));
    let lacking: Vec<_> = names.filter(|name| !cases().any(|case| is_called(name, case))).collect();
    assert!(lacking.is_empty(), "add calls of {lacking:?} to answers.txt");
}

#[test]
fn a_text_that_spark_has_and_we_lack_is_an_error_and_never_null() {
    for sql in ["cast(x'ff' as string)", "try_cast(array(x'ff') as string)"] {
        let outcome = answer(&Dialect::of(Flavor::SparkLegacy), sql);
        assert!(matches!(outcome, Err(photic_expr::Error::InvalidValue(_))), "{sql}: {outcome:?}");
    }
}

#[test]
fn what_spark_answers_and_we_cannot_is_refused_by_its_cause() {
    let columns = Schema::new(vec![Field::new("span", DataType::Duration(Microsecond), true)]);
    let dialect = Dialect::spark();
    let compiled = |sql| Compiler::new(&dialect, &columns).compile(sql);
    for (sql, cause) in [
        ("string(span)", "the fields of an interval"),
        ("transform(array(interval 1 hour), x -> string(x))", "the fields of an interval"),
        ("from_csv('1', 'a int', map('LINESEP', ';'))", "the option lineSep"),
        ("to_json(array(1), map('pretty', 'true'))", "the option pretty"),
        ("format_number(1, '0.0E0')", "an exponent"),
    ] {
        let error = compiled(sql).unwrap_err().to_string();
        assert!(error.contains(cause), "{sql}: {error}");
    }
    assert!(compiled("string(cast(span as interval day to second))").is_ok());
    let error = answer(&dialect, "try_make_interval(0, 0, 0, 0, 2147483647)").unwrap_err();
    assert!(error.to_string().contains("292 years"), "{error}");
}

#[test]
fn deep_xml_is_read_and_a_deep_path_refused() {
    let xml = "repeat('<a>', 50000) || 7 || repeat('</a>', 50000)";
    let count = answer(&Dialect::spark(), &format!("xpath_int({xml}, 'count(//a) + /a')"));
    assert_eq!(count.unwrap(), "int '50007'");
    for path in ["(".repeat(9999), "1+".repeat(9999) + "1", "a/".repeat(9999) + "a"] {
        let error = answer(&Dialect::spark(), &format!("xpath('<a/>', '{path}')")).unwrap_err();
        assert!(error.to_string().contains("nested at most"), "{error}");
    }
}

#[test]
fn an_operand_is_not_doubled_at_each_level() {
    let columns = Schema::new(vec![
        Field::new("b", DataType::Boolean, true),
        Field::new("i", DataType::Int32, true),
    ]);
    let nested = (0..40).fold("i".to_owned(), |inner, _| format!("nullif({inner}, 1e0)"));
    for sql in [format!("b{}", " in (b, not b)".repeat(40)), nested] {
        let error = Compiler::new(&Dialect::spark(), &columns).compile(&sql).unwrap_err();
        assert!(error.to_string().contains("very large"), "{error}");
    }
}

#[test]
fn a_long_chain_of_conditions_is_compiled_and_a_deep_one_refused() {
    let chain = |operator: &str| {
        (0..20_000).map(|n| format!("({n} = 7)")).collect::<Vec<_>>().join(operator)
    };
    assert_eq!(answer(&Dialect::spark(), &chain(" or ")).unwrap(), "boolean 'true'");
    for deep in [chain(" = "), format!("{}1{}", "(".repeat(9999), ")".repeat(9999))] {
        let error = answer(&Dialect::spark(), &deep).unwrap_err().to_string();
        assert!(error.contains("nested over") || error.contains("recursion limit"), "{error}");
    }
}

//! Computes an expression for each line of its input, for `tests/spark_sql` to set beside Spark.
//!
//! A line has `true` or `false` for ANSI mode, a time zone and the SQL, with a space after the first two.

#[path = "../tests/spark_answers/answer.rs"]
mod answer;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use photic_expr::{Dialect, Flavor};

fn outcome(dialect: &Dialect, sql: &str) -> String {
    match answer::compiled(dialect, sql).map(|value| answer::answer(dialect, value)) {
        Ok(Ok(answer)) => answer,
        Ok(Err(error @ photic_expr::Error::Unsupported(_))) | Err(error) => {
            format!("refusal {:?}", error.to_string())
        }
        Ok(Err(error)) => format!("error {:?}", error.to_string()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let [is_ansi, zone, sql] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("`{line}` lacks a part; write it as `true UTC 1 + 1`").into());
        };
        let flavor = if is_ansi.parse()? { Flavor::SparkAnsi } else { Flavor::SparkLegacy };
        let dialect = Dialect::of(flavor).with_time_zone(zone)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| outcome(&dialect, sql)));
        println!("{}", outcome.as_deref().unwrap_or("panic"));
    }
    Ok(())
}

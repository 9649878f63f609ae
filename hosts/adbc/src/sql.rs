//! Runs SQL: one statement, a script, or a statement for each row of parameters.

use futures::{StreamExt, TryStreamExt, stream};
use photic::Written;
use photic::arrow::datatypes::SchemaRef;
use photic_datafusion::datafusion::common::ScalarValue;
use photic_datafusion::{Parameters, Rows, Session, split_script};

use crate::columns::portable;
use crate::error::{Result, invalid};
use crate::insert::BulkInsert;
use crate::parameters::ParameterRows;
use crate::results::Started;

/// Whether the caller takes the rows of a result, or only its count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Rows,
    Count,
}

pub(crate) async fn start(
    sql: &str,
    parameters: Option<ParameterRows>,
    wanted: Wanted,
    session: &Session,
) -> Result<Started> {
    let Some(parameters) = parameters else {
        return match wanted {
            Wanted::Count if statements(sql).len() > 1 => script(sql, session).await,
            _ => Ok(started(sql, session.sql(sql).await?)),
        };
    };
    if parameters.count() == 1
        && let Some(only) = parameters.first()
    {
        return Ok(started(sql, session.sql_with(sql, &only?).await?));
    }
    match BulkInsert::of(sql, &parameters).filter(|_| parameters.count() > 0) {
        Some(insert) => Ok(Started::without_rows(Some(insert.run(parameters, session).await?))),
        None => for_each_row(sql, &parameters, wanted, session).await,
    }
}

/// A marker that has no value is NULL. To learn a statement's columns starts it, so a change is refused.
pub(crate) async fn schema(
    sql: &str,
    parameters: Option<Parameters>,
    session: &Session,
) -> Result<SchemaRef> {
    let [query] = statements(sql)[..] else {
        return Err(invalid("only a query has a schema; give exactly one"));
    };
    let markers = session.markers(query)?;
    let nulls =
        || markers.iter().fold(Parameters::new(), |all, it| all.named(it, ScalarValue::Null));
    let (sql, parameters) =
        (format!("SELECT * FROM ({query}\n) LIMIT 0"), parameters.unwrap_or_else(nulls));
    Ok(portable(session.sql_with(&sql, &parameters).await?.schema()))
}

fn statements(script: &str) -> Vec<&str> {
    let (mut whole, last) = split_script(script);
    whole.extend(last);
    whole
}

async fn script(script: &str, session: &Session) -> Result<Started> {
    let mut changed = None;
    for sql in statements(script) {
        let rows = session.sql(sql).await.map_err(|error| error.in_script(script, sql))?;
        changed = sum(changed, started(sql, rows).finish().await?);
    }
    Ok(Started::without_rows(changed))
}

/// The results are held in memory, so that every run has had its effect even if they are never read.
async fn for_each_row(
    sql: &str,
    parameters: &ParameterRows,
    wanted: Wanted,
    session: &Session,
) -> Result<Started> {
    let mut all = Started::without_rows((parameters.count() == 0).then_some(0));
    let (mut batches, mut runs) = (Vec::new(), 0);
    for batch in &parameters.batches {
        for row in 0..batch.num_rows() {
            let run = async {
                let run = started(sql, session.sql_with(sql, &parameters.row(batch, row)?).await?);
                if wanted == Wanted::Count {
                    return run.finish().await;
                } else if runs == 0 {
                    all.schema = run.schema;
                } else if all.schema != run.schema {
                    return Err(invalid(
                        "the result's columns depend on the parameters; cast them to one type",
                    ));
                }
                batches.append(&mut run.batches.try_collect().await?);
                Ok(run.changed)
            };
            let outcome = run.await;
            runs += 1;
            let earlier = if all.changed.is_some() {
                ", after the rows before it were committed"
            } else {
                ""
            };
            let place = || format!("at row {runs} of the parameters{earlier}");
            all.changed = sum(all.changed, outcome.map_err(|it| it.at(&place()))?);
            // A run may never wait for anything, and so give a cancellation no turn.
            tokio::task::yield_now().await;
        }
    }
    Ok(Started { batches: stream::iter(batches).map(Ok).boxed(), ..all })
}

fn started(sql: &str, rows: Rows) -> Started {
    let changed = rows.written().map(|it| rows_changed(sql, it));
    Started::new(rows, changed)
}

/// The rows that an overwrite replaces are not counted.
fn rows_changed(sql: &str, written: &Written) -> u64 {
    let verb = statements(sql).first().and_then(|it| it.split_whitespace().next());
    match verb.map(str::to_uppercase).as_deref() {
        Some("INSERT" | "CREATE" | "REPLACE") => written.rows(),
        _ => written.rows() + written.rows_updated() + written.rows_deleted(),
    }
}

fn sum(some: Option<u64>, more: Option<u64>) -> Option<u64> {
    some.into_iter().chain(more).reduce(|some, more| some + more)
}

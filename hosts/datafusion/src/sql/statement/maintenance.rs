//! ```sql
//! OPTIMIZE {name | 'location'} [FULL] [WHERE partitions] [ZORDER BY (column, ...)]
//! REORG TABLE {name | 'location'} [WHERE partitions] APPLY (PURGE)
//! FSCK REPAIR TABLE {name | 'location'} [DRY RUN]
//! VACUUM   {name | 'location'} [RETAIN n {HOURS | DAYS}] [FORCE] [DRY RUN]
//! RESTORE [TABLE] {name | 'location'} [TO] {VERSION | TIMESTAMP} AS OF value [FORCE]
//! CHECKPOINT {name | 'location'}
//! CONVERT TO DELTA 'location' [PARTITIONED BY (column type, ...)]
//! ```

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use datafusion::arrow::datatypes::Field;
use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::object_store::path::Path;
use photic::{Optimize, Table, VacuumOptions};

use super::columns::parse_columns;
use super::name_or_path::NameOrPath;
use crate::sql::error::Error;
use crate::sql::execution::{Execution, time_travel};
use crate::sql::rows::Rows;
use crate::sql::syntax::as_of::{BY_TIME, BY_VERSION};
use crate::sql::syntax::words::{
    Parsed, expect_words, parse_list, parse_path, parse_string, parse_word, parse_words,
};

pub(crate) enum Maintenance {
    Of(NameOrPath, Box<Task>),
    Convert { location: String, partition_by: Vec<Field> },
}

pub(crate) enum Task {
    Optimize(Optimize, Option<Expr>),
    Vacuum(VacuumOptions),
    Restore { clause: &'static str, value: Expr, is_forced: bool },
    Repair { is_dry_run: bool },
    Checkpoint,
}

impl Maintenance {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parse_words(parser, &["CONVERT", "TO", "DELTA"]) {
            // Spark's spelling is parquet.`location`.
            let is_sparks = parse_word(parser, "PARQUET") && parser.consume_token(&Token::Period);
            let location =
                if is_sparks { parser.parse_identifier()?.value } else { parse_string(parser)? };
            let is_partitioned = parse_words(parser, &["PARTITIONED", "BY"]);
            let columns = is_partitioned.then(|| parse_columns(parser)).transpose()?;
            return Ok(Some(Self::Convert {
                location,
                partition_by: columns.unwrap_or_default().fields,
            }));
        }
        let Some(verb) = ["OPTIMIZE", "REORG", "FSCK", "VACUUM", "RESTORE", "CHECKPOINT"]
            .into_iter()
            .find(|it| parse_word(parser, it))
        else {
            return Ok(None);
        };
        if verb == "FSCK" {
            expect_words(parser, &["REPAIR"])?;
        }
        parse_word(parser, "TABLE");
        let target = NameOrPath::parse(parser)?;
        let task = match verb {
            "OPTIMIZE" => parse_optimize(parser)?,
            "REORG" => parse_reorg(parser)?,
            "FSCK" => Task::Repair { is_dry_run: parse_words(parser, &["DRY", "RUN"]) },
            "VACUUM" => parse_vacuum(parser)?,
            "RESTORE" => parse_restore(parser)?,
            _ => Task::Checkpoint,
        };
        Ok(Some(Self::Of(target, task.into())))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let session = execution.session();
        let options = session.write_options().pinned();
        let (target, task) = match self {
            Self::Of(target, task) => (target, *task),
            Self::Convert { location, partition_by } => {
                let written =
                    Table::convert(session.locate(&location)?, &partition_by, &options).await?;
                return Ok(execution.no_rows().wrote(written));
            }
        };
        let mut table = target.to_change(execution).await?;
        let written = match task {
            Task::Optimize(mut how, partitions) => {
                execution.allow_rerun(&table, None);
                if let Some(condition) = partitions {
                    how = how.partitions(
                        execution.predicate(&target.name(), table.schema(), condition).await?,
                    );
                }
                table.optimize(&how, &options).await?
            }
            Task::Vacuum(options) => {
                let files = table.vacuum(&options).await?.into_iter().map(|it| (it.path, it.bytes));
                return Ok(execution.rows(listing(&table, &files.collect::<Vec<_>>())?));
            }
            Task::Repair { is_dry_run } => {
                let files = table.missing_files().await?;
                let mut rows = execution.rows(listing(&table, &files)?);
                if !is_dry_run && !files.is_empty() {
                    rows = rows
                        .wrote(table.repair(&options).await?)
                        .reporting(listing(&table, &files)?);
                    target.move_to(table, execution);
                }
                return Ok(rows);
            }
            Task::Checkpoint => {
                return Ok(table.checkpoint().await.map(|()| execution.no_rows())?);
            }
            Task::Restore { clause, value, is_forced } => {
                let earlier = time_travel::as_of(&table, clause, value, execution).await?;
                match is_forced {
                    true => table.force_restore(earlier.version(), &options).await?,
                    false => table.restore(earlier.version(), &options).await?,
                }
            }
        };
        target.move_to(table, execution);
        Ok(execution.no_rows().wrote(written))
    }
}

fn parse_optimize(parser: &mut Parser) -> Result<Task, Error> {
    let mut how = Optimize::new().full(parse_word(parser, "FULL"));
    let partitions = parse_word(parser, "WHERE").then(|| parser.parse_expr()).transpose()?;
    if parse_words(parser, &["ZORDER", "BY"]) {
        let column = |parser: &mut Parser| Ok::<_, Error>(parse_path(parser)?.join("."));
        how = how.z_order(match parser.peek_token_ref().token {
            Token::LParen => parse_list(parser, column)?,
            _ => parser
                .parse_comma_separated(Parser::parse_identifier)?
                .into_iter()
                .map(|it| it.value)
                .collect(),
        });
    }
    Ok(Task::Optimize(how, partitions))
}

fn parse_reorg(parser: &mut Parser) -> Result<Task, Error> {
    let partitions = parse_word(parser, "WHERE").then(|| parser.parse_expr()).transpose()?;
    expect_words(parser, &["APPLY"])?;
    parser.expect_token(&Token::LParen)?;
    expect_words(parser, &["PURGE"])?;
    parser.expect_token(&Token::RParen)?;
    Ok(Task::Optimize(Optimize::purge(), partitions))
}

fn parse_vacuum(parser: &mut Parser) -> Result<Task, Error> {
    let mut options = VacuumOptions::new();
    loop {
        options = if parse_word(parser, "RETAIN") {
            options.retain(parse_retention(parser)?)
        } else if parse_word(parser, "FORCE") {
            options.force(true)
        } else if parse_words(parser, &["DRY", "RUN"]) {
            options.dry_run(true)
        } else {
            return Ok(Task::Vacuum(options));
        };
    }
}

fn parse_retention(parser: &mut Parser) -> Result<Duration, Error> {
    let count = parser.next_token();
    let Token::Number(digits, _) = &count.token else {
        return Ok(parser.expected("a number of hours", count)?);
    };
    let units = [("HOURS", 3600.0), ("HOUR", 3600.0), ("DAYS", 86_400.0), ("DAY", 86_400.0)];
    let Some((_, seconds)) = units.into_iter().find(|(unit, _)| parse_word(parser, unit)) else {
        return Ok(parser.expected("HOURS or DAYS", parser.peek_token())?);
    };
    let span =
        digits.parse::<f64>().ok().and_then(|it| Duration::try_from_secs_f64(it * seconds).ok());
    span.ok_or_else(|| Error::invalid(format!("cannot retain {digits}; give a smaller number")))
}

fn parse_restore(parser: &mut Parser) -> Result<Task, Error> {
    parse_word(parser, "TO");
    let clause = if parse_word(parser, "TIMESTAMP") { BY_TIME } else { BY_VERSION };
    expect_words(parser, &["VERSION", "AS", "OF"][usize::from(clause == BY_TIME)..])?;
    Ok(Task::Restore {
        clause,
        value: parser.parse_expr()?,
        is_forced: parse_word(parser, "FORCE"),
    })
}

fn listing(table: &Table, files: &[(Path, u64)]) -> Result<RecordBatch, Error> {
    let paths = files.iter().map(|(path, _)| table.snapshot().location().describe(path));
    let sizes = files.iter().map(|(_, bytes)| bytes.cast_signed());
    Ok(RecordBatch::try_from_iter([
        ("path", Arc::new(StringArray::from_iter_values(paths)) as ArrayRef),
        ("sizeInBytes", Arc::new(Int64Array::from_iter_values(sizes))),
    ])?)
}

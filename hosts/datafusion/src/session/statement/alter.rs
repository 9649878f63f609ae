//! ```sql
//! ALTER TABLE name ADD COLUMN[S] {column type | (column type, ...)}
//! ALTER TABLE name RENAME COLUMN column TO name
//! ALTER TABLE name DROP COLUMN[S] [IF EXISTS] {column, ... | (column, ...)}
//! ALTER TABLE name ALTER [COLUMN] column {TYPE type | SET NOT NULL | DROP NOT NULL}
//! ALTER TABLE name ADD CONSTRAINT name CHECK (condition)
//! ALTER TABLE name DROP CONSTRAINT [IF EXISTS] name
//! ALTER TABLE name CLUSTER BY {(column, ...) | NONE}
//! ALTER TABLE name SET TBLPROPERTIES (key = value, ...)
//! ALTER TABLE name UNSET TBLPROPERTIES [IF EXISTS] (key, ...)
//! ```

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::Alter;
use photic::txlog::same_name;

use super::columns::{parse_check, parse_type};
use super::properties::{parse_key, parse_property};
use super::{Parsed, expect_words, parse_list, parse_path, parse_word, parse_words};
use crate::session::execution::Execution;
use crate::session::tables::DeltaTable;
use crate::{Error, Rows};

pub(in crate::session) struct AlterTable {
    target: DeltaTable,
    change: Alter,
    /// Columns to drop if they are there when the statement runs.
    if_present: Vec<Vec<String>>,
}

impl AlterTable {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        if !parse_words(parser, &["ALTER", "TABLE"]) {
            return Ok(None);
        }
        let target = DeltaTable::named(&parser.parse_object_name(false)?, state)?;
        // Only Spark's dialect has `MAP<K, V>`, so the rest goes to a parser of its own.
        let is_end = |parser: &Parser| {
            matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
        };
        let rest = std::iter::from_fn(|| (!is_end(parser)).then(|| parser.next_token())).collect();
        let parser = &mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(rest);
        let mut alter = Self { target, change: Alter::new(), if_present: Vec::new() };
        alter.change = alter.parse_change(parser)?;
        if !is_end(parser) {
            return Ok(parser.expected("end of statement", parser.peek_token())?);
        }
        Ok(Some(alter))
    }

    fn parse_change(&mut self, parser: &mut Parser) -> Result<Alter, Error> {
        let alter = Alter::new();
        let parse_columns =
            |parser: &mut Parser| parse_word(parser, "COLUMN") || parse_word(parser, "COLUMNS");
        Ok(if parse_words(parser, &["ADD", "CONSTRAINT"]) {
            alter.add_constraint(parser.parse_identifier()?.value, parse_check(parser)?)
        } else if parse_word(parser, "ADD") {
            parse_columns(parser);
            let columns = parse_some(parser, parse_new_column)?;
            columns
                .into_iter()
                .fold(alter, |alter, (parent, column)| alter.add_field(parent, column))
        } else if parse_words(parser, &["RENAME", "COLUMN"]) {
            let column = parse_path(parser)?;
            expect_words(parser, &["TO"])?;
            alter.rename_column(column, parser.parse_identifier()?.value)
        } else if parse_words(parser, &["DROP", "CONSTRAINT", "IF", "EXISTS"]) {
            alter.drop_constraint_if_exists(parser.parse_identifier()?.value)
        } else if parse_words(parser, &["DROP", "CONSTRAINT"]) {
            alter.drop_constraint(parser.parse_identifier()?.value)
        } else if parse_word(parser, "DROP") {
            parse_columns(parser);
            if parse_words(parser, &["IF", "EXISTS"]) {
                self.if_present = parse_some(parser, parse_path)?;
                return Ok(alter);
            }
            parse_some(parser, parse_path)?.into_iter().fold(alter, Alter::drop_column)
        } else if parse_word(parser, "ALTER") || parse_word(parser, "CHANGE") {
            parse_columns(parser);
            parse_column_change(parser)?
        } else if parse_words(parser, &["CLUSTER", "BY"]) {
            let is_none = parse_word(parser, "NONE");
            alter.cluster_by(if is_none { Vec::new() } else { parse_list(parser, parse_path)? })
        } else if parse_words(parser, &["SET", "TBLPROPERTIES"]) {
            let properties = parse_list(parser, parse_property)?.into_iter();
            properties.fold(alter, |alter, (key, value)| alter.set_property(key, value))
        } else if parse_words(parser, &["UNSET", "TBLPROPERTIES"]) {
            parse_words(parser, &["IF", "EXISTS"]);
            parse_list(parser, parse_key)?.into_iter().fold(alter, Alter::unset_property)
        } else {
            let changes =
                "ADD, RENAME COLUMN, DROP, ALTER COLUMN, CLUSTER BY, or SET TBLPROPERTIES";
            return Ok(parser.expected(changes, parser.peek_token())?);
        })
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let mut table = execution.target(&self.target).await?;
        let columns = DataType::Struct(table.schema().fields().clone());
        let present = self.if_present.into_iter().filter(|path| has_path(&columns, path));
        let change = present.fold(self.change, Alter::drop_column);
        let written = table.alter(&change, &execution.session().write_options().pinned()).await?;
        self.target.move_to(table);
        Ok(execution.no_rows().wrote(written))
    }
}

fn parse_column_change(parser: &mut Parser) -> Result<Alter, Error> {
    let column = parse_path(parser)?;
    if parse_word(parser, "TYPE") || parse_words(parser, &["SET", "DATA", "TYPE"]) {
        let to = parse_type(parser, &column.join("."))?;
        return Ok(Alter::new().widen_column(column, to));
    }
    match ["SET", "DROP"].into_iter().find(|verb| parse_words(parser, &[verb, "NOT", "NULL"])) {
        Some(verb) => Ok(Alter::new().set_nullable(column, verb == "DROP")),
        None => Ok(parser.expected("TYPE, SET NOT NULL or DROP NOT NULL", parser.peek_token())?),
    }
}

/// The struct that the column joins, if any, and the column.
fn parse_new_column(parser: &mut Parser) -> Result<(Vec<String>, Field), Error> {
    let mut path = parse_path(parser)?;
    let data_type = parse_type(parser, &path.join("."))?;
    let name = path.pop().unwrap_or_default();
    Ok((path, Field::new(name, data_type, !parse_words(parser, &["NOT", "NULL"]))))
}

/// Reads `item, ...`, in brackets or not.
fn parse_some<T>(
    parser: &mut Parser,
    item: impl Fn(&mut Parser) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    if *parser.peek_token_ref() == Token::LParen {
        return parse_list(parser, item);
    }
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    Ok(items)
}

/// Within an array or a map, that is for the table to say.
fn has_path(data_type: &DataType, path: &[String]) -> bool {
    match (data_type, path) {
        (_, []) => true,
        (DataType::Struct(fields), [name, rest @ ..]) => {
            fields.iter().any(|it| same_name(it.name(), name) && has_path(it.data_type(), rest))
        }
        _ => data_type.is_nested(),
    }
}

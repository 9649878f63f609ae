//! ```sql
//! ALTER TABLE name ADD COLUMN[S] [IF NOT EXISTS] {column type [COMMENT 'text'], ... | (...)}
//! ALTER TABLE name RENAME COLUMN column TO name
//! ALTER TABLE name DROP COLUMN[S] [IF EXISTS] {column, ... | (column, ...)}
//! ALTER TABLE name ALTER [COLUMN] column {TYPE type | SET NOT NULL | DROP NOT NULL}
//! ALTER TABLE name ADD CONSTRAINT name CHECK (condition)
//! ALTER TABLE name DROP CONSTRAINT [IF EXISTS] name
//! ALTER TABLE name CLUSTER BY {(column, ...) | NONE}
//! ALTER TABLE name SET TBLPROPERTIES (key = value, ...)
//! ALTER TABLE name UNSET TBLPROPERTIES [IF EXISTS] (key, ...)
//! ```
//!
//! Several changes may be joined by commas.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic::Alter;
use photic::txlog::{Length, same_name};

use super::columns::{parse_check, parse_comment};
use super::properties::{parse_key, parse_property};
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::types::parse_type;
use crate::sql::syntax::words::{
    Parsed, expect_words, is_word, parse_list, parse_path, parse_word, parse_words,
};
use crate::sql::tables::DeltaTable;

pub(crate) struct AlterTable {
    target: DeltaTable,
    /// The words after its name. They are parsed once the table's columns are known.
    changes: Vec<TokenWithSpan>,
}

/// The words that start a change, so that a list of columns ends before them.
const NEXT_CHANGE: [[&str; 2]; 8] = [
    ["ADD", "COLUMN"],
    ["ADD", "COLUMNS"],
    ["ADD", "CONSTRAINT"],
    ["DROP", "COLUMN"],
    ["DROP", "COLUMNS"],
    ["DROP", "CONSTRAINT"],
    ["ALTER", "COLUMN"],
    ["RENAME", "COLUMN"],
];

impl AlterTable {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        if !parse_words(parser, &["ALTER", "TABLE"]) {
            return Ok(None);
        }
        let target = DeltaTable::named(&parser.parse_object_name(false)?, state)?;
        let is_end = |parser: &Parser| {
            matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
        };
        let changes =
            std::iter::from_fn(|| (!is_end(parser)).then(|| parser.next_token())).collect();
        Ok(Some(Self { target, changes }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let mut table = execution.target(&self.target).await?;
        let changes =
            parse_changes(self.changes, &DataType::Struct(table.schema().fields().clone()))?;
        let written = table.alter(&changes, &execution.session().write_options().pinned()).await?;
        self.target.move_to(table);
        Ok(execution.no_rows().wrote(written))
    }
}

fn parse_changes(tokens: Vec<TokenWithSpan>, table: &DataType) -> Result<Alter, Error> {
    // Only Spark's dialect has `MAP<K, V>`.
    let parser = &mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(tokens);
    let mut alter = parse_change(parser, Alter::new(), table)?;
    while parser.consume_token(&Token::Comma) {
        alter = parse_change(parser, alter, table)?;
    }
    match parser.peek_token() {
        next if next == Token::EOF => Ok(alter),
        next if is_word(&next.token, "FIRST") || is_word(&next.token, "AFTER") => {
            Err(Error::invalid(format!("a new column always comes last; leave out {next}")))
        }
        next => Ok(parser.expected("end of statement", next)?),
    }
}

fn parse_change(parser: &mut Parser, alter: Alter, table: &DataType) -> Result<Alter, Error> {
    let parse_columns =
        |parser: &mut Parser| parse_word(parser, "COLUMN") || parse_word(parser, "COLUMNS");
    Ok(if parse_words(parser, &["ADD", "CONSTRAINT"]) {
        alter.add_constraint(parser.parse_identifier()?.value, parse_check(parser)?)
    } else if parse_word(parser, "ADD") {
        parse_columns(parser);
        let if_absent = parse_words(parser, &["IF", "NOT", "EXISTS"]);
        let mut columns = parse_some(parser, parse_new_column)?;
        columns.retain(|(parent, column)| {
            !if_absent
                || has_path(table, &[parent, &[column.name().clone()][..]].concat()) != Some(true)
        });
        columns.into_iter().fold(alter, |alter, (parent, column)| alter.add_field(parent, column))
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
        let if_present = parse_words(parser, &["IF", "EXISTS"]);
        let mut columns = parse_some(parser, parse_path)?;
        columns.retain(|path| !if_present || has_path(table, path) != Some(false));
        columns.into_iter().fold(alter, Alter::drop_column)
    } else if parse_word(parser, "ALTER") || parse_word(parser, "CHANGE") {
        parse_columns(parser);
        parse_column_change(parser, alter)?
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
        let changes = "ADD, RENAME COLUMN, DROP, ALTER COLUMN, CLUSTER BY, or SET TBLPROPERTIES";
        return Ok(parser.expected(changes, parser.peek_token())?);
    })
}

fn parse_column_change(parser: &mut Parser, alter: Alter) -> Result<Alter, Error> {
    let column = parse_path(parser)?;
    if parse_word(parser, "TYPE") || parse_words(parser, &["SET", "DATA", "TYPE"]) {
        let to = parse_type(parser, &column.join("."))?;
        return match &Length::all_in(&to)[..] {
            [] => Ok(alter.widen_column(column, to.data_type().clone())),
            [(path, Length::Varchar(most))] if path.is_empty() => {
                Ok(alter.lengthen_column(column, *most))
            }
            _ => {
                let cause = format!("a string in `{}` cannot take that length", to.name());
                Err(Error::invalid(format!("{cause}; name the string, and make it a VARCHAR")))
            }
        };
    }
    match ["SET", "DROP"].into_iter().find(|verb| parse_words(parser, &[verb, "NOT", "NULL"])) {
        Some(verb) => Ok(alter.set_nullable(column, verb == "DROP")),
        None => Ok(parser.expected("TYPE, SET NOT NULL or DROP NOT NULL", parser.peek_token())?),
    }
}

/// The struct that the column joins, if any, and the column.
fn parse_new_column(parser: &mut Parser) -> Result<(Vec<String>, Field), Error> {
    let mut path = parse_path(parser)?;
    let mut field = parse_type(parser, &path.join("."))?.with_name(path.pop().unwrap_or_default());
    field.set_nullable(!parse_words(parser, &["NOT", "NULL"]));
    parse_comment(parser, &mut field)?;
    Ok((path, field))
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
    let ends_list = |parser: &Parser| {
        let [_, verb, noun] = parser.peek_tokens();
        NEXT_CHANGE.iter().any(|words| is_word(&verb, words[0]) && is_word(&noun, words[1]))
    };
    while !ends_list(parser) && parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    Ok(items)
}

/// None within an array or a map, where that is for the table to say.
fn has_path(data_type: &DataType, path: &[String]) -> Option<bool> {
    match (data_type, path) {
        (_, []) => Some(true),
        (DataType::Struct(fields), [name, rest @ ..]) => {
            let field = fields.iter().find(|it| same_name(it.name(), name));
            field.map_or(Some(false), |field| has_path(field.data_type(), rest))
        }
        _ => (!data_type.is_nested()).then_some(false),
    }
}

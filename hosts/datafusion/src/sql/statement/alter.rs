//! ```sql
//! ALTER TABLE name ADD COLUMN[S] [IF NOT EXISTS] {column type [COMMENT 'text'] [position], ... | (...)}
//! ALTER TABLE name RENAME COLUMN column TO name
//! ALTER TABLE name DROP COLUMN[S] [IF EXISTS] {column, ... | (column, ...)}
//! ALTER TABLE name ALTER [COLUMN] column {TYPE type | {SET | DROP} NOT NULL | COMMENT 'text'
//!     | SET DEFAULT value | DROP DEFAULT | position}
//! ALTER TABLE name ADD {CONSTRAINT name CHECK (condition) | key}
//! ALTER TABLE name DROP CONSTRAINT [IF EXISTS] name
//! ALTER TABLE name CLUSTER BY {(column, ...) | NONE}
//! ALTER TABLE name SET TBLPROPERTIES (key = value, ...)
//! ALTER TABLE name UNSET TBLPROPERTIES [IF EXISTS] (key, ...)
//! ALTER TABLE name DROP FEATURE feature [TRUNCATE HISTORY]
//! COMMENT ON {TABLE name | COLUMN name.column} IS {'text' | NULL}
//! ```
//!
//! A position is `FIRST` or `AFTER column`. Several changes may be joined by commas.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic::txlog::{Length, same_name};
use photic::{Alter, Table};

use super::columns::{parse_check, parse_comment, parse_default};
use super::properties::{parse_key, parse_property};
use super::{bloom_filters, keys, refusals};
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::types::parse_type;
use crate::sql::syntax::words::{
    Parsed, expect_words, is_at_end, is_word, parse_any, parse_list, parse_path, parse_string,
    parse_word, parse_words,
};
use crate::sql::tables::DeltaTable;

pub(crate) struct AlterTable {
    target: DeltaTable,
    changes: Changes,
}

enum Changes {
    /// The words after its name. They are parsed once the table's columns are known.
    Written(Vec<TokenWithSpan>),
    Known(Alter),
    DropFeature {
        feature: String,
        truncates_history: bool,
    },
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
        if parse_words(parser, &["COMMENT", "ON"]) {
            return Self::parse_comment(parser, state).map(Some);
        }
        if let Some((name, alter)) = bloom_filters::parse(parser)? {
            return Ok(Some(Self {
                target: DeltaTable::named(&name, state)?,
                changes: Changes::Known(alter),
            }));
        }
        if !parse_words(parser, &["ALTER", "TABLE"]) {
            return Ok(None);
        }
        let target = DeltaTable::named(&parser.parse_object_name(false)?, state)?;
        // `DROP feature` alone drops a column of that name.
        if matches!(
            parser.peek_nth_token_ref(2).token,
            Token::Word(_) | Token::SingleQuotedString(_)
        ) && parse_words(parser, &["DROP", "FEATURE"])
        {
            let feature = parser.parse_identifier()?.value;
            let truncates_history = parse_words(parser, &["TRUNCATE", "HISTORY"]);
            return Ok(Some(Self {
                target,
                changes: Changes::DropFeature { feature, truncates_history },
            }));
        }
        let tokens = std::iter::from_fn(|| (!is_at_end(parser)).then(|| parser.next_token()));
        Ok(Some(Self { target, changes: Changes::Written(tokens.collect()) }))
    }

    fn parse_comment(parser: &mut Parser, state: &SessionState) -> Result<Self, Error> {
        let is_of_column = parse_word(parser, "COLUMN");
        if !is_of_column {
            expect_words(parser, &["TABLE"])?;
        }
        let mut name = parser.parse_object_name(false)?;
        let column = is_of_column
            .then(|| name.0.pop())
            .flatten()
            .and_then(|it| Some(it.as_ident()?.value.clone()));
        expect_words(parser, &["IS"])?;
        let text = (!parse_word(parser, "NULL")).then(|| parse_string(parser)).transpose()?;
        let changes = Changes::Known(match column {
            Some(column) => Alter::new().set_column_comment(column, text),
            None => Alter::new().set_comment(text),
        });
        Ok(Self { target: DeltaTable::named(&name, state)?, changes })
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let mut table = execution.target(&self.target).await?;
        let options = execution.session().write_options().pinned();
        let written = match self.changes {
            Changes::Written(tokens) => {
                table.alter(&parse_changes(tokens, &table)?, &options).await?
            }
            Changes::Known(changes) => table.alter(&changes, &options).await?,
            Changes::DropFeature { feature, truncates_history } => {
                table.drop_feature(&feature, truncates_history, &options).await?
            }
        };
        self.target.move_to(table);
        Ok(execution.no_rows().wrote(written))
    }
}

fn parse_changes(tokens: Vec<TokenWithSpan>, table: &Table) -> Result<Alter, Error> {
    // Only Spark's dialect has `MAP<K, V>`.
    let parser = &mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(tokens);
    let mut alter = parse_change(parser, Alter::new(), table)?;
    while parser.consume_token(&Token::Comma) {
        alter = parse_change(parser, alter, table)?;
    }
    match parser.peek_token() {
        next if next == Token::EOF => Ok(alter),
        next => Ok(parser.expected("end of statement", next)?),
    }
}

fn parse_change(parser: &mut Parser, alter: Alter, table: &Table) -> Result<Alter, Error> {
    let all = &DataType::Struct(table.schema().fields().clone());
    let parse_columns =
        |parser: &mut Parser| parse_word(parser, "COLUMN") || parse_word(parser, "COLUMNS");
    refusals::check(parser, &refusals::CHANGES)?;
    let adds = parse_word(parser, "ADD");
    Ok(if adds && let Some((key, text)) = keys::parse(parser, None)? {
        alter.set_property(key, text)
    } else if adds && parse_word(parser, "CONSTRAINT") {
        alter.add_constraint(parser.parse_identifier()?.value, parse_check(parser)?)
    } else if adds {
        parse_columns(parser);
        let if_absent = parse_words(parser, &["IF", "NOT", "EXISTS"]);
        let mut columns = parse_some(parser, NewColumn::parse)?;
        columns.retain(|column| !if_absent || has_path(all, &column.path) != Some(true));
        columns.into_iter().fold(alter, |alter, column| column.added_by(alter))
    } else if parse_words(parser, &["RENAME", "COLUMN"]) {
        let column = parse_path(parser)?;
        expect_words(parser, &["TO"])?;
        alter.rename_column(column, parser.parse_identifier()?.value)
    } else if parse_words(parser, &["DROP", "CONSTRAINT"]) {
        let (if_present, name) =
            (parse_words(parser, &["IF", "EXISTS"]), parser.parse_identifier()?.value);
        match keys::property(&name) {
            key if table.snapshot().metadata().configuration.contains_key(&key) => {
                alter.unset_property(key)
            }
            _ if if_present => alter.drop_constraint_if_exists(name),
            _ => alter.drop_constraint(name),
        }
    } else if parse_word(parser, "DROP") {
        parse_columns(parser);
        let if_present = parse_words(parser, &["IF", "EXISTS"]);
        let mut columns = parse_some(parser, parse_path)?;
        columns.retain(|path| !if_present || has_path(all, path) != Some(false));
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
    let is_nullable =
        ["SET", "DROP"].into_iter().find(|verb| parse_words(parser, &[verb, "NOT", "NULL"]));
    Ok(if let Some(verb) = is_nullable {
        alter.set_nullable(column, verb == "DROP")
    } else if parse_word(parser, "COMMENT") {
        alter.set_column_comment(column, Some(parse_string(parser)?))
    } else if parse_words(parser, &["SET", "DEFAULT"]) {
        alter.set_default(column.join("."), Some(parse_default(parser)?))
    } else if parse_words(parser, &["DROP", "DEFAULT"]) {
        alter.set_default(column.join("."), None)
    } else if let Some(Position { after }) = Position::parse(parser)? {
        alter.move_column(column, after)
    } else {
        let changes = "TYPE, COMMENT, FIRST, AFTER, or SET or DROP of NOT NULL or DEFAULT";
        return Ok(parser.expected(changes, parser.peek_token())?);
    })
}

/// Where a column goes, which is first unless it is `after` another.
struct Position {
    after: Option<String>,
}

impl Position {
    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let Some(word) = parse_any(parser, &["FIRST", "AFTER"]) else { return Ok(None) };
        let after = (word == "AFTER").then(|| parser.parse_identifier()).transpose()?;
        Ok(Some(Self { after: after.map(|it| it.value) }))
    }
}

struct NewColumn {
    path: Vec<String>,
    field: Field,
    position: Option<Position>,
}

impl NewColumn {
    fn parse(parser: &mut Parser) -> Result<Self, Error> {
        let path = parse_path(parser)?;
        let mut field = parse_type(parser, &path.join("."))?.with_name(&path[path.len() - 1]);
        field.set_nullable(!parse_words(parser, &["NOT", "NULL"]));
        if parse_word(parser, "DEFAULT") {
            let cause = format!("the old rows would not get the default of `{}`", field.name());
            return Err(Error::invalid(format!("{cause}; add the column, and then SET DEFAULT")));
        }
        parse_comment(parser, &mut field)?;
        Ok(Self { path, field, position: Position::parse(parser)? })
    }

    fn added_by(self, alter: Alter) -> Alter {
        let alter = alter.add_field(self.path[..self.path.len() - 1].to_vec(), self.field);
        self.position
            .into_iter()
            .fold(alter, |alter, it| alter.move_column(self.path.clone(), it.after))
    }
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

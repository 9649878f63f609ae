//! ```sql
//! TRUNCATE [TABLE] name
//! DELETE FROM name [[AS] alias] [WHERE condition]
//! UPDATE name [[AS] alias] SET column = value, ... [WHERE condition]
//! MERGE [WITH SCHEMA EVOLUTION] INTO name [[AS] alias] USING source [[AS] alias] ON condition
//!     WHEN MATCHED [AND condition] THEN {UPDATE SET {* | column = value, ...} | DELETE}
//!     WHEN NOT MATCHED [BY TARGET] [AND condition] THEN INSERT {* | [(column, ...)] VALUES (...)}
//!     WHEN NOT MATCHED BY SOURCE [AND condition] THEN {UPDATE SET column = value, ... | DELETE}
//! ```
//!
//! Each may follow a `WITH`. In DataFusion's SQL, a change to any other kind of table is its own statement.

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Ident, TableFactor, With};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::host::{Action, Clause, When};
use photic::txlog::same_name;

use crate::sql::dialect::SqlDialect;
use crate::sql::error::Error;
use crate::sql::syntax::words::{
    Parsed, expect_words, parse_list, parse_path, parse_with_before, parse_word, parse_words,
};
use crate::sql::tables::DeltaTable;

const VERBS: [&str; 4] = ["DELETE", "UPDATE", "MERGE", "TRUNCATE"];

/// Words that follow a table's name, and so are not its alias.
const NOT_ALIASES: [Keyword; 6] = [
    Keyword::WHERE,
    Keyword::SET,
    Keyword::USING,
    Keyword::FROM,
    Keyword::RETURNING,
    Keyword::LIMIT,
];

pub(crate) struct Dml {
    pub(crate) target: DeltaTable,
    pub(crate) alias: Ident,
    pub(crate) with: Option<With>,
    /// None unless it is a MERGE.
    pub(crate) source: Option<TableFactor>,
    /// The `ON` or the `WHERE`.
    pub(crate) condition: Option<Expr>,
    pub(crate) clauses: Vec<Clause<Expr>>,
    pub(crate) evolves_schema: bool,
}

impl Dml {
    pub(crate) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Box<Self>> {
        let with = parse_with_before(parser, &VERBS)?;
        let Some(verb) = VERBS.into_iter().find(|it| parse_word(parser, it)) else {
            return Ok(None);
        };
        let evolves_schema =
            verb == "MERGE" && parse_words(parser, &["WITH", "SCHEMA", "EVOLUTION"]);
        let _ = parser.parse_one_of_keywords(&[Keyword::FROM, Keyword::INTO, Keyword::TABLE]);
        let name = parser.parse_object_name(false)?;
        let target = match DeltaTable::find(&name, state) {
            Some(target) => target,
            // DataFusion would give the expressions its own meanings.
            None if verb == "MERGE"
                || SqlDialect::of(state.config_options()) == SqlDialect::Spark =>
            {
                DeltaTable::named(&name, state)?
            }
            None => return Ok(None),
        };
        let has_clauses = verb != "TRUNCATE";
        let alias = if has_clauses { parser.parse_optional_alias(&NOT_ALIASES)? } else { None };
        let alias = alias.unwrap_or_else(|| Ident::with_quote('"', target.name()));
        let (source, condition, clauses) = Default::default();
        let mut dml = Self { target, alias, with, source, condition, clauses, evolves_schema };
        if verb == "MERGE" {
            dml.parse_merge(parser)?;
            return Ok(Some(dml.into()));
        }
        let mut clause = Clause::new(When::Matched, None, Action::Delete);
        if verb == "UPDATE" {
            parser.expect_keyword_is(Keyword::SET)?;
            (clause.action, clause.assignments) = (Action::Update, dml.parse_assignments(parser)?);
        }
        if parser.parse_one_of_keywords(&[Keyword::FROM, Keyword::USING]).is_some() {
            return Err(Error::invalid(format!(
                "{verb} joins no other table; use a subquery, or MERGE"
            )));
        }
        let has_condition = has_clauses && parser.parse_keyword(Keyword::WHERE);
        dml.condition = has_condition.then(|| parser.parse_expr()).transpose()?;
        dml.clauses.push(clause);
        Ok(Some(dml.into()))
    }

    fn parse_merge(&mut self, parser: &mut Parser) -> Result<(), Error> {
        parser.expect_keyword_is(Keyword::USING)?;
        self.source = Some(parser.parse_table_factor()?);
        parser.expect_keyword_is(Keyword::ON)?;
        self.condition = Some(parser.parse_expr()?);
        while parser.parse_keyword(Keyword::WHEN) {
            let when = if parse_word(parser, "MATCHED") {
                When::Matched
            } else if parse_words(parser, &["NOT", "MATCHED", "BY", "SOURCE"]) {
                When::NotMatchedBySource
            } else {
                expect_words(parser, &["NOT", "MATCHED"])?;
                parse_words(parser, &["BY", "TARGET"]);
                When::NotMatched
            };
            let condition =
                parser.parse_keyword(Keyword::AND).then(|| parser.parse_expr()).transpose()?;
            parser.expect_keyword_is(Keyword::THEN)?;
            let (action, assignments) = self.parse_action(parser, when)?;
            let is_star =
                matches!(action, Action::Insert | Action::Update) && assignments.is_empty();
            self.clauses.push(Clause { when, condition, action, assignments, is_star });
        }
        Ok(())
    }

    fn parse_action(
        &self,
        parser: &mut Parser,
        when: When,
    ) -> Result<(Action, Assignments), Error> {
        if parse_words(parser, &["DO", "NOTHING"]) {
            return Ok((Action::Keep, Vec::new()));
        }
        if when == When::NotMatched {
            parser.expect_keyword_is(Keyword::INSERT)?;
            let is_star = parser.consume_token(&Token::Mul);
            return Ok((
                Action::Insert,
                if is_star { Vec::new() } else { self.parse_insert(parser)? },
            ));
        }
        if parser.expect_one_of_keywords(&[Keyword::UPDATE, Keyword::DELETE])? == Keyword::DELETE {
            return Ok((Action::Delete, Vec::new()));
        }
        parser.expect_keyword_is(Keyword::SET)?;
        let is_star = when == When::Matched && parser.consume_token(&Token::Mul);
        Ok((Action::Update, if is_star { Vec::new() } else { self.parse_assignments(parser)? }))
    }

    fn parse_insert(&self, parser: &mut Parser) -> Result<Assignments, Error> {
        let columns = match parser.peek_token_ref().token {
            Token::LParen => parse_list(parser, |parser| self.parse_column(parser))?,
            _ => self.target.columns().iter().map(|column| vec![column.name().clone()]).collect(),
        };
        parser.expect_keyword_is(Keyword::VALUES)?;
        let values = parse_list(parser, |parser| Ok(parser.parse_expr()?))?;
        if values.len() != columns.len() {
            let cause = format!("INSERT has {} values for {} columns", values.len(), columns.len());
            return Err(Error::invalid(format!("{cause}; give one for each")));
        }
        Ok(columns.into_iter().zip(values).collect())
    }

    fn parse_assignments(&self, parser: &mut Parser) -> Result<Assignments, Error> {
        let mut assignments = Vec::new();
        while assignments.is_empty() || parser.consume_token(&Token::Comma) {
            let column = self.parse_column(parser)?;
            parser.expect_token(&Token::Eq)?;
            assignments.push((column, parser.parse_expr()?));
        }
        Ok(assignments)
    }

    /// Reads a column's path, which may start with the table's alias.
    fn parse_column(&self, parser: &mut Parser) -> Result<Vec<String>, Error> {
        let mut path = parse_path(parser)?;
        if path.len() > 1 && same_name(&path[0], &self.alias.value) {
            path.remove(0);
        }
        Ok(path)
    }
}

type Assignments = Vec<(Vec<String>, Expr)>;

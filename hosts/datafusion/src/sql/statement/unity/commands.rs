//! ```sql
//! GRANT  privilege, ... ON [CATALOG | SCHEMA | TABLE] name TO principal
//! REVOKE privilege, ... ON [CATALOG | SCHEMA | TABLE] name FROM principal
//! SHOW GRANTS [principal] ON [CATALOG | SCHEMA | TABLE] name
//! SHOW CATALOGS
//! SHOW SCHEMAS IN catalog
//! SHOW TABLES IN catalog.schema
//! DROP TABLE [IF EXISTS] catalog.schema.table
//! ```

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::ErrorKind;
use photic_integrations::unity::Catalog;

use crate::sql::catalog::is_remote;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::session::Session;
use crate::sql::syntax::words::{expect_words, is_word, parse_path, parse_word, parse_words};

/// What a name of one, two and three parts is.
const KINDS: [&str; 3] = ["CATALOG", "SCHEMA", "TABLE"];

pub(super) enum CatalogStatement {
    Change { is_grant: bool, privileges: Vec<String>, name: String, principal: String },
    ShowGrants { name: String, principal: Option<String> },
    Show { column: &'static str, parent: Option<String> },
    Drop { name: String, if_exists: bool },
}

impl CatalogStatement {
    pub(super) fn parse(parser: &mut Parser, session: &Session) -> Result<Option<Self>, Error> {
        if let Some(verb) = ["GRANT", "REVOKE"].into_iter().find(|verb| parse_word(parser, verb)) {
            let is_grant = verb == "GRANT";
            let (privileges, name) = (parse_privileges(parser)?, parse_object(parser)?);
            expect_words(parser, &[if is_grant { "TO" } else { "FROM" }])?;
            let principal = parser.parse_identifier()?.value;
            return Ok(Some(Self::Change { is_grant, privileges, name, principal }));
        }
        if parse_words(parser, &["SHOW", "GRANTS"]) {
            let has_principal = !is_word(&parser.peek_token_ref().token, "ON");
            let principal = has_principal.then(|| parser.parse_identifier()).transpose()?;
            let (name, principal) = (parse_object(parser)?, principal.map(|it| it.value));
            return Ok(Some(Self::ShowGrants { name, principal }));
        }
        if parse_words(parser, &["SHOW", "CATALOGS"]) {
            return Ok(Some(Self::Show { column: "catalog", parent: None }));
        }
        for (word, column, parts) in [("SCHEMAS", "schema", 1), ("TABLES", "table", 2)] {
            if ["IN", "FROM"].iter().any(|of| parse_words(parser, &["SHOW", word, of])) {
                let parent = Some(checked(parse_path(parser)?, Some(parts))?);
                return Ok(Some(Self::Show { column, parent }));
            }
        }
        if !parse_words(parser, &["DROP", "TABLE"]) {
            return Ok(None);
        }
        let (if_exists, path) = (parse_words(parser, &["IF", "EXISTS"]), parse_path(parser)?);
        let is_ours = path.len() == 3 && is_remote(&path[0].to_lowercase(), session);
        is_ours.then(|| Ok(Self::Drop { name: checked(path, None)?, if_exists })).transpose()
    }

    pub(super) async fn run(
        self,
        catalog: &Catalog,
        execution: &Execution<'_>,
    ) -> Result<Rows, Error> {
        let texts = |all: Vec<String>| Arc::new(StringArray::from(all)) as ArrayRef;
        match self {
            Self::Change { is_grant, privileges, name, principal } => {
                let privileges: Vec<_> = privileges.iter().map(String::as_str).collect();
                match is_grant {
                    true => catalog.grant(&privileges, &name, &principal).await?,
                    false => catalog.revoke(&privileges, &name, &principal).await?,
                }
            }
            Self::ShowGrants { name, principal } => {
                let mut grants = catalog.grants(&name).await?;
                grants.retain(|grant| principal.as_ref().is_none_or(|it| *it == grant.principal));
                let (who, what) = grants.into_iter().map(|it| (it.principal, it.privilege)).unzip();
                let columns = [("principal", texts(who)), ("privilege", texts(what))];
                return Ok(execution.rows(RecordBatch::try_from_iter(columns)?));
            }
            Self::Show { column, parent } => {
                let names = texts(catalog.list(parent.as_deref()).await?);
                return Ok(execution.rows(RecordBatch::try_from_iter([(column, names)])?));
            }
            Self::Drop { name, if_exists } => match catalog.unregister(&name).await {
                Err(error) if if_exists && error.kind() == ErrorKind::NotFound => {}
                outcome => outcome?,
            },
        }
        Ok(execution.no_rows())
    }
}

/// Which there are is the server's to say. `USE_SCHEMA` is `USE SCHEMA`.
fn parse_privileges(parser: &mut Parser) -> Result<Vec<String>, Error> {
    let mut privileges = Vec::new();
    while privileges.is_empty() || parser.consume_token(&Token::Comma) {
        let mut words = Vec::new();
        while let token @ Token::Word(word) = &parser.peek_token_ref().token
            && !is_word(token, "ON")
        {
            words.push(word.value.to_uppercase().replace('_', " "));
            parser.advance_token();
        }
        if words.is_empty() {
            return Ok(parser.expected("a privilege, such as SELECT", parser.peek_token())?);
        }
        privileges.push(words.join(" "));
    }
    Ok(privileges)
}

fn parse_object(parser: &mut Parser) -> Result<String, Error> {
    expect_words(parser, &["ON"])?;
    let has_kind = matches!(parser.peek_nth_token_ref(1).token, Token::Word(_));
    let kind = KINDS.iter().position(|kind| has_kind && parse_word(parser, kind));
    checked(parse_path(parser)?, kind.map(|at| at + 1))
}

/// The name, which must have so many `parts` if they are given.
fn checked(path: Vec<String>, parts: Option<usize>) -> Result<String, Error> {
    let (name, parts) = (path.join("."), parts.unwrap_or(path.len()));
    if name.split('.').count() == parts {
        return Ok(name);
    }
    let form = KINDS[..parts.min(KINDS.len())].join(".").to_lowercase();
    Err(Error::invalid(format!("`{name}` has the wrong number of parts; write {form}")))
}

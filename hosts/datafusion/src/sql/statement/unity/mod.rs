//! What a statement needs of Unity Catalog before it is parsed.

mod commands;

use std::collections::BTreeSet;

use datafusion::sql::sqlparser::ast::ObjectName;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_integrations::unity::Access;

use self::commands::CatalogStatement;
use crate::sql::catalog::remote;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::parser::parse_all;
use crate::sql::syntax::words::{attempt, is_word, parse_with, parse_word, parse_words};

const CHANGES: [&str; 12] = [
    "INSERT",
    "DELETE",
    "UPDATE",
    "MERGE",
    "TRUNCATE",
    "ALTER",
    "OPTIMIZE",
    "REORG",
    "FSCK",
    "VACUUM",
    "RESTORE",
    "CHECKPOINT",
];

/// What may come between a statement's verb and the name of its table.
const FILLERS: [&str; 10] = [
    "WITH",
    "SCHEMA",
    "EVOLUTION",
    "OVERWRITE",
    "INTO",
    "FROM",
    "REPAIR",
    "TABLE",
    "HISTORY",
    "DETAIL",
];

/// Runs `sql` if it is the catalog's own. If not, opens the table that it is about, whose columns
/// its parser needs.
pub(crate) async fn prepare(
    sql: &str,
    execution: &mut Execution<'_>,
) -> Result<Option<Rows>, Error> {
    let session = execution.session();
    if session.catalog.is_none() && !needs_catalog(sql) {
        return Ok(None);
    }
    let (own, target, names) = parse_all(sql, execution.state(), |host| {
        let parser = &mut host.parser;
        let names = long_names(parser);
        let own = attempt(parser, |parser| CatalogStatement::parse(parser, session))?;
        let target = own.is_none().then(|| parse_target(parser));
        while own.is_none() && parser.next_token() != Token::EOF {}
        Ok((own, target.flatten(), names))
    })?;
    if let Some(own) = own {
        let catalog = session.catalog.as_ref().ok_or_else(|| {
            Error::invalid("this statement is for a catalog, and there is none; give its URL")
        })?;
        return own.run(catalog, execution).await.map(Some);
    }
    for name in &names {
        execution.note_spelling(name).await?;
    }
    let Some((name, purpose)) = target else { return Ok(None) };
    let Some((catalog, full_name)) = remote(&name, session) else { return Ok(None) };
    let access = match purpose {
        Purpose::Read => Access::Read,
        Purpose::Change => Access::Write,
        Purpose::Create | Purpose::Replace if !catalog.has_table(&full_name).await? => {
            return Ok(None);
        }
        Purpose::Create => Access::Read,
        Purpose::Replace => Access::Write,
    };
    let table = session.opener().open(catalog.locate(&full_name, access).await?).await?;
    execution.add_remote(&name, table).map(|()| None)
}

fn needs_catalog(sql: &str) -> bool {
    let words: Vec<_> = sql.split_whitespace().take(2).map(str::to_uppercase).collect();
    matches!(
        words.iter().map(String::as_str).collect::<Vec<_>>()[..],
        ["GRANT" | "REVOKE", _] | ["SHOW", "GRANTS" | "CATALOGS"]
    )
}

/// Whatever is spelt like `a.b.c`, and the names that `table_changes` is given as strings.
fn long_names(parser: &Parser) -> BTreeSet<String> {
    let tokens = (0..).map(|at| &parser.token_at(at).token).take_while(|it| **it != Token::EOF);
    let tokens: Vec<_> = tokens.filter(|it| !matches!(it, Token::Whitespace(_))).collect();
    let name_at = |at| match tokens[at..] {
        [Token::Word(a), Token::Period, Token::Word(b), Token::Period, Token::Word(c), ..] => {
            Some(format!("{}.{}.{}", a.value, b.value, c.value))
        }
        [call, Token::LParen, Token::SingleQuotedString(name), ..]
            if is_word(call, "TABLE_CHANGES") =>
        {
            Some(name.clone())
        }
        _ => None,
    };
    (0..tokens.len()).filter_map(name_at).collect()
}

enum Purpose {
    Read,
    Change,
    Create,
    Replace,
}

fn parse_target(parser: &mut Parser) -> Option<(ObjectName, Purpose)> {
    if is_word(&parser.peek_token_ref().token, "WITH") {
        parse_with(parser).ok()?;
    }
    let purpose = if CHANGES.iter().any(|verb| parse_word(parser, verb))
        || parse_words(parser, &["COMMENT", "ON", "TABLE"])
        || ["CREATE", "DROP"]
            .iter()
            .any(|verb| parse_words(parser, &[verb, "BLOOMFILTER", "INDEX", "ON"]))
    {
        Purpose::Change
    } else if parse_word(parser, "DESCRIBE") || parse_word(parser, "DESC") {
        Purpose::Read
    } else if parse_words(parser, &["CREATE", "OR", "REPLACE", "TABLE"])
        || parse_words(parser, &["REPLACE", "TABLE"])
    {
        Purpose::Replace
    } else {
        parse_words(parser, &["CREATE", "TABLE"]).then_some(Purpose::Create)?
    };
    parse_words(parser, &["IF", "NOT", "EXISTS"]);
    while *parser.peek_nth_token_ref(1) != Token::Period
        && FILLERS.iter().any(|word| parse_word(parser, word))
    {}
    Some((parser.parse_object_name(false).ok()?, purpose))
}

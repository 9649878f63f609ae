//! Opens the tables that a session has only a name for.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Ident, ObjectName};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::state::Execution;
use crate::sql::error::Error;
use crate::sql::syntax::mentions::reference;
use crate::sql::syntax::parser::parse_all;
use crate::sql::syntax::paths::{Content, PathName};
use crate::sql::syntax::words::is_word;
use crate::sql::tables::{DeltaTable, Refresh};
use crate::sql::unopened::Unopened;

impl Execution<'_> {
    /// Opens the table of this name, for this statement and later ones, unless it is open.
    pub(super) async fn open_named(&mut self, name: &ObjectName) -> Result<(), Error> {
        let (session, Some(unopened)) = (self.session, Unopened::find(name, &self.state)) else {
            return Ok(());
        };
        let name = reference(name)?;
        let (table, outcome) = match unopened {
            Unopened::Text(files) => {
                let table = session.file_reader().read(*files).await?;
                self.notes.extend_from_slice(table.notes());
                (session.engine.of_plan(table.query()?), Ok(()))
            }
            Unopened::Kept(entry, _) => match session.open_entry(&entry).await {
                Ok(table) => {
                    let table = DeltaTable::new(
                        name.table(),
                        table,
                        session.engine.clone(),
                        Refresh::EachStatement,
                    );
                    (Arc::new(table.kept_as(entry)) as _, Ok(()))
                }
                Err(error) => (
                    Arc::new(Unopened::Kept(entry, Some((error.kind(), error.to_string())))) as _,
                    Err(error),
                ),
            },
        };
        let tables = self.state.schema_for_ref(name.clone())?;
        tables.deregister_table(name.table())?;
        tables.register_table(name.table().into(), table)?;
        outcome
    }

    /// Opens each Delta table that `sql` may be about, since the parser of a change needs its columns.
    pub(crate) async fn open_targets(&mut self, sql: &str) -> Result<(), Error> {
        let may_have_path = sql.contains(['`', '"', '\'']) && sql.to_lowercase().contains("delta");
        if self.session.warehouse.is_none() && !may_have_path {
            return Ok(());
        }
        let names = parse_all(sql, &self.state, |host| {
            let tokens = std::iter::from_fn(|| {
                Some(host.parser.next_token().token).filter(|it| *it != Token::EOF)
            });
            Ok(dotted_names(&tokens.collect::<Vec<_>>()))
        })?;
        for name in names {
            match PathName::of(&name, &self.state) {
                Some(path) if path.content == Content::Delta => self.open_table_at(&path).await?,
                // The word may be a column's name. If it is the table's, its use gives the error.
                _ if matches!(Unopened::find(&name, &self.state), Some(Unopened::Kept(..))) => {
                    drop(self.open_named(&name).await)
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Each run such as `a` or `a.b`. A query's tables are opened later, as is none that is only dropped.
fn dotted_names(tokens: &[Token]) -> Vec<ObjectName> {
    let starts = |at: usize, word| tokens.get(at).is_some_and(|it| is_word(it, word));
    if tokens.is_empty() || starts(0, "SELECT") || starts(0, "DROP") && !starts(1, "BLOOMFILTER") {
        return Vec::new();
    }
    let mut names = Vec::<Vec<Ident>>::new();
    for (before, token) in tokens.iter().zip(&tokens[1..]) {
        let part = match (before, token) {
            (_, Token::Word(word)) => {
                Ident { quote_style: word.quote_style, ..Ident::new(&word.value) }
            }
            // As in `DELETE FROM "orders"`.
            (Token::Word(_) | Token::Period, Token::SingleQuotedString(name)) => {
                Ident::with_quote('"', name)
            }
            _ => continue,
        };
        match names.last_mut() {
            Some(name) if *before == Token::Period => name.push(part),
            _ => names.push(vec![part]),
        }
    }
    names.sort();
    names.dedup();
    names.into_iter().map(Into::into).collect()
}

//! The table that a statement is about, by its name or by `'location'`.

use datafusion::sql::sqlparser::ast::ObjectName;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::Table;

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::syntax::words::parse_string;
use crate::sql::tables::DeltaTable;

pub(crate) enum NameOrPath {
    Named(ObjectName),
    At(String),
}

impl NameOrPath {
    pub(super) fn parse(parser: &mut Parser) -> Result<Self, Error> {
        Ok(match parser.peek_token_ref().token {
            Token::SingleQuotedString(_) => Self::At(parse_string(parser)?),
            _ => Self::Named(parser.parse_object_name(false)?),
        })
    }

    /// What the statement's expressions may call it.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Named(name) => lower_parts(name).pop().unwrap_or_default(),
            Self::At(_) => "target".to_owned(),
        }
    }

    pub(super) async fn to_read(&self, execution: &mut Execution<'_>) -> Result<Table, Error> {
        let session = execution.session();
        match self {
            Self::At(location) => Ok(session.opener().open(session.locate(location)?).await?),
            Self::Named(name) => {
                execution.version_of(&DeltaTable::named(name, execution.state())?).await
            }
        }
    }

    /// Moves the name, if it is one, to the version that the statement has made.
    pub(super) fn move_to(&self, table: Table, execution: &Execution<'_>) {
        if let Self::Named(name) = self {
            DeltaTable::find(name, execution.state()).map(|named| named.move_to(table));
        }
    }

    pub(super) async fn to_change(&self, execution: &mut Execution<'_>) -> Result<Table, Error> {
        match self {
            Self::At(_) => self.to_read(execution).await,
            Self::Named(name) => {
                execution.target(&DeltaTable::named(name, execution.state())?).await
            }
        }
    }
}

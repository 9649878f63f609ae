//! The table that `CREATE TABLE` makes a clone of.
//!
//! ```sql
//! [SHALLOW | DEEP] CLONE name [{VERSION | TIMESTAMP} AS OF value]
//! ```

use datafusion::sql::sqlparser::ast::{Expr, ObjectName};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::{CloneDepth, Location, WriteMode, WriteOptions, Written};

use crate::sql::error::Error;
use crate::sql::execution::{Execution, time_travel};
use crate::sql::syntax::as_of;
use crate::sql::syntax::words::{Parsed, parse_word, parse_words};
use crate::sql::tables::DeltaTable;

pub(super) struct CloneSource {
    name: ObjectName,
    depth: CloneDepth,
    moment: Option<(&'static str, Expr)>,
}

impl CloneSource {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        let depth = if parse_words(parser, &["SHALLOW", "CLONE"]) {
            CloneDepth::Shallow
        } else if parse_words(parser, &["DEEP", "CLONE"]) || parse_word(parser, "CLONE") {
            CloneDepth::Deep
        } else {
            return Ok(None);
        };
        let name = parser.parse_object_name(false)?;
        let has_moment = *parser.peek_token_ref() == Token::LParen;
        let moment = has_moment.then(|| as_of::parse_argument(parser)).transpose()?;
        Ok(Some(Self { name, depth, moment }))
    }

    pub(super) async fn clone_to(
        self,
        location: Location,
        mode: WriteMode,
        options: &WriteOptions,
        execution: &mut Execution<'_>,
    ) -> Result<Written, Error> {
        execution.open_to_read(&self.name).await?;
        let mut source =
            execution.version_of(&DeltaTable::named(&self.name, execution.state())?).await?;
        if let Some((clause, value)) = self.moment {
            source = time_travel::as_of(&source, clause, value, execution).await?;
        }
        let written = source.clone_to(location, self.depth, mode, options).await?;
        if self.depth == CloneDepth::Shallow {
            let mut trusted = execution.session().clone_sources.lock();
            for folder in source.snapshot().log().data_folders() {
                if !trusted.iter().any(|known| known.url() == folder.url()) {
                    trusted.push(folder);
                }
            }
        }
        Ok(written)
    }
}

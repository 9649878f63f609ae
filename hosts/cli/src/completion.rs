//! What the prompt offers on Tab, and how it colours a line.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use console::Style;
use photic::arrow::array::AsArray;
use photic_datafusion::Session;
use rustyline::Context;
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use tokio::runtime::Handle;

use crate::commands::COMMANDS;

const KEYWORDS: &str = "ADD ALL ALTER ANALYZE AND ANTI AS ASC BETWEEN BY CASCADE CASE CAST CHECK CHECKPOINT CLUSTER \
    COLUMN COLUMNS COMMENT CONSTRAINT COPY CREATE CROSS CUBE DEFAULT DELETE DESC DESCRIBE DETAIL DISTINCT DROP ELSE END \
    EXCEPT EXISTS EXPLAIN FALSE FILEFORMAT FILTER FROM FULL FUNCTION GROUP HAVING HISTORY IF ILIKE IN INNER INSERT \
    INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LOCATION MATCHED MERGE NOT NULL NULLS OF OFFSET ON OPTIMIZE \
    OR ORDER OUTER OVER OVERWRITE PARTITION PARTITIONED PIVOT QUALIFY RENAME REPLACE RESTORE RIGHT ROLLUP SCHEMA \
    SCHEMAS SELECT SEMI SET SHOW SUMMARIZE TABLE TABLES TBLPROPERTIES TEMPORARY THEN TIMESTAMP TO TRUE TRUNCATE UNION \
    UPDATE USE USING VACUUM VALUES VERSION VIEW WHEN WHERE WITH ZORDER";

/// After these, only a table can come.
const BEFORE_TABLES: [&str; 6] = ["FROM", "JOIN", "INTO", "UPDATE", "TABLE", "OPTIMIZE"];

/// The prompt's view of a session.
pub(crate) struct Assistant<'a> {
    pub(crate) session: &'a Session,
    /// The lines of the statement before this one.
    pub(crate) typed: String,
}

impl Assistant<'_> {
    async fn candidates(&self, before: &str, line: &str) -> BTreeSet<String> {
        let text = format!("{} {line}", self.typed).to_lowercase();
        let mentioned: BTreeSet<_> = text.split(|it| !is_in_word(it)).collect();
        let tables = self.tables().await;
        let last = before.split_whitespace().next_back().unwrap_or_default().to_uppercase();
        if BEFORE_TABLES.contains(&last.as_str()) {
            return tables.into_values().collect();
        }
        let mut all = BTreeSet::new();
        for (_, name) in tables.iter().filter(|(name, _)| mentioned.contains(name.as_str())) {
            if let Ok(rows) = self.session.sql(&format!("select * from {name} limit 0")).await {
                all.extend(rows.schema().fields().iter().map(|it| quoted(it.name())));
            }
        }
        if !before.ends_with('.') {
            all.extend(tables.into_values().chain(KEYWORDS.split(' ').map(str::to_owned)));
        }
        all
    }

    /// Each name, and how SQL spells it.
    async fn tables(&self) -> BTreeMap<String, String> {
        let listed = async { self.session.sql("show tables").await?.collect_batches().await };
        let batches = listed.await.unwrap_or_default();
        let columns = batches
            .iter()
            .filter_map(|it| it.column_by_name("tableName").or(it.column_by_name("table_name")));
        let names = columns.filter_map(|it| it.as_string_opt::<i32>()).flatten().flatten();
        names.map(|name| (name.to_owned(), quoted(name))).collect()
    }
}

impl Completer for Assistant<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        if line.starts_with('.') && self.typed.is_empty() {
            let all = COMMANDS.iter().filter_map(|(usage, _)| usage.split(' ').next());
            return Ok((
                0,
                all.filter(|it| it.starts_with(&line[..end])).map(str::to_owned).collect(),
            ));
        }
        let before = line[..end].trim_end_matches(is_in_word);
        let start = &line[before.len()..end];
        let all = tokio::task::block_in_place(|| {
            Handle::current().block_on(self.candidates(before, line))
        });
        let fits = |word: &String| {
            word.trim_start_matches('`').to_lowercase().starts_with(&start.to_lowercase())
        };
        // A keyword is offered in the case that it was begun in.
        let is_lower = start.contains(char::is_lowercase);
        let cased =
            |word: String| if is_lower && is_keyword(&word) { word.to_lowercase() } else { word };
        Ok((
            before.len(),
            all.into_iter().filter(fits).map(cased).collect::<BTreeSet<_>>().into_iter().collect(),
        ))
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (mut rest, mut coloured) = (line, String::new());
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
            let closed = || rest[1..].find(first).map_or(rest.len(), |at| at + 2);
            let (len, style) = match first {
                '\'' | '"' => (closed(), Style::new().green()),
                '`' => (closed(), Style::new()),
                '-' if rest.starts_with("--") => (rest.len(), Style::new().dim()),
                '0'..='9' => (word, Style::new().yellow()),
                _ if is_keyword(&rest[..word].to_uppercase()) => (word, Style::new().blue().bold()),
                _ => (word.max(first.len_utf8()), Style::new()),
            };
            coloured += &style.for_stderr().apply_to(&rest[..len]).to_string();
            rest = &rest[len..];
        }
        coloured.into()
    }

    /// Any letter can make or unmake a keyword.
    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && console::colors_enabled_stderr()
    }
}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Validator for Assistant<'_> {}

impl rustyline::Helper for Assistant<'_> {}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|it| it == word)
}

fn quoted(name: &str) -> String {
    if name.chars().all(is_in_word) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

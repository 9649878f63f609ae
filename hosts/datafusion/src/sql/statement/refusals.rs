//! What Spark or Databricks has and Photic lacks, by the words that start it.

use datafusion::sql::sqlparser::parser::Parser;

use crate::sql::error::Error;
use crate::sql::syntax::words::is_word;

/// Some words, and what to do instead.
pub(super) type Lack = (&'static str, &'static str);

const LEAVE_OUT: &str = "leave it out";

pub(super) const STATEMENTS: [Lack; 17] = [
    ("ALTER DATABASE", LEAVE_OUT),
    ("ALTER SCHEMA", LEAVE_OUT),
    ("ALTER VIEW", "write CREATE OR REPLACE VIEW"),
    ("ANALYZE TABLE", "leave it out, since each write records statistics"),
    ("BEGIN", "run each statement by itself"),
    ("CACHE", "copy the rows to a table in memory, with CREATE TABLE"),
    ("CLEAR CACHE", LEAVE_OUT),
    ("CREATE CATALOG", "create a schema"),
    ("CREATE MATERIALIZED VIEW", "create a table, or run a stream"),
    ("DESCRIBE DATABASE", "SHOW TABLES IN it"),
    ("DESCRIBE SCHEMA", "SHOW TABLES IN it"),
    ("EXECUTE IMMEDIATE", "write the statement out, with IDENTIFIER for its names"),
    ("MSCK", "leave it out, since the log lists the partitions"),
    ("RESET", "SET the value"),
    ("SHOW CURRENT", "select current_schema()"),
    ("SHOW TABLE EXTENDED", "write DESCRIBE EXTENDED"),
    ("UNCACHE", LEAVE_OUT),
];

/// After the name in `CREATE TABLE`.
pub(super) const CLAUSES: [Lack; 3] = [
    ("CLUSTERED BY", "write CLUSTER BY"),
    ("CLUSTER BY AUTO", "name the columns"),
    ("OPTIONS", "write LOCATION and TBLPROPERTIES"),
];

/// After the name in `ALTER TABLE`.
pub(super) const CHANGES: [Lack; 8] = [
    ("ADD PARTITION", "insert its rows"),
    ("CLUSTER BY AUTO", "name the columns"),
    ("DROP PARTITION", "write DELETE"),
    ("DROP PRIMARY KEY", "write DROP CONSTRAINT with its name, which is pk if it was given none"),
    ("REPLACE COLUMNS", "add, drop and rename them one by one"),
    ("SET LOCATION", "write CREATE TABLE name LOCATION 'path'"),
    ("SET TAGS", "write SET TBLPROPERTIES"),
    ("UNSET TAGS", "write UNSET TBLPROPERTIES"),
];

/// Refuses the one of `lacks` that is next, if any is.
pub(super) fn check(parser: &Parser, lacks: &[Lack]) -> Result<(), Error> {
    let is_next = |words: &str| {
        words
            .split(' ')
            .enumerate()
            .all(|(at, word)| is_word(&parser.peek_nth_token_ref(at).token, word))
    };
    match lacks.iter().find(|(words, _)| is_next(words)) {
        Some((words, remedy)) => {
            Err(Error::unsupported(format!("{words} is not supported; {remedy}")))
        }
        None => Ok(()),
    }
}

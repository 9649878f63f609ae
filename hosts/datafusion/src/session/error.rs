//! Errors as a user should read them: the cause and a remedy, without the layers in between.

use std::fmt;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;

/// The most columns that an error suggests.
const MAX_SUGGESTIONS: usize = 20;

/// Why a statement failed. It displays as one line, "cause; remedy".
pub struct Error(DataFusionError);

impl Error {
    /// The error with all its context.
    pub fn into_inner(self) -> DataFusionError {
        self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(&self.0))
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self(error.into())
    }
}

impl From<photic::Error> for Error {
    fn from(error: photic::Error) -> Self {
        Self(DataFusionError::External(Box::new(error)))
    }
}

impl From<photic_operators::Error> for Error {
    fn from(error: photic_operators::Error) -> Self {
        Self(crate::exec::to_host(error))
    }
}

fn describe(error: &DataFusionError) -> String {
    use DataFusionError::*;
    let (cause, remedy) = match error {
        Context(_, inner) | Diagnostic(_, inner) => return describe(inner),
        Shared(inner) => return describe(inner),
        Collection(errors) if !errors.is_empty() => return describe(&errors[0]),
        External(cause) => return cause.to_string(),
        SchemaError(error, _) => return describe_name(error),
        SQL(error, _) => match &**error {
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => {
                (format!("syntax error: {cause}"), "check the SQL there")
            }
            _ => ("the statement is nested too deeply".into(), "split it up with views"),
        },
        Plan(cause) if cause.starts_with("table '") && cause.ends_with("not found") => {
            (cause.replace("datafusion.public.", ""), "SHOW TABLES lists those there are")
        }
        Plan(cause) => (cause.clone(), "check the statement's names and types"),
        NotImplemented(cause) => (format!("not supported: {cause}"), "write it another way"),
        ArrowError(error, _) => match &**error {
            self::ArrowError::DivideByZero => {
                return photic_operators::Error::DivisionByZero.to_string();
            }
            self::ArrowError::CastError(cause) => (cause.clone(), "TRY_CAST gives NULL instead"),
            other => (other.to_string(), "check the values"),
        },
        Execution(cause) => (cause.clone(), "check the values"),
        other => return one_line(&other.strip_backtrace()),
    };
    match one_line(&cause) {
        cause if cause.ends_with('?') => cause,
        cause => format!("{}; {remedy}", cause.trim_end_matches('.')),
    }
}

fn describe_name(error: &SchemaError) -> String {
    match error {
        SchemaError::FieldNotFound { field, valid_fields } if valid_fields.is_empty() => {
            format!("no column `{field}`; name a table in FROM, or put a string in single quotes")
        }
        SchemaError::FieldNotFound { field, valid_fields } => {
            let mut names: Vec<&str> = Vec::new();
            for column in valid_fields {
                if !names.contains(&column.name()) {
                    names.push(column.name());
                }
            }
            if names.len() > MAX_SUGGESTIONS {
                names.splice(MAX_SUGGESTIONS.., ["..."]);
            }
            format!("no column `{field}`; choose one of {}", names.join(", "))
        }
        SchemaError::AmbiguousReference { field } => {
            format!("column `{field}` is ambiguous; put its table's name before it")
        }
        duplicate => format!("{duplicate}; give one of them an alias"),
    }
}

/// The first two lines as one, without DataFusion's lists of signatures and pleas for bug reports.
fn one_line(message: &str) -> String {
    let is_noise =
        |line: &&str| line.starts_with("Candidate") || line.starts_with("This issue was");
    let lines = message.lines().map(str::trim).take_while(|line| !is_noise(line));
    lines.take(2).collect::<Vec<_>>().join(" ")
}

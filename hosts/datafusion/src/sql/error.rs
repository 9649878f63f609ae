//! Errors as a user should read them: the cause and a remedy, without the layers in between.

use std::error::Error as StdError;
use std::fmt;

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Span;
use photic::ErrorKind;
use photic::host::PRIVATE_PREFIX;
use photic_expr::sql_type;

use super::type_names;
use crate::embed::error::{Refusal, cannot_run, invalid, to_host};

/// The most columns that an error suggests.
const MAX_SUGGESTIONS: usize = 20;
/// The most columns that an error about a type points at.
const MAX_SUSPECTS: usize = 5;
/// How the context of an error starts if it is a place in the statement.
const PLACE: &str = "at line ";

/// Why a statement failed. It displays as one line, "cause; remedy".
pub struct Error {
    cause: DataFusionError,
    /// The columns that the statement names.
    columns: Fields,
    /// Which of a script's statements it is.
    statement: Option<Box<str>>,
    remedy: Option<Box<str>>,
}

impl Error {
    /// The error with all its context.
    pub fn into_inner(self) -> DataFusionError {
        self.cause
    }

    /// What a caller can do about this error, such as to rerun a statement that lost a conflict.
    pub fn kind(&self) -> ErrorKind {
        use DataFusionError::*;
        use photic_operators::Error::{InvalidPlan, NoSuchColumn, OutOfMemory, Spill, Unsupported};
        let mut causes = std::iter::successors(StdError::source(self), |&cause| cause.source());
        let kind = causes.find_map(|cause| match cause.downcast_ref() {
            Some(OutOfMemory { .. } | Spill { .. }) => Some(ErrorKind::OutOfResources),
            Some(InvalidPlan(_) | NoSuchColumn { .. }) => Some(ErrorKind::InvalidInput),
            Some(Unsupported(_)) => Some(ErrorKind::Unsupported),
            _ if let Some(ours) = cause.downcast_ref::<photic::Error>() => Some(ours.kind()),
            _ => cause.downcast_ref::<Refusal>().map(|refusal| refusal.0),
        });
        kind.unwrap_or_else(|| match self.cause.find_root() {
            SQL(..) | Plan(_) | SchemaError(..) => ErrorKind::InvalidInput,
            NotImplemented(_) => ErrorKind::Unsupported,
            ResourcesExhausted(_) => ErrorKind::OutOfResources,
            _ => ErrorKind::Other,
        })
    }

    /// This error, naming `statement`, which is a part of `script`, if the script has others.
    #[must_use]
    pub fn in_script(self, script: &str, statement: &str) -> Self {
        let start = statement.as_ptr().addr().wrapping_sub(script.as_ptr().addr());
        let Some((before, rest)) = script.split_at_checked(start) else { return self };
        let after = rest.get(statement.len()..).unwrap_or_default();
        if before.trim().is_empty() && after.trim_matches([';', ' ', '\r', '\n']).is_empty() {
            return self;
        }
        // A string may hold a secret.
        let is_plain =
            |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "_.*".contains(it));
        let words: Vec<_> = statement.split_whitespace().take(3).take_while(is_plain).collect();
        let line = before.matches('\n').count() + 1;
        let name = format!("in the statement `{} ...` on line {line}", words.join(" "));
        Self { statement: Some(name.into()), ..self }
    }

    /// A mistake in the statement, as "cause; remedy".
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        invalid(message).into()
    }

    /// A sound statement that we cannot run, as "cause; remedy".
    pub(super) fn unsupported(message: impl Into<String>) -> Self {
        cannot_run(message).into()
    }

    /// The name of the table whose absence this is about, if it is.
    pub(super) fn missing_table(&self) -> Option<String> {
        let message = describe(&self.cause);
        Some(message.strip_prefix("table '")?.split_once("' not found;")?.0.to_owned())
    }

    /// With `remedy` in place of its own.
    pub(super) fn with_remedy(self, remedy: String) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub(super) fn about(self, columns: Fields) -> Self {
        Self { columns, ..self }
    }

    /// The statement's columns of the types that `message` complains of. It names only the types.
    fn suspects(&self, message: &str) -> Vec<String> {
        let is_named = |data_type: &DataType| {
            message.contains(&data_type.to_string())
                || data_type.is_string()
                    && ["cast string", "cast '"].iter().any(|it| message.contains(it))
        };
        let suspects = self.columns.iter().filter(|column| is_named(column.data_type()));
        let suspects = suspects.filter(|column| !message.contains(&format!("`{}`", column.name())));
        let suspects = suspects
            .map(|column| format!("`{}` is {}", column.name(), sql_type(column.data_type())));
        suspects.take(MAX_SUSPECTS).collect()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = describe(&self.cause);
        let (suspects, message) = (self.suspects(&message), type_names::in_sql(&message));
        let columns = (!suspects.is_empty()).then(|| format!("column {}", suspects.join(", ")));
        let notes: Vec<_> = columns.into_iter().chain(place_of(&self.cause)).collect();
        self.statement.iter().try_for_each(|statement| write!(f, "{statement}: "))?;
        match message.rsplit_once("; ") {
            Some((cause, remedy)) => {
                let notes = if notes.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", notes.join(", "))
                };
                write!(f, "{cause}{notes}; {}", self.remedy.as_deref().unwrap_or(remedy))
            }
            None => f.write_str(&message),
        }
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.cause)
    }
}

impl From<DataFusionError> for Error {
    fn from(cause: DataFusionError) -> Self {
        Self { cause, columns: Fields::empty(), statement: None, remedy: None }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<photic::Error> for Error {
    fn from(error: photic::Error) -> Self {
        DataFusionError::External(Box::new(error)).into()
    }
}

impl From<photic_operators::Error> for Error {
    fn from(error: photic_operators::Error) -> Self {
        to_host(error).into()
    }
}

/// `error`, with the place in the statement that it is about, unless it has a nearer one.
pub(super) fn located(error: DataFusionError, span: Span) -> DataFusionError {
    if span.start.line == 0 || place_of(&error).is_some() {
        return error;
    }
    error.context(format!("{PLACE}{}, column {}", span.start.line, span.start.column))
}

fn place_of(error: &DataFusionError) -> Option<String> {
    match error {
        DataFusionError::Context(note, _) if note.starts_with(PLACE) => Some(note.clone()),
        DataFusionError::Context(_, inner) | DataFusionError::Diagnostic(_, inner) => {
            place_of(inner)
        }
        _ => None,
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
            let cause =
                cause.replace("datafusion.public.", "").replace("spark_catalog.default.", "");
            (cause, "SHOW TABLES lists those there are")
        }
        Plan(cause) => (without_signatures(cause).into(), "check the statement's names and types"),
        NotImplemented(cause) => (format!("not supported: {cause}"), "write it another way"),
        ArrowError(error, _) => match &**error {
            self::ArrowError::DivideByZero => {
                return photic_operators::Error::DivisionByZero.to_string();
            }
            self::ArrowError::CastError(cause) => (cause.clone(), "TRY_CAST gives NULL instead"),
            other => (other.to_string(), "check the values"),
        },
        ResourcesExhausted(cause) => (cause.clone(), "raise the memory limit"),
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
                if !names.contains(&column.name()) && !column.name().starts_with(PRIVATE_PREFIX) {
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

/// The summary that follows a complaint about each of a function's signatures, if there is one.
fn without_signatures(message: &str) -> &str {
    message.find("No function matches").map_or(message, |summary| &message[summary..])
}

/// The first two lines as one, without DataFusion's lists of signatures and pleas for bug reports.
fn one_line(message: &str) -> String {
    let is_noise =
        |line: &&str| line.starts_with("Candidate") || line.starts_with("This issue was");
    let lines = message.lines().map(str::trim).take_while(|line| !is_noise(line));
    lines.take(2).collect::<Vec<_>>().join(" ")
}

//! A path in place of a table's name: `'in/*.csv'`, ``delta.`lake/sales` `` or `read_files('in')`.

use std::fmt::Write;

use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, ObjectNamePart, TableFactor, Value,
};
use photic_formats::FileFormat;

use super::mentions::{lower_parts, provider};
use crate::sql::settings::SparkSettings;

pub(crate) const READ_FILES: &str = "read_files";

/// How the private name of some files starts, if their last column is the hidden `_metadata`.
pub(crate) const WITH_METADATA: &str = "with metadata ";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    Any,
    Delta,
    Files(FileFormat),
}

#[derive(Clone)]
pub(crate) struct PathName {
    pub(crate) content: Content,
    pub(crate) path: String,
}

impl PathName {
    /// `"orders"` is a string too, and stands for the table or the view of that name if there is one.
    pub(crate) fn of(name: &ObjectName, state: &SessionState) -> Option<Self> {
        let is_view =
            || SparkSettings::view_key(state.config_options(), &lower_parts(name)).is_some();
        Self::even_if_named(name, state).filter(|_| provider(name, state).is_none() && !is_view())
    }

    /// A schema that is named like a format keeps its tables.
    pub(crate) fn even_if_named(name: &ObjectName, state: &SessionState) -> Option<Self> {
        let is_schema = |schema: &str| {
            state.schema_for_ref(TableReference::partial(schema.to_lowercase(), "any")).is_ok()
        };
        let (content, path) =
            match name.0.iter().filter_map(ObjectNamePart::as_ident).collect::<Vec<_>>()[..] {
                [path] if path.quote_style == Some('\'') => (Content::Any, path),
                [format, path]
                    if path.quote_style.is_some()
                        && (path.value.contains('/') || !is_schema(&format.value)) =>
                {
                    let is_delta = format.value.eq_ignore_ascii_case("delta");
                    (
                        if is_delta {
                            Content::Delta
                        } else {
                            Content::Files(format.value.parse().ok()?)
                        },
                        path,
                    )
                }
                _ => return None,
            };
        Some(Self { content, path: path.value.clone() })
    }

    /// Its name in the statement's own catalog. Names there are in lower case, and paths need not be.
    pub(crate) fn key(&self) -> String {
        let start = match self.content {
            Content::Files(format) => format!("{format} ").to_lowercase(),
            _ => "path ".into(),
        };
        self.path.chars().fold(start, |mut key, it| {
            let is_kept = it != '%' && it.to_lowercase().eq([it]);
            let _ = if is_kept { key.write_char(it) } else { write!(key, "%{:x};", u32::from(it)) };
            key
        })
    }

    /// What a query calls it, unless it has an alias: `sales` for `in/sales.csv`.
    pub(crate) fn stem(&self) -> Ident {
        let last = self.path.rsplit(['/', '\\']).find(|it| !it.is_empty()).unwrap_or_default();
        Ident::with_quote(
            '"',
            last.split('.').find(|it| !it.is_empty()).unwrap_or("files").to_lowercase(),
        )
    }
}

/// What a table function of this name reads: `read_files`, or one of DuckDB's such as `read_csv`.
pub(crate) fn content_of_call(name: &ObjectName) -> Option<Content> {
    let [own] = &lower_parts(name)[..] else { return None };
    match own.strip_prefix("read_")? {
        "files" => Some(Content::Any),
        format => format.parse().ok().map(Content::Files),
    }
}

/// The text of the path that `table` reads, if it is written out.
pub(crate) fn path_in<'a>(
    table: &'a mut TableFactor,
    state: &SessionState,
) -> Option<&'a mut String> {
    let TableFactor::Table { name, args, .. } = table else { return None };
    if PathName::of(name, state).is_some() {
        let ObjectNamePart::Identifier(path) = name.0.last_mut()? else { return None };
        return Some(&mut path.value);
    }
    match args.as_mut().filter(|_| content_of_call(name).is_some())?.args.first_mut()? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(first))) => match &mut first.value {
            Value::SingleQuotedString(path) => Some(path),
            _ => None,
        },
        _ => None,
    }
}

//! The second pass over CSV: from fields to typed columns.

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::Field;
use bumpalo::Bump;

use super::dialect::Dialect;
use super::locale::Spelling;
use super::records::Records;
use crate::chunks::Chunk;
use crate::error::Fault;
use crate::options::ReadOptions;
use crate::values::{Typing, quoted, trimmed, typed};

/// One of a file's columns.
#[derive(Clone)]
pub(crate) struct Column {
    /// As the header has it.
    pub(crate) name: String,
    /// Where it is in a record.
    pub(super) position: usize,
    pub(super) spelling: Option<Spelling>,
}

/// Rewrites each of a column's `texts` as a program would write it, with the empty string for NULL.
pub(super) fn make_plain<'a>(
    (texts, lines): (&mut [&'a str], &[u64]),
    column: &Column,
    options: &ReadOptions,
    arena: &'a Bump,
) -> Result<(), Fault> {
    for null in &options.nulls {
        texts.iter_mut().filter(|text| trimmed(text) == null).for_each(|text| *text = "");
    }
    let Some(spelling) = column.spelling else { return Ok(()) };
    for (text, line) in texts.iter_mut().zip(lines).filter(|it| !trimmed(it.0).is_empty()) {
        *text = arena.alloc_str(&spelling.plain(trimmed(text), options).ok_or_else(|| {
            let (name, others, value) = (&column.name, spelling.describe(), quoted(text));
            Fault(format!(
                "line {line}: column `{name}` has {others}, and then {value}; correct the value"
            ))
        })?);
    }
    Ok(())
}

/// The number of rows in `chunk`, and the `wanted` columns of them. One that the file lacks is NULL.
pub(crate) fn batch(
    dialect: &Dialect,
    chunk: &Chunk,
    wanted: &[(&Field, Option<&Column>)],
    typing: Typing,
    options: &ReadOptions,
) -> Result<(usize, Vec<ArrayRef>), Fault> {
    let arena = Bump::new();
    let mut records = Records::of(dialect.syntax, dialect.header.len(), chunk, &arena)?;
    if typing == Typing::Guessed && records.empty_rows > 0 {
        return Err(Fault("it has rows with no values; read it whole, to count them".into()));
    }
    let rows = records.lines.len();
    let array = |&(field, column): &(&Field, Option<&Column>)| {
        let to = field.data_type();
        let Some(column) = column else { return Ok(new_null_array(to, rows)) };
        if dialect.header.get(column.position) != Some(&column.name) {
            return Err(Fault("its header has changed since it was named; name it again".into()));
        }
        // What has come to be text, perhaps by another file, stays as it was written.
        let column =
            Column { spelling: column.spelling.filter(|_| !to.is_string()), ..column.clone() };
        let (texts, lines) = records.column(column.position);
        make_plain((texts, lines), &column, options, &arena)?;
        let texts = texts.iter().map(|text| Some(*text).filter(|it| !it.is_empty()));
        typed(texts, field.name(), (to, typing), |row| lines[row])
    };
    Ok((rows, wanted.iter().map(array).collect::<Result<_, _>>()?))
}

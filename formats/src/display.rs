//! Rows as text for people to read.

use std::borrow::Cow;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, DurationFormat, FormatOptions};
use console::{Alignment, measure_text_width, pad_str, truncate_str};

/// A column is left out rather than cut below this width.
const LEAST_WIDTH: usize = 12;

/// What a column takes beside its text: `| ` and a space.
const FRAME: usize = 3;

struct Column {
    /// Its name, and then its values.
    cells: Vec<String>,
    width: usize,
    alignment: Alignment,
}

/// `batches`, of which there must be one, laid out for a `window` of that many characters. They are the
/// first of `count` rows, or of an unknown number. A last line says what is not shown, and how to see `more`.
///
/// The widest columns are cut first. If that is not enough, the last ones are left out.
pub fn table(
    batches: &[RecordBatch],
    count: Option<usize>,
    window: usize,
    more: &str,
) -> Result<String, ArrowError> {
    let all = batches[0].num_columns();
    let mut columns = (0..all).map(|at| column(batches, at)).collect::<Result<Vec<_>, _>>()?;
    let fits = |columns: &[Column], most: usize| {
        columns.iter().map(|column| column.width.min(most) + FRAME).sum::<usize>() < window
    };
    columns.truncate(
        (1..=all).take_while(|&shown| fits(&columns[..shown], LEAST_WIDTH)).count().max(1),
    );
    let most = (1..window).rev().find(|&most| fits(&columns, most)).unwrap_or(1);
    columns.iter_mut().for_each(|column| column.width = column.width.min(most));

    let rule: String = columns.iter().map(|it| format!("+{}", "-".repeat(it.width + 2))).collect();
    let line = |row: usize| -> String {
        columns.iter().map(|column| format!("| {} ", column.cell(row))).collect()
    };
    let shown = columns[0].cells.len() - 1;
    let rows: String = (1..=shown).map(|row| line(row) + "|\n").collect();
    let mut footer = match count {
        Some(1) if shown == 1 => "1 row".to_owned(),
        Some(count) if count == shown => format!("{count} rows"),
        Some(count) => format!("{count} rows ({shown} shown; {more})"),
        None => format!("more rows ({shown} shown; {more})"),
    };
    if columns.len() < all {
        footer += &format!(", {all} columns ({} shown)", columns.len());
    }
    Ok(format!("{rule}+\n{}|\n{rule}+\n{rows}{rule}+\n{footer}\n", line(0)))
}

/// How values are spelt.
pub fn options() -> FormatOptions<'static> {
    FormatOptions::new().with_null("NULL").with_duration_format(DurationFormat::Pretty)
}

/// `values` with JSON in place of the bytes of each variant.
pub fn legible(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    photic::expr::variants_as_json(values).map_err(|cause| ArrowError::ExternalError(cause.into()))
}

/// The name of column number `at`, and then its values.
pub fn cells(batches: &[RecordBatch], at: usize) -> Result<Vec<String>, ArrowError> {
    let mut cells = vec![printable(batches[0].schema_ref().field(at).name()).into_owned()];
    for batch in batches {
        let column = legible(batch.column(at))?;
        let values = ArrayFormatter::try_new(&column, &options())?;
        for row in 0..batch.num_rows() {
            cells.push(printable(&values.value(row).try_to_string()?).into_owned());
        }
    }
    Ok(cells)
}

fn column(batches: &[RecordBatch], at: usize) -> Result<Column, ArrowError> {
    let (field, cells) = (batches[0].schema_ref().field(at), cells(batches, at)?);
    let width = cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or(0);
    let alignment = if field.data_type().is_numeric() { Alignment::Right } else { Alignment::Left };
    Ok(Column { cells, width, alignment })
}

impl Column {
    fn cell(&self, row: usize) -> String {
        let text = match &self.cells[row] {
            text if measure_text_width(text) > self.width => truncate_str(text, self.width, "…"),
            text => text.into(),
        };
        pad_str(&text, self.width, self.alignment, None).into_owned()
    }
}

/// The result of an `EXPLAIN` as plain text, since a frame would break up its tree.
pub fn plan(batches: &[RecordBatch]) -> Option<String> {
    let names = batches[0].schema_ref().fields().iter().map(|field| field.name());
    if !names.eq(["plan_type", "plan"]) {
        return None;
    }
    let mut text = String::new();
    for batch in batches {
        let [kinds, plans] = [0, 1].map(|at| batch.column(at).as_string_opt::<i32>());
        for (kind, plan) in kinds?.iter().zip(plans?) {
            let lines: Vec<_> = plan?.trim_end().lines().map(printable).collect();
            let separator = if lines.len() > 1 { "\n" } else { " " };
            text += &format!("{}:{separator}{}\n", printable(kind?), lines.join("\n"));
        }
    }
    Some(text)
}

/// `text` with escapes for the characters that a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escaped =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    text.chars().map(escaped).collect::<String>().into()
}

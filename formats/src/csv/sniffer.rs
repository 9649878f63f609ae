//! The CSV sniffer, which finds a file's separator and header in its first lines.
//!
//! The separator is the one that most records agree on. Rows above the header are passed over only
//! if they cannot be meant as the header themselves, since a wrong guess would lose a row.

use std::collections::HashMap;

/// How many lines are looked at.
pub(crate) const SAMPLE_LINES: usize = 200;

/// The most rows above a header.
const MAX_TITLE_ROWS: usize = 30;

/// In the order in which they win a tie. A comma is the likeliest to be inside values.
const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

/// Parts no field, since no line has it.
pub(super) const NO_SEPARATOR: char = '\n';

pub(crate) struct Layout {
    pub(crate) separator: char,
    /// How many lines come before the header.
    pub(crate) skipped: usize,
    /// Whether those say something that is left out.
    pub(crate) has_title: bool,
}

/// A record, roughly split.
struct Row {
    line: usize,
    fields: Vec<String>,
    /// Whether a space follows a separator, as one does a comma in prose.
    is_spaced: bool,
}

impl Layout {
    /// If `is_header_first`, the sample has no title.
    pub(crate) fn of(sample: &[String], separator: Option<char>, is_header_first: bool) -> Self {
        // Excel's way to name the separator.
        let named = sample.first().and_then(|line| line.strip_prefix("sep=")?.parse().ok());
        let start = usize::from(named.is_some());
        let with = |separator| {
            let rows = rows(&sample[start..], separator);
            let first = rows.iter().position(|row| row.filled() > 0).unwrap_or(0);
            let title = if is_header_first { None } else { title_rows(&rows[first..]) };
            let table = &rows[first + title.unwrap_or(0)..];
            let skipped = start + table.first().map_or(0, |header| header.line);
            (agreement(table), Self { separator, skipped, has_title: title.is_some() })
        };
        match separator.or(named) {
            Some(separator) => with(separator).1,
            None => {
                let best = SEPARATORS.into_iter().rev().map(with).max_by_key(|(score, _)| *score);
                match best {
                    Some((Some(_), layout)) => layout,
                    // A file of one column, where a comma can only be a decimal one.
                    _ if sample.iter().skip(1).all(|line| !line.contains(char::is_alphabetic)) => {
                        with(NO_SEPARATOR).1
                    }
                    _ => with(',').1,
                }
            }
        }
    }
}

impl Row {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    fn has_figure(&self) -> bool {
        let is_figure =
            |it: &String| it.contains(char::is_numeric) && !it.contains(char::is_alphabetic);
        self.fields.iter().any(is_figure)
    }
}

fn rows(sample: &[String], separator: char) -> Vec<Row> {
    let (mut rows, mut is_quoted) = (Vec::<Row>::new(), false);
    for (line, text) in sample.iter().enumerate() {
        if !is_quoted {
            rows.push(Row {
                line,
                fields: vec![String::new()],
                is_spaced: text.contains(&format!("{separator} ")),
            });
        }
        let Some(Row { fields, .. }) = rows.last_mut() else { break };
        // A quote opens only at the start of a field, or as the second of a pair.
        let mut may_open = true;
        for character in text.chars() {
            let last = fields.len() - 1;
            match character {
                '"' if is_quoted || may_open => (is_quoted, may_open) = (!is_quoted, true),
                _ if character == separator && !is_quoted => {
                    fields.push(String::new());
                    may_open = true;
                }
                _ if character.is_whitespace() => {}
                _ => {
                    fields[last].push(character);
                    may_open = false;
                }
            }
        }
    }
    rows
}

/// The percentage of rows that are as wide as the header, and that width. None for one column.
fn agreement(table: &[Row]) -> Option<(usize, usize)> {
    let width = Some(table.first()?.fields.len()).filter(|&width| width > 1)?;
    let filled: Vec<_> = table.iter().filter(|row| row.filled() > 0).collect();
    let agreeing = filled.iter().filter(|row| row.fields.len() == width).count();
    Some((100 * agreeing / filled.len().max(1), width))
}

/// How many of `rows` are a title, if any are.
fn title_rows(rows: &[Row]) -> Option<usize> {
    let mut widths = HashMap::<_, usize>::new();
    rows.iter()
        .filter(|row| row.filled() > 1)
        .for_each(|row| *widths.entry(row.fields.len()).or_default() += 1);
    let (_, width) = widths.into_iter().map(|(width, count)| (count, width)).max()?;
    // Each column that has values has a name, except the first: pandas leaves its index unnamed.
    let names_all = |at: usize| {
        let is_used = |column: usize| {
            rows[at..].iter().any(|row| row.fields.get(column).is_some_and(|it| !it.is_empty()))
        };
        let header = &rows[at].fields;
        header.len() == width
            && rows[at].filled() > 0
            && (1..width).all(|column| !header[column].is_empty() || !is_used(column))
    };
    // Such as `Exported,2026-01-31`, and then a gap.
    let is_caption = |at: usize| match &rows[at..] {
        [own, gap, next, ..] => own.has_figure() && gap.filled() == 0 && !next.has_figure(),
        _ => false,
    };
    let header =
        (0..rows.len().min(MAX_TITLE_ROWS)).find(|&at| names_all(at) && !is_caption(at))?;
    let (title, table) = rows.split_at(header);
    let is_set_apart = title.last()?.filled() == 0;
    let is_in_one_column = title.iter().all(|row| row.filled() <= 1);
    let is_above_names = table[1..].iter().any(Row::has_figure)
        || title.len() == 1 && (title[0].fields.len() == width || !table[0].is_spaced);
    let is_remark = title.iter().all(|row| row.fields[0].starts_with('#'));
    let is_title = match table[0].has_figure() {
        // Years can name columns.
        true => is_set_apart && is_in_one_column,
        false => is_set_apart || is_in_one_column && is_above_names || is_remark,
    };
    is_title.then_some(header)
}

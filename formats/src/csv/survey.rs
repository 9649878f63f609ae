//! The first pass over CSV: what each column's values say of its type and its spelling.

use bumpalo::Bump;

use super::columns::{Column, make_plain};
use super::dialect::Dialect;
use super::locale::{self, Spelling, Survey};
use super::records::Records;
use crate::chunks::Chunk;
use crate::error::Fault;
use crate::inference::{FileLine, Inference};
use crate::options::ReadOptions;
use crate::plain::Plain;
use crate::shape::{FieldShapes, Shape};
use crate::values::trimmed;

/// The spelling of each field of a record. It is empty until they are known.
#[derive(Clone, Default)]
pub(crate) struct Spellings(Vec<Option<Spelling>>);

/// What some chunks of one file have shown.
pub(crate) struct Findings {
    fields: Vec<Evidence>,
    pub(crate) rows: usize,
    empty_rows: u64,
    titled: Option<u64>,
    has_semicolons: bool,
}

struct Evidence {
    column: Column,
    inference: Inference,
    survey: Survey,
}

impl Findings {
    /// Those of one chunk of file number `file`. A column that is `known` has its type already.
    pub(crate) fn of(
        (dialect, chunk): (&Dialect, &Chunk),
        file: usize,
        known: &FieldShapes,
        spellings: &Spellings,
        options: &ReadOptions,
    ) -> Result<Self, Fault> {
        let arena = Bump::new();
        let mut records = Records::of(dialect.syntax, dialect.header.len(), chunk, &arena)?;
        let evidence = |(position, (name, at)): (usize, (&String, Option<usize>))| {
            let spelling = spellings.0.get(position).copied().flatten();
            let column = Column { name: name.clone(), position, spelling };
            let mut survey = Survey::new(name, at.and_then(|at| known.fixed(at)), options);
            let mut inference = Inference::default();
            let (texts, lines) = records.column(position);
            make_plain((texts, lines), &column, options, &arena)?;
            for (text, &line) in texts.iter().zip(lines) {
                if inference.is_settled() && survey.is_settled() {
                    break;
                }
                let text = trimmed(text);
                if !text.is_empty() {
                    let plain = Plain::of(text);
                    inference.see(text, plain, FileLine { file, line });
                    survey.see(text, plain, line, options);
                }
            }
            Ok(Evidence { column, inference, survey })
        };
        let names = dialect.header.iter().zip(known.namesakes(&dialect.header));
        Ok(Self {
            fields: names.enumerate().map(evidence).collect::<Result<_, Fault>>()?,
            rows: records.lines.len(),
            empty_rows: records.empty_rows,
            titled: dialect.titled,
            has_semicolons: dialect.syntax.separator == ';',
        })
    }

    pub(crate) fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.empty_rows += later.empty_rows;
        for (own, later) in self.fields.iter_mut().zip(later.fields) {
            own.inference.merge(later.inference);
            own.survey.merge(later.survey);
        }
    }

    /// The columns' spellings, if any is not plain. The file must then be read again with them.
    pub(crate) fn spellings(&self) -> Result<Option<Spellings>, Fault> {
        let surveys: Vec<_> = self.fields.iter().map(|it| &it.survey).collect();
        let all = locale::settle(&surveys, self.has_semicolons)?;
        Ok(all.iter().any(Option::is_some).then_some(Spellings(all)))
    }

    /// Whether later rows could only change a spelling by a value that its column's type refuses.
    pub(crate) fn is_firm(&self, options: &ReadOptions) -> bool {
        // Where decimal commas are likely, `1.234` is a number but may not be that one.
        let has_plain_points = !self.has_semicolons && !Spelling::DecimalComma.is_given(options);
        let is_firm = |Evidence { column, inference, survey }: &Evidence| {
            let is_text = inference.data_type().is_string() && !survey.is_typed;
            column.spelling.is_none() && (!is_text || inference.has_values() && survey.is_settled())
        };
        has_plain_points && self.fields.iter().all(is_firm)
    }

    /// Whether a column's numbers can all be read with either decimal mark, and differently.
    pub(crate) fn is_disputed(&self) -> bool {
        self.fields.iter().any(|it| it.survey.is_disputed())
    }

    /// What the user should hear about how the file was understood.
    pub(crate) fn notes(&self) -> Vec<String> {
        let title = self.titled.map(|line| {
            format!("line {line} is read as the header, under a title; --skip-rows chooses another")
        });
        let empty = match self.empty_rows {
            0 => None,
            1 => Some("1 row with no values is left out".to_owned()),
            rows => Some(format!("{rows} rows with no values are left out")),
        };
        [title, empty].into_iter().flatten().collect()
    }

    /// Adds them to the `shared` columns. Gives the file's own, each with its place among those.
    pub(crate) fn add_to(
        mut self,
        shared: &mut FieldShapes,
    ) -> Result<Vec<(usize, Column)>, Fault> {
        // A separator at the end of each line makes a column with neither a name nor values.
        self.fields.retain(|it| !it.column.name.is_empty() || it.inference.first().is_some());
        if self.fields.iter().all(|it| it.column.name.is_empty()) {
            return Err(bad_header("it has no columns"));
        }
        let name = |Evidence { column, .. }: &Evidence| match (&*column.name, column.position) {
            // As pandas writes its index.
            ("", 0) => Ok("column1".to_owned()),
            ("", position) => Err(bad_header(&format!("column {} has no name", position + 1))),
            (name, _) => Ok(name.to_owned()),
        };
        let names: Vec<_> = self.fields.iter().map(name).collect::<Result<_, _>>()?;
        let mut columns = Vec::<(usize, Column)>::new();
        for ((name, at), field) in names.iter().zip(shared.namesakes(&names)).zip(self.fields) {
            let at = at.unwrap_or_else(|| shared.position(name, 0));
            if columns.iter().any(|(earlier, _)| *earlier == at) {
                return Err(bad_header(&format!("two columns are named `{name}`")));
            }
            if field.inference.first().is_some() {
                shared.merge_at(at, Shape::Inferred(field.inference))?;
            }
            columns.push((at, field.column));
        }
        Ok(columns)
    }
}

fn bad_header(cause: &str) -> Fault {
    Fault(format!(
        "{cause}; name each column in a header, and give --skip-rows if lines precede it"
    ))
}

//! The first pass over text: infers the types of files together, a chunk on each core.
//!
//! Each chunk is looked at by itself. Its findings are then merged into its file's, and those into the
//! columns that all the files share, always in the order of the text.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use photic::Result;
use photic_store::ComputePool;

use crate::csv::{self, Spellings};
use crate::error::Fault;
use crate::guess::{Guess, SAMPLE_ROWS};
use crate::json;
use crate::progress::Reading;
use crate::shape::FieldShapes;
use crate::text_file::{FILES_AHEAD, Layout, Piece, TextFile};

/// A file, and how its columns are read.
#[derive(Clone)]
pub(crate) struct Surveyed {
    pub(crate) file: TextFile,
    /// The place of each of its columns among the shared ones, and where CSV has it.
    pub(crate) columns: Vec<(usize, Option<csv::Column>)>,
    pub(crate) rows: usize,
    /// How many chunks were looked at.
    pub(crate) chunks: Option<usize>,
    /// Whether all that its later rows could change is a type, which a scan can notice.
    is_firm: bool,
    /// Whether it has a number such as `1.250`, whose meaning a later row could change.
    pub(crate) is_disputed: bool,
    /// Those of JSON. A key that only another file has shown would be taken, but out of its order.
    keys: String,
    /// If the rest of it has yet to bear out its start.
    pub(crate) guess: Option<Guess>,
}

/// What is known of some files, whose columns of one name get one type.
#[derive(Clone, Default)]
pub(crate) struct Schemas {
    pub(crate) columns: FieldShapes,
    /// Each file's name.
    names: Vec<String>,
    notes: Vec<String>,
}

enum Findings {
    Csv(csv::Findings),
    Json(json::Findings),
}

/// One pass over some files.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(crate) pool: ComputePool,
    pub(crate) reading: Arc<Reading>,
    /// It ends with the chunk that brings a file to this many rows.
    pub(crate) enough_rows: Option<usize>,
}

impl Schemas {
    pub(crate) async fn add(&mut self, files: Vec<TextFile>, pass: Pass) -> Result<Vec<Surveyed>> {
        let known = Arc::new(self.columns.clone());
        let numbered = stream::iter(files.into_iter().zip(self.names.len()..));
        let survey = |(file, number)| pass.clone().survey(file, number, known.clone());
        let (mut all, mut surveyed) = (numbered.map(survey).buffered(FILES_AHEAD), Vec::new());
        while let Some((file, findings, chunks)) = all.try_next().await? {
            self.names.push(file.name.clone());
            let rows = findings.rows();
            let (is_firm, is_disputed, keys) = match &findings {
                Findings::Csv(it) => (it.is_firm(&file.options), it.is_disputed(), String::new()),
                Findings::Json(it) => (true, false, it.columns.keys()),
            };
            let columns = match findings {
                Findings::Csv(found) => {
                    let note =
                        |note: &String| format!("{}: {}", file.name, file.options.respelt(note));
                    self.notes.extend(found.notes().iter().map(note));
                    let own = found.add_to(&mut self.columns);
                    own.map(|all| all.into_iter().map(|(at, column)| (at, Some(column))).collect())
                }
                Findings::Json(found) => {
                    let own = found.add_to(&mut self.columns);
                    own.map(|all| all.into_iter().map(|at| (at, None)).collect())
                }
            };
            let columns = columns.map_err(|fault| file.fails(fault))?;
            surveyed.push(Surveyed {
                file,
                columns,
                rows,
                chunks: pass.enough_rows.map(|_| chunks),
                is_firm,
                is_disputed,
                keys,
                guess: None,
            });
        }
        Ok(surveyed)
    }

    /// The same from the start of each file, if that is firm enough to go by.
    pub(crate) async fn guess(
        &mut self,
        files: Vec<TextFile>,
        pass: Pass,
        guess: &Guess,
    ) -> Result<Vec<Surveyed>> {
        let (mut trial, start) =
            (self.clone(), Pass { enough_rows: Some(SAMPLE_ROWS), ..pass.clone() });
        if let Ok(mut surveyed) = trial.add(files.clone(), start).await {
            let is_whole = |file: &Surveyed| file.rows < SAMPLE_ROWS;
            let is_firm = trial.columns.is_firm()
                && trial.notes().is_empty()
                && surveyed.iter().all(|it| it.keys == surveyed[0].keys);
            if surveyed.iter().all(|it| is_whole(it) || is_firm && it.is_firm) {
                for file in &mut surveyed {
                    (file.chunks, file.guess) = (None, (!is_whole(file)).then(|| guess.clone()));
                    file.guess.iter().for_each(Guess::doubt);
                }
                *self = trial;
                return Ok(surveyed);
            }
        }
        self.add(files, pass).await
    }

    /// What the user should hear about how the files were understood. Each starts with a file's name.
    pub(crate) fn notes(&self) -> Vec<String> {
        let of_columns = self.columns.notes("").into_iter();
        let of_columns = of_columns.map(|(file, note)| format!("{}: {note}", self.names[file]));
        of_columns.chain(self.notes.iter().cloned()).collect()
    }
}

impl Pass {
    /// CSV with a spelling of its own, such as `1.234,5`, is read once more for that.
    async fn survey(
        self,
        file: TextFile,
        number: usize,
        known: Arc<FieldShapes>,
    ) -> Result<(TextFile, Findings, usize)> {
        let found = async {
            let found = self.read(&file, number, &known, Spellings::default()).await?;
            match &found.0 {
                Findings::Csv(csv) if let Some(spellings) = csv.spellings()? => {
                    self.read(&file, number, &known, spellings).await
                }
                _ => Ok(found),
            }
        };
        let (findings, chunks) = found.await.map_err(|fault| file.fails(fault))?;
        Ok((file, findings, chunks))
    }

    async fn read(
        &self,
        file: &TextFile,
        number: usize,
        known: &Arc<FieldShapes>,
        spellings: Spellings,
    ) -> Result<(Findings, usize), Fault> {
        let (shared, pool) =
            (Arc::new((known.clone(), spellings, file.options.clone())), self.pool.clone());
        let look = move |piece: Result<Piece, Fault>| {
            let shared = shared.clone();
            pool.spawn(move || {
                let ((layout, chunk), (known, spellings, options)) = (piece?, &*shared);
                Ok::<_, Fault>(match &*layout {
                    Layout::Csv(it) => Findings::Csv(csv::Findings::of(
                        (it, &chunk),
                        number,
                        known,
                        spellings,
                        options,
                    )?),
                    Layout::Json(it) => {
                        Findings::Json(json::Findings::of((*it, &chunk), number, known)?)
                    }
                })
            })
        };
        let ahead = if self.enough_rows.is_some() { 1 } else { 2 * self.pool.threads() };
        let mut each = file.pieces(self.reading.clone()).map(look).buffered(ahead).boxed();
        let (mut all, mut chunks) = (each.try_next().await?.expect("a file has a chunk"), 1);
        while self.enough_rows.is_none_or(|enough| all.rows() < enough)
            && let Some(later) = each.try_next().await?
        {
            chunks += 1;
            match (&mut all, later) {
                (Findings::Csv(all), Findings::Csv(later)) => all.merge(later),
                (Findings::Json(all), Findings::Json(later)) => all.merge(later)?,
                _ => unreachable!("a file has one layout"),
            }
        }
        Ok((all, chunks))
    }
}

impl Findings {
    fn rows(&self) -> usize {
        match self {
            Self::Csv(found) => found.rows,
            Self::Json(found) => found.rows,
        }
    }
}

//! Which files a path stands for: itself, those under it, or those that it matches.

use std::collections::HashMap;

use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use photic::object_store::path::Path;
use photic::object_store::{self, ObjectMeta, ObjectStoreExt};
use photic::scan::{is_hidden, parquet_files};
use photic::{Error, ErrorKind, Location, OpenOptions, Result, Table};

use crate::error::invalid;
use crate::format::FileFormat;

/// What a path holds.
#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each path, and it is matched at once"
)]
pub enum Input {
    /// A Delta table. Its files are never read as bare Parquet.
    Table(Table),
    /// Files with no log.
    Files(Files),
}

/// One or more files of one format, in the order of their paths.
#[derive(Clone, Debug)]
pub struct Files {
    /// As it was given.
    pub(crate) location: Location,
    /// Subfolders of this one, such as `year=2024`, are columns.
    pub(crate) folder: Location,
    pub(crate) all: Vec<ObjectMeta>,
    pub(crate) format: FileFormat,
    /// A file of the folder that is not among them, and how many such there are.
    pub(crate) left_out: Option<(Path, usize)>,
}

impl Files {
    /// The path or the glob that they were found by.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Their format.
    pub fn format(&self) -> FileFormat {
        self.format
    }

    /// Those whose path below the folder matches `glob`, which may have alternatives as in `{a,b}.csv`.
    pub fn matching(self, glob: &str) -> Result<Self> {
        let patterns =
            alternatives(glob).iter().map(|it| pattern(it)).collect::<Result<Vec<_>>>()?;
        let by_level = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let is_match = |path: &str| patterns.iter().any(|it| it.matches_with(path, by_level));
        let all: Vec<_> = self.all.iter().filter(|it| is_match(&self.below(it))).cloned().collect();
        if all.is_empty() {
            return Err(nothing_at(&self.location, &format!("file named {glob}")));
        }
        Ok(Self { all, left_out: None, ..self })
    }

    /// Those that have these paths below the folder. Each must be there.
    pub fn named(self, paths: &[String]) -> Result<Self> {
        let by_path: HashMap<_, _> = self.all.iter().map(|it| (self.below(it), it)).collect();
        let file = |path: &String| {
            let cause = || format!("{} has no {} file {path}", self.location, self.format);
            by_path
                .get(path)
                .map(|&it| it.clone())
                .ok_or_else(|| invalid(format!("{}; check its name", cause())))
        };
        let all = paths.iter().map(file).collect::<Result<_>>()?;
        Ok(Self { all, left_out: None, ..self })
    }

    fn below(&self, file: &ObjectMeta) -> String {
        Path::from_iter(file.location.prefix_match(self.folder.root()).into_iter().flatten()).into()
    }

    /// A file is only taken for Parquet if its name says nothing else, so it need not be damaged.
    pub(crate) fn blame_name(&self, error: Error) -> Error {
        match &self.all[..] {
            [only] if error.kind() == ErrorKind::Corrupt && format_of(only).is_none() => {
                let cause = format!(
                    "{} is not Parquet, and its name gives no other format",
                    self.name_of(&only.location)
                );
                invalid(format!(
                    "{cause}; if it is text, end its name with .csv or .json, or call read_csv or read_json"
                ))
            }
            _ => error,
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.all.iter().map(|file| file.size).sum()
    }

    /// How a message names a path: from the working folder, if it is below that.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        let below = || {
            let (own, here) = (self.location.disk_path(path)?, std::env::current_dir().ok()?);
            Some(own.strip_prefix(here).ok()?.display().to_string()).filter(|it| !it.is_empty())
        };
        below().unwrap_or_else(|| self.location.describe(path))
    }
}

pub(crate) async fn find(
    location: Location,
    format: Option<FileFormat>,
    open: &OpenOptions,
) -> Result<Input> {
    let (store, root) = (location.store(), location.root());
    let files = |folder: Location, all, format, left_out| {
        Ok(Input::Files(Files { location: location.clone(), folder, all, format, left_out }))
    };
    let on_disk = location.disk_path(root).and_then(|it| it.metadata().ok());
    if on_disk.is_some_and(|it| !it.is_file() && !it.is_dir()) {
        return Err(invalid(format!(
            "{location} is a pipe, which cannot be read twice; save it as a file"
        )));
    }
    // Both at once, so that a table costs no round trip more than it does when asked for.
    let (file, table) = futures::join!(store.head(root), open.open_if_table(&location));
    if let Ok(file) = file {
        let format = format.or_else(|| format_of(&file)).unwrap_or(FileFormat::Parquet);
        return files(location.clone(), vec![file], format, None);
    }
    if let Some(table) =
        table.map_err(|error| missing_file(&location, file.err()).unwrap_or(error))?
    {
        return Ok(Input::Table(table));
    }
    let (mut folder, mut all) = (location.clone(), under(&location, root).await?);
    let is_glob = all.is_empty() && has_wildcard(root.as_ref());
    if is_glob {
        folder = location.at(root.parts().take_while(|it| !has_wildcard(it.as_ref())).collect());
        all = matches(&folder, root).await?;
    }
    let holds_table =
        all.iter().any(|file| file.location.parts().any(|it| it.as_ref() == "_delta_log"));
    if holds_table && is_glob {
        return Err(holding_table(&location));
    }
    // A part with no rows may have no bytes either.
    all.retain(|file| file.size > 0 && !is_hidden(&file.location, folder.root()));
    all.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    let format = format.map_or_else(|| usual_format(&location, &all), Ok)?;
    if format == FileFormat::Parquet && !is_glob && (holds_table || !all.is_empty()) {
        return files(folder, parquet_files(&location).await?, format, None);
    }
    let is_tabular = |it| matches!(it, FileFormat::Csv | FileFormat::Tsv);
    let fits = |file: &ObjectMeta| match format_of(file) {
        Some(own) => own == format || is_tabular(own) && is_tabular(format),
        None => file.location.extension().is_none(),
    };
    let is_any = !all.iter().any(fits);
    let (all, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| is_any || fits(it));
    if all.is_empty() {
        return Err(nothing_at(&location, "Delta table or file"));
    }
    files(folder, all, format, others.first().map(|it| (it.location.clone(), others.len())))
}

fn format_of(file: &ObjectMeta) -> Option<FileFormat> {
    FileFormat::of_file_name(file.location.filename()?)
}

/// Parquet, unless all the files that say what they are say text of one kind.
fn usual_format(location: &Location, files: &[ObjectMeta]) -> Result<FileFormat> {
    let named: Vec<_> = files.iter().filter_map(format_of).collect();
    // Hive gives its Parquet files no extension, and a note may lie beside them.
    let is_bare = files.iter().filter(|it| it.location.extension().is_none()).count() > named.len();
    match named.first() {
        Some(&first) if !named.contains(&FileFormat::Parquet) && !is_bare => {
            let Some(other) = named.iter().find(|it| **it != first) else { return Ok(first) };
            let remedy = "choose some with a glob, such as *.csv";
            Err(invalid(format!("{location} has both {first} and {other} files; {remedy}")))
        }
        _ => Ok(FileFormat::Parquet),
    }
}

/// The files that `glob` matches, with those in the folders that it matches. It lists one level at a
/// time, so that `*.csv` does not walk a whole disk.
async fn matches(folder: &Location, glob: &Path) -> Result<Vec<ObjectMeta>> {
    let steps: Vec<_> = glob.parts().skip(folder.root().parts().count()).collect();
    let (mut folders, mut files) = (vec![folder.root().clone()], Vec::new());
    for (at, step) in steps.iter().enumerate() {
        if step.as_ref() == "**" {
            let (mut found, rest) =
                (Vec::new(), steps[at..].iter().map(AsRef::as_ref).collect::<Vec<_>>());
            let rest = pattern(&rest.join("/"))?;
            for own in &folders {
                let below = |file: &ObjectMeta| {
                    file.location.as_ref()[own.as_ref().len()..].trim_start_matches('/').to_owned()
                };
                let is_kept = |file: &ObjectMeta| {
                    rest.matches(&below(file)) || below(file).contains("_delta_log/")
                };
                found.extend(under(folder, own).await?.into_iter().filter(is_kept));
            }
            return Ok(found);
        }
        let (step, parents) = (pattern(step.as_ref())?, std::mem::take(&mut folders));
        let is_match = |path: &Path| path.filename().is_some_and(|name| step.matches(name));
        files.clear();
        for parent in parents {
            let listed = folder.store().list_with_delimiter(Some(&parent)).await;
            let listed = listed.map_err(|cause| unlisted(folder, &cause))?;
            if listed.common_prefixes.iter().any(|it| it.filename() == Some("_delta_log")) {
                return Err(holding_table(&folder.at(parent)));
            }
            files.extend(listed.objects.into_iter().filter(|it| is_match(&it.location)));
            folders.extend(listed.common_prefixes.into_iter().filter(is_match));
        }
    }
    for own in folders {
        files.extend(under(folder, &own).await?);
    }
    Ok(files)
}

async fn under(location: &Location, folder: &Path) -> Result<Vec<ObjectMeta>> {
    location
        .store()
        .list(Some(folder))
        .try_collect()
        .await
        .map_err(|cause| unlisted(location, &cause))
}

fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

/// `a.csv` and `b.csv` for `{a,b}.csv`.
fn alternatives(glob: &str) -> Vec<String> {
    let innermost =
        || glob.split_once('}').and_then(|(own, end)| Some((own.rsplit_once('{')?, end)));
    let Some(((start, choices), end)) = innermost() else { return vec![glob.into()] };
    choices.split(',').flat_map(|choice| alternatives(&format!("{start}{choice}{end}"))).collect()
}

fn pattern(glob: &str) -> Result<Pattern> {
    Pattern::new(glob).map_err(|fault| {
        invalid(format!("`{glob}` is no glob: {}; check its brackets and stars", fault.msg))
    })
}

/// A web server cannot say that it has no table there, but it has said that it has no file.
fn missing_file(location: &Location, cause: Option<object_store::Error>) -> Option<Error> {
    let cause = cause.filter(|_| location.url().scheme().starts_with("http"))?;
    let kind = if matches!(cause, object_store::Error::NotFound { .. }) {
        ErrorKind::NotFound
    } else {
        ErrorKind::Storage
    };
    Some(Error::new(kind, format!("cannot read {location}: {cause}; give the URL of one file")))
}

fn holding_table(location: &Location) -> Error {
    let cause =
        format!("{location} has the files of a Delta table, some of which may hold deleted rows");
    invalid(format!("{cause}; give the table's own folder, with no glob"))
}

fn nothing_at(location: &Location, what: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {what} at {location}; check the path"))
}

fn unlisted(location: &Location, cause: &object_store::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot list {location}: {cause}"))
}

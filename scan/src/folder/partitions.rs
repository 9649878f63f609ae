//! Reads columns from the names of folders, as Hive writes them: `year=2024/city=a%2Fb/`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Fields};
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use photic_parquet::same_name;
use photic_store::Location;

use crate::adapt::find_field;
use crate::listing::Listing;
use crate::{Error, Result};

/// Hive's folder name for NULL.
pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// A partition column of a folder.
#[derive(Debug)]
pub struct FolderColumn {
    /// What stands before the `=`.
    pub name: String,
    /// What stands after it, for each file.
    pub texts: ArrayRef,
}

impl FolderColumn {
    /// Each file's value, in the first type that spells them all as they are: `007` stays text.
    pub fn values(&self) -> ArrayRef {
        let types = [DataType::Int32, DataType::Int64, DataType::Date32];
        let typed = types.iter().find_map(|to| self.exactly_as(to));
        typed.filter(|it| it.null_count() < it.len()).unwrap_or_else(|| self.texts.clone())
    }

    /// The same, but in the type of its namesake in `known` if that can hold them.
    pub fn values_like(&self, known: &Fields) -> ArrayRef {
        let namesake = known.iter().find(|it| same_name(it.name(), &self.name));
        namesake.and_then(|it| self.values_for(it.data_type())).unwrap_or_else(|| self.values())
    }

    /// Each file's value for a column of `data_type`, to which `09` is nine if it holds integers.
    fn values_for(&self, data_type: &DataType) -> Option<ArrayRef> {
        if !data_type.is_integer() {
            return self.exactly_as(data_type);
        }
        cast(&self.texts, data_type).ok().filter(|it| it.null_count() == self.texts.null_count())
    }

    /// Each file's value in `data_type`, if that spells them all as they are.
    pub fn exactly_as(&self, data_type: &DataType) -> Option<ArrayRef> {
        let values = cast(&self.texts, data_type).ok()?;
        (cast(&values, self.texts.data_type()).ok()? == self.texts.clone()).then_some(values)
    }
}

/// The columns that the folders below the location name, outermost first. All files must agree.
pub fn folder_columns(location: &Location, files: &[Path]) -> Result<Vec<FolderColumn>> {
    let pairs: Vec<_> = files.iter().map(|file| pairs(file, location.root())).collect();
    let describe = |file: usize| location.describe(&files[file]);
    let names = |file: usize| pairs[file].iter().map(|(name, _)| name);
    if let Some(odd) = (0..files.len()).find(|&file| !names(file).eq(names(0))) {
        let first = describe(0);
        return Err(Error::UnfitFile {
            file: describe(odd),
            cause: format!("and {first} are not in folders of the same partition columns"),
            remedy: "move one",
        });
    }
    let column = |(at, name): (usize, &String)| {
        if names(0).take(at).any(|outer| same_name(outer, name)) {
            let cause = format!("is in two folders of the partition column `{name}`");
            return Err(Error::UnfitFile { file: describe(0), cause, remedy: "rename one" });
        }
        let texts = pairs.iter().map(|file| file[at].1.as_str());
        let texts = texts.map(|text| Some(text).filter(|text| !["", NULL_FOLDER].contains(text)));
        Ok(FolderColumn { name: name.clone(), texts: Arc::new(StringViewArray::from_iter(texts)) })
    };
    names(0).enumerate().map(column).collect()
}

/// Whether the files hold the column themselves, as Polars writes them. Theirs is then the exact one.
pub(crate) fn is_stored(listing: &Listing, column: &FolderColumn) -> Result<bool> {
    let holds = |&file: &usize| {
        listing.footer(file).is_some_and(|it| find_field(&it.fields, &column.name).is_some())
    };
    let (with, without): (Vec<_>, Vec<_>) = (0..listing.len()).partition(holds);
    let (Some(&with), Some(&without)) = (with.first(), without.first()) else {
        return Ok(without.is_empty());
    };
    let (name, other) = (&column.name, listing.describe(without));
    Err(Error::UnfitFile {
        file: listing.describe(with),
        cause: format!("holds the partition column `{name}`, which {other} leaves to its folder"),
        remedy: "rewrite one to be like the other",
    })
}

/// The names and values on the way from `root` to `file`.
fn pairs(file: &Path, root: &Path) -> Vec<(String, String)> {
    let decode =
        |text: &str| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    let mut folders: Vec<_> = file.prefix_match(root).into_iter().flatten().collect();
    folders.pop();
    let pairs = folders.iter().filter_map(|folder| folder.as_ref().split_once('='));
    let named = pairs.filter(|(name, _)| !name.is_empty());
    named.map(|(name, value)| (decode(name), decode(value))).collect()
}

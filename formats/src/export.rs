//! Writes one result as one file, on a disk or a store.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{Stream, TryStreamExt};
use photic::object_store::{ObjectStoreExt, WriteMultipart};
use photic::{Error, ErrorKind, IntoLocation, Location};
use tempfile::TempDir;

use crate::encoder::{Encoder, ExportOptions};
use crate::error::invalid;
use crate::format::FileFormat;

/// How many parts of a file may be on their way to the store.
const PARTS_IN_FLIGHT: usize = 4;

/// Writes `batches` to the file at `location`, and gives the number of rows. It needs a tokio runtime.
///
/// The file takes its name, in place of any other, only once it is whole. `.gz` in the name compresses it.
pub async fn export<E: From<Error>>(
    location: &Location,
    columns: &SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, E>>,
    options: &ExportOptions,
) -> Result<u64, E> {
    let name = location.root().filename().unwrap_or_default().to_lowercase();
    let format = options.format.or_else(|| FileFormat::of_file_name(&name)).ok_or_else(|| {
        invalid(format!(
            "{location} does not say its format; end it with .csv, .tsv, .json or .parquet"
        ))
    })?;
    let existing =
        location.disk_path(location.root()).and_then(|it| Some((it.metadata().ok()?, it)));
    if existing.as_ref().is_some_and(|(it, _)| it.is_dir()) {
        return Err(invalid(format!("{location} is a folder; name a file")).into());
    } else if format == FileFormat::Parquet && name.ends_with(".gz") {
        return Err(invalid("Parquet is compressed already; leave out .gz".into()).into());
    }
    let failed = |cause: &dyn std::error::Error| {
        Error::new(
            ErrorKind::Storage,
            format!("cannot write {location}: {cause}; check the path and the free space"),
        )
    };
    let packed = |bytes: Result<Vec<u8>, ArrowError>| {
        let bytes = bytes
            .map_err(|cause| invalid(format!("cannot write {format}: {cause}; cast the column")))?;
        if name.ends_with(".gz") { gzipped(&bytes).map_err(|it| failed(&it)) } else { Ok(bytes) }
    };
    let mut encoder = Encoder::new(format, columns, options)?;
    let replacement = existing.map(|(old, path)| Replacement::of(path, old.permissions()));
    let replacement = replacement.transpose().map_err(|it| failed(&it))?;
    let staged = replacement.as_ref().map(|it| it.staged().into_location()).transpose()?;
    let staged = staged.as_ref().unwrap_or(location);
    let upload = staged.store().put_multipart(staged.root()).await;
    let (mut file, mut batches) =
        (WriteMultipart::new(upload.map_err(|it| failed(&it))?), pin!(batches));
    let written = async {
        let mut rows = 0;
        while let Some(batch) = batches.try_next().await? {
            rows += batch.num_rows() as u64;
            file.wait_for_capacity(PARTS_IN_FLIGHT).await.map_err(|it| failed(&it))?;
            file.write(&packed(encoder.encode(&batch))?);
        }
        file.write(&packed(encoder.finish())?);
        Ok(rows)
    };
    match written.await {
        Ok(rows) => {
            file.finish().await.map_err(|it| failed(&it))?;
            replacement.map_or(Ok(()), Replacement::publish).map_err(|it| failed(&it))?;
            Ok(rows)
        }
        Err(error) => {
            // The first failure is the one to report.
            let _ = file.abort().await;
            Err(error)
        }
    }
}

/// A file on a disk that is to take an old one's place, and its permissions. The store would write it for
/// all to read, so until then it lies in a folder that only its owner can enter.
struct Replacement {
    folder: TempDir,
    path: PathBuf,
    permissions: Permissions,
}

impl Replacement {
    fn of(path: PathBuf, permissions: Permissions) -> io::Result<Self> {
        let folder = TempDir::new_in(path.parent().unwrap_or(&path))?;
        #[cfg(unix)]
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(Self { folder, path, permissions })
    }

    fn staged(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    fn publish(self) -> io::Result<()> {
        fs::set_permissions(self.staged(), self.permissions.clone())?;
        fs::rename(self.staged(), &self.path)
    }
}

/// `bytes` as a whole gzip member. A file may be any number of those.
pub fn gzipped(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(bytes)?;
    member.finish()
}

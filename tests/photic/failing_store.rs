//! A write that storage cuts short leaves a readable table, and tidies up unless it may have landed.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, future};
use photic::block_on;
use photic::object_store::memory::InMemory;
use photic::object_store::path::Path as StorePath;
use photic::object_store::{Result as StoreResult, *};
use rand::prelude::*;

use super::{Arc, ErrorKind, Location, RecordBatch, Result, Table, WriteOptions};
use super::{assert_fails, batch, create, ids, longs, read};

#[derive(Debug, Default)]
struct Disk {
    objects: InMemory,
    /// Data files and parts that there is room for.
    room: AtomicI64,
    open_uploads: AtomicI64,
    /// Whether the next commit lands, and then the store stops answering.
    drops_out: AtomicBool,
    is_out: AtomicBool,
    /// Whether it then denies each request, as when credentials expire between two retries.
    denies: AtomicBool,
}

fn failure(cause: &str) -> Error {
    Error::Generic { store: "disk", source: cause.into() }
}

impl Disk {
    fn take_room(&self) -> StoreResult<()> {
        if self.room.fetch_sub(1, SeqCst) > 0 { Ok(()) } else { Err(failure("no space left")) }
    }

    fn answer(&self) -> StoreResult<()> {
        match (self.is_out.load(SeqCst), self.denies.load(SeqCst)) {
            (false, _) => Ok(()),
            (true, false) => Err(failure("timed out")),
            (true, true) => {
                Err(Error::PermissionDenied { path: String::new(), source: "403".into() })
            }
        }
    }

    fn data_files(&self) -> usize {
        let is_data = |file: StoreResult<ObjectMeta>| {
            future::ready(file.unwrap().location.extension() == Some("parquet"))
        };
        let files = self.objects.list(None).then(is_data).filter(|&is_data| future::ready(is_data));
        block_on(files.count().map(Ok::<_, photic::Error>)).unwrap()
    }
}

#[derive(Debug)]
struct Store(Arc<Disk>);

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("disk")
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(
        &self,
        at: &StorePath,
        data: PutPayload,
        how: PutOptions,
    ) -> StoreResult<PutResult> {
        if at.extension() == Some("parquet") {
            self.0.take_room()?;
        } else if self.0.drops_out.swap(false, SeqCst) {
            self.0.is_out.store(true, SeqCst);
        }
        let outcome = self.0.objects.put_opts(at, data, how).await;
        self.0.answer().and(outcome)
    }

    async fn put_multipart_opts(
        &self,
        at: &StorePath,
        how: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        self.0.open_uploads.fetch_add(1, SeqCst);
        Ok(Box::new(Upload(self.0.clone(), self.0.objects.put_multipart_opts(at, how).await?)))
    }

    async fn get_opts(&self, at: &StorePath, how: GetOptions) -> StoreResult<GetResult> {
        self.0.answer()?;
        self.0.objects.get_opts(at, how).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, StoreResult<StorePath>>,
    ) -> BoxStream<'static, StoreResult<StorePath>> {
        self.0.objects.delete_stream(paths)
    }

    fn list(&self, under: Option<&StorePath>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        self.0.objects.list(under)
    }

    async fn list_with_delimiter(&self, under: Option<&StorePath>) -> StoreResult<ListResult> {
        self.0.objects.list_with_delimiter(under).await
    }

    async fn copy_opts(
        &self,
        from: &StorePath,
        to: &StorePath,
        how: CopyOptions,
    ) -> StoreResult<()> {
        self.0.objects.copy_opts(from, to, how).await
    }
}

#[derive(Debug)]
struct Upload(Arc<Disk>, Box<dyn MultipartUpload>);

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        match self.0.take_room() {
            Ok(()) => self.1.put_part(data),
            full => future::ready(full).boxed(),
        }
    }

    async fn complete(&mut self) -> StoreResult<PutResult> {
        self.0.open_uploads.fetch_sub(1, SeqCst);
        self.1.complete().await
    }

    async fn abort(&mut self) -> StoreResult<()> {
        self.0.open_uploads.fetch_sub(1, SeqCst);
        self.1.abort().await
    }
}

fn table_on_a_disk(rows: &RecordBatch) -> (Arc<Disk>, Table) {
    let disk = Arc::new(Disk { room: 1.into(), ..Disk::default() });
    let location = Location::in_store(Arc::new(Store(disk.clone())), "disk:///table").unwrap();
    (disk, create(location, rows, &WriteOptions::new()))
}

fn latest(table: &Table) -> Result<Vec<String>> {
    Ok(read(&Table::open_blocking(table.snapshot().location())?))
}

#[test]
fn whenever_the_disk_fills_nothing_changes_and_the_retried_batch_lands_once() {
    const FILES: i64 = 24;
    let (disk, mut table) = table_on_a_disk(&ids([-1]));
    let options = WriteOptions::new().target_file_size(1).batch("app", 1);
    for room in 0..FILES {
        disk.room.store(room, SeqCst);
        let outcome = table.overwrite_blocking([ids(0..FILES)], &options);
        assert_fails(outcome, ErrorKind::Storage, &["cannot write", ".parquet", "no space left"]);
        assert_eq!((latest(&table).unwrap(), disk.data_files()), (vec!["-1".to_owned()], 1));
    }
    disk.room.store(FILES, SeqCst);
    for is_duplicate in [false, true] {
        let written = table.overwrite_blocking([ids(0..FILES)], &options).unwrap();
        assert_eq!(written.is_duplicate(), is_duplicate);
    }
    assert_eq!(latest(&table).unwrap().len(), FILES as usize);
}

#[test]
fn an_upload_in_parts_is_aborted_when_it_or_the_input_fails() {
    let mut noise = vec![0; 9 << 20];
    StdRng::seed_from_u64(0).fill_bytes(&mut noise);
    let blobs = photic::arrow::array::BinaryViewArray::from_iter_values(noise.chunks(1 << 16));
    let rows = batch([("id", longs(0..144)), ("blob", Arc::new(blobs))]);
    let (disk, mut table) = table_on_a_disk(&rows.slice(0, 1));
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let options =
        WriteOptions::new().row_group_rows(2).executor(photic::Executor::new().with_pool(pool));

    let outcome = table.append_blocking([rows.clone()], &options);
    assert_fails(outcome, ErrorKind::Storage, &["no space left"]);
    disk.room.store(9, SeqCst);
    let cut_off = [Ok(rows.clone()), Ok(rows.slice(0, 1)), Err("cut off")];
    assert_fails(table.append_blocking(cut_off, &options), ErrorKind::Other, &["cut off"]);
    assert_eq!(disk.room.load(SeqCst), 8, "the upload had begun");
    assert_eq!((disk.open_uploads.load(SeqCst), disk.data_files()), (0, 1));
}

#[test]
fn files_are_kept_when_nobody_knows_whether_their_commit_landed() {
    for denies in [false, true] {
        let (disk, mut table) = table_on_a_disk(&ids([1]));
        let options = WriteOptions::new().batch("app", 1);
        disk.room.store(1, SeqCst);
        disk.drops_out.store(true, SeqCst);
        disk.denies.store(denies, SeqCst);
        assert_fails(table.append_blocking([ids([2])], &options), ErrorKind::OutcomeUnknown, &[]);

        disk.is_out.store(false, SeqCst);
        assert!(table.append_blocking([ids([2])], &options).unwrap().is_duplicate());
        assert_eq!(latest(&table).unwrap(), ["1", "2"]);
    }
}

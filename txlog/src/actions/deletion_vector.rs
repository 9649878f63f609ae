//! Deletion vectors: the rows of a data file that are no longer in the table.
//!
//! A vector is a bitmap of positions in the whole Parquet file. The log holds it in Z85, or says
//! where it is in a file that may hold many:
//!
//! ```text
//!             offset
//!             v
//! version 1 | size, u32 BE | magic, u32 LE | Roaring bitmaps | CRC-32, u32 BE | size ...
//!                          '----------- `size` bytes --------'
//! ```

use bytes::Buf;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Cause;
use crate::paths::LocationExt;
use crate::{Error, Log, Result};

/// Starts the portable 64-bit Roaring format, which is what writers produce.
const PORTABLE_MAGIC: u32 = 1_681_511_377;

/// Starts an older one: a count, and then a size and a 32-bit bitmap for each 2^32 rows.
const NATIVE_MAGIC: u32 = 1_681_511_376;

const UUID_Z85_CHARS: usize = 20;

/// The size before a stored vector, and the checksum after it.
const FRAME_BYTES: u64 = 8;

const FORMAT_VERSION: u8 = 1;

/// The byte of the format's version comes before a file's first vector.
const FIRST_OFFSET: i32 = 1;

/// Where a vector is, as the log has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeletionVector {
    pub(crate) storage_type: String,
    pub(crate) path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<i32>,
    pub(crate) size_in_bytes: i32,
    pub(crate) cardinality: i64,
}

impl DeletionVector {
    /// What tells this vector from the others that its data file has had.
    pub(crate) fn id(&self) -> String {
        let Self { storage_type, path_or_inline_dv: place, offset, .. } = self;
        match offset {
            Some(offset) => format!("{storage_type}{place}@{offset}"),
            None => format!("{storage_type}{place}"),
        }
    }

    /// The deleted positions of the data file that the log calls `uri`.
    pub(crate) async fn read(&self, log: &Log, uri: &str) -> Result<RoaringTreemap> {
        let place = || format!("the deletion vector of {uri} in {}", log.location());
        let corrupt = |cause: Cause| Error::corrupt(place(), cause);
        let size = u32::try_from(self.size_in_bytes);
        let size = size.map_err(|_| corrupt("its size is negative".into()))?;
        match self.path(log)? {
            Some(path) => self.read_stored(log, &path, size).await,
            None => self.decode_inline(size).map_err(corrupt),
        }
    }

    /// The file that holds the vector. None if the log does.
    pub(crate) fn path(&self, log: &Log) -> Result<Option<Path>> {
        if !["i", "u", "p"].contains(&self.storage_type.as_str()) {
            let kind = &self.storage_type;
            return Err(log.unsupported(format!("deletion vectors stored as `{kind}`")));
        }
        let place = || format!("a deletion vector in {}", log.location());
        let uri = self.uri().map_err(|cause| Error::corrupt(place(), cause))?;
        uri.map(|uri| log.data_path(&uri)).transpose()
    }

    /// [`path`](Self::path), as the log would spell it.
    pub(crate) fn uri(&self) -> Result<Option<String>, Cause> {
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "u" => self.relative_uri().map(Some),
            "p" => Ok(Some(self.path_or_inline_dv.clone())),
            kind => Err(format!("a vector is stored as `{kind}`").into()),
        }
    }

    fn decode_inline(&self, size: u32) -> Result<RoaringTreemap, Cause> {
        // Z85 pads to a multiple of four bytes.
        let padded = from_z85(&self.path_or_inline_dv)?;
        self.decode(padded.get(..size as usize).ok_or("it is shorter than its size")?)
    }

    /// The text is a folder's name, which may be empty, and then a UUID.
    fn relative_uri(&self) -> Result<String, Cause> {
        let text = &self.path_or_inline_dv;
        let split = text.len().checked_sub(UUID_Z85_CHARS).and_then(|at| text.split_at_checked(at));
        let (folder, id) = split.ok_or("its name is no UUID")?;
        let id = Uuid::from_slice(&from_z85(id)?)?;
        Ok(format!("./{folder}/{}", file_name(id)))
    }

    async fn read_stored(&self, log: &Log, path: &Path, size: u32) -> Result<RoaringTreemap> {
        let location = log.location();
        let corrupt = |cause: Cause| Error::corrupt(location.describe(path), cause);
        let start = u64::try_from(self.offset.unwrap_or(FIRST_OFFSET));
        let start = start.map_err(|_| corrupt("the offset of a vector is negative".into()))?;
        let framed = location.store().get_range(path, start..start + u64::from(size) + FRAME_BYTES);
        let framed = framed.await.map_err(|cause| location.storage_error("read", path, cause))?;
        unframe(&framed, size).and_then(|bytes| self.decode(bytes)).map_err(corrupt)
    }

    fn decode(&self, mut bytes: &[u8]) -> Result<RoaringTreemap, Cause> {
        let rows = match bytes.try_get_u32_le()? {
            PORTABLE_MAGIC => RoaringTreemap::deserialize_from(bytes)?,
            NATIVE_MAGIC => decode_native(bytes)?,
            _ => return Err("a deletion vector has an unknown format".into()),
        };
        // Counts are answered from the log, so it must agree with what a scan would drop.
        if rows.len().cast_signed() != self.cardinality {
            let (found, stated) = (rows.len(), self.cardinality);
            return Err(format!("a vector deletes {found} rows, but the log says {stated}").into());
        }
        Ok(rows)
    }
}

/// A file of vectors, as it is being filled.
pub(crate) struct VectorFile {
    id: Uuid,
    bytes: Vec<u8>,
}

impl VectorFile {
    pub(crate) fn new() -> Self {
        Self { id: Uuid::new_v4(), bytes: vec![FORMAT_VERSION] }
    }

    pub(crate) fn name(&self) -> String {
        file_name(self.id)
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == FIRST_OFFSET as usize
    }

    pub(crate) fn push(
        &mut self,
        mut rows: RoaringTreemap,
    ) -> Result<DeletionVector, &'static str> {
        rows.optimize();
        let mut vector = PORTABLE_MAGIC.to_le_bytes().to_vec();
        rows.serialize_into(&mut vector).expect("writing to memory cannot fail");
        let (Ok(offset), Ok(size)) = (self.len().try_into(), i32::try_from(vector.len())) else {
            return Err("a deletion vector would pass 2 GiB; turn vectors off for this change");
        };
        self.bytes.extend(size.to_be_bytes());
        self.bytes.extend(&vector);
        self.bytes.extend(crc32fast::hash(&vector).to_be_bytes());
        Ok(DeletionVector {
            storage_type: "u".to_owned(),
            path_or_inline_dv: z85::encode(self.id),
            offset: Some(offset),
            size_in_bytes: size,
            cardinality: rows.len().cast_signed(),
        })
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

fn file_name(id: Uuid) -> String {
    format!("deletion_vector_{id}.bin")
}

fn from_z85(text: &str) -> Result<Vec<u8>, Cause> {
    // Writers that use this crate pad a short last group with up to three `#`. It panics on more.
    let last_group = text.as_bytes().last_chunk::<5>();
    let is_sound =
        text.len().is_multiple_of(5) && !last_group.is_some_and(|it| it.starts_with(b"####"));
    is_sound.then(|| z85::decode(text).ok()).flatten().ok_or_else(|| "it is not Z85".into())
}

fn unframe(mut framed: &[u8], size: u32) -> Result<&[u8], Cause> {
    if framed.len() as u64 != u64::from(size) + FRAME_BYTES || framed.get_u32() != size {
        return Err("a deletion vector does not have the size that the log gives it".into());
    }
    let (bytes, mut checksum) = framed.split_at(size as usize);
    if crc32fast::hash(bytes) != checksum.get_u32() {
        return Err("a deletion vector fails its checksum".into());
    }
    Ok(bytes)
}

fn decode_native(mut bytes: &[u8]) -> Result<RoaringTreemap, Cause> {
    let mut bitmaps = Vec::new();
    for high_bits in 0..bytes.try_get_u32_le()? {
        let _size = bytes.try_get_u32_le()?;
        bitmaps.push((high_bits, RoaringBitmap::deserialize_from(&mut bytes)?));
    }
    Ok(RoaringTreemap::from_bitmaps(bitmaps))
}

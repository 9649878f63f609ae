//! The three encodings of a column: flat, constant and dictionary-coded.

use std::sync::Arc;

use arrow::buffer::ScalarBuffer;

use super::bitmap::compact;
use super::flat::gather;
use super::{Bitmap, Flat};
use crate::Result;
use crate::context::Context;

/// One column of a batch.
#[derive(Clone, Debug)]
pub enum Vector {
    /// One slot a row.
    Flat(Flat),
    /// The same value, or NULL, in every row.
    Constant {
        /// A vector of one row.
        value: Arc<Flat>,
        /// The number of rows.
        len: usize,
    },
    /// Row `i` is `entries[codes[i]]`.
    ///
    /// A NULL row has the code of a NULL entry. Entries may repeat, go unused, and far outnumber
    /// the rows, as when a join points into its build side. Batches that share entries share the
    /// `Arc`, so work done on them can be remembered by holding it and comparing pointers.
    Dictionary {
        /// One index into `entries` a row.
        codes: ScalarBuffer<u32>,
        /// The values.
        entries: Arc<Flat>,
    },
}

impl From<Flat> for Vector {
    fn from(flat: Flat) -> Self {
        Self::Flat(flat)
    }
}

impl Vector {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Flat(flat) => flat.len(),
            Self::Constant { len, .. } => *len,
            Self::Dictionary { codes, .. } => codes.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same rows with one slot each.
    pub fn flatten(&self, cx: &Context) -> Result<Flat> {
        match self {
            Self::Flat(flat) => Ok(flat.clone()),
            Self::Constant { value, len } => value.gather(cx, &cx.filled(*len, 0)),
            Self::Dictionary { codes, entries } => entries.gather(cx, codes),
        }
    }

    /// Marks the rows that are not NULL. None marks them all.
    pub fn validity(&self, cx: &Context) -> Option<Bitmap> {
        match self {
            Self::Flat(flat) => flat.validity.clone(),
            Self::Constant { value, len } => {
                (!value.is_valid(0)).then(|| Bitmap::filled(cx, *len, false))
            }
            Self::Dictionary { codes, entries } => {
                entries.validity.as_ref().map(|validity| validity.gather(cx, codes))
            }
        }
    }

    /// `len` rows from `start`, in the same encoding.
    #[must_use]
    pub fn slice(&self, cx: &Context, start: usize, len: usize) -> Self {
        match self {
            Self::Flat(flat) => flat.slice(cx, start, len).into(),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), len },
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: codes.slice(start, len), entries: entries.clone() }
            }
        }
    }

    /// The given rows, in the same encoding.
    pub fn gather(&self, cx: &Context, rows: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Flat(flat) => flat.gather(cx, rows)?.into(),
            Self::Constant { value, .. } => {
                Self::Constant { value: value.clone(), len: rows.len() }
            }
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: gather(cx, codes, rows), entries: entries.clone() }
            }
        })
    }

    /// The rows that `mask` marks, in the same encoding.
    pub fn compact(&self, cx: &Context, mask: &Bitmap) -> Result<Self> {
        Ok(match self {
            Self::Flat(flat) => flat.compact(cx, mask)?.into(),
            Self::Constant { value, .. } => {
                Self::Constant { value: value.clone(), len: mask.count() }
            }
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: compact(cx, codes, mask), entries: entries.clone() }
            }
        })
    }
}

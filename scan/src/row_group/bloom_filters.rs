//! Rules out a row group whose Bloom filters lack the values searched for.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use hashbrown::HashMap;
use parquet::bloom_filter::Sbbf;

use crate::adapt::Widening;
use crate::error::{Fault, guarded};
use crate::open_file::OpenFile;
use crate::prune::{Bloom, Zone};

pub(crate) async fn passes_bloom_filters(file: &OpenFile, group: usize) -> Result<bool, Fault> {
    let locate = |&column: &usize| {
        let stored = file.stored_column(column).filter(|stored| stored.rebase.is_none())?;
        let widening = Widening::of_file_column(&stored.data_type, file.scan.data_type(column));
        let is_as_stored = widening == Some(Widening::Same) && stored.data_type != DataType::Date64;
        let chunk = file.footer.chunk(group, stored.flat_leaf().filter(|_| is_as_stored)?);
        let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
        let range = start..start + u64::try_from(chunk.bloom_filter_length()?).ok()?;
        file.stored.holds(&range).then_some(((column, chunk), range))
    };
    let (chunks, ranges): (Vec<_>, Vec<Range<u64>>) =
        file.scan.searched_columns.iter().filter_map(locate).unzip();
    let mut blooms = HashMap::new();
    for ((column, chunk), bytes) in chunks.into_iter().zip(file.stored.read(&ranges).await?) {
        let filter = guarded(|| Ok(Sbbf::from_bytes(&bytes)?)).ok();
        if let Some(filter) = filter.filter(|filter| filter.num_blocks() > 0) {
            let fixed_len = chunk.column_descr().type_length() as usize;
            blooms.insert(
                column,
                Arc::new(Bloom { filter, physical: chunk.column_type(), fixed_len }),
            );
        }
    }
    let zone = |column| Zone { bloom: blooms.get(&column).cloned(), ..file.zone(group, column) };
    Ok(file.scan.condition.may_hold(&zone))
}

//! What the driver says of itself.

use std::collections::HashSet;
use std::sync::Arc;

use adbc_core::constants::ADBC_VERSION_1_1_0;
use adbc_core::options::InfoCode;
use adbc_core::schemas::GET_INFO_SCHEMA;
use photic::arrow::array::{
    ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, UInt32Array, UnionArray,
    new_empty_array,
};
use photic::arrow::datatypes::DataType;

use crate::error::Result;

/// Each code, with the member of the union that has its value and where in that.
const FACTS: [(InfoCode, i8, i32); 7] = [
    (InfoCode::VendorName, 0, 0),
    (InfoCode::VendorVersion, 0, 1),
    (InfoCode::DriverName, 0, 2),
    (InfoCode::DriverVersion, 0, 3),
    (InfoCode::VendorSql, 1, 0),
    (InfoCode::VendorSubstrait, 1, 1),
    (InfoCode::DriverAdbcVersion, 2, 0),
];

pub(crate) fn of(codes: Option<&HashSet<InfoCode>>) -> Result<RecordBatch> {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let DataType::Union(members, _) = GET_INFO_SCHEMA.field(1).data_type() else {
        unreachable!("ADBC has a union here")
    };
    let mut values: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(vec!["Photic", VERSION, "photic-adbc", VERSION])),
        Arc::new(BooleanArray::from(vec![true, true])),
        Arc::new(Int64Array::from(vec![i64::from(ADBC_VERSION_1_1_0)])),
    ];
    values.extend(members.iter().skip(values.len()).map(|(_, it)| new_empty_array(it.data_type())));
    let facts = FACTS.iter().filter(|(code, ..)| codes.is_none_or(|wanted| wanted.contains(code)));
    let (ids, offsets) =
        (facts.clone().map(|it| it.1).collect(), facts.clone().map(|it| it.2).collect());
    let codes = UInt32Array::from_iter_values(facts.map(|(code, ..)| code.into()));
    let values = UnionArray::try_new(members.clone(), ids, Some(offsets), values)?;
    Ok(RecordBatch::try_new(GET_INFO_SCHEMA.clone(), vec![Arc::new(codes), Arc::new(values)])?)
}

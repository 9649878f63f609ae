//! Without the `unity` feature, no name is a catalog's.

use datafusion::sql::sqlparser::ast::ObjectName;
use photic::Table;

use super::execution::Execution;
use super::{Error, Rows, Session};

pub(super) async fn prepare(_: &str, _: &mut Execution<'_>) -> Result<Option<Rows>, Error> {
    Ok(None)
}

pub(super) async fn open_to_read(_: &ObjectName, _: &mut Execution<'_>) -> Result<(), Error> {
    Ok(())
}

pub(super) fn has_name(_: &ObjectName, _: &Session) -> bool {
    false
}

pub(super) async fn register(_: &ObjectName, _: &Table, _: &Session) -> Result<(), Error> {
    Ok(())
}

//! Without the `unity` feature, no name is a catalog's.

use datafusion::sql::sqlparser::ast::ObjectName;
use photic::{Location, Table};

use super::error::Error;
use super::session::Session;

pub(super) async fn open_to_read(_: &ObjectName, _: &Session) -> Result<Option<Table>, Error> {
    Ok(None)
}

pub(super) fn has_name(_: &ObjectName, _: &Session) -> bool {
    false
}

pub(super) async fn register(_: &ObjectName, _: &Table, _: &Session) -> Result<(), Error> {
    Ok(())
}

pub(super) async fn stage(
    _: &ObjectName,
    _: &Session,
) -> Result<(Location, Vec<(String, String)>), Error> {
    unreachable!("no name is a catalog's")
}

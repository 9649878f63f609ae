//! The driver, and what all the connections to one database share.

use std::collections::BTreeMap;

use adbc_core::error::Result;
use adbc_core::options::{OptionConnection, OptionDatabase, OptionValue};
use adbc_core::{Database, Driver, Optionable};
use bytesize::ByteSize;
use photic::{Executor, Location, MemoryBudget, StorageOptions};
use photic_datafusion::Session;
use photic_datafusion::integrations::warehouse::Warehouse;

use crate::connection::PhoticConnection;
use crate::error::Failure;
use crate::options::{flag, misfit, only_text, text, unknown, unset};
use crate::quotes::DoubleQuotes;

const DOUBLE_QUOTES: &str = "photic.double_quoted_identifiers";
const MEMORY_LIMIT: &str = "photic.memory_limit";
const SPILL_DIR: &str = "photic.spill_dir";
const STORAGE_PREFIX: &str = "photic.storage.";

#[derive(Default)]
pub(crate) struct PhoticDriver;

impl Driver for PhoticDriver {
    type DatabaseType = PhoticDatabase;

    fn new_database(&mut self) -> Result<PhoticDatabase> {
        self.new_database_with_opts([])
    }

    fn new_database_with_opts(
        &mut self,
        options: impl IntoIterator<Item = (OptionDatabase, OptionValue)>,
    ) -> Result<PhoticDatabase> {
        let mut database = PhoticDatabase::default();
        options.into_iter().try_for_each(|(key, value)| database.set_option(key, value))?;
        Ok(database)
    }
}

#[derive(Default)]
pub(crate) struct PhoticDatabase {
    warehouse: Option<String>,
    storage: BTreeMap<String, String>,
    executor: Executor,
    quotes: DoubleQuotes,
}

impl Optionable for PhoticDatabase {
    type Option = OptionDatabase;

    fn set_option(&mut self, key: OptionDatabase, value: OptionValue) -> Result<()> {
        let (value, executor) = (text(&key, value)?, self.executor.clone());
        match key.as_ref() {
            // As other embedded databases call one that keeps nothing.
            "uri" => self.warehouse = Some(value).filter(|it| it != ":memory:"),
            DOUBLE_QUOTES if flag(&key, &value)? => self.quotes = DoubleQuotes::Identifiers,
            DOUBLE_QUOTES => self.quotes = DoubleQuotes::Strings,
            MEMORY_LIMIT => {
                let size =
                    value.parse::<ByteSize>().ok().and_then(|it| it.as_u64().try_into().ok());
                let bytes = size.ok_or_else(|| misfit(&key, "a size, such as 256MiB or 2GB"))?;
                self.executor = executor.with_memory(MemoryBudget::new(bytes));
            }
            SPILL_DIR => self.executor = executor.with_spill_dir(value),
            other => {
                let name = other.strip_prefix(STORAGE_PREFIX).ok_or_else(|| unknown(&key))?;
                self.storage.insert(name.into(), value);
            }
        }
        Ok(())
    }

    /// A storage option may be a secret, and is not given back.
    fn get_option_string(&self, key: OptionDatabase) -> Result<String> {
        let uri = self.warehouse.clone().filter(|_| key == OptionDatabase::Uri);
        Ok(uri.ok_or_else(|| unset(&key))?)
    }

    only_text!();
}

impl Database for PhoticDatabase {
    type ConnectionType = PhoticConnection;

    fn new_connection(&self) -> Result<PhoticConnection> {
        self.new_connection_with_opts([])
    }

    fn new_connection_with_opts(
        &self,
        options: impl IntoIterator<Item = (OptionConnection, OptionValue)>,
    ) -> Result<PhoticConnection> {
        let storage = StorageOptions::from_iter(self.storage.clone());
        let warehouse =
            self.warehouse.as_ref().map(|it| Location::parse_with(it, &storage)).transpose();
        let warehouse = warehouse
            .map_err(|cause| Failure::from(photic::Error::from(cause)))?
            .map(Warehouse::new);
        let session = Session::with_executor(self.executor.clone()).with_storage_options(storage);
        let session = warehouse.into_iter().fold(session, Session::with_warehouse);
        let mut connection = PhoticConnection::new(session, self.quotes);
        options.into_iter().try_for_each(|(key, value)| connection.set_option(key, value))?;
        Ok(connection)
    }
}

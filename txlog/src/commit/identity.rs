//! Declares identity columns, and records the numbers that they have given out.
//!
//! That record is a change of the table's metadata, so of two writers that have numbered rows from the
//! same mark, only one can commit. A writer that numbers none may follow either.

use super::transaction::Transaction;
use crate::schema::identity::{ALLOWS_EXPLICIT, HIGH_WATER_MARK, START, STEP};
use crate::{Identity, Result};

impl Transaction {
    /// Makes `column` number its rows. Only a new or replaced table can gain such a column.
    pub fn set_identity(&mut self, column: &str, identity: Identity) -> Result<()> {
        let place = self.field_place(&[column.to_owned()])?;
        let name = &place.names[0];
        let declared = self.metadata().declared_columns().into_iter().find(|it| it.name == *name);
        let fault = match declared {
            Some(it) if it.identity == Some(identity) => return Ok(()),
            _ if self.base.is_some() && !self.replaces_table => "exists; replace the table",
            Some(it) if it.data_type != "bigint" => "is no BIGINT; give it that type",
            Some(it) if it.generation.is_some() => "is computed; keep one of its two rules",
            _ if identity.step == 0 => "has a step of 0; give another",
            _ if self.partition_columns().contains(name) => "is a partition column; choose another",
            _ => {
                return self.edit_columns(|columns, _| {
                    *columns.metadata_mut(&place, START) = identity.start.into();
                    *columns.metadata_mut(&place, STEP) = identity.step.into();
                    *columns.metadata_mut(&place, ALLOWS_EXPLICIT) =
                        identity.allows_explicit_values.into();
                    Ok(())
                });
            }
        };
        Err(self.invalid(format!("`{name}` cannot be an identity column, since it {fault}")))
    }

    /// Records the `last` number that the new rows have in an identity `column`.
    pub fn set_high_water_mark(&mut self, column: &str, last: i64) -> Result<()> {
        let place = self.field_place(&[column.to_owned()])?;
        self.edit_columns(|columns, _| {
            *columns.metadata_mut(&place, HIGH_WATER_MARK) = last.into();
            Ok(())
        })
    }
}

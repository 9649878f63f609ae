//! Judges a schedule by running its transactions again, one at a time, in the order of the log.
//!
//! The model knows no files. It repeats what each transaction *meant*, so a commit that acted on
//! stale rows leaves the table with other sums than the model's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::world::FILE_RETENTION_MILLIS;

pub(super) const KEYS: u64 = 3;

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub(super) key: u64,
    pub(super) amount: u64,
    /// In a table with an identity column.
    pub(super) number: Option<i64>,
}

/// What a transaction means to do. Most also add an amount of their own.
#[derive(Debug, Clone, Copy)]
pub(super) enum Change {
    /// To this key and the next, in the same files.
    Append {
        key: u64,
    },
    /// Appends, unless this batch or a later is there.
    Load {
        key: u64,
        batch: i64,
    },
    /// Adds the sum of one key to another's.
    Derive {
        from: u64,
        key: u64,
    },
    /// Doubles a key's sum, or inserts the key.
    Merge {
        key: u64,
    },
    Delete {
        key: u64,
    },
    /// Changes only the files.
    Compact {
        key: u64,
    },
    /// Moves every sum to one key.
    Overwrite {
        key: u64,
    },
    /// Adds a column, and perhaps renames one.
    Alter,
    /// Takes the sums and columns of an earlier version.
    Restore {
        version: u64,
    },
}

/// What its writer was told.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Committed(u64),
    Duplicate,
    Failed,
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Contents {
    pub(super) sums: BTreeMap<u64, u64>,
    pub(super) added_columns: usize,
    pub(super) batch: Option<i64>,
}

/// What a reader saw.
#[derive(Debug)]
pub(super) struct Sighting {
    pub(super) version: u64,
    /// The version that it asked for, or that had been acknowledged before it began.
    pub(super) at_least: u64,
    pub(super) contents: Contents,
    /// Of all its rows.
    pub(super) numbers: Vec<i64>,
}

/// A file of a version was found to be gone.
#[derive(Debug)]
pub(super) struct Loss {
    pub(super) version: u64,
    pub(super) millis: i64,
}

#[derive(Debug)]
struct Attempt {
    change: Change,
    amount: u64,
    outcome: Outcome,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    /// The lines of the first file ever written for each version, which cleanup does not touch.
    log: BTreeMap<u64, Vec<Value>>,
    landed_millis: BTreeMap<u64, i64>,
    /// By id.
    attempts: Vec<Attempt>,
    pub(super) sightings: Vec<Sighting>,
    pub(super) losses: Vec<Loss>,
    pub(super) events: BTreeMap<&'static str, u64>,
}

impl Record {
    pub(super) fn began(&mut self, change: Change, amount: u64) -> usize {
        self.attempts.push(Attempt { change, amount, outcome: Outcome::Unknown });
        self.attempts.len() - 1
    }

    pub(super) fn ended(&mut self, id: usize, outcome: Outcome) {
        self.attempts[id].outcome = outcome;
    }

    /// Returns whether the version is new.
    pub(super) fn landed(&mut self, version: u64, millis: i64, text: &[u8]) -> bool {
        self.landed_millis.entry(version).or_insert(millis);
        let is_new = !self.log.contains_key(&version);
        let lines = serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap);
        self.log.entry(version).or_insert_with(|| lines.collect());
        is_new
    }

    pub(super) fn newest_landed(&self) -> u64 {
        self.log.keys().copied().max().unwrap_or(0)
    }

    pub(super) fn newest_acknowledged(&self) -> u64 {
        let version = |attempt: &Attempt| match attempt.outcome {
            Outcome::Committed(version) => version,
            _ => 0,
        };
        self.attempts.iter().map(version).max().unwrap_or(0)
    }
}

macro_rules! require {
    ($promise:expr, $($broken:tt)*) => {{
        let is_kept: bool = $promise;
        if !is_kept {
            return Err(format!($($broken)*));
        }
    }};
}

pub(super) fn check(record: &Record) -> Result<(), String> {
    require!(record.log.len() as u64 == record.newest_landed() + 1, "the log has a gap");
    let id = |lines: &Vec<Value>| {
        lines[0]["commitInfo"]["operationParameters"]["id"].as_str().unwrap().parse().unwrap()
    };
    let order: Vec<usize> = record.log.values().skip(1).map(id).collect();
    check_outcomes(record, &order)?;
    check_numbering(record)?;
    check_losses(record)?;

    let mut versions = vec![Contents::default()];
    for &id in &order {
        versions.push(apply(&versions, &record.attempts[id])?);
    }
    for Sighting { version, at_least, contents, numbers } in &record.sightings {
        require!(
            BTreeSet::from_iter(numbers).len() == numbers.len(),
            "rows of {version} share a number"
        );
        require!(version >= at_least, "a reader got version {version} after {at_least}");
        let serial = &versions[*version as usize];
        require!(contents == serial, "{version} has {contents:?}, the serial order {serial:?}");
    }
    for attempt in &record.attempts {
        if let (Outcome::Duplicate, Change::Load { batch, .. }) = (attempt.outcome, attempt.change)
        {
            require!(versions[order.len()].batch >= Some(batch), "batch {batch} was dropped");
        }
    }
    Ok(())
}

/// Each writer was told the truth.
fn check_outcomes(record: &Record, order: &[usize]) -> Result<(), String> {
    for (id, Attempt { outcome, .. }) in record.attempts.iter().enumerate() {
        let found: Vec<u64> =
            (1..).zip(order).filter(|(_, at)| **at == id).map(|at| at.0).collect();
        match outcome {
            Outcome::Committed(version) => {
                require!(found == [*version], "{id} was acknowledged as {version}, is {found:?}");
            }
            Outcome::Duplicate | Outcome::Failed => {
                require!(found.is_empty(), "{id} was told {outcome:?}, but is {found:?}");
            }
            Outcome::Unknown => {
                require!(found.len() <= 1, "{id} landed at {found:?}");
            }
        }
    }
    Ok(())
}

/// In-commit timestamps rise, no row id is given twice, and a file that returns keeps its ids.
fn check_numbering(record: &Record) -> Result<(), String> {
    let lines = || record.log.values().flatten();
    let times: Vec<_> =
        lines().filter_map(|l| l["commitInfo"]["inCommitTimestamp"].as_i64()).collect();
    require!(times.is_sorted_by(|a, b| a < b), "the commit times are {times:?}");
    let (mut first_ids, mut next) = (BTreeMap::new(), 0);
    for add in lines().map(|line| &line["add"]) {
        let (Some(path), Some(id)) = (add["path"].as_str(), add["baseRowId"].as_u64()) else {
            continue;
        };
        match first_ids.insert(path, id) {
            Some(old) => require!(old == id, "the rows of {path} moved from id {old} to {id}"),
            None => require!(id >= next, "{path} starts at id {id}, not {next} or later"),
        }
        let stats: Value = serde_json::from_str(add["stats"].as_str().unwrap()).unwrap();
        next = next.max(id + stats["numRecords"].as_u64().unwrap());
    }
    Ok(())
}

/// Only a version that was replaced long ago may lack a file. A remove is dated before its commit
/// lands, by a clock that is a little wrong, so half of the retention is all that is sure.
fn check_losses(record: &Record) -> Result<(), String> {
    for Loss { version, millis } in &record.losses {
        let age = record.landed_millis.get(&(version + 1)).map_or(0, |end| millis - end);
        let is_old = age > FILE_RETENTION_MILLIS as i64 / 2;
        require!(is_old, "{version} lacks a file {age} ms after it was current");
    }
    Ok(())
}

fn apply(
    versions: &[Contents],
    &Attempt { change, amount, .. }: &Attempt,
) -> Result<Contents, String> {
    let mut table = versions[versions.len() - 1].clone();
    let sum = |key| table.sums.get(&key).copied().unwrap_or(0);
    let (key, added) = match change {
        Change::Append { key } => (key, amount),
        Change::Load { key, batch } => {
            require!(table.batch < Some(batch), "batch {batch} was loaded again");
            table.batch = Some(batch);
            (key, amount)
        }
        Change::Derive { from, key } => (key, sum(from) + amount),
        Change::Merge { key } => (key, sum(key) + amount),
        Change::Overwrite { key } => {
            (key, std::mem::take(&mut table.sums).values().sum::<u64>() + amount)
        }
        Change::Compact { .. } => return Ok(table),
        Change::Delete { key } => {
            table.sums.remove(&key);
            return Ok(table);
        }
        Change::Alter => return Ok(Contents { added_columns: table.added_columns + 1, ..table }),
        Change::Restore { version } => {
            return Ok(Contents { batch: table.batch, ..versions[version as usize].clone() });
        }
    };
    *table.sums.entry(key).or_default() += added;
    if matches!(change, Change::Append { .. } | Change::Load { .. }) {
        *table.sums.entry((key + 1) % KEYS).or_default() += added;
    }
    Ok(table)
}

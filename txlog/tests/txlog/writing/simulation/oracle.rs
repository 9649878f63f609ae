//! Judges a schedule by running its transactions again, one at a time, in the order of the log.
//!
//! The model knows no files. It repeats what each transaction *meant*, so a commit that acted on
//! stale rows leaves the table with other sums than the model's.

use std::collections::BTreeMap;

use serde_json::Value;

/// What a transaction means to do. Most also add an amount of their own.
#[derive(Debug, Clone, Copy)]
pub(super) enum Change {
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
    /// Doubles a key's sum.
    Update {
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
    /// Adds one to a property.
    Count,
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
    pub(super) counter: u64,
    pub(super) batch: Option<i64>,
}

/// What a reader saw.
#[derive(Debug)]
pub(super) struct Sighting {
    pub(super) version: u64,
    /// The version that it asked for, or that had been acknowledged before it began.
    pub(super) at_least: u64,
    pub(super) contents: Contents,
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
    /// By id.
    attempts: Vec<Attempt>,
    pub(super) sightings: Vec<Sighting>,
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
    pub(super) fn landed(&mut self, version: u64, text: &[u8]) -> bool {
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
    ($promise:expr, $($broken:tt)*) => {
        let is_kept: bool = $promise;
        if !is_kept {
            return Err(format!($($broken)*));
        }
    };
}

pub(super) fn check(record: &Record) -> Result<(), String> {
    require!(record.log.len() as u64 == record.newest_landed() + 1, "the log has a gap");
    let id = |lines: &Vec<Value>| {
        lines[0]["commitInfo"]["operationParameters"]["id"].as_str().unwrap().parse().unwrap()
    };
    let order: Vec<usize> = record.log.values().skip(1).map(id).collect();
    check_outcomes(record, &order)?;
    check_numbering(record)?;

    let mut versions = vec![Contents::default()];
    for &id in &order {
        versions.push(apply(versions[versions.len() - 1].clone(), &record.attempts[id])?);
    }
    for Sighting { version, at_least, contents } in &record.sightings {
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

/// In-commit timestamps rise, and no row id is given twice.
fn check_numbering(record: &Record) -> Result<(), String> {
    let lines = || record.log.values().flatten();
    let times: Vec<_> =
        lines().filter_map(|l| l["commitInfo"]["inCommitTimestamp"].as_i64()).collect();
    require!(times.is_sorted_by(|a, b| a < b), "the commit times are {times:?}");
    let ids: Vec<_> = lines().filter_map(|line| line["add"]["baseRowId"].as_i64()).collect();
    require!(ids.is_sorted_by(|a, b| a + 5 <= *b), "files of 5 rows start at the ids {ids:?}");
    Ok(())
}

fn apply(
    mut table: Contents,
    &Attempt { change, amount, .. }: &Attempt,
) -> Result<Contents, String> {
    let sum = |key| table.sums.get(&key).copied().unwrap_or(0);
    let (key, added) = match change {
        Change::Append { key } => (key, amount),
        Change::Load { key, batch } => {
            require!(table.batch < Some(batch), "batch {batch} was loaded again");
            table.batch = Some(batch);
            (key, amount)
        }
        Change::Derive { from, key } => (key, sum(from) + amount),
        Change::Update { key } => (key, sum(key) + amount),
        Change::Overwrite { key } => {
            (key, std::mem::take(&mut table.sums).values().sum::<u64>() + amount)
        }
        Change::Compact { .. } => return Ok(table),
        Change::Count => return Ok(Contents { counter: table.counter + 1, ..table }),
    };
    *table.sums.entry(key).or_default() += added;
    Ok(table)
}

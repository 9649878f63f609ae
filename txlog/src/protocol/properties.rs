//! The table properties that writers obey.
//!
//! A `delta.` property binds every engine: one that we do not know may promise a feature that the
//! protocol lacks, and a malformed value makes Spark refuse the table. So we set only those that
//! we can check, and carry the rest over untouched.

use std::time::Duration;

use super::known_features;
use crate::Metadata;

pub(crate) const APPEND_ONLY: &str = "delta.appendOnly";
pub(crate) const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
pub(crate) const CHECKPOINT_POLICY: &str = "delta.checkpointPolicy";
pub(crate) const COLUMN_MAPPING: &str = "delta.columnMapping.mode";
pub(crate) const DELETION_VECTORS: &str = "delta.enableDeletionVectors";
pub(crate) const ICEBERG_COMPATIBLE: &str = "delta.enableIcebergCompatV2";
pub(crate) const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub(crate) const ROW_TRACKING: &str = "delta.enableRowTracking";
pub(crate) const ROW_TRACKING_SUSPENDED: &str = "delta.rowTrackingSuspended";
pub(crate) const STATS_AS_JSON: &str = "delta.checkpoint.writeStatsAsJson";
pub(crate) const STATS_AS_STRUCT: &str = "delta.checkpoint.writeStatsAsStruct";
pub(crate) const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
pub(crate) const TOMBSTONE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub(crate) const TYPE_WIDENING: &str = "delta.enableTypeWidening";
pub(crate) const UNIVERSAL_FORMATS: &str = "delta.universalFormat.enabledFormats";

pub(crate) const VARIANT_SHREDDING: &str = "delta.enableVariantShredding";
const AUTO_COMPACT: &str = "delta.autoOptimize.autoCompact";
const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
const ISOLATION_LEVEL: &str = "delta.isolationLevel";
const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";
const LOG_RETENTION: &str = "delta.logRetentionDuration";
const TARGET_FILE_SIZE: &str = "delta.targetFileSize";

/// Scripts for Spark give these beside a feature. They are not stored: the feature raises the protocol.
pub(crate) const PROTOCOL_VERSIONS: [&str; 2] =
    ["delta.minReaderVersion", "delta.minWriterVersion"];

/// With a feature's name after it, this asks for that feature, and is not stored either.
pub(crate) const FEATURE_PREFIX: &str = "delta.feature.";

// Writers keep these up to date, and users never set them.
pub(crate) const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub(crate) const PROTECTED_BEFORE: &str = "delta.requireCheckpointProtectionBeforeVersion";
pub(crate) const ROW_ID_COLUMN: &str = "delta.rowTracking.materializedRowIdColumnName";
pub(crate) const ROW_VERSION_COLUMN: &str =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
pub(crate) const TIMESTAMPS_SINCE_TIME: &str = "delta.inCommitTimestampEnablementTimestamp";
pub(crate) const TIMESTAMPS_SINCE_VERSION: &str = "delta.inCommitTimestampEnablementVersion";

/// Delta's defaults.
const DEFAULT_CHECKPOINT_INTERVAL: u64 = 10;
const DEFAULT_LOG_RETENTION: Duration = Duration::from_hours(30 * 24);
const DEFAULT_TOMBSTONE_RETENTION: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Copy)]
enum Kind {
    /// A whole number of at least this.
    Number(i32),
    Size,
    Span,
    Columns,
    /// Any of these words, with commas between.
    SomeOf(&'static [&'static str]),
    OneOf(&'static [&'static str]),
}

const FLAG: Kind = Kind::OneOf(&["true", "false"]);

const SETTABLE: &[(&str, Kind)] = &[
    (APPEND_ONLY, FLAG),
    (AUTO_COMPACT, Kind::OneOf(&["true", "false", "auto"])),
    (CHANGE_FEED, FLAG),
    (CHECKPOINT_INTERVAL, Kind::Number(1)),
    (CHECKPOINT_POLICY, Kind::OneOf(&["classic", "v2"])),
    (COLUMN_MAPPING, Kind::OneOf(&["none", "name", "id"])),
    (DELETION_VECTORS, FLAG),
    (ICEBERG_COMPATIBLE, FLAG),
    (IN_COMMIT_TIMESTAMPS, FLAG),
    (ISOLATION_LEVEL, Kind::OneOf(&["Serializable", "WriteSerializable"])),
    (LOG_CLEANUP, FLAG),
    (LOG_RETENTION, Kind::Span),
    (PROTOCOL_VERSIONS[0], Kind::Number(1)),
    (PROTOCOL_VERSIONS[1], Kind::Number(1)),
    (ROW_TRACKING, FLAG),
    (STATS_AS_JSON, FLAG),
    (STATS_AS_STRUCT, FLAG),
    (STATS_COLUMNS, Kind::Columns),
    (TARGET_FILE_SIZE, Kind::Size),
    (TOMBSTONE_RETENTION, Kind::Span),
    (TYPE_WIDENING, FLAG),
    (UNIVERSAL_FORMATS, Kind::SomeOf(&["iceberg", "hudi"])),
    // The rest tune other engines, and change no table's meaning.
    ("delta.autoOptimize.optimizeWrite", FLAG),
    ("delta.checkpointRetentionDuration", Kind::Span),
    ("delta.dataSkippingNumIndexedCols", Kind::Number(-1)),
    ("delta.dataSkippingStringPrefixLength", Kind::Number(0)),
    (VARIANT_SHREDDING, FLAG),
    ("delta.randomizeFilePrefixes", FLAG),
    ("delta.randomPrefixLength", Kind::Number(1)),
    ("delta.setTransactionRetentionDuration", Kind::Span),
    ("delta.tuneFileSizesForRewrites", FLAG),
];

/// Checks a property that a user gives, and returns it in the spelling that every engine knows.
pub(crate) fn checked(key: &str, value: &str) -> Result<(String, String), String> {
    if !key.to_ascii_lowercase().starts_with("delta.") {
        return Ok((key.to_owned(), value.to_owned()));
    }
    if let Some(feature) = key.to_ascii_lowercase().strip_prefix(FEATURE_PREFIX) {
        let feature =
            known_features::spelling(feature).filter(|it| known_features::can_require(it));
        return match (feature, &*value.to_ascii_lowercase()) {
            (Some(it), "supported" | "enabled") => {
                Ok((format!("{FEATURE_PREFIX}{it}"), value.into()))
            }
            (Some(_), _) => {
                Err(format!("the property `{key}` = `{value}` is malformed; give supported"))
            }
            (None, _) => Err(format!("Photic does not add the feature of `{key}`; leave it out")),
        };
    }
    let Some(&(key, kind)) = SETTABLE.iter().find(|(known, _)| known.eq_ignore_ascii_case(key))
    else {
        return Err(format!("Photic does not set the property `{key}`; leave it out"));
    };
    let listed;
    let value = match kind {
        Kind::Columns => column_paths(value).map(|_| value).ok_or("names like `a, s.b`".to_owned()),
        Kind::SomeOf(words) => {
            listed = value.to_ascii_lowercase().replace(' ', "");
            let is_known = listed.split(',').all(|word| words.contains(&word));
            is_known.then_some(&*listed).ok_or_else(|| format!("any of {}", words.join(", ")))
        }
        Kind::Number(least) if value.parse::<i32>().is_ok_and(|number| number >= least) => {
            Ok(value)
        }
        Kind::Number(least) => Err(format!("a whole number from {least} up")),
        Kind::Size => size(value).map(|_| value).ok_or("bytes, or a size like `100mb`".to_owned()),
        Kind::Span => span(value).map(|_| value).ok_or("a span like `interval 7 days`".to_owned()),
        Kind::OneOf(words) => {
            let word = words.iter().find(|word| word.eq_ignore_ascii_case(value));
            word.copied().ok_or_else(|| format!("one of {}", words.join(", ")))
        }
    }
    .map_err(|wanted| format!("the property `{key}` = `{value}` is malformed; give {wanted}"))?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Whether writers maintain `key`, so that it outlives any change that a user makes.
pub(crate) fn is_bookkeeping(key: &str) -> bool {
    let kept = [ROW_ID_COLUMN, ROW_VERSION_COLUMN, TIMESTAMPS_SINCE_TIME, TIMESTAMPS_SINCE_VERSION];
    [MAX_COLUMN_ID, PROTECTED_BEFORE].contains(&key) || kept.contains(&key)
}

/// Whether the property `key` has this value, in any case.
pub(crate) fn is(metadata: &Metadata, key: &str, value: &str) -> bool {
    metadata.configuration.get(key).is_some_and(|found| found.eq_ignore_ascii_case(value))
}

pub(crate) fn is_on(metadata: &Metadata, key: &str) -> bool {
    is(metadata, key, "true")
}

impl Metadata {
    /// The size that `delta.targetFileSize` asks of data files, in bytes.
    pub fn target_file_size(&self) -> Option<u64> {
        size(self.configuration.get(TARGET_FILE_SIZE)?)
    }

    /// Whether `delta.autoOptimize.autoCompact` asks writers to compact small files.
    pub fn compacts_after_writes(&self) -> bool {
        is_on(self, AUTO_COMPACT) || is(self, AUTO_COMPACT, "auto")
    }

    /// The paths of the columns that `delta.dataSkippingStatsColumns` asks for statistics on.
    pub fn statistics_columns(&self) -> Option<Vec<Vec<String>>> {
        column_paths(self.configuration.get(STATS_COLUMNS)?)
    }

    /// Whether `delta.universalFormat.enabledFormats` asks writers for the metadata of `format`.
    pub(super) fn wants_format(&self, format: &str) -> bool {
        let formats = self.configuration.get(UNIVERSAL_FORMATS);
        formats.is_some_and(|all| all.split(',').any(|it| it.trim().eq_ignore_ascii_case(format)))
    }

    /// What data files call the columns that keep a row's id and the version that last changed it,
    /// if the table tracks rows.
    pub fn row_tracking_columns(&self) -> Option<[&str; 2]> {
        let name = |key| self.configuration.get(key).map(String::as_str);
        is_on(self, ROW_TRACKING)
            .then(|| Some([name(ROW_ID_COLUMN)?, name(ROW_VERSION_COLUMN)?]))?
    }
}

/// `name` or `id`, if columns are mapped.
pub(crate) fn column_mapping(metadata: &Metadata) -> Option<&'static str> {
    ["name", "id"].into_iter().find(|mode| is(metadata, COLUMN_MAPPING, mode))
}

pub(crate) fn is_write_serializable(metadata: &Metadata) -> bool {
    is(metadata, ISOLATION_LEVEL, "WriteSerializable")
}

pub(crate) fn checkpoint_interval(metadata: &Metadata) -> u64 {
    let given = metadata.configuration.get(CHECKPOINT_INTERVAL).and_then(|text| text.parse().ok());
    given.filter(|&commits| commits > 0).unwrap_or(DEFAULT_CHECKPOINT_INTERVAL)
}

/// The time before which commits have expired. `None` keeps them all.
pub(crate) fn log_cutoff(metadata: &Metadata, now: i64) -> Option<i64> {
    let retention = retention(metadata, LOG_RETENTION, DEFAULT_LOG_RETENTION);
    cutoff(retention?, now).filter(|_| !is(metadata, LOG_CLEANUP, "false"))
}

/// The time before which tombstones have expired. `None` keeps them all.
pub(crate) fn tombstone_cutoff(metadata: &Metadata, now: i64) -> Option<i64> {
    cutoff(tombstone_retention(metadata)?, now)
}

pub(crate) fn tombstone_retention(metadata: &Metadata) -> Option<Duration> {
    retention(metadata, TOMBSTONE_RETENTION, DEFAULT_TOMBSTONE_RETENTION)
}

/// A span that we cannot read may be longer than the default, so it expires nothing.
fn retention(metadata: &Metadata, key: &str, default: Duration) -> Option<Duration> {
    metadata.configuration.get(key).map_or(Some(default), |text| span(text))
}

fn cutoff(retention: Duration, now: i64) -> Option<i64> {
    now.checked_sub(retention.as_millis().try_into().ok()?)
}

/// Reads ``a, s.b, `c.d` ``. Between backticks, two of them stand for one.
fn column_paths(text: &str) -> Option<Vec<Vec<String>>> {
    let (mut paths, mut path, mut rest) = (Vec::new(), Vec::new(), text.trim());
    while !rest.is_empty() {
        let mut name = Vec::new();
        while let Some(quoted) = rest.strip_prefix('`') {
            let piece;
            (piece, rest) = quoted.split_once('`')?;
            name.push(piece);
        }
        if name.is_empty() {
            let plain;
            (plain, rest) = rest.split_at(rest.find(['.', ',', '`', ' ']).unwrap_or(rest.len()));
            name.push(Some(plain).filter(|it| !it.is_empty())?);
        }
        path.push(name.join("`"));
        rest = rest.trim_start();
        if !rest.starts_with('.') {
            paths.push(std::mem::take(&mut path));
        }
        if !rest.is_empty() {
            rest = Some(rest.strip_prefix(['.', ','])?.trim_start()).filter(|it| !it.is_empty())?;
        }
    }
    Some(paths)
}

/// Reads `1048576` or `1mb`. As in Spark, each unit is 1,024 of the last.
fn size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (count, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim();
    let power =
        ["", "k", "m", "g"].iter().position(|&it| it == unit.strip_suffix('b').unwrap_or(unit))?;
    count.parse::<u64>().ok()?.checked_mul(1 << (10 * power)).filter(|&bytes| bytes > 0)
}

/// Reads `interval 1 week 2 days`, where the first word is optional. Months have no fixed length.
fn span(text: &str) -> Option<Duration> {
    let text = text.to_ascii_lowercase();
    let words: Vec<&str> = text.split_whitespace().collect();
    let terms = words.strip_prefix(&["interval"]).unwrap_or(&words);
    let (terms @ [_, ..], []) = terms.as_chunks() else { return None };
    terms.iter().try_fold(Duration::ZERO, |sum, [count, unit]| {
        let unit = match unit.strip_suffix('s').unwrap_or(unit) {
            "millisecond" => Duration::from_millis(1),
            "second" => Duration::from_secs(1),
            "minute" => Duration::from_mins(1),
            "hour" => Duration::from_hours(1),
            "day" => Duration::from_hours(24),
            "week" => Duration::from_hours(7 * 24),
            _ => return None,
        };
        sum.checked_add(unit.checked_mul(count.parse().ok()?)?)
    })
}

pub(crate) fn has_change_feed(metadata: &Metadata) -> bool {
    is_on(metadata, CHANGE_FEED)
}

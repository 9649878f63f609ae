//! The command line. These comments are its `--help`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use photic::StorageOptions;
use photic_formats::ReadOptions;

use crate::error::Error;
use crate::text_arguments::TextArguments;

const EXAMPLES: &str = r#"Examples:
  photic sql "select * from 'may.csv' limit 5"    query a file
  photic write data/sales may.csv                 make a Delta table of it
  photic sql --warehouse lake                     open a prompt, whose tables are kept in lake
  photic describe data/sales                      see a table's columns, and what maintenance it needs"#;

const SQL_EXAMPLES: &str = r#"Examples:
  photic sql "select region, sum(amount) from 'in/*.csv' group by region"
  photic sql --warehouse lake "create table sales as select * from 'may.csv'"
  photic sql --warehouse lake --param id=7 "select * from sales where id = :id"
  photic sql -t sales=data/sales "select * from sales version as of 3" -o old.csv"#;

const WRITE_EXAMPLES: &str = "\
Examples:
  photic write data/sales may.csv --partition-by region
  photic write data/sales june.csv.gz july.parquet --mode append --day-first
  photic write data/sales east.csv --mode overwrite --replace-where \"region = 'east'\"";

const STREAM_EXAMPLES: &str = r#"Examples:
  photic stream data/raw data/clicks --app-id clicks --sql "select * from source where kind = 'click'"
  photic stream data/clicks data/totals --app-id totals --once --sql \
    "merge into target using (select page, count(*) n from source group by page) new
     on target.page = new.page
     when matched then update set n = target.n + new.n when not matched then insert *""#;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  photic completions bash > ~/.local/share/bash-completion/completions/photic
  photic completions fish > ~/.config/fish/completions/photic.fish";

/// Query and change Delta Lake tables.
#[derive(Parser)]
#[command(name = "photic", version, after_help = EXAMPLES)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// A folder or URL whose schemas, tables and views keep their names between runs
    /// [default: $PHOTIC_WAREHOUSE]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) warehouse: Option<String>,

    /// Threads to compute on [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    pub(crate) threads: Option<NonZeroUsize>,

    /// The memory that queries may hold before they spill, such as 256MiB [default: 80% of all]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    pub(crate) memory_limit: Option<usize>,

    /// Where rows wait that do not fit in memory [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) spill_dir: Option<PathBuf>,

    /// Whose SQL statements are in: spark or datafusion [default: $PHOTIC_DIALECT, or else spark]
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) dialect: Option<String>,

    /// A credential or setting for S3, GCS or Azure, such as aws_region=eu-west-1
    #[arg(long = "storage-option", global = true, value_name = "KEY=VALUE")]
    storage_options: Vec<String>,

    /// Let a table's log name files outside its folder, as a shallow clone's does
    #[arg(long, global = true)]
    pub(crate) allow_external_files: bool,

    /// The zone of partition times that were written with no offset, as Spark may write them
    /// [default: UTC]
    #[arg(long, global = true, value_name = "ZONE")]
    pub(crate) partition_time_zone: Option<String>,

    /// The Unity Catalog server of names like catalog.schema.table. Its token is read from
    /// PHOTIC_CATALOG_TOKEN [default: PHOTIC_CATALOG]
    #[cfg(feature = "unity")]
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) catalog: Option<String>,

    /// Append OpenLineage events to this file, for each statement and micro-batch
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) lineage: Option<PathBuf>,

    /// Whom the history names for each commit [default: this process's user]
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) user: Option<String>,
}

impl Arguments {
    pub(crate) fn of_process() -> Self {
        Self::parse_from(std::env::args_os().map(unlike_an_option))
    }

    pub(crate) fn text(&self) -> ReadOptions {
        match &self.command {
            Command::Sql(Sql { text, merge_schema, .. })
            | Command::Write(Write { text, merge_schema, .. }) => {
                ReadOptions::from(text.clone()).merge_schema(*merge_schema)
            }
            Command::Stream(Stream { text, .. }) => text.clone().into(),
            _ => ReadOptions::new(),
        }
    }

    /// These are split here, since the parser's own errors would repeat a secret.
    pub(crate) fn storage(&self) -> Result<StorageOptions, Error> {
        let options = self.storage_options.iter().map(|option| pair(option));
        let options: Result<_, _> = options.collect();
        options.map_err(|cause| Error::Usage(format!("invalid --storage-option: {cause}")))
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run SQL from the argument, a file, standard input or a prompt
    #[command(after_help = SQL_EXAMPLES)]
    Sql(Sql),
    /// Write rows to a Delta table in one commit, creating the table if it is missing
    #[command(after_help = WRITE_EXAMPLES)]
    Write(Write),
    /// Feed one Delta table's rows through SQL into another, exactly once
    #[command(after_help = STREAM_EXAMPLES)]
    Stream(Stream),
    /// Show a Delta table's version, size, features, properties and columns
    #[command(after_help = "Example:\n  photic describe data/sales")]
    Describe(Describe),
    /// List a Delta table's commits, newest first
    #[command(after_help = "Example:\n  photic history data/sales --limit 5")]
    History(History),
    /// Print a script that makes a shell complete these commands
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: Shell },
}

#[derive(Args)]
pub(crate) struct Sql {
    /// Statements, separated by `;`
    #[arg(conflicts_with = "file")]
    pub(crate) sql: Option<String>,

    /// Read the statements from this file
    #[arg(short, long)]
    pub(crate) file: Option<PathBuf>,

    /// Name a Delta table, or a file, folder or glob of CSV, JSON or Parquet
    #[arg(short, long = "table", value_name = "NAME=LOCATION", value_parser = pair)]
    pub(crate) tables: Vec<(String, String)>,

    /// A text value for `:NAME` in the statements
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = pair)]
    pub(crate) parameters: Vec<(String, String)>,

    /// Let the CSV files of a folder or a glob have different columns
    #[arg(long)]
    merge_schema: bool,

    /// How to print rows [default: as the extension of --output says, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write rows to this file instead of standard output. A name that ends in .gz compresses them
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,

    /// The most rows of a table to show on a terminal
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub(crate) max_rows: usize,

    /// What runs the query
    #[arg(long, value_enum, default_value_t = Engine::Photic)]
    pub(crate) engine: Engine,

    /// Print a JSON line of statistics for each statement on standard error
    #[arg(long)]
    pub(crate) stats: bool,

    #[command(flatten)]
    text: TextArguments,
}

impl Sql {
    pub(crate) fn format(&self) -> Result<Format, Error> {
        if let Some(format) = self.format {
            return Ok(format);
        }
        let name = self.output.as_ref().and_then(|path| path.file_name()).unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        Ok(match name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1 {
            "csv" => Format::Csv,
            "tsv" => Format::Tsv,
            "json" | "jsonl" | "ndjson" => Format::Json,
            "parquet" | "parq" | "pq" => Format::Parquet,
            "arrow" | "arrows" => Format::Arrow,
            other @ ("avro" | "orc" | "feather" | "ipc" | "xls" | "xlsx" | "bz2" | "xz" | "zip"
            | "zst") => {
                let remedy = "name it .csv, .tsv, .json, .parquet or .arrow, or give --format";
                return Err(Error::Usage(format!("Photic writes no .{other} file; {remedy}")));
            }
            _ => Format::Table,
        })
    }
}

#[derive(Args)]
pub(crate) struct Write {
    /// The Delta table's path or URL, or its name in the warehouse
    pub(crate) table: String,

    /// Delta tables, or files, folders or globs of CSV, JSON or Parquet
    #[arg(required = true, value_name = "INPUT")]
    pub(crate) inputs: Vec<String>,

    /// What to do if the table exists
    #[arg(long, value_enum, default_value_t = Mode::Error)]
    pub(crate) mode: Mode,

    /// Partition a new table by these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,

    /// Give a new table these columns for OPTIMIZE to cluster by
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "partition_by")]
    pub(crate) cluster_by: Vec<String>,

    /// Overwrite only the rows for which this SQL condition holds, as all the new rows must
    #[arg(long, value_name = "CONDITION")]
    pub(crate) replace_where: Option<String>,

    /// Add the inputs' new columns to the table
    #[arg(long)]
    pub(crate) merge_schema: bool,

    /// Give a new table a property
    #[arg(long = "property", value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) properties: Vec<(String, String)>,

    /// Who is writing, so that a batch is committed at most once
    #[arg(long, value_name = "ID", requires = "batch_id")]
    pub(crate) app_id: Option<String>,

    /// Write nothing if the app has committed this batch or a later one
    #[arg(long, value_name = "N", requires = "app_id")]
    pub(crate) batch_id: Option<i64>,

    #[command(flatten)]
    text: TextArguments,
}

#[derive(Args)]
pub(crate) struct Stream {
    /// The path or URL of the Delta table to follow
    pub(crate) source: String,

    /// That of the one to write to, which is created if it is missing
    pub(crate) target: String,

    /// A query of `source`, whose rows are appended, or a MERGE INTO target
    #[arg(long, default_value = "select * from source")]
    pub(crate) sql: String,

    /// The name under which the target keeps the stream's offset
    #[arg(long, value_name = "ID")]
    pub(crate) app_id: String,

    /// Exit when the backlog is drained, instead of waiting for more
    #[arg(long)]
    pub(crate) once: bool,

    /// What to read of the source
    #[arg(long, value_enum, default_value_t = Reading::Appends)]
    pub(crate) mode: Reading,

    /// The most files in a micro-batch [default: 1000]
    #[arg(long, value_name = "N")]
    pub(crate) max_files: Option<NonZeroUsize>,

    /// The most bytes of files in a micro-batch [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(crate) max_bytes: Option<usize>,

    /// Go on when the source's columns change, and add new ones to the target
    #[arg(long)]
    pub(crate) allow_schema_changes: bool,

    /// Go on though the target was overwritten, replaced or emptied, and add only new rows
    #[arg(long)]
    pub(crate) allow_target_overwrites: bool,

    /// How long to wait before looking again for new commits
    #[arg(long, value_name = "MS", default_value_t = 500)]
    pub(crate) poll_ms: u64,

    /// Name another table that the SQL reads
    #[arg(short, long = "table", value_name = "NAME=LOCATION", value_parser = pair)]
    pub(crate) tables: Vec<(String, String)>,

    /// Partition a new target by these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,

    /// Give a new target a property
    #[arg(long = "property", value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) properties: Vec<(String, String)>,

    #[command(flatten)]
    text: TextArguments,
}

#[derive(Args)]
pub(crate) struct Describe {
    /// The Delta table's path or URL, or its name in the warehouse
    pub(crate) table: String,

    /// How to print it. All but `table` give the row of DESCRIBE DETAIL
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub(crate) format: Format,
}

#[derive(Args)]
pub(crate) struct History {
    /// The Delta table's path or URL, or its name in the warehouse
    pub(crate) table: String,

    /// List only this many commits
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<u64>,

    /// How to print them. All but `table` give every column of DESCRIBE HISTORY
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub(crate) format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns
    Table,
    /// With a header line
    Csv,
    /// As CSV, with tabs between the fields
    Tsv,
    /// One object a line
    Json,
    /// A Parquet file, which holds the rows of one query
    Parquet,
    /// An Arrow IPC stream
    Arrow,
    /// Compute every row and print none
    None,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Engine {
    /// Photic, falling back to DataFusion for what it lacks
    Photic,
    /// DataFusion's own Parquet reader and operators, as a baseline
    Datafusion,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Mode {
    /// Fail
    Error,
    /// Add the rows to it
    Append,
    /// Put the rows in place of its own
    Overwrite,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Reading {
    /// Its rows, and then those that are added. An update or a delete is an error
    Appends,
    /// The same, leaving out the commits that update or delete rows
    SkipChanges,
    /// Its rows as inserts, and then its change feed
    ChangeFeed,
    /// All its rows after each change. A query's rows then replace the target's
    Complete,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, then `=`, then its value"),
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse::<ByteSize>().map_err(|_| "expected a size, such as 256MiB or 2GB")?;
    Ok(size.as_u64().try_into().unwrap_or(usize::MAX))
}

/// SQL that starts with a `--` comment gets a space before it, so that it is not taken for an option.
fn unlike_an_option(argument: OsString) -> OsString {
    let is_option = |line: &str| line.split_once('=').is_some_and(|(name, _)| !name.contains(' '));
    match argument.to_str().and_then(|it| it.strip_prefix("--")?.split_once('\n')) {
        Some((line, _)) if !is_option(line) => format!(" {}", argument.display()).into(),
        _ => argument,
    }
}

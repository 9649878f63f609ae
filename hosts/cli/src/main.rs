//! The `photic` command. Rows go to standard output, and all else to standard error.

mod arguments;
mod describe;
mod error;
mod json_maps;
mod output;
mod setup;
mod sql;
mod tables;
mod text;
mod write;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use clap::Parser;
use photic::OpenOptions;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arguments::{Arguments, Command};
use crate::error::{Error, Result};
use crate::setup::Setup;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The stack of the thread that plans. Plans are walked by recursion, and generated SQL can be
/// thousands of nodes deep. Pages that are never touched cost nothing.
const PLANNER_STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Every panic comes back as an error, and the Parquet decoder's only mean a damaged file.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let planner = thread::Builder::new().stack_size(PLANNER_STACK_BYTES);
    let outcome = match planner.spawn(move || run(arguments)) {
        Ok(planner) => planner.join().unwrap_or_else(|panic| Err(Error::bug(&*panic))),
        Err(cause) => Err(Error::Threads(cause.into())),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all it wants, as `head` has.
        Err(error) if error.is_closed_pipe() => ExitCode::SUCCESS,
        Err(error) => {
            report(format_args!("error: {error}"));
            error.exit_code()
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    let open = OpenOptions::new().allow_external_files(arguments.allow_external_files);
    let storage = arguments.storage()?;
    let Arguments { command, threads, .. } = arguments;
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool: Arc<ThreadPool> = pool.map_err(|cause| Error::Threads(cause.into()))?.into();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(threads).enable_all().build();
    let runtime = runtime.map_err(|cause| Error::Threads(cause.into()))?;
    let setup = Setup { open: open.pool(pool.clone()), pool, storage };
    let outcome = match command {
        Command::Sql(arguments) => runtime.block_on(sql::run(arguments, &setup)),
        Command::Write(arguments) => runtime.block_on(write::run(arguments, &setup)),
        Command::Describe(arguments) => runtime.block_on(describe::detail(arguments, &setup)),
        Command::History(arguments) => runtime.block_on(describe::history(arguments, &setup)),
    };
    runtime.shutdown_background();
    outcome
}

/// Prints a line on standard error. If that is closed there is nobody to tell.
fn report(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

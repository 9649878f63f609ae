//! The `photic` command. Rows go to standard output, and all else to standard error.

mod arguments;
mod baseline;
mod commands;
mod completion;
mod describe;
mod destination;
mod error;
mod inputs;
mod interrupt;
mod output;
mod progress;
mod prompt;
mod setup;
mod sql;
mod stream;
mod tables;
mod text_arguments;
mod write;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use clap::CommandFactory;
use futures::future::{self, Either};
use photic::operators::{Executor, MemoryBudget};
use photic::{OpenOptions, WriteOptions};
use photic_datafusion::integrations::lineage::LineageFile;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arguments::{Arguments, Command, Format};
use crate::error::{Error, Result};
use crate::output::Output;
use crate::progress::{Progress, report};
use crate::setup::Setup;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The stack of the thread that plans. Plans are walked by recursion, and generated SQL can be
/// thousands of nodes deep. Pages that are never touched cost nothing.
const PLANNER_STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::of_process();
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
    let open = arguments.partition_time_zone.iter().fold(open, OpenOptions::time_zone);
    let (storage, text, progress) = (arguments.storage()?, arguments.text(), Progress::new());
    #[cfg(feature = "unity")]
    let catalog = setup::catalog(arguments.catalog.clone(), &storage)?;
    let Arguments {
        command,
        threads,
        memory_limit,
        spill_dir,
        lineage,
        user,
        dialect,
        warehouse,
        ..
    } = arguments;
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool: Arc<ThreadPool> = pool.map_err(|cause| Error::Threads(cause.into()))?.into();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(threads).enable_all().build();
    let runtime = runtime.map_err(|cause| Error::Threads(cause.into()))?;
    let memory = memory_limit.map_or_else(MemoryBudget::default, MemoryBudget::new);
    let executor = Executor::new().with_pool(pool.clone()).with_memory(memory);
    let executor = spill_dir.into_iter().fold(executor, Executor::with_spill_dir);
    let executor = progress.watching(executor);
    let setup = Setup {
        warehouse: setup::warehouse(warehouse, &storage, user.as_deref())?,
        write: user
            .into_iter()
            .fold(WriteOptions::new().executor(executor.clone()), WriteOptions::user),
        executor,
        dialect: setup::dialect(dialect)?,
        open: open.pool(pool),
        storage,
        #[cfg(feature = "unity")]
        catalog,
        lineage: lineage.map(LineageFile::open).transpose()?,
        text,
        progress,
    };
    let work = async {
        match command {
            Command::Sql(arguments) => sql::run(arguments, &setup).await,
            Command::Write(arguments) => write::run(arguments, &setup).await,
            Command::Stream(arguments) => stream::run(arguments, &setup).await,
            Command::Describe(arguments) => describe::detail(arguments, &setup).await,
            Command::History(arguments) => describe::history(arguments, &setup).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "photic", &mut script);
                Output::new(Format::None, None).write(&script)
            }
        }
    };
    let race = future::select(Box::pin(work), Box::pin(interrupt::interrupted()));
    let outcome = match runtime.block_on(race) {
        Either::Left((outcome, _)) => outcome,
        Either::Right(((), work)) => {
            drop(work);
            // The runtime drops its own tasks meanwhile, and then the signal ends the process.
            loop {
                thread::park();
            }
        }
    };
    runtime.shutdown_background();
    outcome
}

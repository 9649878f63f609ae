//! `photic stream`.

use std::time::Duration;

use photic::{Location, StreamMode, StreamOptions};

use crate::arguments::{Engine, Reading, Stream};
use crate::error::{Error, Result};
use crate::progress::report;
use crate::setup::Setup;
use crate::{tables, write};

pub(crate) async fn run(arguments: Stream, setup: &Setup) -> Result<()> {
    let mode = match arguments.mode {
        Reading::Appends => StreamMode::Appends,
        Reading::SkipChanges => StreamMode::SkipChanges,
        Reading::ChangeFeed => StreamMode::ChangeFeed,
        Reading::Complete => StreamMode::Complete,
    };
    let mut options = StreamOptions::new(&arguments.app_id).mode(mode);
    options = options.allow_schema_changes(arguments.allow_schema_changes);
    options = options.allow_target_overwrites(arguments.allow_target_overwrites);
    options = arguments.max_files.into_iter().fold(options, |it, files| it.max_files(files.get()));
    options = arguments.max_bytes.into_iter().fold(options, |it, bytes| it.max_bytes(bytes as u64));

    let session = setup.session(Engine::Photic);
    tables::register_all(&session, &arguments.tables, setup).await?;
    let source = setup.locate_table(&arguments.source).await?;
    let start = async |target: Location| {
        let stream = session.into_stream(source, &target, &arguments.sql, &options).await?;
        let stream = stream.partition_by(&arguments.partition_by);
        let stream =
            arguments.properties.iter().fold(stream, |it, (key, value)| it.property(key, value));
        Ok::<_, Error>((stream, target))
    };
    let mut has_written = false;
    let (mut stream, target) =
        match (setup.find_target(&arguments.target).await?, setup.kept_name(&arguments.target)) {
            // The name appears with the first micro-batch.
            (None, Some((warehouse, name))) => {
                let create = async |target| {
                    let (mut stream, target) = start(target).await?;
                    let empty =
                        || format!("the source has no rows to make `{name}` of; create that table");
                    report(write::summary(
                        &stream.step().await?.ok_or_else(|| Error::Usage(empty()))?,
                    ));
                    Ok::<_, Error>((stream, target))
                };
                has_written = true;
                warehouse.create_table(&name, false, create).await?
            }
            (target, _) => start(target.expect("only a name can be missing")).await?,
        };
    while !(arguments.once && stream.is_caught_up()) {
        match stream.step().await? {
            Some(written) => {
                has_written = true;
                report(write::summary(&written));
            }
            None if arguments.once => {}
            None => tokio::time::sleep(Duration::from_millis(arguments.poll_ms)).await,
        }
    }
    if !has_written {
        report(format_args!("nothing is new; {target} is up to date"));
    }
    Ok(())
}

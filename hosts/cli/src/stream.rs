//! `photic stream`.

use std::time::Duration;

use photic::{StreamMode, StreamOptions};

use crate::arguments::{Engine, Reading, Stream};
use crate::error::Result;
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
    let mut options = StreamOptions::new(arguments.app_id).mode(mode);
    options = options.allow_schema_changes(arguments.allow_schema_changes);
    options = options.allow_target_overwrites(arguments.allow_target_overwrites);
    options = arguments.max_files.into_iter().fold(options, |it, files| it.max_files(files.get()));
    options = arguments.max_bytes.into_iter().fold(options, |it, bytes| it.max_bytes(bytes as u64));

    let session = setup.session(Engine::Photic);
    tables::register_all(&session, &arguments.tables, setup).await?;
    let (source, target) = (
        setup.locate_table(&arguments.source).await?,
        setup.locate_table(&arguments.target).await?,
    );
    let mut stream = session.into_stream(source, &target, &arguments.sql, &options).await?;
    stream = stream.partition_by(arguments.partition_by);
    stream =
        arguments.properties.into_iter().fold(stream, |it, (key, value)| it.property(key, value));

    let mut has_written = false;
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

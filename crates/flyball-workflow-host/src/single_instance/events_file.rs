//! The file of `--events`. It has a thread of its own, because it may be a pipe that is slow to fill.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use flyball_codec::{Jsonl, NumberedRecord, ReadError, ReadOptions, Records, Warn, decompress};
use flyball_component::Logger;
use flyball_store::{Error, ErrorKind};
use flyball_workflow::Event;

/// A malformed event is logged and left out. The channel closes at the end of the file.
pub(super) fn read(path: PathBuf, log: Logger) -> Receiver<Result<Event, Error>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let name = if path == *"-" { "standard input".into() } else { path.display().to_string() };
        if let Err(error) = send_events(&path, &name, &log, &sender) {
            let _ = sender.send(Err(Error::new(ErrorKind::Io, error.in_file(&name))));
        }
    });
    receiver
}

fn send_events(
    path: &Path,
    name: &str,
    log: &Logger,
    sender: &SyncSender<Result<Event, Error>>,
) -> Result<(), ReadError> {
    let warn: Warn = {
        let log = log.named("flyball");
        let name = name.to_string();
        Arc::new(move |text| log.warn(format_args!("{name}: {text}")))
    };
    for record in Records::new(&Jsonl, &ReadOptions::default(), open(path)?, warn)? {
        let NumberedRecord { line, value } = record?;
        match value.map_err(|error| format!("is {error}")).and_then(Event::new) {
            Ok(event) => {
                if sender.send(Ok(event)).is_err() {
                    break;
                }
            }
            Err(reason) => {
                log.named("events").warn(format_args!("{name}:{line}: rejected, because the event {reason}"));
            }
        }
    }
    Ok(())
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    if path == "-" { Ok(Box::new(io::stdin())) } else { decompress(File::open(path)?, path) }
}

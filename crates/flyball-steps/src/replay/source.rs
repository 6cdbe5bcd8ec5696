//! The only source of a replay.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use flyball_engine::{Ack, Batch, JobError, Origin, Pull, Source, SourceProjection};
use flyball_json::{Object, Value};

use super::letters::{Letters, read};

const MAX_READ_AHEAD: usize = 16;

/// A letter and its place, or why there are no more.
type Read = Result<(Value, String), String>;

pub(crate) struct LetterSource {
    letters: Letters,
    reader: Option<Receiver<Read>>,
    sent: usize,
}

/// A letter keeps the `$meta` of its message.
struct Envelope {
    meta: Object,
    place: String,
}

impl LetterSource {
    pub fn new(letters: Letters) -> Self {
        Self { letters, reader: None, sent: 0 }
    }
}

fn start_reader(letters: &Letters) -> Receiver<Read> {
    let (sender, receiver) = sync_channel(MAX_READ_AHEAD);
    let (path, log) = (letters.path.clone(), letters.log.clone());
    std::thread::spawn(move || {
        let send = |letter, place: &dyn Fn() -> String| {
            sender.send(Ok((letter, place()))).map_err(|error| error.to_string())
        };
        let _ = read(&path, &log, send).map_err(|reason| sender.send(Err(reason)));
    });
    receiver
}

impl Source for LetterSource {
    fn pull(&mut self, _demand: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        if self.sent == self.letters.count {
            return Ok(Pull::End);
        }
        let reader = self.reader.get_or_insert_with(|| start_reader(&self.letters));
        let changed =
            || format!("{}: letters were removed while it was replayed", self.letters.path.display());
        let (letter, place) = reader.recv().unwrap_or_else(|_| Err(changed())).map_err(JobError::Fatal)?;
        let meta =
            if let Some(Value::Object(meta)) = letter.field("meta") { meta.clone() } else { Object::new() };
        self.sent += 1;
        Ok(Pull::Batch(Batch::new(
            Arc::new(Envelope { meta, place }),
            [letter].into_iter(),
            Ack::new(|_| {}),
        )))
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<(), JobError> {
        if self.sent < self.letters.count {
            return Ok(());
        }
        let path = self.letters.path.display();
        self.letters.settle().map_err(|error| JobError::Fatal(format!("{path}: cannot be written: {error}")))
    }
}

impl Origin for Envelope {
    fn meta(&self, _record: u32) -> Object {
        self.meta.clone()
    }

    fn place(&self, _record: u32) -> String {
        self.place.clone()
    }
}

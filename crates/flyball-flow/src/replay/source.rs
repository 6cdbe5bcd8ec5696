//! The only source of a replay.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use flyball_engine::{Ack, Batch, JobError, Origin, Pull, Source, SourceProjection};
use flyball_json::{Object, Value};

use super::letters::{DeadLetters, ReplayError, read};

const MAX_READ_AHEAD: usize = 16;

/// A letter and its location, or why there are no more.
type Read = Result<(Value, String), ReplayError>;

pub(crate) struct DeadLetterSource {
    letters: DeadLetters,
    reader: Option<Receiver<Read>>,
    unsent: usize,
}

/// A letter keeps the `$meta` of its message.
struct LetterOrigin {
    meta: Object,
    location: String,
}

impl DeadLetterSource {
    pub fn new(letters: DeadLetters) -> Self {
        Self { unsent: letters.own_count(), letters, reader: None }
    }
}

fn start_reader(letters: &DeadLetters) -> Receiver<Read> {
    let (sender, receiver) = sync_channel(MAX_READ_AHEAD);
    let path = letters.path.clone();
    std::thread::spawn(move || {
        let send_all = || {
            for letter in read(&path)? {
                if sender.send(letter).is_err() {
                    break;
                }
            }
            Ok(())
        };
        if let Err(error) = send_all() {
            let _ = sender.send(Err(error));
        }
    });
    receiver
}

impl Source for DeadLetterSource {
    fn pull(&mut self, _projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        if self.unsent == 0 {
            return Ok(Pull::End);
        }
        let reader = self.reader.get_or_insert_with(|| start_reader(&self.letters));
        let is_own = |read: &Read| read.as_ref().map_or(true, |(letter, _)| self.letters.is_own(letter));
        let next =
            reader.iter().find(is_own).unwrap_or_else(|| Err(ReplayError::Shrunk(self.letters.path.clone())));
        let (letter, location) = next.map_err(|error| JobError::Fatal(error.to_string()))?;
        let meta =
            if let Some(Value::Object(meta)) = letter.field("meta") { meta.clone() } else { Object::new() };
        self.unsent -= 1;
        Ok(Pull::Batch(Batch::new(
            Arc::new(LetterOrigin { meta, location }),
            [letter].into_iter(),
            Ack::new(|_| {}),
        )))
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<(), JobError> {
        if self.unsent > 0 {
            return Ok(());
        }
        let path = self.letters.path.display();
        self.letters
            .replace_with_remainder()
            .map_err(|error| JobError::Fatal(format!("{path}: cannot be written: {error}")))
    }
}

impl Origin for LetterOrigin {
    fn meta(&self, _record: u32) -> Object {
        self.meta.clone()
    }

    fn location(&self, _record: u32) -> String {
        self.location.clone()
    }
}

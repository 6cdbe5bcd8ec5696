//! What the fuzz targets share.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use flyball_codec::{Formats, NumberedRecord, ReadError, ReadOptions, Records, ignore_warnings};
use nix::sys::signal::{SigEvent, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;

const MAX_CPU_TIME: Duration = Duration::from_secs(10);

/// Aborts the process if it uses too much CPU time before the timer is dropped, so that libFuzzer saves the input.
///
/// libFuzzer's own timeout goes by the wall clock, which says little on a busy machine.
pub fn abort_on_hang() -> Timer {
    let abort = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGABRT, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_PROCESS_CPUTIME_ID, abort).unwrap();
    timer.set(Expiration::OneShot(MAX_CPU_TIME.into()), TimerSetTimeFlags::empty()).unwrap();
    timer
}

/// A record's line and value, or an error's text.
pub type Outcome = Result<(u64, String), String>;

/// The records of `bytes`, when no read gives more than `max_read` of them.
pub fn read(format: &str, options: &ReadOptions, bytes: &[u8], max_read: usize) -> Vec<Outcome> {
    let format = Formats::default().get(format).unwrap();
    let (start, rest) = bytes.split_at(first_read(bytes));
    let rest = ShortReads { bytes: Cursor::new(rest.to_vec()), max_read };
    let input: Box<dyn Read + Send> = match max_read {
        usize::MAX => Box::new(Cursor::new(bytes.to_vec())),
        _ => Box::new(Cursor::new(start.to_vec()).chain(rest)),
    };
    match Records::new(&*format, options, input, ignore_warnings()) {
        Ok(records) => records.map(outcome).collect(),
        Err(error) => vec![outcome(Err(error))],
    }
}

/// Checks that `bytes` give the same records, lines and errors however they arrive, and gives those.
pub fn read_in_any_split(format: &str, options: &ReadOptions, bytes: &[u8]) -> Vec<Outcome> {
    let whole = read(format, options, bytes, usize::MAX);
    for max_read in [1, 2 + bytes.len() % 13] {
        assert_eq!(read(format, options, bytes, max_read), whole, "in reads of {max_read} bytes");
    }
    whole
}

/// The first read shows the encoding, and whether this is text. So it has a byte order mark and four characters,
/// or XML's declaration.
fn first_read(bytes: &[u8]) -> usize {
    let length = match bytes {
        [0xFE, 0xFF, ..] | [0xFF, 0xFE, ..] => 16,
        [b'<', b'?', b'x', b'm', b'l', ..] => {
            bytes.windows(2).position(|pair| pair == b"?>").map_or(7, |end| end + 2)
        }
        _ => 7,
    };
    bytes.len().min(length)
}

fn outcome(record: Result<NumberedRecord, ReadError>) -> Outcome {
    let record = record.map_err(|error| error.in_file("input"))?;
    match record.value {
        Ok(value) => Ok((record.line, value.to_string())),
        Err(error) => Err(format!("line {}: {error}", record.line)),
    }
}

struct ShortReads {
    bytes: Cursor<Vec<u8>>,
    max_read: usize,
}

impl Read for ShortReads {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(self.max_read);
        self.bytes.read(&mut buffer[..size])
    }
}

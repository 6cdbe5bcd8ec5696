//! A `flyball` command with a source, a sink, a stateful step and a format of its own.

use std::{collections::BTreeMap, fs, io, path::PathBuf, process::ExitCode};

use flyball::extension::{Batch, Error, Format, Read, Sink, Source, StatefulStep};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Reads the files `1.json`, `2.json`… of a folder, until one is missing.
#[derive(Deserialize, JsonSchema)]
struct ReadSpool {
    /// The folder.
    folder: PathBuf,
}

impl Source for ReadSpool {
    const NAME: &str = "read_spool";
    const IDENTITY: &[&str] = &["folder"];
    type Message = Value;
    type Position = u64;

    fn read(&mut self, last: &mut u64, _limit: usize) -> Result<Read<Value>, Error> {
        let text = match fs::read_to_string(self.folder.join(format!("{}.json", *last + 1))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Read::End),
            text => text?,
        };
        *last += 1;
        Ok(Read::Messages(vec![serde_json::from_str(&text)?]))
    }
}

/// Writes each message to a file that is named after its `id`.
#[derive(Deserialize, JsonSchema)]
struct WriteSpool {
    /// The folder.
    folder: PathBuf,
}

impl Sink for WriteSpool {
    const NAME: &str = "write_spool";
    type Message = Value;

    fn write(&self, batch: &mut Batch<'_, Value>) -> Result<(), Error> {
        fs::create_dir_all(&self.folder)?;
        for (index, message) in batch.messages().enumerate() {
            match message["id"].as_u64() {
                Some(id) => fs::write(self.folder.join(format!("{id}.json")), format!("{message}\n"))?,
                None => batch.reject(index, "its `id` is not a whole number"),
            }
        }
        Ok(())
    }
}

/// Adds up each customer's `cents`.
#[derive(Deserialize, JsonSchema)]
struct RunningTotal {}

impl StatefulStep for RunningTotal {
    const NAME: &str = "running_total";
    type Input = Value;
    type Output = Value;
    type State = u64;

    fn key(&self, order: &Value) -> String {
        order["customer"].as_str().unwrap_or_default().into()
    }

    fn process(&self, order: Value, total: &mut u64) -> Result<Option<Value>, Error> {
        *total += order["cents"].as_u64().ok_or(Error::permanent("`cents` is not a whole number"))?;
        Ok(Some(json!({"customer": order["customer"], "total": total.to_string()})))
    }
}

/// Lines such as `id=1&customer=Ada`.
struct Pairs;

impl Format for Pairs {
    const NAME: &str = "pairs";
    const EXTENSIONS: &[&str] = &["pairs"];
    type Record = BTreeMap<String, String>;

    fn decode(&self, line: &str) -> Result<Self::Record, Error> {
        Ok(form_urlencoded::parse(line.as_bytes()).into_owned().collect())
    }

    fn encode(&self, record: Self::Record) -> Result<String, Error> {
        Ok(form_urlencoded::Serializer::new(String::new()).extend_pairs(record).finish())
    }
}

fn main() -> ExitCode {
    let registry = flyball::Registry::new().source::<ReadSpool>().sink::<WriteSpool>();
    flyball::main(registry.stateful_step::<RunningTotal>().format(Pairs))
}

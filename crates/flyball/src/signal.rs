//! `flyball signal`.

use std::path::PathBuf;
use std::sync::Arc;

use flyball_json::{Object, Value};
use flyball_steps::{Duration, Limits, Workflows};
use flyball_store::Store;

use crate::problem::Problem;

#[derive(clap::Args)]
pub struct Arguments {
    /// The event's type
    #[arg(value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    kind: String,
    /// Its data
    #[arg(long, value_name = "JSON", value_parser = json, allow_hyphen_values = true)]
    data: Option<Value>,
    /// Its id. An event whose source and id have been seen is ignored. Default: a new one
    #[arg(long)]
    id: Option<String>,
    /// Its source. Default: /flyball/TYPE
    #[arg(long)]
    source: Option<String>,
    /// Its subject
    #[arg(long)]
    subject: Option<String>,
    /// Withdraw it if no instance has taken it after this long. Default: it is kept for 30 days
    #[arg(long, value_name = "DURATION")]
    within: Option<Duration>,
    /// The folder or address that the workflows are run with
    #[arg(long, value_name = "DIR|URL")]
    state: PathBuf,
}

fn json(text: &str) -> Result<Value, String> {
    text.parse().map_err(|error| format!("this is not JSON: {error}"))
}

pub fn signal(
    Arguments { kind, data, id, source, subject, within, state }: Arguments,
) -> Result<(), Problem> {
    let texts = [("type", Some(kind)), ("id", id), ("source", source), ("subject", subject)];
    let mut attributes: Object =
        texts.into_iter().filter_map(|(key, text)| Some((key, text?.into()))).collect();
    attributes.insert("data".into(), data.unwrap_or_default());
    let workflows =
        Workflows::new(Some(Store::open(&state).map_err(Problem::invalid)?), Limits::default(), Arc::new(()));
    let sent = workflows.signal(&attributes, within.map(|within| within.0));
    workflows.close();
    let (event, is_new) = sent?;
    if !is_new {
        eprintln!("an event with this source and id has been sent before, so this one is ignored");
    }
    crate::print(&format!("{event}\n"))
}

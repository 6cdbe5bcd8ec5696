//! `flyball signal`.

use std::path::PathBuf;

use flyball_component::settings::Duration;
use flyball_json::{Object, Value};

use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::instances::stored_workflows;
use crate::cli::log::text;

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
    /// The folder or address that the workflows are run with [default: send it to the server]
    #[arg(long, value_name = "DIR|URL")]
    state: Option<PathBuf>,
}

fn json(text: &str) -> Result<Value, String> {
    text.parse().map_err(|error| format!("this is not JSON: {error}"))
}

pub fn signal(
    Arguments { kind, data, id, source, subject, within, state }: Arguments,
) -> Result<(), CliError> {
    let texts = [("type", Some(kind)), ("id", id), ("source", source), ("subject", subject)];
    let mut attributes: Object =
        texts.into_iter().filter_map(|(key, text)| Some((key, text?.into()))).collect();
    attributes.insert("data".into(), data.unwrap_or_default());
    let event = flyball_workflow_host::event(&attributes).map_err(CliError::invalid)?;
    let within = within.map(|within| within.0);
    let envelope = event.envelope().to_string();
    let is_new = match state {
        Some(state) => stored_workflows(&state)?.workflows.signal(vec![event], within)? == [true],
        None => {
            let within = within.map(|within| format!("{}ms", within.as_millis()));
            text(
                &Client::new()?.post(&["events"], &[("within", within.as_deref())], envelope.clone())?,
                "accepted",
            ) == "1"
        }
    };
    if !is_new {
        eprintln!("an event with this source and id has been sent before, so this one is ignored");
    }
    crate::cli::print(&format!("{envelope}\n"))
}

//! `flyball jobs`, `flyball cancel` and `flyball tap`.

use std::io::{self, ErrorKind};

use flyball_json::Value;
use reqwest::Method;

use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::log::text;
use crate::cli::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show this job and its steps [default: list them all]
    id: Option<String>,
    /// Print JSON, one line for each job
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CancelArguments {
    /// The job
    id: String,
}

#[derive(clap::Args)]
pub struct TapArguments {
    /// The job
    id: String,
    /// The step's name, as `flyball jobs ID` shows it
    step: String,
    /// End after this many messages [default: with the job]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
}

pub fn jobs(Arguments { id, json }: Arguments) -> Result<(), CliError> {
    let path = Vec::from_iter(["jobs"].into_iter().chain(id.as_deref()));
    let answer = Client::new()?.get(&path, &[])?;
    print(&match (id, json) {
        (Some(_), true) => format!("{answer}\n"),
        (Some(_), false) => details(&answer),
        (None, true) => answer.items().iter().map(|job| format!("{job}\n")).collect(),
        (None, false) => table(answer.items(), &["id", "status", "name", "submitted"]),
    })
}

pub fn cancel(CancelArguments { id }: CancelArguments) -> Result<(), CliError> {
    let job = Client::new()?.post(&["jobs", &id, "cancel"], &[], String::new())?;
    eprintln!("`{}` is {}", text(&job, "id"), text(&job, "status"));
    Ok(())
}

pub fn tap(TapArguments { id, step, count }: TapArguments) -> Result<(), CliError> {
    let (client, count) = (Client::new()?, count.map(|count| count.to_string()));
    let mut lines = client.send(client.request(
        Method::GET,
        &["jobs", &id, "tap"],
        &[("step", Some(&step)), ("count", count.as_deref())],
    ))?;
    match io::copy(&mut lines, &mut io::stdout()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CliError::Failed(format!("the tap has broken off: {error}")))
        }
        _ => Ok(()),
    }
}

fn details(job: &Value) -> String {
    let threading = job.field("threading").cloned().unwrap_or_default();
    let [chosen, threads, elastic, source] =
        ["chosen", "threads", "elastic", "source"].map(|key| text(&threading, key));
    let keys = ["id", "name", "status", "submitted", "ended", "error", "bottleneck", "advice"]
        .into_iter()
        .filter(|key| job.field(key).is_some());
    let facts: String = keys.map(|key| format!("{key:<11}{}\n", text(job, key))).collect();
    match job.field("steps").map_or(&[][..], Value::items) {
        [] => facts,
        steps => {
            let steps = table(steps, &["name", "received", "sent", "failed", "queued", "running", "level"]);
            format!(
                "{facts}threading  {chosen}, threads: {threads}, elastic: {elastic}, source: {source}\n\n{steps}"
            )
        }
    }
}

fn table(rows: &[Value], keys: &[&str]) -> String {
    let cells = rows.iter().map(|row| Vec::from_iter(keys.iter().map(|key| text(row, key))));
    let rows = Vec::from_iter([keys.iter().map(|key| key.to_uppercase()).collect()].into_iter().chain(cells));
    let widths = Vec::from_iter(
        (0..keys.len())
            .map(|column| rows.iter().map(|row| row[column].chars().count() + 2).max().unwrap_or(0)),
    );
    let line = |row: &Vec<String>| {
        String::from_iter(row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")))
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

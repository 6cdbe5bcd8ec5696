//! `flyball jobs`, and the commands for one job.

use std::io::{self, ErrorKind};

use flyball_json::Value;
use reqwest::Method;

use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::log::text;
use crate::cli::print;
use crate::cli::table::table;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show this job and its steps [default: list them all]
    id: Option<String>,
    /// Print JSON, one line for each job
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct JobArguments {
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
        (None, false) => list(answer.items()),
    })
}

pub fn cancel(JobArguments { id }: JobArguments) -> Result<(), CliError> {
    act_on(&id, "cancel")
}

pub fn restart(JobArguments { id }: JobArguments) -> Result<(), CliError> {
    act_on(&id, "restart")
}

pub fn remove(JobArguments { id }: JobArguments) -> Result<(), CliError> {
    let job = Client::new()?.post(&["jobs", &id, "remove"], &[], String::new())?;
    eprintln!("`{}` is removed", text(&job, "id"));
    Ok(())
}

fn act_on(id: &str, action: &str) -> Result<(), CliError> {
    let job = Client::new()?.post(&["jobs", id, action], &[], String::new())?;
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

/// The columns after the first four are there only if a job has something to say in them.
fn list(jobs: &[Value]) -> String {
    let is_used = |key: &&str| jobs.iter().any(|job| !matches!(&*text(job, key), "" | "0"));
    let further = ["server", "restarts", "stalled", "last_error"].into_iter().filter(is_used);
    table(jobs, &Vec::from_iter(["id", "status", "name", "submitted"].into_iter().chain(further)))
}

fn details(job: &Value) -> String {
    let threading = job.field("threading").cloned().unwrap_or_default();
    let [chosen, threads, elastic, source] =
        ["chosen", "threads", "elastic", "source"].map(|key| text(&threading, key));
    let keys = [
        "id",
        "name",
        "status",
        "server",
        "submitted",
        "ended",
        "error",
        "cause",
        "stalled",
        "restarts",
        "next_restart",
        "last_error",
        "bottleneck",
        "advice",
    ];
    let is_news = |key: &&str| match *key {
        "restarts" => text(job, key) != "0",
        "last_error" if job.field("error").is_some() => false,
        _ => job.field(key).is_some(),
    };
    let mut facts: String =
        keys.into_iter().filter(is_news).map(|key| format!("{key:<10} {}\n", text(job, key))).collect();
    for replica in job.field("replicas").map_or(&[][..], Value::items) {
        let [number, status, server] = ["number", "status", "server"].map(|key| text(replica, key));
        let state =
            if server.is_empty() { "waits for a server".into() } else { format!("{status} on {server}") };
        facts += &format!("replica    {number}: {state}\n");
    }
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

//! `flyball instances`.

use std::path::PathBuf;
use std::sync::Arc;

use flyball_json::{Object, Value};
use flyball_steps::{Limits, Workflows};
use flyball_store::Store;

use crate::log::one_line;
use crate::print;
use crate::problem::Problem;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The folder or address that the workflows are run with
    #[arg(long, value_name = "DIR|URL", global = true)]
    state: Option<PathBuf>,
    /// The name of the workflow, if several have an instance with that id
    #[arg(long, value_name = "NAME", global = true)]
    workflow: Option<String>,
    /// Print JSON, one line for each instance
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them all, oldest first
    List,
    /// Show an instance's history, and what it waits for
    Show { id: String },
    /// Let a faulted instance go on at the task that failed
    Resume { id: String },
    /// End an instance for good
    Terminate { id: String },
}

pub fn instances(Arguments { action, state, workflow, json }: Arguments) -> Result<(), Problem> {
    let state = state.ok_or_else(|| Problem::invalid("say where the instances are with `--state DIR`"))?;
    if !Store::exists(&state) {
        return Err(Problem::Invalid(format!(
            "{}: has no state; give the folder that `run --state` was given",
            state.display()
        )));
    }
    let workflows =
        Workflows::new(Some(Store::open(&state).map_err(Problem::invalid)?), Limits::default(), Arc::new(()));
    let outcome = act(&workflows, &action, workflow.as_deref(), json);
    workflows.close();
    outcome
}

fn act(workflows: &Workflows, action: &Action, workflow: Option<&str>, json: bool) -> Result<(), Problem> {
    let (Action::Show { id } | Action::Resume { id } | Action::Terminate { id }) = action else {
        return list(workflows, json);
    };
    match action {
        Action::Resume { .. } => workflows.resume(id, workflow)?,
        Action::Terminate { .. } => workflows.terminate(id, workflow)?,
        _ => {}
    }
    let shown = Value::from(workflows.show(id, workflow)?);
    print(&match action {
        _ if json => format!("{shown}\n"),
        Action::Resume { .. } => {
            format!("`{}` goes on in the run that has it, or else in the next one\n", one_line(id))
        }
        Action::Terminate { .. } => format!("`{}` is cancelled\n", one_line(id)),
        _ => details(&shown),
    })
}

fn text(value: &Value, key: &str) -> String {
    value.field(key).map(|field| one_line(&field.to_text()).into()).unwrap_or_default()
}

fn list(workflows: &Workflows, json: bool) -> Result<(), Problem> {
    let line = |instance: Object| match Value::from(instance) {
        instance if json => format!("{instance}\n"),
        instance => {
            let [status, updated, workflow, id] =
                ["status", "updated", "workflow", "id"].map(|key| text(&instance, key));
            format!("{status:<9}  {updated}  {workflow}  {id}\n")
        }
    };
    let mut printed = Ok(());
    workflows.list(|page| {
        printed = print(&page.into_iter().map(line).collect::<String>());
        printed.is_ok()
    })?;
    printed
}

fn details(shown: &Value) -> String {
    let items = |key| shown.field(key).map_or(&[][..], Value::items);
    let keys = ["id", "workflow", "status", "started", "output", "error"]
        .into_iter()
        .filter(|key| shown.field(key).is_some());
    let facts = keys.map(|key| format!("{key:<9} {}\n", text(shown, key)));
    let waits = items("waits").iter().map(|wait| format!("waits     {}\n", describe_wait(wait)));
    let history = items("history")
        .iter()
        .map(|note| format!("{}  {:<9}  {}\n", text(note, "time"), text(note, "event"), text(note, "task")));
    facts.chain(waits).chain(["\n".into()]).chain(history).collect()
}

pub fn describe_wait(wait: &Value) -> String {
    let what = match ["event", "until", "timeout"].into_iter().find(|key| wait.field(key).is_some()) {
        Some("event") if text(wait, "correlate") == "{}" => {
            format!("for the event `{}`", text(wait, "event"))
        }
        Some("event") => format!("for the event `{}` with {}", text(wait, "event"), text(wait, "correlate")),
        Some("until") => format!("until {}", text(wait, "until")),
        Some(_) => format!("at most until {}", text(wait, "timeout")),
        None => "for an answer".into(),
    };
    format!("{what}, in {}", text(wait, "task"))
}

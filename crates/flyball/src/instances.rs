//! `flyball instances`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_json::Value;
use flyball_steps::{Limits, Selection, Workflows, describe_wait};
use flyball_store::Store;
use reqwest::Method;

use crate::client::Client;
use crate::log::{one_line, text};
use crate::print;
use crate::problem::Problem;

const PAGE: usize = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The folder or address that the workflows are run with [default: ask the server]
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

/// Where the instances are.
enum Place {
    State(Workflows),
    Server(Client),
}

pub fn instances(Arguments { action, state, workflow, json }: Arguments) -> Result<(), Problem> {
    let place = match state {
        Some(state) if !Store::exists(&state) => {
            return Err(Problem::Invalid(format!(
                "{}: has no state; give the folder that `run --state` was given",
                state.display()
            )));
        }
        Some(state) => Place::State(stored_workflows(&state)?),
        None => Place::Server(Client::new()?),
    };
    let outcome = act(&place, &action, workflow.as_deref(), json);
    if let Place::State(workflows) = place {
        workflows.close();
    }
    outcome
}

pub fn stored_workflows(state: &Path) -> Result<Workflows, Problem> {
    Ok(Workflows::new(Some(Store::open(state).map_err(Problem::invalid)?), Limits::default(), Arc::new(())))
}

fn act(place: &Place, action: &Action, workflow: Option<&str>, json: bool) -> Result<(), Problem> {
    let (Action::Show { id } | Action::Resume { id } | Action::Terminate { id }) = action else {
        return list(place, json);
    };
    let query = [("workflow", workflow)];
    let shown = match (place, action) {
        (Place::Server(client), Action::Resume { .. }) => {
            client.ask(Method::POST, &["instances", id, "resume"], &query)?
        }
        (Place::Server(client), Action::Terminate { .. }) => {
            client.ask(Method::POST, &["instances", id, "terminate"], &query)?
        }
        (Place::Server(client), _) => client.ask(Method::GET, &["instances", id], &query)?,
        (Place::State(workflows), _) => {
            let done = match action {
                Action::Resume { .. } => workflows.resume(id, workflow),
                Action::Terminate { .. } => workflows.terminate(id, workflow),
                _ => Ok(()),
            };
            done.and_then(|()| workflows.show(id, workflow)).map_err(Problem::failed)?.into()
        }
    };
    print(&match (action, place) {
        _ if json => format!("{shown}\n"),
        (Action::Resume { .. }, Place::Server(_)) => format!("`{}` goes on\n", one_line(id)),
        (Action::Resume { .. }, _) => {
            format!("`{}` goes on in the run that has it, or else in the next one\n", one_line(id))
        }
        (Action::Terminate { .. }, _) => format!("`{}` is cancelled\n", one_line(id)),
        _ => details(&shown),
    })
}

fn list(place: &Place, json: bool) -> Result<(), Problem> {
    let line = |instance: &Value| {
        let [status, updated, workflow, id] =
            ["status", "updated", "workflow", "id"].map(|key| text(instance, key));
        if json { format!("{instance}\n") } else { format!("{status:<9}  {updated}  {workflow}  {id}\n") }
    };
    let mut after = Some("0".to_string());
    while let Some(last) = after {
        let page: Value = match place {
            Place::Server(client) => client.ask(
                Method::GET,
                &["instances"],
                &[("after", Some(&last)), ("count", Some(&PAGE.to_string()))],
            )?,
            Place::State(workflows) => {
                workflows.list(Selection { after: last.parse().ok(), ..Selection::default() }, PAGE)?.into()
            }
        };
        print(&page.field("instances").map_or(&[][..], Value::items).iter().map(line).collect::<String>())?;
        after = page.field("next").map(Value::to_string);
    }
    Ok(())
}

fn details(shown: &Value) -> String {
    let items = |key| shown.field(key).map_or(&[][..], Value::items);
    let keys = ["id", "workflow", "status", "started", "output", "error"]
        .into_iter()
        .filter(|key| shown.field(key).is_some());
    let facts = keys.map(|key| format!("{key:<9} {}\n", text(shown, key)));
    let waits = items("waits").iter().map(|wait| format!("waits     {}\n", one_line(&describe_wait(wait))));
    let history = items("history")
        .iter()
        .map(|note| format!("{}  {:<9}  {}\n", text(note, "time"), text(note, "event"), text(note, "task")));
    facts.chain(waits).chain(["\n".into()]).chain(history).collect()
}

//! `flyball instances`.

use std::path::{Path, PathBuf};

use flyball_component::{Logger, Services};
use flyball_json::Value;
use flyball_store::Store;
use flyball_workflow_host::{Selection, describe_wait, wait_variables};

use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::log::{one_line, text};
use crate::cli::print;
use crate::setup::Setup;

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
    Terminate {
        id: String,
        /// First undo its completed tasks, latest first, with their `metadata.compensate`
        #[arg(long)]
        compensate: bool,
    },
}

/// Where the instances are.
enum Backend {
    State(Box<Setup>),
    Server(Client),
}

pub fn instances(Arguments { action, state, workflow, json }: Arguments) -> Result<(), CliError> {
    let backend = match state {
        Some(state) if !Store::exists(&state) => return Err(CliError::no_state(&state)),
        Some(state) => Backend::State(stored_workflows(&state)?.into()),
        None => Backend::Server(Client::new()?),
    };
    act(&backend, &action, workflow.as_deref(), json)
}

pub fn stored_workflows(state: &Path) -> Result<Setup, CliError> {
    let store = Store::open(state).map_err(CliError::invalid)?;
    let services = Services { store: Some(store), ..Services::default() };
    Ok(Setup::new(Default::default(), services, Default::default(), &Logger::none()))
}

fn act(backend: &Backend, action: &Action, workflow: Option<&str>, json: bool) -> Result<(), CliError> {
    let (Action::Show { id } | Action::Resume { id } | Action::Terminate { id, .. }) = action else {
        return list(backend, json);
    };
    let query = [("workflow", workflow)];
    let shown = match (backend, action) {
        (Backend::Server(client), Action::Resume { .. }) => {
            client.post(&["instances", id, "resume"], &query, String::new())?
        }
        (Backend::Server(client), Action::Terminate { compensate, .. }) => {
            let query = [("workflow", workflow), ("compensate", compensate.then_some("true"))];
            client.post(&["instances", id, "terminate"], &query, String::new())?
        }
        (Backend::Server(client), _) => client.get(&["instances", id], &query)?,
        (Backend::State(setup), _) => {
            let workflows = &setup.workflows;
            let done = match action {
                Action::Resume { .. } => workflows.resume(id, workflow),
                Action::Terminate { compensate: true, .. } => workflows.compensate(id, workflow),
                Action::Terminate { .. } => workflows.terminate(id, workflow),
                _ => Ok(()),
            };
            done.and_then(|()| workflows.show(id, workflow)).map_err(CliError::failed)?.into()
        }
    };
    print(&match (action, backend) {
        _ if json => format!("{shown}\n"),
        (Action::Resume { .. }, Backend::Server(_)) => format!("`{}` goes on\n", one_line(id)),
        (Action::Resume { .. }, _) => {
            format!("`{}` goes on in the run that has it, or else in the next one\n", one_line(id))
        }
        (Action::Terminate { .. }, _) if text(&shown, "status") == "cancelled" => {
            format!("`{}` is cancelled\n", one_line(id))
        }
        (Action::Terminate { .. }, Backend::Server(_)) => {
            format!("`{}` is being undone, and will then be cancelled\n", one_line(id))
        }
        (Action::Terminate { .. }, _) => {
            format!(
                "`{}` is undone and cancelled in the run that has it, or else in the next one\n",
                one_line(id)
            )
        }
        _ => details(&shown),
    })
}

fn list(backend: &Backend, json: bool) -> Result<(), CliError> {
    let line = |instance: &Value| {
        let [status, updated, workflow, id] =
            ["status", "updated", "workflow", "id"].map(|key| text(instance, key));
        if json { format!("{instance}\n") } else { format!("{status:<9}  {updated}  {workflow}  {id}\n") }
    };
    let mut after = Some("0".to_string());
    while let Some(last) = after {
        let page: Value = match backend {
            Backend::Server(client) => {
                client.get(&["instances"], &[("after", Some(&last)), ("count", Some(&PAGE.to_string()))])?
            }
            Backend::State(setup) => setup
                .workflows
                .list(Selection { after: last.parse().ok(), ..Selection::default() }, PAGE)?
                .into(),
        };
        print(&page.field("instances").map_or(&[][..], Value::items).iter().map(line).collect::<String>())?;
        after = page.field("next").map(Value::to_string);
    }
    Ok(())
}

fn history_line(entry: &Value) -> String {
    let [time, event, task] = ["time", "event", "task"].map(|key| text(entry, key));
    let Some(error) = entry.field("error") else { return format!("{time}  {event:<9}  {task}\n") };
    let words = ["detail", "title", "type"].into_iter().find(|key| error.field(key).is_some());
    format!("{time}  {event:<9}  {task}  {}\n", text(error, words.unwrap_or("status")))
}

fn wait_lines(wait: &Value) -> String {
    let variables = wait_variables(wait).map(|(name, value)| format!("          `{name}` is {value}\n"));
    format!("waits     {}\n{}", one_line(&describe_wait(wait)), String::from_iter(variables))
}

fn details(shown: &Value) -> String {
    let items = |key| shown.field(key).map_or(&[][..], Value::items);
    let keys = ["id", "workflow", "status", "started", "parent", "input", "output", "error"]
        .into_iter()
        .filter(|key| shown.field(key).is_some());
    let facts = keys.map(|key| format!("{key:<9} {}\n", text(shown, key)));
    let waits = items("waits").iter().map(wait_lines);
    let history = items("history").iter().map(history_line);
    facts.chain(waits).chain(["\n".into()]).chain(history).collect()
}

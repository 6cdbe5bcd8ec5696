//! `flyball state`.

use std::path::PathBuf;

use flyball_component::{Registry, one_line};
use flyball_flow::{ForgetError, SavedState, StateFilter, forget_state, list_state};
use flyball_json::Value;
use flyball_store::Store;

use super::error::CliError;
use super::{DEFAULT_STATE, print};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The folder or address that the flow is run with
    #[arg(long, value_name = "DIR|URL", global = true, default_value = DEFAULT_STATE)]
    state: PathBuf,
    /// The flow's name [default: all]
    #[arg(long, value_name = "NAME", global = true)]
    flow: Option<String>,
    /// The id of the run or the job [default: all]
    #[arg(long, global = true)]
    id: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the steps that have saved state
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Drop what a step has saved. Its flow must not be running
    Forget {
        /// The step, as `flyball state list` shows it
        step: String,
        /// Drop only this key, such as 7 or '"A-17"'
        #[arg(long, value_name = "JSON", value_parser = key, allow_hyphen_values = true)]
        key: Option<Value>,
    },
}

fn key(text: &str) -> Result<Value, String> {
    text.parse()
        .map_err(|error| format!("this is not JSON: {error}; a text needs its quotes, as in '\"{text}\"'"))
}

pub fn state(Arguments { action, state, flow, id }: Arguments, registry: &Registry) -> Result<(), CliError> {
    if !Store::exists(&state) {
        return Err(CliError::no_state(&state));
    }
    let open = if matches!(action, Action::List { .. }) { Store::open_to_read } else { Store::open };
    let store = open(&state).map_err(CliError::invalid)?;
    let filter = StateFilter { flow: flow.as_deref(), id: id.as_deref() };
    let output = match action {
        Action::List { json } => list(&store, registry, filter, json),
        Action::Forget { step, key } => forget(&store, registry, filter, &step, key.as_ref()),
    };
    store.close();
    print(&output?)
}

fn list(store: &Store, registry: &Registry, filter: StateFilter<'_>, json: bool) -> Result<String, CliError> {
    let states = list_state(store, registry, filter)?;
    if json {
        return Ok(serde_json::to_string(&states).map_err(CliError::failed)? + "\n");
    }
    if states.is_empty() {
        return Ok("no step has saved state\n".into());
    }
    let cells = |state: &SavedState| {
        let entries = state.entries.to_string();
        [&state.flow, state.id.as_deref().unwrap_or("(all)"), &state.verb, &entries, &state.step]
            .map(|cell| one_line(cell).into_owned())
    };
    let heading = ["FLOW", "ID", "VERB", "ENTRIES", "STEP"].map(String::from);
    let rows = Vec::from_iter([heading].into_iter().chain(states.iter().map(cells)));
    let [flows, ids, verbs, counts] =
        [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |[flow, id, verb, entries, step]: &[String; 5]| {
        format!("{flow:flows$}  {id:ids$}  {verb:verbs$}  {entries:>counts$}  {step}\n")
    };
    Ok(rows.iter().map(line).collect())
}

fn forget(
    store: &Store,
    registry: &Registry,
    filter: StateFilter<'_>,
    step: &str,
    key: Option<&Value>,
) -> Result<String, CliError> {
    let forgotten = forget_state(store, registry, filter, step, key).map_err(|error| match error {
        ForgetError::Store(error) => CliError::failed(error),
        refusal => CliError::invalid(refusal),
    })?;
    let what = match (key, forgotten.iter().map(|state| state.entries).sum::<usize>()) {
        (Some(key), _) => format!("the key {key}"),
        (None, 1) => "1 entry".into(),
        (None, entries) => format!("{entries} entries"),
    };
    let scope = if forgotten.iter().any(|state| state.id.is_none()) { ", for all ids" } else { "" };
    Ok(format!("{}\n", one_line(&format!("`{step}` has forgotten {what}{scope}"))))
}

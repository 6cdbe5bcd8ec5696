//! `flyball state`: shows and drops what steps have saved.

use std::collections::BTreeSet;

use flyball_component::Registry;
use flyball_component::buffer::{RunFolder, count_messages};
use flyball_component::state::{Rows, StateKind};
use flyball_json::Value;
use flyball_store::{Error, Store};
use flyball_tasks::SavedGraph;
use flyball_yaml::suggest;
use serde::Serialize;

use super::stored::{self, Phase};

/// What one step has saved.
#[derive(Clone, Debug, Serialize)]
pub struct SavedState {
    /// The flow's name.
    pub flow: String,
    /// The run's id. None for the keys of `once`, which all runs share.
    pub id: Option<String>,
    /// The step's name. For state that has none, its verb and settings.
    pub step: String,
    /// The step's verb, or `once` or `cursor`.
    pub verb: String,
    /// How many keys, messages or positions it has.
    pub entries: usize,
    #[serde(skip)]
    location: Location,
    /// Whether it is how much of a file has been written.
    #[serde(skip)]
    is_output: bool,
}

#[derive(Clone, Debug)]
enum Location {
    /// In this namespace.
    Checkpoint(String),
    Once,
    Cursor,
    Tasks,
}

/// Chooses flows and runs. What is None matches all.
#[derive(Clone, Copy, Default)]
pub struct StateFilter<'a> {
    /// The flow's name.
    pub flow: Option<&'a str>,
    /// The run's id.
    pub id: Option<&'a str>,
}

/// Why nothing has been forgotten.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ForgetError {
    #[error("no step `{step}` has saved state; {advice}")]
    UnknownStep { step: String, advice: String },
    #[error("several runs have state for `{step}`; choose one: {choices}")]
    Ambiguous { step: String, choices: String },
    #[error(
        "a run of `{flow}` with the id `{id}` is using this state; stop it first, on a server with `flyball cancel {id}`"
    )]
    InUse { flow: String, id: String },
    #[error(
        "the state of `{step}` is how much it has written, and without that the next run would lose it; to start afresh, give the run another `--id`"
    )]
    Output { step: String },
    #[error("the state of `{step}` has no keys; leave out `--key` to drop all of it")]
    NoKeys { step: String },
    #[error("`{step}` has nothing saved for the key {key}; a key is JSON, so 7 and \"7\" differ")]
    UnknownKey { step: String, key: Value },
    #[error(transparent)]
    Store(#[from] Error),
}

impl StateFilter<'_> {
    fn matches(&self, flow: &str, id: &str) -> bool {
        self.flow.is_none_or(|wanted| wanted == flow) && self.id.is_none_or(|wanted| wanted == id)
    }
}

/// The steps that have saved anything, by flow, run and step.
pub fn list_state(
    store: &Store,
    registry: &Registry,
    filter: StateFilter<'_>,
) -> Result<Vec<SavedState>, Error> {
    let mut found = Vec::new();
    for (flow, id) in store.runs()?.into_iter().filter(|(flow, id)| filter.matches(flow, id)) {
        let (header, namespaces) = stored::read(&store.checkpoint(&flow, &id))?;
        for (namespace, rows) in namespaces {
            let owner = header.owner(&namespace);
            let entries = match registry.get(&owner.verb) {
                _ if owner.kind == StateKind::Buffer => {
                    count_messages(&rows, &RunFolder::new(store, &flow, &id)) as usize
                }
                Some(verb) => (verb.count_entries)(&rows),
                None => rows.len(),
            };
            found.push(SavedState {
                flow: flow.clone(),
                id: Some(id.clone()),
                step: owner.label().into(),
                entries,
                is_output: owner.kind == StateKind::Output,
                verb: owner.verb,
                location: Location::Checkpoint(namespace),
            });
        }
    }
    for graph in SavedGraph::list(store, filter.flow, filter.id)? {
        found.push(SavedState {
            entries: graph.count_succeeded()?,
            flow: graph.flow,
            id: Some(graph.id),
            step: graph.step,
            verb: "task_graph".into(),
            location: Location::Tasks,
            is_output: false,
        });
    }
    for namespace in store.namespaces(filter.flow)?.into_iter().filter(|namespace| namespace.kind != "graph")
    {
        let state = |id, verb: &str, entries, location| SavedState {
            flow: namespace.flow.clone(),
            id,
            step: namespace.step.clone(),
            verb: verb.into(),
            entries,
            location,
            is_output: false,
        };
        if namespace.kind == "once" {
            found.push(state(None, "once", namespace.keys, Location::Once));
            continue;
        }
        let ids = store.positions(&namespace.flow, &namespace.step).keys()?;
        let ids = ids.into_iter().filter(|id| filter.matches(&namespace.flow, id));
        found.extend(ids.map(|id| state(Some(id), "cursor", 1, Location::Cursor)));
    }
    found.sort_by(|left, right| {
        (&left.flow, &left.id, &left.step).cmp(&(&right.flow, &right.id, &right.step))
    });
    Ok(found)
}

/// Drops all that `step` has saved, or what it has about `key`. Gives its state as it was before.
pub fn forget_state(
    store: &Store,
    registry: &Registry,
    filter: StateFilter<'_>,
    step: &str,
    key: Option<&Value>,
) -> Result<Vec<SavedState>, ForgetError> {
    let mut states = choose(list_state(store, registry, filter)?, step)?;
    states.retain(|state| !state.is_output);
    if states.is_empty() {
        return Err(ForgetError::Output { step: step.into() });
    }
    let flow = &states[0].flow;
    // The keys of `once` are those of all runs.
    let is_shared = states.iter().any(|state| state.id.is_none());
    let mut ids = BTreeSet::from_iter(states.iter().filter_map(|state| state.id.clone()));
    ids.extend(store.runs()?.into_iter().filter(|(known, _)| is_shared && known == flow).map(|(_, id)| id));
    let mut leases = Vec::new();
    for id in &ids {
        let lease = store.lease_run(flow, id)?;
        leases.push(lease.ok_or_else(|| ForgetError::InUse { flow: flow.clone(), id: id.clone() })?);
    }

    let mut outcomes = Vec::new();
    for state in &states {
        outcomes.push(forget_one(store, registry, state, key)?);
    }
    match (outcomes.into_iter().flatten().max(), key) {
        (Some(true), _) | (_, None) => {}
        (Some(false), Some(key)) => {
            return Err(ForgetError::UnknownKey { step: step.into(), key: key.clone() });
        }
        (None, Some(_)) => return Err(ForgetError::NoKeys { step: step.into() }),
    }
    for id in &ids {
        allow_rerun(store, flow, id)?;
    }
    Ok(states)
}

/// Drops the whole checkpoint of a run, with the files of its buffers.
pub fn clear_run(store: &Store, flow: &str, id: &str) -> Result<(), Error> {
    let checkpoint = store.checkpoint(flow, id);
    // One that cannot be read is dropped all the same.
    let namespaces = stored::read(&checkpoint).map(|(_, namespaces)| namespaces).unwrap_or_default();
    checkpoint.clear()?;
    SavedGraph::list(store, Some(flow), Some(id))?.iter().try_for_each(SavedGraph::clear)?;
    let buffers = RunFolder::new(store, flow, id);
    namespaces.values().for_each(|rows| buffers.remove_log(rows));
    Ok(())
}

/// The states of `step`, which have to be of one run.
fn choose(mut states: Vec<SavedState>, step: &str) -> Result<Vec<SavedState>, ForgetError> {
    if states.iter().all(|state| state.step != step) {
        let names = BTreeSet::from_iter(states.iter().map(|state| state.step.as_str()));
        let advice = if names.is_empty() {
            "check `--state`, `--flow` and `--id`".into()
        } else {
            suggest(step, names)
        };
        return Err(ForgetError::UnknownStep { step: step.into(), advice });
    }
    states.retain(|state| state.step == step);
    let flows = BTreeSet::from_iter(states.iter().map(|state| &state.flow));
    let ids = BTreeSet::from_iter(states.iter().filter_map(|state| state.id.as_ref()));
    if flows.len() > 1 || ids.len() > 1 {
        let flags = |state: &SavedState| match &state.id {
            Some(id) => format!("`--flow {} --id {id}`", state.flow),
            None => format!("`--flow {}`", state.flow),
        };
        let choices = Vec::from_iter(states.iter().map(flags)).join(", ");
        return Err(ForgetError::Ambiguous { step: step.into(), choices });
    }
    Ok(states)
}

/// Says whether there was anything to forget. None if a key is given and this state has no keys.
fn forget_one(
    store: &Store,
    registry: &Registry,
    state: &SavedState,
    key: Option<&Value>,
) -> Result<Option<bool>, Error> {
    let id = state.id.as_deref().unwrap_or_default();
    match (&state.location, key) {
        (Location::Once, Some(key)) => {
            store.once(&state.flow, &state.step).remove(&key.to_string()).map(Some)
        }
        (Location::Once, None) => store.once(&state.flow, &state.step).clear().map(|_| Some(true)),
        (Location::Tasks, Some(key)) => {
            SavedGraph::new(store, &state.flow, &state.step, id).forget(key).map(Some)
        }
        (Location::Tasks, None) => {
            SavedGraph::new(store, &state.flow, &state.step, id).clear().map(|()| Some(true))
        }
        (Location::Cursor, Some(_)) => Ok(None),
        (Location::Cursor, None) => store.positions(&state.flow, &state.step).remove(id).map(Some),
        (Location::Checkpoint(namespace), _) => {
            let checkpoint = store.checkpoint(&state.flow, id);
            let before = stored::read(&checkpoint)?.1.remove(namespace).unwrap_or_default();
            let mut after = if key.is_some() { before.clone() } else { Rows::new() };
            let outcome = match key {
                Some(key) => registry.get(&state.verb).and_then(|verb| (verb.forget_key)(&mut after, key)),
                None => Some(true),
            };
            if outcome.is_none() {
                return Ok(None);
            }
            let changed = before.iter().filter(|&(row, value)| after.get(row) != Some(value));
            let edits = changed.map(|(row, _)| {
                (namespace.as_str().into(), row.clone(), after.get(row).map(Value::to_string))
            });
            checkpoint.write(edits.collect())?;
            RunFolder::new(store, &state.flow, id).remove_log(&before);
            Ok(outcome)
        }
    }
}

/// A run that has succeeded is not repeated while nothing has changed, and now something has.
fn allow_rerun(store: &Store, flow: &str, id: &str) -> Result<(), Error> {
    let checkpoint = store.checkpoint(flow, id);
    let (mut header, _) = stored::read(&checkpoint)?;
    if header.phase != Phase::Finished || header.fingerprint.is_empty() {
        return Ok(());
    }
    header.fingerprint.clear();
    checkpoint.write(vec![header.to_edit()?])
}

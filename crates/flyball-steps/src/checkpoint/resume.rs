//! What a run makes of the checkpoint that it finds.

use std::collections::{BTreeMap, HashMap};

use flyball_engine::Ack;
use flyball_store::{Checkpoint, Edit, Error};
use serde::{Deserialize, Serialize};

use super::{Active, Checkpoints, Publication};
use crate::Level;
use crate::input::identities;

const ADVICE: &str = "put it back as it was, or give the run another `--id` to start afresh";

/// What the steps say of themselves while the flow is built.
#[derive(Default)]
pub(crate) struct RunPlan {
    /// Whether each one's values outlast a run.
    pub lockers: HashMap<String, bool>,
    pub sources: usize,
    /// The sources that can go back to a checkpoint, and the files that they read.
    pub rewinding_sources: usize,
    pub inputs: Vec<String>,
    pub remembers: bool,
    pub has_files: bool,
    /// A workbook is in memory until the end, so no checkpoint could hold it.
    pub has_workbooks: bool,
    /// Whether running it twice over the same input would spoil its output.
    pub is_cumulative: bool,
    pub is_endless: bool,
    pub may_start_afresh: bool,
    /// Changes with all that can change the flow's results.
    pub fingerprint: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// Counts the runs that have started afresh.
    run: u32,
    pub seed: u64,
    fingerprint: String,
    inputs: BTreeMap<String, String>,
    pub phase: Phase,
    pub dead_letters: u64,
    pub publications: Vec<Publication>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Phase {
    Running,
    /// It has stopped by itself, with nothing published.
    Failed,
    Publishing,
    #[default]
    Finished,
}

impl Header {
    pub fn prefix(&self) -> String {
        format!("{:08}-", self.run)
    }

    pub fn edit(&self) -> Result<Edit, Error> {
        let json = serde_json::to_string(self)
            .map_err(|error| format!("the checkpoint cannot be saved: {error}"))?;
        Ok(("".into(), "run".into(), Some(json)))
    }

    /// What keeps a run from going on with this checkpoint.
    fn difference(&self, fingerprint: &str, inputs: &BTreeMap<String, String>) -> Option<String> {
        let changed = self.inputs.iter().find(|&(path, identity)| inputs.get(path) != Some(identity));
        let flow = || (self.fingerprint != fingerprint).then(|| "the flow or one of its parameters".into());
        changed.map(|(path, _)| format!("the input {path}")).or_else(flow)
    }
}

impl Checkpoints {
    /// Takes on the checkpoint. If the run is already done, gives the number of its dead letters.
    pub(crate) fn resume(&self) -> Result<Option<u64>, Error> {
        let inherited = self.inherited.lock().take();
        let done = self.take_on()?;
        inherited.into_iter().for_each(Ack::settle);
        Ok(done)
    }

    fn take_on(&self) -> Result<Option<u64>, Error> {
        let needs = self.needs.lock();
        let rewinds = needs.rewinding_sources == needs.sources && !needs.has_workbooks;
        let is_periodic =
            if needs.is_endless { needs.rewinding_sources > 0 || needs.remembers } else { rewinds };
        let Some(store) = self.store.as_ref().filter(|_| is_periodic || needs.remembers) else {
            return Ok(None);
        };
        let (rows, lease) = (store.checkpoint(&self.flow, &self.id), store.lease_run(&self.flow, &self.id)?);
        let (last, mut saved) = read(&rows)?;
        let Some(lease) = lease else {
            let taken =
                format!("another run of `{}` has the id `{}`; give each its own `--id`", self.flow, self.id);
            if needs.remembers || (needs.has_files && last.fingerprint == needs.fingerprint) {
                return Err(taken.into());
            }
            self.log.write(Level::Warn, &self.flow, &format!("{taken}. This one takes no checkpoints"));
            return Ok(None);
        };
        let inputs =
            if is_periodic && !needs.is_endless { identities(&needs.inputs) } else { BTreeMap::new() };
        let difference = last.difference(&needs.fingerprint, &inputs).filter(|_| !needs.is_endless);
        let goes_on = match (last.phase, difference) {
            (Phase::Publishing, _) => {
                return self.publish(&rows, last.clone(), &needs.lockers).map(|()| Some(last.dead_letters));
            }
            (Phase::Finished, None)
                if needs.is_cumulative
                    && is_periodic
                    && !needs.is_endless
                    && last.dead_letters == 0
                    && last.inputs == inputs =>
            {
                self.log.write(
                    Level::Warn,
                    &self.flow,
                    "this run is done already, and nothing has changed; another `--id` does it again",
                );
                return Ok(Some(0));
            }
            (Phase::Finished, _) => false,
            (Phase::Running, Some(what)) if is_periodic && !needs.may_start_afresh => {
                return Err(format!("{what} has changed since the checkpoint; {ADVICE}").into());
            }
            (_, difference) => difference.is_none(),
        };

        let mut edits = Vec::new();
        for (step, values) in &mut saved {
            let outlasts_run = needs.lockers.get(step).copied();
            let holds_messages = ["aggregate", "resequence"].iter().any(|verb| step.starts_with(verb));
            let may_go = step.starts_with("write_file") || (needs.may_start_afresh && !holds_messages);
            if goes_on && outlasts_run.is_none() && !may_go {
                let what = step.rsplit_once(" #").map_or(&**step, |(description, _)| description);
                return Err(format!(
                    "the flow has changed since the checkpoint, which has state for `{what}`; {ADVICE}"
                )
                .into());
            }
            let stays = |key: &String| match outlasts_run {
                Some(outlasts_run) => {
                    goes_on
                        || (outlasts_run
                            && (last.phase == Phase::Finished || !key.starts_with(&last.prefix())))
                }
                None => false,
            };
            edits.extend(
                values.extract_if(.., |key, _| !stays(key)).map(|(key, _)| (step.as_str().into(), key, None)),
            );
        }
        if goes_on {
            self.log.write(Level::Info, &self.flow, "going on from the checkpoint");
        }
        let header = Header {
            run: last.run + u32::from(!goes_on),
            // It stays, so that the hidden files of a run that is given up are used again and not left behind.
            seed: if last.run == 0 { fastrand::u64(..) } else { last.seed },
            dead_letters: if goes_on && !needs.is_endless { last.dead_letters } else { 0 },
            fingerprint: needs.fingerprint.clone(),
            inputs,
            phase: Phase::Running,
            publications: Vec::new(),
        };
        rows.write(edits.into_iter().chain([header.edit()?]).collect())?;
        *self.saved.lock() = saved;
        self.active.get_or_init(|| Active {
            rows,
            header,
            is_periodic,
            rewinds,
            is_endless: needs.is_endless,
            lease: Some(lease).into(),
        });
        Ok(None)
    }

    /// Publishes the files, and then keeps only what outlasts the run.
    pub(super) fn publish(
        &self,
        rows: &Checkpoint,
        mut header: Header,
        lockers: &HashMap<String, bool>,
    ) -> Result<(), Error> {
        for publication in std::mem::take(&mut header.publications) {
            publication.perform().map_err(|error| publication.failure(error))?;
        }
        header.phase = Phase::Finished;
        let mut edits = vec![header.edit()?];
        let over =
            rows.keys()?.into_iter().filter(|(step, _)| !step.is_empty() && lockers.get(step) != Some(&true));
        edits.extend(over.map(|(step, key)| (step.into(), key, None)));
        rows.write(edits)
    }
}

type Saved = HashMap<String, BTreeMap<String, flyball_json::Value>>;

fn read(rows: &Checkpoint) -> Result<(Header, Saved), Error> {
    let (mut header, mut saved) = (Header::default(), Saved::new());
    let damaged = |reason: String| {
        format!("the checkpoint is damaged ({reason}); give the run another `--id` to start afresh")
    };
    for (step, key, json) in rows.read()? {
        if step.is_empty() {
            header = serde_json::from_str(&json).map_err(|error| damaged(error.to_string()))?;
        } else {
            saved
                .entry(step)
                .or_default()
                .insert(key, json.parse().map_err(|error| damaged(format!("{error}")))?);
        }
    }
    Ok((header, saved))
}

//! What a run makes of the checkpoint that it finds.

use std::collections::BTreeMap;
use std::path::Path;

use flyball_component::buffer::{RunFolder, count_messages};
use flyball_component::state::{ActiveRun, Publication, Rows, StateDeclaration, StateKind};
use flyball_component::{FlowContext, InputVersions, Logger};
use flyball_store::{Edit, Error, ErrorKind};

use super::coordinator::{Checkpoints, LetterCounts, publish};
use super::matching::{Match, match_steps};
use super::stored::{self, Header, NamespaceNames, Owner, Phase};

const ADVICE: &str = "put it back as it was, or give the run another `--id` to start afresh";

/// What follows for checkpoints from the capabilities of a flow's steps.
pub(crate) struct RunPlan {
    pub is_unbounded: bool,
    /// Whether a source has a position that only a checkpoint keeps.
    pub has_saved_position: bool,
    /// Whether no source starts from the beginning in a run that starts afresh.
    pub has_only_lasting_positions: bool,
    pub writes_exactly_once: bool,
    pub has_waits: bool,
    pub letter_counts: LetterCounts,
    /// Whether all sources can go back to a checkpoint, and all output can be cut back to one.
    pub rewinds: bool,
    pub writes_files: bool,
    pub appends: bool,
    pub input_versions: Vec<InputVersions>,
    pub has_unversioned_input: bool,
    /// Changes with all that can change the flow's results.
    pub fingerprint: String,
    /// The same for each file of inner steps.
    pub included_files: BTreeMap<String, String>,
    /// Whether a checkpoint that no longer fits is given up, if no message is lost by that.
    pub may_start_afresh: bool,
}

pub(crate) enum Resumption {
    /// The flow is to run, with checkpoints or without.
    Run(Option<Box<Checkpoints>>),
    /// It has run to its end already, with this many dead letters.
    Done(u64),
}

/// What becomes of saved state that no step can use.
enum Fate {
    Drop,
    Keep,
}

/// Takes on the checkpoint of `flow`, and gives its steps their saved state.
pub(crate) fn resume(flow: &FlowContext, plan: &RunPlan) -> Result<Resumption, Error> {
    let resumption = open(flow, plan)?;
    if matches!(resumption, Resumption::Run(None)) {
        flow.state.start(None);
    }
    Ok(resumption)
}

fn open(flow: &FlowContext, plan: &RunPlan) -> Result<Resumption, Error> {
    let log = flow.log.named(&flow.name);
    let declarations = flow.state.declarations();
    let has_state = |kind: StateKind| declarations.iter().any(|declaration| declaration.kind == kind);
    let remembers = declarations.iter().any(|declaration| declaration.kind.is_of_messages());
    let is_periodic = if plan.is_unbounded {
        plan.has_saved_position || remembers || (plan.rewinds && plan.writes_files)
    } else {
        plan.rewinds
    };
    let Some(store) =
        flow.services.store.as_ref().filter(|_| flow.state.has_store() && (is_periodic || remembers))
    else {
        return Ok(Resumption::Run(None));
    };

    let checkpoint = store.checkpoint(&flow.name, &flow.id);
    let lease = store.lease_run(&flow.name, &flow.id)?;
    let (last, saved) = stored::read(&checkpoint)?;
    let Some(lease) = lease else {
        let taken =
            format!("another run of `{}` has the id `{}`; give each its own `--id`", flow.name, flow.id);
        let would_repeat = !plan.has_only_lasting_positions && last.fingerprint == plan.fingerprint;
        if remembers || (plan.writes_files && would_repeat) {
            return Err(Error::new(ErrorKind::InUse, taken));
        }
        log.warn(format_args!("{taken}. This one takes no checkpoints"));
        return Ok(Resumption::Run(None));
    };

    let buffers = RunFolder::new(store, &flow.name, &flow.id);
    // Starting afresh would write rows again that cannot be taken back.
    let may_start_afresh = if plan.is_unbounded {
        plan.may_start_afresh
    } else {
        (plan.may_start_afresh || plan.has_only_lasting_positions) && !plan.writes_exactly_once
    };
    let compares_inputs = is_periodic && !plan.is_unbounded;
    let inputs =
        plan.input_versions.iter().filter(|_| compares_inputs).flat_map(|versions| versions()).collect();
    let difference = if plan.is_unbounded { None } else { difference(&last, plan, &inputs) };
    // Running such a flow twice over the same input would spoil its output.
    let is_cumulative = plan.appends || has_state(StateKind::Keys);
    let has_same_inputs = compares_inputs && !plan.has_unversioned_input && last.inputs == inputs;
    let continues = match (last.phase, difference) {
        (Phase::Publishing, _) => {
            let dead_letters = last.dead_letters;
            publish(&checkpoint, &buffers, last, Publication::resume)?;
            return Ok(Resumption::Done(dead_letters));
        }
        (Phase::Finished, None)
            if is_cumulative && has_same_inputs && (last.dead_letters == 0 || plan.writes_exactly_once) =>
        {
            log.warn("this run is done already, and nothing has changed; another `--id` does it again");
            return Ok(Resumption::Done(last.dead_letters));
        }
        (Phase::Finished, _) => false,
        // The change is probably meant to get it past its failure.
        (Phase::Failed, Some(_)) if plan.writes_exactly_once && last.inputs == inputs => true,
        (Phase::Failed, Some(what)) if plan.writes_exactly_once => {
            let advice = "put it back and give the flow a `dead_letter` file, or give the run another `--id` to write all its rows again";
            let message = format!("{what} has changed since a run that may have written rows; {advice}");
            return Err(Error::new(ErrorKind::Other, message));
        }
        (Phase::Running, Some(what)) if is_periodic && !may_start_afresh => {
            return Err(Error::new(
                ErrorKind::Other,
                format!("{what} has changed since the checkpoint; {ADVICE}"),
            ));
        }
        (_, difference) => difference.is_none(),
    };

    let mut handover = StateHandover {
        last: &last,
        buffers: &buffers,
        saved,
        edits: Vec::new(),
        dropped_buffers: Vec::new(),
        owners: BTreeMap::new(),
        continues,
    };
    handover.drop_ended_rows();
    let namespaces = handover.assign(&declarations, may_start_afresh, &log)?;
    if continues {
        log.info("going on from the checkpoint");
    }
    let StateHandover { mut saved, mut edits, dropped_buffers, owners, .. } = handover;
    let header = Header {
        run: last.run + u32::from(!continues),
        generation: last.generation + 1,
        // It stays, so that the hidden files of a run that is given up are used again and not left behind.
        seed: if last.run == 0 { fastrand::u64(..) } else { last.seed },
        dead_letters: if continues && !plan.is_unbounded { last.dead_letters } else { 0 },
        fingerprint: plan.fingerprint.clone(),
        included_files: plan.included_files.clone(),
        inputs,
        phase: Phase::Running,
        steps: owners,
        ..Header::default()
    };
    edits.push(header.to_edit()?);
    checkpoint.write(edits)?;
    dropped_buffers.iter().for_each(|rows| buffers.remove_log(rows));

    let saved =
        Vec::from_iter(namespaces.iter().map(|namespace| saved.remove(namespace).unwrap_or_default()));
    flow.state.start(Some(ActiveRun {
        checkpoint: checkpoint.clone(),
        namespaces: namespaces.into_iter().map(Into::into).collect(),
        saved: saved.into(),
        key_prefix: header.key_prefix(),
        seed: header.seed,
        generation: header.generation,
        // With calls in the flow, a barrier would make a quick answer wait for the slowest of them.
        acknowledges_keys: is_periodic && has_state(StateKind::Keys) && !plan.has_waits,
        is_periodic,
        rewinds: plan.rewinds,
    }));
    let checkpoints = Checkpoints::new(
        flow.state.clone(),
        checkpoint,
        buffers,
        header,
        lease,
        plan.is_unbounded,
        plan.letter_counts.clone(),
    );
    Ok(Resumption::Run(Some(checkpoints.into())))
}

/// What keeps a run from going on with the checkpoint that has this header.
fn difference(last: &Header, plan: &RunPlan, inputs: &BTreeMap<String, String>) -> Option<String> {
    if let Some((path, _)) = last.inputs.iter().find(|&(path, version)| inputs.get(path) != Some(version)) {
        return Some(format!("the input {path}"));
    }
    if let Some((file, _)) =
        last.included_files.iter().find(|&(file, known)| plan.included_files.get(file) != Some(known))
    {
        return Some(format!("the flow's file {file}"));
    }
    (last.fingerprint != plan.fingerprint).then(|| "the flow or one of its parameters".into())
}

/// Passes the state of the last run on to the steps of this one. Nothing is stored until `edits` are.
struct StateHandover<'a> {
    last: &'a Header,
    buffers: &'a RunFolder,
    /// By namespace.
    saved: BTreeMap<String, Rows>,
    edits: Vec<Edit>,
    /// The rows of those whose files are to be removed after that.
    dropped_buffers: Vec<Rows>,
    /// The new header's.
    owners: BTreeMap<String, Owner>,
    /// Whether this run goes on where the last one was.
    continues: bool,
}

impl StateHandover<'_> {
    /// A run that starts afresh keeps only the keys of runs that have succeeded.
    fn drop_ended_rows(&mut self) {
        if self.continues {
            return;
        }
        let unfinished_prefix = (self.last.phase != Phase::Finished).then(|| self.last.key_prefix());
        for (namespace, rows) in &mut self.saved {
            let kind = self.last.owner(namespace).kind;
            self.dropped_buffers.extend((kind == StateKind::Buffer).then(|| rows.clone()));
            let outlasts_run = kind == StateKind::Keys;
            let is_ended = |key: &String| {
                !outlasts_run || unfinished_prefix.as_ref().is_some_and(|prefix| key.starts_with(prefix))
            };
            let ended = rows.extract_if(.., |key, _| is_ended(key));
            self.edits.extend(ended.map(|(key, _)| (namespace.as_str().into(), key, None)));
        }
        self.saved.retain(|_, rows| !rows.is_empty());
    }

    /// Gives the namespace of each declaration.
    fn assign(
        &mut self,
        declarations: &[StateDeclaration],
        may_start_afresh: bool,
        log: &Logger,
    ) -> Result<Vec<String>, Error> {
        let saved_owners =
            self.saved.keys().map(|namespace| (namespace.clone(), self.last.owner(namespace))).collect();
        let matches = match_steps(declarations, &saved_owners);
        let mut unused = saved_owners;
        let mut namespaces = Vec::new();
        for (declaration, found) in declarations.iter().zip(matches) {
            let Some(Match { namespace, conflict }) = found else {
                namespaces.push(None);
                continue;
            };
            let owner = unused.remove(&namespace).expect("a namespace is matched once");
            if let Some(cause) = conflict {
                if !self.is_expendable(&namespace) {
                    check_conflict(&declaration.step, &owner, &cause, may_start_afresh)?;
                }
                self.drop_namespace(&namespace, log);
                namespaces.push(None);
            } else {
                self.owners.insert(namespace.clone(), declaration.into());
                namespaces.push(Some(namespace));
            }
        }
        for (namespace, owner) in unused {
            if self.is_expendable(&namespace) {
                self.drop_namespace(&namespace, log);
                continue;
            }
            match fate_of_unused(&owner, self.continues && !may_start_afresh, log)? {
                Fate::Drop => self.drop_namespace(&namespace, log),
                Fate::Keep => _ = self.owners.insert(namespace, owner),
            }
        }
        let mut names = NamespaceNames::default();
        let namespaces = declarations.iter().zip(namespaces);
        Ok(namespaces
            .map(|(declaration, found)| found.unwrap_or_else(|| self.add_namespace(declaration, &mut names)))
            .collect())
    }

    /// Whether no message is lost with it, and none read again from its start.
    fn is_expendable(&self, namespace: &str) -> bool {
        match self.last.owner(namespace).kind {
            StateKind::Output | StateKind::Receipts => true,
            StateKind::Buffer => count_messages(&self.saved[namespace], self.buffers) == 0,
            StateKind::Position | StateKind::Messages | StateKind::Keys => false,
        }
    }

    fn add_namespace(&mut self, declaration: &StateDeclaration, names: &mut NamespaceNames) -> String {
        let namespace = names.next(&declaration.description, |name| self.owners.contains_key(name));
        self.owners.insert(namespace.clone(), declaration.into());
        namespace
    }

    fn drop_namespace(&mut self, namespace: &str, log: &Logger) {
        let rows = self.saved.remove(namespace).unwrap_or_default();
        // The keys of an output's rows are the paths of its files.
        let kind = self.last.owner(namespace).kind;
        let is_output = kind == StateKind::Output;
        for path in rows.keys().map(Path::new).filter(|path| is_output && is_unfinished(path)) {
            log.warn(format_args!(
                "{} has records that no step will finish, since the one that wrote them has changed; rename it to keep them",
                path.display()
            ));
        }
        self.edits.extend(rows.keys().map(|key| (namespace.into(), key.clone(), None)));
        self.dropped_buffers.extend((kind == StateKind::Buffer).then_some(rows));
    }
}

fn is_unfinished(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".flyball-")) && path.exists()
}

/// Refuses a change to the step `step` that makes its state meaningless, unless nothing is lost with that state.
fn check_conflict(step: &str, owner: &Owner, cause: &str, may_start_afresh: bool) -> Result<(), Error> {
    if owner.kind == StateKind::Position && may_start_afresh {
        return Ok(());
    }
    let message = format!(
        "the saved state of the step `{step}` does not fit it any more: {cause}; put it back as it was, or drop the state with {}",
        forget_command(owner)
    );
    Err(Error::new(ErrorKind::Other, message))
}

/// `must_fit` says that the run has to go on exactly where the last one was.
fn fate_of_unused(owner: &Owner, must_fit: bool, log: &Logger) -> Result<Fate, Error> {
    match owner.kind {
        StateKind::Position if !must_fit => Ok(Fate::Drop),
        StateKind::Keys if owner.is_named => {
            log.warn(format_args!(
                "the state of `{}` is kept but not used, since no step with that name has any; {} drops it",
                owner.label(),
                forget_command(owner)
            ));
            Ok(Fate::Keep)
        }
        StateKind::Keys if !must_fit => {
            log.warn(format_args!(
                "the state of `{}` is dropped, because no step has its settings any more",
                owner.description
            ));
            Ok(Fate::Drop)
        }
        _ => {
            let what = &owner.description;
            let forget = forget_command(owner);
            let message = format!(
                "the flow has changed since the checkpoint, which has state for `{what}`; {ADVICE}. To drop only that state, use {forget}"
            );
            Err(Error::new(ErrorKind::Other, message))
        }
    }
}

/// The label is quoted for a shell, since people paste this.
fn forget_command(owner: &Owner) -> String {
    let label = owner.label();
    if label.chars().all(|letter| letter.is_alphanumeric() || "-_/.".contains(letter)) {
        return format!("`flyball state forget {label}`");
    }
    format!("`flyball state forget '{}'`", label.replace('\'', r"'\''"))
}

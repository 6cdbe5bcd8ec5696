//! What a run makes of the checkpoint that it finds.

use std::collections::{BTreeMap, BTreeSet};

use flyball_component::buffer::RunFolder;
use flyball_component::state::{ActiveRun, Publication, Rows, StateKind};
use flyball_component::{FlowContext, InputVersions};
use flyball_store::{Error, ErrorKind};

use super::coordinator::{Checkpoints, LetterCounts, publish};
use super::handover::{ADVICE, StateHandover, refuse_to_strand};
use super::stored::{self, Header, Owner, Phase};

/// The name of the step that writes dead letters.
pub(crate) const DEAD_LETTER: &str = "dead_letter";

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
    let Some(store) = flow.services.store.as_ref().filter(|_| flow.state.has_store()) else {
        return Ok(Resumption::Run(None));
    };
    let checkpoint = store.checkpoint(&flow.name, &flow.id);
    let buffers = RunFolder::new(store, &flow.name, &flow.id);
    if !is_periodic && !remembers {
        let (last, saved) = stored::read(&checkpoint)?;
        refuse_to_strand(&last, &saved, &buffers)?;
        return Ok(Resumption::Run(None));
    }

    let lease = store.lease_run(&flow.name, &flow.id)?;
    let (last, saved) = stored::read(&checkpoint)?;
    let Some(lease) = lease else {
        let taken =
            format!("another run of `{}` has the id `{}`; give each its own `--id`", flow.name, flow.id);
        let would_repeat = !plan.has_only_lasting_positions && last.fingerprint == plan.fingerprint;
        if remembers || (plan.writes_files && would_repeat) || store.fence().is_some() {
            return Err(Error::new(ErrorKind::InUse, taken));
        }
        log.warn(format_args!("{taken}. This one takes no checkpoints"));
        return Ok(Resumption::Run(None));
    };

    let may_start_afresh = may_start_afresh(&last, &saved, plan);
    let compares_inputs = is_periodic && !plan.is_unbounded;
    let inputs =
        plan.input_versions.iter().filter(|_| compares_inputs).flat_map(|versions| versions()).collect();
    // The hidden files of a finite run are no use to one that writes in place.
    let has_staged_files = last.generation > 0
        && !last.is_unbounded
        && saved.keys().any(|namespace| is_output(&last.owner(namespace)));
    let difference =
        if plan.is_unbounded && !has_staged_files { None } else { difference(&last, plan, &inputs) };
    // Running such a flow twice over the same input would spoil its output.
    let is_cumulative = plan.appends || has_state(StateKind::Keys);
    let has_same_inputs = compares_inputs && !plan.has_unversioned_input && last.inputs == inputs;
    let is_exact = plan.writes_exactly_once && !last.is_unbounded;
    let has_same_outputs = !plan.is_unbounded
        && outputs(last.steps.values().cloned()) == outputs(declarations.iter().map(Owner::from));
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
        (Phase::Failed, Some(_)) if is_exact && last.inputs == inputs && has_same_outputs => true,
        (Phase::Failed, Some(what)) if is_exact => {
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

    if !continues {
        refuse_to_strand(&last, &saved, &buffers)?;
    }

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
        is_unbounded: plan.is_unbounded,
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

/// Whether a checkpoint that no longer fits is given up.
fn may_start_afresh(last: &Header, saved: &BTreeMap<String, Rows>, plan: &RunPlan) -> bool {
    if plan.is_unbounded {
        return plan.may_start_afresh;
    }
    // An endless run has moved its cursors past what its steps hold. A finite one has not, but may have written rows.
    let holds_messages =
        last.is_unbounded && saved.keys().any(|namespace| last.owner(namespace).kind == StateKind::Messages);
    let would_double = plan.writes_exactly_once && !last.is_unbounded;
    (plan.may_start_afresh || (plan.has_only_lasting_positions && !holds_messages)) && !would_double
}

/// Dead letters are written at once, so they are no output that a run has to complete.
fn is_output(owner: &Owner) -> bool {
    owner.kind == StateKind::Output && owner.label() != DEAD_LETTER
}

fn outputs(owners: impl Iterator<Item = Owner>) -> BTreeSet<String> {
    owners.filter(is_output).map(|owner| owner.description).collect()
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

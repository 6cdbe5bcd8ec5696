//! Connects steps to checkpoints, and gives them their buffers.

use std::sync::Arc;

use flyball_component::BuildContext;
use flyball_component::buffer;
use flyball_component::settings::Size;
use flyball_component::state::{LogPosition, StateHandle};
use flyball_engine::{BarrierListener, Passage};
use flyball_yaml::ConfigError;

use super::GraphView;
use super::builder::FlowBuilder;
use super::groups::Groups;
use super::step::UnwiredStep;
use super::wiring::Link;

/// What seals the state in `handles` at each barrier. None if there are none.
pub(super) fn listener_of(handles: Vec<StateHandle>) -> Option<BarrierListener> {
    if handles.is_empty() {
        return None;
    }
    Some(Box::new(move |passage: Passage| handles.iter().for_each(|handle| handle.seal(passage.barrier))))
}

/// Adds one if the step has the key `buffer`, or writes exactly once.
pub(super) fn add_buffer(
    unwired: &mut UnwiredStep,
    size: Option<Size>,
    exactly_once: Option<Arc<LogPosition>>,
    builder: &FlowBuilder<'_>,
    context: &BuildContext<'_>,
) -> Result<(), ConfigError> {
    if let Some((key, node)) = unwired.buffer_key().filter(|_| context.nesting.is_inner) {
        let advice = if key == "buffer" { "give it to the step around them" } else { "move this step out" };
        return Err(node.error(format_args!(
            "the steps inside a step run for one message, and cannot have `{key}`; {advice}"
        )));
    }
    let flow = context.flow;
    let exactly_once = exactly_once.filter(|_| flow.state.has_store());
    // A test has no disk, and a replay keeps each letter in its file until it is done.
    if (size.is_none() && exactly_once.is_none()) || flow.is_test || flow.is_replay {
        return Ok(());
    }
    let (buffer, log) = buffer::build(size.map(|size| size.0), exactly_once, context);
    unwired.step.buffer = Some(buffer);
    builder.declarations.borrow_mut().buffers.push(log);
    Ok(())
}

/// Refuses buffers where a message would have to keep what no file can hold. `order` has the steps' positions by rank.
pub(super) fn check_places(
    steps: &[UnwiredStep],
    links: &[Vec<Link>],
    order: &[usize],
    groups: &Groups,
) -> Result<(), ConfigError> {
    // For each step, one with a buffer that its messages can have come through.
    let mut buffered = vec![None; steps.len()];
    for &position in order {
        let step = &steps[position];
        if let Some((key, node)) = step.buffer_key() {
            if groups.split_of(position).is_some() || groups.outermost_join_around(position).is_some() {
                let advice =
                    if key == "buffer" { "give it to the `split`" } else { "put this step after the `join`" };
                return Err(node.error(format_args!(
                    "a `join` waits for these messages, so they cannot have `{key}`; {advice}"
                )));
            }
            buffered[position] = Some(position);
        }
        buffered[position] =
            buffered[position].or(links[position].iter().find_map(|&(from, _)| buffered[from]));
        if let Some(before) = buffered[position].filter(|_| step.crash_facts.answers_source()) {
            return Err(step.node.error(format_args!(
                "a request is answered once it is in the `buffer` of `{}`, so this comes too late; move one of them",
                steps[before].name
            )));
        }
    }
    Ok(())
}

/// Refuses a step that writes exactly once in a flow that cannot go back to a checkpoint.
pub(super) fn check_exactly_once(steps: &[UnwiredStep]) -> Result<(), ConfigError> {
    let Some((_, node)) =
        steps.iter().filter(|step| step.crash_facts.writes_exactly_once()).find_map(UnwiredStep::buffer_key)
    else {
        return Ok(());
    };
    for step in steps.iter().filter(|step| !step.is_placeholder) {
        let own = step.crash_facts.obstacle_to_rewinding(step.is_source()).map(|reason| (&step.name, reason));
        if let Some((name, reason)) = own.or_else(|| obstacle_inside(&step.inner_view)) {
            return Err(node.error(format_args!(
                "`exactly_once` cannot be kept, because `{name}` {reason}, or remove it"
            )));
        }
    }
    Ok(())
}

fn obstacle_inside(steps: &[GraphView]) -> Option<(&String, &'static str)> {
    steps.iter().find_map(|step| {
        let own = step.crash_facts.obstacle_to_rewinding(false).map(|reason| (&step.name, reason));
        own.or_else(|| obstacle_inside(&step.inner))
    })
}

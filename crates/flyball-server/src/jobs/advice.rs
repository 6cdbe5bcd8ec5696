//! Says why a job's bottleneck does no more at once, and what to set.

use flyball_engine::{Backpressure, LimitCause, StepReport};

/// None if no setting would help.
pub(super) fn on_bottleneck(steps: &Backpressure, name: &str) -> Option<String> {
    // The steps around it may let in too few messages for its own limit to matter.
    let sentences: Vec<_> = steps.with_enclosing(name).into_iter().filter_map(on_step).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn on_step(step: &StepReport) -> Option<String> {
    let StepReport { name, level, .. } = step;
    let limit =
        if *level == 1 { "one message at a time".into() } else { format!("{level} messages at once") };
    let raise = "give it `concurrency: auto` or a number";
    let explanation = match step.limit_cause {
        LimitCause::Given => "its `concurrency` says so. Raise that, or set it to `auto`.".into(),
        LimitCause::Effects => {
            format!("it has effects, whose order may matter. If the order does not, {raise}.")
        }
        LimitCause::Model { model, waits: true } => {
            format!("that is the default under the model `{model}`. To overlap messages, {raise}.")
        }
        LimitCause::Model { model, waits: false } => {
            format!("it has one thread under the model `{model}`. The model `dynamic` gives it more.")
        }
        LimitCause::Pool => "it runs on a named `pool`. Give that pool more `threads`.".into(),
        LimitCause::Threads => "that is the number of `threads`. More help only if CPUs are idle.".into(),
        LimitCause::Frozen => {
            "`elastic` is false, so it gets the number in `threads`. Give it a higher `concurrency`.".into()
        }
        LimitCause::Tuned => "tuning has found that best so far. A number in `concurrency` fixes it.".into(),
        LimitCause::Inherent => return None,
    };
    Some(format!("`{name}` takes {limit}, because {explanation}"))
}

//! Says why a job's bottleneck does no more, and what to set.
//!
//! It names a limit only if raising that could help.

use flyball_engine::{Backpressure, FailedAttempts, LimitCause, StepReport};
use flyball_flow::FlowSummary;

/// A step that has had successes counts as failing after this many failures in a row.
const MIN_FAILURES_IN_A_ROW: u64 = 3;

pub(super) fn on_bottleneck(steps: &Backpressure, summary: &FlowSummary, name: &str) -> Option<String> {
    // Only the steps that write dead letters are not listed, and they have no settings.
    if summary.steps(&steps.steps).iter().all(|step| step.name != name) {
        return Some("It writes the failed messages to their file.".into());
    }
    let nested = steps.with_enclosing(name);
    let bottleneck = *nested.first()?;
    if let Some(advice) = on_failures(bottleneck) {
        return Some(advice);
    }
    if let Some(advice) = nested.iter().copied().chain(steps.inside(name)).find_map(on_lock) {
        return Some(advice);
    }
    let mut sentences = Vec::from_iter(limiting_steps(&nested).into_iter().map(on_limit));
    if bottleneck.received == 0 && bottleneck.running > 0 {
        sentences.insert(0, "No message has got through it yet.".into());
    }
    Some(sentences.join(" "))
}

fn on_failures(step: &StepReport) -> Option<String> {
    let FailedAttempts { count, kind, status } = step.failed_attempts?;
    if step.sent > 0 && count < MIN_FAILURES_IN_A_ROW {
        return None;
    }
    let attempts = if count == 1 { "attempt has".into() } else { format!("{count} attempts have") };
    Some(format!(
        "Its last {attempts} failed (type `{kind}`, status {status}). More concurrency will not help until the cause is fixed."
    ))
}

fn on_lock(step: &StepReport) -> Option<String> {
    Some(format!(
        "The messages of `{}` wait for the lock `{}`, which one message of all jobs holds at a time, so a higher `concurrency` will not help. \
         Give `synchronized` a name that differs between messages, or hold the lock for less work.",
        step.name,
        step.awaited_lock.as_ref()?
    ))
}

/// Of a step and those around it, from the inside out, the ones whose limits decide how much it does.
fn limiting_steps<'a>(nested: &[&'a StepReport]) -> Vec<&'a StepReport> {
    let mut limiting = Vec::new();
    for (position, &step) in nested.iter().enumerate() {
        let outer = nested.get(position + 1);
        let is_serial =
            matches!(step.limit_cause, LimitCause::Rate | LimitCause::Writer | LimitCause::Stateful);
        let is_reached = match step.run_limit {
            Some(limit) => limit.has_held_back,
            None => step.peak_concurrency >= step.level,
        };
        if outer.is_none() || is_serial || is_reached {
            limiting.push(step);
        }
        let is_tighter =
            is_reached && step.run_limit.is_none() && outer.is_some_and(|outer| step.level < outer.level);
        if is_tighter || step.limit_cause == LimitCause::Rate {
            break;
        }
    }
    limiting
}

fn on_limit(step: &StepReport) -> String {
    let name = &step.name;
    let mut takes = match step.run_limit.map_or(step.level, |limit| limit.level) {
        1 => "takes one message at a time".into(),
        level => format!("takes {level} messages at once"),
    };
    if step.run_limit.is_some() {
        takes += " for each message of the step around it";
    }
    let raise = "give it `concurrency: auto` or a number";
    let explanation = match step.limit_cause {
        LimitCause::Given => format!("{takes}, because its `concurrency` says so. Raise that, or set it to `auto`."),
        LimitCause::Effects => {
            format!("{takes}, because it has effects, whose order may matter. If the order does not, {raise}.")
        }
        LimitCause::Model { model, waits: true } => {
            format!("{takes}, because that is the default under the model `{model}`. To overlap messages, {raise}.")
        }
        LimitCause::Model { model, waits: false } => {
            format!("{takes}, because it has one thread under the model `{model}`. The model `dynamic` gives it more.")
        }
        LimitCause::Pool => format!("{takes}, because it runs on a named `pool`. Give that pool more `threads`."),
        LimitCause::Threads => {
            format!("{takes}, because that is the number of `threads`. More help only if CPUs are idle.")
        }
        LimitCause::Frozen => format!(
            "{takes}, because `elastic` is false, so it gets the number in `threads`. Give it a higher `concurrency`."
        ),
        LimitCause::Tuned => format!(
            "{takes} for now. Tuning keeps trying higher and lower levels, so there is nothing to set. \
             To hold the level still, give `concurrency` a number."
        ),
        LimitCause::Timers => format!("{takes}, and holds each for its `delay`. Shorten that."),
        LimitCause::Rate => "keeps to the rate of its `throttle`. Raise that rate.".into(),
        LimitCause::Writer => "writes in order, as fast as its target takes the data. Only `write_sql` can overlap its inserts, with `ordered: false`.".into(),
        LimitCause::Stateful => "keeps state, so it takes its messages one after another. No setting changes that.".into(),
        LimitCause::Source if name.ends_with("/output") => {
            "sends a message when an instance ends, and the other steps have mostly waited for that.".into()
        }
        LimitCause::Source => {
            "is a source, and the other steps have mostly waited for its messages. No setting of theirs would help.".into()
        }
    };
    format!("`{name}` {explanation}")
}

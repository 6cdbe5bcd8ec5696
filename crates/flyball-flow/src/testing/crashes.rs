//! `--crashes`: runs a case once for each point at which it can crash, and compares the outcomes.

use std::collections::HashSet;
use std::sync::Arc;

use flyball_yaml::InvalidFile;

use super::CaseResult;
use crate::trial::{Effect, Trial};

/// A case that can be run with a crash.
pub trait CrashTest {
    /// What a run comes to.
    type Outcome;

    /// How many points all runs of a case may pass together. A longer case has only some of its points tried.
    const BUDGET: usize;

    /// Runs it to its end. When `trial` is down, it drops all that it has not saved, and goes on from the rest.
    fn run_trial(&self, trial: &Arc<Trial>) -> Result<Self::Outcome, InvalidFile>;

    /// What a crash has changed.
    fn differences(usual: &Self::Outcome, crashed: &Self::Outcome) -> Vec<String>;

    /// Whether a crash undoes the effects of `maker` since the last save, so that making them again is no repeat.
    fn is_undone(_usual: &Self::Outcome, _maker: &str) -> bool {
        false
    }
}

/// Adds a failure to `result` for the crashes that change the outcome, and a note for each effect that one repeats.
pub fn try_crashes<T: CrashTest>(test: &T, result: &mut CaseResult) -> Result<(), InvalidFile> {
    let usual_trial = Arc::new(Trial::default());
    let usual = test.run_trial(&usual_trial)?;
    let points = usual_trial.points();
    let tried = points.min((T::BUDGET / points.max(1)).max(1));

    // Each difference, and the crashes that lead to it.
    let mut differing: Vec<(String, Vec<String>)> = Vec::new();
    let mut notes = usual_trial.notes();
    for point in (1..=tried).map(|step| step * points / tried) {
        let trial = Arc::new(usual_trial.crashing_at(point));
        let differences = T::differences(&usual, &test.run_trial(&trial)?).join("\n");
        let Some(place) = trial.place() else {
            result
                .failures
                .push("the case goes another way in each run, so its crashes cannot be compared".into());
            break;
        };
        if !differences.is_empty() {
            let crash = format!("the outcome differs with a crash at point {point}, {place}");
            match differing.iter_mut().find(|(known, _)| *known == differences) {
                Some((_, crashes)) => crashes.push(crash),
                None => differing.push((differences, vec![crash])),
            }
        }
        for Effect { maker, subject, .. } in trial.repeated() {
            if !T::is_undone(&usual, &maker) {
                notes.push(format!("repeated: `{maker}`, with {subject}"));
            }
        }
        notes.extend(trial.notes());
    }

    for (differences, crashes) in differing {
        result.failures.push(format!("{}\n{differences}", crashes.join("\n")));
    }
    result.notes.push(match tried {
        1 if points == 1 => "1 crash point tried".into(),
        _ if tried == points => format!("{points} crash points tried"),
        _ => format!("only {tried} of {points} crash points tried; a shorter case has all tried"),
    });
    let mut seen = HashSet::new();
    result.notes.extend(notes.into_iter().filter(|note| seen.insert(note.clone())));
    Ok(())
}

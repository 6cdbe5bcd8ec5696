//! Loads a flow on a machine that lacks its secrets, for `check` and `test`.
//!
//! A variable that is not set gets a placeholder of the first shape that the settings which use it accept. Nothing
//! connects to one: a check runs no step, and a test has mocks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use flyball_component::settings::ReadsLog;
use flyball_component::variables;
use flyball_yaml::InvalidFile;

use super::ConfigErrors;

/// Values by the names of the variables that they stand for.
pub type Placeholders = BTreeMap<String, String>;

const SHAPES: [&str; 15] = [
    "unset",
    "https://unset.invalid",
    "postgres://unset.invalid/unset",
    "1",
    "unset@unset.invalid",
    "unset.invalid:1",
    "1s",
    "1MiB",
    "1/s",
    "require",
    "always",
    "false",
    "dW5zZXQh",
    "unset.jsonl",
    "* * * * *",
];

/// How far a flow has loaded with some placeholders.
struct Trial {
    placeholders: Placeholders,
    errors: usize,
    /// How many of those are in settings with a `${ }`, where a placeholder may be to blame.
    suspect_errors: usize,
    variables_read: BTreeSet<String>,
}

/// The placeholders with which `load` gets furthest. It is given them, and the log for what the flow reads.
pub fn find_placeholders(load: impl Fn(&Placeholders, ReadsLog) -> Result<(), ConfigErrors>) -> Placeholders {
    let try_with = |placeholders: Placeholders| {
        let reads = ReadsLog::default();
        let errors = load(&placeholders, reads.clone()).err().map_or_else(Vec::new, |errors| errors.0);
        let suspect = errors.iter().filter(|error| error.setting().is_some_and(|text| text.contains("${")));
        Trial {
            placeholders,
            errors: errors.len(),
            suspect_errors: suspect.count(),
            variables_read: reads.variables(),
        }
    };
    let known = variables::all();
    let mut best = try_with(Placeholders::new());
    while best.errors > 0 {
        let mut with_new = best.placeholders.clone();
        for name in best.variables_read.iter().filter(|name| !known.contains_key(*name)) {
            with_new.entry(name.clone()).or_insert(SHAPES[0].into());
        }
        if with_new.len() > best.placeholders.len() {
            best = try_with(with_new);
            continue;
        }
        let Some(better) = best.variations().map(try_with).find(|trial| trial.is_better_than(&best)) else {
            break;
        };
        best = better;
    }
    // A variable that has a default, or that is only read while the flow runs, needs none.
    for name in best.placeholders.clone().keys() {
        let mut without = best.placeholders.clone();
        without.remove(name);
        let trial = try_with(without);
        if trial.errors == 0 {
            best = trial;
        }
    }
    best.placeholders
}

/// The variable whose placeholder is in the setting that has `error`, if there is one.
pub fn placeholder_behind<'a>(error: &InvalidFile, placeholders: &'a Placeholders) -> Option<&'a str> {
    let setting = error.setting().filter(|text| text.contains("${"))?;
    placeholders.keys().map(String::as_str).find(|name| setting.contains(name))
}

impl Trial {
    /// Its placeholders, each time with one of them in another shape.
    fn variations(&self) -> impl Iterator<Item = Placeholders> {
        let changes = SHAPES.iter().flat_map(|shape| self.placeholders.keys().map(move |name| (name, shape)));
        changes.map(|(name, &shape)| {
            let mut changed = self.placeholders.clone();
            changed.insert(name.clone(), shape.into());
            changed
        })
    }

    /// A setting that fails hides those after it, so reading more variables is progress too.
    fn is_better_than(&self, other: &Self) -> bool {
        let rank =
            |trial: &Self| (trial.variables_read.len(), Reverse(trial.suspect_errors), Reverse(trial.errors));
        rank(self) > rank(other)
    }
}

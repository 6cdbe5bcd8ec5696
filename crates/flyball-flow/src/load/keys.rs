//! The keys of a step: its verb, and those that all steps share.

use std::num::NonZeroUsize;

use flyball_component::retry::RetrySettings;
use flyball_component::settings::{Duration, Expression, Size};
use flyball_component::{Registry, Verb};
use flyball_engine::{Concurrency, Model};
use flyball_yaml::{ConfigError, Node, Scalar, closest, suggest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The fields of [`CommonKeys`].
const COMMON_KEYS: &[&str] = &[
    "name",
    "input",
    "concurrency",
    "ordered",
    "threading",
    "queue",
    "buffer",
    "pool",
    "retry",
    "timeout",
    "repeat",
    "once",
    "synchronized",
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct CommonKeys {
    /// For `input`, reports, state and errors. Default: the verb and its position.
    pub name: Option<String>,
    /// A step or `step.port`, or a list of them. Default: the step above.
    #[schemars(with = "Option<Vec<String>>")]
    pub input: Option<Vec<Scalar>>,
    /// `auto`, or the most messages in progress at once.
    #[schemars(with = "Option<String>")]
    pub concurrency: Option<ConcurrencySetting>,
    /// Whether output keeps the order of input. Default: true.
    pub ordered: Option<bool>,
    /// The threading model of this step and those inside it.
    pub threading: Option<StepThreading>,
    /// A capacity. It gives the step a queue and a thread of its own.
    pub queue: Option<NonZeroUsize>,
    /// The size of a [queue on disk](delivery.md#buffers) in front of it, which lets the steps before it go on.
    pub buffer: Option<Size>,
    /// The pool that runs it.
    pub pool: Option<String>,
    /// How often, and after how long, a failed attempt is repeated.
    pub retry: Option<RetrySettings>,
    /// The limit for one attempt.
    pub timeout: Option<Duration>,
    /// Gives the step's next input from each result, until that is null.
    pub repeat: Option<Expression>,
    /// A key. With `--state`, one that has succeeded is not run again.
    pub once: Option<Expression>,
    /// A lock's name, or a list of them.
    #[schemars(with = "Option<Vec<String>>")]
    pub synchronized: Option<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct StepThreading {
    /// `manual`, `dedicated`, `dynamic` or `automatic`.
    #[schemars(with = "String", extend("enum" = crate::settings::MODELS))]
    pub model: Model,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ConcurrencySetting(pub Concurrency);

/// The verb of `step`, and its settings.
pub(super) fn verb_of<'a>(
    step: &'a Node,
    registry: &'a Registry,
) -> Result<(&'a Verb, &'a Node), ConfigError> {
    let entries = step
        .entries()
        .ok_or_else(|| step.error("a step is a verb, a colon and its settings, as in `filter: .paid`"))?;
    let mut verbs =
        entries.iter().filter_map(|(key, settings)| Some((key, registry.get(key.text())?, settings)));
    let first = verbs.next().map(|(_, verb, settings)| (verb, settings));
    if let (Some((verb, _)), Some((key, other, _))) = (first, verbs.next()) {
        return Err(key.error(format_args!(
            "this step already has the verb `{}`; start a new one with `- {}:`",
            verb.name, other.name
        )));
    }
    let is_known = |key: &str| COMMON_KEYS.contains(&key) || registry.get(key).is_some();
    match (first, entries.iter().map(|(key, _)| key).find(|key| !is_known(key.text()))) {
        (_, Some(key)) => {
            Err(key.error(explain_unknown_key(key.text(), first.map(|(verb, _)| verb), registry)))
        }
        (Some(found), None) => Ok(found),
        (None, None) => {
            Err(step.error(format_args!("this step has no verb; {}", suggest("", verb_names(registry)))))
        }
    }
}

/// The verb that a step with an error has, or was probably meant to have.
pub(super) fn likely_verb<'a>(step: &Node, registry: &'a Registry) -> Option<&'a Verb> {
    let keys = || {
        step.entries()
            .unwrap_or_default()
            .iter()
            .map(|(key, _)| key.text())
            .filter(|key| !COMMON_KEYS.contains(key))
    };
    let misspelled = || keys().find_map(|key| registry.get(closest(key, verb_names(registry))?));
    keys().find_map(|key| registry.get(key)).or_else(misspelled)
}

fn verb_names(registry: &Registry) -> impl Iterator<Item = &str> {
    registry.verbs().iter().map(|verb| verb.name)
}

fn explain_unknown_key(key: &str, verb: Option<&Verb>, registry: &Registry) -> String {
    let common_keys = COMMON_KEYS.iter().copied();
    if let Some(verb) = verb {
        if verb.has_setting(key) {
            return format!(
                "`{key}` is a setting of `{0}`; indent it, and the others, under `{0}:`",
                verb.name
            );
        }
        return format!("a step has no key `{key}`; {}", suggest(key, common_keys));
    }
    if let Some(feature) = registry.missing_feature(key) {
        return format!(
            "this build leaves out `{key}`; build with the default features, or add `--features {feature}`"
        );
    }
    match closest(key, common_keys) {
        Some(meant) => format!("a step has no key `{key}`; did you mean `{meant}`?"),
        None => format!("there is no verb `{key}`; {}", suggest(key, verb_names(registry))),
    }
}

impl TryFrom<String> for ConcurrencySetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(max) => Ok(Self(Concurrency::Max(max))),
            Err(_) if text.eq_ignore_ascii_case("auto") => Ok(Self(Concurrency::Auto)),
            Err(_) => Err(format!("must be `auto` or a whole number from 1, not `{text}`")),
        }
    }
}

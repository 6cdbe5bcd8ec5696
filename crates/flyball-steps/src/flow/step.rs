//! Reads one step: its verb and the keys that all steps share.

use std::num::NonZeroUsize;

use flyball_engine::{Concurrency, Model, Source, Step, Work};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, closest, suggest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{GraphView, Silence};
use crate::calls::{Policy, RetrySettings};
use crate::context::Context;
use crate::settings::{Duration, Expression, Synchronized};
use crate::verbs::{Built, Entry, VERBS};
use crate::{OwnVerb, sql};

/// Past this, each step is read only up to its first.
const MAX_MISTAKES: usize = 200;

/// The fields of [`Common`].
const COMMON_KEYS: &[&str] = &[
    "name",
    "input",
    "concurrency",
    "ordered",
    "threading",
    "queue",
    "pool",
    "retry",
    "timeout",
    "repeat",
    "once",
    "synchronized",
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Common {
    /// For `input`, reports, state and errors. Default: the verb and its position.
    name: Option<String>,
    /// A step or `step.port`, or a list of them. Default: the step above.
    #[schemars(with = "Option<Vec<String>>")]
    input: Option<Vec<Scalar>>,
    /// `auto`, or the most messages in progress at once.
    #[schemars(with = "Option<String>")]
    concurrency: Option<Level>,
    /// Whether output keeps the order of input. Default: true.
    ordered: Option<bool>,
    /// The threading model of this step and those inside it.
    threading: Option<OwnThreading>,
    /// A capacity. It gives the step a queue and a thread of its own.
    queue: Option<NonZeroUsize>,
    /// The pool that runs it.
    pool: Option<String>,
    /// How often, and after how long, a failed attempt is repeated.
    retry: Option<RetrySettings>,
    /// The limit for one attempt.
    timeout: Option<Duration>,
    /// Gives the step's next input from each result, until that is null.
    repeat: Option<Expression>,
    /// A key. With `--state`, one that has succeeded is not run again.
    once: Option<Expression>,
    /// A lock's name, or a list of them.
    #[schemars(with = "Option<Vec<String>>")]
    synchronized: Option<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
struct OwnThreading {
    /// `manual`, `dedicated`, `dynamic` or `automatic`.
    #[schemars(with = "String", extend("enum" = crate::settings::MODELS))]
    model: Model,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Level(Concurrency);

/// A step that is not yet connected.
pub(crate) struct Declared {
    pub step: Step,
    pub verb: &'static str,
    /// The name that an `input` knows it by.
    pub name: String,
    pub ports: Vec<String>,
    pub input: Option<Vec<Scalar>>,
    pub node: Node,
    /// The name of its one port, and the name and port of the step that sends its [`SideOutput`].
    pub own_port: Option<&'static str>,
    pub sequel: Option<(String, Option<&'static str>)>,
    pub inner_sketch: Vec<GraphView>,
    /// Whether it only keeps the place of a step that has a mistake. It then has any port.
    pub is_stand_in: bool,
}

/// Messages that a step sends later, in no message's lineage. They come from a source of their own.
pub(crate) struct SideOutput {
    pub source: Box<dyn Source>,
    /// The port that they leave by, and that of the step's other messages. One of the two has no name.
    pub port: Option<&'static str>,
    pub own_port: Option<&'static str>,
}

impl Declared {
    /// `position` counts from 1. The mistakes of a step are added to those of `context`.
    pub fn read_or_stand_in(node: &Node, position: usize, context: &mut Context) -> Self {
        let steps_read = context.steps_read;
        let first = match Self::read(node, position, context) {
            Ok(declared) => return declared,
            Err(first) => first,
        };
        let mistakes = node.all_errors(first, |rest| {
            context.steps_read = steps_read;
            if context.mistakes.len() < MAX_MISTAKES {
                Self::read(rest, position, context).map(drop)
            } else {
                Ok(())
            }
        });
        context.mistakes.extend(mistakes);
        (context.inner, context.sequel) = (None, None);
        Self::stand_in(node, position)
    }

    fn stand_in(node: &Node, position: usize) -> Self {
        let keys = || node.entries().unwrap_or_default().iter().map(|(key, _)| key.text());
        let guess = || {
            keys()
                .filter(|key| !COMMON_KEYS.contains(key))
                .find_map(|key| closest(key, VERBS.iter().map(|verb| verb.name)))
        };
        let verb =
            keys().find_map(Entry::named).or_else(|| Entry::named(guess()?)).map_or("step", |verb| verb.name);
        let name = node
            .get("name")
            .and_then(Node::scalar)
            .map_or_else(|| format!("{verb}-{position}"), |name| name.text().into());
        let is_source = verb.starts_with("read_") || verb == "generate";
        let work = if is_source { Work::Source(Box::new(Silence)) } else { Work::ScopeInput };
        let input =
            node.get("input").filter(|_| !is_source).and_then(|input| input.read("`input`", &Verbatim).ok());
        Self { input, is_stand_in: true, ..Self::new(Step::new(&name, work), verb, name, node) }
    }

    fn read(node: &Node, position: usize, context: &mut Context) -> Result<Self, ConfigError> {
        let (verb, settings) = verb_of(node, &context.own_verbs)?;
        let common: Common = node.without(verb.name).read("a step", &context.compiler)?;
        let name = common.name.clone().unwrap_or_else(|| format!("{}-{position}", verb.name));
        context.nesting.name_step(&name);
        context.step = common.name.unwrap_or_else(|| context.nesting.step_path());
        context.settings = settings.clone();
        let timeout = common.timeout.map(|timeout| timeout.0).or(verb.usual_timeout);
        if let Some(written) =
            node.get("timeout").filter(|_| timeout.is_some_and(|timeout| timeout.is_zero()))
        {
            return Err(written.error("`timeout` must be above 0"));
        }
        context.policy = Policy { retry: common.retry, timeout, repeat: common.repeat, once: common.once };
        let Built { work, ports } = verb.build(context)?;
        let work = match context.rehearsal.clone() {
            Some(rehearsal) => rehearsal.cast(work, verb.name, context),
            None => work,
        };
        let locks = node.get("synchronized").filter(|_| common.synchronized.is_some());
        let mut locks = locks.map(|names| Synchronized::compile(names, &context.compiler)).transpose()?;
        let policy = std::mem::take(&mut context.policy);
        let work = match (work, policy.first_key()) {
            (Work::Async(waiter), _) => Work::Async(policy.around(waiter, &mut locks, context)?),
            (sink @ Work::Sink(..), None) if context.nesting.is_in_transaction && verb.name != "log" => {
                sql::after_commit(sink, context)
            }
            (work, None) => work,
            (_, Some(key)) => {
                let (verb, place) = (verb.name, node.get(key).unwrap_or(node));
                return Err(place.error(format_args!("`{key}` is for steps that wait, such as `call_http`, `run` and `scope`, not for `{verb}`; remove it")));
            }
        };
        if let (Work::Source(_), Some(key)) =
            (&work, ["input", "queue"].iter().find(|key| node.get(key).is_some()))
        {
            let place = node.get(key).unwrap_or(node);
            return Err(
                place.error(format_args!("`{}` is a source, so it has no `{key}`; remove it", verb.name))
            );
        }
        let mut step = Step::new(&context.step, work);
        step.ports = ports.len().max(1);
        step.model = common.threading.map(|threading| threading.model);
        step.queue = common.queue;
        step.pool = common
            .pool
            .map(|name| context.pools.choose(&name, node.get("pool").unwrap_or(node)))
            .transpose()?;
        // A call that occupies a thread would stop a simulation, which has only one.
        step.pool.take_if(|_| context.rehearsal.is_some());
        step.concurrency = common.concurrency.map(|level| level.0);
        step.ordered = common.ordered.unwrap_or(true);
        step.inner = context.inner.take();
        step.locks = locks;
        let inner_sketch = std::mem::take(&mut context.inner_sketch);
        let mut declared =
            Self { ports, input: common.input, inner_sketch, ..Self::new(step, verb.name, name, node) };
        if let Some(SideOutput { source, port, own_port }) = context.sequel.take() {
            let name = format!("{}/{}", context.step, port.unwrap_or("output"));
            let source =
                context.rehearsal.as_ref().map_or(source, |rehearsal| rehearsal.source(&name, false));
            context.sequels.push(Self::new(
                Step::new(&name, Work::Source(source)),
                verb.name,
                name.clone(),
                node,
            ));
            (declared.own_port, declared.sequel) = (own_port, Some((name, port)));
        }
        Ok(declared)
    }

    pub fn new(step: Step, verb: &'static str, name: String, node: &Node) -> Self {
        Self {
            step,
            verb,
            name,
            ports: Vec::new(),
            input: None,
            node: node.clone(),
            own_port: None,
            sequel: None,
            inner_sketch: Vec::new(),
            is_stand_in: false,
        }
    }
}

fn verb_of<'a>(step: &'a Node, own: &[OwnVerb]) -> Result<(Entry, &'a Node), ConfigError> {
    let entries = step
        .entries()
        .ok_or_else(|| step.error("a step is a verb, a colon and its settings, as in `filter: .paid`"))?;
    let all = || own.iter().map(|verb| Entry::own(verb.name)).chain(VERBS.iter().copied());
    let (verb_names, named) =
        (|| all().map(|verb| verb.name), |name: &str| all().find(|verb| verb.name == name));
    let mut verbs = entries.iter().filter_map(|(key, settings)| Some((key, named(key.text())?, settings)));
    let (first, second) = (verbs.next(), verbs.next());
    if let (Some((_, verb, _)), Some((key, other, _))) = (first, second) {
        let (verb, other) = (verb.name, other.name);
        return Err(key.error(format_args!(
            "this step already has the verb `{verb}`; start a new one with `- {other}:`"
        )));
    }
    let is_known = |key: &str| COMMON_KEYS.contains(&key) || named(key).is_some();
    let unknown = entries.iter().map(|(key, _)| key).find(|key| !is_known(key.text()));
    match (first, unknown.map(|key| (key, key.text()))) {
        (Some((_, verb, settings)), None) => Ok((verb, settings)),
        (Some((_, verb, _)), Some((key, text))) if verb.has_setting(text) => {
            let verb = verb.name;
            Err(key.error(format_args!(
                "`{text}` is a setting of `{verb}`; indent it, and the others, under `{verb}:`"
            )))
        }
        (Some(_), Some((key, text))) => Err(key.error(format_args!(
            "a step has no key `{text}`; {}",
            suggest(text, COMMON_KEYS.iter().copied())
        ))),
        (None, Some((key, text))) => Err(key.error(match closest(text, COMMON_KEYS.iter().copied()) {
            Some(meant) => format!("a step has no key `{text}`; did you mean `{meant}`?"),
            None => format!("there is no verb `{text}`; {}", suggest(text, verb_names())),
        })),
        (None, None) => Err(step.error(format_args!("this step has no verb; {}", suggest("", verb_names())))),
    }
}

impl TryFrom<String> for Level {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(most) => Ok(Self(Concurrency::Max(most))),
            Err(_) if text.eq_ignore_ascii_case("auto") => Ok(Self(Concurrency::Auto)),
            Err(_) => Err(format!("must be `auto` or a whole number from 1, not `{text}`")),
        }
    }
}

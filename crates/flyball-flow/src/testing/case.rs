//! One case, as it is written.

use std::time::Duration;

use flyball_component::settings;
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, suggest};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::load::{Flow, GraphView};

const DEFAULT_START: &str = "2030-01-01T00:00:00Z";

pub(super) struct Case {
    pub node: Node,
    pub name: String,
    pub now: Timestamp,
    pub params: Vec<(String, String)>,
    /// By the names of sources. One without a name is for the flow's only source.
    pub inputs: Vec<(Option<Scalar>, Vec<MockEvent>)>,
    pub stubs: Vec<(Scalar, Node)>,
    pub expected: Vec<(Scalar, Vec<Value>)>,
    pub fails: Option<String>,
    pub takes: Takes,
}

/// What a source does next.
#[derive(Clone)]
pub(super) enum MockEvent {
    Send { message: Value, meta: Object },
    Wait(Duration),
}

/// How long a case may take in simulated time.
#[derive(Default, Deserialize)]
pub struct Takes {
    at_most: Option<settings::Duration>,
    at_least: Option<settings::Duration>,
}

impl Takes {
    /// What is wrong with a run that has taken `elapsed`.
    pub fn failure(&self, elapsed: Duration) -> Option<String> {
        if let Some(max) = self.at_most.filter(|max| elapsed > max.0) {
            return Some(format!("it has taken {elapsed:?}, which is more than {:?}", max.0));
        }
        let min = self.at_least.filter(|min| elapsed < min.0)?;
        Some(format!("it has taken {elapsed:?}, which is less than {:?}", min.0))
    }
}

/// When the clock of `case` starts. `now` is its key of that name.
pub fn start_time(case: &Node, now: Option<&str>) -> Result<Timestamp, ConfigError> {
    now.unwrap_or(DEFAULT_START).parse().map_err(|_| {
        let advice = format_args!("`now` must be a time with its zone, as in `{DEFAULT_START}`");
        case.get("now").unwrap_or(case).error(advice)
    })
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "some keys are read from their nodes, and are here to be allowed")]
struct Keys {
    name: String,
    now: Option<String>,
    params: Option<IgnoredAny>,
    input: Option<IgnoredAny>,
    stubs: Option<IgnoredAny>,
    expect: Option<IgnoredAny>,
    fails: Option<String>,
    takes: Option<Takes>,
}

/// The mapping under `key`, which is empty if that is left out.
pub fn entries<'a>(case: &'a Node, key: &str) -> Result<&'a [(Scalar, Node)], ConfigError> {
    case.get(key).map_or(Ok(&[]), |node| {
        node.entries().ok_or_else(|| node.error(format_args!("`{key}` must be a mapping of names")))
    })
}

fn list<T>(node: &Node, read: impl Fn(&Node) -> Result<T, ConfigError>) -> Result<Vec<T>, ConfigError> {
    node.items()
        .ok_or_else(|| node.error("this must be a list of messages; put `[ ]` around it"))?
        .iter()
        .map(read)
        .collect()
}

impl MockEvent {
    fn read(node: &Node) -> Result<Self, ConfigError> {
        if let Some(wait) = node.get("$wait") {
            return wait.read("`$wait`", &Verbatim).map(|settings::Duration(wait)| Self::Wait(wait));
        }
        let meta =
            entries(node, "$meta")?.iter().map(|(key, value)| Ok((key.text(), value.to_value(&Verbatim)?)));
        let message = node.get("$message").cloned().unwrap_or_else(|| {
            if node.get("$meta").is_some() { node.without("$meta") } else { node.clone() }
        });
        Ok(Self::Send {
            message: message.to_value(&Verbatim)?,
            meta: meta.collect::<Result<_, ConfigError>>()?,
        })
    }
}

impl Case {
    pub fn read(node: &Node) -> Result<Self, ConfigError> {
        let Keys { name, now, fails, takes, .. } = node.read("a case", &Verbatim)?;
        let inputs = match node.get("input") {
            Some(only) if only.items().is_some() => vec![(None, list(only, MockEvent::read)?)],
            _ => entries(node, "input")?
                .iter()
                .map(|(name, events)| Ok((Some(name.clone()), list(events, MockEvent::read)?)))
                .collect::<Result<_, ConfigError>>()?,
        };
        let param = |(name, value): &(Scalar, Node)| {
            Ok((name.text().into(), value.to_value(&Verbatim)?.to_text().into()))
        };
        let expected = |(name, messages): &(Scalar, Node)| {
            Ok((name.clone(), list(messages, |message| message.to_value(&Verbatim))?))
        };
        let case = Self {
            node: node.clone(),
            name,
            now: start_time(node, now.as_deref())?,
            params: entries(node, "params")?.iter().map(param).collect::<Result<_, ConfigError>>()?,
            inputs,
            stubs: entries(node, "stubs")?.to_vec(),
            expected: entries(node, "expect")?.iter().map(expected).collect::<Result<_, ConfigError>>()?,
            fails,
            takes: takes.unwrap_or_default(),
        };
        match case.expected.is_empty() && case.fails.is_none() && node.get("takes").is_none() {
            true => Err(node.error("this case checks nothing; give it `expect`, `fails` or `takes`")),
            false => Ok(case),
        }
    }

    /// Refuses an input for a step that is no source, and dead letters that the flow does not keep.
    pub fn check_names(&self, flow: &Flow) -> Result<(), ConfigError> {
        let is_side_output = |step: &&GraphView| flow.summary.side_outputs.contains(&step.name);
        let own = flow.view.iter().filter(|step| step.inputs.is_empty());
        let later = flow.view.iter().filter(is_side_output);
        let sources = Vec::from_iter(own.clone().chain(later).map(|step| step.name.as_str()));
        for (name, _) in &self.inputs {
            match name {
                None if own.clone().count() > 1 => {
                    let advice = format_args!(
                        "the flow has several sources; write `input` as a mapping from `{}`",
                        sources.join("`, `")
                    );
                    return Err(self.node.get("input").unwrap_or(&self.node).error(advice));
                }
                Some(name) if !sources.contains(&name.text()) => {
                    return Err(name.error(format_args!(
                        "no source is named `{}`; {}",
                        name.text(),
                        suggest(name.text(), sources)
                    )));
                }
                _ => {}
            }
        }
        match self
            .expected
            .iter()
            .find(|(name, _)| name.text() == "dead_letter" && flow.summary.dead_letter().is_none())
        {
            Some((name, _)) => {
                Err(name.error("the flow has no `dead_letter`; expect a step's port `error`, or use `fails`"))
            }
            None => Ok(()),
        }
    }
}

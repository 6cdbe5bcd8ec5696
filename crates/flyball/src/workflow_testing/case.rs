//! One case of a workflow, as it is written.

use std::path::Path;
use std::time::Duration;

use flyball_component::settings;
use flyball_flow::testing::{Takes, TestFile, entries, start_time};
use flyball_json::{Object, Value};
use flyball_workflow::{Event, Time};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, suggest};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

const EXPECTATIONS: [&str; 4] = ["output", "emitted", "calls", "error"];

pub struct Case {
    pub name: String,
    pub now: Timestamp,
    pub input: Value,
    /// Each with the time at which it comes.
    pub events: Vec<(Time, Event)>,
    pub stubs: Vec<(Scalar, Node)>,
    pub output: Option<Value>,
    /// The attributes that each event must have.
    pub emitted: Option<Vec<Value>>,
    /// The names of the stubs that must answer, in order.
    pub calls: Option<Vec<Value>>,
    pub error: Option<ExpectedError>,
    pub fails: Option<String>,
    pub takes: Takes,
}

pub enum ExpectedError {
    Fields(Object),
    /// A text in any of its fields.
    Containing(String),
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "some keys are read from their nodes, and are here to be allowed")]
struct Keys {
    name: String,
    now: Option<String>,
    input: Option<IgnoredAny>,
    events: Option<IgnoredAny>,
    stubs: Option<IgnoredAny>,
    expect: Option<IgnoredAny>,
    fails: Option<String>,
    takes: Option<Takes>,
}

/// The events of a case that have been read so far.
struct Timeline {
    events: Vec<(Time, Event)>,
    time: Time,
}

/// The time that is `wait` after `time`.
pub fn later(time: Time, wait: Duration) -> Time {
    time.saturating_add(wait.as_micros().try_into().unwrap_or(Time::MAX))
}

impl Case {
    /// `calling_tasks` are the names that can have a stub.
    pub fn read(node: &Node, tests: &TestFile, calling_tasks: &[String]) -> Result<Self, ConfigError> {
        let Keys { name, now, fails, takes, .. } = node.read("a case of a workflow", &Verbatim)?;
        let now = start_time(node, now.as_deref())?;
        let stubs = entries(node, "stubs")?;
        let tasks = Vec::from_iter(calling_tasks.iter().map(String::as_str));
        check_names(stubs, &tasks, "no task that can have a stub is named")?;
        let expectations = entries(node, "expect")?;
        check_names(expectations, &EXPECTATIONS, "`expect` of a workflow has no key")?;
        if expectations.is_empty() && fails.is_none() && takes.is_none() {
            return Err(node.error("this case checks nothing; give it `expect`, `fails` or `takes`"));
        }
        let expected = |key| node.get("expect").and_then(|expect| expect.get(key));
        let error = expected("error").filter(|error| !error.is_null());
        if let Some(output) = expected("output").filter(|_| error.is_some() || fails.is_some()) {
            return Err(output.error("a workflow that fails has no output; expect one or the other"));
        }

        let mut timeline = Timeline { events: Vec::new(), time: now.as_microsecond() };
        if let Some(events) = node.get("events") {
            timeline.add_all(events, &tests.path)?;
        }
        let input = node.get("input").map(|input| input.to_value(&Verbatim)).transpose()?;
        Ok(Self {
            name,
            now,
            input: input.unwrap_or_else(|| Object::new().into()),
            events: timeline.events,
            stubs: stubs.to_vec(),
            output: expected("output").map(|output| output.to_value(&Verbatim)).transpose()?,
            emitted: expected("emitted").map(expected_events).transpose()?,
            calls: expected("calls").map(|calls| expected_calls(calls, &tasks)).transpose()?,
            error: error.map(expected_error).transpose()?,
            fails,
            takes: takes.unwrap_or_default(),
        })
    }
}

fn check_names(given: &[(Scalar, Node)], known: &[&str], complaint: &str) -> Result<(), ConfigError> {
    let Some((name, _)) = given.iter().find(|(name, _)| !known.contains(&name.text())) else { return Ok(()) };
    let advice = suggest(name.text(), known.iter().copied());
    Err(name.error(format_args!("{complaint} `{}`; {advice}", name.text())))
}

fn expected_calls(node: &Node, tasks: &[&str]) -> Result<Vec<Value>, ConfigError> {
    let advice = "`calls` must be a list of the names of tasks";
    let name = |item: &Node| {
        let scalar = item.scalar().ok_or_else(|| item.error(advice))?;
        let name = scalar.text();
        if !tasks.contains(&name) {
            let advice = suggest(name, tasks.iter().copied());
            return Err(item.error(format_args!("no task that can have a stub is named `{name}`; {advice}")));
        }
        Ok(name.into())
    };
    node.items().ok_or_else(|| node.error(advice))?.iter().map(name).collect()
}

fn expected_events(node: &Node) -> Result<Vec<Value>, ConfigError> {
    let items = node.items().ok_or_else(|| node.error("`emitted` must be a list; put `[ ]` around it"))?;
    items.iter().map(|item| attributes(item).map(Value::from)).collect()
}

/// A lone text stands for the `type`.
fn attributes(event: &Node) -> Result<Object, ConfigError> {
    match event.to_value(&Verbatim)? {
        Value::Object(attributes) => Ok(attributes),
        kind @ Value::String(_) => Ok(Object::from_iter([("type", kind)])),
        _ => Err(event.error("an event is a mapping, as in `{type: paid, data: {order: 7}}`")),
    }
}

fn expected_error(node: &Node) -> Result<ExpectedError, ConfigError> {
    match node.to_value(&Verbatim)? {
        Value::Object(fields) => Ok(ExpectedError::Fields(fields)),
        status @ Value::Number(_) => Ok(ExpectedError::Fields(Object::from_iter([("status", status)]))),
        Value::String(text) => Ok(ExpectedError::Containing(text.as_str().into())),
        _ => Err(node.error("`error` must be a status, a text, or fields such as `{type: timeout}`")),
    }
}

impl Timeline {
    /// `node` is a list, or the name of a file beside `tests`.
    fn add_all(&mut self, node: &Node, tests: &Path) -> Result<(), ConfigError> {
        if let Some(name) = node.scalar() {
            return self.add_file(&tests.with_file_name(name.text())).map_err(|reason| node.error(reason));
        }
        let advice = "`events` must be a list of events, or the name of a file that has one on each line";
        for item in node.items().ok_or_else(|| node.error(advice))? {
            if let Some(wait) = item.get("$wait") {
                if item.entries().is_some_and(|entries| entries.len() > 1) {
                    return Err(
                        item.error("`$wait` is an item of its own; give an event `after` to delay it")
                    );
                }
                self.wait(wait)?;
                continue;
            }
            let mut attributes = attributes(item)?;
            if let Some(wait) = item.get("after") {
                self.wait(wait)?;
                attributes.retain(|key, _| key.as_str() != "after");
            }
            self.add(&attributes).map_err(|reason| item.error(reason))?;
        }
        Ok(())
    }

    fn wait(&mut self, node: &Node) -> Result<(), ConfigError> {
        let settings::Duration(wait) = node.read("a delay", &Verbatim)?;
        self.time = later(self.time, wait);
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let name = path.display();
        let text =
            std::fs::read_to_string(path).map_err(|error| format!("{name} cannot be read: {error}"))?;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let added = match line.parse() {
                Ok(Value::Object(attributes)) => self.add(&attributes),
                Ok(_) => Err("the event must be an object".into()),
                Err(error) => Err(format!("the event is no JSON: {error}")),
            };
            added.map_err(|reason| format!("{name}:{number}: {reason}"))?;
        }
        Ok(())
    }

    fn add(&mut self, attributes: &Object) -> Result<(), String> {
        let kind = attributes.get(&"type".into()).map(Value::to_text).unwrap_or_default();
        let id = format!("event-{}", self.events.len() + 1);
        let event = Event::with_defaults(attributes, &format!("/flyball/{kind}"), &id, self.time)
            .map_err(|reason| format!("the event {reason}"))?;
        self.events.push((self.time, event));
        Ok(())
    }
}

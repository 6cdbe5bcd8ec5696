//! Reads a message's tasks, and checks that they make a graph.

use std::collections::HashMap;
use std::fmt::Display;

use flyball_component::settings::Compiled;
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Array, Value};
use flyball_yaml::suggest;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use crate::graph::{Cycle, Graph, GroupId, TaskId};
use crate::saved::Plan;

const MAX_TASKS: usize = 1_000_000;
/// An error names no more ids than this.
const MAX_NAMED: usize = 20;

/// Each expression that is absent stands for the field with its name.
pub(super) struct TaskReader {
    pub tasks: Option<Compiled>,
    pub id: Option<Compiled>,
    pub needs: Option<Compiled>,
    pub needs_success: Option<Compiled>,
    pub estimate: Option<Compiled>,
}

pub(super) struct Tasks {
    pub values: Array,
    pub details: Vec<Details>,
    pub graph: Graph,
}

pub(super) struct Details {
    pub id: Value,
    pub needs_success: bool,
    pub estimate: Option<f64>,
}

impl TaskReader {
    pub fn read(&self, message: &Message, origin: &dyn Origin) -> Result<Tasks, MessageError> {
        let values = self.list(message, origin)?;
        if values.len() > MAX_TASKS {
            let reason =
                format_args!("a graph can have {MAX_TASKS} tasks, not {}; divide them", values.len());
            return Err(MessageError::new("limit", 413, reason));
        }
        let mut details = Vec::with_capacity(values.len());
        let mut needs = Vec::with_capacity(values.len());
        for (position, value) in values.iter().enumerate() {
            let locate = |error: MessageError| {
                error.with_context(format_args!(" (task {} of the list)", position + 1))
            };
            let (own, needed) =
                self.read_task(&message.result(position, value.clone()), origin).map_err(locate)?;
            details.push(own);
            needs.push(needed);
        }
        let graph = link(&details, &needs)?;
        Ok(Tasks { values, details, graph })
    }

    fn list(&self, message: &Message, origin: &dyn Origin) -> Result<Array, MessageError> {
        if let Some(tasks) = &self.tasks {
            return tasks.list("tasks", message, origin);
        }
        match message.value().field("tasks").unwrap_or(message.value()) {
            Value::Array(tasks) => Ok(tasks.clone()),
            _ => Err(invalid(
                "the message is no list and has none in `.tasks`; set `tasks` to an expression that gives one, or if each message is one task, put `aggregate: {}` before this step",
            )),
        }
    }

    fn read_task(&self, task: &Message, origin: &dyn Origin) -> Result<(Details, Value), MessageError> {
        let get = |expression: &Option<Compiled>, field: &str| match expression {
            Some(expression) => expression.single(Some((task, origin))),
            None => Ok(task.value().field(field).cloned().unwrap_or_default()),
        };
        let id = get(&self.id, "id")?;
        if !matches!(id, Value::String(_) | Value::Number(_)) || id.to_text().is_empty() {
            let found = id.to_trimmed_json();
            return Err(invalid(format_args!(
                "a task's id must be a text or a number, not {found}; give it one, or set `id`"
            )));
        }
        let needs_success = flag(&get(&self.needs_success, "needs_success")?)?;
        let estimate =
            self.estimate.as_ref().map(|estimate| estimate.single(Some((task, origin)))).transpose()?;
        let estimate = seconds(&estimate.unwrap_or_default())?;
        Ok((Details { id, needs_success, estimate }, get(&self.needs, "needs")?))
    }
}

/// A table has it as text, or has an empty cell.
fn flag(needs_success: &Value) -> Result<bool, MessageError> {
    match &*needs_success.to_text().trim().to_lowercase() {
        "null" | "" | "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(invalid(format_args!(
            "`needs_success` must be true or false, not {}",
            needs_success.to_trimmed_json()
        ))),
    }
}

/// Tables and RushTI's files have their numbers as text.
fn seconds(estimate: &Value) -> Result<Option<f64>, MessageError> {
    let text = estimate.to_text();
    if matches!(estimate, Value::Null) || text.trim().is_empty() {
        return Ok(None);
    }
    let seconds = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    let wrong = || {
        invalid(format_args!("`estimate` must give a number of seconds, not {}", estimate.to_trimmed_json()))
    };
    seconds.map(Some).ok_or_else(wrong)
}

fn link(details: &[Details], needs: &[Value]) -> Result<Graph, MessageError> {
    let name = |task: TaskId| details[task].id.to_text();
    let mut by_id = HashMap::with_capacity(details.len());
    for task in 0..details.len() {
        if let Some(first) = by_id.insert(name(task), task) {
            let places = format_args!("tasks {} and {} of the list", first + 1, task + 1);
            return Err(invalid(format_args!(
                "the id `{}` is repeated, in {places}; give each its own",
                name(task)
            )));
        }
    }
    let mut groups = Vec::new();
    // The tasks of a stage share one list in memory.
    let mut by_address = HashMap::<usize, GroupId>::new();
    let mut needed_groups = Vec::with_capacity(needs.len());
    for (task, needed) in needs.iter().enumerate() {
        let ids = needed.items();
        if ids.is_empty() || matches!(needed, Value::Null) || needed.as_str() == Some("") {
            needed_groups.push(None);
            continue;
        }
        let group = *by_address.entry(ids.as_ptr().addr()).or_insert(groups.len());
        if group == groups.len() {
            let find = |id: &Value| {
                by_id.get(&id.to_text()).copied().ok_or_else(|| {
                    let known = Vec::from_iter((0..details.len()).map(name));
                    let advice = advise(&id.to_text(), known.iter().map(|known| &**known));
                    invalid(format_args!(
                        "the task `{}` needs `{}`, which is unknown; {advice}",
                        name(task),
                        id.to_text()
                    ))
                })
            };
            groups.push(ids.iter().map(find).collect::<Result<Vec<_>, _>>()?);
        }
        needed_groups.push(Some(group));
    }
    Graph::new(groups, needed_groups).map_err(|Cycle(tasks)| {
        let shown = tasks.iter().take(MAX_NAMED).map(|&task| format!("`{}`", name(task)));
        let gap = (tasks.len() > MAX_NAMED).then(|| "…".into());
        let chain = Vec::from_iter(shown.chain(gap).chain([format!("`{}`", name(tasks[0]))])).join(" needs ");
        invalid(format_args!("the tasks make a cycle: {chain}; take one of these out of its `needs`"))
    })
}

fn advise<'a>(unknown: &str, known: impl ExactSizeIterator<Item = &'a str>) -> String {
    if unknown.contains([',', ';']) {
        "give several as a list, as with `needs: '.needs | [splits(\"[,;] *\")] - [\"\"]'`".into()
    } else if known.len() <= MAX_NAMED {
        suggest(unknown, known)
    } else {
        flyball_yaml::closest(unknown, known)
            .map_or("add it, or mend the id".into(), |meant| format!("did you mean `{meant}`?"))
    }
}

impl Tasks {
    /// Changes with all of a task but its `needs`, which may be long and say nothing of what it does.
    pub fn hash(&self, task: TaskId) -> u64 {
        let mut value = self.values[task].clone();
        if let Value::Object(fields) = &mut value {
            fields.remove(&"needs".into());
        }
        xxh3_64(value.to_string().as_bytes())
    }

    pub fn plan(&self) -> Plan {
        let ids = self.details.iter().filter_map(|task| RawValue::from_string(task.id.to_string()).ok());
        Plan { ids: ids.collect(), groups: self.graph.groups.clone(), needs: self.graph.needs.clone() }
    }
}

fn invalid(reason: impl Display) -> MessageError {
    MessageError::new("expression", 400, reason)
}

//! The JSON form: `tasks`, and `settings` that may put their stages in order.

use flyball_json::{Projection, Reader, Value};

use super::task::Task;
use crate::error::DecodeError;
use crate::format::Warn;

/// The settings that the flow has to make itself, and with what.
const LEFT_TO_THE_FLOW: [(&str, &str); 3] =
    [("max_workers", "max_parallel"), ("retries", "retry"), ("stage_workers", "concurrency")];

pub(super) fn read(file: &str, reader: &mut Reader, warn: &Warn) -> Result<Vec<Task>, DecodeError> {
    let root = reader
        .read(file, &Projection::all())
        .map_err(|error| DecodeError::at("JSON", error.offset(), error))?;
    let Some(Value::Array(tasks)) = root.field("tasks") else {
        return Err("a task file in JSON has its tasks in a list `tasks`; put them there".into());
    };
    let setting =
        |name: &str| root.field("settings")?.field(name).filter(|value| !matches!(value, Value::Null));
    for (name, key) in LEFT_TO_THE_FLOW.into_iter().filter(|(name, _)| setting(name).is_some()) {
        warn(&format!("the setting `{name}` is not applied; use `{key}` in the flow"));
    }
    let stages = setting("stage_order").map_or(&[][..], Value::items);
    let read = |(value, number)| {
        read_task(value, stages)
            .map_err(|reason| DecodeError::new(format_args!("task {number} of the list: {reason}")))
    };
    let tasks = tasks.iter().zip(1_usize..).map(read).collect::<Result<Vec<_>, _>>()?;
    let unordered = tasks.iter().filter(|task| task.phase.is_none()).find_map(Task::stage);
    if let Some(stage) = unordered.filter(|_| !stages.is_empty()) {
        warn(&format!("the stage {stage} is not in `stage_order`, so its tasks wait for no other stage"));
    }
    Ok(tasks)
}

fn read_task(value: &Value, stages: &[Value]) -> Result<Task, String> {
    let Value::Object(fields) = value else {
        return Err(format!("must be an object, not {}", value.type_name()));
    };
    let mut task = Task::default();
    for (key, value) in fields.iter() {
        if let Some(meant) = Task::key_meant_by(key.as_str()) {
            return Err(format!("a task has no key `{}`; did you mean `{meant}`?", key.as_str()));
        }
        match (&*key.as_str().to_ascii_lowercase(), value) {
            ("parameters", Value::Object(given)) => {
                given.iter().try_for_each(|(name, value)| task.set_parameter(name.as_str(), value.clone()))?
            }
            ("parameters", Value::Null) => {}
            ("parameters", _) => return Err("`parameters` must be an object of names and values".into()),
            (_, value) => task.set_key(key.as_str(), value)?,
        }
    }
    if task.id.is_none() {
        return Err("it has no `id`; give it one".into());
    }
    task.check()?;
    let stage = task.stage().map(|stage| stage.to_text().trim().to_lowercase());
    task.phase = stage
        .and_then(|stage| stages.iter().position(|known| known.to_text().trim().to_lowercase() == stage));
    Ok(task)
}

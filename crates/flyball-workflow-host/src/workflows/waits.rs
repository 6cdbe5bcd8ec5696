//! What an instance waits for, in words.

use flyball_json::Value;

/// One of the `waits` that [`Workflows::show`](super::Workflows::show) gives, in words that follow "waits".
pub fn describe_wait(wait: &Value) -> String {
    let text = |key| wait.field(key).map(|field| field.to_text().into_owned());
    let what = if let Some(event) = text("event") {
        format!("for the event `{event}`")
    } else if let Some(until) = text("until") {
        format!("until {until}")
    } else if let Some(timeout) = text("timeout") {
        format!("at most until {timeout}")
    } else {
        "for an answer".into()
    };
    let mut words = format!("{what}, in {}", text("task").unwrap_or_default());

    let conditions = conditions(wait);
    if !conditions.is_empty() {
        words += &format!(", where {}", conditions.join(" and "));
    }
    match text("needs").as_deref() {
        Some("all") => words += " (all of the task's events must come)",
        Some(_) => words += " (any of the task's events will do)",
        None => {}
    }
    if wait.field("ends").is_some() {
        words += " (to end the task)";
    }
    if let Some(condition) = text("ends_when") {
        words += &format!(" (again and again, until `{condition}`)");
    }
    words
}

/// The variables that the filter of one of the `waits` reads, with their values.
pub fn wait_variables(wait: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let keys = [("$input", "input"), ("$context", "context")];
    keys.into_iter().filter_map(|(variable, key)| Some((variable, wait.field(key)?)))
}

/// What an event needs besides its type.
fn conditions(wait: &Value) -> Vec<String> {
    let mut conditions = Vec::new();
    if let Some(attributes) = wait.field("with") {
        add_attribute(&mut conditions, "", attributes);
    }
    if let Some(Value::Object(sources)) = wait.field("from") {
        for (name, source) in sources.iter() {
            let source = source.to_text();
            conditions.push(match wait.field("correlate").and_then(|known| known.field(name)) {
                Some(value) => format!("`{source}` is {value}"),
                None => format!("`{source}` is not null"),
            });
        }
    }
    conditions
}

fn add_attribute(conditions: &mut Vec<String>, path: &str, pattern: &Value) {
    match pattern {
        Value::Object(fields) => {
            for (key, field) in fields.iter() {
                add_attribute(conditions, &format!("{path}.{}", key.as_str()), field);
            }
        }
        Value::String(text) if text.trim_start().starts_with("${") => {
            conditions.push(format!("`{path}` fits `{}`", text.trim()));
        }
        _ => conditions.push(format!("`{path}` is {pattern}")),
    }
}

//! What the text and the JSON have in common: a task's keys, and how its `needs` follow from them.

use std::collections::{BTreeMap, HashMap};

use flyball_json::{Array, Object, Value};

const FLAGS: [&str; 4] =
    ["require_predecessor_success", "succeed_on_minor_errors", "safe_retry", "cancel_at_timeout"];
const OTHER_KEYS: [&str; 7] = ["id", "predecessors", "instance", "process", "chore", "stage", "timeout"];

#[derive(Default)]
pub(super) struct Task {
    pub id: Option<String>,
    predecessors: Vec<String>,
    /// It needs all tasks of the closest lower phase that has any.
    pub phase: Option<usize>,
    keys: Object,
    parameters: Object,
}

impl Task {
    /// Whether `name` is one of RushTI's own keys, in any case, and so no parameter.
    pub fn is_key(name: &str) -> bool {
        FLAGS.iter().chain(&OTHER_KEYS).any(|key| key.eq_ignore_ascii_case(name))
    }

    /// The key that `name` is probably a misspelling of.
    pub fn key_meant_by(name: &str) -> Option<&'static str> {
        let name = name.to_ascii_lowercase();
        let keys = FLAGS.into_iter().chain(OTHER_KEYS).chain(["parameters"]);
        keys.filter(|key| key.len() > 7)
            .find(|key| (1..=2).contains(&strsim::damerau_levenshtein(key, &name)))
    }

    pub fn set_key(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let key = if Self::is_key(name) { name.to_ascii_lowercase() } else { name.into() };
        let text = value.to_text();
        let text = text.trim();
        let value = match &*key {
            _ if matches!(value, Value::Null) || text.is_empty() => return Ok(()),
            "id" => {
                self.id = Some(text.into());
                return Ok(());
            }
            "predecessors" => {
                self.predecessors = predecessors(value);
                return Ok(());
            }
            "timeout" => text
                .parse::<u64>()
                .map_err(|_| format!("`timeout` must be a whole number of seconds, not `{text}`"))?
                .into(),
            flag if FLAGS.contains(&flag) => match &*text.to_ascii_lowercase() {
                "1" | "y" | "yes" | "true" | "t" => true.into(),
                "0" | "n" | "no" | "false" | "f" => false.into(),
                _ => return Err(format!("`{flag}` must be `true` or `false`, not `{text}`")),
            },
            _ => value.clone(),
        };
        self.keys.insert(key.into(), value);
        Ok(())
    }

    pub fn set_parameter(&mut self, name: &str, value: Value) -> Result<(), String> {
        if Self::key_meant_by(name) == Some("predecessors") {
            return Err(format!("a task has no key `{name}`; did you mean `predecessors`?"));
        }
        if let Some(name) = name.strip_suffix('*') {
            return Err(how_to_expand(name));
        }
        self.parameters.insert(name.into(), value);
        Ok(())
    }

    pub fn stage(&self) -> Option<&Value> {
        self.keys.get(&"stage".into())
    }

    pub fn check(&self) -> Result<(), String> {
        let has = |key: &str| self.keys.get(&key.into()).is_some();
        match (has("process"), has("chore")) {
            (false, false) => Err("a task needs a `process` or a `chore`; give it one".into()),
            (true, true) => Err("a task has either a `process` or a `chore`; remove one".into()),
            _ => Ok(()),
        }
    }
}

/// In text, a lone `0` stands for none.
fn predecessors(value: &Value) -> Vec<String> {
    match value {
        Value::Array(ids) => ids.iter().map(|id| id.to_text().trim().into()).collect(),
        _ if value.to_text().trim() == "0" => Vec::new(),
        _ => value
            .to_text()
            .split([',', ';'])
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(String::from)
            .collect(),
    }
}

fn how_to_expand(parameter: &str) -> String {
    let field = format!(".parameters[{}]", Value::from(parameter));
    format!(
        "`{parameter}*` is expanded by MDX, which Flyball does not run; write `{parameter}` without its star, give it the value \"*\", and list or fetch its members in a step \
         `map: '[\"North\", \"South\"] as $all | map(select({field} == \"*\").id) as $many | map(.needs |= map(if IN($many[]) then \"\\(.)/\\($all[])\" end) \
         | if {field} == \"*\" then $all[] as $one | .id += \"/\\($one)\" | {field} = $one end)'`"
    )
}

/// Several tasks may have one id, and whatever needs that waits for them all. The second then gets `ID#2`.
pub(super) fn to_list(tasks: Vec<Task>) -> Value {
    let mut by_id = HashMap::<String, Vec<Value>>::new();
    let mut by_phase = BTreeMap::<usize, Array>::new();
    let mut ids = Vec::with_capacity(tasks.len());
    for (task, number) in tasks.iter().zip(1_usize..) {
        let given = task.id.clone().unwrap_or_else(|| number.to_string());
        let namesakes = by_id.entry(given.clone()).or_default();
        let id = Value::from(if namesakes.is_empty() {
            given
        } else {
            format!("{given}#{}", namesakes.len() + 1)
        });
        namesakes.push(id.clone());
        if let Some(phase) = task.phase {
            by_phase.entry(phase).or_default().push(id.clone());
        }
        ids.push(id);
    }
    let to_value = |(task, id): (Task, Value)| {
        let before = task.phase.and_then(|phase| by_phase.range(..phase).next_back());
        // All tasks of a phase share this list, unless they add to it.
        let mut needs = before.map(|(_, ids)| ids.clone()).unwrap_or_default();
        // `0` stands for none, unless a task has that id.
        for predecessor in task.predecessors.into_iter().filter(|id| id != "0" || by_id.contains_key(id)) {
            let named = by_id.get(&predecessor).cloned().unwrap_or_else(|| vec![predecessor.into()]);
            let known = before.map_or(&[][..], |(_, ids)| ids);
            named.into_iter().filter(|id| !known.contains(id)).for_each(|id| needs.push(id));
        }
        let needs_success =
            task.keys.get(&"require_predecessor_success".into()).cloned().unwrap_or(false.into());
        let mut fields =
            Object::from_iter([("id", id), ("needs", needs.into()), ("needs_success", needs_success)]);
        task.keys.iter().for_each(|(key, value)| fields.insert(key.clone(), value.clone()));
        fields.insert("parameters".into(), task.parameters.into());
        Value::from(fields)
    };
    Value::Array(tasks.into_iter().zip(ids).map(to_value).collect())
}

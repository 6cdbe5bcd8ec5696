//! Reads a workflow's file.

mod calls;
mod catch;
mod data_flow;
mod expressions;
mod listen;
mod mapping;
mod programs;
mod schedule;
mod task;
mod undo;

use std::cell::RefCell;
use std::collections::BTreeSet;

use flyball_jq::Scope;
use flyball_json::{Object, Text, Value};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, suggest};
use serde::Deserialize;

use crate::ExpressionConfig;
use crate::definition::{Kind, Task, Workflow};
use crate::expression::{ARGUMENTS, secret_variable};
use crate::files::Files;
use mapping::Mapping;
use undo::UnreadUndo;

const KEYS: &[&str] = &["document", "input", "use", "do", "timeout", "output", "schedule", "evaluate"];
const HEAD_KEYS: &[&str] = &["dsl", "namespace", "name", "version", "title", "summary", "tags", "metadata"];
const USE_KEYS: &[&str] =
    &["authentications", "catalogs", "errors", "extensions", "functions", "retries", "secrets", "timeouts"];

struct Reader<'a> {
    files: &'a mut Files,
    scope: Scope,
    clock: Option<crate::ExpressionClock>,
    /// The variables that can be seen at this point.
    names: Vec<Text>,
    is_loose: bool,
    secrets: Value,
    /// The environment variables that the expressions so far read by name.
    environment_reads: RefCell<BTreeSet<String>>,
    reusable: Option<&'a Node>,
    tasks: Vec<Task>,
    unread_undos: Vec<UnreadUndo>,
}

/// What to do with `metadata.compensate`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Undos {
    Read,
    Ignore,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Strict,
    Loose,
}

pub(crate) fn workflow(
    root: &Node,
    files: &mut Files,
    setting: &ExpressionConfig,
    undos: Undos,
) -> Result<Workflow, ConfigError> {
    let top = Mapping::new(root, "a workflow", KEYS)?;
    let head = Mapping::new(top.need("document")?, "`document`", HEAD_KEYS)?;
    let dsl = head.text("dsl")?;
    if !dsl.starts_with("1.0.") {
        return Err(head.need("dsl")?.error(format_args!("Flyball reads the DSL 1.0.3, not {dsl}")));
    }
    let name = format!("{}/{}", head.text("namespace")?, head.text("name")?);
    let version = head.text("version")?;

    let reusable = top.with("use", |node| Mapping::new(node, "`use`", USE_KEYS))?;
    let mut secret_names = Vec::new();
    if let Some(reusable) = reusable {
        reusable.refuse(&["catalogs", "extensions"], "write those tasks under `use.functions`")?;
        secret_names = reusable.setting("secrets")?.unwrap_or_default();
    }
    let mut reader = Reader {
        files,
        scope: Scope::new(setting.environment.clone()).limits(setting.limits),
        clock: setting.clock.clone(),
        names: ARGUMENTS.map(Text::from).into(),
        is_loose: top.with("evaluate", is_loose)?.unwrap_or_default(),
        secrets: secrets(secret_names, &setting.environment),
        environment_reads: RefCell::default(),
        reusable: top.get("use"),
        tasks: Vec::new(),
        unread_undos: Vec::new(),
    };
    let mut functions = Vec::new();
    for (name, node) in reader.components("functions")? {
        functions.push(reader.task(name, node, format!("/use/functions/{}", task::escaped(name)), &[])?);
    }
    let main = reader.list(top.need("do")?, "/do")?;
    reader.data_flow(main, top)?;
    reader.tasks[main].pointer = "/".into();
    let schedule = top.with("schedule", |node| reader.schedule(node))?;
    if undos == Undos::Read {
        reader.undos()?;
    }
    let Reader { secrets, environment_reads, tasks, .. } = reader;
    Ok(Workflow {
        name,
        schedule,
        version,
        written: root.to_value(&Verbatim)?,
        secrets,
        environment_reads: environment_reads.into_inner(),
        has_children: tasks.iter().any(|task| matches!(task.kind, Kind::Workflow { .. })),
        can_undo: tasks.iter().any(|task| task.undo.is_some()),
        tasks,
        root: main,
        functions,
    })
}

fn is_loose(node: &Node) -> Result<bool, ConfigError> {
    let evaluate = Mapping::new(node, "`evaluate`", &["language", "mode"])?;
    match evaluate.setting::<String>("language")? {
        Some(language) if language != "jq" => {
            Err(node.error(format_args!("the language `{language}` is not supported; use `jq`")))
        }
        _ => Ok(evaluate.setting("mode")? == Some(Mode::Loose)),
    }
}

/// Those that the environment has. One that is a JSON object is that object.
fn secrets(names: Vec<String>, environment: &Object) -> Value {
    let value = |name: &str| {
        let text = environment.get(&secret_variable(name).into()).or(environment.get(&name.into()))?;
        match text.as_str()?.parse() {
            Ok(object @ Value::Object(_)) => Some(object),
            _ => Some(text.clone()),
        }
    };
    Value::Object(names.iter().filter_map(|name| Some((name.as_str(), value(name)?))).collect())
}

impl<'a> Reader<'a> {
    fn components(&self, kind: &str) -> Result<&'a [(Scalar, Node)], ConfigError> {
        let Some(node) = self.reusable.and_then(|all| all.get(kind)) else { return Ok(&[]) };
        node.entries()
            .ok_or_else(|| node.error(format_args!("`{kind}` must be a mapping of names to values")))
    }

    /// The position and value of what `name` refers to under `use`.
    fn component(&self, kind: &str, name: &Scalar) -> Result<(usize, &'a Node), ConfigError> {
        let all = self.components(kind)?;
        let position = all.iter().position(|(key, _)| key.text() == name.text()).ok_or_else(|| {
            let advice = suggest(name.text(), all.iter().map(|(key, _)| key.text()));
            name.error(format_args!("`use.{kind}` has no `{}`; {advice}", name.text()))
        })?;
        Ok((position, &all[position].1))
    }

    /// `node` itself, unless it is the name of something under `use`.
    fn resolved(&self, kind: &str, node: &Node) -> Result<Node, ConfigError> {
        node.scalar().map_or(Ok(node.clone()), |name| Ok(self.component(kind, &name)?.1.clone()))
    }

    /// Calls `read` with more variables in scope.
    fn binding<T>(
        &mut self,
        names: &[&Text],
        read: impl FnOnce(&mut Self) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let before = self.names.len();
        self.names.extend(names.iter().copied().cloned());
        let result = read(self);
        self.names.truncate(before);
        result
    }
}

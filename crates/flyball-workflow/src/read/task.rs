//! Tasks, and lists of them.

use flyball_json::Value;
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, closest, suggest};

use super::Reader;
use super::expressions::variable;
use super::mapping::{Mapping, named_items};
use crate::definition::{Each, Kind, Task, TaskId, Then};

const MAX_TASKS: usize = 20_000;
const COMMON_KEYS: &[&str] = &["if", "input", "output", "export", "timeout", "then", "metadata"];

/// Each kind of task with its further keys. `do` is last, because `for` has one too.
const KINDS: &[&[&str]] = &[
    &["call", "with"],
    &["emit"],
    &["for", "while", "do"],
    &["fork"],
    &["listen", "foreach"],
    &["raise"],
    &["run"],
    &["set"],
    &["switch"],
    &["try", "catch"],
    &["wait"],
    &["do"],
];

/// Where a task stands.
#[derive(Clone, Copy)]
pub(super) struct TaskLocation<'a> {
    pub pointer: &'a str,
    /// The names of the tasks that its `then` can lead to.
    pub siblings: &'a [&'a str],
}

/// A name as a part of a JSON Pointer.
pub(super) fn escaped(name: &Scalar) -> String {
    name.text().replace('~', "~0").replace('/', "~1")
}

impl TaskLocation<'_> {
    pub fn then(self, node: &Node) -> Result<Then, ConfigError> {
        let name: String = node.read("`then`", &Verbatim)?;
        match (name.as_str(), self.siblings.iter().position(|&sibling| sibling == name)) {
            ("continue", _) => Ok(Then::Continue),
            ("exit", _) => Ok(Then::Exit),
            ("end", _) => Ok(Then::End),
            (_, Some(position)) => Ok(Then::Goto(position)),
            (_, None) => {
                let advice = suggest(&name, self.siblings.iter().copied().chain(["continue", "exit", "end"]));
                Err(node.error(format_args!(
                    "`then` can only lead to a task in the same list, not to `{name}`; {advice}"
                )))
            }
        }
    }
}

impl Reader<'_> {
    /// A task without a name that runs the tasks in `list`.
    pub(super) fn list(&mut self, list: &Node, pointer: &str) -> Result<TaskId, ConfigError> {
        let tasks = self.members(list, pointer, true)?;
        Ok(self.add(Kind::Do(tasks), pointer.into()))
    }

    fn members(
        &mut self,
        list: &Node,
        pointer: &str,
        are_in_sequence: bool,
    ) -> Result<Vec<TaskId>, ConfigError> {
        let items = named_items(list, "task")?;
        let siblings = Vec::from_iter(items.iter().map(|(name, _)| name.text()).filter(|_| are_in_sequence));
        let member = |(index, (name, node)): (usize, &&(Scalar, Node))| {
            self.task(name, node, format!("{pointer}/{index}/{}", escaped(name)), &siblings)
        };
        items.iter().enumerate().map(member).collect()
    }

    pub(super) fn add(&mut self, kind: Kind, pointer: String) -> TaskId {
        self.tasks.push(Task {
            name: None,
            pointer,
            written: Value::Null,
            condition: None,
            input: Default::default(),
            output: Default::default(),
            export: Default::default(),
            timeout: None,
            then: Then::Continue,
            kind,
            undo: None,
            child_undo: None,
        });
        self.tasks.len() - 1
    }

    pub(super) fn task(
        &mut self,
        name: &Scalar,
        node: &Node,
        pointer: String,
        siblings: &[&str],
    ) -> Result<TaskId, ConfigError> {
        if self.tasks.len() >= MAX_TASKS {
            return Err(name.error(format_args!("a workflow can have at most {MAX_TASKS} tasks")));
        }
        let keys = keys_of_kind(name, node)?;
        if let Some(list) = node.get("compensate") {
            return Err(list.error("`compensate` belongs under the task's `metadata`"));
        }
        let location = TaskLocation { pointer: &pointer, siblings };
        let what = format!("a `{}` task", keys[0]);
        let mapping = Mapping::new(node, &what, &[keys, COMMON_KEYS].concat())?;
        let kind = flyball_json::with_stack(|| self.kind(keys[0], mapping, location))?;
        let then = mapping.with("then", |node| location.then(node))?.unwrap_or_default();
        let condition = mapping.with("if", |node| self.condition(node))?;
        let id = self.add(kind, pointer);
        self.data_flow(id, mapping)?;
        self.defer_undo(id, mapping);
        let task = &mut self.tasks[id];
        task.name = Some(name.text().into());
        task.written = node.to_value(&Verbatim)?;
        task.condition = condition;
        task.then = then;
        Ok(id)
    }

    fn kind(
        &mut self,
        key: &str,
        task: Mapping<'_>,
        location: TaskLocation<'_>,
    ) -> Result<Kind, ConfigError> {
        let node = task.need(key)?;
        let pointer = location.pointer;
        Ok(match key {
            "call" => self.call(task)?,
            "emit" => self.emit(node)?,
            "for" => self.for_each(task, pointer)?,
            "fork" => {
                let fork = Mapping::new(node, "`fork`", &["branches", "compete"])?;
                let branches =
                    self.members(fork.need("branches")?, &format!("{pointer}/fork/branches"), false)?;
                Kind::Fork { branches, compete: fork.setting("compete")?.unwrap_or_default() }
            }
            "listen" => self.listen(task, pointer)?,
            "raise" => self.raise(node)?,
            "run" => self.run(task)?,
            "set" => Kind::Set(self.transform(node)?),
            "switch" => self.switch(node, location)?,
            "try" => self.try_catch(task, location)?,
            "wait" => Kind::Wait(self.duration(node)?),
            _ => Kind::Do(self.members(node, &format!("{pointer}/do"), true)?),
        })
    }

    fn for_each(&mut self, task: Mapping<'_>, pointer: &str) -> Result<Kind, ConfigError> {
        let head = Mapping::new(task.need("for")?, "`for`", &["each", "in", "at"])?;
        let item = variable(head, "each", "item")?;
        let index = variable(head, "at", "index")?;
        let items = self.transform(head.need("in")?)?;
        let (condition, body) = self.binding(&[&item, &index], |reader| {
            let condition = task.with("while", |node| reader.condition(node))?;
            Ok((condition, reader.list(task.need("do")?, &format!("{pointer}/do"))?))
        })?;
        Ok(Kind::For { items, condition: condition.map(Box::new), each: Each { item, index, body } })
    }

    fn switch(&self, list: &Node, location: TaskLocation<'_>) -> Result<Kind, ConfigError> {
        let mut cases = Vec::new();
        let mut default = None;
        for (name, node) in named_items(list, "case")? {
            let case = Mapping::new(node, "a case", &["when", "then"])?;
            let condition = case.with("when", |node| self.condition(node))?;
            let then = location.then(case.need("then")?)?;
            if condition.is_some() {
                cases.push((condition, then));
            } else if default.is_none() {
                default = Some((None, then));
            } else {
                return Err(name.error("only one case can be without `when`"));
            }
        }
        cases.extend(default);
        Ok(Kind::Switch(cases))
    }
}

fn keys_of_kind(name: &Scalar, task: &Node) -> Result<&'static [&'static str], ConfigError> {
    KINDS.iter().copied().find(|keys| task.get(keys[0]).is_some()).ok_or_else(|| {
        let kinds = || KINDS.iter().map(|keys| keys[0]);
        let mut keys = task.entries().unwrap_or_default().iter().map(|(key, _)| key);
        match keys.find(|key| closest(key.text(), kinds()).is_some()) {
            Some(key) => {
                key.error(format_args!("there is no task `{}`; {}", key.text(), suggest(key.text(), kinds())))
            }
            None => name.error(format_args!(
                "`{}` does not say what kind of task it is; {}",
                name.text(),
                suggest("", kinds())
            )),
        }
    })
}

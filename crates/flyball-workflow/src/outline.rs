//! What a workflow needs from outside, which a test has to supply.

use flyball_json::Value;

use crate::Workflow;
use crate::definition::{Kind, Task};

impl Workflow {
    /// The names of the tasks that call a service, run a program or await a workflow, or call a function that is such a task.
    pub fn calling_tasks(&self) -> impl Iterator<Item = &str> {
        let calling = self.tasks.iter().filter(|task| self.is_calling(task));
        calling.filter_map(|task| task.name.as_deref())
    }

    /// The files of the workflows that it runs.
    pub fn child_files(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().filter_map(|task| match &task.kind {
            Kind::Workflow { file, .. } => Some(file.as_str()),
            _ => None,
        })
    }

    /// The names under `use.secrets`.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        let names = self.written.field("use").and_then(|reusable| reusable.field("secrets"));
        names.into_iter().flat_map(Value::items).filter_map(Value::as_str)
    }

    fn is_calling(&self, task: &Task) -> bool {
        let called = std::iter::successors(Some(task), |task| match task.kind {
            Kind::Function { index, .. } => Some(&self.tasks[self.functions[index]]),
            _ => None,
        });
        // Functions may call each other in a circle.
        let mut called = called.take(self.functions.len() + 1);
        called.any(|task| matches!(task.kind, Kind::Call { .. } | Kind::Workflow { is_awaited: true, .. }))
    }
}

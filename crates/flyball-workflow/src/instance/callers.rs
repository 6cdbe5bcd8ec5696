//! Which task awaits an answer, for a test that gives it.

use flyball_json::Value;

use super::Instance;
use crate::Workflow;
use crate::definition::Kind;

impl Instance {
    /// The name and the input of the task that awaits `serial`. If that is a function, the task that calls it comes first.
    pub fn callers<'a>(&self, workflow: &'a Workflow, serial: u64) -> Vec<(&'a str, Value)> {
        let Some(&branch) = self.awaiting.get(&serial) else { return Vec::new() };
        let mut callers = Vec::new();
        for (position, (.., frame)) in self.frames_from(branch, self.depth(branch)).enumerate() {
            let task = &workflow.tasks[frame.task];
            if position > 0 && !matches!(task.kind, Kind::Function { .. }) {
                break;
            }
            callers.extend(task.name.as_deref().map(|name| (name, frame.input().value())));
        }
        callers.reverse();
        callers
    }
}

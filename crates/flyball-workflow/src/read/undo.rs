//! `metadata.compensate`.
//!
//! These tasks are numbered after all others, so that an instance that was stored before the key had a meaning still
//! finds its own.

use flyball_json::Text;
use flyball_yaml::{ConfigError, Node, Verbatim};

use super::Reader;
use super::mapping::Mapping;
use crate::definition::{Kind, TaskId, Undo};
use crate::expression::ARGUMENTS;

/// The `compensate` of a task, which has yet to be read.
pub(super) struct UnreadUndo {
    task: TaskId,
    list: Node,
    /// The variables that the task can see.
    names: Vec<Text>,
}

impl Reader<'_> {
    pub(super) fn defer_undo(&mut self, task: TaskId, mapping: Mapping<'_>) {
        let list = mapping.get("metadata").and_then(|metadata| metadata.get("compensate"));
        if let Some(list) = list {
            self.unread_undos.push(UnreadUndo { task, list: list.clone(), names: self.names.clone() });
        }
    }

    pub(super) fn undos(&mut self) -> Result<(), ConfigError> {
        let outermost_names = self.names.clone();
        for UnreadUndo { task, list, names } in std::mem::take(&mut self.unread_undos) {
            if list.items().is_none() {
                return Err(list.error("`compensate` must be a list of tasks; write each as `- NAME:`"));
            }
            let written = list.to_value(&Verbatim)?.to_string();
            let is_read = |name: &&Text| written.contains(&format!("${name}"));
            let variables = names[ARGUMENTS.len()..].iter().filter(is_read).cloned().collect();
            self.names = names;
            let body = self.list(&list, &format!("{}/metadata/compensate", self.tasks[task].pointer))?;
            if let Some(nested) = self.unread_undos.first() {
                return Err(nested.list.error("an undo is never undone itself; remove this `compensate`"));
            }
            self.tasks[task].undo = Some(Undo { body, variables });
        }
        self.names = outermost_names;
        self.add_child_undos();
        Ok(())
    }

    fn add_child_undos(&mut self) {
        for task in 0..self.tasks.len() {
            let Kind::Workflow { file, is_awaited: true, .. } = &self.tasks[task].kind else { continue };
            let file = file.clone();
            let kind = Kind::Workflow { file, input: None, is_awaited: true, yields: true, is_undo: true };
            let undo = self.add(kind, self.tasks[task].pointer.clone());
            self.tasks[task].child_undo = Some(undo);
        }
    }
}

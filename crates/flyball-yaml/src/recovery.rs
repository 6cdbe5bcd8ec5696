//! Error recovery: finds all errors with a reader that stops at its first.
//!
//! The part that is wrong is removed, and the rest is read again. An error that may only be the result of
//! a removal is not reported.

use crate::node::Content;
use crate::{ConfigError, Node};

const MAX_PASSES: usize = 300;

/// What has been removed so far.
#[derive(Default)]
struct Removals {
    /// Where the lists, mappings and entries start that have lost a part.
    incomplete: Vec<usize>,
    /// The keys that were removed because their values were incomplete, such as the names of tasks, in
    /// backticks.
    removed_keys: Vec<String>,
    /// The key that the current pass removed, in backticks.
    last_key: Option<String>,
}

impl Node {
    /// `first`, and the other errors that `read` finds in this node.
    pub fn all_errors(
        &self,
        first: ConfigError,
        mut read: impl FnMut(&Self) -> Result<(), ConfigError>,
    ) -> Vec<ConfigError> {
        let mut errors = Vec::new();
        let mut node = self.clone();
        let mut removals = Removals::default();
        let mut error = first;
        for _ in 0..MAX_PASSES {
            let start = error.start.unwrap_or(self.start);
            let without_advice = error.message.split("; ").next().unwrap_or_default();
            let is_in_incomplete_node = removals.incomplete.contains(&start);
            let names_removed_key = removals.removed_keys.iter().any(|key| without_advice.contains(key));
            if !is_in_incomplete_node && !names_removed_key {
                errors.push(error);
            }
            let Some(rest) = node.without_part_at(start, &mut removals) else { break };
            let removed_key = removals.last_key.take();
            if is_in_incomplete_node && let Some(key) = removed_key {
                removals.removed_keys.push(key);
            }
            let Err(next) = read(&rest) else { break };
            node = rest;
            error = next;
        }
        errors
    }

    /// This node without the innermost item or entry that begins at `start`.
    fn without_part_at(&self, start: usize, removals: &mut Removals) -> Option<Self> {
        let content = match &self.content {
            Content::Text { .. } => return None,
            Content::List(items) => {
                let children = items.iter().map(|item| (item.start, item));
                let (index, rest) = remove_from_child(children, start, removals)?;
                let mut items = items.to_vec();
                match rest {
                    Some(rest) => items[index] = rest,
                    None => drop(items.remove(index)),
                }
                Content::List(items.into())
            }
            Content::Map(entries) => {
                let children = entries.iter().map(|(key, value)| (key.start, value));
                let (index, rest) = remove_from_child(children, start, removals)?;
                let mut entries = entries.to_vec();
                match rest {
                    Some(rest) => entries[index].1 = rest,
                    None => {
                        let (key, _) = entries.remove(index);
                        removals.last_key = Some(format!("`{}`", key.text));
                    }
                }
                Content::Map(entries.into())
            }
        };
        removals.incomplete.push(self.start);
        Some(Self { start: self.start, content })
    }
}

/// The index of the child that has `start`, and what is left of it if anything is.
fn remove_from_child<'a>(
    children: impl Iterator<Item = (usize, &'a Node)>,
    start: usize,
    removals: &mut Removals,
) -> Option<(usize, Option<Node>)> {
    for (index, (entry_start, child)) in children.enumerate() {
        if let Some(rest) = child.without_part_at(start, removals) {
            removals.incomplete.push(entry_start);
            return Some((index, Some(rest)));
        }
        if entry_start == start || child.start == start {
            return Some((index, None));
        }
    }
    None
}

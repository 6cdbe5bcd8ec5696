//! Finds all mistakes with a reader that stops at its first: what is wrong is cut out, and the rest is read again.

use crate::node::Content;
use crate::{ConfigError, Node};

const MAX_READINGS: usize = 300;

/// The harm that has been done so far, which later mistakes may only be the result of.
#[derive(Default)]
struct Cuts {
    /// Where the lists, mappings and entries start that have lost something.
    holes: Vec<usize>,
    /// The keys that have gone with what was left of their values, such as the names of tasks, in backticks.
    lost_keys: Vec<String>,
    last_key: Option<String>,
}

impl Node {
    /// `first`, and the other mistakes that `read` finds in this node.
    pub fn all_errors(
        &self,
        first: ConfigError,
        mut read: impl FnMut(&Self) -> Result<(), ConfigError>,
    ) -> Vec<ConfigError> {
        let (mut found, mut node, mut cuts, mut mistake) = (Vec::new(), self.clone(), Cuts::default(), first);
        for _ in 0..MAX_READINGS {
            let start = mistake.start.unwrap_or(self.start);
            let complaint = mistake.message.split("; ").next().unwrap_or_default();
            let (is_hole, names_lost_key) =
                (cuts.holes.contains(&start), cuts.lost_keys.iter().any(|key| complaint.contains(key)));
            if !is_hole && !names_lost_key {
                found.push(mistake);
            }
            let Some(rest) = node.cut(start, &mut cuts) else { break };
            cuts.lost_keys.extend(cuts.last_key.take().filter(|_| is_hole));
            let Err(next) = read(&rest) else { break };
            (node, mistake) = (rest, next);
        }
        found
    }

    /// This node without the innermost item or entry that begins at `start`.
    fn cut(&self, start: usize, cuts: &mut Cuts) -> Option<Self> {
        let content = match &self.content {
            Content::Text { .. } => return None,
            Content::List(items) => {
                let (at, rest) = cut_one(items.iter().map(|item| (item.start, item)), start, cuts)?;
                let mut items = items.to_vec();
                match rest {
                    Some(rest) => items[at] = rest,
                    None => drop(items.remove(at)),
                }
                Content::List(items.into())
            }
            Content::Map(entries) => {
                let (at, rest) = cut_one(entries.iter().map(|(key, value)| (key.start, value)), start, cuts)?;
                let mut entries = entries.to_vec();
                match rest {
                    Some(rest) => entries[at].1 = rest,
                    None => cuts.last_key = Some(format!("`{}`", entries.remove(at).0.text)),
                }
                Content::Map(entries.into())
            }
        };
        cuts.holes.push(self.start);
        Some(Self { start: self.start, content })
    }
}

/// The position of the child that has `start`, and what is left of it if anything is.
fn cut_one<'a>(
    children: impl Iterator<Item = (usize, &'a Node)>,
    start: usize,
    cuts: &mut Cuts,
) -> Option<(usize, Option<Node>)> {
    children.enumerate().find_map(|(at, (begins, child))| match child.cut(start, cuts) {
        None => (begins == start || child.start == start).then_some((at, None)),
        rest => {
            cuts.holes.push(begins);
            Some((at, rest))
        }
    })
}

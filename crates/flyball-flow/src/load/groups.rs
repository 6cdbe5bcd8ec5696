//! Finds the `split` that each `join` belongs to.

use flyball_component::Grouping;
use flyball_engine::Port;
use flyball_yaml::ConfigError;

use super::step::UnwiredStep;
use super::wiring::Link;

/// Steps are known by their positions.
pub(super) struct Groups {
    /// For each step that is a join, its split: the innermost that all its input has come through.
    splits: Vec<Option<usize>>,
    /// For each step, the splits that are open around it, outermost first.
    open: Vec<Vec<usize>>,
}

impl Groups {
    pub fn split_of(&self, join: usize) -> Option<usize> {
        self.splits.get(join).copied().flatten()
    }

    pub fn outermost_join_around(&self, step: usize) -> Option<usize> {
        self.open[step].iter().find_map(|&split| self.splits.iter().position(|&known| known == Some(split)))
    }
}

/// `order` has each step's position after those of the steps that it reads.
pub(super) fn pair(
    steps: &[UnwiredStep],
    links: &[Vec<Link>],
    order: &[usize],
) -> Result<Groups, ConfigError> {
    let mut open = vec![Vec::new(); steps.len()];
    let mut splits = vec![None; steps.len()];
    for &position in order {
        let after = |&(from, port): &Link| {
            let opens = steps[from].grouping == Grouping::Split && port != Port::Error;
            open[from].iter().copied().chain(opens.then_some(from)).collect::<Vec<usize>>()
        };
        let common = |left: Vec<usize>, right: Vec<usize>| {
            left.into_iter()
                .zip(right)
                .take_while(|(left, right)| left == right)
                .map(|(split, _)| split)
                .collect()
        };
        let mut around = links[position].iter().map(after).reduce(common).unwrap_or_default();
        let UnwiredStep { grouping, node, .. } = &steps[position];
        if *grouping == Grouping::Regroup {
            around.clear();
        }
        if *grouping == Grouping::Join {
            let split = around.pop().ok_or_else(|| {
                node.error(
                    "`join` gathers the parts of a `split`; put one before it, on every path that leads here",
                )
            })?;
            if let Some(other) = splits.iter().position(|&known| known == Some(split)) {
                return Err(node.error(format_args!(
                    "`{}` already joins `{}`; give that one a list of inputs",
                    steps[other].name, steps[split].name
                )));
            }
            splits[position] = Some(split);
        }
        open[position] = around;
    }
    Ok(Groups { splits, open })
}

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use flyball_component::paths::{is_pipe_or_device, resolved};
use flyball_engine::StepReport;

use super::replica::ReplicaFacts;
use crate::replay::OwnLetters;

/// One adds the owner to a letter, and the next writes it.
pub(super) const DEAD_LETTER_STEPS: usize = 2;

/// What the caller has to know about a flow while its graph runs. `counts` are those of the graph.
#[derive(Clone)]
pub struct FlowSummary {
    /// For each step of the file, its position in the graph and whether it is a source.
    pub(super) steps: Vec<(usize, bool)>,
    /// Where the steps that are inside others begin among the counts.
    pub(super) first_inner: usize,
    pub(super) dead_letter: Option<PathBuf>,
    pub(super) own_letters: OwnLetters,
    /// What a server needs to know to place its replicas.
    pub replicas: ReplicaFacts,
    pub(super) reads_standard_input: bool,
    pub(super) writes_standard_output: bool,
    pub(crate) is_unbounded: bool,
    /// The names of the steps that send side outputs.
    pub(crate) side_outputs: Vec<String>,
    pub(super) files: Vec<PathBuf>,
    pub(super) replaced_files: Vec<PathBuf>,
}

impl FlowSummary {
    /// Puts something that each step of the graph has in the order of the file, with inner steps last.
    pub fn steps<T: Clone>(&self, counts: &[T]) -> Vec<T> {
        let outer = self.steps.iter().map(|&(position, _)| &counts[position]);
        outer.chain(&counts[self.first_inner..]).cloned().collect()
    }

    /// The records that all sources have read.
    pub fn records_read(&self, counts: &[StepReport]) -> u64 {
        self.steps
            .iter()
            .filter(|(_, is_source)| *is_source)
            .map(|&(position, _)| counts[position].received)
            .sum()
    }

    /// The file that failed messages go to.
    pub fn dead_letter(&self) -> Option<&Path> {
        self.dead_letter.as_deref()
    }

    /// Which of the letters there are its own.
    pub fn own_letters(&self) -> &OwnLetters {
        &self.own_letters
    }

    /// How many have gone there.
    pub fn dead_letters(&self, counts: &[StepReport]) -> u64 {
        self.dead_letter.as_ref().map_or(0, |_| counts[self.first_inner - 1].sent)
    }

    /// Whether its input may never end, so that being told to stop is its normal way to finish.
    pub fn is_open_ended(&self) -> bool {
        self.is_unbounded || (self.reads_standard_input && !Path::new("/dev/stdin").is_file())
    }

    /// The resolved files that it keeps adding to from run to run, and begins anew if it has no saved state.
    pub fn growing_files(&self) -> &[PathBuf] {
        if self.is_unbounded { &self.replaced_files } else { &[] }
    }

    /// Whether writing to `path` would spoil a file that the flow names, or one of the `others`.
    pub fn clashes_with(&self, path: &Path, others: &[&Path]) -> bool {
        let others = others.iter().map(|other| resolved(other));
        !is_pipe_or_device(path)
            && self.files.iter().cloned().chain(others).any(|file| file == resolved(path))
    }

    /// Whether its data is typed at or printed on a terminal.
    pub fn uses_terminal(&self) -> bool {
        (self.reads_standard_input && std::io::stdin().is_terminal())
            || (self.writes_standard_output && std::io::stdout().is_terminal())
    }
}

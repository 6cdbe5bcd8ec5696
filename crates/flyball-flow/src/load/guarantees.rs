//! What a crash can do to the output of each writer, in a run with `--state`.

use std::collections::BTreeSet;

use flyball_component::{Capabilities, CommitKind, PositionKind, Role};
use serde::Serialize;

use super::GraphView;

/// What one step that writes promises.
#[derive(Clone, Debug, Serialize)]
pub struct WriterGuarantee {
    /// Its name in reports.
    pub step: String,
    /// What it promises.
    pub guarantee: Guarantee,
    /// Why, for people.
    pub because: String,
}

/// How often a message takes effect, whatever is killed and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Guarantee {
    /// The output is the same as if nothing had happened.
    ExactlyOnce,
    /// No message is lost, but some may be written twice.
    AtLeastOnce,
    /// Some may be lost.
    AtMostOnce,
}

/// What a step has declared about crashes.
#[derive(Clone, Copy, Debug, Default)]
pub struct CrashFacts {
    is_writer: bool,
    may_lose: Option<&'static str>,
    is_replayable: bool,
    position: PositionKind,
    answers_source: bool,
    commit: CommitKind,
    appends: bool,
    has_once: bool,
    is_exactly_once: bool,
    pub(super) has_buffer: bool,
}

/// What holds for all writers of a flow.
pub(super) struct FlowDelivery<'a> {
    pub steps: &'a [GraphView],
    /// Whether all sources and files go back to a checkpoint.
    pub rewinds: bool,
    pub is_unbounded: bool,
}

/// A step, at the top of the flow or inside another.
#[derive(Clone, Copy)]
struct Placed<'a> {
    step: &'a GraphView,
    /// That of the outermost step around it, or its own.
    position: usize,
    /// The step with `once` that it is or is in.
    once: Option<&'a GraphView>,
}

impl CrashFacts {
    pub(super) fn new(role: Role, capabilities: &Capabilities, has_once: bool) -> Self {
        let Capabilities { may_lose, is_replayable, answers_source, commit, appends, .. } = *capabilities;
        Self {
            is_writer: role == Role::Sink,
            may_lose,
            is_replayable,
            position: capabilities.position,
            answers_source,
            commit,
            appends,
            has_once,
            is_exactly_once: capabilities.exactly_once.is_some(),
            has_buffer: false,
        }
    }

    pub(crate) fn is_replayable(self) -> bool {
        self.is_replayable
    }

    pub(crate) fn writes_files(self) -> bool {
        self.commit != CommitKind::Immediate
    }

    pub(super) fn answers_source(self) -> bool {
        self.answers_source
    }

    pub(super) fn writes_exactly_once(self) -> bool {
        self.is_exactly_once
    }

    /// Why a flow with this step cannot go back to a checkpoint, if it cannot. It is a clause about the step.
    pub(super) fn obstacle_to_rewinding(self, is_source: bool) -> Option<&'static str> {
        if is_source && !self.is_replayable {
            return Some(
                "cannot go back to a checkpoint; read files, `generate`, `read_nats` or a `read_sql` with a `cursor`",
            );
        }
        (self.commit == CommitKind::AtEnd)
            .then_some("keeps its file in memory, so the flow takes no checkpoints; give it another format")
    }
}

impl FlowDelivery<'_> {
    /// One for each writer, also inside other steps, in their order.
    pub fn guarantees(&self) -> Vec<WriterGuarantee> {
        let all = self.all_steps();
        let writers = (0..all.len()).filter(|&index| all[index].step.crash_facts.is_writer);
        let of_writer = |index: usize| {
            let (guarantee, because) = match self.cause_of_loss(&all, index) {
                Some(cause) => (Guarantee::AtMostOnce, cause),
                None => self.without_loss(all[index]),
            };
            WriterGuarantee { step: all[index].step.name.clone(), guarantee, because }
        };
        writers.map(of_writer).collect()
    }

    fn all_steps(&self) -> Vec<Placed<'_>> {
        let mut all = Vec::new();
        let outer =
            self.steps.iter().enumerate().map(|(position, step)| Placed { step, position, once: None });
        let mut unvisited = Vec::from_iter(outer.rev());
        while let Some(mut placed) = unvisited.pop() {
            placed.once = placed.once.or(placed.step.crash_facts.has_once.then_some(placed.step));
            unvisited.extend(placed.step.inner.iter().rev().map(|step| Placed { step, ..placed }));
            all.push(placed);
        }
        all
    }

    /// For the writer at `index` of `all`.
    fn cause_of_loss(&self, all: &[Placed<'_>], index: usize) -> Option<String> {
        let Placed { step: writer, position, once } = all[index];
        for GraphView { name, crash_facts, .. } in self.sources(position).chain([writer]) {
            if let Some(reason) = crash_facts.may_lose {
                return Some(format!("`{name}` can lose messages, since {reason}"));
            }
        }
        let is_undone =
            writer.crash_facts.commit != CommitKind::Immediate && (self.rewinds || !self.is_unbounded);
        if let Some(once) = once.filter(|_| is_undone) {
            return Some(format!("a crash undoes its output, but not the `once` keys of `{}`", once.name));
        }
        let upstream = self.upstream(position);
        let answers_early = |&(at, answer): &(usize, &Placed<'_>)| {
            let before_answer = self.upstream(answer.position);
            let is_after_writer =
                if answer.position == position { at > index } else { before_answer.contains(&position) };
            !is_after_writer && !before_answer.is_disjoint(&upstream)
        };
        let mut answers = all.iter().enumerate().filter(|(_, placed)| placed.step.crash_facts.answers_source);
        let (_, answer) = answers.find(answers_early)?;
        Some(format!("`{}` answers before it has written", answer.step.name))
    }

    fn without_loss(&self, writer: Placed<'_>) -> (Guarantee, String) {
        use Guarantee::{AtLeastOnce, ExactlyOnce};

        let CrashFacts { commit, appends, .. } = writer.step.crash_facts;
        let condition = self.condition(writer.position);
        if writer.step.crash_facts.is_exactly_once {
            return (ExactlyOnce, format!("it commits with its rows which messages they are of{condition}"));
        }
        if commit == CommitKind::Immediate {
            return (AtLeastOnce, "what it has written cannot be undone".into());
        }
        if let Some(source) = self.sources(writer.position).find(|source| !source.crash_facts.is_replayable) {
            return (AtLeastOnce, format!("`{}` cannot go back to a checkpoint", source.name));
        }
        let (guarantee, because) = match (self.rewinds, appends) {
            (true, true) => (
                ExactlyOnce,
                "its file goes back to a checkpoint with the sources, if nothing else adds to it",
            ),
            (true, false) => (ExactlyOnce, "its files go back to a checkpoint with the sources"),
            (false, false) if !self.is_unbounded => (ExactlyOnce, "its files appear whole or not at all"),
            (false, _) => (AtLeastOnce, "another step keeps the flow from going back to a checkpoint"),
        };
        (guarantee, if guarantee == ExactlyOnce { format!("{because}{condition}") } else { because.into() })
    }

    /// What exactly once depends on for the step at `position`, as the end of a sentence.
    fn condition(&self, position: usize) -> String {
        let shared =
            self.sources(position).find(|source| source.crash_facts.position == PositionKind::Acknowledged);
        shared
            .map(|source| format!(", while no other process shares the messages of `{}`", source.name))
            .unwrap_or_default()
    }

    /// Those whose messages can reach the step at `position`.
    fn sources(&self, position: usize) -> impl Iterator<Item = &GraphView> {
        self.upstream(position)
            .into_iter()
            .map(|position| &self.steps[position])
            .filter(|step| step.inputs.is_empty())
    }

    /// `position`, and those of all steps whose messages can reach the step there.
    fn upstream(&self, position: usize) -> BTreeSet<usize> {
        let mut upstream = BTreeSet::from([position]);
        let mut unvisited = vec![position];
        while let Some(reader) = unvisited.pop() {
            let inputs = self.steps[reader].inputs.iter().map(|(from, _)| *from);
            unvisited.extend(inputs.filter(|&from| upstream.insert(from)));
        }
        upstream
    }
}

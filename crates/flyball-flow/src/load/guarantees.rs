//! What a crash can do to the output of each writer, in a run with `--state`.

use std::collections::BTreeSet;

use flyball_component::{Capabilities, CommitKind, Role};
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

/// What a source or a writer has declared about crashes.
pub(super) struct Endpoint {
    step: String,
    role: Role,
    may_lose: Option<&'static str>,
    is_replayable: bool,
    commit: CommitKind,
    appends: bool,
}

/// What holds for all writers of a flow.
pub(super) struct FlowDelivery<'a> {
    pub endpoints: &'a [Endpoint],
    /// Whether all sources and files go back to a checkpoint.
    pub rewinds: bool,
    pub is_unbounded: bool,
}

impl Endpoint {
    pub fn new(step: &str, role: Role, capabilities: &Capabilities) -> Self {
        let Capabilities { may_lose, is_replayable, commit, appends, .. } = *capabilities;
        Self { step: step.into(), role, may_lose, is_replayable, commit, appends }
    }
}

impl FlowDelivery<'_> {
    /// One for each writer among `steps` and inside them, in their order.
    pub fn guarantees(&self, steps: &[GraphView]) -> Vec<WriterGuarantee> {
        let mut guarantees = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            let mut unvisited = vec![step];
            while let Some(step) = unvisited.pop() {
                unvisited.extend(step.inner.iter().rev());
                if let Some(writer) = self.endpoint(&step.name).filter(|it| it.role == Role::Sink) {
                    let (guarantee, because) = self.of_writer(writer, &sources_of(steps, position));
                    guarantees.push(WriterGuarantee { step: step.name.clone(), guarantee, because });
                }
            }
        }
        guarantees
    }

    fn endpoint(&self, step: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.step == step)
    }

    fn of_writer(&self, writer: &Endpoint, sources: &[&str]) -> (Guarantee, String) {
        let on_its_way = sources.iter().filter_map(|source| self.endpoint(source)).chain([writer]);
        for Endpoint { step, may_lose, .. } in on_its_way {
            if let Some(reason) = may_lose {
                return (Guarantee::AtMostOnce, format!("`{step}` can lose messages, since {reason}"));
            }
        }
        let stays_put =
            sources.iter().find(|source| !self.endpoint(source).is_some_and(|it| it.is_replayable));
        let (guarantee, because) = match (writer.commit, stays_put) {
            (CommitKind::Immediate, _) => {
                (Guarantee::AtLeastOnce, "what it has written cannot be undone".into())
            }
            (_, Some(source)) => {
                (Guarantee::AtLeastOnce, format!("`{source}` cannot go back to a checkpoint"))
            }
            _ if self.rewinds && writer.appends => (
                Guarantee::ExactlyOnce,
                "its file goes back to a checkpoint with the sources, if nothing else adds to it".into(),
            ),
            _ if self.rewinds => {
                (Guarantee::ExactlyOnce, "its files go back to a checkpoint with the sources".into())
            }
            _ if !self.is_unbounded && !writer.appends => {
                (Guarantee::ExactlyOnce, "its files appear whole or not at all".into())
            }
            _ => {
                (Guarantee::AtLeastOnce, "another step keeps the flow from going back to a checkpoint".into())
            }
        };
        (guarantee, because)
    }
}

/// The names of the sources whose messages can reach the step at `position`.
fn sources_of(steps: &[GraphView], position: usize) -> Vec<&str> {
    let mut upstream = BTreeSet::from([position]);
    let mut unvisited = vec![position];
    while let Some(reader) = unvisited.pop() {
        unvisited
            .extend(steps[reader].inputs.iter().map(|(from, _)| *from).filter(|&from| upstream.insert(from)));
    }
    let sources = upstream.into_iter().map(|position| &steps[position]).filter(|step| step.inputs.is_empty());
    sources.map(|step| step.name.as_str()).collect()
}

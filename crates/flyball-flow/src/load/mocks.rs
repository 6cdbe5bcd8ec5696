//! How `flyball test` takes the outside world out of a flow while that is loaded.

use std::sync::Arc;

use flyball_component::{BuildContext, Verb};
use flyball_engine::{JobError, Pull, Source, SourceProjection, Work};

use super::CrashFacts;
use crate::trial::Trial;

pub(crate) trait Mocks {
    /// What the step that is being built does in place of `work`, unless that may stay.
    fn replacement(
        &self,
        work: &Work,
        verb: &Verb,
        facts: CrashFacts,
        context: &BuildContext<'_>,
    ) -> Option<Work>;

    /// The source in place of the side output with this name.
    fn side_output(&self, name: &str) -> Box<dyn Source>;

    /// What takes the place of the dead letter file.
    fn dead_letter_recorder(&self) -> Work;

    /// Each port that something is expected of, and the step that records it.
    fn port_recorders(&self) -> Vec<(String, Work)>;

    /// The run of the case that the flow is loaded for.
    fn trial(&self) -> Arc<Trial>;
}

/// A source with no messages.
pub(crate) struct EmptySource;

impl Source for EmptySource {
    fn pull(&mut self, _projection: &SourceProjection, _now: std::time::Instant) -> Result<Pull, JobError> {
        Ok(Pull::End)
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}

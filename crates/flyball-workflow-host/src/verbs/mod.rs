//! The verbs that connect flows to workflows. All such steps of a flow share one registration.

mod read_events;
mod signal;
mod source;
mod workflow;

use std::sync::Arc;

use flyball_component::sink::SinkOptions;
use flyball_component::{BuildContext, Registry};
use flyball_yaml::ConfigError;

use crate::registration::WorkflowRegistration;
use crate::workflows::Workflows;

/// Adds `read_events`, `workflow` and `signal`. A flow can use them once its services have [`Workflows::install`]ed.
pub fn register(registry: &mut Registry) {
    registry.add::<read_events::ReadEvents>();
    registry.add::<workflow::Workflow>();
    registry.add::<signal::Signal>();
}

fn flow_registration(context: &BuildContext<'_>) -> Result<Arc<WorkflowRegistration>, ConfigError> {
    let Some(workflows) = Workflows::of(context.services()) else {
        let message =
            format!("`{}` cannot be used here, because this process runs no workflows", context.verb);
        return Err(context.settings.error(message));
    };
    Ok(context
        .flow
        .shared
        .get_or_insert_with(|| WorkflowRegistration::new(workflows, context.flow.is_replay)))
}

/// A write is one command to the host, and waits for that round's commit.
fn sink_options() -> SinkOptions {
    SinkOptions { is_blocking: true, ..SinkOptions::new("workflows") }
}

//! The verb `workflow`. A message is passed on only once its instance is stored.

use std::path::PathBuf;
use std::sync::Arc;

use flyball_component::meta::message_id;
use flyball_component::paths::resolved;
use flyball_component::settings::{Pattern, Template};
use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, SideOutput};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, InvalidFile};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{Topic, WorkflowSource};
use super::{flow_registration, sink_options};
use crate::file::WorkflowFile;
use crate::host::StartRequest;
use crate::workflows::Workflows;

const MAX_ID_BYTES: usize = 1000;

/// Starts an instance of a workflow with the message as its input, once for each id. The port `started` sends `{id}` when
/// the instance is stored. Its output follows as a new message. See [Workflows](workflows.md#in-flows).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Workflow {
    /// The workflow, relative to this file.
    file: PathBuf,
    /// The instance's id. Default: `$meta.id`.
    id: Option<Template>,
}

struct InstanceSink {
    workflows: Workflows,
    file: Arc<WorkflowFile>,
    id: Option<Pattern>,
    /// Where the results of its instances are announced.
    channel: String,
}

impl Component for Workflow {
    const NAME: &'static str = "workflow";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let path = context.relative_path(&self.file);
        let document = context.flow.files.open(&path).map_err(|error| context.error("file", error))?;
        let file = WorkflowFile::load(&path, &document, &context.flow.files, &context.services().limits)
            .map_err(|errors| report_all_but_last(errors, context))?;
        context.flow.reads.add_variables(file.environment_reads());

        let id = self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?;
        let registration = flow_registration(context)?;
        let channel = registration.add_step(file.name());
        let results = Topic::Results { channel: channel.clone(), workflow: file.name().into() };
        let results = Box::new(WorkflowSource::new(results, registration.clone(), context));

        let sink = InstanceSink { workflows: registration.workflows.clone(), file, id, channel };
        let mut built = sink::build(sink, sink_options(), context);
        built.capabilities.is_producer = true;
        built.capabilities.input_files.push(resolved(&path));
        built.side_output = Some(SideOutput { source: results, port: None, main_port: Some("started") });
        built.resource = Some(registration);
        Ok(built)
    }
}

fn report_all_but_last(mut errors: Vec<InvalidFile>, context: &BuildContext<'_>) -> ConfigError {
    let last = errors.pop().expect("an invalid workflow has an error");
    for error in errors {
        context.loader.report(context.error("file", error));
    }
    context.error("file", last)
}

impl BatchSink for InstanceSink {
    /// An instance's id and input.
    type Item = (String, Value);

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Self::Item, MessageError> {
        let id = match &self.id {
            Some(id) => id.required_text("id", message, origin)?,
            None => message_id(message, origin),
        };
        if id.len() > MAX_ID_BYTES {
            let reason = format_args!("an instance's `id` can have at most {MAX_ID_BYTES} bytes");
            return Err(MessageError::new("limit", 413, reason));
        }
        Ok((id, message.value().clone()))
    }

    async fn write(&self, items: &Items<Self::Item>) -> Result<Vec<Outcome>, SinkError> {
        let starts = items.shared();
        let file = self.file.clone();
        let channel = self.channel.clone();
        self.workflows
            .execute(move |round| {
                let requests = starts.iter().map(|(id, input)| StartRequest::new(id.clone(), input.clone()));
                round.start(&file, Some(&channel), requests.collect())
            })
            .map_err(|error| SinkError::Fatal(error.to_string()))?;
        let started = |id: &str| Outcome::WrittenWith(Object::from_iter([("id", id.into())]).into());
        Ok(items.iter().map(|(id, _)| started(id)).collect())
    }
}

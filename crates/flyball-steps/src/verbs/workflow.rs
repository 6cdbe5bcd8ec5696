use std::path::PathBuf;
use std::sync::Arc;

use flyball_engine::{Message, MessageError, Origin, Work};
use flyball_json::{Object, Value};
use flyball_store::Error;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::WorkflowFile;
use crate::context::Context;
use crate::flow::SideOutput;
use crate::output::resolved;
use crate::settings::{Pattern, Template};
use crate::workflows::{Deposit, Feed, Round, Start, Storing, Topic, own_id};

const LONGEST_ID: usize = 1000;

/// Starts an instance of a workflow with the message as its input, once for each id. The port `started` sends `{id}` when
/// the instance is stored. Its output follows as a new message. See [Workflows](workflows.md#in-flows).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Workflow {
    /// The workflow, relative to this file.
    file: PathBuf,
    /// The instance's id. Default: `$meta.id`.
    id: Option<Template>,
}

struct Starting {
    file: Arc<WorkflowFile>,
    id: Option<Pattern>,
    channel: String,
}

impl Verb for Workflow {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let path = context.nesting.beside(&self.file);
        let document = context.files.open(&path).map_err(|invalid| context.error("file", invalid))?;
        let file = context.tenancy.workflows.load(&path, &document, &context.files).map_err(|mistakes| {
            let mut all: Vec<_> =
                mistakes.0.into_iter().map(|invalid| context.error("file", invalid)).collect();
            let last = all.pop().expect("there is a mistake");
            context.mistakes.extend(all);
            last
        })?;
        context.inputs.push(resolved(&path));
        let (channel, id) = (
            context.tenancy.add(file.name()),
            self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?,
        );
        let endings =
            Feed::new(Topic::Endings { channel: channel.clone(), workflow: file.name().into() }, context);
        context.sequel =
            Some(SideOutput { source: Box::new(endings), port: None, own_port: Some("started") });
        Ok(Work::Sink(None, Box::new(Storing::new(Starting { file, id, channel }, context.tenancy.clone()))))
    }
}

impl Deposit for Starting {
    type Item = Start;

    fn item(
        &self,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(Self::Item, Option<Value>), MessageError> {
        let id = self
            .id
            .as_ref()
            .map_or_else(|| Ok(own_id(message, origin)), |id| id.required_text("id", message, origin))?;
        if id.len() > LONGEST_ID {
            return Err(MessageError::new(
                "limit",
                413,
                format_args!("an instance's `id` can have at most {LONGEST_ID} bytes"),
            ));
        }
        let started = Object::from_iter([("id", id.as_str().into())]);
        Ok((Start { id, input: message.value().clone(), events: Vec::new() }, Some(started.into())))
    }

    fn store(&self, round: &mut Round<'_>, starts: Vec<Self::Item>) -> Result<(), Error> {
        round.start(&self.file, Some(&self.channel), starts)
    }
}

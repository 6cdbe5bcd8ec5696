//! The verb `task_graph`.

mod estimates;
mod history;
mod limit;
mod places;
mod run;
mod tasks;

use std::num::NonZeroUsize;
use std::sync::Arc;

use flyball_component::clock::Clock;
use flyball_component::settings::Expression;
use flyball_component::{BuildContext, Built, Component, Destination, FlowInfo, Logger};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use history::History;
use limit::Limit;
use tasks::TaskReader;

/// Runs steps for each task of a list, as soon as the tasks that it needs have succeeded. The result is a list of what
/// has become of each. See [Task graphs](../how-to/task-graphs.md).
#[derive(Deserialize, JsonSchema)]
pub(crate) struct TaskGraph {
    /// Gives the list. Default: the message if that is a list, and else `.tasks`.
    tasks: Option<Expression>,
    /// Gives a task's id, a text or a number. Default: `.id`.
    id: Option<Expression>,
    /// Gives the ids of the tasks that it needs. Default: `.needs`.
    needs: Option<Expression>,
    /// If it gives false, the task also runs when one that it needs has failed or is skipped. Default: `.needs_success`.
    needs_success: Option<Expression>,
    /// Gives the seconds that it is expected to take. With `--state`, measured times take over.
    estimate: Option<Expression>,
    /// The most tasks of one message that run at once, or `auto`. Default: `auto`.
    #[schemars(with = "Option<String>")]
    max_parallel: Option<MaxParallel>,
    /// The steps. They get one task as their message.
    #[serde(rename = "steps")]
    #[schemars(with = "Vec<String>")]
    _steps: IgnoredAny,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

/// None stands for `auto`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct MaxParallel(Option<NonZeroUsize>);

struct Operator(Arc<GraphStep>);

struct GraphStep {
    reader: TaskReader,
    limit: Limit,
    history: History,
    into: Option<String>,
    clock: Clock,
    flow: Arc<FlowInfo>,
    log: Logger,
}

impl Component for TaskGraph {
    const NAME: &str = "task_graph";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let compile = |setting: &Option<Expression>| {
            setting.as_ref().map(|given| context.compiler.expression(given)).transpose()
        };
        let reader = TaskReader {
            tasks: compile(&self.tasks)?,
            id: compile(&self.id)?,
            needs: compile(&self.needs)?,
            needs_success: compile(&self.needs_success)?,
            estimate: compile(&self.estimate)?,
        };
        context.loader.inner_steps(None, false)?;
        Ok(Built::async_operator(Operator(Arc::new(GraphStep {
            reader,
            limit: Limit::new(self.max_parallel.and_then(|given| given.0), context.step),
            history: History::new(context),
            into: self.into,
            clock: context.services().clock.clone(),
            flow: context.flow.info.clone(),
            log: context.log(),
        }))))
    }

    fn error_type(_status: u16) -> &'static str {
        run::ERROR_TYPE
    }
}

impl AsyncOperator for Operator {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.0.into.as_deref(), message.value())?;
        let tasks = self.0.reader.read(message, &**origin)?;
        let step = self.0.clone();
        let input = run::Input {
            message: message.clone(),
            origin: origin.clone(),
            call_context: call_context.clone(),
        };
        Ok(Box::pin(async move { Ok(destination.fill(run::run_all(&step, &tasks, &input).await?)) }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Steps { has_effects: true, uses_pool: true, is_tuned: self.0.limit.is_tuned() }
    }
}

impl TryFrom<String> for MaxParallel {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(max) => Ok(Self(Some(max))),
            Err(_) if text.eq_ignore_ascii_case("auto") => Ok(Self(None)),
            Err(_) => Err(format!("must be `auto` or a whole number from 1, not `{text}`")),
        }
    }
}

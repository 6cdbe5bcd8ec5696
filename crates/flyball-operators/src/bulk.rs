use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use flyball_component::settings::{BatchSize, Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Destination};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_json::{Array, Value};
use flyball_pool::batch::Batching;
use flyball_yaml::ConfigError;
use futures_util::stream::{FuturesUnordered, StreamExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Cuts a list of tasks into batches, and runs steps for each batch on a pool. The result is their lists, joined
/// in order. See [Fan-out](../how-to/fan-out.md#bulk).
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Bulk {
    /// Gives the list.
    tasks: Expression,
    /// The steps. They get one batch, a list, as their message, and send a list.
    #[serde(rename = "steps")]
    #[schemars(with = "Vec<String>")]
    _steps: IgnoredAny,
    /// A number, `queue` for one batch for each thread of the pool, or `auto`. Default: `auto`.
    #[schemars(with = "Option<String>")]
    batch_size: Option<BatchSize>,
    /// The fewest tasks in a batch. Default: 1.
    min_batch_size: Option<NonZeroUsize>,
    /// With fewer batches than this, they run one after the other on the step's own thread. Default: 2.
    parallel_threshold: Option<usize>,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

struct BulkStep {
    tasks: Compiled,
    batching: Batching,
    into: Option<String>,
    has_effects: bool,
}

/// One message's tasks.
struct BulkRun {
    tasks: Array,
    message: Message,
    origin: Arc<dyn Origin>,
    call_context: CallContext,
}

impl Component for Bulk {
    const NAME: &str = "bulk";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let batching = self.batch_size.unwrap_or_default().batching();
        let batching = self.min_batch_size.map_or(batching, |tasks| batching.min_batch_size(tasks.get()));
        let batching =
            self.parallel_threshold.map_or(batching, |batches| batching.parallel_threshold(batches));
        let tasks = context.compiler.expression(&self.tasks)?;
        let has_effects = context.loader.inner_steps(None, false)?.has_effects;
        Ok(Built::async_operator(BulkStep { tasks, batching, into: self.into, has_effects }))
    }
}

impl AsyncOperator for BulkStep {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let batching = self.batching;
        let tasks = self.tasks.list("tasks", message, &**origin)?;
        let run = BulkRun {
            tasks,
            message: message.clone(),
            origin: origin.clone(),
            call_context: call_context.clone(),
        };
        Ok(Box::pin(async move { Ok(destination.fill(run.run_all(batching).await?)) }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Steps { has_effects: self.has_effects, uses_pool: true, is_tuned: false }
    }
}

impl BulkRun {
    /// After a failure no batch starts, but those in progress finish, so that no effect is cut off half-way.
    async fn run_all(&self, batching: Batching) -> Result<Value, MessageError> {
        let mut splitter = batching.split(self.tasks.len(), self.call_context.inner_threads());
        let in_caller = splitter.in_caller();
        let mut running = FuturesUnordered::new();
        let mut ended = Vec::new();
        let mut has_failed = false;
        loop {
            let max_running = if in_caller { 1 } else { self.call_context.inner_threads() };
            let free = if has_failed { 0 } else { max_running.saturating_sub(running.len()) };
            running.extend(splitter.by_ref().take(free).map(|batch| self.run_batch(batch, in_caller)));
            let Some((batch, took, lists)) = running.next().await else { break };
            splitter.finished(batch.len(), took);
            has_failed |= lists.is_err();
            ended.push((batch.start, lists));
        }
        ended.sort_unstable_by_key(|&(first, _)| first);
        let lists = ended.into_iter().map(|(_, lists)| lists).collect::<Result<Vec<_>, _>>()?;
        Ok(Value::Array(lists.iter().flatten().flat_map(|list| list.iter().cloned()).collect()))
    }

    async fn run_batch(
        &self,
        batch: Range<usize>,
        in_caller: bool,
    ) -> (Range<usize>, Duration, Result<Vec<Array>, MessageError>) {
        let Self { tasks, message, origin, call_context } = self;
        let started = call_context.now();
        let message =
            message.result(batch.start, Value::Array(tasks[batch.clone()].iter().cloned().collect()));
        let unit = call_context.run_steps(&message, &**origin, origin.scope_data().cloned(), in_caller);
        drop(message);
        let lists = unit.await.and_then(|results| results.into_iter().map(list).collect());
        let locate = |error: MessageError| {
            error.with_context(format_args!(" (tasks {} to {})", batch.start + 1, batch.end))
        };
        (batch.clone(), call_context.now() - started, lists.map_err(locate))
    }
}

fn list(result: Value) -> Result<Array, MessageError> {
    let found = result.type_name();
    let Value::Array(items) = result else {
        let reason = format_args!(
            "the steps of `bulk` must send a list, not {found}; end them with `map: '[.]'` or `join`"
        );
        return Err(MessageError::new("expression", 400, reason));
    };
    Ok(items)
}

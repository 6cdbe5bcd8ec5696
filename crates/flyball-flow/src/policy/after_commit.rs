//! Sinks inside a transaction, which write only once it has committed.

use std::sync::Arc;

use flyball_component::scope::ScopeValues;
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Graph, Input, Message, MessageError, Origin, Port, Step, Work,
};

struct DeferredWrite;

/// A step that passes each message on at once, and its inner steps, in which `sink` writes it after the commit.
pub(crate) fn defer_until_commit(sink: Work, step_name: &str) -> (Work, Graph) {
    let mut graph = Graph::default();
    let mut inputs = Vec::new();
    for work in [Work::ScopeInput, sink, Work::ScopeOutput] {
        let mut step = Step::new(format!("{step_name}/commit"), work);
        step.inputs = inputs;
        inputs = vec![Input(graph.add(step), Port::Output(0))];
    }
    (Work::Async(Box::new(DeferredWrite)), graph)
}

impl AsyncOperator for DeferredWrite {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let transaction = ScopeValues::transaction_of(&**origin).expect("the step is inside a transaction");
        // Without the transaction, which would otherwise own itself.
        let params = ScopeValues::of(&**origin).map(|values| values.params.clone()).unwrap_or_default();
        let values = Arc::new(ScopeValues { params, transaction: None });
        let write = call_context.without_claim().run_steps(message, &**origin, Some(values), true);
        transaction.after_commit(Box::pin(async { write.await.map(drop) }));
        Ok(Box::pin(std::future::ready(Ok(vec![message.value().clone()]))))
    }

    fn wait(&self) -> flyball_engine::WaitKind {
        flyball_engine::WaitKind::Sequential
    }
}

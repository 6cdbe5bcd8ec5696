//! Writers inside a transaction, which write only once it has committed.

use std::sync::Arc;

use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Graph, Input, Message, MessageError, Origin, Port, Step, Work,
};

use super::OpenTransaction;
use crate::context::Context;
use crate::enclosed::Enclosed;

struct KeptBack;

/// A step that passes each message on at once, and has `sink` write it after the commit.
pub(crate) fn after_commit(sink: Work, context: &mut Context) -> Work {
    let (mut graph, mut inputs) = (Graph::default(), Vec::new());
    for work in [Work::ScopeInput, sink, Work::ScopeOutput] {
        let mut step = Step::new(format!("{}/commit", context.step), work);
        step.inputs = inputs;
        inputs = vec![Input(graph.add(step), Port::Output(0))];
    }
    context.inner = Some(graph);
    Work::Async(Box::new(KeptBack))
}

impl AsyncOperator for KeptBack {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let transaction = OpenTransaction::around(&**origin).expect("the step is inside a transaction");
        // Without the transaction, which would otherwise own itself.
        let params = Enclosed::around(&**origin).map(|enclosed| enclosed.params.clone()).unwrap_or_default();
        let enclosed = Arc::new(Enclosed { params, transaction: None });
        let write = call_context.without_claim().run_steps(message, &**origin, Some(enclosed), true);
        transaction.after_commit(Box::pin(async { write.await.map(drop) }));
        Ok(Box::pin(std::future::ready(Ok(vec![message.value().clone()]))))
    }

    fn wait(&self) -> flyball_engine::WaitKind {
        flyball_engine::WaitKind::Turn
    }
}

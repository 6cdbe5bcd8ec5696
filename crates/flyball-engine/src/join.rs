//! The two stages of a join.

use std::future::poll_fn;
use std::sync::Arc;

use crate::stage::StageId;
use crate::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, OperatorContext, Origin, Transform,
};

/// Puts each part into the group that this split has made.
pub(crate) struct Collect(pub StageId);

/// Holds each head until its group is complete.
pub(crate) struct Close;

impl Transform for Collect {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(part) = turn.take() {
            part.link.iter().for_each(|link| link.contribute(self.0, part.value()));
        }
    }
}

impl AsyncOperator for Close {
    fn start(
        &self,
        head: &Message,
        _: &Arc<dyn Origin>,
        _: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let link = head.link.clone().expect("a split links each head");
        let group = link.headed().expect("only heads come here");
        Ok(Box::pin(async move {
            let list = poll_fn(|context| group.poll(context)).await?;
            if list.is_none() {
                link.abandon();
            }
            Ok(Vec::from_iter(list))
        }))
    }
}

//! The operators of the two stages of a join.
//!
//! The parts of a group come to the first, and its head to the second, so lists leave in the order of the heads.

use std::future::poll_fn;
use std::sync::Arc;

use crate::error::MessageError;
use crate::message::{Message, OperatorContext, Origin, SplitId};
use crate::step::{AsyncOperator, CallContext, CallFuture, Transform};

/// Puts each part into the group that this split has made.
pub(super) struct CollectParts(pub SplitId);

/// Holds each head until its group is complete.
pub(super) struct AwaitGroup;

impl Transform for CollectParts {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        while let Some(part) = context.take() {
            if let Some(link) = &part.group_link {
                link.add_result(self.0, part.value());
            }
        }
    }
}

impl AsyncOperator for AwaitGroup {
    fn start(
        &self,
        head: &Message,
        _: &Arc<dyn Origin>,
        _: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let link = head.group_link.clone().expect("a split links each head");
        let group = link.group_of_head().expect("only heads come here");
        Ok(Box::pin(async move {
            match poll_fn(|context| group.poll(context)).await? {
                Some(list) => Ok(vec![list]),
                None => {
                    // The job has dropped a part, so the groups around this one are incomplete too.
                    link.abandon();
                    Ok(Vec::new())
                }
            }
        }))
    }
}

//! The writer behind `workflow` and `signal`. All that has gathered during one commit goes into the next, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use flyball_engine::{JobError, Message, MessageError, Origin, WriteError, Writer};
use flyball_json::Value;
use flyball_store::Error;

use super::{Round, WorkflowRegistration};

/// What a step makes of its messages.
pub(crate) trait Deposit: Send + Sync + 'static {
    type Item: Send + 'static;

    /// Also gives what is passed on, unless that is the message.
    fn item(
        &self,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(Self::Item, Option<Value>), MessageError>;

    fn store(&self, round: &mut Round<'_>, items: Vec<Self::Item>) -> Result<(), Error>;
}

pub(crate) struct Storing<D> {
    deposit: Arc<D>,
    tenancy: Arc<WorkflowRegistration>,
    verdicts: VecDeque<Result<Option<Value>, MessageError>>,
    result: Option<Value>,
}

impl<D> Storing<D> {
    pub fn new(deposit: D, tenancy: Arc<WorkflowRegistration>) -> Self {
        Self { deposit: deposit.into(), tenancy, verdicts: VecDeque::new(), result: None }
    }
}

impl<D: Deposit> Writer for Storing<D> {
    fn preview(
        &mut self,
        messages: &mut dyn Iterator<Item = (&Message, &dyn Origin)>,
    ) -> Result<(), JobError> {
        let (mut items, deposit) = (Vec::new(), self.deposit.clone());
        let mut keep = |(item, result)| {
            items.push(item);
            result
        };
        self.verdicts =
            messages.map(|(message, origin)| deposit.item(message, origin).map(&mut keep)).collect();
        let stored = self.tenancy.workflows.ask(move |round| deposit.store(round, items));
        stored.map_err(|error| JobError::Fatal(error.to_string()))
    }

    fn write(&mut self, _message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        self.result = self.verdicts.pop_front().expect("each message has been previewed")?;
        Ok(())
    }

    fn result(&mut self) -> Option<Value> {
        self.result.take()
    }
}

/// A message's `$meta.id`.
pub(crate) fn own_id(message: &Message, origin: &dyn Origin) -> String {
    message.meta(origin).get(&"id".into()).map(|id| id.to_text().into()).unwrap_or_default()
}

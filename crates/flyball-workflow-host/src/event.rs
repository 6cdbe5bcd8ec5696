//! Events that come from outside any workflow.

use flyball_json::{Object, Value};
use flyball_workflow::Event;

use crate::time::now;

/// Why some attributes do not make a CloudEvent.
#[derive(Debug, thiserror::Error)]
#[error("the event {0}")]
pub struct InvalidEvent(String);

/// An event with these attributes, and with a new id and the default source unless it has its own.
pub fn event(attributes: &Object) -> Result<Event, InvalidEvent> {
    event_with_default_id(attributes, &format!("{:032x}", fastrand::u128(..)))
}

pub(crate) fn event_with_default_id(attributes: &Object, id: &str) -> Result<Event, InvalidEvent> {
    Event::with_defaults(attributes, &default_source(attributes), id, now()).map_err(InvalidEvent)
}

/// With the type in the source, events of two types can both have the id of the order that they are about.
fn default_source(attributes: &Object) -> String {
    let kind = attributes.get(&"type".into()).map(Value::to_text).unwrap_or_default();
    format!("/flyball/{kind}")
}

//! Hands the engine's messages to a format's printer.

use std::sync::Arc;

use flyball_codec::{EncodeError, JsonText, Printer, Record};
use flyball_engine::{Encoder, Message, Origin};

/// Prints on any thread, as far as the format allows.
pub(super) struct ParallelEncoder(pub Arc<dyn Printer>);

impl Encoder for ParallelEncoder {
    #[inline]
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        self.0.is_stateless() && print(&*self.0, message, origin, out).is_ok()
    }

    fn copies_json(&self) -> bool {
        self.0.copies_json()
    }
}

#[inline]
pub(super) fn print(
    printer: &dyn Printer,
    message: &Message,
    origin: &dyn Origin,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let json = message.json(origin).map(|(bytes, is_compact)| JsonText { bytes, is_compact });
    printer.print(Record { value: message.value(), json, meta: &|| message.meta(origin) }, out)
}

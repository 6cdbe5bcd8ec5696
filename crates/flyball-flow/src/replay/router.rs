//! Sends each letter to where it re-enters its flow.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_component::Logger;
use flyball_engine::{OperatorContext, Transform};
use flyball_json::Value;

use super::letters::step_of;

/// What becomes of the letters of one step.
pub(crate) enum Route {
    /// Their messages leave by this port.
    Enter(usize),
    /// The step is a source, so their messages are text that it could not read. Corrected ones leave by this port.
    EnterIfCorrected(usize),
    /// They stay in the file, for this reason.
    Stay(&'static str),
    /// Another letter does their work again.
    Covered,
}

/// Port 0 has the letters that stay.
pub(crate) struct DeadLetterRouter {
    /// With each, whether the log has said why its letters stay.
    routes: HashMap<String, (Route, AtomicBool)>,
    log: Logger,
}

impl DeadLetterRouter {
    pub fn new(routes: Vec<(String, Route)>, log: Logger) -> Self {
        Self { routes: routes.into_iter().map(|(step, route)| (step, (route, false.into()))).collect(), log }
    }
}

impl Transform for DeadLetterRouter {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(letter) = input.take() {
            let step = step_of(letter.value());
            let Some((route, is_explained)) = self.routes.get(step) else {
                input.send(0, letter);
                continue;
            };
            let reason = match (route, letter.value().field("message").cloned().unwrap_or_default()) {
                (&Route::Enter(port), value)
                | (&Route::EnterIfCorrected(port), value @ (Value::Object(_) | Value::Array(_))) => {
                    input.send(port, letter.result(0, value));
                    continue;
                }
                (Route::Covered, _) => continue,
                (Route::EnterIfCorrected(_), _) => {
                    "they could not be read; replace the text in `message` with the record as an object or a list"
                }
                (&Route::Stay(reason), _) => reason,
            };
            if !is_explained.swap(true, Relaxed) {
                let location = input.origin().location(letter.record());
                self.log.named(step).warn(format_args!("{location}: such letters stay, because {reason}"));
            }
            input.send(0, letter);
        }
    }
}

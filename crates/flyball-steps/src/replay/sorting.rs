//! Sends each letter to where it re-enters its flow.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::{OperatorContext, Transform};
use flyball_json::Value;

use super::letters::step_of;
use crate::{Level, Log};

/// What becomes of the letters of one step.
pub(crate) enum Fate {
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
pub(crate) struct Sorting {
    /// With each, whether the log has said why its letters stay.
    fates: HashMap<String, (Fate, AtomicBool)>,
    log: Arc<dyn Log>,
}

impl Sorting {
    pub fn new(fates: Vec<(String, Fate)>, log: Arc<dyn Log>) -> Self {
        Self { fates: fates.into_iter().map(|(step, fate)| (step, (fate, false.into()))).collect(), log }
    }
}

impl Transform for Sorting {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(letter) = turn.take() {
            let step = step_of(letter.value());
            let Some((fate, is_explained)) = self.fates.get(step) else {
                turn.send(0, letter);
                continue;
            };
            let reason = match (fate, letter.value().field("message").cloned().unwrap_or_default()) {
                (&Fate::Enter(port), value)
                | (&Fate::EnterIfCorrected(port), value @ (Value::Object(_) | Value::Array(_))) => {
                    turn.send(port, letter.result(0, value));
                    continue;
                }
                (Fate::Covered, _) => continue,
                (Fate::EnterIfCorrected(_), _) => {
                    "they could not be read; replace the text in `message` with the record as an object or a list"
                }
                (&Fate::Stay(reason), _) => reason,
            };
            if !is_explained.swap(true, Relaxed) {
                let place = turn.origin().place(letter.record());
                self.log.write(Level::Warn, step, &format!("{place}: such letters stay, because {reason}"));
            }
            turn.send(0, letter);
        }
    }
}

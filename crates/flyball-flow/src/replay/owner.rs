//! Whose a dead letter is, so that runs can share a file.
//!
//! A letter without an owner, as the first release wrote them, belongs to every run that reads it.

use flyball_engine::{OperatorContext, Transform};
use flyball_json::{Object, Value};

const KEY: &str = "owner";
/// The id of a run that was given none.
pub(crate) const DEFAULT_ID: &str = "default";

/// The run that a letter has failed in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LetterOwner {
    /// The name of its flow.
    pub flow: String,
    /// Its `--id`, or the id of its job.
    pub id: String,
}

/// Says which letters are a run's own.
#[derive(Clone, Debug)]
pub struct OwnLetters {
    pub(crate) owner: LetterOwner,
    is_any_flow: bool,
}

impl LetterOwner {
    pub(super) fn of(letter: &Value) -> Option<Self> {
        let text = |key| letter.field(KEY)?.field(key)?.as_str().map(String::from);
        Some(Self { flow: text("flow")?, id: text("id")? })
    }
}

impl OwnLetters {
    /// Those of a run, whose id is unique only within its flow.
    pub fn of_run(owner: LetterOwner) -> Self {
        Self { owner, is_any_flow: false }
    }

    /// Those of a server's job, which keeps them when it is replaced with a flow of another name.
    pub fn of_job(owner: LetterOwner) -> Self {
        Self { is_any_flow: owner.id != DEFAULT_ID, owner }
    }

    pub(super) fn include(&self, owner: Option<&LetterOwner>) -> bool {
        owner.is_none_or(|owner| {
            owner.id == self.owner.id && (self.is_any_flow || owner.flow == self.owner.flow)
        })
    }
}

/// Adds the owner to each letter on its way to the file.
pub(crate) struct AddOwner(Value);

impl AddOwner {
    pub fn new(LetterOwner { flow, id }: &LetterOwner) -> Self {
        Self(Object::from_iter([("flow", flow.as_str().into()), ("id", id.as_str().into())]).into())
    }
}

impl Transform for AddOwner {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(letter) = input.take() {
            let mut value = letter.value().clone();
            if let Value::Object(fields) = &mut value {
                fields.insert(KEY.into(), self.0.clone());
            }
            input.send(0, letter.result(0, value));
        }
    }
}

//! Stores an instance. A large value is a part of its own, which is written once, so that a loop over a long list
//! does not write that list again for each item.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use flyball_json::{Style, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use super::Instance;
use super::state::{Next, Progress};
use crate::Problem;

const LEAST_PART_BYTES: usize = 8 << 10;
const MAX_BYTES: usize = 256 << 20;

/// A value in an instance. Its clones share the number of its part.
#[derive(Clone, Default)]
pub(super) struct Data(Arc<Shared>);

#[derive(Default)]
struct Shared {
    value: Value,
    part: OnceLock<u64>,
}

/// What has to be written for an instance.
pub struct Saved {
    /// All but its parts.
    pub state: String,
    /// Parts to add, by number.
    pub new_parts: Vec<(u64, String)>,
    /// Parts to remove.
    pub old_parts: Vec<u64>,
}

impl Instance {
    /// Fails if its data is too large or too deep to be stored.
    pub fn save(&mut self) -> Result<Saved, Problem> {
        let unsavable = |reason: String| {
            Problem::new("runtime", 413, format_args!("the data cannot be stored: {reason}"))
        };
        let (mut parts, mut new_parts, mut serial, mut bytes) = (BTreeSet::new(), Vec::new(), self.serial, 0);
        for Data(shared) in self.data() {
            if shared.part.get().is_none() && shared.value.weight(LEAST_PART_BYTES) > LEAST_PART_BYTES {
                bytes += shared.value.weight(MAX_BYTES);
                if bytes > MAX_BYTES {
                    return Err(unsavable(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
                }
                serial += 1;
                new_parts
                    .push((*shared.part.get_or_init(|| serial), json(&shared.value).map_err(unsavable)?));
            }
            parts.extend(shared.part.get());
        }
        let old_parts = self.parts.difference(&parts).copied().collect();
        (self.parts, self.serial) = (parts, serial);
        let state = serde_json::to_string(self).map_err(|error| unsavable(error.to_string()))?;
        Ok(Saved { state, new_parts, old_parts })
    }

    /// The reverse of [`Self::save`]. `parts` is only called if there are any.
    pub fn restore<E: From<String>>(
        state: &str,
        parts: impl FnOnce() -> Result<Vec<(u64, String)>, E>,
    ) -> Result<Self, E> {
        let damaged = |reason: String| format!("an instance is damaged: {reason}");
        let mut instance: Self = serde_json::from_str(state).map_err(|error| damaged(error.to_string()))?;
        if !instance.parts.is_empty() {
            let mut known = BTreeMap::new();
            for (number, json) in parts()? {
                let value = json.parse::<Value>().map_err(|error| damaged(error.to_string()))?;
                known.insert(number, Data(Arc::new(Shared { value, part: number.into() })));
            }
            for data in instance.data() {
                if let Some(number) = data.0.part.get() {
                    *data = known.get(number).ok_or_else(|| damaged("a part is missing".into()))?.clone();
                }
            }
        }
        Ok(instance)
    }

    fn data(&mut self) -> Vec<&mut Data> {
        let mut all = vec![&mut self.input, &mut self.context];
        all.extend(self.ending.iter_mut().map(|ending| match ending {
            Ok(data) | Err(data) => data,
        }));
        for branch in self.branches.values_mut() {
            data_of(&mut branch.next, &mut all);
            for frame in &mut branch.frames {
                all.push(&mut frame.raw_input);
                all.extend(&mut frame.shaped_input);
                match &mut frame.progress {
                    Progress::For { items: data, .. } | Progress::Caught(data) => all.push(data),
                    Progress::Fork(outputs) => all.extend(outputs.iter_mut().flatten()),
                    Progress::Listen(listening) => {
                        all.extend(
                            listening
                                .item
                                .iter_mut()
                                .chain(&mut listening.events)
                                .chain(&mut listening.outputs),
                        );
                    }
                    Progress::None | Progress::Do(_) | Progress::Try { .. } => {}
                }
            }
        }
        all
    }
}

fn data_of<'a>(next: &'a mut Next, all: &mut Vec<&'a mut Data>) {
    match next {
        Next::Enter { input: data, .. }
        | Next::Return { output: data, .. }
        | Next::Finish { output: data, .. }
        | Next::Fail(data) => {
            all.push(data);
        }
        Next::Await { context, answer, .. } => {
            all.push(context);
            answer.iter_mut().for_each(|(_, next)| data_of(next, all));
        }
        Next::Wake | Next::Sleep { .. } | Next::Listen { .. } | Next::Join => {}
    }
}

fn json(value: &Value) -> Result<String, String> {
    let mut bytes = Vec::new();
    flyball_json::write(value, Style::AsRead, &mut bytes).map_err(|error| error.to_string())?;
    String::from_utf8(bytes).map_err(|error| error.to_string())
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stored {
    Is(Box<RawValue>),
    Part(u64),
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inline =
            || RawValue::from_string(json(self).map_err(ser::Error::custom)?).map_err(ser::Error::custom);
        self.0
            .part
            .get()
            .map_or_else(|| inline().map(Stored::Is), |&number| Ok(Stored::Part(number)))?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Is(json) => json.get().parse::<Value>().map(Self::from).map_err(de::Error::custom),
            Stored::Part(number) => Ok(Self(Arc::new(Shared { value: Value::Null, part: number.into() }))),
        }
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self(Arc::new(Shared { value, part: OnceLock::new() }))
    }
}

impl Deref for Data {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.value
    }
}

impl Data {
    pub fn value(&self) -> Value {
        self.0.value.clone()
    }
}

//! The verbs. Each is a settings type, whose doc comments are its reference page.

mod delay;
mod filter;
mod generate;
mod log;
mod map;
mod read_file;
mod reference;
mod route;
mod write_file;

use flyball_engine::Work;
use flyball_yaml::Mistake;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;

use crate::context::Context;
pub use reference::reference;

pub(crate) static VERBS: &[Entry] = &[
    Entry::of::<read_file::ReadFile>("read_file"),
    Entry::of::<generate::Generate>("generate"),
    Entry::of::<filter::Filter>("filter"),
    Entry::of::<map::Map>("map"),
    Entry::of::<route::Route>("route"),
    Entry::of::<delay::Delay>("delay"),
    Entry::of::<log::Log>("log"),
    Entry::of::<write_file::WriteFile>("write_file"),
];

trait Verb: DeserializeOwned + JsonSchema {
    /// The names of its output ports, if it does not have just the one unnamed port.
    fn ports(&self) -> Vec<String> {
        Vec::new()
    }

    fn build(self, context: &mut Context<'_>) -> Result<Work, Mistake>;
}

pub(crate) struct Entry {
    pub name: &'static str,
    build: fn(&str, &mut Context<'_>) -> Result<Built, Mistake>,
    schema: fn() -> Schema,
}

pub(crate) struct Built {
    pub work: Work,
    pub ports: Vec<String>,
}

impl Entry {
    const fn of<V: Verb>(name: &'static str) -> Self {
        Self {
            name,
            build: |name, context| {
                let settings: V = context.settings.read(&format!("`{name}`"), &context.compiler)?;
                Ok(Built { ports: settings.ports(), work: settings.build(context)? })
            },
            schema: || schemars::schema_for!(V),
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        VERBS.iter().find(|verb| verb.name == name)
    }

    pub fn build(&self, context: &mut Context<'_>) -> Result<Built, Mistake> {
        (self.build)(self.name, context)
    }

    pub fn has_setting(&self, key: &str) -> bool {
        (self.schema)().get("properties").is_some_and(|settings| settings.get(key).is_some())
    }
}

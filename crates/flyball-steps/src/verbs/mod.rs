//! The verbs. Each is a settings type, whose doc comments are its reference page.

mod aggregate;
mod bulk;
mod call_http;
mod call_sql;
mod decode;
mod dedupe;
mod delay;
mod encode;
mod expire;
mod filter;
mod generate;
mod join;
mod log;
mod map;
mod own;
mod read_amqp;
mod read_events;
mod read_file;
mod read_http;
mod read_mqtt;
mod read_nats;
mod read_sql;
mod reference;
mod reply;
mod resequence;
mod route;
mod run;
mod schema;
mod scope;
mod signal;
mod split;
mod throttle;
mod validate;
mod workflow;
mod write_amqp;
mod write_file;
mod write_mqtt;
mod write_nats;
mod write_sql;

use std::time::Duration;

use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;

use crate::context::Context;
pub use own::OwnVerb;
pub use reference::reference;
pub use schema::flow_schema;

pub(crate) static VERBS: &[Entry] = &[
    Entry::of::<read_file::ReadFile>("read_file"),
    Entry::of::<read_sql::ReadSql>("read_sql"),
    Entry::of::<read_http::ReadHttp>("read_http"),
    Entry::of::<read_nats::ReadNats>("read_nats"),
    Entry::of::<read_amqp::ReadAmqp>("read_amqp"),
    Entry::of::<read_mqtt::ReadMqtt>("read_mqtt"),
    Entry::of::<read_events::ReadEvents>("read_events"),
    Entry::of::<generate::Generate>("generate"),
    Entry::of::<filter::Filter>("filter"),
    Entry::of::<map::Map>("map"),
    Entry::of::<decode::Decode>("decode"),
    Entry::of::<encode::Encode>("encode"),
    Entry::of::<validate::Validate>("validate"),
    Entry::of::<route::Route>("route"),
    Entry::of::<split::Split>("split"),
    Entry::of::<join::Join>("join"),
    Entry::of::<aggregate::Aggregate>("aggregate"),
    Entry::of::<dedupe::Dedupe>("dedupe"),
    Entry::of::<resequence::Resequence>("resequence"),
    Entry::of::<expire::Expire>("expire"),
    Entry::of::<scope::Scope>("scope"),
    Entry::of::<bulk::Bulk>("bulk"),
    Entry::of::<delay::Delay>("delay"),
    Entry::of::<throttle::Throttle>("throttle"),
    Entry::of::<call_http::CallHttp>("call_http"),
    Entry::of::<call_sql::CallSql>("call_sql"),
    Entry::of::<run::Run>("run"),
    Entry::of::<workflow::Workflow>("workflow"),
    Entry::of::<signal::Signal>("signal"),
    Entry::of::<log::Log>("log"),
    Entry::of::<write_file::WriteFile>("write_file"),
    Entry::of::<write_sql::WriteSql>("write_sql"),
    Entry::of::<write_nats::WriteNats>("write_nats"),
    Entry::of::<write_amqp::WriteAmqp>("write_amqp"),
    Entry::of::<write_mqtt::WriteMqtt>("write_mqtt"),
    Entry::of::<reply::Reply>("reply"),
];

trait Verb: DeserializeOwned + JsonSchema {
    const DEFAULT_TIMEOUT: Option<Duration> = None;

    /// The names of its output ports, if it does not have just the one unnamed port.
    fn ports(&self) -> Vec<String> {
        Vec::new()
    }

    fn build(self, context: &mut Context) -> Result<Work, ConfigError>;
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub name: &'static str,
    pub usual_timeout: Option<Duration>,
    build: fn(&str, &mut Context) -> Result<Built, ConfigError>,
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
            usual_timeout: V::DEFAULT_TIMEOUT,
            build: |name, context| {
                let settings: V = context.settings.read(&format!("`{name}`"), &context.compiler)?;
                let ports = settings.ports();
                Ok(Built { ports, work: settings.build(context)? })
            },
            schema: schema::of::<V>,
        }
    }

    /// One that the program around a flow has added.
    pub fn own(name: &'static str) -> Self {
        let build = |name: &str, context: &mut Context| {
            Ok(Built { ports: Vec::new(), work: own::build(name, context)? })
        };
        Self { name, usual_timeout: None, build, schema: schema::of::<own::Settings> }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        VERBS.iter().find(|verb| verb.name == name)
    }

    pub fn build(&self, context: &mut Context) -> Result<Built, ConfigError> {
        (self.build)(self.name, context)
    }

    pub fn has_setting(&self, key: &str) -> bool {
        (self.schema)().get("properties").is_some_and(|settings| settings.get(key).is_some())
    }
}

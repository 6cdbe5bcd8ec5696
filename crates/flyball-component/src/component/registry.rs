use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flyball_codec::Formats;
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::{BuildContext, Component, Role};
use crate::built::{Built, Grouping};
use crate::scope::TransactionRunner;
use crate::settings::Template;
use crate::state::Rows;

type Build = dyn Fn(&BuildContext<'_>) -> Result<Built, ConfigError> + Send + Sync;
type BuildDeadLetterSink = fn(&Path, &BuildContext<'_>) -> Result<Built, ConfigError>;
type BuildTransactionRunner =
    fn(Template, &BuildContext<'_>) -> Result<Box<dyn TransactionRunner>, ConfigError>;

/// The verbs and formats that flows can use.
#[derive(Clone, Default)]
pub struct Registry {
    verbs: Vec<Verb>,
    /// Each verb that this build leaves out, and the cargo feature that has it.
    omitted: Vec<(&'static str, &'static str)>,
    /// The formats of files and bodies.
    pub formats: Formats,
    /// Builds the writer of a flow's `dead_letter` file.
    pub dead_letter_sink: Option<BuildDeadLetterSink>,
    /// Builds what runs a scope with a `transaction`, given that setting.
    pub transactions: Option<BuildTransactionRunner>,
}

/// A registered [`Component`].
#[derive(Clone)]
pub struct Verb {
    /// See [`Component::NAME`].
    pub name: &'static str,
    /// See [`Component::ROLE`].
    pub role: Role,
    /// See [`Component::GROUPING`].
    pub grouping: Grouping,
    /// See [`Component::DEFAULT_TIMEOUT`].
    pub default_timeout: Option<Duration>,
    /// Reads the settings in the context, and builds the step.
    pub build: Arc<Build>,
    /// The schema of its settings.
    pub schema: fn() -> Schema,
    /// See [`Component::error_type`].
    pub error_type: fn(u16) -> &'static str,
    /// See [`Component::count_entries`].
    pub count_entries: fn(&Rows) -> usize,
    /// See [`Component::forget_key`].
    pub forget_key: fn(&mut Rows, &Value) -> Option<bool>,
}

impl Registry {
    /// Adds a verb, in place of any with its name.
    pub fn add<C: Component>(&mut self) {
        self.add_verb(Verb::of::<C>());
    }

    /// Like [`Self::add`], for a verb that is not known until the program runs.
    pub fn add_verb(&mut self, verb: Verb) {
        self.verbs.retain(|known| known.name != verb.name);
        let position = self.verbs.partition_point(|known| known.role <= verb.role);
        self.verbs.insert(position, verb);
    }

    /// Notes that this build leaves `verbs` out, so that a flow which uses one is told of `feature`.
    pub fn omit(&mut self, feature: &'static str, verbs: &[&'static str]) {
        self.omitted.extend(verbs.iter().map(|&verb| (verb, feature)));
    }

    /// Sources, then operators, then sinks, each in the order in which they were added.
    pub fn verbs(&self) -> &[Verb] {
        &self.verbs
    }

    /// The verb with this name.
    pub fn get(&self, name: &str) -> Option<&Verb> {
        self.verbs.iter().find(|verb| verb.name == name)
    }

    /// The cargo feature that has the verb `name`, if this build leaves it out.
    pub fn missing_feature(&self, name: &str) -> Option<&'static str> {
        self.omitted.iter().find(|(verb, _)| *verb == name).map(|&(_, feature)| feature)
    }
}

impl Verb {
    /// One with the settings `S` that declares nothing special.
    pub fn new<S: JsonSchema>(
        name: &'static str,
        role: Role,
        build: impl Fn(&BuildContext<'_>) -> Result<Built, ConfigError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            role,
            grouping: Grouping::Keep,
            default_timeout: None,
            build: Arc::new(build),
            schema: schema_of::<S>,
            error_type: |_| "http",
            count_entries: Rows::len,
            forget_key: |_, _| None,
        }
    }

    /// The entry for `C`.
    pub fn of<C: Component>() -> Self {
        Self {
            grouping: C::GROUPING,
            default_timeout: C::DEFAULT_TIMEOUT,
            error_type: C::error_type,
            count_entries: C::count_entries,
            forget_key: C::forget_key,
            ..Self::new::<C>(C::NAME, C::ROLE, |context| context.read_settings::<C>()?.build(context))
        }
    }

    pub(super) fn first_setting(&self) -> Option<String> {
        (self.schema)().get("properties")?.as_object()?.keys().next().cloned()
    }

    /// Whether it has a setting with this name.
    pub fn has_setting(&self, key: &str) -> bool {
        (self.schema)().get("properties").is_some_and(|settings| settings.get(key).is_some())
    }
}

/// The JSON Schema of a settings type, with no references.
pub fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>()
}

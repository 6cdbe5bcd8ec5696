use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flyball_json::{Object, Text};
use flyball_yaml::{ConfigError, Files, Node, Verbatim};
use serde::de::DeserializeOwned;

use super::{Registry, Verb};
use crate::flow_info::FlowInfo;
use crate::log::Logger;
use crate::retry::Retry;
use crate::secrets::Secrets;
use crate::services::{Services, SharedObjects};
use crate::settings::{Compiler, ReadsLog, Tree};
use crate::state::{RunState, StateDeclaration, StateHandle, StateKind, identity_settings};

/// What a verb may use while its step is built. A verb changes nothing in it; it declares things in what it returns.
pub struct BuildContext<'a> {
    /// The flow that the step is in.
    pub flow: &'a FlowContext,
    /// The verb's name.
    pub verb: &'static str,
    /// The step's name in logs, reports and errors.
    pub step: &'a str,
    /// The verb's settings as they were written.
    pub settings: &'a Node,
    /// Compiles its expressions and templates.
    pub compiler: &'a Compiler,
    /// What the keys that all steps share ask for.
    pub policy: &'a Policy,
    /// Where the step stands.
    pub nesting: &'a Nesting,
    /// What is building it.
    pub loader: &'a dyn Loader,
}

/// What is the same for all steps of a flow.
pub struct FlowContext {
    /// The flow's name.
    pub name: String,
    /// Tells apart runs of one flow that share their state.
    pub id: String,
    /// The verbs and formats.
    pub registry: Arc<Registry>,
    /// What all flows of the process share.
    pub services: Services,
    /// What the steps of one connector share within this flow, such as connections.
    pub shared: SharedObjects,
    /// Facts about the whole flow, for use while it runs.
    pub info: Arc<FlowInfo>,
    /// What its steps save in checkpoints.
    pub state: Arc<RunState>,
    /// Where the files come from that it refers to.
    pub files: Files,
    /// What its expressions read.
    pub reads: ReadsLog,
    /// The values of the environment variables that it reads, which is where secrets belong.
    pub secrets: Secrets,
    /// Its log.
    pub log: Logger,
    /// Whether it reads its dead letters in place of its sources.
    pub is_replay: bool,
    /// Whether `flyball test` runs it, with mocks in place of its sources, calls and sinks.
    pub is_test: bool,
}

/// A step's keys `retry`, `timeout`, `repeat` and `once`.
#[derive(Clone, Default)]
pub struct Policy {
    /// Its `retry`.
    pub retry: Option<Arc<Retry>>,
    /// Its `timeout`, or its verb's default.
    pub timeout: Option<Duration>,
    /// Whether it has `repeat` or `once`, which need each message to be handled by itself.
    pub is_per_message: bool,
    /// Whether it has `ordered: false`.
    pub is_unordered: bool,
}

/// Where in a flow a step stands.
#[derive(Clone, Default)]
pub struct Nesting {
    /// The file that it is written in.
    pub file: PathBuf,
    /// Its name, after those of the steps around it. No other step of the flow has the same.
    pub path: String,
    /// If it has a `name`: that, after those of the steps around it that have one. Unlike `path`, it does not change
    /// when steps are added.
    pub given_names: Option<String>,
    /// Whether it is inside another step.
    pub is_inner: bool,
    /// Whether it is inside a transaction.
    pub is_in_transaction: bool,
    /// Whether that transaction might go on after a message has failed in this step.
    pub may_survive_failure: bool,
}

/// What a verb can ask of the code that is reading its flow.
pub trait Loader {
    /// Builds the steps inside the step, with its setting `params`: those of `file`, or else its setting `steps`.
    fn inner_steps(&self, file: Option<&Path>, is_transaction: bool) -> Result<InnerSteps, ConfigError>;

    /// Whether any step has this port of the step as an `input`.
    fn is_port_read(&self, port: &str) -> bool;

    /// Reports an error besides the one that the verb returns.
    fn report(&self, error: ConfigError);
}

/// The steps inside a step, which [`CallContext::run_steps`](flyball_engine::CallContext::run_steps) runs.
pub struct InnerSteps {
    /// Their `$params`.
    pub params: InnerParams,
    /// Whether any of them may change the outside world.
    pub has_effects: bool,
}

/// The `$params` of inner steps.
#[derive(Default)]
pub struct InnerParams {
    /// All of them. Those that are not the same for every message are null here.
    pub fixed: Object,
    /// Those that depend on the message.
    pub varying: Vec<(Text, Tree)>,
    /// Those that depend on the message of a step further out.
    pub inherited: Vec<Text>,
}

impl Policy {
    /// Whether a verb that could be a plain transform has to be an async operator for these keys to apply.
    pub fn needs_async(&self) -> bool {
        self.retry.is_some() || self.is_per_message
    }
}

impl BuildContext<'_> {
    /// The verb's settings as a `T`.
    pub fn read_settings<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        self.settings.read(&format!("`{}`", self.verb), self.compiler)
    }

    /// An error in the setting `key`.
    pub fn error(&self, key: &str, message: impl Display) -> ConfigError {
        self.settings.get(key).unwrap_or(self.settings).error(message)
    }

    /// The setting `key`, which may be any value.
    pub fn tree(&self, key: &str) -> Result<Option<Tree>, ConfigError> {
        self.settings.get(key).map(|node| self.compiler.tree(node)).transpose()
    }

    /// What all flows of the process share.
    pub fn services(&self) -> &Services {
        &self.flow.services
    }

    /// The step's log.
    pub fn log(&self) -> Logger {
        self.flow.log.named(self.step)
    }

    /// The path of a file that a setting gives relative to the step's own file.
    pub fn relative_path(&self, file: &Path) -> PathBuf {
        self.nesting.file.parent().unwrap_or(Path::new("")).join(file)
    }

    /// Declares that the step saves state, which a change to one of the `identity` settings makes meaningless.
    pub fn state(&self, kind: StateKind, identity: &[&str]) -> Result<StateHandle, ConfigError> {
        let mut settings = self.settings.to_value(&Verbatim)?;
        let description = format!("{}: {}", self.verb, settings.to_text());
        // A lone value stands for the verb's first setting.
        if self.settings.entries().is_none() {
            let first = self.flow.registry.get(self.verb).and_then(Verb::first_setting);
            settings = Object::from_iter(first.map(|name| (name, settings))).into();
        }
        Ok(self.declare_state(kind, description, identity_settings(&settings, identity)))
    }

    /// Like [`Self::state`], for state that depends on one setting at most, given with its value.
    pub fn state_for(&self, kind: StateKind, setting: Option<(&str, &str)>) -> StateHandle {
        let description = setting.map_or(self.verb.into(), |(_, value)| format!("{}: {value}", self.verb));
        let identity = setting.map(|(name, value)| (name.into(), value.into()));
        self.declare_state(kind, description, identity.into_iter().collect())
    }

    fn declare_state(
        &self,
        kind: StateKind,
        description: String,
        identity: Vec<(String, String)>,
    ) -> StateHandle {
        self.flow.state.declare(StateDeclaration {
            step: self.nesting.given_names.clone().unwrap_or_else(|| self.step.into()),
            is_named: self.nesting.given_names.is_some(),
            verb: self.verb.into(),
            kind,
            description,
            identity,
        })
    }
}

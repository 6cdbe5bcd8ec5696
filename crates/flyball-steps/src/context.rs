use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use flyball_engine::Graph;
use flyball_store::Store;
use flyball_yaml::{Document, Mistake, Node};

use crate::calls::{Network, Policy};
use crate::checkpoint::{Checkpoints, Locker};
use crate::flow::{Declared, Nesting, Sequel};
use crate::messaging::Traffic;
use crate::output::Outputs;
use crate::settings::{Compiler, Tree};
use crate::sql::Databases;
use crate::workflows::Tenancy;
use crate::{Limits, Log, Pools, Progress};

/// What a verb may use while its step is built. Building touches nothing outside the process.
pub(crate) struct Context {
    pub document: Rc<Document>,
    pub compiler: Compiler,
    pub limits: Limits,
    pub pools: Pools,
    pub log: Arc<dyn Log>,
    pub progress: Progress,
    pub outputs: Arc<Outputs>,
    pub network: Network,
    pub databases: Arc<Databases>,
    pub store: Option<Store>,
    pub checkpoints: Arc<Checkpoints>,
    pub traffic: Arc<Traffic>,
    pub tenancy: Arc<Tenancy>,
    pub reads_events: bool,
    pub is_replay: bool,
    pub flow: String,
    /// Tells apart runs of one flow that share their state.
    pub id: String,
    pub nesting: Nesting,
    pub steps_read: usize,
    pub step: String,
    /// The verb's settings as they were written.
    pub settings: Node,
    /// What the step's common keys ask for. A verb takes out what it sees to itself.
    pub policy: Policy,
    /// The steps inside the step, once its verb has read them.
    pub inner: Option<Graph>,
    /// The step's later messages, if its verb has any, and then those of all steps so far.
    pub sequel: Option<Sequel>,
    pub sequels: Vec<Declared>,
    /// The files that the flow reads.
    pub inputs: Vec<PathBuf>,
    /// The step that has each exclusive resource.
    pub claims: HashMap<Claim, String>,
}

/// Something that only one step of a flow can have.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Claim {
    StandardInput,
    OutputFile(PathBuf),
}

impl Claim {
    pub fn into_path(self) -> Option<PathBuf> {
        if let Self::OutputFile(path) = self { Some(path) } else { None }
    }
}

impl Context {
    /// A mistake in the setting `key`.
    pub fn mistake(&self, key: &str, message: impl Display) -> Mistake {
        self.settings.get(key).unwrap_or(&self.settings).mistake(message)
    }

    /// The setting `key`, which may be any value.
    pub fn tree(&self, key: &str) -> Result<Option<Tree>, Mistake> {
        self.settings.get(key).map(|node| self.compiler.tree(node)).transpose()
    }

    /// A place in the checkpoint that is this step's for as long as its verb and its settings stay the same.
    pub fn locker(&self, verb: &str, outlasts_run: bool) -> Result<Locker, Mistake> {
        let settings = self.settings.to_value(&flyball_yaml::Verbatim)?;
        Ok(Locker::new(&self.checkpoints, &format!("{verb}: {}", settings.to_text()), outlasts_run))
    }

    /// Whether a transaction around the step might go on after a message has failed in it.
    pub fn may_survive_failure(&self) -> bool {
        self.nesting.may_survive_failure || self.policy.retry.is_some() || self.document.mentions(".error")
    }

    pub fn claim(&mut self, claim: Claim) -> Result<(), Mistake> {
        let (what, fix) = match claim {
            Claim::StandardInput => ("reads standard input", "name that step as the `input` of each reader"),
            Claim::OutputFile(_) => ("writes this file", "give one step a list of inputs, or use two files"),
        };
        match self.claims.insert(claim, self.step.clone()) {
            Some(other) => Err(self.mistake("path", format_args!("`{other}` already {what}; {fix}"))),
            None => Ok(()),
        }
    }
}

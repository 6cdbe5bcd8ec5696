use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use flyball_engine::Graph;
use flyball_yaml::{ConfigError, Document, Files, Node};

use crate::calls::Policy;
use crate::checkpoint::{Checkpoints, StateHandle};
use crate::flow::{Declared, GraphView, Nesting, SideOutput};
use crate::messaging::Traffic;
use crate::output::Outputs;
use crate::settings::{Compiler, Tree};
use crate::sql::Databases;
use crate::testing::TestHarness;
use crate::workflows::WorkflowRegistration;
use crate::{Log, OwnVerb, Pools, Progress, Services, Submission};

/// What a verb may use while its step is built. Building touches nothing outside the process.
pub(crate) struct Context {
    pub document: Rc<Document>,
    pub compiler: Compiler,
    pub pools: Pools,
    pub log: Arc<dyn Log>,
    pub progress: Progress,
    pub outputs: Arc<Outputs>,
    pub services: Services,
    pub files: Files,
    pub own_verbs: Vec<OwnVerb>,
    pub rehearsal: Option<Arc<TestHarness>>,
    /// Reading goes on after one, so that all are found.
    pub mistakes: Vec<ConfigError>,
    /// Those that count only if the flow turns out to have no end.
    pub unless_finite: Vec<ConfigError>,
    pub databases: Arc<Databases>,
    pub checkpoints: Arc<Checkpoints>,
    pub traffic: Arc<Traffic>,
    pub tenancy: Arc<WorkflowRegistration>,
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
    pub inner_sketch: Vec<GraphView>,
    /// The step's later messages, if its verb has any, and then those of all steps so far.
    pub sequel: Option<SideOutput>,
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
    /// For the flow named `flow` in `document`, which is from `path`.
    pub fn new(
        document: &Rc<Document>,
        compiler: Compiler,
        path: &Path,
        flow: String,
        services: &Services,
        submission: &Submission,
    ) -> Self {
        let is_replay = submission.replay.is_some();
        // A replay leaves the checkpoint to the flow's own runs.
        let store = services.store.clone().filter(|_| !is_replay);
        let checkpoints = Checkpoints::new(store, &flow, &submission.id, submission.log.clone());
        checkpoints.needs.lock().may_start_afresh = submission.may_start_afresh;
        Self {
            document: document.clone(),
            compiler,
            pools: services.pools.clone(),
            log: submission.log.clone(),
            progress: Progress::default(),
            outputs: Arc::default(),
            services: services.clone(),
            files: submission.files.clone(),
            own_verbs: submission.own_verbs.clone(),
            rehearsal: submission.rehearsal.clone(),
            mistakes: Vec::new(),
            unless_finite: Vec::new(),
            databases: Databases::new(services.network.clone()),
            checkpoints,
            traffic: Arc::default(),
            tenancy: WorkflowRegistration::new(services.workflows.clone(), is_replay),
            reads_events: false,
            is_replay,
            flow,
            id: submission.id.clone(),
            nesting: Nesting::top(path),
            steps_read: 0,
            step: "dead_letter".into(),
            settings: document.root().clone(),
            policy: Policy::default(),
            inner: None,
            inner_sketch: Vec::new(),
            sequel: None,
            sequels: Vec::new(),
            inputs: Vec::new(),
            claims: HashMap::new(),
        }
    }

    /// Adds those that the file with this `root` declares.
    pub fn add_pools(&mut self, root: &Node) {
        let read = |root: &Node| self.pools.clone().with(root, &self.compiler);
        match read(root) {
            Ok(pools) => self.pools = pools,
            Err(first) => {
                self.mistakes.extend(root.all_errors(first, |root| read(root).map(drop)));
                self.pools.add_names(root);
            }
        }
    }

    /// A mistake in the setting `key`.
    pub fn error(&self, key: &str, message: impl Display) -> ConfigError {
        self.settings.get(key).unwrap_or(&self.settings).error(message)
    }

    /// The setting `key`, which may be any value.
    pub fn tree(&self, key: &str) -> Result<Option<Tree>, ConfigError> {
        self.settings.get(key).map(|node| self.compiler.tree(node)).transpose()
    }

    /// A place in the checkpoint that is this step's for as long as its verb and its settings stay the same.
    pub fn locker(&self, verb: &str, outlasts_run: bool) -> Result<StateHandle, ConfigError> {
        let settings = self.settings.to_value(&flyball_yaml::Verbatim)?;
        Ok(StateHandle::new(&self.checkpoints, &format!("{verb}: {}", settings.to_text()), outlasts_run))
    }

    /// Whether a transaction around the step might go on after a message has failed in it.
    pub fn may_survive_failure(&self) -> bool {
        self.nesting.may_survive_failure || self.policy.retry.is_some() || self.document.mentions(".error")
    }

    pub fn claim(&mut self, claim: Claim) -> Result<(), ConfigError> {
        let (what, fix) = match claim {
            Claim::StandardInput => ("reads standard input", "name that step as the `input` of each reader"),
            Claim::OutputFile(_) => ("writes this file", "give one step a list of inputs, or use two files"),
        };
        match self.claims.insert(claim, self.step.clone()).filter(|other| *other != self.step) {
            Some(other) => Err(self.error("path", format_args!("`{other}` already {what}; {fix}"))),
            None => Ok(()),
        }
    }
}

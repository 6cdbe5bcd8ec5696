//! Reads a flow file.

mod groups;
mod inner;
mod outline;
mod params;
mod reentry;
mod step;
mod wiring;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use flyball_engine::{Graph, Preference, Work};
use flyball_store::Store;
use flyball_yaml::{Document, Invalid, Mistake, Node};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::calls::Network;
use crate::checkpoint::Locker;
use crate::context::{Claim, Context};
use crate::formats::{Format, TableOutput};
use crate::output::{self, Mode, Writing};
use crate::settings::Compiler;
use crate::sql::Databases;
use crate::workflows::Tenancy;
use crate::{Checkpoints, Letters, Limits, Log, Pools, Progress, ThreadingSettings, Workflows};
pub(crate) use inner::{Nesting, Params};
pub use outline::Outline;
pub(crate) use step::{Declared, Sequel};
use wiring::{Ends, Wired};

const MOST_STEPS: usize = 2000;

/// A flow that is ready to start.
#[non_exhaustive]
pub struct Flow {
    /// Its `flow` key, or else the name of its file.
    pub name: String,
    /// What the file says about threading.
    pub threading: Preference,
    /// Its own pools and those of the settings file.
    pub pools: Pools,
    /// Its steps.
    pub graph: Graph,
    /// How far it has come.
    pub progress: Progress,
    /// How to read the engine's counts.
    pub outline: Outline,
    /// What it saves while it runs.
    pub checkpoints: Arc<Checkpoints>,
    tenancy: Arc<Tenancy>,
}

/// What the caller brings to a flow.
pub struct Submission {
    /// The name and text of each `--set`.
    pub params: Vec<(String, String)>,
    /// The limits of the settings file.
    pub limits: Limits,
    /// The pools of the settings file.
    pub pools: Pools,
    /// Where steps log.
    pub log: Arc<dyn Log>,
    /// Where steps keep what has to outlast the run.
    pub store: Option<Store>,
    /// What runs its workflows, on that store.
    pub workflows: Workflows,
    /// Tells apart runs of one flow that share a store.
    pub id: String,
    /// What it reads in place of its sources, and where its failed messages then go.
    pub replay: Option<Letters>,
}

#[derive(Deserialize)]
struct FlowFile {
    flow: Option<String>,
    version: Option<u32>,
    #[serde(rename = "params")]
    _params: Option<IgnoredAny>,
    threading: Option<ThreadingSettings>,
    #[serde(rename = "pools")]
    _pools: Option<IgnoredAny>,
    dead_letter: Option<PathBuf>,
    #[serde(rename = "steps")]
    _steps: Option<IgnoredAny>,
}

impl Flow {
    /// Reads and checks the flow in `document`, which is from `path`. Nothing runs, and no data file is touched.
    pub fn load(path: &Path, document: Document, submission: Submission) -> Result<Self, Invalid> {
        let document = Rc::new(document);
        let compiler = Compiler::new(&submission.limits, submission.log.clone());
        let params = params::read(&document, &compiler, &submission.params)?;
        let flow = Self::build(&document, compiler.with_params(params, Vec::new()), path, submission);
        flow.map_err(|mistake| document.explain(&mistake))
    }

    /// Takes on its checkpoint and the instances of its workflows, which then begin to run. It fails if another run has
    /// them or the checkpoint does not fit. If the run is done already, gives the number of its dead letters.
    pub fn claim(&self) -> Result<Option<u64>, flyball_store::Error> {
        if self.tenancy.has_workflows() {
            self.tenancy.begin()?;
        }
        self.checkpoints.resume()
    }

    fn build(
        document: &Rc<Document>,
        compiler: Compiler,
        path: &Path,
        submission: Submission,
    ) -> Result<Self, Mistake> {
        let root = document.root();
        let file = FlowFile::read(root, &compiler)?;
        let mut threading = file.threading.unwrap_or_default();
        threading.threads = Pools::default().with(root, &compiler)?.general_threads().or(threading.threads);
        let network = Network::default();
        let name = file.flow.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        let (replay, is_replay) = (submission.replay.as_ref(), submission.replay.is_some());
        // A replay leaves the checkpoint to the flow's own runs.
        let checkpoints = Checkpoints::new(
            submission.store.clone().filter(|_| !is_replay),
            &name,
            &submission.id,
            submission.log.clone(),
        );
        let mut context = Context {
            document: document.clone(),
            pools: submission.pools.with(root, &compiler)?,
            compiler,
            limits: submission.limits,
            log: submission.log,
            progress: Progress::default(),
            outputs: Arc::default(),
            databases: Databases::new(network.clone()),
            network,
            store: submission.store,
            tenancy: Tenancy::new(submission.workflows),
            reads_events: false,
            is_replay,
            sequel: None,
            sequels: Vec::new(),
            flow: name,
            checkpoints,
            traffic: Arc::default(),
            id: submission.id,
            nesting: Nesting::top(path),
            steps_read: 0,
            step: "dead_letter".into(),
            settings: root.clone(),
            policy: Default::default(),
            inner: None,
            inputs: Vec::new(),
            claims: HashMap::new(),
        };
        let named = replay.map(|letters| letters.path.clone()).or(file.dead_letter);
        let written = replay.map(|letters| &*letters.remainder).or(named.as_deref());
        context.inputs.extend(replay.map(|letters| output::resolved(&letters.path)));
        let dead_letter = written.map(|path| dead_letter(path, &mut context)).transpose()?;
        let mut steps = read_steps(root, "read_file: in.csv", &mut context)?;
        steps.append(&mut context.sequels);
        if context.reads_events && !context.tenancy.has_workflows() {
            context.outputs.expect_no_end();
        }
        if is_replay {
            context.outputs.expect_replay(context.checkpoints.needs.lock().rewinding_sources > 0);
            context.claims.remove(&Claim::StandardInput);
        }
        let Wired { graph, positions } =
            wiring::wire(steps, Ends::Flow { dead_letter, replay: submission.replay })?;
        context.traffic.set_has_waits(graph.waits());
        let mut needs = context.checkpoints.needs.lock();
        (needs.sources, needs.is_endless) =
            (positions.iter().filter(|(_, is_source)| *is_source).count(), context.outputs.is_endless());
        needs.fingerprint = fingerprint(root, context.compiler.params().0)?;
        drop(needs);
        let outline = Outline {
            first_inner: positions.len() + usize::from(named.is_some()),
            steps: positions,
            dead_letter: named,
            reads_standard_input: context.claims.contains_key(&Claim::StandardInput),
            outputs: context.outputs,
            files: context.claims.into_keys().filter_map(Claim::into_path).chain(context.inputs).collect(),
        };
        Ok(Self {
            name: context.flow,
            threading: threading.into(),
            pools: context.pools,
            graph,
            progress: context.progress,
            outline,
            checkpoints: context.checkpoints,
            tenancy: context.tenancy,
        })
    }
}

impl FlowFile {
    fn read(root: &Node, compiler: &Compiler) -> Result<Self, Mistake> {
        if root.entries().is_none() {
            return Err(root.mistake("a flow is a mapping; put its list of steps under `steps:`"));
        }
        let file: Self = root.read("a flow", compiler)?;
        match file.version.filter(|&version| version != 1).zip(root.get("version")) {
            Some((version, place)) => {
                Err(place.mistake(format_args!("this Flyball reads `version: 1`, not {version}")))
            }
            None => Ok(file),
        }
    }
}

/// Leaves out the keys that only say how fast the flow runs.
fn fingerprint(root: &Node, params: flyball_json::Object) -> Result<String, Mistake> {
    let tuning = ["concurrency", "queue", "pool", "threading", "retry", "timeout"];
    let mut text = flyball_json::Value::from(params).to_string();
    for step in root.get("steps").and_then(Node::items).unwrap_or_default() {
        text += &tuning
            .iter()
            .fold(step.clone(), |step, key| step.without(key))
            .to_value(&flyball_yaml::Verbatim)?
            .to_string();
    }
    Ok(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes())))
}

/// Reads the `steps` of `owner`, or `owner` itself if it is a list.
fn read_steps(owner: &Node, example: &str, context: &mut Context) -> Result<Vec<Declared>, Mistake> {
    let node = owner.get("steps").unwrap_or(owner);
    let steps = node.items().filter(|steps| !steps.is_empty()).ok_or_else(|| {
        node.mistake(format_args!("this needs `steps`, a list whose items start with a dash: `- {example}`"))
    })?;
    let read = |(index, step): (usize, &Node)| {
        context.steps_read += 1;
        if context.steps_read > MOST_STEPS {
            return Err(step.mistake(format_args!("a flow can have at most {MOST_STEPS} steps")));
        }
        Declared::read(step, index + 1, context)
    };
    steps.iter().enumerate().map(read).collect()
}

fn dead_letter(path: &Path, context: &mut Context) -> Result<Work, Mistake> {
    if path.as_os_str().is_empty() {
        return Err(context.mistake("dead_letter", "`dead_letter` is empty; name a file"));
    }
    if !output::is_shared(path) {
        context.claim(Claim::OutputFile(output::resolved(path)))?;
    }
    let locker = Locker::new(&context.checkpoints, &format!("write_file: {}", path.display()), false);
    let writing = Writing::new(
        Some(Format::Jsonl),
        Mode::Journal,
        TableOutput::default(),
        context.outputs.clone(),
        locker,
    );
    output::to_one_file(path.into(), writing).map_err(|reason| context.mistake("dead_letter", reason))
}

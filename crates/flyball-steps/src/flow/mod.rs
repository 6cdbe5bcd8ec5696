//! Reads a flow file.

mod groups;
mod inner;
mod mistakes;
mod outline;
mod params;
mod reentry;
mod sketch;
mod step;
mod wiring;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use flyball_engine::{Graph, Preference, Work};
use flyball_yaml::{ConfigError, Document, Files, Node};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::checkpoint::{Checkpoints, StateHandle};
use crate::context::{Claim, Context};
use crate::formats::{Format, Printing};
use crate::output::{self, Mode, Writing};
use crate::settings::Compiler;
use crate::testing::TestHarness;
use crate::workflows::WorkflowRegistration;
use crate::{Letters, Log, OwnVerb, Pools, Progress, Services, ThreadingSettings};
pub(crate) use inner::{Nesting, Params};
pub use mistakes::ConfigErrors;
pub use outline::FlowSummary;
pub(crate) use reentry::Silence;
pub use sketch::GraphView;
pub(crate) use step::{Common, Declared, SideOutput};
use wiring::{Ends, Wired};

const MAX_STEPS: usize = 2000;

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
    /// Its steps and their connections, for drawing.
    pub sketch: Vec<GraphView>,
    /// How to read the engine's counts.
    pub outline: FlowSummary,
    pub(crate) progress: Progress,
    pub(crate) checkpoints: Arc<Checkpoints>,
    pub(crate) tenancy: Arc<WorkflowRegistration>,
}

/// What the caller brings to a flow.
pub struct Submission {
    /// The name and text of each `--set`.
    pub params: Vec<(String, String)>,
    /// Where steps log.
    pub log: Arc<dyn Log>,
    /// Tells apart runs of one flow that share a store.
    pub id: String,
    /// Where the files come from that it refers to.
    pub files: Files,
    /// What it reads in place of its sources, and where its failed messages then go.
    pub replay: Option<Letters>,
    /// Whether a checkpoint that no longer fits is given up, if no message is lost by that.
    pub may_start_afresh: bool,
    /// The verbs that the program around it adds.
    pub own_verbs: Vec<OwnVerb>,
    /// What stands in for the outside world in a test.
    pub rehearsal: Option<Arc<TestHarness>>,
}

impl Default for Submission {
    fn default() -> Self {
        let (params, files, replay, may_start_afresh, own_verbs, rehearsal) = Default::default();
        Self {
            params,
            log: Arc::new(()),
            id: "default".into(),
            files,
            replay,
            may_start_afresh,
            own_verbs,
            rehearsal,
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct FlowFile {
    /// Its name in reports and state. Default: that of the file.
    flow: Option<String>,
    /// The version of this format, which is 1.
    version: Option<u32>,
    /// Names and their defaults, which `--set` changes and expressions see as `$params`.
    #[serde(rename = "params")]
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    _params: Option<IgnoredAny>,
    threading: Option<ThreadingSettings>,
    /// Pools of threads, by name.
    #[serde(rename = "pools")]
    #[schemars(with = "Option<BTreeMap<String, crate::settings::PoolSettings>>")]
    _pools: Option<IgnoredAny>,
    /// The file that failed messages go to.
    dead_letter: Option<PathBuf>,
    /// Each is one verb and the keys that all steps share.
    #[serde(rename = "steps")]
    #[schemars(with = "Option<Vec<String>>")]
    _steps: Option<IgnoredAny>,
}

impl Flow {
    /// Reads and checks the flow in `document`, which is from `path`. Nothing runs, and no data file is touched.
    pub fn load(
        path: &Path,
        document: Document,
        services: &Services,
        mut submission: Submission,
    ) -> Result<Self, ConfigErrors> {
        let document = Rc::new(document);
        let mut compiler = Compiler::new(&services.limits, submission.log.clone());
        compiler.clock = services.clock.clone();
        let compiler =
            compiler.clone().with_params(params::read(&document, &compiler, &submission.params)?, Vec::new());
        let (root, mut mistakes) = (document.root(), Vec::new());
        let file = FlowFile::read(root, &compiler).unwrap_or_else(|first| {
            mistakes.extend(root.all_errors(first, |root| FlowFile::read(root, &compiler).map(drop)));
            FlowFile::default()
        });
        let name = file
            .flow
            .clone()
            .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        let mut context = Context::new(&document, compiler, path, name, services, &submission);
        context.mistakes = mistakes;
        let flow = Self::build(file, &mut context, submission.replay.take());
        match flow {
            Ok(flow) if context.mistakes.is_empty() => Ok(flow),
            _ => Err(ConfigErrors(
                document.explain_all(context.mistakes.into_iter().chain(flow.err()).collect()),
            )),
        }
    }

    /// Takes on its checkpoint and the instances of its workflows, which then begin to run. It fails if another run has
    /// them or the checkpoint does not fit. If the run is done already, gives the number of its dead letters.
    pub fn claim(&self) -> Result<Option<u64>, flyball_store::Error> {
        if self.tenancy.has_workflows() {
            self.tenancy.begin()?;
        }
        self.checkpoints.resume()
    }

    fn build(file: FlowFile, context: &mut Context, replay: Option<Letters>) -> Result<Self, ConfigError> {
        let (root, mut threading) = (&context.document.root().clone(), file.threading.unwrap_or_default());
        if root.entries().is_none() {
            return Err(context.mistakes.remove(0));
        }
        context.add_pools(root);
        let own_pools = Pools::default().with(root, &context.compiler).unwrap_or_default();
        threading.threads = own_pools.general_threads().or(threading.threads);
        let named = replay.as_ref().map(|letters| letters.path.clone()).or(file.dead_letter);
        let written = replay.as_ref().map(|letters| &*letters.remainder).or(named.as_deref());
        context.inputs.extend(replay.as_ref().map(|letters| output::resolved(&letters.path)));
        let dead_letter = written.and_then(|path| {
            dead_letter(path, context).map_err(|mistake| context.mistakes.push(mistake)).ok()
        });
        let mut steps = read_steps(root, "read_file: in.csv", context)?;
        steps.append(&mut context.sequels);
        steps.extend(context.rehearsal.iter().flat_map(|rehearsal| rehearsal.listeners()));
        if context.reads_events && !context.tenancy.has_workflows() {
            context.outputs.expect_no_end();
        }
        if context.is_replay {
            context.outputs.expect_replay(context.checkpoints.needs.lock().rewinding_sources > 0);
            context.claims.remove(&Claim::StandardInput);
        }
        if context.outputs.is_endless() {
            context.mistakes.append(&mut context.unless_finite);
        }
        let Wired { graph, positions, sketch } =
            wiring::wire(steps, Ends::Flow { dead_letter, replay }, &mut context.mistakes)?;
        context.traffic.set_has_waits(graph.waits());
        let mut needs = context.checkpoints.needs.lock();
        (needs.sources, needs.is_endless) =
            (positions.iter().filter(|(_, is_source)| *is_source).count(), context.outputs.is_endless());
        needs.fingerprint = fingerprint(root, context.compiler.params().0)?;
        drop(needs);
        let outline = FlowSummary {
            first_inner: positions.len() + usize::from(named.is_some()),
            steps: positions,
            dead_letter: named,
            reads_standard_input: context.claims.contains_key(&Claim::StandardInput),
            outputs: context.outputs.clone(),
            files: context
                .claims
                .drain()
                .filter_map(|(claim, _)| claim.into_path())
                .chain(context.inputs.drain(..))
                .collect(),
        };
        Ok(Self {
            name: context.flow.clone(),
            threading: threading.into(),
            pools: context.pools.clone(),
            graph,
            sketch,
            progress: context.progress.clone(),
            outline,
            checkpoints: context.checkpoints.clone(),
            tenancy: context.tenancy.clone(),
        })
    }
}

impl FlowFile {
    fn read(root: &Node, compiler: &Compiler) -> Result<Self, ConfigError> {
        if root.entries().is_none() {
            return Err(root.error("a flow is a mapping; put its list of steps under `steps:`"));
        }
        let file: Self = root.read("a flow", compiler)?;
        match file.version.filter(|&version| version != 1).zip(root.get("version")) {
            Some((version, place)) => {
                Err(place.error(format_args!("this Flyball reads `version: 1`, not {version}")))
            }
            None => Ok(file),
        }
    }
}

/// Leaves out the keys that only say how fast the flow runs.
fn fingerprint(root: &Node, params: flyball_json::Object) -> Result<String, ConfigError> {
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
fn read_steps(owner: &Node, example: &str, context: &mut Context) -> Result<Vec<Declared>, ConfigError> {
    let node = owner.get("steps").unwrap_or(owner);
    let steps = node.items().filter(|steps| !steps.is_empty()).ok_or_else(|| {
        node.error(format_args!("this needs `steps`, a list whose items start with a dash: `- {example}`"))
    })?;
    let read = |(index, step): (usize, &Node)| {
        context.steps_read += 1;
        if context.steps_read > MAX_STEPS {
            return Err(step.error(format_args!("a flow can have at most {MAX_STEPS} steps")));
        }
        Ok(Declared::read_or_stand_in(step, index + 1, context))
    };
    steps.iter().enumerate().map(read).collect()
}

fn dead_letter(path: &Path, context: &mut Context) -> Result<Work, ConfigError> {
    if path.as_os_str().is_empty() {
        return Err(context.error("dead_letter", "`dead_letter` is empty; name a file"));
    }
    if let Some(rehearsal) = &context.rehearsal {
        return Ok(rehearsal.recorder("dead_letter"));
    }
    if !output::is_shared(path) {
        context.claim(Claim::OutputFile(output::resolved(path)))?;
    }
    let locker = StateHandle::new(&context.checkpoints, &format!("write_file: {}", path.display()), false);
    let writing = Writing::new(
        Some(Format::Jsonl),
        Mode::Journal,
        Printing::default(),
        context.outputs.clone(),
        locker,
    );
    output::to_one_file(path.into(), writing).map_err(|reason| context.error("dead_letter", reason))
}

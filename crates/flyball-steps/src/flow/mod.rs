//! Reads a flow file.

mod outline;
mod params;
mod step;
mod wiring;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_engine::{Graph, Preference, Work};
use flyball_yaml::{Document, Invalid, Mistake, Node};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::context::{Claim, Context};
use crate::formats::{Format, TableOutput};
use crate::output::{self, Mode, Writing};
use crate::settings::Compiler;
use crate::{Limits, Log, Pools, Progress, ThreadingSettings};
pub use outline::Outline;
use step::Declared;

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
    /// Reads and checks the flow at `path`. Nothing runs, and no data file is touched.
    pub fn load(path: &Path, submission: Submission) -> Result<Self, Invalid> {
        let document = Document::open(path)?;
        let compiler = Compiler::new(&submission.limits, submission.log.clone());
        let params = params::read(&document, &compiler, &submission.params)?;
        let file_name = path.file_stem().unwrap_or_default().to_string_lossy();
        let flow = Self::build(&document, compiler.with_params(params), &file_name, submission);
        flow.map_err(|mistake| document.explain(&mistake))
    }

    fn build(
        document: &Document,
        compiler: Compiler,
        file_name: &str,
        submission: Submission,
    ) -> Result<Self, Mistake> {
        let root = document.root();
        if root.entries().is_none() {
            return Err(root.mistake("a flow is a mapping; put its list of steps under `steps:`"));
        }
        let file: FlowFile = root.read("a flow", &compiler)?;
        let mut threading = file.threading.unwrap_or_default();
        threading.threads = Pools::default().with(root, &compiler)?.general_threads().or(threading.threads);
        let mut context = Context {
            document,
            pools: submission.pools.with(root, &compiler)?,
            compiler,
            limits: submission.limits,
            log: submission.log,
            progress: Progress::default(),
            outputs: Arc::default(),
            network: Default::default(),
            flow: file.flow.unwrap_or_else(|| file_name.into()),
            step: "dead_letter".into(),
            settings: root,
            inputs: Vec::new(),
            claims: HashMap::new(),
        };
        if let Some(version) = file.version.filter(|&version| version != 1) {
            return Err(
                context.mistake("version", format_args!("this Flyball reads `version: 1`, not {version}"))
            );
        }
        let dead_letter =
            file.dead_letter.as_deref().map(|path| dead_letter(path, &mut context)).transpose()?;
        let steps = steps(root)?
            .iter()
            .enumerate()
            .map(|(index, node)| Declared::read(node, index + 1, &mut context));
        let steps: Vec<_> = steps.collect::<Result<_, _>>()?;
        let is_source: Vec<_> =
            steps.iter().map(|declared| matches!(declared.step.work, Work::Source(_))).collect();
        let (graph, positions) = wiring::wire(steps, dead_letter)?;
        let outline = Outline {
            steps: positions.into_iter().zip(is_source).collect(),
            dead_letter: file.dead_letter,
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
        })
    }
}

fn steps(root: &Node) -> Result<&[Node], Mistake> {
    let node = root.get("steps").unwrap_or(root);
    match node.items() {
        Some(steps) if steps.len() > MOST_STEPS => {
            Err(steps[MOST_STEPS].mistake(format_args!("a flow can have at most {MOST_STEPS} steps")))
        }
        Some(steps) if !steps.is_empty() => Ok(steps),
        _ => {
            Err(node
                .mistake("a flow needs `steps`, a list whose items start with a dash: `- read_file: in.csv`"))
        }
    }
}

fn dead_letter(path: &Path, context: &mut Context<'_>) -> Result<Work, Mistake> {
    if path.as_os_str().is_empty() {
        return Err(context.mistake("dead_letter", "`dead_letter` is empty; name a file"));
    }
    if !output::is_shared(path) {
        context.claim(Claim::OutputFile(output::resolved(path)))?;
    }
    let outputs = context.outputs.clone();
    let writing =
        Writing { format: Some(Format::Jsonl), mode: Mode::Journal, table: TableOutput::default(), outputs };
    output::to_one_file(path.into(), writing).map_err(|reason| context.mistake("dead_letter", reason))
}

//! A flow, from its file to where it is ready to start.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use flyball_component::buffer::{Log, RunFolder};
use flyball_component::paths::resolved;
use flyball_component::settings::{Compiler, ReadsLog, environment_variables};
use flyball_component::state::RunState;
use flyball_component::{
    BuildContext, Capabilities, FlowContext, FlowFacts, FlowInfo, FlowResource, Logger, Nesting, Policy,
    Progress,
};
use flyball_engine::{Consistency, Graph, Passage, Preference, Step};
use flyball_yaml::{ConfigError, Document, Files, InvalidFile, Node};

use super::buffers::check_exactly_once;
use super::builder::{FlowBuilder, StepList};
use super::file::{FlowFile, JobSettings, fingerprint};
use super::guarantees::{FlowDelivery, WriterGuarantee};
use super::inner::StepLoader;
use super::mocks::Mocks;
use super::params::Params;
use super::placeholders::Placeholders;
use super::replica::{ReplicaFacts, idle_exclusive_sources};
use super::step::UnwiredStep;
use super::summary::{DEAD_LETTER_STEPS, FlowSummary};
use super::view::GraphView;
use super::wiring::{self, Ends, Wired};
use crate::checkpoint::{self, Checkpoints, DEAD_LETTER, LetterCounts, Resumption, RunPlan};
use crate::environment::Environment;
use crate::replay::{AddOwner, DEFAULT_ID, DeadLetters, LetterOwner, OwnLetters};
use crate::settings::Pools;

/// A flow that is ready to start.
#[non_exhaustive]
pub struct Flow {
    /// Its `flow` key, or else the name of its file.
    pub name: String,
    /// What the file says about threading.
    pub threading: Preference,
    /// What it asks of a server.
    pub job: JobSettings,
    /// Its own pools and those of the settings file.
    pub pools: Pools,
    /// Its steps.
    pub graph: Graph,
    /// Its steps and their connections, for drawing.
    pub view: Vec<GraphView>,
    /// How to read the engine's counts.
    pub summary: FlowSummary,
    pub(crate) progress: Progress,
    pub(crate) resources: Vec<Arc<dyn FlowResource>>,
    /// Set when it is claimed, if it takes any.
    pub(crate) checkpoints: OnceLock<Box<Checkpoints>>,
    buffers: Vec<Arc<Log>>,
    context: Arc<FlowContext>,
    plan: RunPlan,
}

/// What the caller brings to a flow.
pub struct Submission {
    /// The name and text of each `--set`.
    pub params: Vec<(String, String)>,
    /// What replaces the defaults of its parameters, each as JSON. Their `${ }` are worked out as those of defaults are.
    pub defaults: Vec<(String, String)>,
    /// What `$ENV` has besides the variables that are set.
    pub placeholders: Placeholders,
    /// Which replica of its job it is, counting from 1.
    pub replica: usize,
    /// Where steps log.
    pub log: Logger,
    /// Tells apart runs of one flow that share a store.
    pub id: String,
    /// Where the files come from that it refers to.
    pub files: Files,
    /// What it reads in place of its sources, and where its failed messages then go.
    pub replay: Option<DeadLetters>,
    /// Whether a checkpoint that no longer fits is given up, if no message is lost by that.
    pub may_start_afresh: bool,
    /// Gets what its expressions read, even if it cannot be loaded.
    pub reads: ReadsLog,
}

/// Which run of a flow is being built.
struct Purpose {
    /// The id that all replicas share.
    job: String,
    replica: usize,
    replay: Option<DeadLetters>,
}

/// All that is wrong with a file, in the order of its lines. It displays as the first.
#[derive(Debug)]
pub struct ConfigErrors(pub Vec<InvalidFile>);

impl Flow {
    /// Reads and checks the flow in `document`, which is from `path`. Nothing runs, and no data file is touched.
    pub fn load(
        path: &Path,
        document: Document,
        environment: &Environment,
        submission: Submission,
    ) -> Result<Self, ConfigErrors> {
        Self::load_with_mocks(path, &document, environment, submission, None)
    }

    pub(crate) fn load_with_mocks(
        path: &Path,
        document: &Document,
        environment: &Environment,
        submission: Submission,
        mocks: Option<&dyn Mocks>,
    ) -> Result<Self, ConfigErrors> {
        let Submission {
            params,
            defaults,
            placeholders,
            replica,
            log,
            id,
            files,
            replay,
            may_start_afresh,
            reads,
        } = submission;
        let services = &environment.services;
        let mut variables = environment_variables();
        for (name, value) in placeholders {
            variables.insert(name.into(), value.into());
        }
        let compiler = Compiler::with_variables(variables, &services.limits, log.clone())
            .with_clock(services.clock.clone())
            .with_reads(reads.clone());
        let params = Params::read(document, &compiler, &defaults, &params)?;
        let compiler = compiler.with_params(params.values.clone(), Vec::new());

        let root = document.root();
        let mut errors = Vec::new();
        let file = FlowFile::read(root, &compiler).unwrap_or_else(|first| {
            errors = root.all_errors(first, |root| FlowFile::read(root, &compiler).map(drop));
            FlowFile::default()
        });
        if root.entries().is_none() {
            return Err(ConfigErrors(document.explain_all(errors)));
        }
        let context = Arc::new(FlowContext {
            name: file
                .flow
                .clone()
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into()),
            // Each replica has a checkpoint of its own.
            id: if replica == 1 { id.clone() } else { format!("{id}/{replica}") },
            registry: environment.registry.clone(),
            services: services.clone(),
            shared: Default::default(),
            info: Arc::default(),
            // A replay leaves the checkpoint to the flow's own runs.
            state: RunState::new(services.store.is_some() && replay.is_none()),
            files,
            reads,
            secrets: Default::default(),
            log,
            is_replay: replay.is_some(),
            is_test: mocks.is_some(),
        });
        let builder = FlowBuilder::new(&context, mocks, environment.pools.clone());
        builder.report(errors);
        let list = StepList {
            compiler,
            files: vec![path.into()],
            outer_names: Vec::new(),
            outer_given_names: Vec::new(),
            is_in_transaction: false,
            may_survive_failure: false,
        };

        let built = Self::build(&context, &builder, &list, root, file, Purpose { job: id, replica, replay });
        let mut errors = builder.errors.take();
        match built {
            Ok(mut flow) if errors.is_empty() => {
                params.check_used(document, &list.compiler)?;
                flow.plan.may_start_afresh = may_start_afresh;
                Ok(flow)
            }
            _ => {
                // A parameter that is missing because its `--set` is misspelled is no fault of the file.
                if list
                    .compiler
                    .params_read()
                    .iter()
                    .any(|name| params.values.get(&name.as_str().into()).is_none())
                {
                    params.check_used(document, &list.compiler)?;
                }
                errors.extend(built.err());
                Err(ConfigErrors(document.explain_all(errors)))
            }
        }
    }

    /// What each of its writers promises in a run with `--state`.
    pub fn guarantees(&self) -> Vec<WriterGuarantee> {
        let RunPlan { rewinds, is_unbounded, .. } = self.plan;
        FlowDelivery { steps: &self.view, rewinds, is_unbounded }.guarantees()
    }

    /// Takes on its checkpoint and what else its steps need to themselves. It fails if another run has them or the
    /// checkpoint does not fit. If the run is done already, gives the number of its dead letters.
    pub fn claim(&self) -> Result<Option<u64>, flyball_store::Error> {
        for resource in &self.resources {
            resource.acquire()?;
        }
        match checkpoint::resume(&self.context, &self.plan)? {
            Resumption::Done(dead_letters) => return Ok(Some(dead_letters)),
            Resumption::Run(Some(checkpoints)) => _ = self.checkpoints.set(checkpoints),
            Resumption::Run(None) => {}
        }
        let FlowContext { name, id, services, state, log, is_replay, .. } = &*self.context;
        let folder = services.store.as_ref().map(|store| RunFolder::new(store, name, id));
        for buffer in &self.buffers {
            buffer.open(folder.as_ref())?;
        }
        if self.plan.writes_exactly_once && !state.has_store() && !is_replay {
            log.named(name).warn("`exactly_once` does nothing without `--state`");
        }
        Ok(None)
    }

    /// Whether all its sources and files go back to a checkpoint.
    pub(crate) fn rewinds(&self) -> bool {
        self.plan.rewinds
    }

    pub(crate) fn info(&self) -> &Arc<FlowInfo> {
        &self.context.info
    }

    pub(crate) fn state(&self) -> &Arc<RunState> {
        &self.context.state
    }

    fn build(
        context: &Arc<FlowContext>,
        builder: &FlowBuilder<'_>,
        list: &StepList,
        root: &Node,
        file: FlowFile,
        Purpose { job, replica, mut replay }: Purpose,
    ) -> Result<Self, ConfigError> {
        builder.add_pools(root, &list.compiler);
        let own_pools = Pools::default().with(root, &list.compiler).unwrap_or_default();
        let mut threading = file.threading.unwrap_or_default();
        threading.threads = own_pools.general_threads().or(threading.threads);

        let owner = LetterOwner { flow: context.name.clone(), id: job };
        let own_letters = match &replay {
            _ if context.services.is_server => OwnLetters::of_job(owner),
            Some(letters) => {
                letters.of_run(owner).map_err(|error| root.get(DEAD_LETTER).unwrap_or(root).error(error))?
            }
            None => OwnLetters::of_run(owner),
        };
        if let Some(letters) = &mut replay {
            letters.choose(own_letters.clone());
        }
        let dead_letter_file = replay.as_ref().map(|letters| letters.path.clone()).or(file.dead_letter);
        let written_file = replay.as_ref().map(|letters| &*letters.remainder).or(dead_letter_file.as_deref());
        let letter_counts = LetterCounts::default();
        let mut dead_letter =
            match written_file.map(|path| dead_letter_sink(path, builder, list, root, &letter_counts)) {
                Some(Ok(step)) => Some(Box::new((AddOwner::new(&own_letters.owner), step))),
                Some(Err(error)) => {
                    builder.report([error]);
                    None
                }
                None => None,
            };

        let mut steps = builder.read_steps(root, "read_file: in.csv", list)?;
        let declared = builder.declarations.borrow();
        let replicas = ReplicaFacts::of(&steps, declared.writes_files || !declared.buffers.is_empty());
        drop(declared);
        if replica > 1 {
            idle_exclusive_sources(&mut steps);
        }
        let side_outputs = builder.side_outputs.take();
        let side_output_names = side_outputs.iter().map(|unwired| unwired.name.clone()).collect();
        steps.extend(side_outputs);
        steps.extend(builder.mocks.into_iter().flat_map(port_recorders));

        builder.report(check_exactly_once(&steps).err());
        let writes_exactly_once = steps.iter().any(|step| step.crash_facts.writes_exactly_once());

        let mut declared = builder.declarations.take();
        if let Some(letters) = &replay {
            declared.input_files.push(resolved(&letters.path));
            declared.add_resource(letters.temporary_files.clone());
        }
        // A replay ends, even if its flow has no end.
        let is_unbounded = declared.is_unbounded() && !context.is_replay;
        let may_be_rewound = declared.is_unbounded() && context.is_replay && declared.replayable_sources > 0;
        let remembers =
            context.state.declarations().iter().any(|declaration| declaration.kind.is_of_messages());
        if is_unbounded {
            builder.report(declared.errors_if_unbounded);
        } else if builder.errors.borrow().is_empty() {
            // A source with a mistake has not said whether it ends.
            builder.report(declared.errors_if_finite);
        }
        let sources = steps.iter().filter(|step| step.is_source()).count();
        // A replica may come to a file that another has written, so it only adds to it.
        let shares_files = declared.writes_files && replicas.has_shared_source && file.job.replicas > Some(1);
        let rewinds = declared.replayable_sources == sources && !declared.commits_at_end && !shares_files;
        if !rewinds {
            // No file is cut back to a checkpoint.
            let files =
                steps.iter_mut().filter(|step| step.saves_only_output).map(|unwired| &mut unwired.step);
            for step in files.chain(dead_letter.as_mut().map(|steps| &mut steps.1)) {
                step.consistency = Consistency::None;
            }
        }
        let replay = replay.map(Box::new);
        let Wired { graph, positions, view } =
            wiring::wire(steps, Ends::Flow { dead_letter, replay }, &mut builder.errors.borrow_mut())?;

        context.secrets.add_variables(&context.reads.variables());
        context.info.set_facts(FlowFacts {
            is_unbounded,
            writes_files: declared.writes_files,
            has_waits: graph.waits(),
            may_be_rewound,
            has_lasting_position: declared.lasting_positions > 0,
            is_provisional: !is_unbounded && (declared.writes_files || remembers),
            reads: context.reads.get(),
        });
        let plan = RunPlan {
            is_unbounded,
            has_saved_position: declared.replayable_sources > declared.acknowledged_positions,
            has_only_lasting_positions: declared.lasting_positions > 0
                && declared.lasting_positions == declared.replayable_sources,
            writes_exactly_once,
            has_waits: graph.waits(),
            letter_counts,
            rewinds,
            writes_files: declared.writes_files,
            appends: declared.appends,
            input_versions: declared.input_versions,
            has_unversioned_input: declared.has_unversioned_input,
            fingerprint: fingerprint(root, list.compiler.params().0)?,
            included_files: declared.included_files,
            may_start_afresh: false,
        };
        let summary = FlowSummary {
            first_inner: positions.len() + dead_letter_file.as_ref().map_or(0, |_| DEAD_LETTER_STEPS),
            steps: positions,
            side_outputs: side_output_names,
            dead_letter: dead_letter_file,
            own_letters,
            replicas,
            is_unbounded,
            reads_standard_input: declared.standard_input.is_some() && !context.is_replay,
            writes_standard_output: declared.writes_standard_output,
            replaced_files: declared.replaced_files,
            files: declared.output_files.into_keys().chain(declared.input_files).collect(),
        };
        Ok(Self {
            name: context.name.clone(),
            threading: threading.into(),
            job: file.job,
            pools: builder.pools.take(),
            graph,
            view,
            summary,
            progress: declared.progress,
            resources: declared.resources,
            checkpoints: OnceLock::new(),
            buffers: declared.buffers,
            context: context.clone(),
            plan,
        })
    }
}

fn dead_letter_sink(
    path: &Path,
    builder: &FlowBuilder<'_>,
    list: &StepList,
    root: &Node,
    letter_counts: &LetterCounts,
) -> Result<Step, ConfigError> {
    let error = |message: &dyn fmt::Display| root.get(DEAD_LETTER).unwrap_or(root).error(message);
    if path.as_os_str().is_empty() {
        return Err(error(&"`dead_letter` is empty; name a file"));
    }
    if let Some(mocks) = builder.mocks {
        return Ok(Step::new(DEAD_LETTER, mocks.dead_letter_recorder()));
    }
    let build = builder
        .flow
        .registry
        .dead_letter_sink
        .ok_or_else(|| error(&"this build cannot write files; add `--features file`"))?;
    let loader = StepLoader {
        builder,
        list,
        inputs: &Default::default(),
        name: DEAD_LETTER,
        step_name: DEAD_LETTER,
        is_named: false,
        settings: root,
        may_survive_failure: false,
        inner: Default::default(),
    };
    let context = BuildContext {
        flow: builder.flow,
        verb: DEAD_LETTER,
        step: DEAD_LETTER,
        settings: root,
        compiler: &list.compiler,
        policy: &Policy::default(),
        nesting: &Nesting::default(),
        loader: &loader,
    };
    let declared_before = builder.flow.state.declared();
    let built = build(path, &context)?;
    let handles = builder.flow.state.handles_since(declared_before);
    // Dead letters are written at once, so they are no output that waits for the end of the run.
    let Capabilities { output_file, writes_standard_output, .. } = built.capabilities;
    let capabilities = Capabilities { output_file, writes_standard_output, ..Capabilities::default() };
    builder
        .declarations
        .borrow_mut()
        .add(DEAD_LETTER, false, capabilities)
        .map_err(|conflict| error(&conflict))?;
    let mut step = Step::new(DEAD_LETTER, built.work);
    // The file knows the letters that it has already.
    step.consistency = Consistency::Idempotent;
    let letter_counts = letter_counts.clone();
    step.on_barrier = Some(Box::new(move |Passage { barrier, sent }| {
        handles.iter().for_each(|handle| handle.seal(barrier));
        letter_counts.lock().insert(barrier, sent);
    }));
    Ok(step)
}

/// A step for each port that a test expects something of.
fn port_recorders(mocks: &dyn Mocks) -> impl Iterator<Item = UnwiredStep> {
    mocks.port_recorders().into_iter().map(|(port, work)| {
        let node = Node::text(&port);
        let input = Some(Vec::from_iter(node.scalar()));
        UnwiredStep { input, ..UnwiredStep::new(&format!("expect {port}"), "expect", work, &node) }
    })
}

impl Default for Submission {
    fn default() -> Self {
        Self {
            params: Vec::new(),
            defaults: Vec::new(),
            placeholders: Placeholders::new(),
            replica: 1,
            log: Logger::none(),
            id: DEFAULT_ID.into(),
            files: Files::default(),
            replay: None,
            may_start_afresh: false,
            reads: ReadsLog::default(),
        }
    }
}

impl From<InvalidFile> for ConfigErrors {
    fn from(only: InvalidFile) -> Self {
        Self(vec![only])
    }
}

impl fmt::Display for ConfigErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.first().map_or(Ok(()), |first| first.fmt(formatter))
    }
}

impl std::error::Error for ConfigErrors {}

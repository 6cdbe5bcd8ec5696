//! Reads and checks a submission. Nothing runs, and nothing is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use flyball_component::settings::ReadsLog;
use flyball_component::{Logger, Secrets};
use flyball_engine::{Preference, Preferences, Threading};
use flyball_flow::{ConfigErrors, DeadLetters, Environment, Flow, JobSettings, ThreadCount, cpus};
use flyball_json::{Object, Value};
use flyball_workflow::is_workflow;
use flyball_workflow_host::WorkflowFile;
use flyball_yaml::{Document, Files};

use super::error::{InvalidSubmission, MAX_ID_BYTES};
use crate::submission::Submission;
use crate::view::{JobView, Kind};

/// An id that the server makes up starts with at most this much of the file's name.
const MAX_STEM_CHARACTERS: usize = 40;

/// All that it takes to start a job again.
#[derive(Clone, Default)]
pub(super) struct JobRequest {
    pub submission: Submission,
    pub replay: Option<Replay>,
    /// For a job that `apply` has made: the parameters of its environment, each as JSON.
    pub applied: Option<BTreeMap<String, String>>,
}

/// What a job reads in place of its flow's sources.
#[derive(Clone)]
pub(super) struct Replay {
    /// The job whose dead letters these are.
    pub job: String,
    pub dead_letter_file: String,
}

/// What a request is loaded for.
pub(super) struct LoadContext<'a> {
    pub id: &'a str,
    pub environment: &'a Environment,
    /// Which replica it is, or 1.
    pub replica: usize,
    /// That of the settings file.
    pub threading: Preference,
    /// Whether a checkpoint that no longer fits is given up, if no message is lost by that.
    pub may_start_afresh: bool,
    /// The job's own.
    pub log: Logger,
}

/// A job that has been read and checked.
pub(super) struct PreparedJob {
    pub view: JobView,
    pub work: Work,
    pub settings: JobSettings,
    pub environment_reads: BTreeSet<String>,
}

pub(super) enum Work {
    Flow {
        flow: Box<Flow>,
        threading: Threading,
        /// What the submission and the flow say of threading.
        preference: Preference,
    },
    Workflow {
        file: Arc<WorkflowFile>,
        input: Value,
    },
}

/// The id that was asked for, or one made of the file's name.
pub(super) fn choose_id(submission: &Submission) -> Result<String, InvalidSubmission> {
    let is_allowed = |character: char| !character.is_control() && character != '/';
    let Some(id) = &submission.id else {
        let stem = Path::new(&submission.file).file_stem().unwrap_or_default().to_string_lossy();
        let stem: String =
            stem.chars().filter(|&character| is_allowed(character)).take(MAX_STEM_CHARACTERS).collect();
        return Ok(format!("{stem}-{:08x}", fastrand::u32(..)));
    };
    let is_blank = id.trim_matches(['.', ' ']).is_empty();
    if is_blank || id.len() > MAX_ID_BYTES || !id.chars().all(is_allowed) {
        return Err(InvalidSubmission::Id);
    }
    Ok(id.clone())
}

impl JobRequest {
    pub fn prepare(&self, context: LoadContext<'_>) -> Result<PreparedJob, InvalidSubmission> {
        if let Some(threads) = self.submission.threading.threads {
            threads.to_string().parse::<ThreadCount>().map_err(InvalidSubmission::Threads)?;
        }
        let (files, document) = self.open()?;
        if is_workflow(&document) {
            self.prepare_workflow(&files, &document, &context)
        } else {
            self.prepare_flow(files, document, context)
        }
    }

    /// The environment variables that its files read, as far as they can be loaded.
    pub fn find_environment_reads(&self, environment: &Environment) -> BTreeSet<String> {
        let Ok((files, document)) = self.open() else { return BTreeSet::new() };
        if is_workflow(&document) {
            let file = WorkflowFile::load(self.path(), &document, &files, &environment.services.limits);
            return file.map(|file| file.environment_reads()).unwrap_or_default();
        }
        let reads = ReadsLog::default();
        let options = flyball_flow::Submission {
            params: self.params(),
            defaults: self.defaults(),
            files,
            reads: reads.clone(),
            ..Default::default()
        };
        // The reads are logged even if the flow does not load.
        let _ = Flow::load(self.path(), document, environment, options);
        reads.variables()
    }

    /// What must not be shown of a job that reads these environment variables.
    pub fn secrets(&self, environment_reads: &BTreeSet<String>) -> Secrets {
        let literal =
            |(name, json): (String, String)| Some((name, serde_json::from_str::<String>(&json).ok()?));
        let mut params = self.params();
        params.extend(self.defaults().into_iter().filter_map(literal));
        Secrets::of_job(environment_reads, &params)
    }

    /// The input of its workflow.
    pub fn input(&self) -> Result<Value, InvalidSubmission> {
        let Some(json) = &self.submission.input else { return Ok(Object::new().into()) };
        json.get().parse::<Value>().map_err(|error| InvalidSubmission::Input(error.to_string()))
    }

    fn path(&self) -> &Path {
        Path::new(&self.submission.file)
    }

    fn params(&self) -> Vec<(String, String)> {
        self.submission.params.clone().into_iter().collect()
    }

    fn defaults(&self) -> Vec<(String, String)> {
        self.applied.clone().into_iter().flatten().collect()
    }

    fn open(&self) -> Result<(Files, Document), ConfigErrors> {
        let files = Files::given(&self.submission.files);
        let document = files.open(self.path()).map_err(|error| ConfigErrors(vec![error]))?;
        Ok((files, document))
    }

    fn prepare_workflow(
        &self,
        files: &Files,
        document: &Document,
        context: &LoadContext<'_>,
    ) -> Result<PreparedJob, InvalidSubmission> {
        let Submission { params, threading, .. } = &self.submission;
        if !params.is_empty() {
            return Err(InvalidSubmission::ParamsForWorkflow);
        }
        let limits = &context.environment.services.limits;
        let file = WorkflowFile::load(self.path(), document, files, limits).map_err(ConfigErrors)?;
        let input = self.input()?;
        // An instance belongs to no server, so only a schedule has a use for replicas.
        let settings = match file.is_scheduled() {
            true => JobSettings::of_workflow(document.root())
                .map_err(|error| ConfigErrors::from(document.explain(&error)))?,
            false => JobSettings::default(),
        };
        let kind = if file.is_scheduled() { Kind::Schedule } else { Kind::Workflow };
        let preferences =
            Preferences { submission: *threading, config: context.threading, ..Preferences::default() };
        Ok(PreparedJob {
            view: JobView::new(context.id, file.name(), kind, &Threading::decide(preferences, cpus(), true)),
            environment_reads: file.environment_reads(),
            settings,
            work: Work::Workflow { file, input },
        })
    }

    fn prepare_flow(
        &self,
        files: Files,
        document: Document,
        context: LoadContext<'_>,
    ) -> Result<PreparedJob, InvalidSubmission> {
        if self.submission.input.is_some() {
            return Err(InvalidSubmission::InputForFlow);
        }
        let reads = ReadsLog::default();
        let mut options = flyball_flow::Submission {
            params: self.params(),
            defaults: self.defaults(),
            replica: context.replica,
            log: context.log.clone(),
            id: context.id.into(),
            files,
            may_start_afresh: context.may_start_afresh,
            reads: reads.clone(),
            ..Default::default()
        };
        if let Some(replay) = &self.replay {
            // A replay shares the state of its job.
            options.id = replay.job.clone();
            options.replay = Some(DeadLetters::open(replay.dead_letter_file.as_ref(), context.log)?);
        }
        let flow = Flow::load(self.path(), document, context.environment, options)?;

        let threading = flow.decide_threading(self.submission.threading, context.threading);
        let preference = self.submission.threading.or(flow.threading);
        let kind = if self.replay.is_some() { Kind::Replay } else { Kind::Flow };
        let dead_letter = flow.summary.dead_letter().map(|path| path.to_string_lossy().into());
        Ok(PreparedJob {
            view: JobView { dead_letter, ..JobView::new(context.id, &flow.name, kind, &threading) },
            environment_reads: reads.variables(),
            settings: if self.replay.is_some() { JobSettings::default() } else { flow.job },
            work: Work::Flow { flow: flow.into(), threading, preference },
        })
    }
}

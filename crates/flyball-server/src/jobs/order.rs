//! A submission, and what is made of it before anything runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flyball_engine::{Model, Preference, Preferences, Threading};
use flyball_json::{Object, Value};
use flyball_steps::{
    Flow, Letters, Level, Log, Secrets, Services, Submission, ThreadCount, WorkflowFile, cpus,
};
use flyball_yaml::Files;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::view::{JobView, Kind};

const LONGEST_ID: usize = 200;

/// A flow or workflow to run as a job.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Submission, example = json!({"file": "count.yaml", "files": {"count.yaml": "steps: [generate: 3, log: '${ . }']"}}))]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// Its path among `files`.
    pub file: String,
    /// The text of that file and of those that it refers to, by their paths.
    pub files: BTreeMap<String, String>,
    /// The job's id. A job that has it is replaced. Default: a new one.
    pub id: Option<String>,
    /// For a flow, what `--set` would give.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// For a workflow, its input. Default: `{}`.
    #[schema(value_type = Option<serde_json::Value>)]
    pub input: Option<Box<RawValue>>,
    /// What goes before the threading of the flow and of the server.
    #[serde(default)]
    #[schema(value_type = Override)]
    pub threading: Preference,
}

/// Describes [`Preference`].
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Override {
    #[schema(value_type = Option<String>, pattern = "^(manual|dedicated|dynamic|automatic)$")]
    model: Option<Model>,
    #[schema(minimum = 1, maximum = 4096)]
    threads: Option<usize>,
    elastic: Option<bool>,
}

/// An order as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub order: Order,
    /// The job whose dead letters it replays, and their file.
    pub replays: Option<(String, String)>,
}

/// A job that has been read and checked.
pub(super) struct Prepared {
    pub view: JobView,
    pub work: Work,
    pub log: Arc<dyn Log>,
}

pub(super) enum Work {
    Flow { flow: Box<Flow>, threading: Threading, asked: Preference },
    Workflow { file: Arc<WorkflowFile>, input: Value },
}

/// Puts the job's id before the source of each line.
struct JobLog(String, Arc<dyn Log>);

impl Log for JobLog {
    fn write(&self, level: Level, source: &str, text: &str) {
        self.1.write(level, &format!("{}/{source}", self.0), text);
    }
}

impl Order {
    /// The one that was asked for, or one made of the file's name.
    pub(super) fn choose_id(&self) -> Result<String, String> {
        let is_allowed = |letter: char| !letter.is_control() && letter != '/';
        match &self.id {
            Some(id)
                if id.len() <= LONGEST_ID
                    && id.chars().all(is_allowed)
                    && !id.trim_matches(['.', ' ']).is_empty() =>
            {
                Ok(id.clone())
            }
            Some(_) => Err(format!(
                "a job's id is a name of up to {LONGEST_ID} bytes, without `/` or control characters"
            )),
            None => {
                let stem = Path::new(&self.file).file_stem().unwrap_or_default().to_string_lossy();
                Ok(format!(
                    "{}-{:08x}",
                    String::from_iter(stem.chars().filter(|&letter| is_allowed(letter)).take(40)),
                    fastrand::u32(..)
                ))
            }
        }
    }

    pub(super) fn secrets(&self) -> Secrets {
        Secrets::of_job(
            &Vec::from_iter(self.files.values().map(String::as_str)),
            &Vec::from_iter(self.params.clone()),
        )
    }
}

impl Stored {
    /// The errors are those of `flyball run`. `config` is the threading of the settings file.
    pub fn prepare(
        &self,
        id: &str,
        is_new: bool,
        services: &Services,
        config: Preference,
        log: Arc<dyn Log>,
    ) -> Result<Prepared, String> {
        let Self { order: Order { file, files, params, input, threading: submission, .. }, replays } = self;
        submission
            .threads
            .map(|count| count.to_string().parse::<ThreadCount>())
            .transpose()
            .map_err(|reason| format!("`threads` {reason}"))?;
        let (path, files, log) =
            (Path::new(file), Files::given(files), Arc::new(JobLog(id.into(), log)) as Arc<dyn Log>);
        let document = files.open(path).map_err(|invalid| invalid.to_string())?;
        if flyball_workflow::is_workflow(&document) {
            if !params.is_empty() {
                return Err("--set is for flows; a workflow takes `--input`".into());
            }
            let file =
                services.workflows.load(path, &document, &files).map_err(|mistakes| mistakes.to_string())?;
            let input = input
                .as_ref()
                .map_or(Ok(Object::new().into()), |json| json.get().parse())
                .map_err(|error| format!("the input: {error}"))?;
            let kind = if file.is_scheduled() { Kind::Schedule } else { Kind::Workflow };
            let preferences = Preferences { submission: *submission, config, ..Preferences::default() };
            let view = JobView::new(id, file.name(), kind, &Threading::decide(preferences, cpus(), true));
            return Ok(Prepared { view, work: Work::Workflow { file, input }, log });
        }
        if input.is_some() {
            return Err("--input is for workflows; a flow names its files itself, and takes `--set`".into());
        }
        let asked = Submission {
            params: params.clone().into_iter().collect(),
            log: log.clone(),
            id: replays.as_ref().map_or(id, |(job, _)| job).into(),
            files,
            replay: replays
                .as_ref()
                .map(|(_, letters)| Letters::open(letters.as_ref(), log.clone()))
                .transpose()?,
            may_start_afresh: is_new,
            ..Submission::default()
        };
        let flow = Flow::load(path, document, services, asked).map_err(|mistakes| mistakes.to_string())?;
        let (threading, kind) = (
            flow.decide_threading(*submission, config),
            if replays.is_some() { Kind::Replay } else { Kind::Flow },
        );
        let dead_letter = flow.outline.dead_letter().map(|path| path.to_string_lossy().into());
        let view = JobView { dead_letter, ..JobView::new(id, &flow.name, kind, &threading) };
        Ok(Prepared {
            view,
            work: Work::Flow { asked: submission.or(flow.threading), flow: flow.into(), threading },
            log,
        })
    }
}

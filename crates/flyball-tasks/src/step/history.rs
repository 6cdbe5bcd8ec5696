//! What a step knows of earlier runs: which tasks of a message have succeeded, and how long tasks take.
//!
//! Without `--state` that lasts as long as the process, so that a `retry` still runs only what is left.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use flyball_component::state::RunState;
use flyball_component::{BuildContext, FlowInfo};
use flyball_engine::MessageError;
use futures_util::future::{BoxFuture, ready};
use parking_lot::Mutex;

use super::estimates::learn;
use super::tasks::Tasks;
use crate::saved::{Durations, RunHeader, SavedGraph, Status, TaskRecord};

/// How many messages keep their progress in memory.
const MAX_REMEMBERED: usize = 100;

type Records = HashMap<Box<str>, TaskRecord>;

pub(super) struct History {
    saved: Option<SavedGraph>,
    memory: Mutex<Memory>,
    /// Whether a message that fails may come again within this process.
    may_be_retried: bool,
    /// Whether it is inside another step, which may have reason to run a whole graph again.
    is_inner: bool,
    state: Arc<RunState>,
    flow: Arc<FlowInfo>,
}

#[derive(Default)]
struct Memory {
    /// The messages that have tasks left, oldest first.
    progress: VecDeque<(String, Records)>,
    durations: Durations,
}

/// Where a run begins.
pub(super) struct Beginning {
    pub header: RunHeader,
    /// For each task, its record if it is not to run again.
    pub records: Vec<Option<TaskRecord>>,
    pub durations: Durations,
}

impl History {
    pub fn new(context: &BuildContext<'_>) -> Self {
        let flow = context.flow;
        let step = context.nesting.given_names.as_ref().unwrap_or(&context.nesting.path);
        Self {
            saved: flow
                .services
                .store
                .as_ref()
                .map(|store| SavedGraph::new(store, &flow.name, step, &flow.id)),
            memory: Mutex::default(),
            may_be_retried: context.nesting.may_survive_failure,
            is_inner: context.nesting.is_inner,
            state: flow.state.clone(),
            flow: flow.info.clone(),
        }
    }

    /// `limit` gives the limit to start with, from that of the last run.
    pub async fn begin(
        &self,
        tasks: &Tasks,
        message: String,
        started: i64,
        limit: impl FnOnce(Option<usize>) -> usize,
    ) -> Result<Beginning, MessageError> {
        let mut header = RunHeader {
            id: self.saved.as_ref().map(|saved| saved.id.clone()).unwrap_or_default(),
            message,
            started,
            ended: None,
            is_complete: false,
            // In a flow with no end the same message may really come twice, as a file that is dropped again does.
            lineage: self.state.lineage().filter(|_| !self.flow.is_unbounded() && !self.is_inner),
            max_parallel: 0,
        };
        let Some(saved) = &self.saved else {
            header.max_parallel = limit(None);
            return Ok(self.begin_in_memory(tasks, header));
        };
        let mut others = saved.headers().await.map_err(state_error)?;
        header.max_parallel = limit(others.last().map(|last| last.max_parallel));
        let own = others.extract_if(.., |other| other.message == header.message).last();
        // A graph that is complete comes again if the flow has stopped before its next checkpoint.
        let own =
            own.filter(|own| !own.is_complete || (own.lineage.is_some() && own.lineage == header.lineage));
        let mut earlier = match &own {
            Some(own) => saved.read(own).await.map_err(state_error)?.records,
            None => Records::new(),
        };
        let records = take_valid(tasks, &mut earlier);
        let outdated = own.map(|_| earlier.into_keys().map(String::from).collect());
        saved.trim(others).await.map_err(state_error)?;
        saved.begin(&header, tasks.plan(), outdated).await.map_err(state_error)?;
        Ok(Beginning { header, records, durations: saved.durations().await.map_err(state_error)? })
    }

    fn begin_in_memory(&self, tasks: &Tasks, header: RunHeader) -> Beginning {
        let mut memory = self.memory.lock();
        let position = memory.progress.iter().position(|(message, _)| *message == header.message);
        let mut earlier =
            position.and_then(|position| memory.progress.remove(position)).unwrap_or_default().1;
        let records = take_valid(tasks, &mut earlier);
        if self.may_be_retried {
            let kept = records.iter().flatten().map(|record| (record.id.clone(), record.clone()));
            memory.progress.push_back((header.message.clone(), kept.collect()));
        }
        if memory.progress.len() > MAX_REMEMBERED {
            memory.progress.pop_front();
        }
        Beginning { header, records, durations: memory.durations.clone() }
    }

    /// Ready once the record would outlast a crash.
    pub fn put(
        &self,
        header: &RunHeader,
        record: &TaskRecord,
    ) -> BoxFuture<'static, Result<(), MessageError>> {
        if let Some(saved) = &self.saved {
            let put = saved.put(header, record);
            return Box::pin(async move { put.await.map_err(state_error) });
        }
        let mut memory = self.memory.lock();
        if let Some((_, records)) =
            memory.progress.iter_mut().rfind(|(message, _)| *message == header.message)
        {
            records.insert(record.id.clone(), record.clone());
        }
        Box::pin(ready(Ok(())))
    }

    pub async fn end(
        &self,
        header: &RunHeader,
        earlier: Durations,
        records: &[Option<TaskRecord>],
    ) -> Result<(), MessageError> {
        let durations = learn(earlier, records);
        if let Some(saved) = &self.saved {
            return saved.end(header, &durations).await.map_err(state_error);
        }
        let mut memory = self.memory.lock();
        memory.durations = durations;
        memory.progress.retain(|(message, _)| !header.is_complete || *message != header.message);
        Ok(())
    }
}

/// Takes the records of the tasks that have succeeded, unless they or any that they depend on have changed since.
fn take_valid(tasks: &Tasks, earlier: &mut Records) -> Vec<Option<TaskRecord>> {
    let id = |task: usize| tasks.details[task].id.to_text();
    let has_changed = |task| earlier.get(&*id(task)).is_some_and(|record| record.hash != tasks.hash(task));
    let mut is_outdated = Vec::from_iter((0..tasks.graph.len()).map(has_changed));
    tasks.graph.mark_dependents(&mut is_outdated);
    let take = |task: usize| {
        let is_valid = !is_outdated[task] && earlier.get(&*id(task))?.status == Status::Succeeded;
        is_valid.then(|| earlier.remove(&*id(task)))?
    };
    (0..tasks.graph.len()).map(take).collect()
}

fn state_error(error: flyball_store::Error) -> MessageError {
    MessageError::new("state", 500, error)
}

//! What a step has saved of its runs, for one id of its flow.
//!
//! Each message has a header, its graph, and a row for each task that has ended. The durations are those of all ids.

mod stored;

use std::collections::{BTreeSet, HashMap};

use flyball_component::sink::block_on;
use flyball_json::Value;
use flyball_store::{Error, ErrorKind, Namespace, NamespaceValue, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::graph::Graph;
pub(crate) use stored::{Durations, Plan, Row, RunHeader, Status, TaskRecord};

/// How many messages keep their progress.
const MAX_RUNS: usize = 100;
/// No task has this id.
const PLAN_KEY: &str = "";

/// What one `task_graph` step has saved for one id of its flow.
#[derive(Clone)]
pub struct SavedGraph {
    store: Store,
    /// The flow's name.
    pub flow: String,
    /// The step's name.
    pub step: String,
    /// The id of the flow's runs.
    pub id: String,
}

/// All that is saved of one run.
#[derive(Default)]
pub(crate) struct SavedRun {
    pub plan: Plan,
    /// By id.
    pub records: HashMap<Box<str>, TaskRecord>,
}

impl SavedGraph {
    /// It need not have saved anything yet.
    pub fn new(store: &Store, flow: &str, step: &str, id: &str) -> Self {
        Self { store: store.clone(), flow: flow.into(), step: step.into(), id: id.into() }
    }

    /// Those that have had a run, of one `flow` and `id` or of all. Blocks.
    pub fn list(store: &Store, flow: Option<&str>, id: Option<&str>) -> Result<Vec<Self>, Error> {
        let mut found = Vec::new();
        for summary in store.namespaces(flow)?.iter().filter(|summary| summary.kind == "graph") {
            let headers: Vec<RunHeader> = parse_all(&block_on(store.namespace(summary).values())?)?;
            let ids = BTreeSet::from_iter(headers.into_iter().map(|header| header.id));
            let ids = ids.iter().filter(|known| id.is_none_or(|id| id == *known));
            found.extend(ids.map(|id| Self::new(store, &summary.flow, &summary.step, id)));
        }
        Ok(found)
    }

    /// How many tasks of its last run have succeeded. Blocks.
    pub fn count_succeeded(&self) -> Result<usize, Error> {
        let Some(last) = block_on(self.headers())?.pop() else { return Ok(0) };
        Ok(block_on(self.read(&last))?
            .records
            .values()
            .filter(|record| record.status == Status::Succeeded)
            .count())
    }

    /// Has all tasks run again. Blocks.
    pub fn clear(&self) -> Result<(), Error> {
        block_on(self.headers())?.iter().try_for_each(|header| block_on(self.remove(header)))
    }

    /// Has the task `id` and all that depend on it run again, for the last message and for those that have tasks left.
    /// Says whether any has such a task. Blocks.
    pub fn forget(&self, id: &Value) -> Result<bool, Error> {
        let mut is_known = false;
        let headers = block_on(self.headers())?;
        for (_, header) in
            headers.iter().rev().enumerate().filter(|(age, header)| *age == 0 || !header.is_complete)
        {
            let SavedRun { plan, .. } = block_on(self.read(header))?;
            let ids = Vec::from_iter(plan.id_values().map(|id| id.to_text().into_owned()));
            let mut is_forgotten = Vec::from_iter(ids.iter().map(|known| *known == id.to_text()));
            if !is_forgotten.contains(&true) {
                continue;
            }
            is_known = true;
            plan.into_graph()?.mark_dependents(&mut is_forgotten);
            let keys =
                ids.into_iter().zip(is_forgotten).filter(|(_, is_forgotten)| *is_forgotten).map(|(id, _)| id);
            let reopened = self.header_value(&RunHeader { is_complete: false, ..header.clone() });
            block_on(self.rows(header).replace(Some(keys.collect()), vec![reopened]))?;
        }
        Ok(is_known)
    }

    /// Oldest first.
    pub(crate) async fn headers(&self) -> Result<Vec<RunHeader>, Error> {
        let mut headers: Vec<RunHeader> = parse_all(&self.runs().values().await?)?;
        headers.retain(|header| header.id == self.id);
        headers.sort_by_key(|header| header.started);
        Ok(headers)
    }

    pub(crate) async fn read(&self, header: &RunHeader) -> Result<SavedRun, Error> {
        let mut run = SavedRun::default();
        for json in self.rows(header).values().await? {
            match parse(&json)? {
                Row::Plan(plan) => run.plan = plan,
                Row::Task(record) => _ = run.records.insert(record.id.clone(), record),
            }
        }
        Ok(run)
    }

    /// Saves a run that begins. Of its message's earlier records it drops those that are `outdated`, or all without that.
    pub(crate) async fn begin(
        &self,
        header: &RunHeader,
        plan: Plan,
        outdated: Option<Vec<String>>,
    ) -> Result<(), Error> {
        let rows = self.rows(header);
        let values = vec![self.header_value(header), rows.json_value(PLAN_KEY, to_json(&Row::Plan(plan)))];
        rows.replace(outdated, values).await
    }

    /// Makes room for one more. Runs that are complete go first, since they have nothing to go on with.
    pub(crate) async fn trim(&self, mut others: Vec<RunHeader>) -> Result<(), Error> {
        let excess = (others.len() + 1).saturating_sub(MAX_RUNS);
        others.sort_by_key(|header| (!header.is_complete, header.started));
        for header in &others[..excess] {
            self.remove(header).await?;
        }
        Ok(())
    }

    /// Saves it whether or not the future is polled.
    pub(crate) fn put(
        &self,
        header: &RunHeader,
        record: &TaskRecord,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let rows = self.rows(header);
        rows.replace(Some(Vec::new()), vec![rows.json_value(&record.id, to_json(&Row::Task(record.clone())))])
    }

    pub(crate) async fn end(&self, header: &RunHeader, durations: &Durations) -> Result<(), Error> {
        let values = vec![self.header_value(header), self.learned().json_value("", to_json(durations))];
        self.runs().replace(Some(Vec::new()), values).await
    }

    pub(crate) async fn durations(&self) -> Result<Durations, Error> {
        Ok(parse_all(&self.learned().values().await?)?.pop().unwrap_or_default())
    }

    /// The header goes last, so that a crash leaves no rows that nothing leads to.
    async fn remove(&self, header: &RunHeader) -> Result<(), Error> {
        let rows = self.rows(header).replace(None, Vec::new());
        let header = self.runs().replace(Some(vec![header_key(header)]), Vec::new());
        rows.await.and(header.await)
    }

    fn header_value(&self, header: &RunHeader) -> NamespaceValue {
        self.runs().json_value(&header_key(header), to_json(header))
    }

    fn runs(&self) -> Namespace {
        self.store.graph_runs(&self.flow, &self.step)
    }

    fn rows(&self, header: &RunHeader) -> Namespace {
        let name = to_json(&(&self.step, &header.id, &header.message));
        self.store.tasks(&self.flow, &format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_bytes())))
    }

    fn learned(&self) -> Namespace {
        self.store.tasks(&self.flow, &format!("durations of {}", self.step))
    }
}

impl Plan {
    pub fn id_values(&self) -> impl Iterator<Item = Value> {
        self.ids.iter().map(|id| id.get().parse().unwrap_or_default())
    }

    pub fn into_graph(self) -> Result<Graph, Error> {
        let Self { ids, groups, needs } = self;
        let is_whole = ids.len() == needs.len()
            && groups.iter().flatten().all(|&task| task < ids.len())
            && needs.iter().flatten().all(|&group| group < groups.len());
        is_whole
            .then(|| Graph::new(groups, needs).ok())
            .flatten()
            .ok_or_else(|| damaged("its graph is not valid"))
    }
}

fn header_key(header: &RunHeader) -> String {
    to_json(&(&header.id, &header.message))
}

fn to_json(stored: &impl Serialize) -> String {
    serde_json::to_string(stored).expect("a stored type can be written as JSON")
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(damaged)
}

fn parse_all<T: DeserializeOwned>(rows: &[String]) -> Result<Vec<T>, Error> {
    rows.iter().map(|json| parse(json)).collect()
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Damaged,
        format_args!("a saved run of tasks is damaged: {cause}; give the run another `--id`"),
    )
}

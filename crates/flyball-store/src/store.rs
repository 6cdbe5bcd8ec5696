//! The open state, which gives out the handles for its parts.
//!
//! The names of leases are shared with running processes of other versions, so they never change.

use std::path::Path;

use crate::cluster::{Cluster, Fence};
use crate::database::{Database, Location};
use crate::lease::Subject;
use crate::lease_files::LeaseFiles;
use crate::namespace::{GRAPH, ONCE, POSITION, TASK};
use crate::outage::OutagePolicy;
use crate::private;
use crate::schema;
use crate::writer::StoreWriter;
use crate::{
    AuditLog, Checkpoint, Error, ErrorKind, JobStore, Lease, Namespace, NamespaceSummary, ReplicaStore,
    Servers, TokenStore, WorkflowStore,
};

pub(crate) const FILE: &str = "state.db";
const MAX_SERVERS: i64 = 1000;

/// Open state. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    location: Location,
    /// Tells this process from all others. In a cluster it is only its first id.
    node: i64,
    writer: StoreWriter,
    cluster: Option<Cluster>,
}

impl Store {
    /// Opens the state in a folder, which is made if it is missing, or at a `postgres://` address.
    pub fn open(location: &Path) -> Result<Self, Error> {
        Self::open_at_least(location, schema::LATEST)
    }

    /// Like [`Self::open`], for a caller that writes nothing. State that can be read as it is stays in its format, so
    /// the release that has written it can go on with it.
    pub fn open_to_read(location: &Path) -> Result<Self, Error> {
        Self::open_at_least(location, schema::READABLE)
    }

    fn open_at_least(location: &Path, format: i64) -> Result<Self, Error> {
        let location = if is_address(location) { parse_address(location)? } else { create_folder(location)? };
        let database = Database::open_at_least(&location, format)?;
        let node = fastrand::i64(1..);
        let cluster = if database.is_shared() { Some(Cluster::join(&location, node)?) } else { None };
        let writer = StoreWriter::start(database, node, cluster.clone())?;
        Ok(Self { location, node, writer, cluster })
    }

    /// From now on, a call that needs the database server waits for it as `policy` says, and does not fail at once.
    pub fn wait_out_outages(&self, policy: OutagePolicy) {
        if let Some(cluster) = &self.cluster {
            cluster.outages.set_policy(Some(policy));
        }
    }

    /// Whether there can be state at `location`.
    pub fn exists(location: &Path) -> bool {
        is_address(location) || location.join(FILE).exists()
    }

    /// The folder that it is in, unless it is on a server.
    pub fn folder(&self) -> Option<&Path> {
        if let Location::File(file) = &self.location { file.parent() } else { None }
    }

    /// The saved results of a step with `once`.
    pub fn once(&self, flow: &str, step: &str) -> Namespace {
        Namespace::new(self.writer.clone(), ONCE, flow, step)
    }

    /// How far a source has come, for each run id.
    pub fn positions(&self, flow: &str, step: &str) -> Namespace {
        Namespace::new(self.writer.clone(), POSITION, flow, step)
    }

    /// The runs of a task graph.
    pub fn graph_runs(&self, flow: &str, step: &str) -> Namespace {
        Namespace::new(self.writer.clone(), GRAPH, flow, step)
    }

    /// What is kept about tasks under a `name` of the caller's. It is not [listed](Self::namespaces).
    pub fn tasks(&self, flow: &str, name: &str) -> Namespace {
        Namespace::new(self.writer.clone(), TASK, flow, name)
    }

    /// The namespaces that have keys, of one flow or of all, in order of flow, step and kind. Blocks.
    pub fn namespaces(&self, flow: Option<&str>) -> Result<Vec<NamespaceSummary>, Error> {
        NamespaceSummary::list(&self.writer, flow)
    }

    /// One of those that [`Self::namespaces`] lists.
    pub fn namespace(&self, summary: &NamespaceSummary) -> Namespace {
        Namespace::new(self.writer.clone(), summary.kind, &summary.flow, &summary.step)
    }

    /// The checkpoint of one run of a flow.
    pub fn checkpoint(&self, flow: &str, id: &str) -> Checkpoint {
        Checkpoint::new(self.writer.clone(), flow, id)
    }

    /// The flow and id of each run that has a checkpoint, in order. Blocks.
    pub fn runs(&self) -> Result<Vec<(String, String)>, Error> {
        Checkpoint::runs(&self.writer, &self.location)
    }

    /// A connection for the thread that runs workflows.
    pub fn workflow_store(&self) -> Result<WorkflowStore, Error> {
        WorkflowStore::open(&self.location, self.node, self.cluster.clone())
    }

    /// The other processes, if the state is shared.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    /// The right to run the instance `id` of a workflow, or all its instances. None if another process has it.
    /// The nodes of a cluster can all have the second.
    pub fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Lease>, Error> {
        let description = format!("the instance `{}` of {workflow}", id.unwrap_or_default());
        self.acquire(Subject { group: workflow, item: id, description })
    }

    /// The sole right to one run's checkpoint.
    pub fn lease_run(&self, flow: &str, id: &str) -> Result<Option<Lease>, Error> {
        let description = format!("the run `{id}` of `{flow}`");
        self.acquire(Subject { group: &format!("the flow {flow}"), item: Some(id), description })
    }

    /// The sole right to apply a folder. None if another server has it.
    pub fn lease_apply(&self) -> Result<Option<Lease>, Error> {
        let Some(cluster) = &self.cluster else { return Ok(Some(Lease::default())) };
        let subject = Subject { group: "the applied jobs", item: Some(""), description: "`apply`".into() };
        // Revocable, or a frozen server would keep it.
        Lease::acquire(&self.location, Some(cluster), Some(cluster.new_fence()), subject)
    }

    fn acquire(&self, subject: Subject<'_>) -> Result<Option<Lease>, Error> {
        Lease::acquire(&self.location, self.cluster.as_ref(), self.writer.fence.clone(), subject)
    }

    /// Removes the files of leases that nobody has.
    pub fn remove_unused_leases(&self) -> Result<(), Error> {
        let Location::File(file) = &self.location else { return Ok(()) };
        LeaseFiles::remove_unused(file).map_err(|error| Error::at(&self.location, ErrorKind::Io, error))
    }

    /// The right to run the replica `number` of a job, counting from 1, and the state as that replica has to use it: its
    /// leases are revocable, and it commits nothing once one is lost. None if another server has the right.
    pub fn lease_replica(&self, job: &str, number: usize) -> Result<Option<(ReplicaStore, Self)>, Error> {
        let Some(fence) = self.cluster.as_ref().map(Cluster::new_fence) else { return Ok(None) };
        let mut fenced = self.clone();
        fenced.writer.fence = Some(fence);
        let description = format!("the job `{job}`");
        let subject =
            Subject { group: &format!("the job {job}"), item: Some(&number.to_string()), description };
        let Some(lease) = fenced.acquire(subject)? else { return Ok(None) };
        Ok(Some((ReplicaStore::new(fenced.writer.clone(), job, number, self.node, lease), fenced)))
    }

    /// That of a replica's state.
    pub fn fence(&self) -> Option<&Fence> {
        self.writer.fence.as_ref()
    }

    /// The servers on this state, as seen by the one that has `jobs`.
    pub fn servers(&self, jobs: &JobStore) -> Servers {
        Servers::new(self.writer.clone(), self.cluster.clone(), jobs.seat(), self.node)
    }

    /// The named tokens of all servers.
    pub fn tokens(&self) -> TokenStore {
        TokenStore::new(self.writer.clone())
    }

    /// Who has asked what of any server.
    pub fn audit_log(&self) -> AuditLog {
        AuditLog::new(self.writer.clone())
    }

    /// The jobs of the first server slot that is free. A folder has one slot, so this is None if another server uses it.
    pub fn job_store(&self) -> Result<Option<JobStore>, Error> {
        let slots = if self.cluster.is_some() { MAX_SERVERS } else { 1 };
        for slot in 0..slots {
            let description = "the jobs of this server".into();
            let subject = Subject { group: "the servers", item: Some(&slot.to_string()), description };
            if let Some(lease) = self.acquire(subject)? {
                return Ok(Some(JobStore::new(self.writer.clone(), slot, lease)));
            }
        }
        Ok(None)
    }

    /// From now on, an outage is waited for only a few seconds.
    pub fn prepare_to_close(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.outages.prepare_to_close();
        }
    }

    /// Blocks until all that has been put is on the disk, and leaves the cluster.
    pub fn close(&self) {
        self.prepare_to_close();
        // Whoever queued a write that fails is told so.
        let _ = self.writer.run_blocking(|_| Ok(()));
        if let Some(cluster) = &self.cluster {
            cluster.leave();
        }
    }
}

pub(crate) fn is_address(location: &Path) -> bool {
    location.to_string_lossy().contains("://")
}

#[cfg(feature = "postgres")]
fn parse_address(address: &Path) -> Result<Location, Error> {
    match address.to_string_lossy().parse() {
        Ok(address) => Ok(Location::Postgres(address)),
        Err(reason) => Err(Error::new(ErrorKind::Other, format_args!("--state: {reason}"))),
    }
}

/// The address may hold a password, so the error does not show it.
#[cfg(not(feature = "postgres"))]
fn parse_address(_address: &Path) -> Result<Location, Error> {
    let message = "--state: state at an address needs the cargo feature `postgres`, which this build leaves out; \
                   give a folder, or build with `--features postgres`";
    Err(Error::new(ErrorKind::Other, message))
}

fn create_folder(folder: &Path) -> Result<Location, Error> {
    private::create_folder(folder).map_err(|error| Error::at(folder.display(), ErrorKind::Io, error))?;
    Ok(Location::File(folder.join(FILE)))
}

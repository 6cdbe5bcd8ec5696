//! What the servers on one state know of each other, and the requests that they pass on.
//!
//! They talk only through the database, so none needs another's address or token. A server is alive while its node is.

use crate::Error;
use crate::cluster::Cluster;
use crate::database::{Database, Row, params};
use crate::writer::StoreWriter;

const LIVE_SEATS: &str = "SELECT seat FROM servers WHERE node IN (SELECT node FROM nodes)";

/// One server's view of them all. Its methods block.
pub struct Servers {
    writer: StoreWriter,
    cluster: Option<Cluster>,
    /// The number of this server's slot.
    pub seat: i64,
    /// Tells this process from all others.
    pub process: i64,
}

/// The server that has had a seat last.
#[derive(Clone)]
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct ServerRow {
    pub seat: i64,
    pub process: i64,
    pub name: String,
    pub is_alive: bool,
}

/// A job of a server, or a replica.
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct JobRow {
    pub seat: i64,
    pub id: String,
    pub holder: i64,
    pub summary: String,
    pub figures: Option<String>,
}

/// Who has a replica.
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct ReplicaRow {
    pub id: String,
    pub number: usize,
    pub revision: i64,
    pub holder: i64,
}

/// All that a server has to act on.
pub struct Poll {
    /// In the order of their seats.
    pub servers: Vec<ServerRow>,
    /// The first replicas of all jobs, then the second ones, and so on.
    pub replicas: Vec<ReplicaRow>,
    /// The key and the body of each request to this server that has no answer yet.
    pub requests: Vec<(i64, String)>,
}

impl Servers {
    pub(crate) fn new(writer: StoreWriter, cluster: Option<Cluster>, seat: i64, process: i64) -> Self {
        Self { writer, cluster, seat, process }
    }

    /// Whether there can be others.
    pub fn is_shared(&self) -> bool {
        self.cluster.is_some()
    }

    /// Says that this server has its seat. It always writes, so it also shows that the state takes writes.
    pub fn announce(&self, name: &str) -> Result<(), Error> {
        let Self { seat, process, .. } = *self;
        let cluster = self.cluster.clone();
        let name = name.to_string();
        self.writer.run_blocking(move |database| {
            let node = cluster.as_ref().map_or(Ok(process), Cluster::node)?;
            let sql = "INSERT INTO servers VALUES (?1, ?2, ?3, ?4, 0)
                       ON CONFLICT (seat) DO UPDATE SET process = ?2, node = ?3, name = ?4, seen = servers.seen + 1";
            database.execute(sql, params![seat, process, node, &*name])?;
            let sql = "DELETE FROM server_requests WHERE process NOT IN (SELECT process FROM servers)";
            database.execute(sql, &[]).map(drop)
        })
    }

    /// What this server has to act on.
    pub fn poll(&self) -> Result<Poll, Error> {
        let process = self.process;
        self.writer.run_blocking(move |database| {
            let sql = "SELECT id, -seat, revision, holder FROM jobs WHERE seat < 0 ORDER BY seat DESC";
            let replicas = database.rows(sql, &[], |row| ReplicaRow {
                id: row.text(),
                number: row.number() as usize,
                revision: row.number(),
                holder: row.number(),
            })?;
            let sql = "SELECT key, body FROM server_requests WHERE process = ?1 AND answer IS NULL";
            let requests = database.rows(sql, params![process], |row| (row.number(), row.text()))?;
            Ok(Poll { servers: servers(database)?, replicas, requests })
        })
    }

    /// All servers, and the rows of the job `id` or of all jobs, with the highest seat first.
    pub fn jobs(&self, id: Option<&str>) -> Result<(Vec<ServerRow>, Vec<JobRow>), Error> {
        let id = id.map(String::from);
        let read = |row: &mut Row<'_>| JobRow {
            seat: row.number(),
            id: row.text(),
            holder: row.number(),
            summary: row.text(),
            figures: row.optional_text(),
        };
        self.writer.run_blocking(move |database| {
            let select = "SELECT seat, id, holder, summary, figures FROM jobs";
            let jobs = match &id {
                Some(id) => database.rows(
                    &format!("{select} WHERE id = ?1 ORDER BY seat DESC"),
                    params![&**id],
                    read,
                )?,
                None => database.rows(&format!("{select} ORDER BY seat DESC"), &[], read)?,
            };
            Ok((servers(database)?, jobs))
        })
    }

    /// The id and the submission of each job, with only the first of its replicas.
    pub fn submissions(&self) -> Result<Vec<(String, String)>, Error> {
        self.writer.run_blocking(|database| {
            let sql = "SELECT id, submission FROM jobs WHERE seat >= -1";
            database.rows(sql, &[], |row| (row.text(), row.text()))
        })
    }

    /// Stores the latest figures of this server's jobs, given the seat and the id of each.
    pub fn put_figures(&self, figures: Vec<(i64, String, String)>) -> Result<(), Error> {
        let process = self.process;
        self.writer.run_blocking(move |database| {
            // A row that another server has locked is skipped, since waiting for several could end in a deadlock.
            let sql = "UPDATE jobs SET figures = ?3 WHERE (seat, id) IN (
                           SELECT seat, id FROM jobs WHERE seat = ?1 AND id = ?2 AND holder IN (0, ?4) FOR UPDATE SKIP LOCKED)";
            for (seat, id, figures) in &figures {
                database.execute(sql, params![*seat, &**id, &**figures, process])?;
            }
            Ok(())
        })
    }

    /// Makes a job this server's, unless the server of `seat` is alive.
    pub fn take_over(&self, seat: i64, id: &str) -> Result<(), Error> {
        let own_seat = self.seat;
        let id = id.to_string();
        self.writer.run_blocking(move |database| {
            let sql = format!(
                "UPDATE jobs SET seat = ?3 WHERE seat = ?1 AND id = ?2 AND seat NOT IN ({LIVE_SEATS})"
            );
            database.execute(&sql, params![seat, &*id, own_seat]).map(drop)
        })
    }

    /// Leaves a request for the server that is `process`, and gives its key.
    pub fn send(&self, process: i64, body: String) -> Result<i64, Error> {
        let key = fastrand::i64(..);
        self.writer.run_blocking(move |database| {
            let sql = "INSERT INTO server_requests VALUES (?1, ?2, ?3, NULL) ON CONFLICT DO NOTHING";
            database.execute(sql, params![key, process, &*body]).map(|_| key)
        })
    }

    /// The answer to a request if it has one, and whether its server is alive.
    pub fn answer_to(&self, key: i64) -> Result<(Option<String>, bool), Error> {
        self.writer.run_blocking(move |database| {
            let sql = format!(
                "SELECT answer, (SELECT seat FROM servers WHERE process = request.process AND seat IN ({LIVE_SEATS}))
                 FROM server_requests AS request WHERE key = ?1"
            );
            let read = |row: &mut Row<'_>| (row.optional_text(), row.optional_number().is_some());
            Ok(database.rows(&sql, params![key], read)?.pop().unwrap_or_default())
        })
    }

    /// Answers a request to this server.
    pub fn answer(&self, key: i64, answer: String) -> Result<(), Error> {
        self.writer.run_blocking(move |database| {
            let sql = "UPDATE server_requests SET answer = ?2, body = '' WHERE key = ?1";
            database.execute(sql, params![key, &*answer]).map(drop)
        })
    }

    /// Removes a request, whether or not it has an answer.
    pub fn withdraw(&self, key: i64) -> Result<(), Error> {
        self.writer.run_blocking(move |database| {
            database.execute("DELETE FROM server_requests WHERE key = ?1", params![key]).map(drop)
        })
    }
}

fn servers(database: &Database) -> Result<Vec<ServerRow>, Error> {
    let sql = "SELECT seat, process, name, nodes.node FROM servers LEFT JOIN nodes ON nodes.node = servers.node ORDER BY seat";
    database.rows(sql, &[], |row| ServerRow {
        seat: row.number(),
        process: row.number(),
        name: row.text(),
        is_alive: row.optional_number().is_some(),
    })
}

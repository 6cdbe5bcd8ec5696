//! The audit log. Rows are added, and removed when they are old, but never changed.

use crate::Error;
use crate::database::params;
use crate::writer::StoreWriter;

/// The audit log of all servers on one state.
#[derive(Clone)]
pub struct AuditLog(StoreWriter);

/// One request.
#[derive(Default)]
pub struct AuditEntry {
    /// Its place in the log, which the store gives it.
    pub number: i64,
    /// In microseconds since 1970.
    pub time: i64,
    /// The name of its token.
    pub actor: String,
    /// The role of that.
    pub role: String,
    /// What it has asked for.
    pub action: String,
    /// What that was about.
    pub subject: String,
    /// The HTTP status of its answer, once it has one.
    pub status: Option<i64>,
}

impl AuditLog {
    pub(crate) fn new(writer: StoreWriter) -> Self {
        Self(writer)
    }

    /// Adds an entry without its status, and gives the key for [`Self::add_outcome`]. Blocks.
    pub fn add(&self, entry: AuditEntry) -> Result<i64, Error> {
        let key = fastrand::i64(..);
        self.0.run_blocking(move |database| {
            let AuditEntry { time, actor, role, action, subject, .. } = &entry;
            let sql =
                "INSERT INTO audit (key, time, actor, role, action, subject) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                       ON CONFLICT DO NOTHING";
            database.execute(sql, params![key, *time, &**actor, &**role, &**action, &**subject]).map(|_| key)
        })
    }

    /// Adds an entry's status, and its subject if that is only known now. It does not wait for the disk.
    pub fn add_outcome(&self, key: i64, status: u16, subject: Option<String>) {
        drop(self.0.run(move |database| {
            let sql = "INSERT INTO audit_outcomes VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            database.execute(sql, params![key, i64::from(status), subject.as_deref()])
        }));
    }

    /// Up to `limit` entries after the one with that number, oldest first. Blocks.
    pub fn after(&self, number: i64, limit: i64) -> Result<Vec<AuditEntry>, Error> {
        self.0.run_blocking(move |database| {
            let sql =
                "SELECT number, time, actor, role, action, coalesce(outcome.subject, audit.subject), status
                       FROM audit LEFT JOIN audit_outcomes AS outcome ON outcome.key = audit.key
                       WHERE number > ?1 ORDER BY number LIMIT ?2";
            database.rows(sql, params![number, limit], |row| AuditEntry {
                number: row.number(),
                time: row.number(),
                actor: row.text(),
                role: row.text(),
                action: row.text(),
                subject: row.text(),
                status: row.optional_number(),
            })
        })
    }

    /// Removes up to `limit` of the entries from before `time`, and says whether it was as many. Blocks.
    pub fn forget(&self, time: i64, limit: i64) -> Result<bool, Error> {
        self.0.run_blocking(move |database| {
            let sql = "SELECT key FROM audit WHERE time < ?1 ORDER BY time, key LIMIT ?2";
            let keys = database.rows(sql, params![time, limit], |row| row.number())?;
            for &key in &keys {
                database.execute("DELETE FROM audit WHERE key = ?1", params![key])?;
                database.execute("DELETE FROM audit_outcomes WHERE key = ?1", params![key])?;
            }
            Ok(keys.len() as i64 == limit)
        })
    }
}

//! Large instances that stay in memory while they wait, so that a loop does not read its whole list for each item.
//!
//! They are only copies of what is stored, so any may be dropped. Those that have waited longest go first.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flyball_store::InstanceRow;
use flyball_workflow::{Instance, Library};

/// For all but the latest, which stays whatever its size.
const MAX_BYTES: usize = 64 << 20;
/// A smaller instance is as quick to read as its row.
const MIN_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(super) struct RestingInstances {
    /// By the numbers of the instances.
    entries: HashMap<i64, Entry>,
    /// The number of each instance, by its position in the order of arrival.
    order: BTreeMap<u64, i64>,
    arrivals: u64,
    bytes: usize,
}

struct Entry {
    instance: Instance,
    library: Arc<Library>,
    /// If the stored count differs, the instance has been changed since.
    turns: i64,
    bytes: usize,
    position: u64,
}

impl RestingInstances {
    /// `record` must be as it has just been stored.
    pub fn keep(
        &mut self,
        record: &InstanceRow,
        instance: Instance,
        library: Arc<Library>,
        part_bytes: usize,
    ) {
        self.remove(record.number);
        let bytes = part_bytes + record.state.as_ref().map_or(0, String::len);
        if bytes < MIN_BYTES {
            return;
        }
        while self.bytes + bytes > MAX_BYTES
            && let Some(&oldest) = self.order.values().next()
        {
            self.remove(oldest);
        }
        self.arrivals += 1;
        self.bytes += bytes;
        self.order.insert(self.arrivals, record.number);
        let entry = Entry { instance, library, turns: record.turns, bytes, position: self.arrivals };
        self.entries.insert(record.number, entry);
    }

    pub fn get(&self, record: &InstanceRow) -> Option<(&Instance, &Library)> {
        let entry = self.entries.get(&record.number).filter(|entry| entry.turns == record.turns)?;
        Some((&entry.instance, &entry.library))
    }

    pub fn take(&mut self, record: &InstanceRow) -> Option<(Instance, Arc<Library>)> {
        let entry = self.remove(record.number).filter(|entry| entry.turns == record.turns)?;
        Some((entry.instance, entry.library))
    }

    fn remove(&mut self, number: i64) -> Option<Entry> {
        let entry = self.entries.remove(&number)?;
        self.order.remove(&entry.position);
        self.bytes -= entry.bytes;
        Some(entry)
    }
}

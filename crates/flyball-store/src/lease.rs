//! Keeps two processes from running the same thing. The system or the server frees these however a process ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::Error;
use crate::database::{Database, Place, cells};

/// Held until it is dropped.
#[derive(Default)]
pub struct Lease {
    _locks: Vec<File>,
    _session: Option<Mutex<Database>>,
}

impl Lease {
    pub(crate) fn take(place: &Place, all: &str, one: Option<&str>) -> Result<Option<Self>, Error> {
        let one = one.map(|one| format!("{all}\0{one}"));
        match (place, one) {
            (Place::File(file), one) => match lock(&file.with_file_name("leases"), all, one.as_deref()) {
                Ok(locks) => Ok(Some(Self { _locks: locks, _session: None })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(Error::about(place, error)),
            },
            (Place::Postgres(_), Some(one)) => {
                let session = Database::open(place)?;
                let sql = "SELECT pg_try_advisory_lock(?1 # hashtext(current_schema()))::int::bigint";
                let is_won = session.number(sql, cells![xxh3_64(one.as_bytes()) as i64])? == Some(1);
                Ok(is_won.then(|| Self { _locks: Vec::new(), _session: Some(session.into()) }))
            }
            _ => Ok(Some(Self::default())),
        }
    }
}

fn lock(folder: &Path, all: &str, one: Option<&str>) -> Result<Vec<File>, TryLockError> {
    std::fs::create_dir_all(folder).map_err(TryLockError::Error)?;
    let open = |name: &str| {
        File::create(folder.join(format!("{:032x}", xxh3_128(name.as_bytes())))).map_err(TryLockError::Error)
    };
    let all = open(all)?;
    let Some(one) = one.map(open).transpose()? else { return all.try_lock().map(|()| vec![all]) };
    all.try_lock_shared().and_then(|()| one.try_lock()).map(|()| vec![all, one])
}

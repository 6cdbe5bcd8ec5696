//! State of each released format, in `tests/stored`, goes on in this version.

mod flows;
mod format_1;
mod workflows;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::test_dir::{Store, TestDir, repository};

/// Makes a test of each function for each store.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(
                #[test]
                fn $test() {
                    super::$test(crate::test_dir::Store::Sqlite);
                }
            )*
        }
        mod postgres {
            $(
                #[test]
                #[ignore = "needs PostgreSQL"]
                fn $test() {
                    super::$test(crate::test_dir::Store::Postgres);
                }
            )*
        }
    };
}
pub(crate) use on_both_stores;

/// The time of change that the inputs had in `make.py`. A checkpoint knows a file by it.
const MODIFIED: Duration = Duration::from_secs(1_000_000_000);

pub fn fixture(name: &str) -> PathBuf {
    repository().join("crates/flyball/tests/stored").join(name)
}

/// Makes the state folder `name` from a dump.
pub fn restore_sqlite(dir: &TestDir, name: &str, dump: &str) {
    fs::create_dir(dir.path(name)).unwrap();
    rusqlite::Connection::open(dir.path(name).join("state.db")).unwrap().execute_batch(dump).unwrap();
}

/// A statement that gives all events the present time, since they are only kept for 30 days.
pub fn refresh_events(table: &str) -> String {
    format!(
        "update {table} set time = {};",
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros()
    )
}

/// A folder with the flows of a fixture such as `format-2/flows`, and the files and state that their runs have left.
pub fn restore(name: &str, store: Store) -> TestDir {
    let source = fixture(name);
    let read = |file: &str| fs::read_to_string(source.join(file)).unwrap();
    let prefix = store.name();

    let mut files: BTreeMap<String, String> =
        serde_json::from_str(&read(&format!("{prefix}.files.json"))).unwrap();
    for entry in fs::read_dir(&source).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        files.insert(file.clone(), read(&file));
    }
    let dir = TestDir::with_store(store);
    for (file, text) in files {
        dir.put(&file, text);
        File::open(dir.path(&file)).unwrap().set_modified(UNIX_EPOCH + MODIFIED).unwrap();
    }

    let dump = read(&format!("{prefix}.sql"));
    match store {
        Store::Sqlite => restore_sqlite(&dir, "state", &(dump + &refresh_events("events"))),
        Store::Postgres => dir.database().execute(&(dump + &refresh_events("flyball.events"))),
    }
    dir
}

//! An empty database for one test. All those of a process are on one server for each engine.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::database_server::{DatabaseServer, Engine, Profile};

static POSTGRES: LazyLock<DatabaseServer> =
    LazyLock::new(|| DatabaseServer::start(Engine::Postgres, Profile::Fast));
static MARIADB: LazyLock<DatabaseServer> =
    LazyLock::new(|| DatabaseServer::start(Engine::Mariadb, Profile::Fast));

/// A database that one test has to itself.
pub struct TestDatabase {
    engine: Engine,
    name: String,
}

impl TestDatabase {
    /// Starts the shared server if this is its first database.
    pub fn new(engine: Engine) -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test_{}", CREATED.fetch_add(1, Ordering::Relaxed));
        shared_server(engine).query(DatabaseServer::DATABASE, &format!("create database {name}")).unwrap();
        Self { engine, name }
    }

    /// Its address, which has no options.
    pub fn url(&self) -> String {
        shared_server(self.engine).url(&self.name)
    }

    /// Runs statements that must succeed.
    #[track_caller]
    pub fn execute(&self, script: &str) {
        shared_server(self.engine).query(&self.name, script).unwrap();
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        // This only saves space. MariaDB's are small, and it would wait for any transaction that is left open.
        if self.engine == Engine::Postgres {
            let _ = shared_server(self.engine)
                .query(DatabaseServer::DATABASE, &format!("drop database {} (force)", self.name));
        }
    }
}

fn shared_server(engine: Engine) -> &'static DatabaseServer {
    match engine {
        Engine::Postgres => &POSTGRES,
        Engine::Mariadb => &MARIADB,
    }
}

//! Processes whose state is in a PostgreSQL database that goes away.

mod flows;
mod proxy;
mod servers;
mod workflows;

use flyball_test_servers::{DatabaseServer, Engine, Profile};

use crate::test_dir::TestDir;

const WAITING: &str = "retrying until it answers";
const BACK: &str = "connected to the state again";

/// A workflow that notes its input in the file `called`, and gives it back.
const WORKFLOW: &str = "document: {dsl: 1.0.3, namespace: test, name: main, version: 1.0.0}
do:
  - work: {run: {shell: {command: 'echo $N >> called', environment: {N: '${ tostring }'}}}}
  - end: {set: {n: '${ $workflow.input }'}}";

fn postgres() -> DatabaseServer {
    DatabaseServer::start(Engine::Postgres, Profile::Durable)
}

fn url(server: &DatabaseServer) -> String {
    server.url(DatabaseServer::DATABASE)
}

fn ask(server: &DatabaseServer, script: &str) -> String {
    server.query(DatabaseServer::DATABASE, script).unwrap().trim().into()
}

/// Gives a flow that watches the folder `in` the message `n`.
fn drop_in(dir: &TestDir, n: usize) {
    dir.put("next", format!("{n}\n"));
    std::fs::create_dir_all(dir.path("in")).unwrap();
    std::fs::rename(dir.path("next"), dir.path(&format!("in/{n}.jsonl"))).unwrap();
}

/// The numbers in a file, sorted.
fn numbers(dir: &TestDir, file: &str) -> Vec<usize> {
    let mut numbers = Vec::from_iter(dir.lines(file).iter().filter_map(|line| line.parse().ok()));
    numbers.sort_unstable();
    numbers
}

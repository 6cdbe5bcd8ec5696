//! A database of a test's own, on one of the three engines.

use std::process::{Child, Command};

use flyball_test_servers::{Engine, TestDatabase};

use crate::test_dir::{PRINT, Run, TestDir, steps};

/// Makes a test of each function for each of these databases.
macro_rules! on {
    ([$($engine:ident),*] $tests:tt) => { $(on!(@engine $engine $tests);)* };
    (@engine sqlite $tests:tt) => { on!(@module sqlite {cfg(test)} $tests); };
    (@engine $server:ident $tests:tt) => { on!(@module $server {ignore = "needs the server"} $tests); };
    (@module $engine:ident $attribute:tt [$($test:ident),* $(,)?]) => {
        mod $engine { $(on!(@test $engine $attribute $test);)* }
    };
    (@test $engine:ident {$attribute:meta} $test:ident) => {
        #[test]
        #[$attribute]
        fn $test() {
            super::$test(&crate::sql::database::Database::new(stringify!($engine)));
        }
    };
}

/// In the flows that it runs, `@db` is its address and `@t` its table.
pub struct Database {
    pub dir: TestDir,
    pub engine: &'static str,
    pub url: String,
    _on_server: Option<TestDatabase>,
}

impl Database {
    pub fn new(engine: &'static str) -> Self {
        let on_server = match engine {
            "sqlite" => None,
            "postgres" => Some(TestDatabase::new(Engine::Postgres)),
            _ => Some(TestDatabase::new(Engine::Mariadb)),
        };
        let url = on_server.as_ref().map_or("sqlite:test.db".into(), TestDatabase::url);
        Self { dir: TestDir::new(), engine, url, _on_server: on_server }
    }

    pub fn command_as(&self, file: &str, flow: &str, flags: &[&str]) -> Command {
        self.dir
            .put(file, flow.replace("@db", &format!("'{}'", self.url)).replace("@t", "flyball_cli_table"));
        let mut command = self.dir.command(&["run", file]);
        command.args(flags);
        command
    }

    pub fn start_as(&self, file: &str, flow: &str, flags: &[&str]) -> Child {
        self.command_as(file, flow, flags).spawn().unwrap()
    }

    /// Failed messages go to `bad.jsonl`.
    pub fn start(&self, flow: &[&str], flags: &[&str]) -> Child {
        self.start_as("flow.yaml", &format!("dead_letter: bad.jsonl\n{}", steps(flow)), flags)
    }

    pub fn run(&self, flow: &[&str]) -> Run {
        Run::of(self.start(flow, &[]))
    }

    /// The values of all rows, from another process.
    #[track_caller]
    pub fn ask(&self, query: &str) -> String {
        let call = format!("call_sql: {{query: {query:?}, database: @db}}");
        Run::of(self.start_as("ask.yaml", &steps(&["generate: 1", &call, "map: '[.[][]]'", PRINT]), &[]))
            .ok()
            .trim()
            .into()
    }
}

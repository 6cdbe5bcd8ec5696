//! A table of a test's own, in one of the three databases.

use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::desk::{Desk, PRINT, Run, steps};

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
    pub desk: Desk,
    pub engine: &'static str,
    url: String,
    table: String,
}

impl Database {
    pub fn new(engine: &'static str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let from_env = |name, default: &str| std::env::var(name).unwrap_or(default.into());
        let url = match engine {
            "sqlite" => "sqlite:test.db".into(),
            "postgres" => from_env("FLYBALL_POSTGRES", "postgres://postgres@127.0.0.1:5432/test"),
            _ => from_env("FLYBALL_MYSQL", "mysql://root@127.0.0.1:3306/test"),
        };
        let table = format!("flyball_cli_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        Self { desk: Desk::new(), engine, url, table }
    }

    fn start_as(&self, file: &str, flow: &str, flags: &[&str]) -> Child {
        self.desk.put(file, flow.replace("@db", &format!("'{}'", self.url)).replace("@t", &self.table));
        self.desk.command(&["run", file]).args(flags).spawn().unwrap()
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
        self.try_asking(query).ok().trim().into()
    }

    fn try_asking(&self, query: &str) -> Run {
        let call = format!("call_sql: {{query: {query:?}, database: @db}}");
        Run::of(self.start_as("ask.yaml", &steps(&["generate: 1", &call, "map: '[.[][]]'", PRINT]), &[]))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.try_asking("drop table if exists @t");
    }
}

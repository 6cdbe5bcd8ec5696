//! A temporary folder to run the command in.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use flyball_test_servers::{Engine, TestDatabase};
use serde_json::Value;
use tempfile::TempDir;

pub const FLYBALL: &str = env!("CARGO_BIN_EXE_flyball");
pub const MODELS: [&str; 4] = ["manual", "dedicated", "dynamic", "automatic"];

pub const STATE: [&str; 2] = ["--state", "state"];
pub const PRINT: &str = "write_file: '-'";

/// What `--state state` stands for in a test's commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    /// The folder `state`.
    Sqlite,
    /// A database of the test's own.
    Postgres,
}

impl Store {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
        }
    }
}

pub struct TestDir {
    folder: TempDir,
    pub store: Store,
    database: OnceLock<TestDatabase>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A program from `examples/`, which `cargo test` builds unless it is told which targets to test.
pub fn example_program(name: &str) -> PathBuf {
    let path = PathBuf::from(FLYBALL).with_file_name("examples").join(name);
    assert!(path.exists(), "build it first: cargo build --example {name}");
    path
}

/// The folder of public test sets.
pub fn shared() -> PathBuf {
    std::env::var_os("FLYBALL_SHARED").expect("set FLYBALL_SHARED to the folder that holds `public`").into()
}

/// A flow of these steps.
pub fn steps(steps: &[&str]) -> String {
    steps.iter().fold("steps:\n".into(), |flow, step| flow + "  - " + &step.replace('\n', "\n    ") + "\n")
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}")))
        .collect()
}

#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    assert!(comes_true(condition));
}

pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    (0..12_000).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        condition()
    })
}

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

pub fn send_signal(child: &Child, name: &str) {
    assert!(
        Command::new("kill").args([&format!("-{name}"), &child.id().to_string()]).status().unwrap().success()
    );
}

/// A run in the background, which does not outlive its test.
pub struct Background(Option<Child>);

impl Background {
    pub fn new(child: Child) -> Self {
        Self(Some(child))
    }

    pub fn signal(&self, name: &str) {
        send_signal(self.0.as_ref().unwrap(), name);
    }

    pub fn wait(mut self) -> Run {
        Run::of(self.0.take().unwrap())
    }

    pub fn stop(self) -> Run {
        self.signal("TERM");
        self.wait()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = self.0.take() {
            kill(child);
        }
    }
}

impl TestDir {
    /// Starts a flow that logs to the file `log`.
    pub fn serve(&self, flow: &str, flags: &[&str]) -> Background {
        self.put("logging.yaml", "log: {file: log}\nlimits: {request: 1KiB}");
        Background::new(self.start(flow, &[flags, &["--config", "logging.yaml"]].concat()))
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        let find = || self.lines("log").into_iter().rfind(|line| line.contains(text));
        eventually(|| find().is_some());
        find().unwrap()
    }

    /// Its store is SQLite, unless `FLYBALL_TEST_STORE` is `postgres`.
    pub fn new() -> Self {
        match std::env::var("FLYBALL_TEST_STORE").as_deref() {
            Err(_) | Ok("sqlite") => Self::with_store(Store::Sqlite),
            Ok("postgres") => Self::with_store(Store::Postgres),
            Ok(other) => panic!("FLYBALL_TEST_STORE is `{other}`, but must be `sqlite` or `postgres`"),
        }
    }

    pub fn with_store(store: Store) -> Self {
        Self { folder: TempDir::new().unwrap(), store, database: OnceLock::new() }
    }

    /// The database of [`Store::Postgres`].
    pub fn database(&self) -> &TestDatabase {
        self.database.get_or_init(|| TestDatabase::new(Engine::Postgres))
    }

    /// What `--state state` stands for.
    pub fn state_location(&self) -> PathBuf {
        if self.store == Store::Postgres { self.database().url().into() } else { self.path("state") }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The lines of a file that may not be there yet.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(FLYBALL);
        if self.store == Store::Postgres {
            // A shell replaces the argument, because callers may add it later.
            let script = r#"for word; do shift; [ "$last $word" = "--state state" ] && word=$STATE; set -- "$@" "$word"; last=$word; done; exec "$0" "$@""#;
            command = Command::new("sh");
            command.args(["-c", script, FLYBALL]).env("STATE", self.database().url());
        }
        command.args(arguments).current_dir(self.folder.path()).env("XDG_STATE_HOME", self.path(".own"));
        for variable in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(variable).env_remove(variable.to_uppercase());
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a command on the state.
    pub fn on_state(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).args(STATE).spawn().unwrap())
    }

    pub fn start(&self, flow: &str, flags: &[&str]) -> Child {
        self.put("flow.yaml", flow).command(&["run", "flow.yaml"]).args(flags).spawn().unwrap()
    }

    pub fn run(&self, flow: &str, flags: &[&str]) -> Run {
        Run::of(self.start(flow, flags))
    }

    /// Runs a flow with `input` on standard input, which it gets in pieces of the given size.
    pub fn pipe(&self, flow: &str, input: &[u8], piece: usize) -> Run {
        let mut child = self.start(flow, &[]);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || input.chunks(piece).try_for_each(|piece| stdin.write_all(piece)));
            Run::of(child)
        })
    }

    /// Prints the records of a file with this name and content.
    pub fn records(&self, name: &str, content: impl AsRef<[u8]>) -> Run {
        self.put(name, content).run(&steps(&[&format!("read_file: {name}"), "write_file: '-'"]), &[])
    }
}

impl Run {
    pub fn of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    /// Standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn fails(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.err);
        for phrase in phrases {
            assert!(self.err.contains(phrase), "no `{phrase}` in: {}", self.err);
        }
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

//! A flow that runs in the background, with `--state`. It does not outlive its check.

use std::fs::{self, File};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::test_dir::{STATE, TestDir, send_signal, steps};

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Flow<'a> {
    dir: &'a TestDir,
    name: &'static str,
    child: Child,
}

impl<'a> Flow<'a> {
    /// Runs of one name share their state, and the file of dead letters `NAME.dead`.
    pub fn start(dir: &'a TestDir, name: &'static str, flow: &[impl AsRef<str>]) -> Self {
        let flow = steps(&Vec::from_iter(flow.iter().map(AsRef::as_ref)));
        let file = format!("{name}.yaml");
        dir.put(&file, format!("dead_letter: {name}.dead\n{flow}"));
        let output = |extension| File::create(dir.path(&format!("{name}.{extension}"))).unwrap();
        let mut command = dir.command(&["run", &file]);
        command.args(STATE).stdin(Stdio::null()).stdout(output("out")).stderr(output("log"));
        Self { dir, name, child: command.spawn().unwrap() }
    }

    pub fn log(&self) -> String {
        self.dir.read(&format!("{}.log", self.name))
    }

    /// How many lines this run has printed.
    pub fn printed(&self) -> usize {
        self.dir.lines(&format!("{}.out", self.name)).len()
    }

    /// The bytes of memory that it uses, without its program.
    pub fn memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        let kibibytes = line.unwrap_or_else(|| panic!("the flow has ended:\n{}", self.log()));
        kibibytes.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    }

    /// Waits for `condition`, or gives the exit code if the flow ends without it.
    #[track_caller]
    pub fn try_until(
        &mut self,
        goal: &str,
        mut condition: impl FnMut(&Self) -> bool,
    ) -> Result<(), Option<i32>> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let status = self.child.try_wait().unwrap();
            if condition(self) {
                return Ok(());
            }
            if let Some(status) = status {
                return Err(status.code());
            }
            assert!(Instant::now() < deadline, "`{}` waits in vain until {goal}:\n{}", self.name, self.log());
            std::thread::sleep(Duration::from_millis(15));
        }
    }

    #[track_caller]
    pub fn until(&mut self, goal: &str, condition: impl FnMut(&Self) -> bool) {
        if let Err(code) = self.try_until(goal, condition) {
            panic!("`{}` has ended with {code:?} before {goal}:\n{}", self.name, self.log());
        }
    }

    /// Waits until it has ended with this code.
    #[track_caller]
    pub fn ends_with(mut self, code: i32) {
        assert_eq!(self.try_until("it ends", |_| false), Err(Some(code)), "{}", self.log());
    }

    /// Stops it as its operator would.
    #[track_caller]
    pub fn stop(self) {
        send_signal(&self.child, "TERM");
        self.ends_with(0);
    }

    /// Ends it with SIGKILL.
    pub fn kill(self) {}
}

impl Drop for Flow<'_> {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

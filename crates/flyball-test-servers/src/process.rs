//! The processes of one server.
//!
//! They join the process group of a watchdog, which signals the group when its pipe from the test process closes.
//! The system closes that pipe however the test process ends, so no server outlives it.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::folder::{Folder, shell};

const START_TIMEOUT: Duration = Duration::from_secs(180);

pub(crate) struct ProcessGroup {
    watchdog: Child,
    servers: Vec<Child>,
}

impl ProcessGroup {
    /// `stop_signal` is a name such as `KILL`.
    pub fn new(stop_signal: &str) -> Self {
        let watchdog =
            shell(r#"trap '' QUIT; read -r line; kill -s "$0" 0"#).arg(stop_signal).spawn().unwrap();
        Self { watchdog, servers: Vec::new() }
    }

    /// Runs a command that must succeed.
    pub fn run(&self, mut command: Command) {
        let output = command.process_group(self.id()).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn spawn(&mut self, mut command: Command) {
        let server = command.process_group(self.id()).spawn().unwrap();
        self.servers.push(server);
    }

    /// Panics with the log in `folder` if a server stops or takes too long.
    pub fn wait_until(&mut self, folder: &Folder, mut is_ready: impl FnMut() -> bool) {
        let deadline = Instant::now() + START_TIMEOUT;
        while !is_ready() {
            for server in &mut self.servers {
                if let Some(status) = server.try_wait().unwrap() {
                    panic!("the server has stopped with {status}:\n{}", folder.log());
                }
            }
            assert!(Instant::now() < deadline, "the server has not started:\n{}", folder.log());
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Asks the servers to end, and waits until they have.
    pub fn terminate(mut self) {
        for server in &mut self.servers {
            assert!(shell(r#"kill "$0""#).arg(server.id().to_string()).status().unwrap().success());
            server.wait().unwrap();
        }
    }

    fn id(&self) -> i32 {
        self.watchdog.id() as i32
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.watchdog.wait();
        for server in &mut self.servers {
            let _ = server.wait();
        }
    }
}

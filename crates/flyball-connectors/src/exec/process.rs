//! Runs a program to its end, and captures its output.
//!
//! The program has a process group of its own. If its future is dropped early, or this process dies, the whole group
//! is killed, and so are its descendants in other groups.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use flyball_component::{Network, Secrets, too_large};
use flyball_engine::{LockClaim, MessageError, Retryability};
use flyball_json::{Object, Value};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::runtime::Handle;

use super::watchdog::{self, Watched};

/// Tuning starts no more programs than this for each CPU, however well they seem to overlap.
const MAX_PER_CPU: usize = 64;
const DESCRIPTORS_EACH: usize = 4;
/// How long a killed group is waited for. A killed process that nobody reaps never leaves its group.
const GROUP_EXIT_TIMEOUT: Duration = Duration::from_millis(250);

/// What a program that has ended leaves.
pub struct ProcessOutput {
    /// Its exit code or, as in a shell, 128 plus the number of the signal that ended it.
    pub code: u16,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Kills a running program's process group when it is dropped.
struct ProcessGroup {
    /// Only taken when this is dropped.
    child: Option<Child>,
    /// The message's locks.
    claim: Option<LockClaim>,
    runtime: Handle,
    _watched: Option<Watched>,
}

impl ProcessOutput {
    /// Fails unless the code is 0.
    pub fn check(&self, program: &str, secrets: &Secrets) -> Result<(), MessageError> {
        let code = self.code;
        if code == 0 {
            return Ok(());
        }
        let output = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let detail = format!("`{program}` exited with code {code}{}", secrets.quote_end(output));
        Err(MessageError::new("command", code, detail).with_retryability(Retryability::Transient, None))
    }

    /// `{code, stdout, stderr}`.
    pub fn into_value(self) -> Value {
        let Self { code, stdout, stderr } = self;
        let fields = [("code", i64::from(code).into()), ("stdout", stdout.into()), ("stderr", stderr.into())];
        Object::from_iter(fields).into()
    }
}

/// The most programs that tuning may have running.
pub fn max_in_flight() -> usize {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    (MAX_PER_CPU * cpus).min(Network::room_for(DESCRIPTORS_EACH))
}

/// A program's input: a string as it is, and anything else as a line of JSON.
pub fn stdin_bytes(value: &Value) -> Vec<u8> {
    match value.as_str() {
        Some(text) => text.into(),
        None => format!("{value}\n").into(),
    }
}

/// Runs `command`, and fails if either of its outputs is longer than `max_bytes`. If the future is dropped, `claim` is
/// held until the processes are gone.
pub async fn run(
    mut command: Command,
    stdin: Option<Vec<u8>>,
    max_bytes: usize,
    network: &Network,
    claim: Option<LockClaim>,
) -> Result<ProcessOutput, MessageError> {
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });

    let runtime = network.handle()?;
    watchdog::prepare();
    let spawned = {
        let _runtime = runtime.enter();
        command.spawn()
    };
    let child = spawned.map_err(|error| spawn_error(command.as_std(), &error))?;
    let _watched = child.id().map(Watched::new);
    let mut group = ProcessGroup { child: None, claim, runtime: runtime.clone(), _watched };
    let child = group.child.insert(child);

    // All three at once, or a program that writes before it reads would wait for ever.
    let feeding = feed(child.stdin.take(), stdin);
    let stdout = capture(child.stdout.take(), max_bytes);
    let stderr = capture(child.stderr.take(), max_bytes);
    let ((), stdout, stderr) = tokio::try_join!(feeding, stdout, stderr)?;
    let status = child.wait().await.map_err(pipe_error)?;
    Ok(ProcessOutput { code: exit_code(status), stdout, stderr })
}

/// The error for a `command` that could not be started.
pub fn spawn_error(command: &std::process::Command, error: &io::Error) -> MessageError {
    let program = command.get_program().to_string_lossy();
    let (status, advice) = if command.get_current_dir().is_some_and(|dir| !dir.is_dir()) {
        (126, "; `dir` is not a folder")
    } else if error.kind() != ErrorKind::NotFound {
        (126, "")
    } else if program.contains(' ') {
        (127, "; there is no shell, so write `command` as a list: [program, argument, …]")
    } else {
        (127, "; check its name and the PATH")
    };
    // Only the first word, because the rest of a command that was written as one string may hold a secret.
    let name = program.split(' ').next().unwrap_or_default();
    let detail = format!("`{name}` cannot be started: {error}{advice}");
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EAGAIN | Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM) => {
            MessageError::new("command", 503, detail).with_retryability(Retryability::Overloaded, None)
        }
        _ => MessageError::new("command", status, detail),
    }
}

async fn feed(pipe: Option<ChildStdin>, bytes: Option<Vec<u8>>) -> Result<(), MessageError> {
    if let (Some(mut pipe), Some(bytes)) = (pipe, bytes) {
        // A program need not read all of its input.
        let _ = pipe.write_all(&bytes).await;
    }
    Ok(())
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>, max_bytes: usize) -> Result<String, MessageError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(max_bytes as u64 + 1).read_to_end(&mut bytes).await.map_err(pipe_error)?;
    }
    if bytes.len() > max_bytes {
        return Err(too_large("the program's output", max_bytes));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn exit_code(status: ExitStatus) -> u16 {
    let signal_code = status.signal().map(|signal| 128 + signal);
    status.code().or(signal_code).unwrap_or(1) as u16
}

fn pipe_error(error: io::Error) -> MessageError {
    MessageError::new("command", 126, format_args!("lost contact with the program: {error}"))
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        // A child has an id until it is reaped, and until then no other group can be given that id.
        let Some(id) = child.id() else { return };
        let group = Pid::from_raw(id as i32);
        for process in with_descendants(group) {
            let _ = killpg(process, Signal::SIGKILL);
            let _ = kill(process, Signal::SIGKILL);
        }

        let claim = self.claim.take();
        self.runtime.spawn(async move {
            let _ = child.wait().await;
            // The next holder of the message's locks must not meet these processes.
            if claim.is_some() {
                wait_until_empty(group).await;
            }
            drop(claim);
        });
    }
}

/// A descendant may have a group of its own, as under `timeout`. It can only be found on Linux, while its parent lives.
fn with_descendants(program: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    let mut unvisited = vec![program];
    while let Some(process) = unvisited.pop() {
        for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            unvisited.extend(children.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw));
        }
        found.push(process);
    }
    found
}

async fn wait_until_empty(group: Pid) {
    let started = Instant::now();
    while killpg(group, None).is_ok() && started.elapsed() < GROUP_EXIT_TIMEOUT {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

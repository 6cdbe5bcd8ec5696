//! Runs a program, and ends its whole process group if it is dropped early.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use flyball_engine::{Claim, MessageError, Retryability};
use flyball_json::{Object, Value};
use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;

use super::{Network, Secrets, too_large};

/// Tuning starts no more programs than this for each CPU, however well they seem to overlap.
const MAX_PER_CPU: usize = 64;
const DESCRIPTORS_EACH: usize = 4;

pub(crate) struct Finished {
    /// As in a shell, 128 plus the number of a signal that ended it.
    pub code: u16,
    pub stdout: String,
    pub stderr: String,
}

/// A killed process that nobody reaps never leaves its group.
const LONGEST_BURIAL: Duration = Duration::from_millis(250);

struct Group {
    /// Only taken when this is dropped.
    child: Option<Child>,
    claim: Option<Claim>,
    network: Handle,
}

impl Finished {
    /// Fails unless the code is 0.
    pub fn check(&self, program: &str, secrets: &Secrets) -> Result<(), MessageError> {
        if self.code == 0 {
            return Ok(());
        }
        let said =
            secrets.last_words(if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr });
        let failure = MessageError::new(
            "command",
            self.code,
            format_args!("`{program}` exited with code {}{said}", self.code),
        );
        Err(failure.with_retryability(Retryability::Transient, None))
    }

    pub fn into_value(self) -> Value {
        let Self { code, stdout, stderr } = self;
        Object::from_iter([
            ("code", i64::from(code).into()),
            ("stdout", stdout.into()),
            ("stderr", stderr.into()),
        ])
        .into()
    }
}

/// The most programs that tuning may have running.
pub(crate) fn most_at_once() -> usize {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    (MAX_PER_CPU * cpus).min(Network::room_for(DESCRIPTORS_EACH))
}

/// A program gets a string as it is, and anything else as a line of JSON.
pub(crate) fn input(value: &Value) -> Vec<u8> {
    value.as_str().map_or_else(|| format!("{value}\n"), String::from).into_bytes()
}

pub(crate) async fn run(
    mut command: Command,
    stdin: Option<Vec<u8>>,
    most_bytes: usize,
    network: &Network,
    claim: Option<Claim>,
) -> Result<Finished, MessageError> {
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });
    let spawned = {
        let _context = network.handle()?.enter();
        command.spawn()
    };
    let mut group = Group { child: None, claim, network: network.handle()?.clone() };
    let child = group.child.insert(spawned.map_err(|error| not_started(command.as_std(), &error))?);
    let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some((mut pipe, bytes)) = input.zip(stdin) {
            // A program need not read all of its input.
            let _ = pipe.write_all(&bytes).await;
        }
        Ok(())
    };
    // All three at once, or a program that writes before it reads would wait for ever.
    let ((), stdout, stderr) =
        tokio::try_join!(feed, capture(output, most_bytes), capture(errors, most_bytes))?;
    let status = child.wait().await.map_err(broken)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u16;
    Ok(Finished { code, stdout, stderr })
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>, most_bytes: usize) -> Result<String, MessageError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(most_bytes as u64 + 1).read_to_end(&mut bytes).await.map_err(broken)?;
    }
    if bytes.len() > most_bytes {
        Err(too_large("the program's output", most_bytes))
    } else {
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

pub(crate) fn not_started(command: &std::process::Command, error: &io::Error) -> MessageError {
    let program = command.get_program().to_string_lossy();
    let (status, advice) = match error.kind() {
        _ if command.get_current_dir().is_some_and(|dir| !dir.is_dir()) => (126, "; `dir` is not a folder"),
        ErrorKind::NotFound if program.contains(' ') => {
            (127, "; there is no shell, so write `command` as a list: [program, argument, …]")
        }
        ErrorKind::NotFound => (127, "; check its name and the PATH"),
        _ => (126, ""),
    };
    // Only the first word, because the rest of a command that was written as one string may hold a secret.
    let name = program.split(' ').next().unwrap_or_default();
    let is_scarce = matches!(
        error.raw_os_error().map(Errno::from_raw),
        Some(Errno::EAGAIN | Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM)
    );
    let failure = MessageError::new(
        "command",
        if is_scarce { 503 } else { status },
        format_args!("`{name}` cannot be started: {error}{advice}"),
    );
    failure
        .with_retryability(if is_scarce { Retryability::Overloaded } else { Retryability::Permanent }, None)
}

fn broken(error: io::Error) -> MessageError {
    MessageError::new("command", 126, format_args!("lost contact with the program: {error}"))
}

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id until it is reaped, and until then no other group can be given that id.
        let Some((id, mut child)) = self.child.take().and_then(|child| Some((child.id()?, child))) else {
            return;
        };
        let (group, claim) = (Pid::from_raw(id as i32), self.claim.take());
        let _ = killpg(group, Signal::SIGKILL);
        // The next holder of the message's locks must not meet these processes.
        self.network.spawn(async move {
            let (_, killed) = (child.wait().await, Instant::now());
            while claim.is_some() && killpg(group, None).is_ok() && killed.elapsed() < LONGEST_BURIAL {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        });
    }
}

//! Kills the running programs when this process dies, however it does.
//!
//! A killed process runs no code, but its pipes close. So one shell outlives it by a moment: it is told of each process
//! group through a pipe, and kills those that are left when the pipe ends.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { shell: None, groups: BTreeSet::new() });

struct Watchdog {
    shell: Option<Child>,
    groups: BTreeSet<u32>,
}

/// Until it is dropped, a process group does not outlive this process.
pub(super) struct Watched(u32);

/// Starts the shell ahead of a program, so that the program is unwatched for no longer than a write takes.
///
/// A system without `/bin/sh` has no watchdog. That is a bare container, whose processes end together anyway.
pub(super) fn prepare() {
    let mut watchdog = WATCHDOG.lock();
    if watchdog.shell.is_none() {
        let _ = watchdog.start();
    }
}

impl Watched {
    pub fn new(group: u32) -> Self {
        let mut watchdog = WATCHDOG.lock();
        watchdog.groups.insert(group);
        watchdog.tell('+', group);
        Self(group)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let mut watchdog = WATCHDOG.lock();
        watchdog.groups.remove(&self.0);
        watchdog.tell('-', self.0);
    }
}

impl Watchdog {
    fn start(&mut self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", include_str!("watchdog.sh")]).env_clear().current_dir("/");
        // In a group of its own, it survives a signal to this process's group.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = self.shell.insert(command.spawn()?);
        self.groups.iter().try_for_each(|&group| send(shell, '+', group))
    }

    /// Replaces a shell that somebody has killed.
    fn tell(&mut self, change: char, group: u32) {
        if let Some(mut shell) = self.shell.take_if(|shell| send(shell, change, group).is_err()) {
            let _ = shell.kill();
            let _ = shell.wait();
            let _ = self.start();
        }
    }
}

/// One write, so that the shell never reads half an id.
fn send(shell: &mut Child, change: char, group: u32) -> io::Result<()> {
    let pipe = shell.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
    pipe.write_all(format!("{change} {group}\n").as_bytes())
}

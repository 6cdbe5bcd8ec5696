//! A server's temporary folder.
//!
//! A shell copies the server's output from a pipe to the file `log`, and removes the folder when the pipe closes.
//! The test process and all of the server's processes hold that pipe, so the folder goes when the last of them does.

use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

/// PostgreSQL refuses to run as root, so root's servers run as this user.
const NOBODY: u32 = 65534;

pub(crate) struct Folder {
    path: PathBuf,
    cleaner: Child,
}

impl Folder {
    pub fn new() -> Self {
        let path = tempfile::Builder::new().prefix("flyball-server-").tempdir().unwrap().keep();
        let cleaner = shell(r#"cat > "$0/log"; rm -rf "$0""#).arg(&path).spawn().unwrap();
        if fs::metadata(&path).unwrap().uid() == 0 {
            chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { path, cleaner }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path.join(name);
        fs::write(&path, content).unwrap();
        let owner = fs::metadata(&self.path).unwrap();
        chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path.join("log")).unwrap_or_default()
    }

    /// A command that runs in this folder as its owner, and writes to its log.
    ///
    /// `arguments` are split at white space, and `~` in them stands for the folder.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let owner = fs::metadata(&self.path).unwrap();
        let log = self.cleaner.stdin.as_ref().unwrap().as_fd();
        let mut command = Command::new(find_program(program));
        for argument in arguments.split_whitespace() {
            command.arg(argument.replace('~', self.path.to_str().unwrap()));
        }
        // Variables such as PGPORT and PGSSLMODE are meant for the user's own servers.
        command.env_clear().env("HOME", &self.path).env("PATH", env::var_os("PATH").unwrap_or_default());
        command.current_dir(&self.path).uid(owner.uid()).gid(owner.gid());
        command.stdin(Stdio::null());
        command.stdout(log.try_clone_to_owned().unwrap());
        command.stderr(log.try_clone_to_owned().unwrap());
        command
    }

    /// Makes `server.pem` and `server.key` for `localhost`, signed by `authority.pem`, and the unrelated `stranger.pem`.
    pub fn make_certificates(&self) {
        let request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let signed = "-CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:localhost \
                      -addext basicConstraints=CA:FALSE";
        for (name, more) in [("authority", ""), ("stranger", ""), ("server", signed)] {
            let arguments = format!("{request} -subj /CN={name} -out {name}.pem -keyout {name}.key {more}");
            let output = self.command("openssl", &arguments).stderr(Stdio::piped()).output().unwrap();
            assert!(output.status.success(), "openssl: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.cleaner.wait();
    }
}

/// A shell that reads a pipe from this process. It has a process group of its own, so that Ctrl-C spares it.
pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Debian's own folders come first, because what it has on the PATH are wrappers for the system's services.
fn find_program(name: &str) -> PathBuf {
    let postgres_versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest_postgres = postgres_versions.map(|version| version.path().join("bin")).max();

    let mut folders = Vec::from_iter(newest_postgres);
    folders.push("/usr/lib/rabbitmq/bin".into());
    folders.push("/usr/sbin".into());
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs `{name}`; .ci/tools lists the Debian packages"))
}

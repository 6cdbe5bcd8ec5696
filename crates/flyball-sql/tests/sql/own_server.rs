//! A server that one test has to itself, with TLS and the user `ann`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::fixture::{Engine, ROOM, open, until};

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65534;

pub struct OwnServer {
    pub engine: Engine,
    pub folder: TempDir,
    port: u16,
    process: Child,
}

impl OwnServer {
    /// Its certificate is for `localhost` and is signed by `authority.pem`. `stranger.pem` has signed nothing.
    pub async fn start(engine: Engine) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path();
        if fs::metadata(path).unwrap().uid() == 0 {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let new = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let signed = "-CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:localhost \
                      -addext basicConstraints=CA:FALSE";
        for (name, more) in [("authority", ""), ("stranger", ""), ("server", signed)] {
            finish(command(
                path,
                "openssl",
                &format!("{new} -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"),
            ));
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = if engine == Engine::Postgres { postgres(path, port) } else { mariadb(path, port) };
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { engine, folder, port, process };
        let session = open(&server.url("s3cret", "127.0.0.1", "sslmode=disable")).session();
        until(async || {
            assert_eq!(server.process.try_wait().unwrap(), None, "the server has stopped");
            session.query("select 1", vec![], ROOM).await.is_ok()
        })
        .await;
        server
    }

    pub fn url(&self, password: &str, host: &str, options: &str) -> String {
        let (scheme, name) =
            if self.engine == Engine::Postgres { ("postgres", "postgres") } else { ("mysql", "shop") };
        format!("{scheme}://ann:{password}@{host}:{}/{name}?{options}", self.port)
    }

    pub fn stop(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            let signal = if self.engine == Engine::Postgres { Signal::SIGQUIT } else { Signal::SIGKILL };
            kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
            self.process.wait().unwrap();
        }
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn command(folder: &Path, program: impl Into<PathBuf>, args: &str) -> Command {
    let (mut command, owner) = (Command::new(program.into()), fs::metadata(folder).unwrap());
    let args = args.split_whitespace().map(|arg| arg.replace('~', folder.to_str().unwrap()));
    command.args(args).current_dir(folder).uid(owner.uid()).gid(owner.gid());
    command
}

fn finish(mut command: Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn postgres(folder: &Path, port: u16) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").unwrap();
    let programs = versions.map(|version| version.unwrap().path().join("bin")).max().unwrap();
    fs::write(folder.join("password"), "s3cret").unwrap();
    finish(command(
        folder,
        programs.join("initdb"),
        "-D data -U ann -A scram-sha-256 --pwfile password --no-sync --no-locale",
    ));
    let tls = "--ssl=on --ssl_cert_file=~/server.pem --ssl_key_file=~/server.key";
    command(folder, programs.join("postgres"), &format!("-D data -h 127.0.0.1 -p {port} -k ~ -N 10 {tls}"))
}

fn mariadb(folder: &Path, port: u16) -> Command {
    let common = "--no-defaults --datadir=~/data --innodb-log-file-size=4M --skip-name-resolve";
    finish(command(folder, "mariadb-install-db", &format!("{common} --skip-test-db")));
    let setup = "create database shop;\ngrant all on shop.* to ann identified by 's3cret';\n";
    fs::write(folder.join("setup.sql"), setup).unwrap();
    let listen = format!("--bind-address=127.0.0.1 --port={port} --socket=~/socket --max-connections=10");
    let tls = "--ssl-cert=~/server.pem --ssl-key=~/server.key";
    command(folder, "/usr/sbin/mariadbd", &format!("{common} {listen} {tls} --init-file=~/setup.sql"))
}

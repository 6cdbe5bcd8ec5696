//! A PostgreSQL or MariaDB server.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::folder::Folder;
use crate::port::Port;
use crate::process::ProcessGroup;
use crate::{PASSWORD, USER};

/// A kind of database server.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Engine {
    /// PostgreSQL.
    Postgres,
    /// MariaDB, which speaks MySQL's protocol.
    Mariadb,
}

/// What a server is set up for.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Profile {
    /// Many tests at once: no password, many connections, and commits that do not wait for the disk.
    Fast,
    /// Benchmarks: no password, and the server's own defaults.
    Durable,
    /// Tests of connecting: a password, TLS, and at most 10 connections.
    Strict,
}

/// A running server, on which [`USER`] owns the database [`DatabaseServer::DATABASE`].
pub struct DatabaseServer {
    // Fields are dropped in order, and the folder waits for the processes.
    processes: Option<ProcessGroup>,
    folder: Folder,
    port: Port,
    engine: Engine,
    profile: Profile,
}

impl DatabaseServer {
    /// The database that is there from the start.
    pub const DATABASE: &str = "test";

    /// Returns once it takes queries.
    pub fn start(engine: Engine, profile: Profile) -> Self {
        let mut server =
            Self { processes: None, folder: Folder::new(), port: Port::reserve(), engine, profile };
        if profile == Profile::Strict {
            server.folder.make_certificates();
        }
        server.restart();
        server
    }

    /// Ends it as a crash would, and starts it again with its port and its data.
    pub fn restart(&mut self) {
        self.kill();
        let is_new = !self.path("data").exists();
        self.processes = Some(match self.engine {
            Engine::Postgres => self.start_postgres(is_new),
            Engine::Mariadb => self.start_mariadb(is_new),
        });
    }

    /// The address of one of its databases.
    pub fn url(&self, database: &str) -> String {
        let scheme = match self.engine {
            Engine::Postgres => "postgres",
            Engine::Mariadb => "mysql",
        };
        let login = match self.profile {
            Profile::Strict => format!("{USER}:{PASSWORD}"),
            Profile::Fast | Profile::Durable => USER.into(),
        };
        format!("{scheme}://{login}@127.0.0.1:{}/{database}", self.port)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// A file in its folder.
    ///
    /// A strict server's certificate is for `localhost`. `authority.pem` has signed it, and `stranger.pem` has not.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        self.processes = None;
    }

    /// Runs statements with the server's own client, and gives the values that they select, a row to a line.
    /// The error is what the client has printed.
    pub fn query(&self, database: &str, script: &str) -> Result<String, String> {
        let mut command = self.client(database);
        match self.engine {
            Engine::Postgres => command.args(["--tuples-only", "--no-align"]).env("PGCLIENTENCODING", "UTF8"),
            Engine::Mariadb => {
                command.args(["--skip-column-names", "--raw", "--default-character-set=utf8mb4"])
            }
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut client = command.spawn().unwrap();
        let mut input = client.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A client that stops reading says why.
            scope.spawn(move || input.write_all(script.as_bytes()).ok());
            client.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// The server's own client, which reads statements from standard input.
    fn client(&self, database: &str) -> Command {
        let port = &self.port;
        let mut command = match self.engine {
            Engine::Postgres => {
                let options = "--no-psqlrc --quiet --set ON_ERROR_STOP=1";
                self.folder.command("psql", &format!("{options} -h 127.0.0.1 -p {port} -U {USER} {database}"))
            }
            Engine::Mariadb => self
                .folder
                .command("mariadb", &format!("--no-defaults -h 127.0.0.1 -P {port} -u {USER} {database}")),
        };
        if self.profile == Profile::Strict {
            command.env("PGPASSWORD", PASSWORD).env("MYSQL_PWD", PASSWORD);
        }
        command.stdout(Stdio::null());
        command
    }

    fn can_connect(&self, database: &str) -> bool {
        self.port.is_listening() && self.client(database).status().unwrap().success()
    }

    fn start_postgres(&self, is_new: bool) -> ProcessGroup {
        // After SIGKILL, PostgreSQL would leave its shared memory behind.
        let mut processes = ProcessGroup::new("QUIT");
        let (login, settings) = match self.profile {
            Profile::Fast => ("-A trust", "-N 400 --fsync=off --full_page_writes=off"),
            Profile::Durable => ("-A trust", ""),
            Profile::Strict => (
                "-A scram-sha-256 --pwfile password",
                "-N 10 --ssl=on --ssl_cert_file=~/server.pem --ssl_key_file=~/server.key",
            ),
        };
        self.folder.write("password", PASSWORD);
        let setup = format!("-D data -U {USER} {login} --encoding UTF8 --no-locale --no-sync");
        if is_new {
            processes.run(self.folder.command("initdb", &setup));
        }

        let listen = format!("-h 127.0.0.1 -p {} --unix_socket_directories=", self.port);
        processes
            .spawn(self.folder.command("postgres", &format!("-D data {listen} --timezone=UTC {settings}")));
        processes.wait_until(&self.folder, || self.can_connect("postgres"));

        if is_new {
            self.query("postgres", &format!("create database {}", Self::DATABASE)).unwrap();
        }
        processes
    }

    fn start_mariadb(&self, is_new: bool) -> ProcessGroup {
        let mut processes = ProcessGroup::new("KILL");
        let database = Self::DATABASE;
        let grant = match self.profile {
            Profile::Strict => format!("grant all on {database}.* to {USER} identified by '{PASSWORD}'"),
            Profile::Fast | Profile::Durable => format!("create user {USER};\ngrant all on *.* to {USER}"),
        };
        let settings = match self.profile {
            Profile::Fast => "--max-connections=400 --innodb-flush-log-at-trx-commit=0",
            Profile::Durable => "",
            Profile::Strict => "--max-connections=10 --ssl-cert=~/server.pem --ssl-key=~/server.key",
        };
        let common =
            "--no-defaults --datadir=~/data --tmpdir=~ --skip-name-resolve --character-set-server=utf8mb4";
        let mut setup = String::new();
        if is_new {
            processes.run(self.folder.command("mariadb-install-db", &format!("{common} --skip-test-db")));
            setup = format!("create database {database};\n{grant};\n");
        }
        self.folder.write("setup.sql", &setup);

        let listen = format!("--bind-address=127.0.0.1 --port={} --socket=~/socket", self.port);
        let arguments = format!("{common} {listen} --init-file=~/setup.sql {settings}");
        processes.spawn(self.folder.command("mariadbd", &arguments));
        processes.wait_until(&self.folder, || self.can_connect(database));
        processes
    }
}

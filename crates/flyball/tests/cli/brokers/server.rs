//! A broker that one test has to itself, with the user `ann`, and TLS on a second port.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::desk::{Desk, eventually};

pub struct Server {
    pub kind: &'static str,
    pub desk: Desk,
    /// The plain one, the one with TLS, and two for RabbitMQ's own use.
    ports: [u16; 4],
    processes: Vec<Child>,
}

impl Server {
    pub fn new(kind: &'static str) -> Self {
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let server = Self {
            kind,
            desk: Desk::new(),
            ports: listeners.map(|listener| listener.local_addr().unwrap().port()),
            processes: Vec::new(),
        };
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        server.desk.put("cert.pem", made.cert.pem()).put("key.pem", made.signing_key.serialize_pem());
        server
    }

    pub fn url(&self, password: &str, is_secure: bool) -> String {
        let scheme = match (self.kind, is_secure) {
            ("nats", true) => "tls".into(),
            (kind, true) => format!("{kind}s"),
            (kind, false) => kind.to_string(),
        };
        let (host, port) =
            if is_secure { ("localhost", self.ports[1]) } else { ("127.0.0.1", self.ports[0]) };
        format!("{scheme}://ann:{password}@{host}:{port}")
    }

    fn spawn(&mut self, program: &str, arguments: &str, variables: &[(&str, String)]) {
        let mut command = Command::new(program);
        command
            .args(arguments.split_whitespace())
            .envs(variables.iter().cloned())
            .current_dir(self.desk.path(""))
            .process_group(0);
        self.processes.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    pub fn start(&mut self) {
        let ([plain, secure, cluster, names], here) = (self.ports, self.desk.path("").display().to_string());
        match self.kind {
            "nats" => {
                let common = "-a 127.0.0.1 -js --user ann --pass s3cret";
                self.spawn("/usr/sbin/nats-server", &format!("{common} -p {plain} -sd plain"), &[]);
                self.spawn(
                    "/usr/sbin/nats-server",
                    &format!("{common} -p {secure} -sd secure --tlscert cert.pem --tlskey key.pem"),
                    &[],
                );
            }
            "mqtt" => {
                // Saving after each change is what makes it survive being killed.
                let keeping = format!(
                    "persistence true\npersistence_location {here}\nautosave_on_changes true\nautosave_interval 1\nmax_queued_messages 0"
                );
                let listeners = format!(
                    "listener {plain} 127.0.0.1\nlistener {secure} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem"
                );
                self.desk
                    .put("users", "ann:s3cret\n")
                    .put("conf", format!("user root\npassword_file users\n{keeping}\n{listeners}\n"));
                assert!(
                    Command::new("mosquitto_passwd")
                        .arg("-U")
                        .arg(self.desk.path("users"))
                        .status()
                        .unwrap()
                        .success()
                );
                self.spawn("/usr/sbin/mosquitto", "-c conf", &[]);
            }
            _ => {
                let tls = format!(
                    "listeners.ssl.1 = 127.0.0.1:{secure}\nssl_options.certfile = {here}cert.pem\nssl_options.keyfile = {here}key.pem"
                );
                self.desk.put("rabbit.conf", format!("listeners.tcp.1 = 127.0.0.1:{plain}\n{tls}\ndefault_user = ann\ndefault_pass = s3cret\ndisk_free_limit.absolute = 1MB\n"));
                let folders = [
                    ("MNESIA_BASE", "data"),
                    ("LOG_BASE", "logs"),
                    ("CONFIG_FILE", "rabbit.conf"),
                    ("ENABLED_PLUGINS_FILE", "plugins"),
                    ("CONF_ENV_FILE", "none"),
                ];
                let mut variables: Vec<_> = folders
                    .iter()
                    .map(|(name, file)| (format!("RABBITMQ_{name}"), format!("{here}{file}")))
                    .collect();
                let others = [
                    ("HOME", here),
                    ("ERL_EPMD_PORT", names.to_string()),
                    ("RABBITMQ_DIST_PORT", cluster.to_string()),
                    ("RABBITMQ_NODENAME", "own@localhost".into()),
                ];
                variables.extend(others.map(|(name, value)| (name.into(), value)));
                self.spawn("epmd", &format!("-address 127.0.0.1 -port {names}"), &[]);
                self.spawn(
                    "/usr/lib/rabbitmq/bin/rabbitmq-server",
                    "",
                    &Vec::from_iter(variables.iter().map(|(name, value)| (name.as_str(), value.clone()))),
                );
            }
        }
        eventually(|| [plain, secure].iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok()));
    }

    pub fn kill(&mut self) {
        for mut process in self.processes.drain(..) {
            Command::new("kill").args(["-KILL", "--", &format!("-{}", process.id())]).status().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

//! A message broker that one test has to itself. It keeps its ports and its data when it is killed and started again.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::folder::Folder;
use crate::port::Port;
use crate::process::ProcessGroup;
use crate::{PASSWORD, USER};

const LOOPBACK_ONLY: &str = "-kernel inet_dist_use_interface {127,0,0,1}";

/// What a broker speaks.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Protocol {
    /// NATS with JetStream.
    Nats,
    /// AMQP 0-9-1, by RabbitMQ.
    Amqp,
    /// MQTT 5, by Mosquitto.
    Mqtt,
}

impl Protocol {
    /// The scheme of its addresses without TLS.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nats => "nats",
            Self::Amqp => "amqp",
            Self::Mqtt => "mqtt",
        }
    }
}

/// A broker with the login [`USER`] and [`PASSWORD`], and TLS on a second port.
pub struct Broker {
    // Fields are dropped in order, and the folder waits for the processes.
    processes: Option<ProcessGroup>,
    folder: Folder,
    protocol: Protocol,
    plain_port: Port,
    tls_port: Port,
    /// For RabbitMQ: Erlang's port mapper, the server's node, and that of `rabbitmqctl`.
    erlang_ports: [Port; 3],
    more_settings: String,
}

impl Broker {
    /// A broker that has its addresses, but is not started yet.
    pub fn new(protocol: Protocol) -> Self {
        let folder = Folder::new();
        folder.make_certificates();
        Self {
            processes: None,
            folder,
            protocol,
            plain_port: Port::reserve(),
            tls_port: Port::reserve(),
            erlang_ports: [Port::reserve(), Port::reserve(), Port::reserve()],
            more_settings: String::new(),
        }
    }

    /// Adds lines to the configuration file of RabbitMQ or Mosquitto.
    #[must_use]
    pub fn with_settings(mut self, lines: &str) -> Self {
        self.more_settings = format!("{lines}\n");
        self
    }

    /// What it speaks.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Its port on 127.0.0.1, without TLS.
    pub fn port(&self) -> u16 {
        self.plain_port.number
    }

    /// Its address without TLS, with the login.
    pub fn url(&self) -> String {
        format!("{}://{USER}:{PASSWORD}@127.0.0.1:{}", self.protocol.name(), self.plain_port)
    }

    /// Its address with TLS, with the login. For NATS, the messages there are not those of [`Broker::url`].
    pub fn tls_url(&self) -> String {
        let scheme = match self.protocol {
            Protocol::Nats => "tls",
            Protocol::Amqp => "amqps",
            Protocol::Mqtt => "mqtts",
        };
        format!("{scheme}://{USER}:{PASSWORD}@localhost:{}", self.tls_port)
    }

    /// A file in its folder. `authority.pem` has signed its certificate, and `stranger.pem` has not.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns once it listens on both ports.
    pub fn start(&mut self) {
        assert!(self.processes.is_none(), "the broker is running already");
        let mut processes = ProcessGroup::new("KILL");
        match self.protocol {
            Protocol::Nats => self.spawn_nats(&mut processes),
            Protocol::Amqp => self.spawn_rabbitmq(&mut processes),
            Protocol::Mqtt => self.spawn_mosquitto(&mut processes),
        }
        processes.wait_until(&self.folder, || self.plain_port.is_listening() && self.tls_port.is_listening());
        self.processes = Some(processes);
    }

    /// Returns once a kill cannot lose the queues that have been made.
    ///
    /// RabbitMQ answers a declaration while Mnesia's note that it is committed may still be in a buffer, for up to 2 s.
    /// After a kill in that time it comes back without the queue, and so without the messages that it has confirmed.
    pub fn save_definitions(&self) {
        if self.protocol != Protocol::Amqp {
            return;
        }
        let mut command = self.rabbitmq_command("rabbitmqctl");
        command.args(["eval", "mnesia_recover:sync(), ok = mnesia:sync_log()."]);
        self.processes.as_ref().expect("the broker is not running").run(command);
    }

    /// Ends it in the hardest way after which it still has every message that it confirmed.
    ///
    /// Mosquitto confirms a message before it saves it, whatever its settings, so it is stopped. The others are killed.
    /// Call [`Broker::save_definitions`] after the last queue is made.
    pub fn interrupt(&mut self) {
        match self.protocol {
            Protocol::Nats | Protocol::Amqp => self.kill(),
            Protocol::Mqtt => self.stop(),
        }
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        self.processes = None;
        // RabbitMQ outlasts the script that has started it, and its ports would pass for those of the next start.
        let ports = [&self.plain_port, &self.tls_port].into_iter().chain(&self.erlang_ports);
        for port in ports {
            while port.is_listening() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }

    /// Ends it as its operator would.
    pub fn stop(&mut self) {
        self.processes.take().expect("the broker is not running").terminate();
    }

    fn spawn_nats(&self, processes: &mut ProcessGroup) {
        let common = format!("-a 127.0.0.1 -js --user {USER} --pass {PASSWORD}");
        let plain = format!("{common} -p {} -sd plain", self.plain_port);
        let tls = format!("{common} -p {} -sd tls --tlscert server.pem --tlskey server.key", self.tls_port);
        processes.spawn(self.folder.command("nats-server", &plain));
        processes.spawn(self.folder.command("nats-server", &tls));
    }

    fn spawn_mosquitto(&self, processes: &mut ProcessGroup) {
        let Self { plain_port, tls_port, .. } = self;
        let folder = self.folder.path().display();
        let settings = format!(
            "password_file users
persistence true
persistence_location {folder}/
max_queued_messages 0
listener {plain_port} 127.0.0.1
listener {tls_port} 127.0.0.1
certfile server.pem
keyfile server.key
"
        );
        self.folder.write("mosquitto.conf", &(settings + &self.more_settings));
        self.folder.write("users", &format!("{USER}:{PASSWORD}\n"));
        processes.run(self.folder.command("mosquitto_passwd", "-U users"));
        processes.spawn(self.folder.command("mosquitto", "-c mosquitto.conf"));
    }

    fn spawn_rabbitmq(&self, processes: &mut ProcessGroup) {
        let Self { plain_port, tls_port, erlang_ports: [mapper_port, ..], .. } = self;
        let folder = self.folder.path().display();
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{plain_port}
listeners.ssl.1 = 127.0.0.1:{tls_port}
ssl_options.certfile = {folder}/server.pem
ssl_options.keyfile = {folder}/server.key
default_user = {USER}
default_pass = {PASSWORD}
disk_free_limit.absolute = 1MB
"
        );
        self.folder.write("rabbitmq.conf", &(settings + &self.more_settings));

        // If no port mapper listens, Erlang starts one as a daemon, which nothing would stop.
        processes.spawn(self.folder.command("epmd", &format!("-address 127.0.0.1 -port {mapper_port}")));
        processes.wait_until(&self.folder, || mapper_port.is_listening());

        processes.spawn(self.rabbitmq_command("rabbitmq-server"));
    }

    fn rabbitmq_command(&self, program: &str) -> Command {
        let [mapper_port, node_port, client_port] = &self.erlang_ports;
        let mut command = self.folder.command(program, "");
        command
            .env("LANG", "C.UTF-8")
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", mapper_port.to_string())
            .env("RABBITMQ_DIST_PORT", node_port.to_string())
            .env("RABBITMQ_CTL_DIST_PORT_MIN", client_port.to_string())
            .env("RABBITMQ_CTL_DIST_PORT_MAX", client_port.to_string())
            .env("RABBITMQ_CTL_ERL_ARGS", LOOPBACK_ONLY)
            .env("RABBITMQ_NODENAME", "test@localhost")
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", LOOPBACK_ONLY)
            .env("RABBITMQ_MNESIA_BASE", self.path("data"))
            .env("RABBITMQ_LOG_BASE", self.path("logs"))
            .env("RABBITMQ_CONFIG_FILE", self.path("rabbitmq.conf"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", self.path("plugins"))
            .env("RABBITMQ_CONF_ENV_FILE", self.path("none"));
        command
    }
}

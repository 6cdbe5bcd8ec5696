//! An SMTP server, by aiosmtpd, that one test has to itself.

use std::path::PathBuf;

use crate::folder::Folder;
use crate::port::Port;
use crate::process::ProcessGroup;
use crate::{PASSWORD, USER};

/// It refuses recipients that start with `refuse`, those that start with `later` once, and mails above 1 MiB.
pub struct MailServer {
    // Fields are dropped in order, and the folder waits for the processes.
    processes: Option<ProcessGroup>,
    folder: Folder,
    /// Without TLS, with STARTTLS, and with TLS from the start.
    ports: [Port; 3],
}

impl MailServer {
    /// One that has its addresses, but is not started yet.
    pub fn stopped() -> Self {
        let folder = Folder::new();
        folder.make_certificates();
        folder.write("server.py", include_str!("mail_server.py"));
        Self { processes: None, folder, ports: [Port::reserve(), Port::reserve(), Port::reserve()] }
    }

    /// One that listens.
    pub fn running() -> Self {
        let mut server = Self::stopped();
        server.restart();
        server
    }

    /// Kills it if it runs, and returns once it listens. It keeps its mails.
    pub fn restart(&mut self) {
        self.processes = None;
        let [plain, starttls, wrapped] = &self.ports;
        let mut processes = ProcessGroup::new("KILL");
        // Debian's package is for Debian's Python.
        let arguments = format!("server.py {USER} {PASSWORD} {plain} {starttls} {wrapped}");
        processes.spawn(self.folder.command("/usr/bin/python3", &arguments));
        processes.wait_until(&self.folder, || wrapped.is_listening());
        self.processes = Some(processes);
    }

    /// Its address without TLS or a login.
    pub fn url(&self) -> String {
        format!("smtp://127.0.0.1:{}", self.ports[0])
    }

    /// Its address that demands STARTTLS and a login, with that login.
    pub fn starttls_url(&self) -> String {
        format!("smtp://{USER}:{PASSWORD}@localhost:{}", self.ports[1])
    }

    /// Its address with TLS from the start, with the login.
    pub fn tls_url(&self) -> String {
        format!("smtps://{USER}:{PASSWORD}@localhost:{}", self.ports[2])
    }

    /// A file in its folder. `authority.pem` has signed its certificate, and `stranger.pem` has not.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A line of JSON for each mail so far, with `from`, `to`, `headers`, `body`, `attachments`, `is_encrypted` and `has_login`.
    pub fn mails(&self) -> String {
        let text = std::fs::read_to_string(self.path("mails.jsonl")).unwrap_or_default();
        text[..text.rfind('\n').map_or(0, |end| end + 1)].into()
    }
}

//! Databases and brokers that tests start for themselves.
//!
//! Each server listens on a free loopback port and keeps its data in a temporary folder. The server is stopped
//! and the folder removed when its value is dropped or the test process ends, even by SIGKILL.
//!
//! The servers' programs must be installed; `.ci/tools` lists the Debian packages. Any failure panics.

mod broker;
mod database_server;
mod folder;
mod mail_server;
mod port;
mod process;
mod test_database;

pub use broker::{Broker, Protocol};
pub use database_server::{DatabaseServer, Engine, Profile};
pub use mail_server::MailServer;
pub use port::Port;
pub use test_database::TestDatabase;

/// The user that every server has.
pub const USER: &str = "ann";
/// The password of [`USER`], on the servers that ask for one.
pub const PASSWORD: &str = "s3cret";

//! One contract that every source and sink keeps, tested against its real server.
//!
//! The checks are written once, against [`adapter::Adapter`]. Each source and sink in the registry has an adapter.

mod adapter;
mod adapters;
mod flow;
mod message;
mod sinks;
mod sources;
mod suite;
#[expect(dead_code, reason = "it is shared with the tests of the command")]
#[path = "../cli/test_dir.rs"]
mod test_dir;

use flyball_component::{Registry, Role};
use flyball_test_servers::Engine;

use crate::adapter::Adapter;
use crate::adapters::{Amqp, Events, File, Http, Mail, Mqtt, Nats, Program, Sql};
use crate::test_dir::{Run, TestDir};

/// Makes the tests of each adapter, and lists their names and verbs. An adapter's variants run at the same time.
macro_rules! adapters {
    ($($(#[$needs:meta])* $name:ident: $kind:ident = $variants:expr,)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        const VERBS: &[&[&str]] = &[$($kind::VERBS),*];

        $(mod $name {
            use super::*;

            #[test]
            $(#[$needs])*
            fn keeps_the_contract() {
                suite::run(&$variants, suite::QUICK);
            }

            #[test]
            #[ignore = "moves 256 MiB"]
            fn keeps_a_backlog_out_of_memory() {
                suite::run(&$variants, suite::SLOW);
            }
        })*
    };
}

adapters! {
    jsonl: File = File::with_each_compression("jsonl"),
    json: File = File::with_each_compression("json"),
    csv: File = File::with_each_compression("csv"),
    #[ignore = "keeps the default tests short"]
    tsv: File = File::with_each_compression("tsv"),
    xml: File = File::with_each_compression("xml"),
    #[ignore = "keeps the default tests short"]
    lines: File = File::with_each_compression("txt"),
    #[ignore = "keeps the default tests short"]
    xlsx: File = File::with_each_compression("xlsx"),
    sqlite: Sql = [Sql::sqlite()],
    #[ignore = "needs postgres"]
    postgres: Sql = [Sql::on_server(Engine::Postgres)],
    #[ignore = "needs mariadbd"]
    mariadb: Sql = [Sql::on_server(Engine::Mariadb)],
    http: Http = [Http::start()],
    #[ignore = "needs nats-server"]
    nats: Nats = [Nats::start()],
    #[ignore = "needs rabbitmq-server"]
    amqp: Amqp = [Amqp::start()],
    #[ignore = "needs mosquitto and its clients"]
    mqtt: Mqtt = [Mqtt::start()],
    #[ignore = "needs aiosmtpd"]
    mail: Mail = [Mail::start()],
    program: Program = [Program],
    #[ignore = "keeps the default tests short"]
    events: Events = [Events::default()],
}

/// Nothing can be put into this source. It feeds the check that kills a writer, so that covers it.
const GENERATE: &str = "generate";

fn registry() -> Registry {
    let mut registry = Registry::default();
    flyball_connectors::register(&mut registry);
    flyball_operators::register(&mut registry);
    flyball_tasks::register(&mut registry);
    flyball_workflow_host::register(&mut registry);
    registry
}

#[test]
fn every_source_and_sink_has_an_adapter() {
    let registry = registry();
    let reference = Run::of(TestDir::new().command(&["verbs"]).spawn().unwrap()).ok();
    for heading in reference.lines().filter_map(|line| line.strip_prefix("## `")) {
        let name = heading.trim_end_matches('`');
        let verb = registry.get(name).unwrap_or_else(|| panic!("add the crate of `{name}` to `registry`"));
        let is_exempt = matches!(verb.role, Role::Operator) || name == GENERATE;
        assert!(
            is_exempt || VERBS.concat().contains(&name),
            "`{name}` needs an adapter; see CONTRIBUTING.md"
        );
    }
    assert!(reference.contains("## `read_file`"));
}

#[test]
fn every_format_has_an_adapter() {
    // The suite writes what it reads, and a task file is only read.
    for format in registry().formats.names().filter(|&name| name != "rushti") {
        assert!(NAMES.contains(&format), "add `{format}` to `adapters!`");
    }
}

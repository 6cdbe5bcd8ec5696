//! Sources that give the numbers below [`MESSAGES`], and sinks that tell which they have got.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use flyball_test_servers::{Broker, Port, Protocol};
use serde_json::Value;

use super::MESSAGES;
use crate::brokers::jetstream;
use crate::requests::post;
use crate::service::{Service, answer};
use crate::sql::database::Database;
use crate::test_dir::{Background, TestDir, steps};

#[derive(Clone, Copy, PartialEq)]
pub enum SourceKind {
    File,
    DropFolder,
    Generate,
    Cursor,
    Polling,
    Requests,
    Broker(Protocol),
}

#[derive(Clone, Copy, PartialEq)]
pub enum SinkKind {
    File,
    RolledFiles,
    ExactlyOnce(&'static str),
    Table,
    Calls,
    Broker(Protocol),
}

/// Each is started when it is first needed.
#[derive(Default)]
pub struct Brokers([OnceLock<Broker>; 3]);

pub struct Source<'a> {
    pub kind: SourceKind,
    pub step: String,
    is_drained: Box<dyn Fn() -> bool + 'a>,
}

pub struct Sink<'a> {
    pub kind: SinkKind,
    pub step: String,
    /// JSON objects with an `n`.
    records: Box<dyn Fn() -> Vec<String> + 'a>,
}

/// Clients that send each number until it is accepted.
struct Clients {
    threads: Vec<JoinHandle<()>>,
    must_end: Arc<AtomicBool>,
    _port: Port,
}

impl SourceKind {
    pub const ALL: [Self; 9] = [
        Self::File,
        Self::DropFolder,
        Self::Generate,
        Self::Cursor,
        Self::Polling,
        Self::Requests,
        Self::Broker(Protocol::Nats),
        Self::Broker(Protocol::Amqp),
        Self::Broker(Protocol::Mqtt),
    ];

    pub fn ends(self) -> bool {
        matches!(self, Self::File | Self::Generate | Self::Cursor)
    }

    pub fn can_go_back(self) -> bool {
        !matches!(self, Self::Requests | Self::Broker(Protocol::Amqp | Protocol::Mqtt))
    }
}

impl SinkKind {
    pub const ALL: [Self; 10] = [
        Self::File,
        Self::RolledFiles,
        Self::ExactlyOnce("sqlite"),
        Self::ExactlyOnce("postgres"),
        Self::ExactlyOnce("mysql"),
        Self::Table,
        Self::Calls,
        Self::Broker(Protocol::Nats),
        Self::Broker(Protocol::Amqp),
        Self::Broker(Protocol::Mqtt),
    ];

    pub fn can_be_exact(self) -> bool {
        matches!(self, Self::File | Self::RolledFiles | Self::ExactlyOnce(_))
    }
}

impl Brokers {
    fn get(&self, protocol: Protocol) -> &Broker {
        self.0[protocol as usize].get_or_init(|| {
            let mut broker = Broker::new(protocol);
            broker.start();
            broker
        })
    }

    fn reader(&self, protocol: Protocol, name: &str) -> String {
        let key = ["ack_wait: 1s, subject", "queue", "topic"][protocol as usize];
        format!("read_{}: {{url: '{}', {key}: {name}}}", protocol.name(), self.get(protocol).url())
    }

    fn writer(&self, protocol: Protocol, name: &str) -> String {
        let key = ["subject", "routing_key", "topic"][protocol as usize];
        format!("write_{}: {{url: '{}', {key}: {name}}}", protocol.name(), self.get(protocol).url())
    }

    /// Starts a flow in `dir` that copies `name` to a file, and returns once it can miss nothing.
    fn collect(&self, protocol: Protocol, name: &str, dir: &TestDir) -> Background {
        let run = dir.serve(&steps(&[&self.reader(protocol, name), "write_file: collected.jsonl"]), &[]);
        if protocol == Protocol::Mqtt {
            dir.await_log("subscribed");
        }
        run
    }
}

impl<'a> Source<'a> {
    pub fn new(kind: SourceKind, name: &str, dir: &'a TestDir, brokers: &'a Brokers) -> Self {
        let mut is_drained: Box<dyn Fn() -> bool> = Box::new(|| true);
        let step = match kind {
            SourceKind::Generate => format!("generate: {MESSAGES}"),
            SourceKind::File | SourceKind::DropFolder => {
                for part in 0..3 {
                    let numbers = (part..MESSAGES).step_by(3).map(|n| format!("{n}\n"));
                    dir.put(&format!("in/{part}.jsonl"), String::from_iter(numbers));
                }
                if kind == SourceKind::File {
                    "read_file: 'in/*.jsonl'".into()
                } else {
                    is_drained = Box::new(|| dir.list("in").is_empty());
                    "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s, done_dir: done}".into()
                }
            }
            SourceKind::Cursor | SourceKind::Polling => {
                let fill = format!(
                    "create table t (n int); with recursive s(n) as (select 0 union all select n + 1 from s where n + 1 < {MESSAGES}) insert into t select n from s"
                );
                rusqlite::Connection::open(dir.path("source.db")).unwrap().execute_batch(&fill).unwrap();
                let (limit, every) =
                    if kind == SourceKind::Polling { ("limit 150", ", every: 20ms") } else { ("", "") };
                let query = format!("select n from t where n >= $1 order by n {limit}");
                format!("read_sql: {{query: '{query}', database: 'sqlite:source.db', cursor: n{every}}}")
            }
            SourceKind::Requests => {
                let (clients, address) = Clients::start();
                is_drained = Box::new(move || clients.threads.iter().all(JoinHandle::is_finished));
                format!("read_http: {{listen: '{address}'}}")
            }
            SourceKind::Broker(protocol) => {
                // That makes the queue or the session.
                if protocol == Protocol::Mqtt {
                    brokers.collect(protocol, name, dir).stop().ok();
                }
                let fill = steps(&[&format!("generate: {MESSAGES}"), &brokers.writer(protocol, name)]);
                TestDir::new().run(&fill, &[]).ok();
                if protocol == Protocol::Nats {
                    let name = name.to_string();
                    is_drained = Box::new(move || jetstream::is_drained(brokers.get(protocol), &name));
                }
                brokers.reader(protocol, name)
            }
        };
        Self { kind, step, is_drained }
    }

    /// Whether it is known to have nothing more to send, where that can be known.
    pub fn is_drained(&self) -> bool {
        (self.is_drained)()
    }
}

impl<'a> Sink<'a> {
    pub fn new(kind: SinkKind, name: &str, dir: &'a TestDir, brokers: &Brokers) -> Self {
        let (step, records): (String, Box<dyn Fn() -> Vec<String>>) = match kind {
            SinkKind::File => {
                ("write_file: {path: out.jsonl, append: true}".into(), Box::new(|| dir.lines("out.jsonl")))
            }
            SinkKind::RolledFiles => {
                std::fs::create_dir(dir.path("out")).unwrap();
                let finished = || dir.list("out").into_iter().filter(|name| !name.starts_with('.'));
                let records = move || finished().flat_map(|name| dir.lines(&format!("out/{name}"))).collect();
                ("write_file: {path: out/a.jsonl, roll: {size: 900, every: 150ms}}".into(), Box::new(records))
            }
            SinkKind::ExactlyOnce(engine) => table(engine, true),
            SinkKind::Table => table("postgres", false),
            SinkKind::Calls => {
                let service = Service::start(|_| answer(200, &[], ""));
                let step = format!("call_http: {{url: '{}', method: POST}}\nconcurrency: 4", service.url);
                (step, Box::new(move || service.requests().into_iter().map(|request| request.body).collect()))
            }
            SinkKind::Broker(protocol) => {
                let collector = TestDir::new();
                let collector = (brokers.collect(protocol, name, &collector), collector);
                let records = move || {
                    let (_run, dir) = &collector;
                    dir.lines("collected.jsonl")
                };
                (brokers.writer(protocol, name), Box::new(records))
            }
        };
        Self { kind, step, records }
    }

    /// Leaves out a record that is being written.
    pub fn numbers(&self) -> Vec<u64> {
        let number = |record: &String| serde_json::from_str::<Value>(record).ok()?["n"].as_u64();
        (self.records)().iter().filter_map(number).collect()
    }
}

fn table(engine: &'static str, exactly_once: bool) -> (String, Box<dyn Fn() -> Vec<String>>) {
    let database = Database::new(engine);
    database.ask("create table t (n int)");
    let url = database.url.replace("test.db", database.dir.path("test.db").to_str().unwrap());
    let step = format!("write_sql: {{table: t, database: '{url}', exactly_once: {exactly_once}}}");
    let records = move || {
        let numbers: Vec<u64> = serde_json::from_str(&database.ask("select n from t")).unwrap();
        numbers.iter().map(|n| format!("{{\"n\":{n}}}")).collect()
    };
    (step, Box::new(records))
}

impl Clients {
    const COUNT: u64 = 20;

    fn start() -> (Self, String) {
        let port = Port::reserve();
        let address = format!("127.0.0.1:{port}");
        let must_end = Arc::new(AtomicBool::new(false));
        let client = |first: u64| {
            let (address, must_end) = (address.clone(), must_end.clone());
            std::thread::spawn(move || {
                for n in (first..MESSAGES).step_by(Self::COUNT as usize) {
                    while post(&address, &n.to_string()) != Some(202) && !must_end.load(Relaxed) {
                        std::thread::sleep(Duration::from_millis(20));
                    }
                }
            })
        };
        (Self { threads: (0..Self::COUNT).map(client).collect(), must_end, _port: port }, address)
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.must_end.store(true, Relaxed);
    }
}

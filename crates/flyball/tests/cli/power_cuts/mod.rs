//! Power cuts, which drop every byte and every name that has not been synced.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs::{self, File, FileTimes};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use flyball_test_servers::{Broker, Protocol};
use tempfile::TempDir;

use crate::brokers::jetstream;
use crate::requests::{address, post};
use crate::test_dir::{Background, STATE, Store, TestDir, eventually, steps};

/// A folder that a flow runs in, and the copy of what it has synced.
struct Machine {
    dir: TestDir,
    disk: TempDir,
}

impl Machine {
    fn new() -> Self {
        let disk = TempDir::new().unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/power_cuts/disk.c");
        let mut compile = Command::new("cc");
        compile
            .args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"])
            .arg(disk.path().join("disk.so"))
            .arg(source);
        assert!(compile.status().unwrap().success());
        Self { dir: TestDir::with_store(Store::Sqlite), disk }
    }

    fn preload(&self, command: &mut Command) -> Background {
        command.env("LD_PRELOAD", self.disk.path().join("disk.so")).env("POWER_CUT_DISK", self.disk.path());
        Background::new(command.spawn().unwrap())
    }

    /// All that is in the folder is on the disk when the flow starts.
    fn start(&self, flow: &str) -> Background {
        self.dir.put("flow.yaml", flow).put("logging.yaml", "log: {file: log}").put("log", "");
        let mut sync = Command::new("find");
        self.preload(sync.arg(self.dir.path("")).args(["-exec", "sync", "{}", "+"])).wait().ok();
        self.preload(self.dir.command(&["run", "flow.yaml", "--config", "logging.yaml"]).args(STATE))
    }

    fn cut_power(&self, run: Background) {
        drop(run);
        let root = self.dir.path("");
        let identity = Command::new("stat").args(["--format", "%i"]).arg(&root).output().unwrap().stdout;
        let inode = format!("{}-", String::from_utf8(identity).unwrap().trim());
        let mut copies = fs::read_dir(self.disk.path()).unwrap().map(|entry| entry.unwrap().file_name());
        let copy = copies.find(|name| name.to_str().unwrap().starts_with(&inode)).unwrap();
        for entry in fs::read_dir(&root).unwrap().map(Result::unwrap) {
            let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
        self.restore(copy.to_str().unwrap(), &root);
    }

    fn restore(&self, copy: &str, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        for line in fs::read_to_string(self.disk.path().join(copy)).unwrap_or_default().lines() {
            match Vec::from_iter(line.splitn(3, ' '))[..] {
                [_, _, "." | ".."] => {}
                [copy, "d", name] => self.restore(copy, &folder.join(name)),
                [copy, _, name] => {
                    write_unchanging(
                        &folder.join(name),
                        &fs::read(self.disk.path().join(copy)).unwrap_or_default(),
                    );
                }
                _ => panic!("{line}"),
            }
        }
    }
}

/// An input file is known by its time of change too.
fn write_unchanging(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
    File::open(path).unwrap().set_times(FileTimes::new().set_modified(SystemTime::UNIX_EPOCH)).unwrap();
}

fn numbers(lines: Vec<String>) -> Vec<u64> {
    let mut numbers = Vec::from_iter(lines.iter().map(|line| line.parse().unwrap()));
    numbers.sort_unstable();
    numbers
}

/// Posts the numbers of `round` from several clients, and cuts the power right after the last answer.
fn post_and_cut(machine: &Machine, flow: &str, round: u64) {
    let run = machine.start(flow);
    let address = &address(&machine.dir);
    std::thread::scope(|scope| {
        for client in 0..4 {
            let own = (0..10).map(move |index| 40 * round + 10 * client + index);
            scope.spawn(|| {
                own.for_each(|n| assert!(matches!(post(address, &n.to_string()), Some(200 | 202))))
            });
        }
    });
    machine.cut_power(run);
}

#[test]
fn what_a_request_has_been_answered_for_is_in_its_file() {
    for last in ["map: .", "reply: {}"] {
        let machine = Machine::new();
        let flow = steps(&["read_http: {listen: 0}", "write_file: out/${ . % 2 }/deep.jsonl", last]);
        for round in 0..2 {
            post_and_cut(&machine, &flow, round);
            let lines = [0, 1].map(|part| machine.dir.lines(&format!("out/{part}/deep.jsonl"))).concat();
            assert_eq!(numbers(lines), Vec::from_iter(0..40 * round + 40));
        }
    }
}

#[test]
fn its_key_is_remembered() {
    let machine = Machine::new();
    let flow = steps(&["read_http: {listen: 0}", "dedupe: .", "write_file: out.jsonl"]);
    for _ in 0..2 {
        post_and_cut(&machine, &flow, 0);
        assert_eq!(numbers(machine.dir.lines("out.jsonl")), Vec::from_iter(0..40));
    }
}

#[test]
fn or_it_is_in_the_buffer() {
    let machine = Machine::new();
    let flow = |wait: &str| {
        steps(&[
            "read_http: {listen: 0}",
            &format!("name: slow\nbuffer: 40KiB\ndelay: {wait}"),
            "write_file: out.jsonl",
        ])
    };
    (0..3).for_each(|round| post_and_cut(&machine, &flow("1h"), round));
    let _run = machine.start(&flow("1ms"));
    eventually(|| numbers(machine.dir.lines("out.jsonl")) == Vec::from_iter(0..120));
}

#[test]
fn a_file_that_is_in_done_dir_has_its_records_in_the_output_once() {
    for write in
        ["write_file: out/all.jsonl", "write_file: {path: out/part.jsonl, roll: {size: 100, every: 1s}}"]
    {
        let machine = Machine::new();
        let dir = &machine.dir;
        for file in 0..6 {
            let records = String::from_iter((50 * file..50 * file + 50).map(|n| format!("{n}\n")));
            write_unchanging(&dir.path(&format!("in/{file}.jsonl")), records.as_bytes());
        }
        let read = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s, done_dir: done}";
        let flow = steps(&[read, "throttle: 200/s", write]);
        for left in [5, 3, 0] {
            let run = machine.start(&flow);
            eventually(|| dir.list("in").len() <= left);
            machine.cut_power(run);
        }
        let run = machine.start(&flow);
        let written = || {
            let finished = dir.list("out").into_iter().filter(|name| !name.starts_with('.'));
            numbers(finished.flat_map(|name| dir.lines(&format!("out/{name}"))).collect())
        };
        eventually(|| dir.list("in").is_empty() && written().len() >= 300);
        drop(run);
        assert_eq!(written(), Vec::from_iter(0..300), "{write}");
    }
}

#[test]
fn the_output_of_a_run_that_has_succeeded_stays() {
    let machine = Machine::new();
    let dir = &machine.dir;
    dir.put("in/a.jsonl", "1\n2\n");
    let flow = steps(&["read_file: {path: 'in/*.jsonl', done_dir: done}", "write_file: out/a.jsonl"]);
    machine.start(&flow).wait().ok();
    machine.cut_power(Background::new(Command::new("true").spawn().unwrap()));
    assert_eq!(
        (dir.read("out/a.jsonl"), dir.list("in"), dir.list("done")),
        ("1\n2\n".into(), vec![], vec!["a.jsonl".into()])
    );
}

#[test]
#[ignore = "needs nats-server and rabbitmq-server"]
fn what_a_broker_has_had_acknowledged_is_in_the_file() {
    for (protocol, read, write) in
        [(Protocol::Nats, "ack_wait: 1s, subject", "subject"), (Protocol::Amqp, "queue", "routing_key")]
    {
        let mut broker = Broker::new(protocol);
        broker.start();
        let (kind, url) = (protocol.name(), broker.url());
        let machine = Machine::new();
        let dir = &machine.dir;
        let flow = steps(&[
            &format!("read_{kind}: {{url: '{url}', {read}: cut}}"),
            "throttle: 1000/s",
            "write_file: out.jsonl",
        ]);
        let mut run = machine.start(&flow);
        TestDir::new()
            .run(&steps(&["generate: 2000", &format!("write_{kind}: {{url: '{url}', {write}: cut}}")]), &[])
            .ok();
        for reached in [600, 1200, 1800] {
            eventually(|| dir.lines("out.jsonl").len() >= reached);
            machine.cut_power(run);
            run = machine.start(&flow);
        }
        eventually(|| BTreeSet::from_iter(dir.lines("out.jsonl")).len() == 2000);
        if protocol == Protocol::Nats {
            eventually(|| jetstream::is_drained(&broker, "cut"));
            machine.cut_power(run);
            assert_eq!(numbers(dir.lines("out.jsonl")), Vec::from_iter(0..2000));
        }
    }
}

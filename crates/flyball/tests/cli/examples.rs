//! The larger flows in `examples`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::Value;

use crate::service::{Service, answer};
use crate::test_dir::{Background, Run, TestDir, eventually, json_lines, kill, repository, shared};

fn start(dir: &TestDir, command: &str, example: &str, flags: &[&str]) -> std::process::Child {
    dir.command(&[command, repository().join("examples").join(example).to_str().unwrap()])
        .args(flags)
        .spawn()
        .unwrap()
}

/// The rows of both tables for the order `id` of `make-xml-orders.yaml`.
fn rows_of_order(id: u64) -> (String, Vec<String>) {
    let (quantity, prices) = (1 + id % 7, (0..id % 3).map(|line| id % 500 * 100 + line * 35 + 10));
    let amount = |cents: u64| format!("{}.{:02}", cents / 100, cents % 100);
    let customer = ["Hafen Köln AG", "Fish & Chips Ltd", "大阪商会"][id as usize % 3];
    let line = |(at, price)| format!("{id} {} SKU-{} {quantity} {}", at + 1, id % 9000 + at, amount(price));
    (
        format!("{id} {customer} {}", amount(quantity * prices.clone().sum::<u64>())),
        (0..).zip(prices).map(line).collect(),
    )
}

fn load_orders(count: u64) {
    let dir = TestDir::new();
    Run::of(start(&dir, "run", "make-xml-orders.yaml", &["--set", &format!("count={count}")])).ok();
    let load = || start(&dir, "run", "load-orders.yaml", &["--state", "state", "--stats", "stats.jsonl"]);
    let database = rusqlite::Connection::open(dir.path("shop.db")).unwrap();
    let last =
        || database.query_row("select max(id) from orders", [], |row| row.get::<_, i64>(0)).unwrap_or(0);
    for share in [50, 10] {
        let run = load();
        eventually(|| last() as u64 > count / share);
        kill(run);
    }
    Run::of(load()).ok();
    let peak = json_lines(&dir.read("stats.jsonl")).last().unwrap()["peak_memory"].as_u64().unwrap();
    assert!(peak < 100 << 20, "{peak} bytes");
    let assert_rows = |query: &str, mut expected: Box<dyn Iterator<Item = String>>| {
        let mut statement = database.prepare(query).unwrap();
        for row in statement.query_map([], |row| row.get::<_, String>(0)).unwrap() {
            assert_eq!(row.ok(), expected.next());
        }
        assert_eq!(expected.next(), None);
    };
    let orders = (0..count).filter(|id| id % 10 != 9).map(rows_of_order);
    assert_rows(
        "select concat_ws(' ', id, customer, total) from orders order by id",
        Box::new(orders.clone().map(|rows| rows.0)),
    );
    assert_rows(
        "select concat_ws(' ', order_id, line, sku, quantity, price) from order_lines order by order_id, line",
        Box::new(orders.flat_map(|rows| rows.1)),
    );
}

#[test]
fn xml_orders_with_duplicates_give_exactly_their_rows_after_kills() {
    load_orders(20_000);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn so_do_a_million_in_under_100_mib() {
    load_orders(1_000_000);
}

/// The cells of each row, from the statement's id on.
fn rows(dir: &TestDir, name: &str) -> Vec<String> {
    dir.lines(&format!("out/{name}.csv"))
        .iter()
        .skip(1)
        .map(|row| row.split_once(',').unwrap().1.trim().into())
        .collect()
}

#[test]
fn statements_are_checked_exactly_and_a_file_that_is_dropped_twice_adds_nothing() {
    let (dir, statement) =
        (TestDir::new(), std::fs::read(repository().join("examples/statement.xml")).unwrap());
    for name in ["march.xml", "march-again.xml"] {
        let run = Background::new(start(&dir, "run", "statements.yaml", &["--state", "state"]));
        dir.put(&format!("statements/{name}"), &statement);
        eventually(|| dir.path("statements/done").join(name).exists());
        run.stop().ok();
        assert_eq!(
            rows(&dir, "balanced"),
            [
                "2026-03-02,0001234567,EUR,0.10,0.20,0.30,0.00",
                "2026-03-04,0001234567,EUR,-120.24,0,-120.24,0.00"
            ]
        );
        assert_eq!(
            rows(&dir, "mismatches"),
            ["2026-03-03,0001234567,EUR,0.30,-120.55,-120.24,0.01,the entries do not add up"]
        );
    }
}

#[test]
#[ignore = "needs the public sets"]
fn the_public_statements_are_all_judged_although_they_share_ids() {
    let dir = TestDir::new();
    for path in std::fs::read_dir(shared().join("public/camt053")).unwrap().map(|entry| entry.unwrap().path())
    {
        dir.put(
            &format!("statements/{}", path.file_name().unwrap().display()),
            std::fs::read(&path).unwrap(),
        );
    }
    Run::of(start(&dir, "run", "statements.yaml", &["--set", "watch=false"])).ok();
    let verdicts = |name| {
        Vec::from_iter(rows(&dir, name).iter().map(|row| row.splitn(3, ',').last().unwrap().to_string()))
    };
    assert_eq!(verdicts("balanced"), ["EUR,18.15,8.85,27.00,0.00", "EUR,27.00,-7.00,20.00,0.00"]);
    let currencies = "EUR/SEK,18.15,8.85,-27.00,,the currencies differ";
    assert_eq!(
        verdicts("mismatches"),
        ["EUR,18.150,8.850,27.050,0.050,the entries do not add up", currencies, currencies, currencies]
    );
}

#[test]
fn a_healthy_partner_gets_all_its_webhooks_while_others_get_none_and_replay_brings_the_rest() {
    const EVENTS: usize = 400;
    let (dir, is_open) = (TestDir::new(), Arc::new(AtomicBool::new(false)));
    // Together they are more than the queues of one branch hold.
    dir.put(
        "events.jsonl",
        String::from_iter(
            (0..EVENTS).map(|id| format!("{{\"id\":{id},\"text\":\"{}\"}}\n", "x".repeat(20_000))),
        ),
    );
    let accepted = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let id = |body: &str| serde_json::from_str::<Value>(body).unwrap()["id"].as_u64().unwrap();
    let (gate, taken) = (is_open.clone(), accepted.clone());
    let throttling = Service::start(move |request| {
        eventually(|| request.repeats < 3 || gate.load(SeqCst));
        let is_refused = request.repeats < 3 || request.in_flight > 8;
        taken.lock().unwrap().extend((!is_refused).then(|| id(&request.body)));
        answer(if is_refused { 429 } else { 204 }, &[], "")
    });
    let [healthy, revived] = [(); 2].map(|()| Service::start(|_| answer(204, &[], "")));
    let dead =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let run = |command, first: &[&str], archive: &str| {
        let sets = [
            format!("billing={}", healthy.url),
            format!("shipping={}", throttling.url),
            format!("archive={archive}"),
            "events=events.jsonl".into(),
            "patience=2ms".into(),
        ];
        start(
            &dir,
            command,
            "webhooks.yaml",
            &Vec::from_iter(first.iter().copied().chain(sets.iter().flat_map(|set| ["--set", set]))),
        )
    };
    let ids =
        |service: &Service| BTreeSet::from_iter(service.requests().iter().map(|request| id(&request.body)));
    let delivery = Background::new(run("run", &[], &dead));
    eventually(|| healthy.requests().len() == EVENTS);
    assert!(accepted.lock().unwrap().is_empty());
    is_open.store(true, SeqCst);
    delivery.wait().fails(1, &["failed and went to out/undelivered.jsonl"]);
    Run::of(run("replay", &["out/undelivered.jsonl", "--elastic", "false"], &revived.url)).ok();
    assert_eq!(
        [healthy.requests().len(), ids(&healthy).len(), accepted.lock().unwrap().len(), ids(&revived).len()],
        [EVENTS; 4]
    );
    assert_eq!(dir.read("out/undelivered.jsonl"), "");
}

//! Kills flows at seeded random moments, for every pair of a source and a sink, with random steps between them.
//!
//! No message may be lost, and none doubled where `flyball check` promises that. `FLYBALL_KILLS` is the least number of
//! kills, and `FLYBALL_SEED` the seed of the first case.

mod ends;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::test_dir::{Background, Run, STATE, TestDir, comes_true, json_lines, steps};
use ends::{Brokers, Sink, SinkKind, Source, SourceKind};

const MESSAGES: u64 = 600;
const MAX_KILLS_IN_A_CASE: u64 = 10;
const MAX_LAST_RUNS: u32 = 20;
const CASES_AT_ONCE: usize = 4;

/// Each passes every message on once, some of them out of order.
const STEPS: [&[&str]; 9] = [
    &["map: ."],
    &["delay: '${ .n % 5 }ms'\nordered: false"],
    &["aggregate: {key: .n % 3, within: 30ms}", "split: ."],
    &["aggregate: {size: 7, within: 100ms}", "split: ."],
    &["map: '., .'", "dedupe: .n"],
    &["map: '[., .]'", "split: .", "delay: 1ms", "join: {}", "map: .[0]"],
    &["buffer: 16KiB\ndelay: 2ms\nordered: false"],
    &["buffer: 1MiB\nmap: ."],
    &["scope: {steps: [delay: 1ms, write_file: inner.jsonl]}\nconcurrency: 4"],
];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// Gives how often it was killed.
fn run_case(seed: u64, source: SourceKind, sink: SinkKind, max_kills: u64, brokers: &Brokers) -> u64 {
    let mut random = Rng::with_seed(seed);
    let dir = TestDir::new();
    let name = format!("case{seed}");
    let sink = Sink::new(sink, &format!("{name}out"), &dir, brokers);
    let source = Source::new(source, &name, &dir, brokers);
    let (before, after) = (STEPS[random.usize(..STEPS.len())], STEPS[random.usize(..STEPS.len())]);
    let after = if after == before { &[] } else { after };
    let last = format!("name: last\n{}", sink.step);
    let flow = steps(
        &[&[&*source.step, "map: '{n: (.n? // .)}'"], before, &["throttle: 800/s"], after, &[&last]].concat(),
    );
    let context = format!("seed {seed}:\n{flow}");
    let checked =
        Run::of(dir.put("flow.yaml", &flow).command(&["check", "--json", "flow.yaml"]).spawn().unwrap()).ok();
    let writers = json_lines(&checked)[0]["writers"].clone();
    let is_exact =
        |writer: &serde_json::Value| writer["step"] == "last" && writer["guarantee"] == "exactly_once";
    let is_exactly_once = writers.as_array().unwrap().iter().any(is_exact);
    assert_eq!(is_exactly_once, source.kind.can_go_back() && sink.kind.can_be_exact(), "{context}");

    let mut kills = 0;
    while kills < max_kills {
        let mut child = dir.start(&flow, &STATE);
        let deadline = Instant::now() + Duration::from_millis(random.u64(..450));
        while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        match Run::of(child) {
            Run { code: None, .. } => kills += 1,
            Run { code: Some(0), .. } => break,
            failed => panic!("{}\n{context}", failed.err),
        }
    }
    let missing = || &BTreeSet::from_iter(0..MESSAGES) - &BTreeSet::from_iter(sink.numbers());
    let has_all = || missing().is_empty();
    // What the killed run has left may look complete, so a stop can come before this one has begun or has redone that.
    for attempt in 0..MAX_LAST_RUNS {
        let run = Background::new(dir.start(&flow, &STATE));
        let ended = if source.kind.ends() {
            run.wait()
        } else {
            std::thread::sleep(Duration::from_millis(200) * attempt);
            assert!(
                comes_true(|| source.is_drained() && has_all()),
                "{:?} are lost, with {context}",
                missing()
            );
            run.stop()
        };
        assert!(matches!(ended.code, None | Some(0)), "{}\n{context}", ended.err);
        if ended.code == Some(0) && (source.kind.ends() || has_all()) {
            break;
        }
    }
    assert!(comes_true(has_all), "{:?} are lost, with {context}", missing());
    if is_exactly_once {
        assert_eq!(sink.numbers().len() as u64, MESSAGES, "some are doubled, with {context}");
    }
    kills
}

/// Goes round the pairs until it has been through all and has made `min_kills`.
fn run_pairs(sources: &[SourceKind], sinks: &[SinkKind], min_kills: u64, max_kills: u64) {
    let pairs = sources.iter().flat_map(|&source| sinks.iter().map(move |&sink| (source, sink)));
    let pairs = Vec::from_iter(pairs.filter(|&(source, sink)| match sink {
        SinkKind::RolledFiles => !source.ends(),
        SinkKind::ExactlyOnce(_) => source.can_go_back(),
        _ => true,
    }));
    let first = setting("FLYBALL_SEED").unwrap_or(0);
    let (cases, kills) = (AtomicU64::new(0), AtomicU64::new(0));
    let brokers = Brokers::default();
    std::thread::scope(|scope| {
        for _ in 0..CASES_AT_ONCE {
            scope.spawn(|| {
                while cases.load(Relaxed) < pairs.len() as u64 || kills.load(Relaxed) < min_kills {
                    let seed = first + cases.fetch_add(1, Relaxed);
                    let (source, sink) = pairs[seed as usize % pairs.len()];
                    kills.fetch_add(run_case(seed, source, sink, max_kills, &brokers), Relaxed);
                }
            });
        }
    });
    println!("{} kills in {} cases of {} pairs", kills.into_inner(), cases.into_inner(), pairs.len());
}

#[test]
fn none_is_lost_or_doubled_between_files_and_sqlite() {
    use {SinkKind as To, SourceKind as From};
    let sources = [From::File, From::DropFolder, From::Generate, From::Cursor, From::Polling];
    run_pairs(&sources, &[To::File, To::RolledFiles, To::ExactlyOnce("sqlite")], 0, 4);
}

#[test]
#[ignore = "needs all databases and brokers"]
fn none_is_lost_or_doubled_between_any_source_and_sink() {
    match setting("FLYBALL_KILLS") {
        Some(kills) => run_pairs(&SourceKind::ALL, &SinkKind::ALL, kills, MAX_KILLS_IN_A_CASE),
        None => run_pairs(&SourceKind::ALL, &SinkKind::ALL, 0, 2),
    }
}

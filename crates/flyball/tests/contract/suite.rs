//! Runs the checks on one adapter. Each either passes, fails, or is listed with the reason why it does not apply.
//!
//! `FLYBALL_CHECK=KilledReader` runs one check alone, and `FLYBALL_SEED=7` chooses other moments for the kills.

use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;

use crate::adapter::{Adapter, Check, Sandbox, Server, Sink, Source};
use crate::flow::Flow;
use crate::message::{assert_at_least_once, numbered};
use crate::{sinks, sources};

/// The checks of a round run at the same time.
pub type Rounds = &'static [&'static [Check]];

pub const QUICK: Rounds = &[
    &[
        Check::KilledWriter,
        Check::KilledEndlessWriter,
        Check::RefusedMessage,
        Check::OversizedMessage,
        Check::ChangedSink,
        Check::WrittenText,
        Check::WrittenTypes,
        Check::KilledReader,
        Check::SlowConsumer,
        Check::ChangedSource,
        Check::ReadText,
        Check::ReadTypes,
    ],
    &[Check::ServerRestart],
];
pub const SLOW: Rounds = &[&[Check::Backlog]];

pub fn run(variants: &[impl Adapter], rounds: Rounds) {
    let failed: Vec<_> = rounds.iter().flat_map(|round| run_round(variants, round)).collect();
    assert!(failed.is_empty(), "these checks have failed: {failed:?}");
}

/// Gives the names of the checks that fail.
fn run_round(variants: &[impl Adapter], round: &[Check]) -> Vec<String> {
    let chosen = env::var("FLYBALL_CHECK").ok();
    thread::scope(|scope| {
        let mut running = Vec::new();
        for adapter in variants {
            for &check in round {
                let name = format!("{check:?}{}", adapter.variant());
                if chosen.as_ref().is_none_or(|chosen| name.starts_with(chosen)) {
                    let builder = thread::Builder::new().name(name.clone());
                    let thread = builder.spawn_scoped(scope, move || run_check(adapter, check)).unwrap();
                    running.push((name, thread));
                }
            }
        }
        let mut failed = Vec::new();
        for (name, thread) in running {
            match thread.join() {
                Ok(Ok(time)) => println!("{name} has passed in {time:.1?}"),
                Ok(Err(reason)) => println!("{name} does not apply: {reason}"),
                Err(_) => failed.push(name),
            }
        }
        failed
    })
}

/// Gives the time that it has taken, or the reason why it does not apply.
fn run_check(adapter: &impl Adapter, check: Check) -> Result<Duration, &'static str> {
    if let Some(reason) = adapter.exemption(check) {
        return Err(reason);
    }
    let source = adapter.as_source();
    let sink = adapter.as_sink();
    let start = Instant::now();
    let sandbox = &Sandbox::new(check);
    let seed = env::var("FLYBALL_SEED").map_or(1, |seed| seed.parse().expect("FLYBALL_SEED is a number"));
    let random = &mut Rng::with_seed(seed);
    match check {
        Check::KilledWriter => sinks::a_killed_writer_loses_nothing(sink?, sandbox, random),
        Check::KilledEndlessWriter => sinks::what_was_acknowledged_survives_a_kill(sink?, sandbox, random),
        Check::RefusedMessage => sinks::a_refused_message_fails_alone(sink?, sandbox),
        Check::OversizedMessage => sinks::an_oversized_message_fails_alone(sink?, sandbox),
        Check::ChangedSink => sinks::a_changed_sink_writes_where_it_says_now(sink?, sandbox),
        Check::WrittenText => sinks::awkward_text_is_written_unchanged(sink?, sandbox),
        Check::WrittenTypes => sinks::every_type_is_written_unchanged(sink?, sandbox),
        Check::KilledReader => sources::a_killed_reader_loses_nothing(source?, sandbox, random),
        Check::SlowConsumer => sources::a_slow_consumer_gets_each_message_once(source?, sandbox),
        Check::Backlog => sources::a_backlog_stays_out_of_memory(source?, sandbox),
        Check::ChangedSource => sources::a_changed_source_reads_what_it_says_now(source?, sandbox),
        Check::ReadText => sources::awkward_text_is_read_unchanged(source?, sandbox),
        Check::ReadTypes => sources::every_type_is_read_unchanged(source?, sandbox),
        Check::ServerRestart => {
            a_restart_of_the_server_loses_nothing(adapter.as_server()?, source?, sink?, sandbox, random)
        }
    }
    Ok(start.elapsed())
}

/// A writer and a reader are both at work when the server goes.
fn a_restart_of_the_server_loses_nothing(
    server: &dyn Server,
    source: &dyn Source,
    sink: &dyn Sink,
    sandbox: &Sandbox,
    random: &mut Rng,
) {
    let messages = numbered(0..sinks::COUNT);
    let (before, after) = messages.split_at(sinks::COUNT / 2);
    let input = sandbox.channel("in");
    let output = sandbox.channel("out");
    let mut step = sink.sink(&output);
    if server.needs_retry() {
        step += "\nretry: {attempts: 1000, max_delay: 500ms}";
    }

    let mut reader = sources::start_reader(source, &input, &["throttle: 100/s"]);
    server.save_channels();
    source.put(&input, before);
    reader.until("a message has come", |reader| reader.printed() > 0);
    let mut writer = Flow::start(&sandbox.dir, "writer", &sinks::steady_writer(&step));
    let moment = random.usize(1..sinks::COUNT / 4);
    writer.until("the moment of the restart", |writer| writer.printed() >= moment);
    server.restart();
    source.put(&input, after);

    writer.ends_with(0);
    assert_at_least_once(&sink.stored(&output), &messages);
    assert_at_least_once(&sources::finish(reader, sandbox, &messages), &messages);
}

//! The checks of sinks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

use crate::adapter::{Sandbox, Sink};
use crate::adapters::post;
use crate::flow::Flow;
use crate::message::{
    FROM_NUMBER, Message, all_types, assert_at_least_once, assert_exactly_once, awkward_texts, numbered,
    to_lines,
};
use crate::test_dir::{PRINT, json_lines};

/// The messages of a steady writer. It takes long enough for a checkpoint to fall among them.
pub const COUNT: usize = 160;
/// Each adapter's server has a limit below this.
const OVERSIZED_BYTES: usize = 1200 << 10;

/// A flow that writes [`COUNT`] messages, and prints a line for each that the sink has passed on.
pub fn steady_writer(sink: &str) -> [String; 4] {
    [format!("generate: {{count: {COUNT}, every: 5ms}}"), FROM_NUMBER.into(), sink.into(), PRINT.into()]
}

pub fn a_killed_writer_loses_nothing(adapter: &dyn Sink, sandbox: &Sandbox, random: &mut Rng) {
    let channel = sandbox.channel("out");
    let exactly_once = adapter.exactly_once_sink(&channel);
    let flow = steady_writer(&exactly_once.clone().unwrap_or_else(|| adapter.sink(&channel)));
    // The first kill is likely to come after a checkpoint, and the second before the next.
    for moment in [random.usize(COUNT * 3 / 4..COUNT * 7 / 8), random.usize(1..COUNT / 8)] {
        let mut writer = Flow::start(&sandbox.dir, "writer", &flow);
        let outcome = writer.try_until("the moment of the kill", |writer| writer.printed() >= moment);
        assert!(matches!(outcome, Ok(()) | Err(Some(0))), "{}", writer.log());
        writer.kill();
    }
    Flow::start(&sandbox.dir, "writer", &flow).ends_with(0);
    match exactly_once {
        Some(_) => assert_exactly_once(&adapter.stored(&channel), &numbered(0..COUNT)),
        None => assert_at_least_once(&adapter.stored(&channel), &numbered(0..COUNT)),
    }
}

/// A flow without end, whose source cannot go back. It answers a request once the sink has passed its message on.
fn start_endless_writer<'a>(sandbox: &'a Sandbox, sink: &str) -> Flow<'a> {
    let source = format!("read_http: {{listen: {}}}", sandbox.port);
    let mut writer = Flow::start(&sandbox.dir, "writer", &[&source, sink]);
    writer.until("it listens", |writer| writer.log().contains("listening on"));
    writer
}

fn is_acknowledged(sandbox: &Sandbox, message: &Message) -> bool {
    post(&sandbox.port, "/", &message.json()).is_ok_and(|status| status == 202)
}

pub fn what_was_acknowledged_survives_a_kill(adapter: &dyn Sink, sandbox: &Sandbox, random: &mut Rng) {
    let channel = sandbox.channel("out");
    let sink = adapter.sink(&channel);
    let next = AtomicUsize::new(0);
    for _ in 0..3 {
        let moment = next.load(Relaxed) + random.usize(1..15);
        thread::scope(|scope| {
            let mut writer = start_endless_writer(sandbox, &sink);
            // The client has a request in flight at the kill, and sends that one again to the next run.
            scope.spawn(|| {
                while is_acknowledged(sandbox, &Message::new(next.load(Relaxed))) {
                    next.fetch_add(1, Relaxed);
                }
            });
            writer.until("the moment of the kill", |_| next.load(Relaxed) >= moment);
            writer.kill();
        });
    }
    let writer = start_endless_writer(sandbox, &sink);
    let last = next.into_inner();
    assert!(is_acknowledged(sandbox, &Message::new(last)), "{}", writer.log());
    writer.kill();
    assert_at_least_once(&adapter.stored(&channel), &numbered(0..last + 1));
}

pub fn a_changed_sink_writes_where_it_says_now(adapter: &dyn Sink, sandbox: &Sandbox) {
    let runs = [(sandbox.channel("old"), numbered(0..3)), (sandbox.channel("new"), numbered(3..6))];
    for (channel, messages) in &runs {
        let writer = start_endless_writer(sandbox, &format!("name: sink\n{}", adapter.sink(channel)));
        assert!(messages.iter().all(|message| is_acknowledged(sandbox, message)), "{}", writer.log());
        writer.kill();
    }
    for (channel, messages) in &runs {
        assert_exactly_once(&adapter.stored(channel), messages);
    }
}

/// Writes `messages` in one run, and gives the numbers of those that have failed.
fn write(sandbox: &Sandbox, sink: &str, messages: &[Message]) -> Vec<usize> {
    sandbox.dir.put("messages.jsonl", to_lines(messages));
    let mut writer = Flow::start(&sandbox.dir, "writer", &["read_file: messages.jsonl", sink]);
    let outcome = writer.try_until("it ends", |_| false);
    let letters = json_lines(&sandbox.dir.lines("writer.dead").join("\n"));
    assert_eq!(outcome, Err(Some(i32::from(!letters.is_empty()))), "{}", writer.log());
    for letter in &letters {
        println!(
            "{}: message {} has failed: {:.300}",
            sandbox.name,
            letter["message"]["n"],
            letter["error"].to_string()
        );
    }
    letters.iter().map(|letter| letter["message"]["n"].as_u64().unwrap() as usize).collect()
}

/// Bad messages come first, next to each other, and last.
fn bad_messages_fail_alone(adapter: &dyn Sink, sandbox: &Sandbox, sink: &str, bad: fn(usize) -> Message) {
    let positions = [0, 7, 8, 19];
    let messages =
        Vec::from_iter((0..20).map(|n| if positions.contains(&n) { bad(n) } else { Message::new(n) }));
    let mut failed = write(sandbox, sink, &messages);
    failed.sort_unstable();
    assert_eq!(failed, positions);
    let others = Vec::from_iter(messages.into_iter().filter(|message| !positions.contains(&message.n)));
    assert_exactly_once(&adapter.stored(&sandbox.channel("out")), &others);
}

pub fn a_refused_message_fails_alone(adapter: &dyn Sink, sandbox: &Sandbox) {
    let sink = adapter.refusing_sink(&sandbox.channel("out"));
    bad_messages_fail_alone(adapter, sandbox, &sink, |n| Message::with_note(n, "refuse"));
}

pub fn an_oversized_message_fails_alone(adapter: &dyn Sink, sandbox: &Sandbox) {
    let sink = adapter.sink(&sandbox.channel("out"));
    bad_messages_fail_alone(adapter, sandbox, &sink, |n| Message::large(n, OVERSIZED_BYTES));
}

/// The messages from `optional` on may fail. No message may be changed.
fn is_written_unchanged(adapter: &dyn Sink, sandbox: &Sandbox, mut messages: Vec<Message>, optional: usize) {
    let channel = sandbox.channel("out");
    let failed = write(sandbox, &adapter.sink(&channel), &messages);
    messages.retain(|message| message.n < optional || !failed.contains(&message.n));
    let expected = Vec::from_iter(messages.into_iter().map(|message| adapter.as_stored(message)));
    assert_exactly_once(&adapter.stored(&channel), &expected);
}

pub fn awkward_text_is_written_unchanged(adapter: &dyn Sink, sandbox: &Sandbox) {
    let mut messages = awkward_texts();
    let optional = messages.len();
    // Some targets cannot hold these.
    for text in ["nul \0 byte", "control \u{1}\u{1b}\u{7f}", "no character \u{ffff}"] {
        messages.push(Message::with_note(messages.len(), text));
    }
    is_written_unchanged(adapter, sandbox, messages, optional);
}

pub fn every_type_is_written_unchanged(adapter: &dyn Sink, sandbox: &Sandbox) {
    is_written_unchanged(adapter, sandbox, all_types(), usize::MAX);
}

//! The checks of sources.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::adapter::{Channel, Sandbox, Source};
use crate::flow::Flow;
use crate::message::{
    Message, all_types, assert_at_least_once, assert_exactly_once, awkward_texts, from_lines, numbered,
};
use crate::test_dir::PRINT;

/// Holds up the first message, and so all others, until the file `go` is there.
const GATE: &str =
    r#"run: {command: [sh, -c, 'touch held; until [ -e go ]; do sleep 0.05; done'], into: gate}"#;

/// Starts a flow that takes the channel's messages through `steps` to the file `read.jsonl`, and prints them.
pub fn start_reader<'a>(adapter: &dyn Source, channel: &Channel<'a>, steps: &[&str]) -> Flow<'a> {
    let mut flow = adapter.source(channel);
    flow[0].insert_str(0, "name: source\n");
    let keep = ["write_file: {path: read.jsonl, append: true}", PRINT];
    flow.extend(steps.iter().chain(&keep).map(|step| step.to_string()));
    let mut reader = Flow::start(&channel.sandbox.dir, "reader", &flow);
    adapter.await_subscription(&mut reader);
    reader
}

fn has_read(sandbox: &Sandbox, messages: &[Message]) -> bool {
    let text = std::fs::read(sandbox.dir.path("read.jsonl")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let whole_lines = text.rsplit_once('\n').map_or("", |(lines, _)| lines);
    if whole_lines.lines().count() < messages.len() {
        return false;
    }
    let numbers = BTreeSet::from_iter(from_lines(whole_lines).iter().map(|message| message.n));
    messages.iter().all(|message| numbers.contains(&message.n))
}

/// Stops the reader once it has `messages`, and gives all that its runs have read.
pub fn finish(mut reader: Flow, sandbox: &Sandbox, messages: &[Message]) -> Vec<Message> {
    reader.until("all messages have come", |_| {
        let letters = sandbox.dir.lines("reader.dead");
        assert!(letters.is_empty(), "messages have failed: {:.1000}", letters.join("\n"));
        has_read(sandbox, messages)
    });
    reader.stop();
    from_lines(&sandbox.dir.read("read.jsonl"))
}

/// Runs `check` while another thread puts the messages.
fn while_putting(
    adapter: &dyn Source,
    channel: &Channel,
    messages: &[Message],
    check: impl FnOnce(&ScopedJoinHandle<()>),
) {
    thread::scope(|scope| {
        let putting = scope.spawn(|| adapter.put(channel, messages));
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&putting)));
        channel.sandbox.close();
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
    });
}

pub fn a_killed_reader_loses_nothing(adapter: &dyn Source, sandbox: &Sandbox, random: &mut Rng) {
    let channel = sandbox.channel("in");
    let messages = numbered(0..160);
    let start = || start_reader(adapter, &channel, &["throttle: 200/s"]);
    let mut reader = start();
    while_putting(adapter, &channel, &messages, |_| {
        for moment in [random.usize(1..20), random.usize(80..120)] {
            reader.until("the moment of the kill", |reader| reader.printed() >= moment);
            reader.kill();
            reader = start();
        }
        // The file may be whole already. This message shows that the last run has gone back to its checkpoint.
        let last = [Message::new(messages.len())];
        adapter.put(&channel, &last);
        let all = [&messages[..], &last].concat();
        let found = finish(reader, sandbox, &all);
        if adapter.is_read_exactly_once() {
            assert_exactly_once(&found, &all);
        }
        assert_at_least_once(&found, &all);
    });
}

pub fn a_slow_consumer_gets_each_message_once(adapter: &dyn Source, sandbox: &Sandbox) {
    let channel = sandbox.channel("in");
    let messages = numbered(0..40);
    let mut reader = start_reader(adapter, &channel, &[GATE]);
    while_putting(adapter, &channel, &messages, |_| {
        reader.until("a message is held", |_| sandbox.dir.path("held").exists());
        thread::sleep(adapter.ack_deadline().unwrap_or_default() + Duration::from_millis(500));
        sandbox.dir.put("go", "");
        assert_exactly_once(&finish(reader, sandbox, &messages), &messages);
    });
}

pub fn a_backlog_stays_out_of_memory(adapter: &dyn Source, sandbox: &Sandbox) {
    const BACKLOG_BYTES: usize = 256 << 20;
    const MAX_MEMORY: usize = 200 << 20;
    let channel = sandbox.channel("in");
    let messages = Vec::from_iter((0..512).map(|n| Message::large(n, BACKLOG_BYTES / 512)));
    let mut reader = start_reader(adapter, &channel, &[GATE]);
    while_putting(adapter, &channel, &messages, |putting| {
        reader.until("a message is held", |_| sandbox.dir.path("held").exists());
        reader.until("all is put", |_| putting.is_finished() || adapter.is_put_answered_by_the_reader());
        let mut peak = 0;
        let mut grown = Instant::now();
        reader.until("its memory has stopped growing", |reader| {
            if reader.memory() > peak + (1 << 20) {
                peak = reader.memory();
                grown = Instant::now();
            }
            grown.elapsed() > Duration::from_secs(2)
        });
        sandbox.dir.put("go", "");
        println!("The reader has taken {} MiB", peak >> 20);
        assert!(peak < MAX_MEMORY);
        reader.kill();
    });
}

/// The step keeps its name, and its consumer or session, but is given another channel.
pub fn a_changed_source_reads_what_it_says_now(adapter: &dyn Source, sandbox: &Sandbox) {
    let old = sandbox.channel("old");
    let new = sandbox.channel("new");
    let messages = numbered(0..130);
    let (before, after) = messages.split_at(120);
    let reader = start_reader(adapter, &old, &[]);
    adapter.put(&old, before);
    finish(reader, sandbox, before);
    if !adapter.is_put_answered_by_the_reader() {
        adapter.put(&old, &numbered(1000..1010));
    }

    let mut reader = start_reader(adapter, &new, &[]);
    adapter.put(&new, after);
    if let Some(warning) = adapter.warning_of_changed_source() {
        return reader.until("it has warned", |reader| reader.log().contains(warning));
    }
    match reader.try_until("the new messages have come", |_| has_read(sandbox, after)) {
        Ok(()) => assert_exactly_once(&finish(reader, sandbox, after), &messages),
        // It may refuse, if it says what is in its way.
        Err(code) => {
            let log = reader.log();
            assert!(matches!(code, Some(1 | 2)) && log.contains(old.part), "{code:?}: {log}");
            assert_exactly_once(&from_lines(&sandbox.dir.read("read.jsonl")), before);
            println!("The changed source is refused: {log}");
        }
    }
}

fn is_read_unchanged(adapter: &dyn Source, sandbox: &Sandbox, messages: Vec<Message>) {
    let channel = sandbox.channel("in");
    let reader = start_reader(adapter, &channel, &[]);
    adapter.put(&channel, &messages);
    let expected = Vec::from_iter(messages.into_iter().map(|message| adapter.as_read(message)));
    assert_exactly_once(&finish(reader, sandbox, &expected), &expected);
}

pub fn awkward_text_is_read_unchanged(adapter: &dyn Source, sandbox: &Sandbox) {
    is_read_unchanged(adapter, sandbox, awkward_texts());
}

pub fn every_type_is_read_unchanged(adapter: &dyn Source, sandbox: &Sandbox) {
    is_read_unchanged(adapter, sandbox, all_types());
}

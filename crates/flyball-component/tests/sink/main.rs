//! What the runtime does for every batch sink.

mod batch_sizes;
mod harness;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError, SinkOptions};
use flyball_engine::{Message, MessageError, Origin, Retryability};
use harness::{Report, StepKeys};
use parking_lot::Mutex;
use tokio::sync::Barrier;

type Answer = Result<Vec<Outcome>, SinkError>;

/// Each call of a sink, as the items of a write or as `reset`.
type Calls = Arc<Mutex<Vec<String>>>;

/// Answers each write with `answer`, which is given the number of earlier writes. It cannot encode 13.
struct MemorySink<F> {
    answer: F,
    calls: Calls,
}

impl<F: AsyncFn(usize, Vec<u32>) -> Answer + Send + Sync + 'static> BatchSink for MemorySink<F> {
    type Item = u32;

    fn encode(&self, message: &Message, _origin: &dyn Origin) -> Result<u32, MessageError> {
        match number(message) {
            13 => Err(MessageError::new("encode", 422, "unlucky")),
            number => Ok(number),
        }
    }

    async fn write(&self, items: &Items<u32>) -> Answer {
        let earlier_writes = self.calls.lock().iter().filter(|call| *call != "reset").count();
        self.calls.lock().push(format!("{:?}", &items[..]));
        (self.answer)(earlier_writes, items.to_vec()).await
    }

    fn reset(&self) {
        self.calls.lock().push("reset".into());
    }
}

fn number(message: &Message) -> u32 {
    message.value().to_text().parse().unwrap()
}

fn run(
    count: i64,
    keys: StepKeys,
    options: SinkOptions,
    answer: impl AsyncFn(usize, Vec<u32>) -> Answer + Send + Sync + 'static,
) -> (Report, Vec<String>) {
    let calls = Calls::default();
    let sink = MemorySink { answer, calls: calls.clone() };
    let report = harness::run(count, keys, |context| sink::build(sink, options, context));
    (report, calls.lock().clone())
}

fn options() -> SinkOptions {
    SinkOptions::new("memory://here")
}

fn retry(settings: &'static str) -> StepKeys {
    StepKeys { retry: Some(settings), ..StepKeys::default() }
}

fn written(items: &[u32]) -> Answer {
    Ok(vec![Outcome::Written; items.len()])
}

fn busy() -> MessageError {
    MessageError::new("test", 500, "busy").with_retryability(Retryability::Transient, None)
}

#[test]
fn each_message_gets_the_outcome_of_its_own_item() {
    let (report, calls) = run(15, StepKeys::default(), options(), async |_, items| {
        let outcome = |item| match item {
            0 => Outcome::Written,
            1 => Outcome::Failed(busy()),
            14 => Outcome::WrittenWith("last".into()),
            _ => Outcome::Rejected(MessageError::new("test", 400, "refused")),
        };
        Ok(items.into_iter().map(outcome).collect())
    });
    assert_eq!(calls, ["[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14]"]);
    assert_eq!(report.passed, ["0", "last"]);
    assert_eq!(report.failed[..2], ["1: busy", "2: refused"]);
    assert_eq!(report.failed[11..], ["12: refused", "13: unlucky"]);
    assert!(report.is_acknowledged && report.applies_retry);
}

#[test]
fn a_retry_repeats_only_what_has_failed() {
    let (report, calls) = run(4, retry(r#"{"delay": "1ms"}"#), options(), async |earlier, items| {
        let outcome = |item| match item {
            1 if earlier == 0 => Outcome::Failed(busy()),
            2 => Outcome::Rejected(busy()),
            3 => Outcome::Failed(busy()),
            _ => Outcome::Written,
        };
        Ok(items.into_iter().map(outcome).collect())
    });
    assert_eq!(calls, ["[0, 1, 2, 3]", "[1, 3]", "[3]"]);
    assert_eq!(report.passed, ["0", "1"]);
    assert_eq!(report.failed, ["2: busy", "3: busy (after 3 attempts)"]);
}

#[test]
fn retry_when_sees_each_failed_message_but_only_the_first_of_a_failed_batch() {
    let keys = retry(r#"{"delay": "1ms", "when": ".message == 0"}"#);
    let (report, calls) = run(2, keys, options(), async |earlier, items| match earlier {
        0 => Err(SinkError::Failed(busy())),
        1 => Ok(vec![Outcome::Failed(busy()); 2]),
        _ => written(&items),
    });
    assert_eq!(calls, ["[0, 1]", "[0, 1]", "[0]"]);
    assert_eq!(report.passed, ["0"]);
    assert_eq!(report.failed, ["1: busy (after 2 attempts)"]);
}

#[test]
fn an_outage_is_waited_out_and_logged_once_and_later_batches_wait_for_it() {
    let options = SinkOptions { max_batch_messages: 3, ..options() };
    let (report, calls) = run(5, StepKeys::default(), options, async |earlier, items| match earlier {
        0 => Err(SinkError::Unavailable("refused".into())),
        1 => Ok(vec![Outcome::Unconfirmed("lost".into()), Outcome::Written]),
        _ => written(&items),
    });
    assert_eq!(calls, ["[0, 1, 2]", "reset", "[0, 1, 2]", "reset", "[0, 2]", "[3, 4]"]);
    assert_eq!(report.passed, ["0", "1", "2", "3", "4"]);
    let expected = [
        "warning out: cannot connect to memory://here (refused); retrying until it answers",
        "info out: connected to memory://here",
    ];
    assert_eq!(report.log, expected);
}

#[test]
fn a_silent_target_is_reconnected() {
    let options = SinkOptions { silence_timeout: Some(Duration::from_millis(5)), ..options() };
    let (report, calls) = run(1, StepKeys::default(), options, async |earlier, items| match earlier {
        0 => pending().await,
        _ => written(&items),
    });
    assert_eq!(calls, ["[0]", "reset", "[0]"]);
    assert_eq!(report.passed, ["0"]);
    assert!(report.log[0].contains("(no answer within 5ms)"), "{:?}", report.log);
}

#[test]
fn a_timeout_fails_only_what_has_not_been_written() {
    let keys = StepKeys { timeout: Some(Duration::from_millis(5)), ..StepKeys::default() };
    let options = SinkOptions { tunes_batch_size: false, ..options() };
    let (report, _) = run(2, keys, options, async |earlier, _| match earlier {
        0 => Ok(vec![Outcome::Written]),
        _ => pending().await,
    });
    assert_eq!(report.passed, ["0"]);
    assert_eq!(report.failed, ["1: no result within 5ms; `timeout` sets this limit"]);
}

#[test]
fn a_batch_that_times_out_is_retried_in_parts_and_in_order() {
    let keys = StepKeys { timeout: Some(Duration::from_millis(500)), ..retry(r#"{"delay": "1ms"}"#) };
    let stored = Arc::new(Mutex::new(Vec::new()));
    let store = stored.clone();
    let (report, calls) = run(5, keys, options(), async move |earlier, items| {
        if earlier == 1 {
            return pending().await;
        }
        store.lock().extend_from_slice(&items);
        written(&items)
    });
    let size = |call: &String| call.split(',').count();
    assert_eq!((&*calls[0], &*calls[2]), ("[0]", "reset"));
    assert!(calls[3..].iter().all(|call| size(call) <= size(&calls[1]).div_ceil(2)), "{calls:?}");
    assert_eq!((&*stored.lock(), report.failed.len()), (&vec![0, 1, 2, 3, 4], 0));
}

#[test]
fn no_batch_is_written_after_a_failure_that_ends_the_job() {
    for (has_dead_letters, writes, passed) in [(false, 2, 3), (true, 4, 7)] {
        let keys = StepKeys { has_dead_letters, ..StepKeys::default() };
        let options = SinkOptions { max_batch_messages: 2, tunes_batch_size: false, ..options() };
        let (report, calls) = run(8, keys, options, async |earlier, items| match earlier {
            1 => Ok(vec![Outcome::Written, Outcome::Rejected(busy())]),
            _ => written(&items),
        });
        assert_eq!((calls.len(), report.passed.len()), (writes, passed), "{calls:?}");
    }
}

#[test]
fn a_target_that_hangs_does_not_cost_a_timeout_for_each_message() {
    for (has_dead_letters, writes) in [(false, &["[0]"][..]), (true, &["[0]", "[1]", "[2, 3, 4, 5]"])] {
        let timeout = Some(Duration::from_millis(1));
        let keys = StepKeys { timeout, has_dead_letters, ..StepKeys::default() };
        let (report, mut calls) = run(6, keys, options(), async |_, _| pending().await);
        calls.retain(|call| call != "reset");
        assert_eq!(calls, writes);
        assert_eq!(report.failed.len(), 6);
    }
}

#[test]
fn an_error_that_cannot_pass_ends_the_run_with_nothing_acknowledged() {
    let certificate =
        "memory://here: bad certificate; to trust your own authority, name its file in SSL_CERT_FILE";
    let cases = [
        (SinkError::Fatal("the disk is full".into()), "the disk is full"),
        (SinkError::Unusable("wrong login".into()), "memory://here: wrong login (in step `out`)"),
        (SinkError::Unavailable("bad certificate".into()), certificate),
    ];
    for (error, expected) in cases {
        let (report, _) = run(2, StepKeys::default(), options(), async move |_, _| Err(error.clone()));
        assert_eq!(report.result, Err(expected.into()));
        assert!(report.passed.is_empty() && !report.is_acknowledged);
    }
}

#[test]
fn concurrency_cuts_the_messages_into_overlapping_writes_up_to_what_the_sink_allows() {
    let keys = StepKeys { concurrency: Some(8), ..StepKeys::default() };
    let options = SinkOptions { max_in_flight: 3, ..options() };
    let all_in_flight = Barrier::new(3);
    let (report, calls) = run(6, keys, options, async move |_, items| {
        all_in_flight.wait().await;
        written(&items)
    });
    assert_eq!(calls, ["[0, 1]", "[2, 3]", "[4, 5]"]);
    assert_eq!(report.passed, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn a_blocking_sink_runs_outside_tokio_and_takes_no_retry() {
    let options = SinkOptions { is_blocking: true, ..options() };
    let (report, _) = run(1, StepKeys::default(), options, async |_, _| {
        let is_in_runtime = tokio::runtime::Handle::try_current().is_ok();
        Ok(vec![Outcome::WrittenWith(is_in_runtime.into())])
    });
    assert_eq!(report.passed, ["false"]);
    assert!(!report.applies_retry);
}

#[test]
fn routed_messages_are_written_by_sink_and_passed_on_in_their_order() {
    let calls = Calls::default();
    let answer = async |_, items: Vec<u32>| written(&items);
    let sinks = [0, 1].map(|_| Arc::new(MemorySink { answer, calls: calls.clone() }));
    let route = move |message: &Message, _: &dyn Origin| Ok(sinks[number(message) as usize % 2].clone());
    let report =
        harness::run(5, StepKeys::default(), |context| sink::build_routed(route, options(), context));
    assert_eq!(*calls.lock(), ["[0, 2, 4]", "[1, 3]"]);
    assert_eq!(report.passed, ["0", "1", "2", "3", "4"]);
}

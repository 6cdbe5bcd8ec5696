//! Sinks that write a batch at a time, and the limit on their writes in flight.

use std::num::NonZeroUsize;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use flyball_engine::*;
use flyball_json::Value;
use parking_lot::Mutex;

use crate::simulation::{Simulation, threading};
use crate::steps::{Shared, after, numbers, sink, text};

type Outcomes = Result<Vec<Result<Option<Value>, MessageError>>, JobError>;

struct Function<F> {
    write: F,
    max_in_flight: usize,
}

impl<F: Fn(Vec<String>, &WriteContext<'_>) -> Outcomes + Send + Sync> BatchWriter for Function<F> {
    fn write_batch(&self, batch: &[(&Message, &dyn Origin)], context: &WriteContext<'_>) -> Outcomes {
        (self.write)(batch.iter().map(|(message, _)| text(message)).collect(), context)
    }

    fn max_in_flight(&self) -> usize {
        self.max_in_flight
    }
}

fn batch_sink(
    max_in_flight: usize,
    write: impl Fn(Vec<String>, &WriteContext<'_>) -> Outcomes + Send + Sync + 'static,
) -> Step {
    Step::new("batches", Work::BatchSink(Box::new(Function { write, max_in_flight })))
}

/// Writes one message to a request, as many at once as the limit allows. The service refuses those past `capacity`,
/// and they are tried again.
fn service(simulation: &Arc<Simulation>, max_in_flight: usize, capacity: usize) -> Step {
    let simulation = simulation.clone();
    let overloaded = MessageError::new("test", 503, "busy").with_retryability(Retryability::Overloaded, None);
    batch_sink(max_in_flight, move |texts, context| {
        let mut left = texts.len();
        while left > 0 {
            let writes: Vec<_> = (0..context.limit().min(left)).map(|_| context.tuning().start()).collect();
            context.set_backlog(left > writes.len());
            simulation.pass(Duration::from_millis(100));
            left -= writes.len().min(capacity);
            for (index, write) in writes.into_iter().enumerate() {
                write.finish((index >= capacity).then_some(&overloaded));
            }
        }
        Ok(vec![Ok(None); texts.len()])
    })
}

fn run(simulation: &Arc<Simulation>, count: usize, step: Step, elastic: bool) -> (Job, Shared) {
    let mut graph = Graph::default();
    let (source, record) = numbers(count, 1000);
    let source = graph.add(source);
    graph.add(after(source, step));
    let job = simulation.start(graph, &threading(Model::Dynamic, 3, elastic));
    simulation.run_with_ticks(&job);
    (job, record)
}

#[test]
fn each_message_is_passed_on_replaced_or_failed_in_order() {
    for (seed, model) in [Model::Manual, Model::Dedicated, Model::Dynamic].into_iter().enumerate() {
        let outcome = |text: &String| match text.parse::<usize>().unwrap() % 3 {
            0 => Ok(None),
            1 => Ok(Some(format!("id {text}").into())),
            _ => Err(MessageError::new("test", 400, "refused")),
        };
        let mut graph = Graph::default();
        let (source, read) = numbers(6000, 2500);
        let source = graph.add(source);
        let step = batch_sink(1, move |texts, _| Ok(texts.iter().map(outcome).collect()));
        assert!(step.work.is_sink());
        let batches = graph.add(after(source, step));
        let (passed_sink, passed) = sink("passed", false);
        graph.add(after(batches, passed_sink));
        let (mut failed_sink, failed) = sink("failed", false);
        failed_sink.inputs.push(Input(batches, Port::Error));
        graph.add(failed_sink);

        let simulation = Simulation::new(seed as u64);
        let job = simulation.start(graph, &threading(model, 2, true));
        simulation.run_with_ticks(&job);
        job.finish().unwrap();

        let expected =
            (0..2000).flat_map(|third| [format!("{}", 3 * third), format!("id {}", 3 * third + 1)]);
        assert_eq!(passed.lock().written, Vec::from_iter(expected));
        let expected = (0..2000).map(|third| format!("{}!", 3 * third + 2));
        assert_eq!(failed.lock().written, Vec::from_iter(expected));
        assert_eq!(read.lock().acks, [true; 3]);
        let report = &job.report()[1];
        assert_eq!((report.received, report.sent, report.failed), (6000, 4000, 2000));
    }
}

#[test]
fn a_batch_that_cannot_be_written_stops_the_job_and_is_not_acknowledged() {
    let step = batch_sink(1, |_, _| Err(JobError::Fatal("the database is gone".into())));
    let (job, record) = run(&Simulation::new(1), 10, step, true);
    assert_eq!(job.finish().unwrap_err().to_string(), "the database is gone");
    assert_eq!(record.lock().acks, [false]);
}

#[test]
fn a_writer_that_leaves_out_an_outcome_fails_the_job() {
    let (job, record) = run(&Simulation::new(1), 10, batch_sink(1, |_, _| Ok(Vec::new())), true);
    assert!(job.finish().unwrap_err().to_string().contains("one outcome for each message"));
    assert_eq!(record.lock().acks, [false]);
}

#[test]
fn the_limit_is_one_by_default_and_never_above_what_the_writer_can_do() {
    let fixed = |limit| Some(Concurrency::Max(NonZeroUsize::new(limit).unwrap()));
    let auto = Some(Concurrency::Auto);
    let cases = [
        (8, None, true, 1),
        (8, fixed(5), true, 5),
        (8, fixed(50), true, 8),
        (8, auto, false, 3),
        (1, fixed(5), true, 1),
        (1, auto, true, 1),
    ];
    for (max_in_flight, concurrency, elastic, expected) in cases {
        let simulation = Simulation::new(1);
        let mut step = service(&simulation, max_in_flight, usize::MAX);
        step.concurrency = concurrency;
        let (job, _) = run(&simulation, 2000, step, elastic);
        job.finish().unwrap();
        let report = &job.report()[1];
        assert_eq!((report.level, report.peak_concurrency), (expected, expected), "{concurrency:?}");
        assert_eq!((report.received, report.running), (2000, 0));
        assert!(simulation.changes().iter().all(|change| change.name != "batches"));
    }
}

#[test]
fn an_automatic_limit_finds_what_the_service_takes() {
    let simulation = Simulation::new(1);
    let mut step = service(&simulation, 1000, 20);
    step.concurrency = Some(Concurrency::Auto);
    let (job, _) = run(&simulation, 20_000, step, true);
    job.finish().unwrap();
    let report = &job.report()[1];
    assert!((12..=30).contains(&report.level), "{report:?}");
    assert!(report.peak_concurrency >= 20, "{report:?}");
    let is_logged = |change: &Change| change.name == "batches" && change.setting == Setting::Concurrency;
    assert!(simulation.changes().iter().any(is_logged));
}

#[test]
fn an_attempt_that_is_dropped_is_no_longer_in_flight() {
    let step = batch_sink(4, |texts, context| {
        for _ in 0..3 {
            drop(context.tuning().start());
        }
        Ok(vec![Ok(None); texts.len()])
    });
    let (job, _) = run(&Simulation::new(1), 10, step, true);
    job.finish().unwrap();
    let report = &job.report()[1];
    assert_eq!((report.peak_concurrency, report.running), (1, 0));
}

/// Runs a sink on real threads, with a backlog. The first batch goes on only when the second has been taken, and then
/// fails its last message if `fails`. Gives the job, and the messages in the order in which they were written.
fn with_a_batch_ahead(fails: bool) -> (Job, Vec<String>) {
    let written = Arc::new(Mutex::new(Vec::new()));
    let record = written.clone();
    let (taken, next_is_taken) = mpsc::channel();
    let next_is_taken = Mutex::new(next_is_taken);
    let step = batch_sink(1, move |texts, context| {
        let is_first = texts[0] == "0";
        if is_first {
            next_is_taken.lock().recv_timeout(Duration::from_secs(60)).unwrap();
        } else {
            taken.send(()).unwrap();
        }
        context.wait_for_turn()?;
        let mut outcomes = vec![Ok(None); texts.len()];
        record.lock().extend(texts);
        if is_first && fails {
            *outcomes.last_mut().unwrap() = Err(MessageError::new("test", 400, "refused"));
        } else {
            context.pass_turn();
        }
        Ok(outcomes)
    });
    let mut graph = Graph::default();
    let source = graph.add(numbers(200_000, 1000).0);
    graph.add(after(source, step));
    let job =
        Job::start("job", graph, &threading(Model::Dynamic, 2, true), Arc::new(ThreadRuntime::default()));
    assert!(job.wait(Duration::from_secs(60)));
    (job, written.lock().clone())
}

#[test]
fn a_batch_that_is_taken_ahead_of_time_is_written_in_its_turn() {
    let (job, written) = with_a_batch_ahead(false);
    job.finish().unwrap();
    assert!(written.into_iter().eq((0..200_000).map(|number| number.to_string())));
}

#[test]
fn a_batch_that_is_taken_ahead_of_time_is_not_written_if_the_one_before_ends_the_job() {
    let (job, written) = with_a_batch_ahead(true);
    assert!(job.finish().unwrap_err().to_string().contains("refused"));
    assert_eq!(written.len() as u64, job.report()[1].received);
    assert_eq!(job.report()[1].sent + 1, written.len() as u64);
}

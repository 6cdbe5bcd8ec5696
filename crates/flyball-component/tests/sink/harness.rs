//! Runs a sink over the numbers from 0, and records what comes of them.
//!
//! How the engine gathers messages depends on timing. So it is sent one message, for which the sink is given them all.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::retry::RetrySettings;
use flyball_component::settings::{Compiler, Limits};
use flyball_component::state::RunState;
use flyball_component::{
    BuildContext, Built, FlowContext, InnerSteps, Level, Loader, Logger, Nesting, Policy,
};
use flyball_engine::{
    Ack, Batch, BatchWriter, Concurrency, Graph, Input, Job, JobError, Message, MessageError, Origin, Port,
    Preferences, Pull, Source, SourceProjection, Step, ThreadRuntime, Threading, Work, WriteContext,
};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node};
use parking_lot::Mutex;

type Recorded<T> = Arc<Mutex<Vec<T>>>;
type MessageResult = Result<Option<Value>, MessageError>;

/// The keys of the step.
#[derive(Default)]
pub struct StepKeys {
    /// As JSON.
    pub retry: Option<&'static str>,
    pub timeout: Option<Duration>,
    pub concurrency: Option<usize>,
    /// Whether a step reads its errors, so that a failure does not end the job.
    pub has_dead_letters: bool,
}

pub struct Report {
    pub result: Result<(), String>,
    /// The messages that the step has passed on, as text.
    pub passed: Vec<String>,
    /// `MESSAGE: DETAIL` for each that has failed.
    pub failed: Vec<String>,
    pub log: Vec<String>,
    pub is_acknowledged: bool,
    pub applies_retry: bool,
}

pub fn run(count: i64, keys: StepKeys, build: impl FnOnce(&BuildContext<'_>) -> Built) -> Report {
    let log = Recorded::default();
    let lines = log.clone();
    let logger = Logger::to_lines(Level::Info, move |line| lines.lock().push(line.to_string()));
    let built = build_step(&keys, logger, build);

    let Work::BatchSink(writer) = built.work else { panic!("it is not a batch sink") };
    let acks = Recorded::default();
    let results = Recorded::default();
    let source = OneMessage { is_sent: false, acks: acks.clone() };
    let writer = AllNumbers { writer, count, results: results.clone() };

    let mut graph = Graph::default();
    let source = graph.add(Step::new("in", Work::Source(Box::new(source))));
    let mut step = Step::new("out", Work::BatchSink(Box::new(writer)));
    step.inputs.push(Input(source, Port::Output(0)));
    step.concurrency = keys.concurrency.and_then(NonZeroUsize::new).map(Concurrency::Max);
    let out = graph.add(step);
    if keys.has_dead_letters {
        let mut reader = Step::new("dead", Work::BatchSink(Box::new(Discard)));
        reader.inputs.push(Input(out, Port::Error));
        graph.add(reader);
    }

    let threading = Threading::decide(Preferences::default(), NonZeroUsize::MIN, true);
    let job = Job::start("test", graph, &threading, Arc::new(ThreadRuntime::default()));
    assert!(job.wait(Duration::from_secs(30)), "the job hangs");
    let mut report = Report {
        result: job.finish().map_err(|error| error.to_string()),
        passed: Vec::new(),
        failed: Vec::new(),
        log: log.lock().clone(),
        is_acknowledged: *acks.lock() == [true],
        applies_retry: built.capabilities.applies_retry,
    };
    for (number, result) in results.lock().iter().enumerate() {
        match result {
            Ok(None) => report.passed.push(number.to_string()),
            Ok(Some(value)) => report.passed.push(value.to_text().into()),
            Err(error) => report.failed.push(format!("{number}: {error}")),
        }
    }
    report
}

fn build_step(keys: &StepKeys, log: Logger, build: impl FnOnce(&BuildContext<'_>) -> Built) -> Built {
    let compiler = Compiler::new(&Limits::default(), log.clone());
    let compile_retry = |json: &str| {
        let settings: RetrySettings = Node::value(&json.parse().unwrap()).read("`retry`", &compiler).unwrap();
        Arc::new(settings.compile(&compiler).unwrap())
    };
    let policy = Policy { retry: keys.retry.map(compile_retry), timeout: keys.timeout, ..Policy::default() };
    let flow = FlowContext {
        name: "test".into(),
        id: String::new(),
        registry: Default::default(),
        services: Default::default(),
        shared: Default::default(),
        info: Default::default(),
        state: RunState::new(false),
        files: Default::default(),
        reads: Default::default(),
        secrets: Default::default(),
        log,
        is_replay: false,
        is_test: false,
    };
    build(&BuildContext {
        flow: &flow,
        verb: "write_memory",
        step: "out",
        settings: &Node::value(&Value::Null),
        compiler: &compiler,
        policy: &policy,
        nesting: &Nesting::default(),
        loader: &NoLoader,
    })
}

struct OneMessage {
    is_sent: bool,
    acks: Recorded<bool>,
}

impl Source for OneMessage {
    fn pull(&mut self, _projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        if self.is_sent {
            return Ok(Pull::End);
        }
        self.is_sent = true;
        let acks = self.acks.clone();
        let ack = Ack::new(move |is_done| acks.lock().push(is_done));
        Ok(Pull::Batch(Batch::new(Arc::new(NoOrigin), [Value::Null].into_iter(), ack)))
    }
}

struct NoOrigin;

impl Origin for NoOrigin {
    fn meta(&self, _record: u32) -> Object {
        Object::new()
    }

    fn location(&self, _record: u32) -> String {
        String::new()
    }
}

/// Gives `writer` the numbers in place of the one message.
struct AllNumbers {
    writer: Box<dyn BatchWriter>,
    count: i64,
    results: Recorded<MessageResult>,
}

impl BatchWriter for AllNumbers {
    fn write_batch(
        &self,
        batch: &[(&Message, &dyn Origin)],
        context: &WriteContext<'_>,
    ) -> Result<Vec<MessageResult>, JobError> {
        let (message, origin) = batch[0];
        let numbers = Vec::from_iter((0..self.count).map(|number| message.result(0, number.into())));
        let numbers = Vec::from_iter(numbers.iter().map(|number| (number, origin)));
        *self.results.lock() = self.writer.write_batch(&numbers, context)?;
        Ok(vec![Ok(None)])
    }

    fn max_in_flight(&self) -> usize {
        self.writer.max_in_flight()
    }
}

struct Discard;

impl BatchWriter for Discard {
    fn write_batch(
        &self,
        batch: &[(&Message, &dyn Origin)],
        _context: &WriteContext<'_>,
    ) -> Result<Vec<MessageResult>, JobError> {
        Ok(vec![Ok(None); batch.len()])
    }
}

struct NoLoader;

impl Loader for NoLoader {
    fn inner_steps(&self, _file: Option<&Path>, _is_transaction: bool) -> Result<InnerSteps, ConfigError> {
        panic!("a sink has no inner steps")
    }

    fn is_port_read(&self, _port: &str) -> bool {
        false
    }

    fn report(&self, _error: ConfigError) {
        panic!("the sink's settings are right")
    }
}

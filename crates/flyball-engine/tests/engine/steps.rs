//! Small steps whose messages are strings, and which record what happens to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::*;
use flyball_json::{Object, Value};
use parking_lot::Mutex;

/// What happened at a source or sink.
#[derive(Default)]
pub struct Record {
    pub is_repeatable: bool,
    pub pulled: usize,
    /// For each barrier, how many messages had been admitted or written when it passed.
    pub barriers: BTreeMap<u64, usize>,
    pub admitted: usize,
    pub acks: Vec<bool>,
    pub written: Vec<String>,
    pub committed: bool,
}

pub type Shared = Arc<Mutex<Record>>;

/// A message's text. For a failed message, the text that failed.
pub fn text(message: &Message) -> String {
    match message.value() {
        Value::Object(dead_letter) => format!("{}!", words(dead_letter.get(&"message".into()).unwrap())),
        value => words(value),
    }
}

fn words(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("({})", items.iter().map(words).collect::<Vec<_>>().join(",")),
        value => value.as_str().unwrap().into(),
    }
}

pub fn after(step: StepId, mut next: Step) -> Step {
    next.inputs.push(Input(step, Port::Output(0)));
    next
}

struct Numbers {
    texts: Box<dyn Iterator<Item = String> + Send>,
    batch: usize,
    record: Shared,
}

pub struct Numbered(pub usize);

pub fn source(
    name: &str,
    texts: impl Iterator<Item = String> + Send + 'static,
    batch: usize,
) -> (Step, Shared) {
    let record = Shared::default();
    let numbers = Numbers { texts: Box::new(texts), batch, record: record.clone() };
    let mut step = Step::new(name, Work::Source(Box::new(numbers)));
    step.on_barrier = note_barriers(&record, |record| record.admitted);
    (step, record)
}

fn note_barriers(record: &Shared, count: fn(&Record) -> usize) -> Option<BarrierListener> {
    let record = record.clone();
    Some(Box::new(move |passage| {
        let mut record = record.lock();
        let count = count(&record);
        assert!(record.barriers.insert(passage.barrier, count).is_none());
    }))
}

pub fn numbers(count: usize, batch: usize) -> (Step, Shared) {
    source("numbers", (0..count).map(|number| number.to_string()), batch)
}

impl Source for Numbers {
    fn pull(&mut self, _projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        let values: Vec<Value> = self.texts.by_ref().take(self.batch).map(Value::from).collect();
        if values.is_empty() {
            return Ok(Pull::End);
        }
        let first = self.record.lock().pulled;
        self.record.lock().pulled += values.len();
        let record = self.record.clone();
        let ack = Ack::new(move |done| record.lock().acks.push(done));
        Ok(Pull::Batch(Batch::new(Arc::new(Numbered(first)), values.into_iter(), ack)))
    }

    fn admitted(&mut self) {
        let mut record = self.record.lock();
        record.admitted = record.pulled;
    }

    fn is_repeatable(&self) -> bool {
        self.record.lock().is_repeatable
    }
}

impl Origin for Numbered {
    fn meta(&self, record: u32) -> Object {
        Object::from_iter([("id", self.location(record).into())])
    }

    fn location(&self, record: u32) -> String {
        format!("number {}", self.0 + record as usize)
    }
}

/// The ports and texts that come of one text, or none if it fails.
pub type Results = Option<Vec<(usize, String)>>;

struct Function<F>(F);

pub fn transform(name: &str, function: impl Fn(&str) -> Results + Send + Sync + 'static) -> Step {
    Step::new(name, Work::Transform(Box::new(Function(function))))
}

impl<F: Fn(&str) -> Results + Send + Sync> Transform for Function<F> {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            let Some(results) = self.0(&text(&message)) else {
                context.fail(&message, MessageError::new("test", 400, "refused"));
                continue;
            };
            for (position, (port, text)) in results.into_iter().enumerate() {
                context.send(port, message.result(position, text.into()));
            }
        }
    }
}

pub fn async_operator(
    name: &str,
    function: impl Fn(&str) -> (Duration, Results) + Send + Sync + 'static,
) -> Step {
    Step::new(name, Work::Async(Box::new(Function(function))))
}

impl<F: Fn(&str) -> (Duration, Results) + Send + Sync> AsyncOperator for Function<F> {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let (wait, results) = self.0(&text(message));
        let sleep = call_context.sleep(wait);
        Ok(Box::pin(async move {
            sleep.await;
            let results = results.ok_or_else(|| MessageError::new("test", 400, "refused"))?;
            Ok(results.into_iter().map(|(_, text)| text.into()).collect())
        }))
    }
}

pub fn locks(names: impl Fn(&str) -> Vec<String> + Send + Sync + 'static) -> Option<Box<dyn LockNames>> {
    Some(Box::new(Function(names)))
}

impl<F: Fn(&str) -> Vec<String> + Send + Sync> LockNames for Function<F> {
    fn names(&self, message: &Message, _origin: &dyn Origin) -> Result<Vec<Arc<str>>, MessageError> {
        Ok(self.0(&text(message)).into_iter().map(Arc::from).collect())
    }
}

struct Scope(Option<Arc<Permits>>);

/// A step that runs those which `fill` adds after its input. A transaction keeps their locks.
pub fn scope(name: &str, is_transaction: bool, fill: impl FnOnce(&mut Graph, StepId) -> StepId) -> Step {
    let mut inner = Graph::default();
    let input = inner.add(Step::new("input", Work::ScopeInput));
    let last = fill(&mut inner, input);
    inner.add(after(last, Step::new("output", Work::ScopeOutput)));
    let connections = is_transaction.then(|| Permits::new(3, "a connection".into()));
    let mut step = Step::new(name, Work::Async(Box::new(Scope(connections))));
    step.inner = Some(inner);
    step
}

impl AsyncOperator for Scope {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let connections = self.0.clone();
        let message = message.clone();
        let origin = origin.clone();
        let mut call_context = call_context.clone();
        Ok(Box::pin(async move {
            if let Some(connections) = connections {
                call_context =
                    call_context.acquire(LockTarget::Transaction(connections), &message, &*origin).await?;
            }
            call_context.run_steps(&message, &*origin, None, false).await
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Steps { has_effects: false, uses_pool: false, is_tuned: false }
    }
}

pub struct Lines;

struct Collect {
    unflushed: Vec<String>,
    record: Shared,
}

pub fn sink(name: &str, with_encoder: bool) -> (Step, Shared) {
    let record = Shared::default();
    let writer = Collect { unflushed: Vec::new(), record: record.clone() };
    let encoder = with_encoder.then(|| Box::new(Lines) as Box<dyn Encoder>);
    let mut step = Step::new(name, Work::Sink(encoder, Box::new(writer)));
    step.on_barrier = note_barriers(&record, |record| record.written.len());
    (step, record)
}

impl Encoder for Lines {
    /// Leaves some messages to the writer, as a real encoder may.
    fn encode(&self, message: &Message, _origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        let text = text(message);
        out.extend(text.bytes().chain([b'\n']));
        !text.starts_with("77")
    }
}

impl Writer for Collect {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        self.unflushed.extend(str::from_utf8(bytes).unwrap().lines().map(String::from));
        Ok(())
    }

    fn write(&mut self, message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        self.unflushed.push(text(message));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if self.unflushed.iter().any(|text| text == "fills the disk") {
            return Err(JobError::Fatal("the disk is full".into()));
        }
        self.record.lock().written.append(&mut self.unflushed);
        Ok(())
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.record.lock().committed = true;
        Ok(())
    }
}

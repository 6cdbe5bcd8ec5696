//! Random graphs give the same output under every model, thread count and queue size, and finish.
//!
//! A message is `number path`, and each step adds itself to the path. The expected output comes from
//! applying the steps one after another to whole lists.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flyball_engine::*;

use crate::buffer::MemoryBuffer;
use crate::simulation::{Simulation, threading};
use crate::steps::{Results, Shared, after, async_operator, sink, source, transform};

pub const MODELS: [Model; 4] = [Model::Manual, Model::Dedicated, Model::Dynamic, Model::Automatic];

#[derive(Default)]
struct Case {
    graph: Graph,
    /// Every port that may be read, and what must leave by it.
    ports: Vec<(Input, Vec<String>)>,
    sources: Vec<Shared>,
    sinks: Vec<(Shared, Vec<String>)>,
    /// None if steps get no buffers.
    buffers: Option<Vec<MemoryBuffer>>,
}

pub fn hash(text: &str, salt: &str) -> usize {
    let mut hasher = DefaultHasher::new();
    (text, salt).hash(&mut hasher);
    hasher.finish() as usize
}

/// Drops, copies, routes or fails a message, as its text decides.
fn behaviour(name: String, ports: usize, fails: bool) -> impl Fn(&str) -> Results + Clone {
    move |text| {
        let choice = hash(text, &name);
        let port = hash(&name, text) % ports;
        let copies = [0, 1, 1, 1, 1, 1, 3][choice % 7];
        let (number, path) = text.split_once(' ').unwrap();
        let copy = |copy| (port, format!("{number}.{copy} {path}/{name}.{port}"));
        (!fails || !choice.is_multiple_of(11)).then(|| (0..copies).map(copy).collect())
    }
}

impl Case {
    fn new(random: &mut Rng) -> Self {
        Self::with(Consistency::Exact, false, random)
    }

    fn with(consistency: Consistency, has_buffers: bool, random: &mut Rng) -> Self {
        let mut case = Self { buffers: has_buffers.then(Vec::new), ..Self::default() };
        for index in 0..random.usize(1..3) {
            let count = [0, 1, 7, 60, 900][random.usize(..5)];
            let texts: Vec<_> = (0..count).map(|number| format!("{number} source{index}")).collect();
            let batch = [1, 5, 400][random.usize(..3)];
            let (step, record) = source(&format!("source{index}"), texts.clone().into_iter(), batch);
            let id = case.graph.add(step);
            case.ports.push((Input(id, Port::Output(0)), texts));
            case.sources.push(record);
        }
        let steps = random.usize(1..9);
        for index in 0..steps {
            match random.u8(..5) {
                0 => case.add_sink(format!("sink{index}"), consistency, random),
                kind => case.add_step(format!("step{index}"), kind == 1, random),
            }
        }
        case.add_sink("last".into(), consistency, random);
        case
    }

    /// Gives `step` random inputs and settings, and returns the messages that it will get.
    fn connect(&mut self, step: &mut Step, random: &mut Rng) -> Vec<String> {
        if let Some(buffers) = &mut self.buffers
            && random.u8(..3) == 0
        {
            let buffer = MemoryBuffer::default();
            step.buffer = Some(buffer.ends());
            buffers.push(buffer);
        }
        let count = self.ports.len();
        let mut picks = vec![count - 1 - random.usize(..count.min(3))];
        picks.extend((random.u8(..3) == 0).then(|| random.usize(..count)));
        picks.dedup();
        step.inputs = picks.iter().map(|&pick| self.ports[pick].0).collect();
        let small = |random: &mut Rng| NonZeroUsize::new([1, 1, 2, 50][random.usize(..4)]).unwrap();
        step.model = (random.u8(..4) == 0).then(|| MODELS[random.usize(..4)]);
        step.queue = (random.u8(..4) == 0).then(|| small(random));
        let pool = ["plain", "gated"].get(random.usize(..8));
        step.pool = pool.map(|&name| flyball_engine::PoolChoice { name: name.into(), rank: None });
        step.concurrency =
            [Concurrency::Auto, Concurrency::Max(small(random))].get(random.usize(..6)).copied();
        picks.iter().flat_map(|&pick| self.ports[pick].1.clone()).collect()
    }

    fn add_step(&mut self, name: String, waits: bool, random: &mut Rng) {
        let ordered = random.u8(..8) != 0;
        let fails = random.bool();
        let name = if ordered { name } else { format!("{name}~") };
        let ports = if waits { 1 } else { random.usize(1..3) };
        let function = behaviour(name.clone(), ports, fails);
        let own = function.clone();
        let wait = |text: &str| Duration::from_micros(hash(text, "") as u64 % 3 * 100);
        let mut step = if waits {
            async_operator(&name, move |text| (wait(text), own(text)))
        } else {
            transform(&name, own)
        };
        step.ports = ports;
        step.ordered = ordered;
        let received = self.connect(&mut step, random);
        let id = self.graph.add(step);
        if fails {
            let failed =
                received.iter().filter(|text| function(text).is_none()).map(|text| format!("{text}!"));
            self.add_marker(Input(id, Port::Error), format!("{name}.error"), failed.collect());
        }
        for port in 0..ports {
            let results = received.iter().filter_map(|text| function(text)).flatten();
            let sent = results.filter(|result| result.0 == port).map(|result| result.1);
            self.ports.push((Input(id, Port::Output(port)), sent.collect()));
        }
    }

    fn add_sink(&mut self, name: String, consistency: Consistency, random: &mut Rng) {
        let (mut step, record) = sink(&name, random.u8(..4) != 0);
        step.consistency = consistency;
        let received = self.connect(&mut step, random);
        let id = self.graph.add(step);
        self.sinks.push((record, received.clone()));
        if random.bool() {
            self.add_marker(Input(id, Port::Output(0)), name, received);
        }
    }

    /// Adds `name` to the path of messages that left `port` unmarked.
    fn add_marker(&mut self, port: Input, name: String, texts: Vec<String>) {
        let marked = texts.iter().map(|text| format!("{text}/{name}")).collect();
        let mut step =
            transform(&format!("after-{name}"), move |text| Some(vec![(0, format!("{text}/{name}"))]));
        step.inputs.push(port);
        let id = self.graph.add(step);
        self.ports.push((Input(id, Port::Output(0)), marked));
    }
}

/// Order holds along each path, unless a step on it gave that up.
fn by_path(texts: &[String]) -> BTreeMap<&str, Vec<&str>> {
    let mut paths: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (number, path) in texts.iter().map(|text| text.split_once(' ').unwrap()) {
        paths.entry(path).or_default().push(number);
    }
    paths.iter_mut().filter(|(path, _)| path.contains('~')).for_each(|(_, numbers)| numbers.sort());
    paths
}

fn check_cases(seeds: std::ops::Range<u64>, run: impl Fn(u64, Graph, &Threading) -> Job) {
    let mut compared = 0;
    for (seed, model) in seeds.flat_map(|seed| MODELS.map(|model| (seed, model))) {
        let mut random = Rng::with_seed(seed);
        let Case { graph, sources, sinks, .. } = Case::new(&mut random);
        let job = run(seed, graph, &threading(model, random.usize(1..6), random.bool()));
        assert!(job.wait(Duration::ZERO), "seed {seed} hangs under {model}");
        job.finish().unwrap();
        for (record, expected) in sinks {
            assert_eq!(by_path(&record.lock().written), by_path(&expected), "seed {seed} under {model}");
            compared += expected.len();
        }
        for record in sources.iter().map(|record| record.lock()) {
            assert_eq!(record.acks.is_empty(), record.pulled == 0, "seed {seed} under {model}");
            assert!(!record.acks.contains(&false), "seed {seed} under {model}");
        }
    }
    assert!(compared > 10_000, "the graphs carried only {compared} messages");
}

#[test]
fn any_graph_finishes_with_the_same_output_in_any_order_of_events() {
    check_cases(0..80, |seed, graph, threading| {
        let simulation = Simulation::new(seed);
        let job = simulation.start(graph, threading);
        simulation.run_with_ticks(&job);
        job
    });
}

#[test]
fn any_graph_finishes_with_the_same_output_on_real_threads() {
    check_cases(1000..1015, |_, graph, threading| {
        let job = Job::start("job", graph, threading, Arc::new(ThreadRuntime::default()));
        job.wait(Duration::from_secs(300));
        job
    });
}

#[test]
fn a_failure_anywhere_ends_any_graph_and_commits_nothing() {
    let mut failed = 0;
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let Case { mut graph, ports, sinks, .. } = Case::new(&mut random);
        let (Input(from, _), texts) = &ports[random.usize(..ports.len())];
        let Some(doomed) = random.choice(texts).cloned() else { continue };
        let mut step = after(*from, transform("strict", move |text| (text != doomed).then(Vec::new)));
        step.inputs = ports.iter().map(|(port, _)| *port).collect();
        graph.add(step);

        let simulation = Simulation::new(seed);
        let job = simulation.start(graph, &threading(MODELS[seed as usize % 3], 3, true));
        simulation.run_until_idle();
        assert!(job.wait(Duration::ZERO), "seed {seed} hangs");
        assert!(matches!(job.finish(), Err(JobError::Unhandled { .. })), "seed {seed}");
        assert!(sinks.iter().all(|(record, _)| !record.lock().committed), "seed {seed}");
        failed += 1;
    }
    assert!(failed > 100);
}

/// Whether the message with this text comes of one that its source had admitted before `barrier`.
fn is_before(text: &str, barrier: u64, sources: &[Shared]) -> bool {
    let number: usize = text.split(['.', ' ']).next().unwrap().parse().unwrap();
    let source = text.split_once(" source").unwrap().1[..1].parse::<usize>().unwrap();
    number < sources[source].lock().barriers[&barrier]
}

/// Starts and cancels barriers at random until the job has succeeded, and gives those that were seen to complete.
fn run_with_barriers(seed: u64, graph: Graph, random: &mut Rng) -> BTreeSet<u64> {
    let simulation = Simulation::new(seed);
    let threading = threading(MODELS[seed as usize % 4], random.usize(1..6), random.bool());
    let job = Job::start_with_barriers("job", graph, &threading, simulation.clone(), || {});
    let mut completed = BTreeSet::new();
    let rarity = [5, 60][random.usize(..2)];
    loop {
        let status = job.barrier_status();
        completed.extend((status.completed > 0).then_some(status.completed));
        match random.u32(..10 * rarity) {
            0 => job.cancel_barriers(),
            1..10 if status.in_flight < 4 && status.started < 60 => drop(job.start_barrier()),
            10 => drop(job.tick()),
            _ if simulation.step() => {}
            _ if job.tick() && simulation.step() => {}
            _ => break,
        }
    }
    assert!(job.wait(Duration::ZERO), "seed {seed} hangs");
    job.finish().unwrap();
    completed
}

#[test]
fn at_each_barrier_the_sinks_of_any_graph_have_exactly_what_the_sources_had_admitted() {
    let mut cuts = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let consistency = if seed % 5 == 0 { Consistency::None } else { Consistency::Exact };
        let Case { graph, sources, sinks, .. } = Case::with(consistency, false, &mut random);
        let completed = run_with_barriers(seed, graph, &mut random);
        for (record, expected) in sinks {
            let record = record.lock();
            assert_eq!(by_path(&record.written), by_path(&expected), "seed {seed}");
            for &barrier in &completed {
                let (before, after) = record.written.split_at(record.barriers[&barrier]);
                let is_exact = before.iter().all(|text| is_before(text, barrier, &sources));
                assert!(is_exact || consistency == Consistency::None, "seed {seed}");
                assert!(!after.iter().any(|text| is_before(text, barrier, &sources)), "seed {seed}");
                cuts += usize::from(!before.is_empty() && !after.is_empty());
            }
        }
    }
    assert!(cuts > 500, "only {cuts} barriers came between messages");
}

#[test]
fn any_graph_with_buffers_finishes_with_the_same_output_and_consumes_each_message_once() {
    let mut completed = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let consistency = if seed % 3 == 0 { Consistency::None } else { Consistency::Exact };
        let Case { graph, sinks, buffers, .. } = Case::with(consistency, true, &mut random);
        completed += run_with_barriers(seed, graph, &mut random).len();
        for (record, expected) in sinks {
            assert_eq!(by_path(&record.lock().written), by_path(&expected), "seed {seed}");
        }
        assert!(buffers.unwrap().iter().all(MemoryBuffer::is_consumed), "seed {seed}");
    }
    assert!(completed > 500, "only {completed} barriers have completed");
}

//! Splits, scopes and locks, nested at random, give what plain recursion gives, and always finish.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flyball_engine::*;
use flyball_json::Value;

use crate::random_graphs::{MODELS, hash};
use crate::simulation::{Simulation, threading};
use crate::steps::{Shared, after, async_operator, locks, numbers, scope, sink, text, transform};

enum Piece {
    Map { salt: String, waits: bool },
    Split(Vec<Piece>),
    Scope(Vec<Piece>),
}

struct Splitter;

struct Builder {
    random: Rng,
    /// Whether locks are taken in any order, so that cycles happen.
    allows_deadlocks: bool,
    errors: Vec<Input>,
}

fn pieces(random: &mut Rng, depth: usize) -> Vec<Piece> {
    let piece = |random: &mut Rng| match random.u8(..if depth < 3 { 5 } else { 2 }) {
        2 | 3 => Piece::Split(pieces(random, depth + 1)),
        4 => Piece::Scope(pieces(random, depth + 1)),
        kind => Piece::Map { salt: random.u16(..).to_string(), waits: kind == 1 },
    };
    (0..random.usize(1..3)).map(|_| piece(random)).collect()
}

fn map(text: &str, salt: &str) -> Option<Vec<String>> {
    let choice = hash(text, salt);
    (!choice.is_multiple_of(29))
        .then(|| (0..[0, 1, 1, 1, 2][choice % 5]).map(|copy| format!("{text}.{copy}")).collect())
}

fn parts(text: &str) -> Vec<String> {
    (0..[0, 1, 2, 4][hash(text, "") % 4]).map(|part| format!("{}/{part}", hash(text, "") % 1000)).collect()
}

/// The results, and whether anything has failed.
fn expect(pieces: &[Piece], texts: Vec<String>) -> (Vec<String>, bool) {
    pieces.iter().fold((texts, false), |(texts, has_failed), piece| {
        let whole = |(texts, has_failed): (Vec<String>, bool)| (!has_failed).then_some(texts);
        let results = texts.into_iter().map(|text| match piece {
            Piece::Map { salt, .. } => map(&text, salt),
            Piece::Split(inner) => {
                whole(expect(inner, parts(&text))).map(|list| vec![format!("({})", list.join(","))])
            }
            Piece::Scope(inner) => whole(expect(inner, vec![text])),
        });
        let results: Vec<_> = results.collect();
        let has_failed = has_failed || results.contains(&None);
        (results.into_iter().flatten().flatten().collect(), has_failed)
    })
}

impl Transform for Splitter {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            context
                .send_parts(&message, &Vec::from_iter(parts(&text(&message)).into_iter().map(Value::from)));
        }
    }
}

impl Builder {
    fn chain(&mut self, graph: &mut Graph, from: StepId, pieces: &[Piece], depth: usize) -> StepId {
        pieces.iter().fold(from, |from, piece| match piece {
            Piece::Map { salt, waits } => {
                let salt = salt.clone();
                let results =
                    move |text: &str| Some(map(text, &salt)?.into_iter().map(|text| (0, text)).collect());
                let wait = |text: &str| Duration::from_micros(hash(text, "wait") as u64 % 3 * 100);
                let step = if *waits {
                    async_operator("wait", move |text| (wait(text), results(text)))
                } else {
                    transform("map", results)
                };
                self.add(graph, after(from, step), depth)
            }
            Piece::Split(inner) => {
                let split = self.add(
                    graph,
                    after(from, Step::new("split", Work::Transform(Box::new(Splitter)))),
                    depth,
                );
                let last = self.chain(graph, split, inner, depth);
                self.add(graph, after(last, Step::new("join", Work::Join(split))), depth)
            }
            Piece::Scope(inner) => {
                let is_transaction = self.allows_deadlocks && self.random.bool();
                let step =
                    scope("scope", is_transaction, |graph, input| self.chain(graph, input, inner, depth + 1));
                self.add(graph, after(from, step), depth)
            }
        })
    }

    fn add(&mut self, graph: &mut Graph, mut step: Step, depth: usize) -> StepId {
        let random = &mut self.random;
        let small = NonZeroUsize::new([1, 1, 2, 50][random.usize(..4)]).unwrap();
        step.model = (random.u8(..8) == 0).then(|| MODELS[random.usize(..4)]);
        step.queue = (random.u8(..4) == 0).then_some(NonZeroUsize::MIN);
        step.pool = ["plain", "gated"]
            .get(random.usize(..12))
            .map(|&name| PoolChoice { name: name.into(), rank: None });
        step.concurrency = [Concurrency::Auto, Concurrency::Max(small)].get(random.usize(..4)).copied();
        let rank = if self.allows_deadlocks { 0 } else { depth };
        let salt = random.u16(..).to_string();
        if random.u8(..3) < 1 + u8::from(self.allows_deadlocks) {
            let name =
                move |text: &str, which: usize| format!("{rank}-{}", hash(text, &salt) / (which * 7 + 1) % 3);
            step.locks =
                locks(move |text| (0..hash(text, "locks") % 3).map(|which| name(text, which)).collect());
        }
        let id = graph.add(step);
        self.errors.extend((depth == 0).then_some(Input(id, Port::Error)));
        id
    }
}

struct Case {
    graph: Graph,
    source: Shared,
    written: Shared,
    expected: Vec<String>,
}

fn case(seed: u64, allows_deadlocks: bool) -> Case {
    let mut builder = Builder { random: Rng::with_seed(seed), allows_deadlocks, errors: Vec::new() };
    let pieces = pieces(&mut builder.random, 0);
    let count = [1, 9, 70][builder.random.usize(..3)];
    let mut graph = Graph::default();
    let (step, source) = numbers(count, 40);
    let (output, written) = sink("output", true);
    source.lock().is_repeatable = true;
    let first = graph.add(step);
    let last = builder.chain(&mut graph, first, &pieces, 0);
    graph.add(after(last, output));
    let (mut dead_letters, _) = sink("dead letters", false);
    dead_letters.inputs = builder.errors;
    graph.add(dead_letters);
    Case {
        graph,
        source,
        written,
        expected: expect(&pieces, (0..count).map(|number| number.to_string()).collect()).0,
    }
}

fn simulate(seed: u64, graph: Graph) -> Job {
    let simulation = Simulation::new(seed);
    let job = simulation
        .start(graph, &threading(MODELS[seed as usize % 3], 1 + seed as usize % 4, seed.is_multiple_of(2)));
    simulation.run_with_ticks(&job);
    assert!(job.wait(Duration::ZERO), "seed {seed} hangs");
    assert!(simulation.locks().snapshots(simulation.now()).is_empty(), "seed {seed} leaves a lock");
    job
}

fn check_cases(seeds: std::ops::Range<u64>, run: impl Fn(u64, Graph) -> Job) {
    let mut compared = 0;
    for seed in seeds {
        let Case { graph, source, written, expected } = case(seed, false);
        run(seed, graph).finish().unwrap();
        assert_eq!(written.lock().written, expected, "seed {seed}");
        assert!(!source.lock().acks.contains(&false), "seed {seed}");
        compared += expected.len();
    }
    assert!(compared > 500, "the graphs carried only {compared} messages");
}

#[test]
fn any_nesting_gives_the_same_output_in_any_order_of_events() {
    check_cases(0..400, simulate);
}

#[test]
fn any_nesting_gives_the_same_output_on_real_threads() {
    check_cases(1000..1100, |seed, graph| {
        let threading = threading(MODELS[seed as usize % 3], 1 + seed as usize % 2, true);
        let job = Job::start("job", graph, &threading, Arc::new(ThreadRuntime::default()));
        assert!(job.wait(Duration::from_secs(120)), "seed {seed} hangs");
        job
    });
}

#[test]
fn locks_taken_in_any_order_fail_messages_but_never_hang() {
    let mut with_cycles = 0;
    for seed in 0..400 {
        let Case { graph, written, expected, .. } = case(seed, true);
        simulate(seed, graph).finish().unwrap();
        let mut rest = expected.iter();
        assert!(written.lock().written.iter().all(|text| rest.any(|next| next == text)), "seed {seed}");
        with_cycles += usize::from(written.lock().written != expected);
    }
    assert!(with_cycles > 10, "only {with_cycles} cases had a cycle");
}

#[test]
fn a_job_that_is_stopped_never_sends_a_group_with_parts_missing() {
    for seed in 0..300 {
        let Case { graph, written, expected, .. } = case(seed, false);
        let simulation = Simulation::new(seed);
        let job = simulation.start(graph, &threading(MODELS[seed as usize % 3], 2, true));
        (0..seed).take_while(|_| simulation.step()).for_each(drop);
        job.stop_intake(StopKind::Early);
        simulation.run_with_ticks(&job);
        assert!(job.wait(Duration::ZERO), "seed {seed} hangs");
        assert!(written.lock().written.iter().all(|text| expected.contains(text)), "seed {seed}");
    }
}

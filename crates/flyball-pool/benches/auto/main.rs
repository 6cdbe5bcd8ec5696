//! `Size::auto()` beside a sweep of fixed sizes and the defaults of rayon and tokio's `spawn_blocking`.
//!
//! `cargo bench -p flyball-pool --features bench --bench auto [-- PART_OF_A_TITLE]`

mod loads;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use flyball_pool::{Pool, Size};
use loads::Load;

const SWEEP: [usize; 5] = [2, 4, 8, 64, 512];

/// More than any contender has threads, so that work always waits.
const OUTSTANDING: u64 = 2000;

/// The part of each phase that is not counted, and the part that is.
const SETTLE: Duration = Duration::from_secs(5);
const SETTLE_FIXED: Duration = Duration::from_millis(400);
const COUNT: Duration = Duration::from_secs(2);

const STEADY: [(&str, Load); 5] = [
    ("CPU-bound", Load::Computes),
    ("CPU-bound, in cache", Load::ComputesInCache),
    ("Sleeping", Load::Sleeps),
    ("Lock-bound", Load::Locks),
    ("Lock-bound, spinning", Load::Spins),
];

/// One pool meets these in turn.
const SHIFTING: [usize; 4] = [2, 1, 2, 4];

type Task = Box<dyn FnOnce() + Send>;

#[derive(Clone, Copy)]
struct Measured {
    per_second: f64,
    running: usize,
}

struct Counters {
    /// `None` once the run is over.
    load: RwLock<Option<Load>>,
    running: AtomicUsize,
    done: AtomicU64,
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("Tasks a second (and tasks running at the end)\n");
    println!(
        "| Load | Best fixed | auto | rayon | tokio | Of best fixed | Of better peer |\n|{}",
        "---|".repeat(7)
    );
    let mut best_fixed = [None; STEADY.len()];
    let steady = (0..STEADY.len()).map(|load| (STEADY[load].0, vec![load]));
    for (title, phases) in
        steady.chain([("Shifting", SHIFTING.to_vec())]).filter(|(title, _)| title.contains(&wanted))
    {
        let loads = Vec::from_iter(phases.iter().map(|&load| STEADY[load].1));
        let contenders = [flyball(Size::auto(), &loads, SETTLE), rayon(&loads), tokio(&loads)];
        for (phase, &load) in phases.iter().enumerate() {
            let best: Measured = *best_fixed[load].get_or_insert_with(|| sweep(loads[phase]));
            let [auto, rayon, tokio] = contenders.each_ref().map(|phases| phases[phase]);
            let cells = [best, auto, rayon, tokio].map(|it| format!("{:.0} ({})", it.per_second, it.running));
            let label = if phases.len() > 1 {
                format!("{title} {}: {}", phase + 1, STEADY[load].0)
            } else {
                title.into()
            };
            let [of_best, of_peer] = [best.per_second, rayon.per_second.max(tokio.per_second)]
                .map(|other| 100.0 * auto.per_second / other);
            println!("| {label} | {} | {of_best:.0}% | {of_peer:.0}% |", cells.join(" | "));
        }
    }
}

fn sweep(load: Load) -> Measured {
    let sizes = SWEEP.into_iter().map(|threads| flyball(Size::fixed(threads), &[load], SETTLE_FIXED)[0]);
    sizes.max_by(|one, other| one.per_second.total_cmp(&other.per_second)).unwrap()
}

fn flyball(size: Size, loads: &[Load], settle: Duration) -> Vec<Measured> {
    let pool = Pool::builder().size(size).build().unwrap().start();
    measure(loads, settle, |task| pool.execute(task).unwrap())
}

fn rayon(loads: &[Load]) -> Vec<Measured> {
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    measure(loads, SETTLE, |task| pool.spawn(task))
}

fn tokio(loads: &[Load]) -> Vec<Measured> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    measure(loads, SETTLE, |task| drop(runtime.spawn_blocking(task)))
}

/// Keeps a pool supplied with each load in turn, and returns once it is empty again.
fn measure(loads: &[Load], settle: Duration, send: impl Fn(Task)) -> Vec<Measured> {
    let counters = Arc::new(Counters { load: RwLock::new(None), running: 0.into(), done: 0.into() });
    let mut sent = 0;
    let mut supply_for = |time: Duration| {
        let start = Instant::now();
        let done_before = counters.done.load(Relaxed);
        while start.elapsed() < time {
            while sent < counters.done.load(Relaxed) + OUTSTANDING && start.elapsed() < time {
                let counters = Arc::clone(&counters);
                send(Box::new(move || counters.run_task()));
                sent += 1;
            }
            sleep(Duration::from_millis(10));
        }
        let per_second = (counters.done.load(Relaxed) - done_before) as f64 / start.elapsed().as_secs_f64();
        Measured { per_second, running: counters.running.load(Relaxed) }
    };
    let measured = Vec::from_iter(loads.iter().map(|&load| {
        *counters.load.write().unwrap() = Some(load);
        supply_for(settle);
        supply_for(COUNT)
    }));
    *counters.load.write().unwrap() = None;
    while counters.done.load(Relaxed) < sent {
        sleep(Duration::from_millis(10));
    }
    measured
}

impl Counters {
    fn run_task(&self) {
        let load = *self.load.read().unwrap();
        if let Some(load) = load {
            self.running.fetch_add(1, Relaxed);
            load.run(|| *self.load.read().unwrap() == Some(load));
            self.running.fetch_sub(1, Relaxed);
        }
        self.done.fetch_add(1, Relaxed);
    }
}

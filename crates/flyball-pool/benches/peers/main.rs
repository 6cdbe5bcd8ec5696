//! The pool beside rayon, tokio's `spawn_blocking` and the threadpool crate, in one run.
//!
//! `cargo bench -p flyball-pool --features bench --bench peers [-- PART_OF_A_TITLE]`

mod contenders;

use std::hint::black_box;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use contenders::{Auto, Contender, Flyball};
use flyball_pool::monitor::ProcessUsage;

const THREADS: usize = 2;
const TASKS: usize = 400_000;
const WAKE_UPS: usize = 100;
const ROUNDS: usize = 11;

#[derive(Clone, Copy)]
enum Load {
    /// Tasks that capture nothing, so boxing them allocates nothing.
    Empty {
        senders: usize,
    },
    Capturing {
        senders: usize,
    },
    /// Tasks long enough that standing back from the lock could leave a thread idle.
    Working,
    WakeUp,
    WakeUpCpu,
}

const LOADS: [(&str, Load); 7] = [
    ("Empty tasks, 1 sender (million/s)", Load::Empty { senders: 1 }),
    ("Empty tasks, 4 senders (million/s)", Load::Empty { senders: 4 }),
    ("16-byte tasks, 1 sender (million/s)", Load::Capturing { senders: 1 }),
    ("16-byte tasks, 4 senders (million/s)", Load::Capturing { senders: 4 }),
    ("1 µs tasks, 1 sender (million/s)", Load::Working),
    ("Wake-up latency (µs)", Load::WakeUp),
    ("Process CPU for each wake-up (µs)", Load::WakeUpCpu),
];

type Measure = fn(Load) -> f64;

const CONTENDERS: [(&str, Measure); 6] = [
    ("flyball", measure::<Flyball<false>>),
    ("auto", measure::<Auto>),
    ("monitored", measure::<Flyball<true>>),
    ("rayon", measure::<rayon::ThreadPool>),
    ("tokio", measure::<tokio::runtime::Runtime>),
    ("threadpool", measure::<threadpool::ThreadPool>),
];

fn main() {
    println!("{THREADS} threads each; medians of {ROUNDS} rounds; above 1.00, flyball beats the best peer\n");
    println!("| Load | {} | Ratio |", CONTENDERS.map(|(name, _)| name).join(" | "));
    println!("|---|{}---|", "---|".repeat(CONTENDERS.len()));
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for (title, load) in LOADS.into_iter().filter(|(title, _)| title.contains(&wanted)) {
        // Taking turns spreads the machine's changing moods over all contenders.
        let rounds: Vec<_> = (0..ROUNDS).map(|_| CONTENDERS.map(|(_, measure)| measure(load))).collect();
        let medians: [f64; CONTENDERS.len()] =
            std::array::from_fn(|at| median(rounds.iter().map(|round| round[at])));
        let [ours, _, _, peers @ ..] = medians;
        let ratios = peers.map(|peer| match load {
            Load::Empty { .. } | Load::Capturing { .. } | Load::Working => ours / peer,
            Load::WakeUp | Load::WakeUpCpu => peer / ours,
        });
        let ratio = ratios.into_iter().fold(f64::INFINITY, f64::min);
        println!("| {title} | {} | {ratio:.2} |", medians.map(|value| format!("{value:.2}")).join(" | "));
    }
}

fn measure<P: Contender>(load: Load) -> f64 {
    let pool = P::start(THREADS);
    wait_for_all(&pool);
    match load {
        Load::Empty { senders } => millions_a_second(&pool, senders, |_| || black_box(())),
        Load::Capturing { senders } => millions_a_second(&pool, senders, |number| {
            let captured = [number as u64; 2];
            move || _ = black_box(captured)
        }),
        Load::Working => millions_a_second(&pool, 1, |_| work_a_microsecond),
        Load::WakeUp => wake_up_micros(&pool),
        Load::WakeUpCpu => {
            let before = cpu_time();
            wake_up_micros(&pool);
            (cpu_time() - before).as_secs_f64() * 1e6 / WAKE_UPS as f64
        }
    }
}

fn work_a_microsecond() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(1) {}
}

fn millions_a_second<T: FnOnce() + Send + 'static>(
    pool: &impl Contender,
    senders: usize,
    task: impl Fn(usize) -> T + Sync,
) -> f64 {
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..senders {
            scope.spawn(|| (0..TASKS / senders).for_each(|number| pool.send(task(number))));
        }
    });
    wait_for_all(pool);
    TASKS as f64 / start.elapsed().as_secs_f64() / 1e6
}

/// From sending a task to a pool that has been idle for a millisecond until the task runs.
fn wake_up_micros(pool: &impl Contender) -> f64 {
    let (report, latencies) = mpsc::channel();
    median((0..WAKE_UPS).map(|_| {
        thread::sleep(Duration::from_millis(1));
        let report = report.clone();
        let sent = Instant::now();
        pool.send(move || report.send(sent.elapsed()).unwrap());
        latencies.recv().unwrap().as_secs_f64() * 1e6
    }))
}

/// All four pools take outside tasks in order, so once each thread is at the barrier, the earlier tasks are
/// done. A shared counter would cost more than the tasks.
fn wait_for_all(pool: &impl Contender) {
    let barrier = Arc::new(Barrier::new(THREADS + 1));
    for _ in 0..THREADS {
        let barrier = Arc::clone(&barrier);
        pool.send(move || _ = barrier.wait());
    }
    barrier.wait();
}

fn cpu_time() -> Duration {
    let usage = ProcessUsage::now().unwrap();
    usage.user_time + usage.system_time
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

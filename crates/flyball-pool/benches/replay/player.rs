//! Serving one burst as the model imagines it: from a pool while that lasts, then from new threads.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use flyball_pool::Pool;

/// Lets the threads of the last burst fall asleep or end.
const LULL: Duration = Duration::from_micros(100);

pub struct Player(Option<Pool>);

impl Player {
    /// With 0 threads, every task gets a new one.
    pub fn with_pool_of(threads: usize) -> Self {
        let player = Self((threads > 0).then(|| Pool::builder().threads(threads).build().unwrap().start()));
        // Starts every pooled thread.
        player.play(threads);
        player
    }

    /// The time from sending the first task until all have ended. A task only waits until all the others
    /// have started, so demand is exactly `tasks` and the time is all overhead.
    pub fn play(&self, tasks: usize) -> Duration {
        thread::sleep(LULL);
        let all_started = Arc::new(Barrier::new(tasks));
        let mut pooled = Vec::new();
        let mut unpooled = Vec::new();
        let start = Instant::now();
        for _ in 0..tasks {
            let all_started = Arc::clone(&all_started);
            let task = move || _ = all_started.wait();
            match &self.0 {
                Some(pool) if pooled.len() < pool.threads() => pooled.push(pool.spawn(task).unwrap()),
                _ => unpooled.push(thread::spawn(task)),
            }
        }
        pooled.into_iter().for_each(|task| task.join().unwrap());
        unpooled.into_iter().for_each(|thread| thread.join().unwrap());
        start.elapsed()
    }
}

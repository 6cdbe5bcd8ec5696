//! The model's two costs, given or measured.

use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use super::SizingError;
use super::error::{not_negative, positive};

const ROUNDS: usize = 201;

/// What a new thread costs (c1) and what a pooled one costs (c2), in any one unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Costs {
    c1: f64,
    c2: f64,
}

impl Costs {
    /// Takes both costs. Gains come out in the same unit.
    ///
    /// # Errors
    ///
    /// Unless both and their ratio are finite, `c1` is above 0 and `c2` is 0 or more.
    pub fn new(c1: f64, c2: f64) -> Result<Self, SizingError> {
        let costs = Self { c1: positive("the cost c1", c1)?, c2: not_negative("the cost c2", c2)? };
        not_negative("the ratio c2/c1", costs.zeta())?;
        Ok(costs)
    }

    /// Takes only the ratio ζ = c2/c1. Gains come out in units of c1.
    ///
    /// # Errors
    ///
    /// Unless `zeta` is finite and 0 or more.
    pub fn from_zeta(zeta: f64) -> Result<Self, SizingError> {
        Ok(Self { c1: 1.0, c2: not_negative("zeta", zeta)? })
    }

    /// Measures both costs on this machine as elapsed seconds, each the median of 201 rounds.
    ///
    /// c1 is the time to start a thread that does nothing and to join it. c2 is the time to wake a sleeping
    /// thread and be woken by its answer. The system chooses the cores, and c2 is several times higher
    /// across cores than on one. Neither cost counts memory.
    ///
    /// # Errors
    ///
    /// If the system refuses to start a thread.
    pub fn measure() -> io::Result<Self> {
        let c1 = median_seconds(|| {
            let started = thread::Builder::new().spawn(|| ())?;
            started.join().map_err(|_| io::Error::other("an empty thread panicked"))
        })?;

        // Channels without a buffer put the receiver to sleep at once; the others spin first.
        let (ask, questions) = mpsc::sync_channel(0);
        let (answer, answers) = mpsc::sync_channel(0);
        thread::Builder::new().spawn(move || questions.iter().try_for_each(|()| answer.send(())))?;
        let c2 = median_seconds(|| {
            ask.send(()).map_err(io::Error::other)?;
            answers.recv().map_err(io::Error::other)
        })?;
        Self::new(c1, c2).map_err(io::Error::other)
    }

    /// The cost of creating and destroying a thread.
    pub fn c1(self) -> f64 {
        self.c1
    }

    /// The cost of a pooled thread.
    pub fn c2(self) -> f64 {
        self.c2
    }

    /// The ratio c2/c1, which alone decides the best size.
    pub fn zeta(self) -> f64 {
        self.c2 / self.c1
    }
}

fn median_seconds(mut round: impl FnMut() -> io::Result<()>) -> io::Result<f64> {
    let mut times = Vec::with_capacity(ROUNDS);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        round()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[ROUNDS / 2].as_secs_f64())
}

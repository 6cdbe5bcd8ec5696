//! Simulated services whose best concurrency is known.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use fastrand::Rng;

/// What too many calls cost.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// The excess waits its turn.
    Queues,
    /// As `Queues`, and calls slow down by half on the way to the capacity.
    Softens,
    /// Latency grows smoothly, as √(1 + (n/capacity)²).
    Bends,
    /// All calls take turns on the CPUs, in slices.
    Computes,
    /// Calls sleep, then hold one lock for 1/capacity of their time.
    Locks,
    /// Latency grows as 1 + (n/capacity)².
    Collapses,
    /// The excess is refused at once.
    Refuses,
    /// Calls above capacity/latency a second are refused at once.
    Meters,
}

#[derive(Debug, Clone, Copy)]
pub enum Jitter {
    LogNormal(f64),
    Exponential,
    /// One call in twenty takes ten times as long as the others.
    Stragglers,
    /// This share of the calls takes this many times as long as the others.
    Mixed(f64, f64),
    /// With this exponent, up to a hundred times the shortest.
    Pareto(f64),
}

impl Jitter {
    /// A factor whose mean is 1.
    fn draw(self, random: &mut Rng) -> f64 {
        let exponential = -(1.0 - random.f64()).ln();
        match self {
            Self::LogNormal(sigma) => {
                let normal = (2.0 * exponential).sqrt() * (TAU * random.f64()).cos();
                (sigma * normal - sigma * sigma / 2.0).exp()
            }
            Self::Exponential => exponential,
            Self::Stragglers => (if random.f64() < 0.05 { 10.0 } else { 0.8 + 0.4 * random.f64() }) / 1.45,
            Self::Mixed(share, factor) => {
                let length = if random.f64() < share { factor } else { 1.0 };
                length * (0.9 + 0.2 * random.f64()) / (1.0 - share + share * factor)
            }
            Self::Pareto(exponent) => {
                let mean = (exponent - 100_f64.powf(1.0 - exponent)) / (exponent - 1.0);
                (exponential / exponent).exp().min(100.0) / mean
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Service {
    pub kind: Kind,
    pub capacity: usize,
    pub latency: f64,
    pub jitter: Jitter,
    /// The share of calls that are refused whatever the load.
    pub flakiness: f64,
    pub bucket: Option<Bucket>,
    /// About this often, it stands still for this many seconds.
    pub pauses: Option<(f64, f64)>,
}

/// A token bucket, whose refusals say to come back in a second.
#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    pub per_second: f64,
    pub size: f64,
}

const SLICES: u32 = 4;

/// The service's side of a run. `C` is whatever the client needs back.
pub struct Server<C> {
    pub service: Service,
    working: usize,
    waiting: VecDeque<Slice<C>>,
    /// When the lock is free, or the meter's bucket is full again.
    free_at: f64,
    bucket_full_at: f64,
    pause: std::ops::Range<f64>,
    /// Separate, so that runs with one seed meet the same calls and the same pauses, whatever the client does.
    calls: Rng,
    pauses: Rng,
    refusals: Rng,
}

/// A stretch of work on one call.
pub struct Slice<C> {
    call: C,
    pub length: f64,
    turns_left: u32,
    /// The call's work, as a multiple of the mean.
    size: f64,
}

impl<C> Server<C> {
    pub fn new(service: Service, random: &mut Rng) -> Self {
        Self {
            service,
            working: 0,
            waiting: VecDeque::new(),
            free_at: 0.0,
            bucket_full_at: 0.0,
            pause: 0.0..0.0,
            calls: random.fork(),
            pauses: random.fork(),
            refusals: random.fork(),
        }
    }

    /// Takes a call, or hands it back as refused.
    pub fn accept(&mut self, call: C, now: f64) -> Result<(), C> {
        let Service { kind, capacity, latency, jitter, flakiness, bucket, .. } = self.service;
        let refused = match kind {
            Kind::Refuses => self.working >= capacity,
            Kind::Meters => self.free_at > now + latency,
            _ => false,
        };
        if refused || self.refusals.f64() < flakiness {
            return Err(call);
        }
        if let Some(Bucket { per_second, size }) = bucket {
            if self.bucket_full_at > now + (size - 1.0) / per_second {
                return Err(call);
            }
            self.bucket_full_at = self.bucket_full_at.max(now) + 1.0 / per_second;
        }
        let load = (self.working + 1) as f64 / capacity as f64;
        let random = &mut self.calls;
        let work = latency * jitter.draw(random);
        if matches!(kind, Kind::Meters | Kind::Locks) {
            let held = if kind == Kind::Locks { work } else { latency };
            self.free_at = self.free_at.max(now) + held / capacity as f64;
        }
        let length = match kind {
            Kind::Queues | Kind::Refuses | Kind::Meters => work,
            Kind::Softens => work * (1.0 + 0.5 * load.min(1.0)),
            Kind::Bends => work * load.hypot(1.0),
            Kind::Computes => work / f64::from(SLICES),
            Kind::Locks => self.free_at - now + latency * jitter.draw(random) * (1.0 - 1.0 / capacity as f64),
            Kind::Collapses => work * (1.0 + load * load),
        };
        let turns_left = if kind == Kind::Computes { SLICES - 1 } else { 0 };
        self.waiting.push_back(Slice { call, length, turns_left, size: work / latency });
        Ok(())
    }

    pub fn begin_turn(&mut self) -> Option<Slice<C>> {
        let bounded = matches!(self.service.kind, Kind::Queues | Kind::Softens | Kind::Computes);
        let turn = self.waiting.pop_front_if(|_| !bounded || self.working < self.service.capacity)?;
        self.working += 1;
        Some(turn)
    }

    /// How long it will go on standing still.
    pub fn rest_of_pause(&mut self, now: f64) -> Option<f64> {
        let (every, length) = self.service.pauses?;
        while now >= self.pause.end {
            let start = self.pause.end + every * (0.5 + self.pauses.f64());
            self.pause = start..start + length;
        }
        self.pause.contains(&now).then_some(self.pause.end - now + 1e-6)
    }

    /// Returns the call and its size if this was its last turn.
    pub fn end_turn(&mut self, turn: Slice<C>) -> Option<(C, f64)> {
        self.working -= 1;
        let Some(turns_left) = turn.turns_left.checked_sub(1) else { return Some((turn.call, turn.size)) };
        self.waiting.push_back(Slice { turns_left, ..turn });
        None
    }
}

//! What is simulated: services, the clients that call them, and how they change.

use super::service::{Bucket, Jitter, Kind, Service};

#[derive(Debug, Clone)]
pub struct Load {
    /// Each phase lasts `seconds`.
    pub phases: Vec<Service>,
    pub seconds: f64,
    /// The start of each phase that is not scored.
    pub grace: f64,
    pub layout: Layout,
    pub max: usize,
    /// Whether a refused call waits from 100 ms to 1 s before it is tried again.
    pub backs_off: bool,
    /// How far a call may be ahead of the oldest unfinished one.
    pub order_window: usize,
    /// This many messages come at once, this many seconds after those before are done.
    pub bursts: Option<(usize, f64)>,
}

#[derive(Debug, Clone, Copy)]
pub enum Layout {
    Alone,
    /// A second client calls the same service, beginning this many seconds later.
    Shared(f64),
    /// A second client takes the results of the first to this service.
    Before(Service),
}

pub fn service(kind: Kind, capacity: usize, millis: u32) -> Service {
    Service {
        kind,
        capacity,
        latency: f64::from(millis) / 1e3,
        jitter: Jitter::LogNormal(0.2),
        flakiness: 0.0,
        bucket: None,
        pauses: None,
    }
}

pub fn load(kind: Kind, capacity: usize, millis: u32) -> Load {
    Load {
        phases: vec![service(kind, capacity, millis)],
        seconds: 15.0,
        grace: 5.0,
        layout: Layout::Alone,
        max: 10_000,
        backs_off: false,
        order_window: usize::MAX,
        bursts: None,
    }
}

impl Load {
    pub fn jitter(mut self, jitter: Jitter) -> Self {
        self.phases[0].jitter = jitter;
        self
    }

    pub fn flaky(mut self, share: f64) -> Self {
        self.phases[0].flakiness = share;
        self
    }

    /// Adds a phase with another capacity and latency.
    pub fn then(mut self, capacity: usize, millis: u32) -> Self {
        self.phases.push(Service { capacity, latency: f64::from(millis) / 1e3, ..self.phases[0] });
        self
    }

    pub fn lasting(self, grace: f64, seconds: f64) -> Self {
        Self { grace, seconds, ..self }
    }

    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub fn at_most(self, max: usize) -> Self {
        Self { max, ..self }
    }

    pub fn backing_off(self) -> Self {
        Self { backs_off: true, ..self }
    }

    pub fn ordered(self, order_window: usize) -> Self {
        Self { order_window, ..self }
    }

    pub fn metered(mut self, per_second: f64, size: f64) -> Self {
        self.phases[0].bucket = Some(Bucket { per_second, size });
        self
    }

    pub fn title(&self, phase: usize) -> String {
        let Service { kind, capacity, latency, jitter, flakiness, bucket, pauses } = self.phases[phase];
        let notes = [
            (phase > 0).then(|| format!("after {}", self.phases[phase - 1].capacity)),
            (flakiness > 0.0).then(|| format!("{:.1}% flaky", flakiness * 100.0)),
            bucket.map(|bucket| {
                format!("{:.0} a second from a bucket of {:.0}", bucket.per_second, bucket.size)
            }),
            pauses.map(|(every, length)| format!("pauses of {length:.2} s every {every:.0} s")),
            self.bursts.map(|(messages, gap)| format!("bursts of {messages} with gaps of {gap:.1} s")),
            self.backs_off.then(|| "back-off".into()),
            (self.order_window < usize::MAX).then(|| "ordered".into()),
            match self.layout {
                Layout::Alone => None,
                Layout::Shared(delay) => Some(format!("shared from {delay:.0} s")),
                Layout::Before(next) => Some(format!("before {:?} {}", next.kind, next.capacity)),
            },
        ];
        let title = format!("{kind:?} {capacity}, {:.0} ms, {jitter:.2?}", latency * 1e3);
        notes.into_iter().flatten().fold(title, |title, note| format!("{title}, {note}"))
    }
}

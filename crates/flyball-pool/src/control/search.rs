//! Choosing the next level from the last reading.

use super::reading::{Latency, Reading};
use super::refusals::Refusals;
use super::slope::Slope;
use super::window::Plan;
use super::{Change, Reason, Seconds};

const PROBE_RATIO: f64 = 1.3;

#[derive(Debug, Clone, Copy)]
enum Phase {
    Climbing { below: Option<Reading>, ratio: f64 },
    Holding { probe_at: Seconds },
    Probing { home: Reading },
    Retreating { above: Reading },
    Capped { until: Seconds },
}

#[derive(Debug, Clone, Copy)]
struct Home {
    latency: Latency,
    measured: bool,
    up: Slope,
    down: Slope,
    probes: u32,
}

pub(super) struct Step {
    pub change: Option<Change>,
    pub measure_afresh: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Search {
    level: usize,
    most: usize,
    phase: Phase,
    unloaded: Option<Latency>,
    home: Option<Home>,
    refusals: Refusals,
}

impl Search {
    pub fn new(start: usize, most: usize) -> Self {
        let most = most.max(1);
        let phase = Phase::Climbing { below: None, ratio: 4.0 };
        Self {
            level: start.clamp(1, most),
            most,
            phase,
            unloaded: None,
            home: None,
            refusals: Refusals::default(),
        }
    }

    pub fn level(&self) -> usize {
        self.level
    }

    pub fn plan(&self) -> Plan {
        let times = |latency: Latency, factor: f64| Latency { mean: latency.mean * factor, ..latency };
        let quick = Plan {
            counts_first_burst: true,
            turnovers: 0.7,
            successes: 2.0,
            shortest: 0.03,
            longest: 0.2,
            error: 0.05,
            alarm: None,
        };
        let careful = Plan {
            counts_first_burst: false,
            turnovers: 1.0,
            successes: 6.0,
            shortest: 0.1,
            longest: 0.4,
            error: 0.02,
            alarm: self.home.map(|home| times(home.latency, 2.0)),
        };
        match self.phase {
            Phase::Climbing { .. } => Plan { alarm: self.unloaded.map(|it| times(it, 2.5)), ..quick },
            Phase::Retreating { .. } | Phase::Capped { .. } => quick,
            Phase::Holding { .. } | Phase::Probing { .. } => careful,
        }
    }

    pub fn succeeded(&mut self) {
        self.refusals.succeeded();
    }

    pub fn refused(&mut self, ahead: usize, now: Seconds) -> Option<Step> {
        let level = self.refusals.lower(self.level, ahead)?.max(1);
        let until = now + (8.0 / level as f64).clamp(1.0, 4.0);
        Some(self.go(level as f64, Phase::Capped { until }, Reason::Overloaded))
    }

    pub fn stay(&self) -> Step {
        Step { change: None, measure_afresh: true }
    }

    pub fn consider(&mut self, reading: Reading, now: Seconds) -> Step {
        match self.phase {
            Phase::Climbing { below, ratio } => self.climb(reading, below, ratio, now),
            Phase::Holding { probe_at } => self.hold(reading, probe_at, now),
            Phase::Probing { home } => self.judge(reading, home, now),
            Phase::Retreating { above } => self.retreat(reading, above, now),
            Phase::Capped { until } if now >= until && self.refusals.are_made_up_for() => {
                self.unloaded = None;
                self.climb(reading, None, 1.02, now)
            }
            Phase::Capped { .. } => self.stay(),
        }
    }

    fn climb(&mut self, reading: Reading, below: Option<Reading>, ratio: f64, now: Seconds) -> Step {
        let level = self.level as f64;
        let unloaded = self.unloaded.unwrap_or(reading.latency);
        let inflation = reading.latency.mean / unloaded.mean;
        let sure_inflation = reading.latency.times_at_least(unloaded, 1.5);
        let floor = below.map_or(1.0, |below| below.level as f64);
        let unfilled = below.is_some_and(|below| {
            reading.in_flight / below.in_flight < (level / floor).powf(0.25) && level > 1.5 * floor
        });
        if reading.cut_short || unfilled {
            return self.settle(floor, 1.5, Reason::Saturated, now);
        }
        if sure_inflation > 1.25 {
            return self.settle((level * 1.4 / inflation).clamp(floor, level), 1.5, Reason::Saturated, now);
        }
        self.unloaded = Some(match self.unloaded {
            Some(_) if sure_inflation > 1.0 => unloaded,
            Some(_) => unloaded.aged(0.03).pooled(reading.latency),
            None => reading.latency,
        });
        if self.level == self.most {
            return self.settle(level, inflation, Reason::LatencyFlat, now);
        }
        let boldest = match unloaded.mean {
            _ if sure_inflation > 1.1 => 1.7,
            0.1..1.2 => 3.3,
            _ => 2.0,
        };
        let ratio = ratio.min(boldest);
        let next = (level * ratio).max(level + 1.0);
        self.go(
            next,
            Phase::Climbing { below: Some(reading), ratio: (next / level).powi(4).min(ratio.powi(6)) },
            Reason::LatencyFlat,
        )
    }

    fn settle(&mut self, level: f64, inflation: f64, reason: Reason, now: Seconds) -> Step {
        self.home = self.unloaded.map(|unloaded| Home {
            latency: Latency { mean: unloaded.mean * inflation, ..unloaded },
            measured: false,
            up: Slope::guess(0.0),
            down: Slope::guess(0.0),
            probes: 0,
        });
        self.go(level, Phase::Holding { probe_at: now }, reason)
    }

    fn hold(&mut self, reading: Reading, probe_at: Seconds, now: Seconds) -> Step {
        let (Some(home), Some(unloaded)) = (&mut self.home, &mut self.unloaded) else { return self.stay() };
        if reading.cut_short || reading.latency.times_at_least(home.latency, 2.5) > 1.6 {
            return self.cut(reading);
        }
        let fell = home.measured && home.latency.times_at_least(reading.latency, 2.0) > 1.15;
        if unloaded.times_at_least(reading.latency, 1.0) > 1.0 {
            *unloaded = unloaded.aged(0.05).pooled(reading.latency);
        }
        let inflation = reading.latency.mean / unloaded.mean;
        if !home.measured || fell {
            home.up = Slope::guess((1.6 - inflation).clamp(0.0, 0.6));
            home.down = Slope::guess((2.0 - inflation).clamp(0.0, 1.0));
            (home.latency, home.measured, home.probes) = (reading.latency, true, 0);
        } else {
            home.latency = home.latency.aged(0.02).pooled(reading.latency);
        }
        if now < probe_at && !fell {
            return self.stay();
        }
        let price = price(home.latency.mean / unloaded.mean);
        home.probes += 1;
        let down_every = if home.down.at_least(1.5) > price { 6 } else { 2 };
        let lean_down = home.down.at_most(0.0) < price;
        let down = self.level > 1 && (home.probes + u32::from(lean_down)) % down_every == 0;
        let level = self.level as f64;
        let next = if down {
            (level / PROBE_RATIO).min(level - 1.0)
        } else {
            (level * PROBE_RATIO).max(level + 1.0)
        };
        if !down && self.level == self.most {
            self.phase = Phase::Holding { probe_at: now + 0.6 };
            return self.stay();
        }
        self.go(next, Phase::Probing { home: reading }, Reason::Probing)
    }

    fn judge(&mut self, reading: Reading, base: Reading, now: Seconds) -> Step {
        let (Some(home), Some(unloaded)) = (&mut self.home, &mut self.unloaded) else { return self.stay() };
        let seen = Slope::between(base, reading);
        let upward = reading.level > base.level;
        let slope = if upward { &mut home.up } else { &mut home.down };
        slope.learn(seen);
        let slope = *slope;
        if slope.at_least(1.5) > 0.75 {
            *unloaded = unloaded.aged(0.05).pooled(base.latency);
        }
        let inflation = reading.latency.mean / unloaded.mean;
        let price = price((inflation * home.latency.mean / unloaded.mean).sqrt());
        let level = self.level as f64;
        if reading.cut_short {
            self.go(base.level as f64, Phase::Holding { probe_at: now }, Reason::ProbeEnded)
        } else if upward && slope.at_least(0.5) > 0.65 && inflation < 1.25 {
            self.climb(reading, Some(base), 1.7, now)
        } else if upward && slope.at_least(0.5) > price {
            self.settle(level, inflation, Reason::MoreIsFaster, now)
        } else if !upward && slope.at_most(0.5) < price {
            let further = if inflation > 2.0 && slope.at_most(1.0) < 0.3 { PROBE_RATIO } else { 1.0 };
            self.settle(level / further, inflation, Reason::FewerSuffice, now)
        } else {
            let rest = (0.2 * f64::from(home.probes - 1)).min(0.6);
            self.go(base.level as f64, Phase::Holding { probe_at: now + rest }, Reason::ProbeEnded)
        }
    }

    fn cut(&mut self, reading: Reading) -> Step {
        let inflation = self.unloaded.map_or(1.0, |unloaded| reading.latency.mean / unloaded.mean);
        self.go(
            self.level as f64 / inflation.clamp(2.0, 4.0),
            Phase::Retreating { above: reading },
            Reason::LatencyRose,
        )
    }

    fn retreat(&mut self, reading: Reading, above: Reading, now: Seconds) -> Step {
        let recovered =
            self.unloaded.is_some_and(|unloaded| reading.latency.times_at_least(unloaded, 1.0) < 1.3);
        let flat = !above.cut_short && (0.75..1.25).contains(&(above.latency.mean / reading.latency.mean));
        if !recovered {
            if !flat && self.level > 1 {
                return self.cut(reading);
            }
            self.unloaded = None;
        }
        self.climb(reading, None, 1.7, now)
    }

    fn go(&mut self, level: f64, phase: Phase, reason: Reason) -> Step {
        let (from, to) = (self.level, (level.round() as usize).clamp(1, self.most));
        (self.level, self.phase) = (to, phase);
        Step { change: (from != to).then_some(Change { from, to, reason }), measure_afresh: true }
    }
}

fn price(inflation: f64) -> f64 {
    (0.1 + 1.2 * (inflation - 1.55)).clamp(0.1, 0.75)
}

//! Learns how latency depends on the number in flight, from all measurements so far.
//!
//! There is a [`Hypothesis`] for each pair of a shape and a capacity, so noisy measurements at different levels add up.
//! The service may change at any time: a few measurements that fit nothing known outweigh all that came before.

use super::Seconds;
use super::belief::{Belief, Reading};
use super::hypothesis::{Consensus, Hypothesis, Readings, Unloaded};
use super::shape::SHAPES;
use super::window::Measurement;

/// The capacities go from here to this multiple of the highest level, and their logarithms are this far apart.
const MIN_CAPACITY: f64 = 0.8;
const HEADROOM: f64 = 4.0;
const STEP: f64 = 0.13;

/// Keeps the hypotheses few if the level has no real limit.
const MAX_LEVEL: usize = 1_000_000;

/// Hypotheses that are less likely than this have no say.
const NEGLIGIBLE: f64 = 1e-5;

/// The time between two measurements counts as within this range. A long one is mostly idle.
const ELAPSED: (Seconds, Seconds) = (0.02, 3.0);

/// How far a true latency may be from a hypothesis that is right: as a rule, and with the attempts of a first burst.
const MISFIT: f64 = 0.025;
const BURST_MISFIT: f64 = 0.04;

/// The same for the logarithm of an inflation, and for that of what a wait adds to the quick attempts, as shares of them.
const INFLATION_MISFIT: f64 = 0.04;
const WAIT_MISFIT: f64 = 0.375;

/// The quick attempts vary more than they show.
const QUICK_ERROR_FACTOR: f64 = 1.3;
const MAX_MEAN_OVER_QUICK: f64 = 100.0;

/// Attempts that start together may delay each other in the client, by this much for each and at most.
const START_COST: Seconds = 0.0003;
const MAX_START_DELAY: Seconds = 0.03;

/// How fast the dispersion follows surprises, the most that one counts for, and its own limit.
const DISPERSION_GAIN: f64 = 0.08;
const MAX_SURPRISE: f64 = 4.2;
const MAX_DISPERSION: f64 = 12.0;

/// A mean with a larger error says nothing of the dispersion.
const MAX_TELLING_ERROR: f64 = 0.6;

#[derive(Debug, Clone)]
pub(super) struct Curve {
    hypotheses: Vec<Hypothesis>,
    /// At the last measurement.
    log_in_flight: f64,
    /// How many times more the means vary than their errors explain, and the same for the quick attempts.
    mean_dispersion: f64,
    quick_dispersion: f64,
}

impl Curve {
    pub fn new(max_level: usize) -> Self {
        let count = ((HEADROOM * max_level.min(MAX_LEVEL) as f64 / MIN_CAPACITY).ln() / STEP) as usize + 1;
        let capacities = (0..count).map(|step| MIN_CAPACITY.ln() + STEP * step as f64);
        let hypotheses = SHAPES.into_iter().flat_map(|shape| {
            capacities
                .clone()
                .map(move |capacity| Hypothesis::new(shape, capacity, shape.prior / count as f64))
        });
        Self {
            hypotheses: hypotheses.collect(),
            log_in_flight: 0.0,
            mean_dispersion: 1.0,
            quick_dispersion: 1.0,
        }
    }

    /// Takes in a measurement that has ended `elapsed` after the one before.
    pub fn learn(&mut self, measurement: &Measurement, elapsed: Seconds) {
        let elapsed = elapsed.clamp(ELAPSED.0, ELAPSED.1);
        let before = Consensus {
            unloaded: Unloaded::mix(self.likely().map(|it| (it.probability, it.unloaded))),
            log_in_flight: self.log_in_flight,
            log_inflation: self.expected(|it| it.inflation(self.log_in_flight).log),
        };
        self.log_in_flight = measurement.in_flight.ln();
        let evidence = self.evidence(measurement, before.unloaded);

        let (mut mean_surprise, mut quick_surprise, mut total) = (0.0, 0.0, 0.0);
        for hypothesis in &mut self.hypotheses {
            let readings = evidence.under(hypothesis);
            let Hypothesis { probability, unloaded, .. } = *hypothesis;
            mean_surprise += probability * unloaded.mean.surprise(readings.mean).min(MAX_SURPRISE);
            let surprise = readings.quick.map_or(1.0, |reading| unloaded.quick.surprise(reading));
            quick_surprise += probability * surprise.min(MAX_SURPRISE);
            hypothesis.update(readings, &before, elapsed);
            total += hypothesis.probability;
        }
        for hypothesis in &mut self.hypotheses {
            hypothesis.probability /= total;
        }

        if !measurement.ended_early && !measurement.has_first_burst {
            follow(&mut self.quick_dispersion, quick_surprise);
            if measurement.latency.mean.error <= MAX_TELLING_ERROR {
                follow(&mut self.mean_dispersion, mean_surprise);
            }
        }
    }

    fn evidence(&self, measurement: &Measurement, known: Unloaded) -> Evidence {
        let Measurement { latency, ended_early, has_first_burst, .. } = *measurement;
        let quick = latency.quick.filter(|_| latency.tail.is_heavy && !ended_early);
        let mean_over_quick = match quick {
            Some(quick) if known.quick.variance >= 1.0 => latency.mean.value / quick.value,
            _ => (known.mean.mean - known.quick.mean).exp(),
        };
        // Short windows have too few slow attempts in their means.
        let by_tail = quick.map_or(1.0, |quick| 1.0 + latency.tail.excess / quick.value);
        // The first attempts of a burst found few in flight, and then ran beside all the others.
        let is_uneven = has_first_burst && !ended_early;
        let unevenness =
            if is_uneven { (measurement.peak as f64 / measurement.in_flight).max(1.0).ln() } else { 0.0 };
        let start_delay =
            if has_first_burst { (START_COST * measurement.peak as f64).min(MAX_START_DELAY) } else { 0.0 };
        Evidence {
            mean: Belief { mean: latency.mean.value.ln(), variance: latency.mean.error.powi(2) },
            quick: quick.map(|quick| Belief {
                mean: quick.value.ln(),
                variance: (QUICK_ERROR_FACTOR * quick.error).powi(2) + (start_delay / quick.value).powi(2),
            }),
            mean_over_quick: mean_over_quick.max(by_tail).clamp(1.0, MAX_MEAN_OVER_QUICK),
            is_lower_bound: ended_early,
            log_in_flight: self.log_in_flight,
            load_error: (STEP / 4.0).hypot(unevenness / 2.0),
            misfit: if has_first_burst { BURST_MISFIT } else { MISFIT },
            mean_dispersion: self.mean_dispersion,
            quick_dispersion: self.quick_dispersion,
        }
    }

    /// How many times more the measurements that say most have varied than level and chance explain.
    pub fn dispersion(&self, has_heavy_tail: bool) -> f64 {
        if has_heavy_tail { self.quick_dispersion } else { self.mean_dispersion }
    }

    /// The relative change in throughput for a relative change in level: 1 while nothing is saturated, 0 where the
    /// excess waits, and negative where it does harm.
    pub fn slope(&self, level: f64) -> Belief {
        let log_level = level.ln();
        self.mix(|it| Belief::certain(1.0 - it.inflation(log_level).elasticity))
    }

    /// The expected latency at a level, as a multiple of the unloaded one.
    pub fn inflation(&self, level: f64) -> f64 {
        let log_level = level.ln();
        self.expected(|it| it.inflation(log_level).log.exp())
    }

    /// The logarithm of the mean latency at a level.
    pub fn latency(&self, level: f64) -> Belief {
        let log_level = level.ln();
        self.mix(|it| it.unloaded.mean.shifted(it.inflation(log_level).log))
    }

    /// The logarithm of the mean latency with nothing waiting.
    pub fn unloaded(&self) -> Belief {
        self.mix(|it| it.unloaded.mean)
    }

    /// The logarithm of the throughput at one level over that at another, by Little's law.
    pub fn gain(&self, from: f64, to: f64) -> f64 {
        (to / from).ln() - (self.latency(to).mean - self.latency(from).mean)
    }

    fn likely(&self) -> impl Iterator<Item = &Hypothesis> + Clone {
        self.hypotheses.iter().filter(|hypothesis| hypothesis.probability > NEGLIGIBLE)
    }

    fn expected(&self, of: impl Fn(&Hypothesis) -> f64) -> f64 {
        self.likely().map(|hypothesis| hypothesis.probability * of(hypothesis)).sum()
    }

    fn mix(&self, of: impl Fn(&Hypothesis) -> Belief) -> Belief {
        Belief::mix(self.likely().map(|hypothesis| (hypothesis.probability, of(hypothesis))))
    }
}

fn follow(dispersion: &mut f64, surprise: f64) {
    *dispersion = (*dispersion * (1.0 + DISPERSION_GAIN * (surprise - 1.0))).clamp(1.0, MAX_DISPERSION);
}

/// A measurement in logarithms, with all that makes it uncertain.
struct Evidence {
    mean: Belief,
    quick: Option<Belief>,
    mean_over_quick: f64,
    is_lower_bound: bool,
    log_in_flight: f64,
    load_error: f64,
    misfit: f64,
    mean_dispersion: f64,
    quick_dispersion: f64,
}

impl Evidence {
    fn under(&self, hypothesis: &Hypothesis) -> Readings {
        let inflation = hypothesis.inflation(self.log_in_flight);
        let errors = [self.misfit, self.load_error * inflation.elasticity, INFLATION_MISFIT * inflation.log];
        let misfit: f64 = errors.iter().map(|error| error * error).sum();
        let mean = Reading {
            value: self.mean.mean - inflation.log,
            variance: (self.mean.variance + misfit) * self.mean_dispersion,
            is_lower_bound: self.is_lower_bound,
        };
        let quick = self.quick.map(|quick| {
            // The same wait is a larger part of a quick attempt.
            let has_wait = hypothesis.shape.adds_wait && inflation.log > 0.0;
            let log = if has_wait {
                (self.mean_over_quick * inflation.log.exp_m1()).ln_1p()
            } else {
                inflation.log
            };
            let wait_error = WAIT_MISFIT * (log - inflation.log);
            let variance = (quick.variance + misfit + wait_error * wait_error) * self.quick_dispersion;
            Reading { value: quick.mean - log, variance, is_lower_bound: false }
        });
        Readings { mean, quick }
    }
}

//! The tuning of batch sizes, on simulated targets.

use std::time::Duration;

use flyball_component::sink::BatchTuner;

/// The most messages that gather.
const GATHERED: usize = 40_000;

/// Makes so many `writes`, whose seconds `cost` gives, with up to a fifth of noise. Gives the messages a second of the
/// later half, and the number that timed out.
fn run(
    tuner: &mut BatchTuner,
    timeout: f64,
    writes: usize,
    seed: u64,
    cost: impl Fn(f64) -> f64,
) -> (f64, usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut messages, mut seconds, mut timeouts) = (0, 0.0, 0);
    for write in 0..writes {
        let size = tuner.size().min(GATHERED);
        let time = cost(size as f64) * (0.9 + 0.2 * random.f64());
        if write == writes / 2 {
            (messages, seconds) = (0, 0.0);
        }
        seconds += time.min(timeout);
        if time > timeout {
            timeouts += 1;
            tuner.timed_out(size);
        } else {
            messages += size;
            tuner.written(size, Duration::from_secs_f64(time));
        }
    }
    (messages as f64 / seconds, timeouts)
}

fn best_rate(cost: impl Fn(f64) -> f64) -> f64 {
    (1..=GATHERED).map(|size| size as f64 / cost(size as f64)).fold(0.0, f64::max)
}

#[test]
fn it_comes_near_the_best_size_whether_large_batches_help_or_harm() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let overhead = 0.03 * 30_f64.powf(random.f64());
        let each = 1e-6 * 100_f64.powf(random.f64());
        let squared = if random.bool() { 1e-9 * 1000_f64.powf(random.f64()) } else { 0.0 };
        let cost = |size: f64| overhead + each * size + squared * size * size;
        let (rate, _) = run(&mut BatchTuner::new(usize::MAX, None), f64::INFINITY, 400, seed, cost);
        assert!(rate > 0.85 * best_rate(cost), "seed {seed}: {rate} of {}", best_rate(cost));
    }
}

#[test]
fn it_grows_again_when_large_batches_stop_doing_harm() {
    let mut tuner = BatchTuner::new(usize::MAX, None);
    run(&mut tuner, f64::INFINITY, 100, 1, |size| 0.1 + 1e-6 * size * size);
    assert!(tuner.size() < 1500, "{}", tuner.size());
    run(&mut tuner, f64::INFINITY, 300, 1, |size| 0.1 + 1e-6 * size);
    assert!(tuner.size() > GATHERED / 2, "{}", tuner.size());
}

#[test]
fn a_small_first_write_does_not_make_halves_seem_quicker() {
    let mut tuner = BatchTuner::new(usize::MAX, None);
    tuner.written(1, Duration::from_millis(60));
    for _ in 0..50 {
        let size = tuner.size().min(GATHERED);
        let time = Duration::from_secs_f64(0.02 + 2e-6 * size as f64);
        assert_eq!(tuner.written(size, time), None);
    }
}

#[test]
fn no_write_times_out_for_its_size() {
    for (overhead, each) in [(0.0, 0.2), (0.001, 0.01), (0.05, 1e-4), (0.6, 1e-6), (0.3, 1e-3)] {
        let cost = |size| overhead + each * size;
        let mut tuner = BatchTuner::new(usize::MAX, Some(Duration::from_secs(1)));
        let (rate, timeouts) = run(&mut tuner, 1.0, 200, 1, cost);
        let most = ((1.0 - overhead) / each).min(GATHERED as f64);
        assert_eq!(timeouts, 0, "{overhead} and {each}");
        assert!(rate > 0.5 * most / cost(most), "{overhead} and {each}: {rate}");
    }
}

#[test]
fn the_limit_of_the_sink_is_never_passed() {
    let mut tuner = BatchTuner::new(1000, Some(Duration::from_secs(60)));
    run(&mut tuner, 60.0, 50, 1, |_| 0.01);
    assert_eq!(tuner.size(), 1000);
}

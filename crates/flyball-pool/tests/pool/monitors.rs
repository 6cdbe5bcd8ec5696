//! What a pool and its process report.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use flyball_pool::Pool;
use flyball_pool::monitor::{DemandGauge, DemandHistogram, DurationHistogram, Monitor};
use flyball_pool::sizing::Costs;

use crate::support::{MILLISECOND, NEVER, fixed, occupy, start};

#[test]
fn a_snapshot_counts_tasks_in_every_state() {
    let pool = fixed(1);
    pool.execute(|| ()).unwrap();
    let _hold = occupy(&pool);
    (0..3).for_each(|_| pool.resume(|| ()));
    (0..2).for_each(|_| pool.resume_after(NEVER, || ()));
    let now = pool.snapshot();
    assert_eq!((now.threads, now.done, now.running, now.queued, now.delayed), (1, 1, 1, 3, 2));
    assert!(now.timings.is_none());
    pool.shutdown_now();
}

#[test]
fn a_monitored_pool_times_waits_runs_and_demand() {
    let pool = start(Pool::builder().threads(1).monitored(true));
    let hold = occupy(&pool);
    (0..2).for_each(|_| pool.resume(|| ()));
    let held_for = 5 * MILLISECOND;
    std::thread::sleep(held_for);
    drop(hold);
    pool.shutdown();
    let timings = pool.snapshot().timings.unwrap();
    assert_eq!((timings.wait.count(), timings.run.count()), (3, 3));
    assert!(timings.wait.percentile(50.0) >= Some(held_for) && timings.run.max() >= Some(held_for));
    assert!(matches!(timings.demand.iter().last(), Some((3, time)) if time >= held_for));
}

#[test]
fn demand_is_weighted_by_time_and_not_by_changes() {
    let start = Instant::now();
    let mut gauge = DemandGauge::new(start);
    for (millis, level) in [(0, 9), (1, 8), (2, 9), (3, 2)] {
        gauge.set(level, start + millis * MILLISECOND);
    }
    let demand = gauge.histogram(start + 100 * MILLISECOND).to_demand().unwrap();
    let advice = demand.advise(Costs::from_zeta(0.1).unwrap()).unwrap();
    assert_eq!(advice.threads, 2);
    assert!((advice.share_above - 0.03).abs() < 1e-12);
}

#[test]
fn a_long_queue_does_not_make_a_long_histogram() {
    let mut histogram = DemandHistogram::new();
    (0..100_000).for_each(|level| histogram.record(level, MILLISECOND));
    assert!(histogram.iter().count() < 1300);
    assert_eq!(histogram.iter().map(|(_, time)| time).sum::<Duration>(), 100_000 * MILLISECOND);
}

#[test]
fn percentiles_are_within_one_percent_and_survive_a_merge() {
    let mut halves = [DurationHistogram::new(), DurationHistogram::new()];
    assert_eq!(halves[0].percentile(50.0), None);
    (1..=1000).for_each(|millis| halves[millis as usize % 2].record(millis * MILLISECOND));
    let [mut all, odd] = halves;
    all.merge(&odd);
    for percent in [1.0, 50.0, 99.0, 100.0] {
        let ratio = all.percentile(percent).unwrap().as_secs_f64() / (percent / 100.0);
        assert!((1.0..1.01).contains(&ratio), "{percent}: {ratio}");
    }
    all.record(Duration::MAX);
    assert!(all.max() > Some(NEVER));
}

#[test]
fn a_monitor_keeps_ticking_and_marks_only_its_last_reading() {
    let (report, ticks) = mpsc::channel();
    let monitor = Monitor::start(MILLISECOND, move |tick| report.send(tick.is_last).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(ticks.iter().take(3)), [false; 3]);
    monitor.stop();
    assert_eq!(Vec::from_iter(ticks.try_iter().skip_while(|is_last| !is_last)), [true]);
}

#[test]
fn a_run_shorter_than_the_interval_still_gets_a_reading() {
    let (report, ticks) = mpsc::channel();
    drop(Monitor::start(Duration::MAX, move |tick| report.send(tick.is_last).unwrap()).unwrap());
    assert_eq!(Vec::from_iter(ticks.try_iter()), [true]);
}

#[test]
fn a_monitor_needs_an_interval() {
    let error = Monitor::start(Duration::ZERO, |_| ()).unwrap_err();
    assert_eq!(error.to_string(), "a monitor's interval must be above 0");
}

#[test]
#[cfg(target_os = "linux")]
fn process_usage_sees_memory_and_cpu_time() {
    use flyball_pool::monitor::ProcessUsage;

    let before = ProcessUsage::now().unwrap();
    let touched = std::hint::black_box(vec![1_u8; 32 << 20]);
    let after = ProcessUsage::now().unwrap();
    assert!(after.memory >= Some(touched.len() as u64) && after.peak_memory >= after.memory);
    assert!(after.user_time + after.system_time > before.user_time + before.system_time);
}

#[cfg(feature = "serde")]
mod as_json {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn a_snapshot_is_one_flat_object_whose_demand_reads_back() {
        let pool = start(Pool::builder().monitored(true));
        pool.execute(|| ()).unwrap();
        pool.shutdown();
        let snapshot = pool.snapshot();
        let line = to_value(&snapshot).unwrap();
        assert_eq!((&line["done"], &line["run"]["count"]), (&json!(1), &json!(1)));
        let demand: DemandHistogram = from_value(line["demand"].clone()).unwrap();
        assert_eq!(demand, snapshot.timings.unwrap().demand);
    }

    #[test]
    fn durations_are_summarised_in_seconds() {
        let mut durations = DurationHistogram::new();
        durations.record(Duration::from_nanos(100));
        let summary = json!({"count": 1, "mean": 1e-7, "p50": 1e-7, "p90": 1e-7, "p99": 1e-7, "max": 1e-7});
        assert_eq!(to_value(durations).unwrap(), summary);
    }

    #[test]
    fn negative_time_in_a_histogram_is_refused() {
        let error = from_value::<DemandHistogram>(json!([[3, -1.5]])).unwrap_err();
        assert_eq!(error.to_string(), "demand cannot spend -1.5 seconds at 3");
    }
}

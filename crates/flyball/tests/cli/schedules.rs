//! `generate` with `cron`.

use flyball_component::settings::Schedule;
use jiff::Timestamp;

use crate::test_dir::{PRINT, TestDir, steps};

fn ticks(cron: &str, from: &str) -> Vec<String> {
    let schedule = Schedule::new(cron, Some("Europe/Berlin")).unwrap();
    let all = std::iter::successors(from.parse::<Timestamp>().ok(), |&time| schedule.after(time));
    all.skip(1).take(3).map(|time| time.to_string()).collect()
}

#[test]
fn a_daily_tick_comes_once_on_the_days_when_the_clocks_change() {
    assert_eq!(
        ticks("30 2 * * *", "2027-03-27T00:00:00Z"),
        ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]
    );
    assert_eq!(
        ticks("30 2 * * *", "2027-10-30T00:00:00Z"),
        ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]
    );
}

#[test]
fn ticks_come_at_their_times_and_mistakes_are_named() {
    let dir = TestDir::new();
    let seconds =
        dir.run(&steps(&["generate: {count: 2, cron: '* * * * * *'}", "map: now | floor", PRINT]), &[]).ok();
    let seconds: Vec<u64> = seconds.lines().map(|line| line.parse().unwrap()).collect();
    assert!(seconds.len() == 2 && seconds[0] < seconds[1]);
    dir.run(&steps(&["generate: {cron: daily}"]), &[]).fails(2, &["flow.yaml:2:22", "minute, hour"]);
    dir.run(&steps(&["generate: {cron: 0 0 * * *, timezone: Berlin}"]), &[])
        .fails(2, &["no time zone `Berlin`"]);
}

//! Cron patterns across changes of the clocks.

use flyball_component::settings::Schedule;

/// The next ticks after `start`, as the day, hour and minute in UTC.
fn ticks(cron: &str, zone: &str, start: &str, count: usize) -> String {
    let schedule = Schedule::new(cron, Some(zone)).unwrap();
    let all = std::iter::successors(start.parse().ok(), |&last| schedule.after(last));
    all.skip(1).take(count).map(|tick| tick.to_string()[8..16].to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn skipped_times_come_once_right_after_the_gap() {
    // At 01:00 UTC, 02:00 becomes 03:00.
    for (cron, expected) in [
        ("30 2 * * *", "28T01:00 29T00:30 30T00:30"),
        ("30 2,14 * * *", "28T01:00 28T12:30 29T00:30"),
        ("0 2-3 * * *", "28T01:00 29T00:00 29T01:00"),
        ("*/20 2 * * *", "28T01:00 29T00:00 29T00:20"),
        ("15 */2 * * *", "28T01:00 28T02:15 28T04:15"),
        ("30 * * * *", "28T00:30 28T01:30 28T02:30"),
    ] {
        assert_eq!(ticks(cron, "Europe/Berlin", "2027-03-28T00:00:00Z", 3), expected, "{cron}");
    }
    // In Havana, it is midnight that is skipped.
    assert_eq!(ticks("0,30 0 * * SUN", "America/Havana", "2027-03-13T12:00:00Z", 2), "14T05:00 21T04:00");
}

#[test]
fn repeated_times_come_once_unless_the_pattern_is_for_every_hour() {
    // At 01:00 UTC, 03:00 becomes 02:00.
    for (cron, expected) in [
        ("30 2 * * *", "31T00:30 01T01:30 02T01:30"),
        ("30 2,14 * * *", "31T00:30 31T13:30 01T01:30"),
        ("30 1-3 * * *", "31T00:30 31T02:30 01T00:30"),
        ("*/30 2 * * *", "31T00:00 31T00:30 01T01:00"),
        ("30 * * * *", "31T00:30 31T01:30 31T02:30"),
    ] {
        assert_eq!(ticks(cron, "Europe/Berlin", "2027-10-30T23:45:00Z", 3), expected, "{cron}");
    }
    assert_eq!(ticks("30 2,14 * * *", "Europe/Berlin", "2027-10-31T01:29:57Z", 1), "31T13:30");
}

//! `generate` with `cron`.

use flyball_component::settings::Schedule;
use jiff::Timestamp;

use crate::test_dir::{Background, PRINT, STATE, TestDir, eventually, steps};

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

/// A flow that ticks at the start of these years.
fn yearly(years: &str) -> String {
    steps(&[&format!("generate: {{cron: '0 0 0 1 1 * {years}'}}"), "write_file: out.jsonl"])
}

/// Runs it until it has saved its schedule, without a tick. Then makes it look as if that was in 2019.
fn start_in_2019(dir: &TestDir, years: &str) {
    let running = Background::new(dir.start(&yearly(years), &STATE));
    eventually(|| dir.path("state/state.db-wal").exists());
    let database = rusqlite::Connection::open(dir.path("state/state.db")).unwrap();
    let saved = "select 1 from checkpoints where key = 'position' and instr(value, ?1)";
    eventually(|| database.query_row(saved, [format!("* {years}")], |_| Ok(())).is_ok());
    running.stop();
    assert!(dir.lines("out.jsonl").is_empty());
    let set_back = "update checkpoints set value = json_set(value, '$.tick', '2019-06-01T00:00:00Z') where key = 'position'";
    database.execute(set_back, []).unwrap();
}

#[test]
fn a_first_tick_that_was_missed_comes_at_the_next_start() {
    let dir = TestDir::new();
    start_in_2019(&dir, "2020,2200");
    let running = Background::new(dir.start(&yearly("2020,2200"), &STATE));
    eventually(|| dir.lines("out.jsonl") == ["0"]);
    running.stop();
}

#[test]
fn a_new_pattern_does_not_make_up_for_its_times_from_before() {
    let dir = TestDir::new();
    start_in_2019(&dir, "2200");
    start_in_2019(&dir, "2020,2200");
}

#[test]
#[cfg(target_os = "linux")]
fn sources_that_wait_for_their_next_time_hold_no_thread() {
    let dir = TestDir::new();
    let sources = ["generate: {every: 1h}", "generate: {cron: '0 0 1 1 *'}"].repeat(20);
    let last = ["generate: {every: 700ms}", "write_file: ticks.jsonl"];
    let child = dir.start(&steps(&[&sources[..], &last].concat()), &[]);
    let threads = format!("/proc/{}/task", child.id());
    let run = Background::new(child);
    eventually(|| dir.lines("ticks.jsonl").len() >= 3);
    let count = |part: &str| {
        let names = std::fs::read_dir(&threads).unwrap().flatten();
        let names = names.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|name| name.contains(part)).count()
    };
    // The last source has one for a moment after each tick.
    eventually(|| count("generate") == 1 && count("timer") == 1);
    run.stop().ok();
}

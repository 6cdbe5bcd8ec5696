//! How many threads a pool has.

use std::sync::mpsc;

use flyball_pool::{Pool, Rejected, Size, WhenFull};

use crate::support::{Log, MILLISECOND, NEVER, eventually, fixed, held_task, occupy, start, thread_name};

#[test]
fn impossible_settings_name_the_cause() {
    let complaint = |settings: flyball_pool::Builder| settings.build().unwrap_err().to_string();
    assert_eq!(
        complaint(Pool::builder().size(Size::elastic(8, 4, NEVER))),
        "`core` (8) is above `max` (4); lower `core` or raise `max`"
    );
    assert_eq!(complaint(Pool::builder().threads(0)), "a pool needs at least 1 thread, but was given 0");
    assert!(complaint(Pool::builder().name("a\0b")).contains("NUL"));
}

#[test]
fn threads_are_numbered_unless_there_is_only_one() {
    let names = [1, 2].map(|threads| {
        start(Pool::builder().name("io").threads(threads)).spawn(thread_name).unwrap().join().unwrap()
    });
    assert_eq!(names, ["io", "io-1"]);
}

#[test]
fn the_classic_rules_start_core_then_queue_then_grow_then_reject() {
    let size = Size::elastic(2, 4, NEVER);
    let pool = start(Pool::builder().size(size).capacity(3).when_full(WhenFull::Reject));
    let mut holds = Vec::new();
    let threads_after_each = [(); 7].map(|()| {
        let (task, hold) = held_task();
        holds.push(hold);
        pool.execute(task).unwrap();
        pool.snapshot().threads
    });
    assert_eq!(threads_after_each, [1, 2, 2, 2, 2, 3, 4]);
    assert_eq!(pool.execute(|| ()), Err(Rejected::Full));
}

#[test]
fn idle_threads_retire_down_to_what_the_rule_keeps() {
    let rules = [(Size::elastic(2, 4, MILLISECOND), 2), (Size::elastic(0, 4, MILLISECOND), 0)];
    for (size, kept) in rules.into_iter().chain([(Size::auto_up_to(4), 1)]) {
        let pool = start(Pool::builder().size(size).capacity(0));
        let holds = [(); 4].map(|()| occupy(&pool));
        assert_eq!(pool.snapshot().threads, 4);
        drop(holds);
        eventually(|| pool.snapshot().threads == kept);
        assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
    }
}

#[test]
fn growing_serves_queued_tasks_at_once() {
    let pool = fixed(1);
    let _hold = occupy(&pool);
    let queued = pool.spawn(|| 1).unwrap();
    pool.resize(Size::fixed(2)).unwrap();
    assert_eq!(queued.join(), Ok(1));
}

#[test]
fn shrinking_lets_running_tasks_end() {
    let pool = fixed(3);
    let holds = [(); 3].map(|()| occupy(&pool));
    pool.resize(Size::fixed(1)).unwrap();
    pool.resize(Size::fixed(0)).unwrap_err();
    assert_eq!((pool.threads(), pool.snapshot().running), (1, 3));
    drop(holds);
    eventually(|| pool.snapshot().threads == 1);
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_pool_that_gets_no_thread_says_so_once_and_loses_no_work() {
    let (report, reports) = mpsc::channel();
    let larger_than_the_address_space = 1 << 60;
    let settings = Pool::builder().name("huge").threads(2).stack_size(larger_than_the_address_space);
    let pool = start(settings.on_thread_refused(move |refusal| report.send(refusal.to_string()).unwrap()));
    let log = Log::default();
    assert_eq!(pool.execute(log.task("new")), Err(Rejected::NoThread));
    pool.scope(|scope| scope.spawn(log.task("scoped")));
    pool.resume(log.task("resumed"));
    pool.shutdown();
    assert_eq!(log.read(), "scoped resumed");
    let reports = Vec::from_iter(reports.try_iter());
    assert!(
        matches!(&reports[..], [only] if only.starts_with("the system refused to start thread `huge-1`: "))
    );
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_pool_carries_on_with_the_threads_it_has() {
    use nix::sys::resource::{Resource, setrlimit};
    const GIB: usize = 1 << 30;
    const IS_CHILD: &str = "FLYBALL_POOL_TEST_CHILD";

    // The limit holds for the whole process, so the test runs itself again in one of its own.
    if std::env::var_os(IS_CHILD).is_none() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.arg("a_pool_carries_on_with_the_threads").env(IS_CHILD, "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }
    let room_for_one_stack = 2 * GIB as u64;
    setrlimit(Resource::RLIMIT_AS, room_for_one_stack, room_for_one_stack).unwrap();
    let (report, reports) = mpsc::channel();
    let settings = Pool::builder().threads(2).stack_size(GIB);
    let pool = start(settings.on_thread_refused(move |refusal| report.send(refusal.thread.clone()).unwrap()));
    let hold = occupy(&pool);
    let second = pool.spawn(thread_name).unwrap();
    assert_eq!(reports.try_recv().unwrap(), "pool-2");
    drop(hold);
    assert_eq!(second.join().unwrap(), "pool-1");
}

#[test]
#[cfg(target_os = "linux")]
fn the_thread_of_an_idle_pool_is_never_scheduled() {
    use std::{fs, path::Path};

    let pool = start(Pool::builder().monitored(true));
    pool.resume_after(NEVER, || ());
    let thread = pool.spawn(|| fs::read_link("/proc/thread-self").unwrap()).unwrap().join().unwrap();
    let sleeping_after_switches = || {
        let status = fs::read_to_string(Path::new("/proc").join(&thread).join("status")).unwrap_or_default();
        let switches = Vec::from_iter(status.lines().filter(|line| line.contains("ctxt_switches")));
        (!status.contains("(running)")).then(|| switches.concat())
    };
    eventually(|| {
        let before = sleeping_after_switches();
        std::thread::sleep(300 * MILLISECOND);
        before.is_some() && before == sleeping_after_switches()
    });
    pool.shutdown_now();
}

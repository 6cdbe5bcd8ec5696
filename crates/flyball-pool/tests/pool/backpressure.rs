//! What a full pool does.

use std::sync::Arc;
use std::thread;

use flyball_pool::{Pool, Rejected, WhenFull};

use crate::support::{Log, eventually, occupy, start};

fn one_thread(capacity: usize, when_full: WhenFull) -> Pool {
    start(Pool::builder().threads(1).capacity(capacity).when_full(when_full))
}

#[test]
fn a_full_pool_rejects_new_work_but_never_work_that_resumes() {
    let pool = one_thread(2, WhenFull::Reject);
    let log = Log::default();
    let hold = occupy(&pool);
    let verdicts = ["a", "b", "c"].map(|name| pool.execute(log.task(name)));
    assert_eq!(verdicts, [Ok(()), Ok(()), Err(Rejected::Full)]);
    pool.resume(log.task("resumed"));
    drop(hold);
    pool.shutdown();
    assert_eq!((log.read().as_str(), pool.snapshot().rejected), ("a b resumed", 1));
}

#[test]
fn a_waiting_sender_never_overfills_the_queue() {
    let pool = one_thread(2, WhenFull::Wait);
    let hold = occupy(&pool);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..1000 {
                pool.execute(|| ()).unwrap();
                let now = pool.snapshot();
                assert!(now.queued + now.running <= 3);
            }
        });
        eventually(|| pool.snapshot().queued == 2);
        drop(hold);
    });
    pool.shutdown();
    assert_eq!(pool.snapshot().done, 1001);
}

#[test]
fn an_offer_to_a_full_pool_hands_the_task_back() {
    let pool = one_thread(1, WhenFull::Wait);
    let log = Log::default();
    let hold = occupy(&pool);
    pool.task().priority(1.0).offer(log.task("fits")).unwrap();
    let declined = pool.task().priority(9.0).offer(log.task("second try")).unwrap_err();
    assert_eq!(declined.reason, Rejected::Full);
    drop(hold);
    eventually(|| pool.snapshot().done == 2);
    pool.offer(declined.task).unwrap();
    pool.shutdown();
    assert_eq!((log.read().as_str(), pool.snapshot().rejected), ("fits second try", 0));
}

#[test]
fn a_pool_thread_never_waits_for_room_that_only_it_can_make() {
    let pool = Arc::new(one_thread(0, WhenFull::Wait));
    let same_pool = Arc::clone(&pool);
    let child = pool.spawn(move || same_pool.spawn(|| 1).unwrap()).unwrap().join().unwrap();
    assert_eq!(child.join(), Ok(1));
}

#[test]
fn shutdown_turns_a_waiting_sender_away() {
    let pool = one_thread(0, WhenFull::Wait);
    let _hold = occupy(&pool);
    thread::scope(|scope| {
        let sender = scope.spawn(|| pool.execute(|| ()));
        pool.shutdown_now();
        assert_eq!(sender.join().unwrap(), Err(Rejected::ShutDown));
    });
}

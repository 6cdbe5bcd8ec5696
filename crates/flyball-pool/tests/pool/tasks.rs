//! Results and panics.

use std::panic::panic_any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;

use flyball_pool::{Pool, Size, TaskError};

use crate::support::{MILLISECOND, eventually, fixed, occupy, start};

#[test]
fn a_handle_is_finished_only_once_its_task_has_run() {
    let pool = fixed(1);
    let hold = occupy(&pool);
    let answer = pool.spawn(|| 42).unwrap();
    assert!(!answer.is_finished());
    drop(hold);
    eventually(|| answer.is_finished());
    assert_eq!(answer.join(), Ok(42));
}

#[test]
fn a_panic_fails_only_its_own_handle() {
    let pool = fixed(1);
    let row = 7;
    let failed = pool.spawn(move || panic!("bad row {row}")).unwrap();
    pool.execute(|| panic!("nobody listens")).unwrap();
    let next = pool.spawn(|| "fine").unwrap();
    assert_eq!(failed.join(), Err::<(), _>(TaskError::Panicked("bad row 7".into())));
    assert_eq!(next.join(), Ok("fine"));
    assert_eq!(pool.snapshot().threads_started, 1);
}

#[test]
fn a_thread_survives_values_that_panic_when_dropped() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }

    let pool = fixed(1);
    let hold = occupy(&pool);
    drop(pool.spawn(|| Bomb).unwrap());
    pool.execute(|| panic_any(Bomb)).unwrap();
    drop(hold);
    assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
}

#[test]
fn each_task_runs_once_while_senders_compete_and_the_size_changes() {
    const SENDERS: usize = 4;
    const EACH: usize = 5000;
    let pool = start(Pool::builder().capacity(8));
    let runs: Arc<[AtomicU8]> = (0..SENDERS * EACH).map(|_| AtomicU8::new(0)).collect();
    let sizes = [Size::fixed(1), Size::elastic(0, 6, MILLISECOND), Size::auto(), Size::fixed(3)];
    let send = |number: usize| {
        if number.is_multiple_of(100) {
            pool.resize(sizes[number / 100 % sizes.len()]).unwrap();
        }
        let runs = Arc::clone(&runs);
        let delay = MILLISECOND * u32::from(number.is_multiple_of(7));
        let task = pool.task().priority((number % 3) as f64).delay(delay);
        task.execute(move || _ = runs[number].fetch_add(1, Relaxed)).unwrap();
    };
    thread::scope(|scope| {
        for sender in 0..SENDERS {
            scope.spawn(move || (sender * EACH..(sender + 1) * EACH).for_each(send));
        }
    });
    pool.shutdown();
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
}

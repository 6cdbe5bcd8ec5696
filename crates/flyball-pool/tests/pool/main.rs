//! The pool, through its public interface.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use flyball_pool::Pool;

#[test]
fn resumed_work_runs_in_order_and_may_drop_the_pool() {
    let pool = Arc::new(Pool::builder().name("solo").threads(1).build().unwrap().start());
    let (sender, names) = mpsc::channel();
    for (number, delay) in [(0, 0), (1, 0), (2, 5)] {
        let (sender, last_reference) = (sender.clone(), Arc::clone(&pool));
        pool.resume_after(Duration::from_millis(delay), move || {
            drop(last_reference);
            sender.send(format!("{number} {}", std::thread::current().name().unwrap())).unwrap();
        });
    }
    drop((pool, sender));
    assert_eq!(names.iter().collect::<Vec<_>>(), ["0 solo", "1 solo", "2 solo"]);
}

//! Opening state that others open too.

use std::sync::Barrier;

use flyball_store::Store;

#[test]
fn new_state_opens_for_all_who_come_at_once() {
    const OPENERS: usize = 6;
    for _ in 0..100 {
        let (folder, start) = (tempfile::tempdir().unwrap(), Barrier::new(OPENERS));
        std::thread::scope(|scope| {
            for _ in 0..OPENERS {
                scope.spawn(|| {
                    start.wait();
                    Store::open(folder.path()).unwrap().close();
                });
            }
        });
    }
}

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

#[test]
#[cfg(unix)]
fn only_its_user_can_read_new_or_old_state() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state");
    let store = Store::open(&folder).unwrap();
    store.checkpoint("flow", "id").write(vec![("step".into(), "key".into(), Some("1".into()))]).unwrap();
    let _lease = store.lease_run("flow", "id").unwrap().unwrap();
    let listed = [&folder, &folder.join("leases")].map(|folder| fs::read_dir(folder).unwrap());
    let paths: Vec<_> = listed.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    assert!(paths.contains(&folder.join("state.db-wal")));
    let is_private =
        |path: &std::path::PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0;
    assert!(is_private(&folder) && paths.iter().all(is_private));

    for path in paths.iter().chain([&folder]) {
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    Store::open(&folder).unwrap();
    assert!(paths.iter().all(is_private));
    assert!(!is_private(&folder), "a folder that was there may be for other things too");
}

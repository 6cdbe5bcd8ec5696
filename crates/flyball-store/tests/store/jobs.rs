use crate::StateDir;

#[test]
fn a_folder_has_one_server_and_the_next_finds_its_jobs() {
    let folder = StateDir::new();
    let jobs = folder.open().job_store().unwrap().unwrap();
    jobs.put("kept", "queued".into(), "first".into()).unwrap();
    jobs.put("removed", "queued".into(), "second".into()).unwrap();
    jobs.update("kept", "running".into()).unwrap();
    jobs.remove("removed").unwrap();
    assert!(folder.open().job_store().unwrap().is_none());
    drop(jobs);

    let jobs = folder.open().job_store().unwrap().unwrap();
    assert_eq!(jobs.summaries().unwrap(), ["running"]);
    assert_eq!(jobs.submission("kept").unwrap(), "first");
    assert_eq!(jobs.submission("removed").unwrap(), "");
}

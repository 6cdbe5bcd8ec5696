use std::path::Path;

use flyball_store::{ErrorKind, Store};

use crate::{StateDir, block_on};

#[test]
fn a_file_that_is_no_database_is_damaged() {
    let folder = StateDir::new();
    std::fs::write(folder.file(), "not a database".repeat(100)).unwrap();
    assert_eq!(folder.open_error().kind(), ErrorKind::Damaged);
}

#[test]
fn rows_that_cannot_be_read_are_damaged() {
    let folder = StateDir::new();
    let store = folder.open();
    let rows = "INSERT INTO shelves VALUES ('once', 'flow', 'step', 'key', '{');
                INSERT INTO checkpoints VALUES ('99 short', 'step', 'key', '1')";
    folder.sqlite().execute_batch(rows).unwrap();

    let error = block_on(store.once("flow", "step").get("key")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert!(error.to_string().starts_with("flow/step: the state cannot be used: "), "{error}");
    assert_eq!(store.runs().unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn a_folder_that_cannot_be_made_is_an_io_error() {
    let folder = StateDir::new();
    std::fs::write(folder.file(), "").unwrap();
    let error = Store::open(&folder.file().join("below")).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Io);
}

#[test]
fn the_database_of_another_program_is_refused() {
    let folder = StateDir::new();
    folder.sqlite().execute_batch("CREATE TABLE photos (name TEXT)").unwrap();
    let error = folder.open_error();
    assert_eq!(error.kind(), ErrorKind::Other);
    assert!(error.to_string().contains("another program's database"), "{error}");
}

#[cfg(feature = "postgres")]
#[test]
fn a_server_that_hangs_up_is_a_lost_connection() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("postgres://user:secret@{}/state", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let error = Store::open(Path::new(&address)).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::ConnectionLost, "{error}");
    assert!(!error.to_string().contains("secret"), "{error}");
}

#[cfg(not(feature = "postgres"))]
#[test]
fn an_address_names_the_feature_that_it_needs() {
    let error = Store::open(Path::new("postgres://user:secret@server.invalid/state")).err().unwrap();
    assert!(error.to_string().contains("feature `postgres`"), "{error}");
    assert!(!error.to_string().contains("secret"), "{error}");
}

//! No server and no folder is left behind, however a test ends.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use flyball_test_servers::{Broker, DatabaseServer, Engine, Profile, Protocol, TestDatabase};

const IS_CHILD: &str = "FLYBALL_TEST_SERVERS_CHILD";

fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// Whether a process works in `folder`, which may have been removed.
fn is_in_use(folder: &Path) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut working_folders = processes.filter_map(|process| process.path().join("cwd").read_link().ok());
    let name = folder.file_name().unwrap().to_str().unwrap();
    working_folders.any(|path| path.to_string_lossy().contains(name))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_panic_stops_the_server_and_removes_its_folder() {
    let server = DatabaseServer::start(Engine::Postgres, Profile::Fast);
    let port = server.port();
    let folder = server.path("");
    assert!(is_listening(port) && folder.exists());

    let test = std::thread::spawn(move || {
        let _server = server;
        panic!("the test fails");
    });
    assert!(test.join().is_err());
    assert!(!is_listening(port) && !folder.exists());
}

#[test]
#[ignore = "needs the databases and the brokers"]
fn killing_the_test_process_stops_every_server_and_removes_its_folder() {
    if std::env::var_os(IS_CHILD).is_some() {
        return run_every_server();
    }
    let name = "killing_the_test_process_stops_every_server_and_removes_its_folder";
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([name, "--exact", "--ignored", "--nocapture"]).env(IS_CHILD, "1").process_group(0);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let printed = lines.filter_map(|line| Some(PathBuf::from(line.split_once("folder: ")?.1)));
    let folders: Vec<_> = printed.take(5).collect();
    assert_eq!(folders.iter().filter(|folder| is_in_use(folder)).count(), 5);

    child.kill().unwrap();
    child.wait().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Some(left) = folders.iter().find(|folder| folder.exists() || is_in_use(folder)) {
        assert!(Instant::now() < deadline, "{} is left", left.display());
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Prints their folders, and waits for the end of standard input.
fn run_every_server() {
    let databases =
        [Engine::Postgres, Engine::Mariadb].map(|engine| DatabaseServer::start(engine, Profile::Fast));
    for database in &databases {
        println!("folder: {}", database.path("").display());
    }
    let mut brokers = [Protocol::Nats, Protocol::Amqp, Protocol::Mqtt].map(Broker::new);
    for broker in &mut brokers {
        broker.start();
        println!("folder: {}", broker.path("").display());
    }
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn tests_share_a_server_but_not_their_tables() {
    for engine in [Engine::Postgres, Engine::Mariadb] {
        let databases = [TestDatabase::new(engine), TestDatabase::new(engine)];
        for database in &databases {
            database.execute("create table orders (id int)");
        }
        let servers = databases.map(|database| database.url().rsplit_once('/').unwrap().0.to_string());
        assert_eq!(servers[0], servers[1]);
    }
}

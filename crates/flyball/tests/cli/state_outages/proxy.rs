//! A TCP proxy between a process and its state, which loses what it is told to.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use flyball_test_servers::DatabaseServer;

/// What becomes of some bytes from a client.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Pass,
    /// The connection ends in their place.
    Cut,
    /// They reach the server, but the client's connection ends.
    CutAnswer,
    /// They and all later ones vanish, and neither side is told.
    Vanish,
}

type Rule = Box<dyn FnMut(usize, &str) -> Fate + Send>;

pub struct Proxy {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    connections: usize,
    rule: Rule,
}

impl Proxy {
    pub fn to(server: &DatabaseServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.port();
        let own_port = listener.local_addr().unwrap().port();
        let url = server.url(DatabaseServer::DATABASE).replace(&format!(":{port}"), &format!(":{own_port}"));
        let shared = Arc::new(Mutex::new(Shared { connections: 0, rule: Box::new(|_, _| Fate::Pass) }));
        let proxy = Self { url: format!("{url}?sslmode=disable"), shared: shared.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                let shared = shared.clone();
                std::thread::spawn(move || relay(client, server, &shared));
            }
        });
        proxy
    }

    /// `rule` gets the number of the connection, and the bytes as text.
    pub fn set(&self, rule: impl FnMut(usize, &str) -> Fate + Send + 'static) {
        self.shared.lock().unwrap().rule = Box::new(rule);
    }

    /// How many there have been.
    pub fn connections(&self) -> usize {
        self.shared.lock().unwrap().connections
    }
}

fn relay(mut client: TcpStream, mut server: TcpStream, shared: &Mutex<Shared>) {
    let number = {
        let mut shared = shared.lock().unwrap();
        shared.connections += 1;
        shared.connections
    };
    for stream in [&client, &server] {
        stream.set_nodelay(true).unwrap();
    }
    let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    let answers = std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let bytes = &buffer[..length];
        let fate = (shared.lock().unwrap().rule)(number, &String::from_utf8_lossy(bytes));
        match fate {
            Fate::Pass => drop(server.write_all(bytes)),
            Fate::Cut => break,
            Fate::CutAnswer => {
                let _ = client.shutdown(Shutdown::Both);
                let _ = server.write_all(bytes);
                break;
            }
            Fate::Vanish => return drop(answers.join()),
        }
    }
    let _ = server.shutdown(Shutdown::Write);
}

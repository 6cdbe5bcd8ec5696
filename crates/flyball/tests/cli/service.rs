//! A small HTTP server on a free loopback port.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

pub struct Service {
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
    in_flight: AtomicUsize,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    pub time: Instant,
    /// How many requests for this target came before.
    pub repeats: usize,
    /// How many are being answered, with this one.
    pub in_flight: usize,
}

pub fn answer(status: u16, headers: &[&str], body: &str) -> String {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

pub fn json(value: Value) -> String {
    answer(200, &["content-type: application/json"], &value.to_string())
}

impl Service {
    pub fn start(respond: impl Fn(&Request) -> String + Send + Sync + 'static) -> Self {
        Self::start_on("http", |socket| socket, respond)
    }

    pub fn start_on<S: Read + Write + Send + 'static>(
        scheme: &str,
        wrap: impl Fn(std::net::TcpStream) -> S + Send + 'static,
        respond: impl Fn(&Request) -> String + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service =
            Self { url: format!("{scheme}://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (state, respond) = (service.state.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                state.connections.fetch_add(1, SeqCst);
                let (mut socket, state, respond) =
                    (BufReader::new(wrap(socket)), state.clone(), respond.clone());
                std::thread::spawn(move || while serve(&mut socket, &state, &*respond).is_some() {});
            }
        });
        service
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }
}

fn serve(
    socket: &mut BufReader<impl Read + Write>,
    state: &State,
    respond: &dyn Fn(&Request) -> String,
) -> Option<()> {
    let head: Vec<_> = socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first()?.split(' ').map(String::from);
    let (method, target) = (words.next()?, words.next()?);
    let headers: HashMap<_, _> = head[1..]
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_string()))
        .collect();
    let mut body = String::new();
    socket
        .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut body)
        .ok()?;

    let mut requests = state.requests.lock().unwrap();
    let repeats =
        requests.iter().rfind(|earlier| earlier.target == target).map_or(0, |earlier| earlier.repeats + 1);
    let in_flight = state.in_flight.fetch_add(1, SeqCst) + 1;
    let request = Request { method, target, headers, body, time: Instant::now(), repeats, in_flight };
    requests.push(request.clone());
    drop(requests);

    let response = respond(&request);
    state.in_flight.fetch_sub(1, SeqCst);
    socket.get_mut().write_all(response.as_bytes()).ok()
}

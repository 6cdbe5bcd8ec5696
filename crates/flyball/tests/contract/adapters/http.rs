//! `read_http` with a client that repeats a request until it is accepted, and `call_http` with a small service.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use flyball_test_servers::Port;

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source};
use crate::flow::Flow;
use crate::message::Message;

const CLIENTS: usize = 8;
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Http {
    port: Port,
    state: Arc<State>,
    listening: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct State {
    /// The path and the body of each accepted request.
    accepted: Mutex<Vec<(String, Message)>>,
    is_stopping: AtomicBool,
}

/// Gives the status of the answer.
pub fn post(port: &Port, path: &str, json: &str) -> io::Result<u16> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port.number))?;
    socket.set_read_timeout(Some(Duration::from_secs(120)))?;
    let headers =
        format!("connection: close\r\ncontent-type: application/json\r\ncontent-length: {}", json.len());
    socket.write_all(format!("POST {path} HTTP/1.1\r\nhost: test\r\n{headers}\r\n\r\n{json}").as_bytes())?;
    let mut start = [0; 12];
    socket.read_exact(&mut start)?;
    Ok(String::from_utf8_lossy(&start[9..]).parse().unwrap())
}

impl Http {
    pub fn start() -> Self {
        let http = Self { port: Port::reserve(), state: Arc::default(), listening: Mutex::default() };
        http.listen();
        http
    }

    fn listen(&self) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.number)).unwrap();
        let state = self.state.clone();
        state.is_stopping.store(false, SeqCst);
        *self.listening.lock().unwrap() = Some(thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.is_stopping.load(SeqCst)) {
                let state = state.clone();
                thread::spawn(move || serve(&socket, &state));
            }
        }));
    }

    fn stop(&self) {
        self.state.is_stopping.store(true, SeqCst);
        // A connection wakes the thread.
        self.port.is_listening();
        self.listening.lock().unwrap().take().unwrap().join().unwrap();
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Answers one request, unless its client goes away first.
fn serve(mut socket: &TcpStream, state: &State) -> Option<()> {
    let mut input = BufReader::new(socket);
    let head = Vec::from_iter((&mut input).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let path = head.first()?.split(' ').nth(1)?;
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    input.read_exact(&mut body).ok()?;

    let message = (body.len() <= MAX_BODY_BYTES).then(|| Message::parse(str::from_utf8(&body).unwrap()));
    let status = match message {
        None => 413,
        Some(message) if message.note_text() == "refuse" => 422,
        Some(message) => {
            state.accepted.lock().unwrap().push((path.into(), message));
            200
        }
    };
    let answer = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
    socket.write_all(answer.as_bytes()).ok()
}

impl Adapter for Http {
    const VERBS: &[&str] = &["read_http", "call_http"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Ok(self)
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Ok(self)
    }
}

impl Source for Http {
    fn source(&self, channel: &Channel) -> Vec<String> {
        vec![format!("read_http: {{path: /{}, listen: {}}}", channel.part, channel.sandbox.port)]
    }

    fn await_subscription(&self, reader: &mut Flow) {
        reader.until("it listens", |reader| reader.log().contains("listening on"));
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        let sandbox = channel.sandbox;
        let path = format!("/{}", channel.part);
        let send = |message: &Message| {
            for _ in 0..2400 {
                if sandbox.is_closed()
                    || post(&sandbox.port, &path, &message.json()).is_ok_and(|status| status == 202)
                {
                    return;
                }
                thread::sleep(Duration::from_millis(50));
            }
            panic!("message {} is never accepted", message.n);
        };
        // A client waits for its answer, so a backlog needs one for each message.
        let is_backlog = messages.first().is_some_and(|message| message.json().len() > MAX_BODY_BYTES / 4);
        let clients = if is_backlog { messages.len() } else { CLIENTS };
        thread::scope(|scope| {
            for share in messages.chunks(messages.len().div_ceil(clients)) {
                scope.spawn(|| share.iter().for_each(send));
            }
        });
    }

    fn is_put_answered_by_the_reader(&self) -> bool {
        true
    }
}

impl Sink for Http {
    fn sink(&self, channel: &Channel) -> String {
        format!("call_http: {{url: 'http://127.0.0.1:{}/{}', method: post}}", self.port, channel.name())
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        self.sink(channel)
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        let wanted = format!("/{}", channel.name());
        let accepted = self.state.accepted.lock().unwrap();
        accepted.iter().filter(|(path, _)| *path == wanted).map(|(_, message)| message.clone()).collect()
    }
}

impl Server for Http {
    fn needs_retry(&self) -> bool {
        true
    }

    fn restart(&self) {
        self.stop();
        thread::sleep(Duration::from_millis(100));
        self.listen();
    }
}

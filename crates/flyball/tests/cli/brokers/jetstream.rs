//! Asks a NATS server about its streams, as its own tools do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use flyball_test_servers::{Broker, PASSWORD, USER};
use serde_json::Value;

/// The answer to a `request` of the JetStream API, such as `CONSUMER.INFO.stream.consumer`.
pub fn ask(broker: &Broker, request: &str, body: &str) -> Value {
    let mut socket = TcpStream::connect(("127.0.0.1", broker.port())).unwrap();
    let login = serde_json::json!({"user": USER, "pass": PASSWORD});
    let inbox = format!("answer{}", fastrand::u64(..));
    let publish = format!("PUB $JS.API.{request} {inbox} {}\r\n{body}", body.len());
    write!(socket, "CONNECT {login}\r\nSUB {inbox} 1\r\n{publish}\r\n").unwrap();
    let answer = BufReader::new(socket).lines().map(Result::unwrap).find(|line| line.starts_with('{'));
    serde_json::from_str(&answer.unwrap()).unwrap()
}

/// Whether all messages of the consumer `flow-STREAM` have been acknowledged.
pub fn is_drained(broker: &Broker, stream: &str) -> bool {
    let info = ask(broker, &format!("CONSUMER.INFO.{stream}.flow-{stream}"), "");
    info["num_pending"] == 0 && info["num_ack_pending"] == 0
}

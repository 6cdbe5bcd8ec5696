//! Bodies, headers, subscriptions and refusals, through real brokers.
#![cfg(any(feature = "amqp", feature = "mqtt", feature = "nats"))]

mod background;

use background::{BackgroundFlow, load};
use flyball_component::Logger;
use flyball_test_servers::{Broker, Protocol};

const ROWS: &str = r#"[{"id":"1","name":"Doe, Ann"},{"id":"2","name":"Bo"}]"#;

fn start(protocol: Protocol) -> Broker {
    let mut broker = Broker::new(protocol);
    broker.start();
    broker
}

/// Sends [`ROWS`] as one message.
fn publish(writer: &str) {
    let steps = ["generate: 1", &format!("map: '{ROWS}'"), writer];
    let (flow, environment) = load(&steps, Logger::none()).unwrap_or_else(|errors| panic!("{errors}"));
    flow.claim().unwrap();
    let finished = flow.run_to_end(&environment, Logger::none(), || false);
    assert_eq!(finished.outcome.error.map(|error| error.to_string()), None);
}

/// `reader` logs a line that starts with `ready` once it can miss nothing.
fn check_round_trip(reader: &str, ready: &str, writer: &str) {
    let reading = BackgroundFlow::start(&[reader, "log: 'got ${ [., $meta.raw] }'"]);
    reading.await_log(ready);
    publish(writer);
    assert_eq!(reading.await_log("got "), format!(r#"[{ROWS},"id,name\n1,\"Doe, Ann\"\n2,Bo\n"]"#));
    reading.stop();
}

#[test]
#[cfg(feature = "nats")]
fn a_table_goes_through_nats_as_one_message() {
    let broker = start(Protocol::Nats);
    let settings = format!("{{url: '{}', subject: rows, format: csv}}", broker.url());
    check_round_trip(
        &format!("read_nats: {settings}"),
        "made the stream",
        &format!("write_nats: {settings}"),
    );
}

#[test]
#[cfg(feature = "mqtt")]
fn a_table_goes_through_mqtt_as_one_message() {
    let broker = start(Protocol::Mqtt);
    let settings = format!("{{url: '{}', topic: rows, format: csv}}", broker.url());
    check_round_trip(&format!("read_mqtt: {settings}"), "subscribed", &format!("write_mqtt: {settings}"));
}

#[test]
#[cfg(feature = "amqp")]
fn a_table_goes_through_amqp_as_one_message_with_its_content_type() {
    let broker = start(Protocol::Amqp);
    let url = broker.url();
    let writer = format!("write_amqp: {{url: '{url}', routing_key: rows, format: csv}}");
    check_round_trip(
        &format!("read_amqp: {{url: '{url}', queue: rows, format: csv}}"),
        "made the queue",
        &writer,
    );

    publish(&writer);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let content_type = runtime.block_on(async {
        let connection = lapin::Connection::connect(&url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        let message = channel.basic_get("rows".into(), Default::default()).await.unwrap().unwrap();
        message.delivery.properties.content_type().as_ref().map(ToString::to_string)
    });
    assert_eq!(content_type.as_deref(), Some("text/csv"));
}

/// Runs a flow that ends, and gives why it has failed, if it has, and its log.
fn run(steps: &[&str]) -> (Option<String>, Vec<String>) {
    let (sender, lines) = std::sync::mpsc::channel();
    let log = Logger::to_lines(flyball_component::Level::Info, move |line| drop(sender.send(line.message)));
    let (flow, environment) = load(steps, log.clone()).unwrap_or_else(|errors| panic!("{errors}"));
    flow.claim().unwrap();
    let finished = flow.run_to_end(&environment, log, || false);
    (finished.outcome.error.map(|error| error.to_string()), lines.try_iter().collect())
}

/// Sends the numbers up to `count`, made into messages by `map`, and gives the `n` of those that `writer` has failed.
fn refused(count: usize, map: &str, writer: &str) -> Vec<String> {
    let (error, log) = run(&[
        &format!("generate: {count}"),
        &format!("map: '{map}'"),
        &format!("{{name: writer, {writer}}}"),
        "{input: writer.error, log: 'refused ${ .message.n }'}",
    ]);
    assert_eq!(error, None);
    log.iter().filter_map(|line| line.strip_prefix("refused ")).map(String::from).collect()
}

/// Two equal bodies with headers go from `writer` to `reader`, each of which lacks its closing brace.
fn check_headers_and_ids(reader: &str, ready: &str, writer: &str, headers: &str) {
    let reading = BackgroundFlow::start(&[
        &format!("{reader}}}"),
        &format!("log: 'got ${{ $meta.headers == {headers} }} ${{ $meta.id }}'"),
    ]);
    reading.await_log(ready);
    let writer = format!("{writer}, headers: '${{ {headers} + {{absent: null}} }}'}}");
    assert_eq!(run(&["generate: 2", "map: '{}'", &writer]).0, None);
    let got = [reading.await_log("got "), reading.await_log("got ")];
    assert!(got.iter().all(|line| line.starts_with("true ")), "{got:?}");
    assert_ne!(got[0], got[1]);
    reading.stop();
}

/// Makes a request to JetStream, and gives its answer.
#[cfg(feature = "nats")]
fn ask_nats(broker: &Broker, request: &str, body: serde_json::Value) -> serde_json::Value {
    use flyball_test_servers::{PASSWORD, USER};
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = async_nats::ConnectOptions::with_user_and_password(USER.into(), PASSWORD.into());
        let client = options.connect(format!("127.0.0.1:{}", broker.port())).await.unwrap();
        let answer: serde_json::Value =
            async_nats::jetstream::new(client).request(request.to_string(), &body).await.unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer
    })
}

#[test]
#[cfg(feature = "nats")]
fn nats_keeps_repeated_headers_and_tells_equal_bodies_apart() {
    let broker = start(Protocol::Nats);
    let settings = format!("{{url: '{}', subject: a", broker.url());
    let headers = r#"{one: "007", many: ["a", "b"]}"#;
    check_headers_and_ids(
        &format!("read_nats: {settings}"),
        "made the stream",
        &format!("write_nats: {settings}"),
        headers,
    );
}

#[test]
#[cfg(feature = "nats")]
fn a_full_stream_fails_its_messages_and_their_neighbours_are_stored_once() {
    use serde_json::json;
    let broker = start(Protocol::Nats);
    let small = json!({"name": "small", "subjects": ["small"], "max_msgs": 1, "discard": "new"});
    ask_nats(&broker, "STREAM.CREATE.small", small);
    ask_nats(&broker, "STREAM.CREATE.big", json!({"name": "big", "subjects": ["big"]}));
    let writer = format!("write_nats: {{url: '{}', subject: '${{ .to }}'}}", broker.url());
    let map = r#"{n: ., to: (["small", "small", "nowhere"][.] // "big")}"#;
    assert_eq!(refused(10, map, &writer), ["1", "2"]);
    assert_eq!(ask_nats(&broker, "STREAM.INFO.big", json!({}))["state"]["messages"], 7);
}

#[test]
#[cfg(feature = "nats")]
fn a_consumer_is_read_within_its_limits_and_only_if_it_selects_the_subject() {
    use serde_json::json;
    let broker = start(Protocol::Nats);
    let url = broker.url();
    ask_nats(&broker, "STREAM.CREATE.eu", json!({"name": "eu", "subjects": ["orders.eu.*"]}));
    ask_nats(&broker, "STREAM.CREATE.us", json!({"name": "us", "subjects": ["orders.us.*"]}));
    let config = json!({
        "durable_name": "old", "ack_policy": "explicit", "max_batch": 2, "max_bytes": 500, "max_expires": 100_000_000,
    });
    ask_nats(&broker, "CONSUMER.DURABLE.CREATE.eu.old", json!({"stream_name": "eu", "config": config}));
    let writer = format!("write_nats: {{url: '{url}', subject: orders.eu.new}}");
    assert!(refused(5, r#"{n: ., pad: ("x" * (. * 200 + 1))}"#, &writer).is_empty());

    let reader = |settings: &str| format!("read_nats: {{url: '{url}', consumer: old, {settings}}}");
    for (settings, reason) in [
        ("subject: orders.eu.paid", "selects `>`"),
        ("subject: orders.*.new", "spans the streams"),
        ("subject: orders.us.new, stream: eu", "nothing of `orders.us.new`"),
    ] {
        let error = run(&[&reader(settings), "log: got"]).0.unwrap();
        assert!(error.contains(reason), "{error}");
    }
    let reading = BackgroundFlow::start(&[&reader("subject: orders.eu.>"), "log: 'got ${ .n }'"]);
    assert_eq!([(); 5].map(|()| reading.await_log("got ")), ["0", "1", "2", "3", "4"]);
    reading.stop();
}

#[test]
#[cfg(feature = "nats")]
fn a_forwarded_id_loses_no_message_and_a_refused_rollup_fails_alone() {
    use serde_json::json;
    let broker = start(Protocol::Nats);
    let url = broker.url();
    ask_nats(&broker, "STREAM.CREATE.a", json!({"name": "a", "subjects": ["a.*"]}));
    let writer =
        format!("write_nats: {{url: '{url}', subject: a.in, id: '${{ .n }}', headers: '${{ .headers }}'}}");
    assert_eq!(refused(3, r#"{n: ., headers: [{}, {"Nats-Rollup": "sub"}, {}][.]}"#, &writer), ["1"]);

    let relay = BackgroundFlow::start(&[
        &format!("read_nats: {{url: '{url}', subject: a.in}}"),
        &format!("write_nats: {{url: '{url}', subject: a.out, headers: '${{ $meta.headers }}'}}"),
        "log: 'got ${ .n }'",
    ]);
    assert_eq!([(); 2].map(|()| relay.await_log("got ")), ["0", "2"]);
    relay.stop();
    assert_eq!(ask_nats(&broker, "STREAM.INFO.a", json!({}))["state"]["messages"], 4);
}

#[test]
#[cfg(feature = "nats")]
fn a_message_with_malformed_headers_is_read() {
    use flyball_test_servers::{PASSWORD, USER};
    use std::io::Write;
    let broker = start(Protocol::Nats);
    let reading = BackgroundFlow::start(&[
        &format!("read_nats: {{url: '{}', subject: a, ack_wait: 1s}}", broker.url()),
        "log: 'got ${ $meta.headers }'",
    ]);
    reading.await_log("made the stream");
    let mut socket = std::net::TcpStream::connect(("127.0.0.1", broker.port())).unwrap();
    let login = serde_json::json!({"user": USER, "pass": PASSWORD, "headers": true});
    let headers = b"NATS/1.0\r\nA b: c\r\nLatin: \xe9\r\n\r\n";
    write!(socket, "CONNECT {login}\r\nHPUB a {} {}\r\n", headers.len(), headers.len() + 1).unwrap();
    socket.write_all(&[&headers[..], b"1\r\n"].concat()).unwrap();
    assert_eq!(reading.await_log("got "), r#"{"A b":"c","Latin":{"base64":"6Q=="}}"#);
    reading.stop();
}

#[test]
#[cfg(feature = "mqtt")]
fn a_message_over_which_the_broker_ends_each_connection_fails_alone() {
    let broker = start(Protocol::Mqtt);
    let writer = format!("write_mqtt: {{url: '{}', topic: '${{ .to }}'}}", broker.url());
    // Mosquitto takes at most 200 levels.
    assert_eq!(refused(4, r#"{n: ., to: ("a/" * [1, 1, 300, 1][.])}"#, &writer), ["2"]);
}

#[test]
#[cfg(all(feature = "amqp", feature = "mqtt"))]
#[ignore = "waits for a timeout of 15 s"]
fn a_reader_gives_up_a_connection_on_which_its_subscription_gets_no_answer() {
    use std::io::{Read, Write};
    const CONNACK: &[u8] = b"\x20\x03\x00\x00\x00";
    let readers = [("amqp", "queue", &b""[..]), ("mqtt", "topic", CONNACK)].map(|(scheme, key, greeting)| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let reader = format!("read_{scheme}: {{url: '{scheme}://{address}', {key}: a}}");
        let reading = BackgroundFlow::start(&[&reader, "log: got"]);
        let (mut client, _) = listener.accept().unwrap();
        assert_ne!(client.read(&mut [0; 999]).unwrap(), 0);
        client.write_all(greeting).unwrap();
        (reading, listener, client)
    });
    for (reading, listener, _client) in readers {
        assert!(reading.await_log("cannot connect").contains("no answer within 15s"));
        listener.accept().unwrap();
        reading.stop();
    }
}

#[test]
#[cfg(feature = "mqtt")]
fn mqtt_keeps_repeated_headers_and_tells_equal_bodies_apart() {
    let broker = start(Protocol::Mqtt);
    let settings = format!("{{url: '{}', topic: a", broker.url());
    let headers = r#"{one: "007", many: ["a", "b"]}"#;
    check_headers_and_ids(
        &format!("read_mqtt: {settings}"),
        "subscribed",
        &format!("write_mqtt: {settings}"),
        headers,
    );
}

#[test]
#[cfg(feature = "mqtt")]
fn a_session_with_an_older_subscription_gives_what_the_topic_says_now_once() {
    let broker = start(Protocol::Mqtt);
    let url = broker.url();
    let read = |topic: &str| {
        let reader = format!("read_mqtt: {{url: '{url}', client_id: same, topic: '{topic}'}}");
        let reading = BackgroundFlow::start(&[&reader, "log: 'got ${ .n }'"]);
        reading.await_log("subscribed");
        reading
    };
    read("old").stop();
    read("new/#").stop();
    let reading = read("new/a");
    let writer = format!("write_mqtt: {{url: '{url}', topic: '${{ .to }}'}}");
    let map = r#"{n: ., to: ["new/a", "old", "new/b", "bad\ntopic", "new/a", "new/a"][.]}"#;
    assert_eq!(refused(6, map, &writer), ["3"]);
    let mut got = Vec::new();
    while got.last().is_none_or(|n| n != "5") {
        got.push(reading.await_log("got "));
    }
    // Until its own subscription has brought one, the reader cannot know a copy.
    got.retain(|n| n != "0");
    assert_eq!(got, ["4", "5"]);
    reading.stop();
}

#[test]
#[cfg(feature = "mqtt")]
fn a_broker_of_an_older_version_ends_the_run() {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let reader = format!("read_mqtt: {{url: 'mqtt://{}', topic: a}}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            assert_ne!(client.read(&mut [0; 999]).unwrap(), 0);
            client.write_all(b"\x20\x02\x00\x01").unwrap();
        }
    });
    assert!(run(&[&reader, "log: got"]).0.unwrap().contains("does not speak MQTT 5"));
}

#[test]
#[cfg(feature = "amqp")]
#[ignore = "needs rabbitmq-server"]
fn amqp_keeps_headers_and_every_kind_of_queue() {
    use lapin::options::QueueDeclareOptions;
    use lapin::types::{AMQPValue, FieldTable};

    let broker = start(Protocol::Amqp);
    let url = broker.url();
    let reader = |queue: &str| format!("read_amqp: {{url: '{url}', queue: {queue}");
    let writer = |queue: &str| format!("write_amqp: {{url: '{url}', routing_key: {queue}");
    let headers =
        r#"{text: "a", n: -1, x: 1.5, flag: true, list: [1, null], table: {a: {}}, bytes: {base64: "/w=="}}"#;
    check_headers_and_ids(&reader("typed"), "made the queue", &writer("typed"), headers);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let connection = runtime.block_on(lapin::Connection::connect(&url, Default::default())).unwrap();
    let channel = runtime.block_on(connection.create_channel()).unwrap();
    let declare = |queue: &str, options: QueueDeclareOptions, arguments: &[(&str, AMQPValue)]| {
        let mut table = FieldTable::default();
        for (name, value) in arguments {
            table.insert((*name).into(), value.clone());
        }
        runtime.block_on(channel.queue_declare(queue.into(), options, table)).unwrap();
    };
    let text = |text: &str| AMQPValue::LongString(text.into());
    let durable = QueueDeclareOptions::durable();

    declare(
        "full",
        durable,
        &[("x-max-length", AMQPValue::LongInt(2)), ("x-overflow", text("reject-publish"))],
    );
    assert_eq!(refused(4, "{n: .}", &format!("{}}}", writer("full"))), ["2", "3"]);

    declare("private", QueueDeclareOptions { exclusive: true, ..Default::default() }, &[]);
    assert!(refused(1, "{n: .}", &format!("{}}}", writer("private"))).is_empty());
    assert!(run(&[&format!("{}}}", reader("private")), "log: got"]).0.unwrap().contains("exclusive"));

    declare("brief", QueueDeclareOptions { auto_delete: true, ..durable }, &[]);
    declare("quorum", durable, &[("x-queue-type", text("quorum"))]);
    declare("stream", durable, &[("x-queue-type", text("stream"))]);
    declare("single", durable, &[("x-single-active-consumer", AMQPValue::Boolean(true))]);
    // As in messages that have been copied from a stream.
    let offset = ", headers: {x-stream-offset: 7}";
    for (queue, headers, more) in [
        ("brief", "", ""),
        ("single", "", ""),
        ("copied", offset, ""),
        ("quorum", offset, ""),
        ("stream", "", ", start: earliest"),
    ] {
        assert!(refused(600, "{n: .}", &format!("{}{headers}}}", writer(queue))).is_empty());
        // The group is larger than the first prefetch, so the subscription is replaced.
        let reading = BackgroundFlow::start(&[
            &format!("{}{more}}}", reader(queue)),
            "{delay: 0s, concurrency: 4}",
            "aggregate: {size: 600}",
            "log: 'got ${ map(.n) == [range(600)] }'",
        ]);
        assert_eq!(reading.await_log("got "), "true", "{queue}");
        reading.stop();
    }
}

//! The format of bodies, through real brokers.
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

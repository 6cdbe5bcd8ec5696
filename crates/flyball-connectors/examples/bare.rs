//! The least that the libraries can do, for `bench/run delivery` to compare with.
//!
//! `bare http PORT` answers 202 to each JSON body. `bare nats URL FROM TO COUNT` copies that many messages from the
//! consumer `bare` of the stream FROM to the subject TO, and acknowledges each once its copy is confirmed.

use async_nats::jetstream::consumer::pull;
use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt};

const IN_FLIGHT: usize = 2048;

async fn accept(body: bytes::Bytes) -> StatusCode {
    if serde_json::from_slice::<serde_json::Value>(&body).is_ok() {
        StatusCode::ACCEPTED
    } else {
        StatusCode::BAD_REQUEST
    }
}

async fn copy(url: &str, from: &str, to: &str, count: usize) -> Result<(), async_nats::Error> {
    let client = async_nats::connect(url).await?;
    let context = &async_nats::jetstream::new(client.clone());
    let config =
        pull::Config { durable_name: Some("bare".into()), max_ack_pending: -1, ..Default::default() };
    let consumer = context.create_consumer_on_stream(config, from).await?;
    let messages = consumer.stream().max_messages_per_batch(IN_FLIGHT / 2).messages().await?;
    let copies = messages.take(count).map(async |message| {
        let message = message?;
        context.publish(to.to_string(), message.payload.clone()).await?.await?;
        message.ack().await
    });
    copies.buffered(IN_FLIGHT).try_collect::<()>().await?;
    Ok(client.flush().await?)
}

#[tokio::main]
async fn main() -> Result<(), async_nats::Error> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["http", port] => {
            let socket = tokio::net::TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
            Ok(axum::serve(socket, axum::Router::new().route("/", axum::routing::post(accept))).await?)
        }
        ["nats", url, from, to, count] => copy(url, from, to, count.parse()?).await,
        _ => Err("give `http PORT` or `nats URL FROM TO COUNT`".into()),
    }
}

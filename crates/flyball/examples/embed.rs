//! Prices orders with two steps that are written in Rust.

use serde::Deserialize;

#[derive(Deserialize)]
struct Order {
    quantity: u64,
    cents: u64,
}

const FLOW: &str = "
steps:
  - generate: 200
  - map: '{id: ., quantity: (. % 5)}'
  - {look_up_price: {into: cents}, concurrency: auto, retry: {attempts: 3}}
  - total: {into: total}
  - write_file: '-'";

fn main() -> Result<(), flyball::Error> {
    let report = flyball::Flow::new(FLOW)
        .blocking_verb("look_up_price", |_order: serde_json::Value| {
            std::thread::sleep(std::time::Duration::from_millis(20)); // A slow client library.
            std::io::Result::Ok(4995)
        })
        .verb("total", |order: Order| order.quantity.checked_mul(order.cents).ok_or("too large"))
        .run()?;
    eprintln!("up to {} look-ups at once", report.steps[2].peak_concurrency);
    Ok(())
}

//! Requests that come in: `read_http` and `reply`.
//!
//! Each request gets one answer: the first from a `reply`, or else a status once its message is done or dropped.

mod body;
mod handler;
mod listener;
mod pending;
mod read_http;
mod rejection;
mod reply;
mod routes;
mod signature;
mod tls;

use flyball_component::Registry;

pub(super) fn register(registry: &mut Registry) {
    registry.add::<read_http::ReadHttp>();
    registry.add::<reply::Reply>();
}

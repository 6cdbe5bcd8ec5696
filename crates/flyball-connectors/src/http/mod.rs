//! HTTP: the verbs `call_http`, `read_http` and `reply`, and the client that workflows use too.

mod call_http;
pub mod client;
mod headers;
mod server;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<call_http::CallHttp>();
    server::register(registry);
}

//! A request, with all of its body.

use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

/// What [`HttpClient`](super::HttpClient) sends. A clone shares the body.
#[derive(Clone)]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Its address.
    pub url: Url,
    /// Its headers. Those that every request needs are added when it is sent.
    pub headers: HeaderMap,
    /// Its body, which may be empty.
    pub body: Bytes,
}

impl Request {
    /// One with no headers and no body.
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Bytes::new() }
    }
}

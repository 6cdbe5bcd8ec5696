//! What `call_http` keeps from one round of a `repeat` to the next.

use std::hash::{DefaultHasher, Hash, Hasher};

use url::Url;

use super::{Request, Response};

/// The pages of one message so far.
#[derive(Default)]
pub(in crate::http) struct Pages {
    /// The address that the flow itself has chosen.
    first: Option<Url>,
    /// That of the last answer, from which a relative link starts.
    latest: Option<Url>,
    /// A hash of the last request and the body of its answer.
    latest_exchange: Option<u64>,
}

/// What is kept of a request until its answer has come.
pub(in crate::http) struct PageRequest {
    url: Url,
    hasher: DefaultHasher,
}

impl PageRequest {
    pub fn of(request: &Request) -> Self {
        let mut hasher = DefaultHasher::new();
        (&request.url, &request.body).hash(&mut hasher);
        request.headers.iter().for_each(|header| header.hash(&mut hasher));
        Self { url: request.url.clone(), hasher }
    }
}

impl Pages {
    /// The addresses of the first and the latest page, once there has been one.
    pub fn addresses(&self) -> Option<(Url, Url)> {
        self.first.clone().zip(self.latest.clone())
    }

    /// Notes a page, and gives whether the request and the answer's body are those of the page before.
    pub fn add(&mut self, request: PageRequest, response: &Response) -> bool {
        let PageRequest { url: requested, mut hasher } = request;
        let mut answered = response.url.clone();
        // A login in the URL holds for the further pages of its origin.
        if answered.origin() == requested.origin() {
            let _ = answered.set_username(requested.username());
            let _ = answered.set_password(requested.password());
        }
        self.first.get_or_insert(requested);
        self.latest = Some(answered);
        (response.status, &response.body).hash(&mut hasher);
        let exchange = hasher.finish();
        self.latest_exchange.replace(exchange) == Some(exchange)
    }
}

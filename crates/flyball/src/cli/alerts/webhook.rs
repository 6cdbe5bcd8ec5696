//! Posts each alert to a URL, as a CloudEvent.

use std::collections::BTreeMap;
use std::time::Duration;

use flyball_server::{Alert, AlertTarget, SendError};
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use super::TIMEOUT;
use crate::cli::client::{http_client_for, root_cause};

/// The answers that are about one alert. Any other may be the receiver's own trouble, which someone can mend.
const REFUSALS: [StatusCode; 4] = [
    StatusCode::BAD_REQUEST,
    StatusCode::CONFLICT,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

pub(super) struct Webhook {
    url: Url,
    client: Client,
    headers: HeaderMap,
    group_time: Duration,
}

impl Webhook {
    /// The error does not show `url`, which often holds a secret.
    pub fn new(url: &str, headers: &BTreeMap<String, String>, group_time: Duration) -> Result<Self, String> {
        let url = url.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or("`url` must start with `http://` or `https://`; a mail server's goes under `mail`")?;
        let mut all =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/cloudevents+json"))]);
        for (name, value) in headers {
            let header = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            let (name, value) = header
                .ok_or_else(|| format!("the header `{name}` has a character that HTTP does not allow"))?;
            all.insert(name, value);
        }
        // A redirect would turn the POST into a GET, whose success means nothing.
        let client = http_client_for(&url).timeout(TIMEOUT).redirect(Policy::none()).build();
        Ok(Self { client: client.map_err(|error| root_cause(&error))?, url, headers: all, group_time })
    }
}

impl AlertTarget for Webhook {
    fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn group_time(&self) -> Duration {
        self.group_time
    }

    fn send(&mut self, alerts: &[Alert]) -> Result<usize, SendError> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone());
        match request.body(alerts[0].to_cloud_event()).send().map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(1),
            Ok(status) => Err(SendError {
                reason: format!("it has answered {status}"),
                is_final: REFUSALS.contains(&status),
            }),
            Err(error) => Err(SendError { reason: root_cause(&error), is_final: false }),
        }
    }
}

//! The way to a server.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use flyball_json::Value;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, StatusCode, Url};

use crate::problem::Problem;
use crate::whereabouts::{self, DEFAULT_ADDRESS};

const LONGEST_CONNECTING: Duration = Duration::from_secs(10);

pub struct Client {
    url: Url,
    token: Option<String>,
    http: reqwest::blocking::Client,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().into()).filter(|value: &String| !value.is_empty())
}

pub fn given_token() -> Option<String> {
    variable("FLYBALL_TOKEN")
}

impl Client {
    pub fn new() -> Result<Self, Problem> {
        let address =
            variable("FLYBALL_SERVER").or_else(whereabouts::address).unwrap_or(DEFAULT_ADDRESS.into());
        let url = if address.contains("://") {
            address.parse()
        } else {
            format!("http://{address}").parse::<Url>()
        };
        let url = url.ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| {
            Problem::invalid("FLYBALL_SERVER must be a URL such as `http://127.0.0.1:7070`")
        })?;
        flyball_steps::web::choose_cryptography();
        let mut http = reqwest::blocking::Client::builder().timeout(None).connect_timeout(LONGEST_CONNECTING);
        if whereabouts::is_local(&url) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Reading the system's certificates takes longer than the call.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            token: given_token().or_else(|| whereabouts::token(&url)),
            url,
            http: http.build().map_err(Problem::failed)?,
        })
    }

    /// `path` follows `/api/v1`. Parts of the query that have no value are left out.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, Option<&str>)]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut parts| _ = parts.pop_if_empty().extend(["api", "v1"]).extend(path));
        query
            .iter()
            .filter_map(|&(name, value)| Some((name, value?)))
            .for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub fn send(&self, request: RequestBuilder) -> Result<Response, Problem> {
        let origin = self.url.origin().ascii_serialization();
        let response = request.send().map_err(|error| {
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
                .last()
                .map(ToString::to_string);
            let advice = "start it with `flyball serve`, or set FLYBALL_SERVER";
            Problem::Failed(format!("no server answers at {origin}: {}; {advice}", cause.unwrap_or_default()))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let detail =
            json_of(response).ok().and_then(|problem| Some(problem.field("detail")?.to_text().into_owned()));
        let detail = detail.unwrap_or(format!("{origin} has answered {status}; is it a Flyball server?"));
        Err(match status {
            StatusCode::UNAUTHORIZED => {
                Problem::Invalid(format!("{origin} has answered {status}; set FLYBALL_TOKEN to its token"))
            }
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => Problem::Invalid(detail),
            _ => Problem::Failed(detail),
        })
    }

    pub fn ask(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, Option<&str>)],
    ) -> Result<Value, Problem> {
        json_of(self.send(self.request(method, path, query))?)
    }

    pub fn post(
        &self,
        path: &[&str],
        query: &[(&str, Option<&str>)],
        json: String,
    ) -> Result<Value, Problem> {
        json_of(self.send(
            self.request(Method::POST, path, query).header("content-type", "application/json").body(json),
        )?)
    }
}

fn json_of(mut response: Response) -> Result<Value, Problem> {
    let mut text = String::new();
    let unreadable =
        |reason: String| Problem::Failed(format!("the server's answer cannot be read: {reason}"));
    response.read_to_string(&mut text).map_err(|error| unreadable(error.to_string()))?;
    text.parse().map_err(|error| unreadable(format!("{error}")))
}

//! The way to a server.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use flyball_json::Value;
use flyball_server::NAMED_TOKEN_PREFIX;
use reqwest::blocking::{ClientBuilder, RequestBuilder, Response};
use reqwest::{Method, StatusCode, Url};

use crate::cli::discovery::{self, DEFAULT_ADDRESS};
use crate::cli::error::CliError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Client {
    url: Url,
    token: Option<String>,
    http: reqwest::blocking::Client,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().into()).filter(|value: &String| !value.is_empty())
}

/// It may be a secret's file too.
pub fn given_token() -> Option<String> {
    let token = flyball_component::variables::all().remove("FLYBALL_TOKEN")?;
    Some(token.trim().to_string()).filter(|token| !token.is_empty())
}

impl Client {
    pub fn new() -> Result<Self, CliError> {
        let address =
            variable("FLYBALL_SERVER").or_else(discovery::address).unwrap_or(DEFAULT_ADDRESS.into());
        let url = if address.contains("://") {
            address.parse()
        } else {
            format!("http://{address}").parse::<Url>()
        };
        let url = url.ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| {
            CliError::invalid("FLYBALL_SERVER must be a URL such as `http://127.0.0.1:7070`")
        })?;
        let http = http_client_for(&url).timeout(None);
        Ok(Self {
            token: given_token().or_else(|| discovery::token(&url)),
            url,
            http: http.build().map_err(CliError::failed)?,
        })
    }

    /// `path` follows `/api/v1`. Parts of the query that have no value are left out.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, Option<&str>)]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        for (name, value) in query.iter().filter_map(|&(name, value)| Some((name, value?))) {
            url.query_pairs_mut().append_pair(name, value);
        }
        self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub fn send(&self, request: RequestBuilder) -> Result<Response, CliError> {
        let origin = self.url.origin().ascii_serialization();
        let response = request.send().map_err(|error| {
            let advice = "start it with `flyball serve`, or set FLYBALL_SERVER";
            CliError::Failed(format!("no server answers at {origin}: {}; {advice}", root_cause(&error)))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let detail =
            json_of(response).ok().and_then(|problem| Some(problem.field("detail")?.to_text().into_owned()));
        let detail = detail.unwrap_or(format!("{origin} has answered {status}; is it a Flyball server?"));
        Err(match status {
            StatusCode::UNAUTHORIZED
                if self.token.as_ref().is_some_and(|token| token.starts_with(NAMED_TOKEN_PREFIX)) =>
            {
                CliError::Invalid(format!(
                    "{origin} has answered {status}: {detail}; set FLYBALL_TOKEN to another"
                ))
            }
            StatusCode::FORBIDDEN => CliError::Failed(format!("{origin} has answered {status}: {detail}")),
            StatusCode::UNAUTHORIZED => {
                CliError::Invalid(format!("{origin} has answered {status}; set FLYBALL_TOKEN to its token"))
            }
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => CliError::Invalid(detail),
            _ => CliError::Failed(detail),
        })
    }

    pub fn get(&self, path: &[&str], query: &[(&str, Option<&str>)]) -> Result<Value, CliError> {
        json_of(self.send(self.request(Method::GET, path, query))?)
    }

    pub fn post(
        &self,
        path: &[&str],
        query: &[(&str, Option<&str>)],
        json: String,
    ) -> Result<Value, CliError> {
        json_of(self.send(
            self.request(Method::POST, path, query).header("content-type", "application/json").body(json),
        )?)
    }
}

/// Not yet built, so that the caller can add its own timeout.
pub fn http_client_for(url: &Url) -> ClientBuilder {
    flyball_component::tls::install_crypto_provider();
    let mut http = reqwest::blocking::Client::builder().connect_timeout(CONNECT_TIMEOUT);
    if discovery::is_local(url) {
        http = http.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates takes longer than the call.
        http = http.tls_certs_only([]);
    }
    http
}

/// Unlike the error itself, it does not have the URL.
pub fn root_cause(error: &reqwest::Error) -> String {
    let last = std::iter::successors(error.source(), |&error| error.source()).last();
    last.map_or("no answer".into(), ToString::to_string)
}

fn json_of(mut response: Response) -> Result<Value, CliError> {
    let mut text = String::new();
    let unreadable =
        |reason: String| CliError::Failed(format!("the server's answer cannot be read: {reason}"));
    response.read_to_string(&mut text).map_err(|error| unreadable(error.to_string()))?;
    text.parse().map_err(|error| unreadable(format!("{error}")))
}

use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use flyball_engine::{MessageError, Retryability};
use flyball_json::{Object, Value};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};

use super::unreached;
use crate::calls::{Secrets, too_large};

/// A server cannot make a message wait for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Enough of an error page to quote from.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub(super) async fn read(
        mut response: reqwest::Response,
        most_bytes: usize,
        call: &str,
    ) -> Result<Self, MessageError> {
        let (status, mut body) = (response.status(), Vec::new());
        let refusal = || too_large(&format!("the answer to {call}"), most_bytes);
        if status.is_success() && response.content_length().is_some_and(|length| length > most_bytes as u64) {
            return Err(refusal());
        }
        while (status.is_success() || body.len() < MAX_ERROR_BYTES)
            && let Some(chunk) = response.chunk().await.map_err(|error| unreached(call, error))?
        {
            if status.is_success() && body.len() + chunk.len() > most_bytes {
                return Err(refusal());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self { status, headers: std::mem::take(response.headers_mut()), body })
    }

    pub(super) fn failure(&self, call: &str, secrets: &Secrets) -> MessageError {
        let said = secrets.first_words(&String::from_utf8_lossy(&self.body));
        let failure = MessageError::new(
            "http",
            self.status.as_u16(),
            format_args!("{call} was answered with {}{said}", self.status),
        );
        failure.with_retryability(retryability_of(self.status.as_u16()), self.retry_after())
    }

    fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let wait = seconds
            .or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok())?;
        Some(wait.min(LONGEST_RETRY_AFTER))
    }

    /// The value of JSON, the string of other text, and null for no body.
    pub fn content(&self) -> Result<Value, MessageError> {
        let kind =
            self.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).map(str::to_ascii_lowercase);
        let label = kind.as_deref().and_then(|kind| kind.split("charset=").nth(1)?.split(';').next());
        let encoding =
            label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes())).unwrap_or(UTF_8);
        let (text, encoding, is_damaged) = encoding.decode(&self.body);
        let unreadable = |reason: String| {
            MessageError::new("decode", 502, format_args!("the answer is not valid {reason}"))
        };
        match kind.as_deref().map(|kind| kind.split(';').next().unwrap_or_default().trim_end()) {
            _ if is_damaged => Err(unreadable(format!("{} text", encoding.name()))),
            _ if text.is_empty() => Ok(Value::Null),
            Some(kind) if kind.ends_with("/json") || kind.ends_with("+json") => {
                text.parse().map_err(|error| unreadable(format!("JSON: {error}")))
            }
            Some(_) => Ok((*text).into()),
            None => Ok(text.parse().unwrap_or_else(|_| (*text).into())),
        }
    }

    pub fn with_head(&self) -> Result<Value, MessageError> {
        let (status, headers) = (i64::from(self.status.as_u16()).into(), headers_as_value(&self.headers));
        Ok(Object::from_iter([("status", status), ("headers", headers), ("body", self.content()?)]).into())
    }
}

pub(crate) fn retryability_of(status: u16) -> Retryability {
    match status {
        408 | 429 | 503 | 504 => Retryability::Overloaded,
        500.. => Retryability::Transient,
        _ => Retryability::Permanent,
    }
}

pub(crate) fn headers_as_value(headers: &HeaderMap) -> Value {
    let joined = |name| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    Value::Object(headers.keys().map(|name| (name.as_str(), joined(name).into())).collect())
}

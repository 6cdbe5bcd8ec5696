//! The errors that tasks raise and catch, which the specification calls problem details.

use std::fmt::{self, Display};
use std::time::Duration;

use flyball_json::{Object, Value};

use crate::Time;

const DOMAINS: [&str; 2] = ["https://open-workflow-specification.org", "https://serverlessworkflow.io"];
const STANDARD_PATHS: [&str; 2] = ["/spec/1.0.0/errors/", "/dsl/errors/types/"];
/// What the history keeps of a large error.
const MAX_NOTED_BYTES: usize = 8 << 10;
const MAX_NOTED_CHARS: usize = 1000;

/// An error, in the form of RFC 7807.
#[derive(Clone, Debug)]
pub struct Problem(pub(crate) Object);

impl Problem {
    /// `kind` is one of the specification's standard types, such as `timeout`.
    pub fn new(kind: &str, status: u16, detail: impl Display) -> Self {
        Self(Object::from_iter([
            ("type", format!("{}{}{kind}", DOMAINS[0], STANDARD_PATHS[0]).into()),
            ("status", i64::from(status).into()),
            ("title", format!("{}{} Error", kind[..1].to_uppercase(), &kind[1..]).into()),
            ("detail", detail.to_string().into()),
        ]))
    }

    /// Has a retry wait at least this long. The error shows it as `retryAfter`, in whole seconds.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        let seconds = i64::try_from(wait.as_micros().div_ceil(1_000_000)).unwrap_or(i64::MAX);
        self.0.insert("retryAfter".into(), seconds.into());
        self
    }

    /// The least that a retry has to wait.
    pub(crate) fn retry_after(&self) -> Time {
        let seconds = self.text("retryAfter").and_then(|seconds| seconds.parse::<Time>().ok());
        seconds.unwrap_or_default().saturating_mul(1_000_000)
    }

    /// Marks it as the fault of an undo, which the workflows around this one must not catch either.
    pub(crate) fn of_undo(mut self) -> Self {
        self.0.insert("undo".into(), true.into());
        self
    }

    /// Whether it is the fault of an undo, which no `try` outside that catches.
    pub fn is_of_undo(&self) -> bool {
        self.has("undo", "true")
    }

    pub(crate) fn expression(detail: impl Display) -> Self {
        Self::new("expression", 400, detail)
    }

    /// The reverse of [`Self::to_value`].
    pub fn from_value(value: &Value) -> Self {
        if let Value::Object(fields) = value {
            Self(fields.clone())
        } else {
            Self::new("runtime", 500, value)
        }
    }

    /// What `catch` and the user see.
    pub fn to_value(&self) -> Value {
        self.0.clone().into()
    }

    /// Its status, or 500 if that is no small number.
    pub fn status(&self) -> u16 {
        self.text("status").and_then(|status| status.parse().ok()).unwrap_or(500)
    }

    /// Itself if it is small, and otherwise its standard fields, each cut short.
    pub(crate) fn abridged(&self) -> Self {
        if self.to_value().weight(MAX_NOTED_BYTES) <= MAX_NOTED_BYTES {
            return self.clone();
        }
        let value = self.to_value();
        let fields = ["type", "status", "title", "detail", "instance"].into_iter().filter_map(|key| {
            let field = value.field(key)?;
            let text = field.to_text();
            Some(match text.char_indices().nth(MAX_NOTED_CHARS) {
                Some((end, _)) => (key, format!("{}…", &text[..end]).into()),
                None => (key, field.clone()),
            })
        });
        Self(Object::from_iter(fields))
    }

    /// Names the task that it comes from, unless it names one.
    pub(crate) fn at(mut self, pointer: &str) -> Self {
        if self.text("instance").is_none() {
            self.0.insert("instance".into(), pointer.into());
        }
        self
    }

    /// Whether its field `key` is `wanted`, as `catch` compares them.
    pub fn has(&self, key: &str, wanted: &str) -> bool {
        self.text(key).is_some_and(|text| {
            if key == "type" { spelling(&text) == spelling(wanted) } else { text == wanted }
        })
    }

    fn text(&self, key: &str) -> Option<String> {
        self.to_value().field(key).map(|value| value.to_text().into())
    }
}

/// What is left of a type without the parts that the specification has spelled in several ways.
fn spelling(kind: &str) -> (bool, &str) {
    let Some(path) = DOMAINS.iter().find_map(|domain| kind.strip_prefix(domain)) else {
        return (false, kind);
    };
    (true, STANDARD_PATHS.iter().find_map(|start| path.strip_prefix(start)).unwrap_or(path))
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words =
            ["detail", "title", "type"].into_iter().find_map(|key| self.text(key)).unwrap_or_default();
        formatter.write_str(&words)?;
        self.text("instance").map_or(Ok(()), |task| write!(formatter, " (in task {task})"))
    }
}

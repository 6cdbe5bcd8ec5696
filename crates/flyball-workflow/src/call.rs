//! What an instance asks of the outside world, with all expressions worked out.

use flyball_json::{Object, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::Problem;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// One call or program.
pub struct Call {
    /// The same after a crash, a retry and a resumption, so that the other side can tell a repeat.
    pub id: String,
    /// The JSON Pointer of the task in its file.
    pub task: String,
    /// Whether the task has a `timeout` of its own.
    pub has_timeout: bool,
    /// What to do.
    pub action: Action,
}

/// The kinds of call.
#[allow(missing_docs, reason = "the fields are the specification's")]
pub enum Action {
    /// `call: http`.
    Http {
        method: String,
        url: String,
        headers: Object,
        query: Object,
        body: Option<Value>,
        exchange: Exchange,
    },
    /// `call: openapi`.
    OpenApi { document: OpenApiDocument, operation: String, parameters: Object, exchange: Exchange },
    /// `run.shell` or `run.script`.
    Program(Program),
}

/// What the two kinds of HTTP call have in common.
pub struct Exchange {
    /// An authentication policy, such as `{"bearer": {"token": "…"}}`.
    pub authentication: Option<Value>,
    /// What the task gives.
    pub output: HttpOutput,
    /// Whether redirects are followed. Otherwise they are errors.
    pub redirect: bool,
}

/// Where an API is described.
pub enum OpenApiDocument {
    /// The content of a file beside the workflow.
    Local(Value),
    /// An address, and the authentication policy for it.
    Remote(String, Option<Value>),
}

/// The `output` of an HTTP call.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HttpOutput {
    /// The body as base64.
    Raw,
    /// The body's value.
    #[default]
    Content,
    /// The request, the status, the headers and the body.
    Response,
}

/// A program to run.
pub struct Program {
    /// Its name and arguments.
    pub words: Vec<String>,
    /// Its input.
    pub stdin: Option<Value>,
    /// Variables to add to its environment.
    pub environment: Object,
    /// What the task gives.
    pub output: ProgramOutput,
}

/// The `return` of a `run`.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum ProgramOutput {
    #[default]
    Stdout,
    Stderr,
    Code,
    All,
    None,
}

/// `text` as one part of a URL's path or query.
pub fn encode_for_url(text: &str) -> Result<String, Problem> {
    if matches!(text, "." | "..") {
        // No spelling keeps a server from reading these as steps in the path.
        return Err(Problem::expression(format_args!("`{text}` cannot be a part of a URL")));
    }
    Ok(utf8_percent_encode(text, RESERVED).to_string())
}

/// Replaces each `{name}` by that field of `input`.
pub(crate) fn expand_uri(template: &str, input: &Value) -> Result<String, Problem> {
    let mut url = String::new();
    let mut rest = template;
    while let Some((before, opened)) = rest.split_once('{')
        && let Some((name, after)) = opened.split_once('}')
    {
        url.push_str(before);
        match input.field(name) {
            Some(value @ (Value::Array(_) | Value::Object(_))) => {
                let found = value.type_name();
                return Err(Problem::expression(format_args!(
                    "`{{{name}}}` in a URI needs a simple value, not {found}"
                )));
            }
            Some(value) => url.push_str(&encode_for_url(&value.to_text())?),
            None => {}
        }
        rest = after;
    }
    Ok(url + rest)
}

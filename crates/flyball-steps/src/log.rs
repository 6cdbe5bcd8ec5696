use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Takes what steps have to tell the operator.
pub trait Log: Send + Sync {
    /// Records one line from `source`, which is usually the name of a step.
    fn write(&self, level: Level, source: &str, text: &str);
}

/// How much a line matters, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The runtime's decisions.
    Debug,
    /// What a flow asks to have logged.
    #[default]
    Info,
    /// The run goes on, but someone should look.
    #[serde(alias = "warning")]
    Warn,
    /// The run has failed.
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warn => "warning",
            Self::Error => "error",
        })
    }
}

/// Drops all lines.
impl Log for () {
    fn write(&self, _level: Level, _source: &str, _text: &str) {}
}

/// Escapes control characters, so that users' text cannot forge a line or steer a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && character != '\t';
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |character: char| {
        if is_unsafe(character) { character.escape_debug().to_string() } else { character.into() }
    };
    text.chars().map(escape).collect()
}

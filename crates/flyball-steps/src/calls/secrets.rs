use std::collections::BTreeSet;
use std::sync::Arc;

use flyball_json::Value;

use crate::context::Context;

/// Shorter texts are too likely to be ordinary words.
const SHORTEST: usize = 6;
const MASK: &str = "***";
const MAX_QUOTED_BYTES: usize = 500;

/// Texts to keep out of errors, in case the other side repeats them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

/// Whether a variable, a parameter or a field with this name is taken to hold a secret.
fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    [
        "password",
        "passwd",
        "secret",
        "token",
        "apikey",
        "privatekey",
        "authorization",
        "cookie",
        "credentials",
    ]
    .iter()
    .any(|word| name.ends_with(word))
        || name.starts_with("flyballsecret")
}

fn variables(is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(move |(name, _)| is_wanted(name)).map(|(_, value)| value)
}

fn is_named(name: &str, mentions: impl Fn(&str) -> bool) -> bool {
    ["$ENV.", "env."].iter().any(|prefix| mentions(&format!("{prefix}{name}")))
}

impl Secrets {
    /// The values of the environment variables that the flow names, which is where secrets belong.
    pub(crate) fn of_flow(context: &Context) -> Self {
        Self::default().with(variables(|name| is_named(name, |text| context.document.mentions(text))))
    }

    /// The same for the `texts` of a job's files, and the variables and `params` whose names say that they are secret.
    pub fn of_job(texts: &[&str], params: &[(String, String)]) -> Self {
        let named = variables(|name| {
            is_secret(name) || is_named(name, |wanted| texts.iter().any(|text| text.contains(wanted)))
        });
        Self::default().with(
            named.chain(params.iter().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.clone())),
        )
    }

    /// `value` without them, and without the fields whose names say that they are secret.
    pub fn mask(&self, value: &Value) -> Value {
        let inner = |value| flyball_json::with_stack(|| self.mask(value));
        match value {
            Value::String(text) => self.hide(text).into(),
            Value::Array(items) => Value::Array(items.iter().map(inner).collect()),
            Value::Object(fields) => Value::Object(
                fields
                    .iter()
                    .map(|(key, field)| {
                        (key.clone(), if is_secret(key) { MASK.into() } else { inner(field) })
                    })
                    .collect(),
            ),
            other => other.clone(),
        }
    }

    /// These and those of the `others`.
    #[must_use]
    pub fn and<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Self {
        self.with(BTreeSet::from_iter(others.flat_map(|other| other.0.iter().cloned())))
    }

    /// These and `more`.
    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        let mut all: Vec<_> =
            self.0.iter().cloned().chain(more).filter(|secret| secret.len() >= SHORTEST).collect();
        // A secret that holds another has to go first.
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(all.into())
    }

    /// A colon and the start of what the other side said, if it said anything.
    pub(crate) fn first_words(&self, said: &str) -> String {
        let said = self.hide(said.trim());
        quote(
            "",
            &said[..said.floor_char_boundary(MAX_QUOTED_BYTES)],
            if said.len() > MAX_QUOTED_BYTES { "…" } else { "" },
        )
    }

    /// Like [`Self::first_words`], for the end.
    pub(crate) fn last_words(&self, said: &str) -> String {
        let said = self.hide(said.trim());
        let start = said.ceil_char_boundary(said.len().saturating_sub(MAX_QUOTED_BYTES));
        quote(if start > 0 { "…" } else { "" }, &said[start..], "")
    }

    /// `text` without them.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, MASK))
    }
}

fn quote(before: &str, words: &str, after: &str) -> String {
    if words.is_empty() { String::new() } else { format!(": {before}{words}{after}") }
}

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use flyball_json::{Object, Value};

/// Shorter texts are too likely to be ordinary words.
const MIN_LENGTH: usize = 6;
const MASK: &str = "***";
const MAX_QUOTED_BYTES: usize = 500;

/// Texts to keep out of errors, in case the other side repeats them.
#[derive(Clone, Default)]
pub struct Secrets {
    texts: Arc<[String]>,
    /// A flow's own are known only once all its steps have been built.
    deferred: Arc<OnceLock<Vec<String>>>,
}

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
    crate::variables::all().into_iter().filter(move |(name, _)| is_wanted(name)).map(|(_, value)| value)
}

impl Secrets {
    /// Adds the values of the environment variables with these `names` to all clones. Only the first call counts.
    pub fn add_variables(&self, names: &BTreeSet<String>) {
        self.deferred.get_or_init(|| variables(|name| names.contains(name)).collect());
    }

    /// The values of the variables that a job reads, and of the variables and `params` whose names say that they are secret.
    pub fn of_job(variables_read: &BTreeSet<String>, params: &[(String, String)]) -> Self {
        let variables = variables(|name| is_secret(name) || variables_read.contains(name));
        let params = params.iter().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.clone());
        Self::default().with(variables.chain(params))
    }

    /// These, and the strings in `params` whose names say that they are secret.
    #[must_use]
    pub fn with_params(&self, params: &Object) -> Self {
        let secret = params.iter().filter(|(name, _)| is_secret(name));
        self.with(secret.filter_map(|(_, value)| value.as_str().map(String::from)))
    }

    /// Whether JSON, XML, a form or a query has a field whose name says that it is secret.
    pub fn has_secret_field(text: &str) -> bool {
        let is_in_name = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        ["\":", "\" :", "\"\r\n", "=", ">"].iter().flat_map(|end| text.match_indices(end)).any(|(end, _)| {
            is_secret(text[..end].rsplit(|character| !is_in_name(character)).next().unwrap_or_default())
        })
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.texts.iter().chain(self.deferred.get().into_iter().flatten())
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
        self.with(BTreeSet::from_iter(others.flat_map(|other| other.all().cloned())))
    }

    /// These and `more`.
    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        Self { texts: self.texts.iter().cloned().chain(more).collect(), deferred: self.deferred.clone() }
    }

    /// A colon and the start of what the other side said, if it said anything.
    pub fn quote_start(&self, said: &str) -> String {
        let said = self.hide(said.trim());
        quote(
            "",
            &said[..said.floor_char_boundary(MAX_QUOTED_BYTES)],
            if said.len() > MAX_QUOTED_BYTES { "…" } else { "" },
        )
    }

    /// Like [`Self::quote_start`], for the end.
    pub fn quote_end(&self, said: &str) -> String {
        let said = self.hide(said.trim());
        let start = said.ceil_char_boundary(said.len().saturating_sub(MAX_QUOTED_BYTES));
        quote(if start > 0 { "…" } else { "" }, &said[start..], "")
    }

    /// `text` without them.
    pub fn hide(&self, text: &str) -> String {
        let long_enough = self.all().filter(|secret| secret.len() >= MIN_LENGTH);
        let mut found = Vec::from_iter(long_enough.flat_map(|secret| forms_in(text, secret)));
        // A secret that holds another has to go first.
        found.sort_by_key(|form| std::cmp::Reverse(form.len()));
        found.into_iter().fold(text.into(), |text, form| text.replace(form, MASK))
    }
}

/// The parts of `text` that are `secret`. An error may have it as JSON, and may cut it short with dots.
fn forms_in<'a>(text: &'a str, secret: &str) -> Vec<&'a str> {
    let needs_escapes =
        secret.contains(|character: char| character.is_control() || "\"\\".contains(character));
    let json = needs_escapes.then(|| Value::from(secret).to_string());
    let escaped = json.as_ref().map(|json| &json[1..json.len() - 1]);
    let mut parts = Vec::new();
    for form in [secret].into_iter().chain(escaped) {
        parts.extend(text.find(form).map(|start| &text[start..start + form.len()]));
        let beginning = &form[..form.ceil_char_boundary(MIN_LENGTH)];
        for (dots, _) in ["...", "…"].into_iter().flat_map(|dots| text.match_indices(dots)) {
            let near = &text[text.ceil_char_boundary(dots.saturating_sub(form.len()))..dots];
            let mut ends = near.match_indices(beginning).map(|(start, _)| &near[start..]);
            parts.extend(ends.find(|end| form.starts_with(end)));
        }
    }
    parts
}

fn quote(before: &str, words: &str, after: &str) -> String {
    if words.is_empty() { String::new() } else { format!(": {before}{words}{after}") }
}

use std::sync::Arc;

use crate::context::Context;

/// Shorter texts are too likely to be ordinary words.
const SHORTEST: usize = 6;
const MOST_QUOTED_BYTES: usize = 500;

/// Texts to keep out of errors, in case the other side repeats them.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<[String]>);

impl Secrets {
    /// The values of the environment variables that the flow names, which is where secrets belong.
    pub fn of_flow(context: &Context) -> Self {
        let is_named = |name: &str| {
            ["$ENV.", "env."].iter().any(|prefix| context.document.mentions(&format!("{prefix}{name}")))
        };
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::default().with(variables.filter(|(name, _)| is_named(name)).map(|(_, value)| value))
    }

    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        let mut all: Vec<_> =
            self.0.iter().cloned().chain(more).filter(|secret| secret.len() >= SHORTEST).collect();
        // A secret that holds another has to go first.
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(all.into())
    }

    /// A colon and the start of what the other side said, if it said anything.
    pub fn first_words(&self, said: &str) -> String {
        let said = self.hide(said);
        quote(
            "",
            &said[..said.floor_char_boundary(MOST_QUOTED_BYTES)],
            if said.len() > MOST_QUOTED_BYTES { "…" } else { "" },
        )
    }

    /// Like [`Self::first_words`], for the end.
    pub fn last_words(&self, said: &str) -> String {
        let said = self.hide(said);
        let start = said.ceil_char_boundary(said.len().saturating_sub(MOST_QUOTED_BYTES));
        quote(if start > 0 { "…" } else { "" }, &said[start..], "")
    }

    fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.trim().into(), |text, secret| text.replace(secret, "***"))
    }
}

fn quote(before: &str, words: &str, after: &str) -> String {
    if words.is_empty() { String::new() } else { format!(": {before}{words}{after}") }
}

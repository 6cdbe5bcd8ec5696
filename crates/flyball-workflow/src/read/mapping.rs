//! Mappings in a file. One with an unknown key is refused, with a suggestion.

use flyball_yaml::{ConfigError, Node, Scalar, Verbatim, suggest};
use serde::de::DeserializeOwned;

/// A mapping whose keys have been checked.
#[derive(Clone, Copy)]
pub(super) struct Mapping<'a> {
    pub node: &'a Node,
    name: &'a str,
}

impl<'a> Mapping<'a> {
    /// `name` starts messages about it.
    pub fn new(node: &'a Node, name: &'a str, keys: &[&str]) -> Result<Self, ConfigError> {
        let advice = |written| suggest(written, keys.iter().copied());
        let entries = node.entries();
        let entries = entries
            .ok_or_else(|| node.error(format_args!("{name} must be a mapping of `{}`", keys.join("`, `"))))?;
        match entries.iter().find(|(key, _)| !keys.contains(&key.text())) {
            Some((key, _)) => {
                Err(key.error(format_args!("{name} has no key `{}`; {}", key.text(), advice(key.text()))))
            }
            None => Ok(Self { node, name }),
        }
    }

    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.node.get(key).filter(|node| !node.is_null())
    }

    pub fn need(self, key: &str) -> Result<&'a Node, ConfigError> {
        self.get(key).ok_or_else(|| self.node.error(format_args!("{} needs `{key}`", self.name)))
    }

    /// Gives the value of `key`, if there is one, to `read`.
    pub fn with<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(key).map(read).transpose()
    }

    pub fn setting<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>, ConfigError> {
        self.with(key, |node| node.read(&format!("`{key}`"), &Verbatim))
    }

    pub fn text(self, key: &str) -> Result<String, ConfigError> {
        self.need(key)?.read(&format!("`{key}`"), &Verbatim)
    }

    /// The one of `keys` that it has.
    pub fn one_of(self, keys: &[&'static str]) -> Result<(&'static str, &'a Node), ConfigError> {
        let mut found = keys.iter().filter_map(|&key| Some((key, self.node.get(key)?)));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(self.node.error(format_args!(
                "{} needs exactly one of `{}`",
                self.name,
                keys.join("`, `")
            ))),
        }
    }

    /// Refuses the first of `keys` that it has.
    pub fn refuse(self, keys: &[&str], advice: &str) -> Result<(), ConfigError> {
        let found =
            self.node.entries().unwrap_or_default().iter().find(|(key, _)| keys.contains(&key.text()));
        found.map_or(Ok(()), |(key, _)| {
            Err(key.error(format_args!("`{}` is not supported; {advice}", key.text())))
        })
    }
}

/// The items of a list in which each is a name with its value.
pub(super) fn named_items<'a>(list: &'a Node, what: &str) -> Result<Vec<&'a (Scalar, Node)>, ConfigError> {
    let wrong = |node: &Node| {
        node.error(format_args!("write each {what} as `- NAME:`, with its keys indented under that name"))
    };
    let item = |item: &'a Node| match item.entries() {
        Some([only]) => Ok(only),
        _ => Err(wrong(item)),
    };
    list.items().ok_or_else(|| wrong(list))?.iter().map(item).collect()
}

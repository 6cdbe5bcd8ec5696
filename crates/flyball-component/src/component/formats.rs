//! The setting `format`, which can name any format in the registry.

use std::fmt;
use std::sync::Arc;

use flyball_codec::{Format, SettingError};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, EnumAccess, Visitor};

use super::BuildContext;

/// Only for the message about a value that is not text at all.
const COMMON_NAMES: &[&str] = &["jsonl", "json", "csv", "tsv", "xml", "xlsx", "lines"];

/// The name of a format, which [`BuildContext::format`] looks up.
#[derive(JsonSchema)]
#[schemars(inline, with = "String", description = "")]
pub struct FormatName(String);

impl<'de> Deserialize<'de> for FormatName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("FormatName", COMMON_NAMES, NameVisitor)
    }
}

struct NameVisitor;

impl<'de> Visitor<'de> for NameVisitor {
    type Value = FormatName;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the name of a format")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<FormatName, A::Error> {
        let (name, _) = access.variant()?;
        Ok(FormatName(name))
    }
}

impl BuildContext<'_> {
    /// The format that the setting `format` names.
    pub fn format(&self, name: &FormatName) -> Result<Arc<dyn Format>, ConfigError> {
        let subject = if self.settings.entries().is_some() { "format" } else { self.verb };
        let format = self.flow.registry.formats.get(&name.0);
        format.map_err(|error| self.error("format", format_args!("`{subject}` {error}")))
    }

    /// Like [`Self::format`], for text in a message. It also [checks the settings](Self::check_format_settings).
    pub fn text_format(&self, name: &FormatName) -> Result<Arc<dyn Format>, ConfigError> {
        let format = self.format(name)?;
        if let Some(reason) = format.capabilities().binary {
            return Err(self.error("format", reason));
        }
        self.check_format_settings(&*format)?;
        Ok(format)
    }

    /// Refuses the step's settings that only mean something for other formats.
    pub fn check_format_settings(&self, format: &dyn Format) -> Result<(), ConfigError> {
        let is_given = |key: &str| {
            let Some(node) = self.settings.get(key) else { return false };
            node.to_value(self.compiler).is_ok_and(|value| value.is_truthy())
        };
        format.capabilities().check_settings(is_given).map_err(|error| self.setting_error(error))
    }

    /// Puts a format's objection to a setting at that setting.
    pub fn setting_error(&self, error: SettingError) -> ConfigError {
        self.error(error.key, error.message)
    }
}

//! Which format a file is in.

use std::path::Path;
use std::sync::Arc;

use flyball_codec::{Format, FormatError, Formats};
use flyball_component::{BuildContext, FormatName};
use flyball_yaml::ConfigError;

#[derive(Clone)]
pub(super) enum FormatChoice {
    Given(Arc<dyn Format>),
    ByExtension(Formats),
}

impl FormatChoice {
    /// From the setting `format`.
    pub fn new(name: Option<&FormatName>, context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        match name {
            Some(name) => context.format(name).map(Self::Given),
            None => Ok(Self::ByExtension(context.flow.registry.formats.clone())),
        }
    }

    pub fn of(&self, path: &Path) -> Result<Arc<dyn Format>, FormatError> {
        match self {
            Self::Given(format) => Ok(format.clone()),
            Self::ByExtension(formats) => formats.of_path(path),
        }
    }
}

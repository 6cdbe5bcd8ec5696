use std::fmt;

use flyball_yaml::InvalidFile;

/// All that is wrong with a file, in the order of its lines. It displays as the first.
#[derive(Debug)]
pub struct ConfigErrors(pub Vec<InvalidFile>);

impl From<InvalidFile> for ConfigErrors {
    fn from(only: InvalidFile) -> Self {
        Self(vec![only])
    }
}

impl fmt::Display for ConfigErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().take(1).try_for_each(|first| first.fmt(formatter))
    }
}

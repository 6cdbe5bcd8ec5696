use std::fmt;

use flyball_yaml::Invalid;

/// All that is wrong with a file, in the order of its lines. It displays as the first.
#[derive(Debug)]
pub struct Mistakes(pub Vec<Invalid>);

impl From<Invalid> for Mistakes {
    fn from(only: Invalid) -> Self {
        Self(vec![only])
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().take(1).try_for_each(|first| first.fmt(formatter))
    }
}

use std::num::NonZeroUsize;
use std::str::FromStr;

use flyball_pool::batch::Batching;
use serde::Deserialize;

/// How a list of tasks is cut into batches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum BatchSize {
    /// As they turn out while they run.
    #[default]
    Auto,
    /// One batch for each thread.
    Queue,
    /// This many in each.
    Tasks(NonZeroUsize),
}

impl BatchSize {
    /// The rule, with the default minimum size and threshold.
    pub fn batching(self) -> Batching {
        match self {
            Self::Auto => Batching::auto(),
            Self::Queue => Batching::queue(),
            Self::Tasks(tasks) => Batching::size(tasks.get()),
        }
    }
}

impl FromStr for BatchSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "queue" => Ok(Self::Queue),
            number => number
                .parse()
                .map(Self::Tasks)
                .map_err(|_| format!("must be `auto`, `queue` or a whole number from 1, not `{text}`")),
        }
    }
}

impl TryFrom<String> for BatchSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

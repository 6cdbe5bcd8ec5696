use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use flyball_engine::{Model, StepReport, Threading};
use flyball_flow::TimedChange;
use serde::Serialize;

use crate::cli::error::CliError;

/// What `--report` writes.
#[derive(Serialize)]
pub struct Report {
    threading: Threading,
    /// Why `automatic` chose as it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    pub seconds: f64,
    pub steps: Vec<StepReport>,
    pub bottleneck: Option<String>,
    changes: Vec<TimedChange>,
}

impl Report {
    pub fn new(
        threading: Threading,
        took: Duration,
        steps: Vec<StepReport>,
        bottleneck: Option<String>,
        changes: Vec<TimedChange>,
    ) -> Self {
        let reason = (threading.model == Model::Automatic).then_some(threading.reason);
        Self { threading, reason, seconds: took.as_secs_f64(), steps, bottleneck, changes }
    }

    pub fn save(&self, path: &Path, mut file: File) -> Result<(), CliError> {
        let written =
            serde_json::to_string_pretty(self).map_err(Into::into).and_then(|json| writeln!(file, "{json}"));
        written.map_err(|error| CliError::Failed(format!("{}: cannot be written: {error}", path.display())))
    }
}

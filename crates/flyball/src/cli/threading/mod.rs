//! The flags that override threading.

mod overlay;

use std::path::PathBuf;

use flyball_component::Logger;
use flyball_engine::{Model, Preference};
use flyball_flow::{ThreadCount, ThreadingSettings};
use flyball_yaml::{Node, Verbatim};

use crate::cli::assignment;
use crate::cli::error::CliError;

/// The threading that a submission asks for. Each of these is stronger than those after it.
#[derive(clap::Args)]
pub struct ThreadingFlags {
    /// manual, dedicated, dynamic or automatic. Replaces the models of the flow and of its steps
    #[arg(long, value_name = "MODEL", value_parser = model)]
    threading_model: Option<Model>,
    /// The number of pool threads [default: the number of CPUs]
    #[arg(long, value_name = "N")]
    threads: Option<ThreadCount>,
    /// Whether levels may change while the flow runs [default: true]
    #[arg(long, value_name = "true|false", ignore_case = true, hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    elastic: Option<bool>,
    /// Set threadingModel, dynamicThreadingThreadCount or dynamicThreadingElastic
    #[arg(short = 'C', value_name = "NAME=VALUE", value_parser = assignment)]
    deployment: Vec<(String, String)>,
    /// A job configuration overlay, in JSON
    #[arg(long, value_name = "FILE")]
    overlay: Option<PathBuf>,
}

fn model(text: &str) -> Result<Model, String> {
    Node::text(text).read("the model", &Verbatim).map_err(|error| error.to_string())
}

impl ThreadingFlags {
    pub fn preference(&self, log: &Logger) -> Result<Preference, CliError> {
        let mut settings =
            self.overlay.as_deref().map(|path| overlay::load(path, log)).transpose()?.unwrap_or_default();
        for (key, value) in &self.deployment {
            let warning = overlay::apply(key, &Node::text(value), &mut settings);
            if let Some(warning) =
                warning.map_err(|error| CliError::Invalid(format!("-C {key}={value}: {error}")))?
            {
                log.named("-C").warn(warning);
            }
        }
        let flags =
            ThreadingSettings { model: self.threading_model, threads: self.threads, elastic: self.elastic };
        Ok(Preference::from(flags).or(settings.into()))
    }
}

//! `flyball advise`.

mod input;
mod samples;
mod stats;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use clap::ArgGroup;
use flyball_advise::{Pricing, Report, Workload};
use flyball_codec::{DecimalMark, EncodingLabel, ReadOptions};
use flyball_component::settings::Duration;
use tempfile::{NamedTempFile, TempPath};

use crate::cli::error::CliError;
use crate::cli::log::{Log, create};
use input::Input;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("demand").required(true).args(["file", "distribution"]))]
pub struct Arguments {
    /// A file from `flyball run --stats`, or a table of samples such as another server's busy threads
    file: Option<PathBuf>,
    /// The column that holds the samples [default: the only one with numbers]
    #[arg(long, value_name = "NAME", conflicts_with = "distribution")]
    column: Option<String>,
    /// How to read samples such as 1,234 [default: as the others show]
    #[arg(long, value_name = "point|comma", conflicts_with = "distribution")]
    decimal_mark: Option<DecimalMark>,
    /// The table's encoding [default: UTF-8]
    #[arg(long, value_name = "LABEL", conflicts_with = "distribution")]
    encoding: Option<EncodingLabel>,
    /// The number of rows above the table's header [default: a title is recognised]
    #[arg(long, value_name = "N", conflicts_with = "distribution")]
    skip_rows: Option<usize>,
    /// uniform (low, high), exponential (mean), pareto (shape, minimum) or gamma (shape, scale)
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    /// Change a parameter of the distribution
    #[arg(long, value_name = "NAME=NUMBER", value_parser = parameter, conflicts_with = "file")]
    set: Vec<(String, f64)>,
    /// The ratio c2/c1; several may be given [default: measured on this machine]
    #[arg(long, value_name = "Z", value_delimiter = ',', allow_hyphen_values = true, conflicts_with_all = ["c1", "c2"])]
    zeta: Vec<f64>,
    /// The cost of starting and ending a thread, such as 69us; a bare number is in seconds
    #[arg(long, value_name = "T", value_parser = seconds, allow_hyphen_values = true, requires = "c2")]
    c1: Option<f64>,
    /// The cost of a pooled thread
    #[arg(long, value_name = "T", value_parser = seconds, allow_hyphen_values = true, requires = "c1")]
    c2: Option<f64>,
    /// Draw the demand and the gain curves
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one line of JSON for each pool and each zeta
    #[arg(long)]
    json: bool,
}

fn parameter(text: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = crate::cli::assignment(text)?;
    Ok((name, value.trim().parse().map_err(|_| "the value must be a number")?))
}

fn seconds(text: &str) -> Result<f64, String> {
    match text.strip_prefix('-') {
        Some(_) => Err("a cost cannot be negative".into()),
        None => text.parse().or_else(|_| text.parse().map(|Duration(cost)| cost.as_secs_f64())),
    }
}

pub fn advise(arguments: Arguments) -> Result<(), CliError> {
    let workloads = workloads(&arguments)?;
    let pricing = match arguments.c1.zip(arguments.c2) {
        Some((c1, c2)) => Pricing::Seconds { c1, c2 },
        None if arguments.zeta.is_empty() => Pricing::ThisMachine,
        None => Pricing::Zetas(arguments.zeta),
    };
    let report = Report::new(workloads, pricing).map_err(invalid)?;
    if let Some(path) = &arguments.plot {
        let svg = report.to_svg().map_err(|error| CliError::Failed(error.to_string()))?;
        let written = create(path, false)?.write_all(svg.as_bytes());
        written
            .map_err(|error| CliError::Failed(format!("{}: cannot be written: {error}", path.display())))?;
    }
    let lines =
        || report.advice().map(|advice| serde_json::to_string(advice).unwrap_or_default() + "\n").collect();
    crate::cli::print(&if arguments.json { lines() } else { report.to_string() })
}

fn workloads(arguments: &Arguments) -> Result<Vec<Workload>, CliError> {
    let Some(path) = &arguments.file else {
        let parameters: Vec<_> = arguments.set.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let name = arguments.distribution.as_deref().unwrap_or_default();
        return Ok(vec![Workload::distribution(name, &parameters).map_err(invalid)?]);
    };
    // A pipe can be read only once, and its kind shows only when it has been looked at.
    let copy = (!path.is_file()).then(|| spool(path)).transpose();
    let copy =
        copy.map_err(|error| CliError::Invalid(format!("{}: cannot be read: {error}", path.display())))?;
    let readable = copy.as_deref().unwrap_or(path);
    let Arguments { encoding, skip_rows, decimal_mark, .. } = *arguments;
    let input = Input {
        name: path,
        path: readable,
        is_json: is_json(readable),
        options: ReadOptions { encoding, skip_rows, header: Some(true), ..ReadOptions::default() },
        log: Log::standard_error()?,
    };
    if input.is_json
        && arguments.column.is_none()
        && let Some(pools) = stats::read(&input)?
    {
        return Ok(pools);
    }
    Ok(vec![samples::read(&input, arguments.column.as_deref(), decimal_mark)?])
}

fn spool(path: &Path) -> io::Result<TempPath> {
    let mut pipe: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy.into_temp_path())
}

/// `--stats` takes any name, so a file's first character counts as well as its extension.
fn is_json(path: &Path) -> bool {
    let mut first = [0];
    let starts_so =
        File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first == *b"{";
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    starts_so || name.contains(".json") || name.contains(".ndjson")
}

fn invalid(error: flyball_advise::Error) -> CliError {
    CliError::Invalid(error.to_string())
}

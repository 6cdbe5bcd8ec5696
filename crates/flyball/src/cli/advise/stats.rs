//! Demand from a stats file.

use flyball_advise::Workload;
use flyball_pool::monitor::DemandHistogram;
use serde::Deserialize;

use super::input::{Input, Row};
use crate::cli::error::CliError;

#[derive(Deserialize)]
struct Line {
    pools: Vec<Pool>,
}

#[derive(Deserialize)]
struct Pool {
    name: String,
    demand: DemandHistogram,
}

/// Each pool's demand, or none if this is not a stats file. The last line has the totals of the whole run.
pub fn read(input: &Input<'_>) -> Result<Option<Vec<Workload>>, CliError> {
    let mut last = None;
    // Only the last line may be broken, as it is when a run is killed.
    let mut broken = None;
    for row in input.rows()? {
        if let Some(error) = broken {
            return Err(error);
        }
        match row {
            Ok(Row { value: Ok(line), location }) if line.field("pools").is_some() => {
                last = Some((line, location))
            }
            Ok(Row { value: Ok(_), .. }) => {}
            Ok(Row { value: Err(error), .. }) | Err(error) => broken = Some(error),
        }
    }
    let Some((line, location)) = last else { return Ok(None) };
    if let Some(error) = broken {
        input.log.warn(format_args!("{error}; the line before it is used"));
    }
    let line: Line = serde_json::from_str(&line.to_string()).map_err(|error| {
        CliError::Invalid(format!("{location}: this is not a line that `--stats` writes: {error}"))
    })?;
    let workloads = line.pools.iter().map(|pool| Workload::pool(&pool.name, &pool.demand));
    workloads
        .collect::<Result<_, _>>()
        .map(Some)
        .map_err(|error| CliError::Invalid(format!("{location}: {error}")))
}

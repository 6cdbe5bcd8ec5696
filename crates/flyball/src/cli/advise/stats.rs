//! Demand from a stats file.

use std::collections::HashMap;

use flyball_advise::Workload;
use flyball_json::Value;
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
    let mut max_threads = HashMap::new();
    // Only the last line may be broken, as it is when a run is killed.
    let mut broken = None;
    for row in input.rows()? {
        if let Some(error) = broken {
            return Err(error);
        }
        match row {
            Ok(Row { value: Ok(line), location }) if line.field("pools").is_some() => {
                note_sizes(&line, &mut max_threads);
                last = Some((line, location));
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
    let workloads = line.pools.iter().map(|pool| {
        Workload::pool(&pool.name, &pool.demand, max_threads.get(&pool.name).copied().unwrap_or(usize::MAX))
    });
    workloads
        .collect::<Result<_, _>>()
        .map(Some)
        .map_err(|error| CliError::Invalid(format!("{location}: {error}")))
}

/// Keeps the most threads that each pool could have, since one that sizes itself may have shrunk by the end.
fn note_sizes(line: &Value, max_threads: &mut HashMap<String, usize>) {
    for pool in line.field("pools").map_or(&[][..], Value::items) {
        if let (Some(Value::String(name)), Some(Value::Number(size))) =
            (pool.field("name"), pool.field("max_threads"))
        {
            let most = max_threads.entry(name.to_string()).or_default();
            *most = (size.to_f64() as usize).max(*most);
        }
    }
}

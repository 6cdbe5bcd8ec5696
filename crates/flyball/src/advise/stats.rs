//! Demand from a stats file.

use flyball_advise::Workload;
use flyball_pool::monitor::DemandHistogram;
use flyball_steps::{Level, Records};
use serde::Deserialize;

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
pub fn read(records: &Records<'_>) -> Result<Option<Vec<Workload>>, String> {
    let (mut last, mut broken) = (None, None);
    records.each(|record, place| {
        if let Some(reason) = broken.take() {
            return Err(reason);
        }
        match record {
            Ok(flyball_json::Value::Object(line)) if line.get(&"pools".into()).is_some() => {
                last = Some((line, place()))
            }
            Ok(_) => {}
            Err(reason) => broken = Some(format!("{}: {reason}", place())),
        }
        Ok(())
    })?;
    let Some((line, place)) = last else { return Ok(None) };
    if let Some(reason) = broken {
        records.log.write(Level::Warn, "flyball", &format!("{reason}; the line before it is used"));
    }
    let line: Line = serde_json::from_str(&flyball_json::Value::from(line).to_string())
        .map_err(|error| format!("{place}: this is not a line that `--stats` writes: {error}"))?;
    let workloads = line.pools.iter().map(|pool| Workload::pool(&pool.name, &pool.demand));
    workloads.collect::<Result<_, _>>().map(Some).map_err(|error| format!("{place}: {error}"))
}

//! The page of pools.

use std::time::Instant;

use axum::extract::{Query, State};
use flyball_advise::{Pricing, Report, Workload};
use flyball_engine::Setting;
use flyball_pool::monitor::Snapshot;
use maud::{Markup, PreEscaped, html};
use serde::Deserialize;

use super::chart;
use super::widgets::{change_table, count, empty, encoded};
use crate::Jobs;
use crate::api::{AppState, Extract};
use crate::blocking::blocking;
use crate::refusal::ApiResult;

/// Prices to show beside the one that `flyball advise` would take.
const OTHER_ZETAS: [f64; 2] = [0.5, 0.1];

#[derive(Deserialize)]
pub(super) struct PoolQuery {
    pool: Option<String>,
}

pub(super) async fn page(
    State(jobs): AppState,
    Extract(Query(query)): Extract<Query<PoolQuery>>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let pools = jobs.threads.snapshots();
        let busiest = || pools.iter().max_by_key(|(_, pool)| pool.done);
        Ok(html! {
            div.title { h1 { "Pools" } }
            @if let Some((name, pool)) = pools.iter().find(|(name, _)| Some(name) == query.pool.as_ref()).or_else(busiest) {
                (table(&pools))
                (details(jobs, name, pool))
            } @else {
                (empty("No pools", html! { "Pools run the steps of flows. Workflows take turns on one thread." }))
            }
        })
    })
    .await
}

fn table(pools: &[(String, Snapshot)]) -> Markup {
    html! {
        div.card {
            table {
                thead { tr {
                    th { "Pool" }
                    @for heading in ["Threads", "At most", "Running", "Queued", "Delayed", "Tasks done", "Rejected", "Wait, 99%"] { th.number { (heading) } }
                } }
                tbody {
                    @for (name, pool) in pools {
                        tr id={ "pool-" (encoded(name)) } {
                            td { a href={ "#/pools?pool=" (encoded(name)) } { (name) } }
                            @for number in [pool.threads, pool.max_threads, pool.running, pool.queued, pool.delayed] { td.number { (count(number as u64)) } }
                            @for number in [pool.done, pool.rejected] { td.number { (count(number)) } }
                            td.number { @if let Some(wait) = pool.timings.as_ref().and_then(|timings| timings.wait.percentile(99.0)) { (format!("{wait:.1?}")) } }
                        }
                    }
                }
            }
        }
    }
}

fn details(jobs: &Jobs, name: &str, pool: &Snapshot) -> Markup {
    let series = match jobs.pool_histories.lock().get(name) {
        Some(pool) => pool.history.series(0, Instant::now()),
        None => Vec::new(),
    };
    html! {
        div.columns {
            section.card { h2 { (name) " over time" } (chart::over_time(&series, "tasks a second", "threads")) }
            section.card {
                h2 { "Why its size changed" }
                (change_table(&jobs.changes, |timed| timed.change.setting == Setting::Threads && timed.change.name == name, "Its limit has not changed. Below that, a thread starts when a task needs one."))
            }
        }
        section.card #advice {
            h2 { "Demand, and the gain from keeping threads" }
            @if let Some(svg) = advice(name, pool) {
                p.quiet { "ζ is the cost of a pooled thread over that of a new one. At that of the first curve, nearly every task finds a thread." }
                div.chart.advice role="img" aria-label="The demand histogram and the gain curves" { (PreEscaped(svg)) }
            } @else {
                p.quiet { "This pool has had no demand yet." }
            }
        }
    }
}

/// The library escapes the pool's name.
fn advice(name: &str, pool: &Snapshot) -> Option<String> {
    if pool.done == 0 {
        return None;
    }
    let workload = Workload::pool(name, &pool.timings.as_ref()?.demand, pool.max_threads).ok()?;
    let own = workload.default_zeta();
    let zetas = [own].into_iter().chain(OTHER_ZETAS.into_iter().filter(|&other| other != own)).collect();
    Report::new([workload], Pricing::Zetas(zetas)).ok()?.to_svg().ok()
}

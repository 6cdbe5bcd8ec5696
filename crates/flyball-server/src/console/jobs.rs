//! The page that lists all jobs.

use axum::Extension;
use axum::extract::State;
use maud::{Markup, html};

use super::widgets::{badge, compact_number, count, empty, encoded, time};
use crate::Jobs;
use crate::access::{Caller, Role};
use crate::api::AppState;
use crate::blocking::blocking;
use crate::refusal::ApiResult;
use crate::view::{JobView, Kind, Status, StepView};

pub(super) async fn page(
    State(jobs): AppState,
    Extension(Caller { role, .. }): Extension<Caller>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let mut views = jobs.all_views()?;
        views.sort_by_key(|job| (!job.status.is_active(), job.status != Status::Restarting));
        Ok(html! {
            div.title { h1 { "Jobs" } @if jobs.takes_submissions() && role == Role::Admin { a.button.primary href="#/submit" { "Submit a job" } } }
            @if !views.is_empty() {
                div.card {
                    table {
                        thead { tr {
                            th { "Job" } th { "Status" } @if jobs.is_in_cluster() { th { "Server" } } th { "Threading" } th.number { "Read" } th.number { "A second" }
                            th.number { "Failed" } th { "Bottleneck" } th { "Submitted" }
                        } }
                        tbody { @for job in &views { (row(jobs, job)) } }
                    }
                }
            } @else if jobs.takes_submissions() {
                (empty("No jobs yet", html! { "Use the " a href="#/submit" { "form" } ", or run " code { "flyball submit flow.yaml" } "." }))
            } @else {
                (empty("This run is a workflow", html! { "See its " a href="#/instances" { "instance" } "." }))
            }
        })
    })
    .await
}

fn row(jobs: &Jobs, job: &JobView) -> Markup {
    // What fails inside a step also fails that step, so only the outer ones count.
    let outer = || job.outer_steps.iter().zip(&job.steps);
    let sources: Vec<&StepView> =
        outer().filter(|(is_source, _)| **is_source).map(|(_, step)| step).collect();
    // A source that is held back reads in bursts, so its rate says little.
    let bottleneck = job.steps.iter().find(|step| job.bottleneck.as_ref() == Some(&step.name));
    let rate = bottleneck.map_or_else(|| sources.iter().map(|step| step.rate).sum(), |step| step.rate);
    html! {
        tr id={ "job-" (encoded(&job.id)) } {
            td { a href={ "#/jobs/" (encoded(&job.id)) } { (job.id) } @if job.name != job.id { small { (job.name) } } }
            td {
                (badge(job.status.name()))
                @if job.stalled.is_some() { " " (badge("stalled")) }
                @if job.restarts > 0 { small { "restarts: " (count(job.restarts)) } }
            }
            @if jobs.is_in_cluster() {
                td { (job.server.as_deref().unwrap_or_default()) @if job.replicas.len() > 1 { small { "first of " (job.replicas.len()) " replicas" } } }
            }
            td {
                @match job.kind {
                    Kind::Workflow => "workflow",
                    Kind::Schedule => "scheduled workflow",
                    Kind::Flow | Kind::Replay => { (job.threading.chosen) small { "from " (job.threading.source) } }
                }
            }
            td.number { @if !sources.is_empty() { (count(sources.iter().map(|step| step.received).sum())) } }
            td.number { @if !sources.is_empty() { (compact_number(rate)) } }
            td.number { @if !job.steps.is_empty() { (count(outer().map(|(_, step)| step.failed).sum())) } @if job.dead_letters > 0 { small { "dead letters: " (count(job.dead_letters)) } } }
            td { (job.bottleneck.as_deref().unwrap_or_default()) }
            td { (time(&job.submitted)) }
        }
    }
}

//! The page that lists all jobs.

use axum::extract::State;
use maud::{Markup, html};

use super::widgets::{badge, compact_number, count, empty, encoded, time};
use crate::api::{ApiResult, AppState, blocking};
use crate::view::{JobView, Kind, Status};

pub(super) async fn page(State(jobs): AppState) -> ApiResult<Markup> {
    blocking(jobs, |jobs| {
        let mut views = jobs.views();
        views.sort_by_key(|job| job.status != Status::Running);
        Ok(html! {
            div.title { h1 { "Jobs" } @if jobs.takes_submissions() { a.button.primary href="#/submit" { "Submit a job" } } }
            @if !views.is_empty() {
                div.card {
                    table {
                        thead { tr {
                            th { "Job" } th { "Status" } th { "Threading" } th.number { "Read" } th.number { "A second" }
                            th.number { "Failed" } th { "Bottleneck" } th { "Submitted" }
                        } }
                        tbody { @for job in &views { (row(job)) } }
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

fn row(job: &JobView) -> Markup {
    html! {
        tr id={ "job-" (encoded(&job.id)) } {
            td { a href={ "#/jobs/" (encoded(&job.id)) } { (job.id) } @if job.name != job.id { small { (job.name) } } }
            td { (badge(job.status.name())) }
            td {
                @match job.kind {
                    Kind::Workflow => "workflow",
                    Kind::Schedule => "scheduled workflow",
                    Kind::Flow | Kind::Replay => { (job.threading.chosen) small { "from " (job.threading.source) } }
                }
            }
            td.number { @if let Some(first) = job.steps.first() { (count(first.received)) } }
            td.number { @if let Some(first) = job.steps.first() { (compact_number(first.rate)) } }
            td.number { @if !job.steps.is_empty() { (count(job.steps.iter().map(|step| step.failed).sum())) } }
            td { (job.bottleneck.as_deref().unwrap_or_default()) }
            td { (time(&job.submitted)) }
        }
    }
}

//! The page that lists all jobs.

use axum::extract::State;
use maud::{Markup, html};

use super::widgets::{badge, compact_number, count, empty, encoded, time};
use crate::Jobs;
use crate::api::{ApiResult, AppState, blocking};
use crate::view::{JobView, Kind, Status, StepView};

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
    let found = jobs.find(&job.id).ok();
    let graph = found.as_ref().map_or(&[][..], |found| &found.graph);
    // What fails inside a step also fails that step, so only the outer ones count.
    let outer = || graph.iter().zip(&job.steps);
    let sources: Vec<&StepView> =
        outer().filter(|(node, _)| node.inputs.is_empty()).map(|(_, step)| step).collect();
    // A source that is held back reads in bursts, so its rate says little.
    let bottleneck = job.steps.iter().find(|step| job.bottleneck.as_ref() == Some(&step.name));
    let rate = bottleneck.map_or_else(|| sources.iter().map(|step| step.rate).sum(), |step| step.rate);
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
            td.number { @if !sources.is_empty() { (count(sources.iter().map(|step| step.received).sum())) } }
            td.number { @if !sources.is_empty() { (compact_number(rate)) } }
            td.number { @if !job.steps.is_empty() { (count(outer().map(|(_, step)| step.failed).sum())) } }
            td { (job.bottleneck.as_deref().unwrap_or_default()) }
            td { (time(&job.submitted)) }
        }
    }
}

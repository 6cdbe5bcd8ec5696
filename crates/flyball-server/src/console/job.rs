//! The page of one job.

use std::time::Duration;

use axum::Extension;
use axum::extract::{Path, Query, State};
use flyball_engine::Setting;
use flyball_flow::GraphView;
use maud::{Markup, html};
use serde::Deserialize;

use super::widgets::{badge, change_table, compact_number, count, empty, encoded, time, with_code};
use super::{chart, dead_letters, graph};
use crate::Jobs;
use crate::access::{Caller, Role};
use crate::api::{AppState, Extract};
use crate::blocking::blocking;
use crate::jobs::Job;
use crate::refusal::ApiResult;
use crate::view::{JobView, Kind, Status, StepView};

#[derive(Deserialize)]
pub(super) struct StepQuery {
    step: Option<String>,
}

pub(super) async fn page(
    State(jobs): AppState,
    Extension(Caller { role, .. }): Extension<Caller>,
    Extract(Path(id)): Extract<Path<String>>,
    Extract(Query(query)): Extract<Query<StepQuery>>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let view = jobs.view_of(&id)?;
        let job = jobs.find_anywhere(&id)?;
        let may_tap = role >= Role::Operator && job.running().is_some();
        Ok(html! {
            (heading(jobs, &job, &view, role >= Role::Operator))
            @match view.kind {
                Kind::Workflow => p { a href={ "#/instances/" (encoded(&id)) "?workflow=" (encoded(&view.name)) } { "Show its instance and history" } },
                Kind::Schedule => p { a href={ "#/instances?workflow=" (encoded(&view.name)) } { "Show the instances of this workflow" } },
                _ if view.steps.is_empty() && view.status.is_active() => (empty("No figures yet", html! { "They appear once the job runs." })),
                _ if view.steps.is_empty() => (empty("No step has run", html! { "The job has ended before its flow could start." })),
                _ => (flow(&job, &view, query.step.or(view.bottleneck.clone()), may_tap)),
            }
        })
    })
    .await
}

fn heading(jobs: &Jobs, job: &Job, view: &JobView, may_operate: bool) -> Markup {
    let id = encoded(&view.id);
    let threading = &view.threading;
    html! {
        div.title {
            h1 { (view.id) } (badge(view.status.name()))
            @if view.dead_letter.is_some() && may_operate {
                a.button href={ "#/jobs/" (id) "/dead-letters" } { "Dead letters" @if view.dead_letters > 0 { " (" (count(view.dead_letters)) ")" } }
            }
            @if jobs.takes_submissions() && has_task_graph(&job.graph) {
                a.button href={ "#/jobs/" (id) "/timeline" } { "Timeline" }
            }
            @if matches!(view.kind, Kind::Flow | Kind::Schedule) && jobs.takes_submissions() && may_operate {
                button data-post={ "jobs/" (id) "/restart" } data-confirm={ "Start " (view.id) " again?" } { "Restart" }
            }
            @if view.status.is_active() && jobs.takes_submissions() && may_operate {
                button.danger data-post={ "jobs/" (id) "/cancel" } data-confirm={ "Cancel " (view.id) "?" } { "Cancel job" }
            }
        }
        @if let Some(error) = &view.error { p #error .mistake { (with_code(error)) } }
        @if let Some(cause) = &view.cause { p #cause .mistake { "Cause: " (with_code(cause)) "." } }
        @if let Some(stall) = &view.stalled { p #stalled .mistake { "Stalled: " (with_code(stall)) "." } }
        @if let (None, Some(error)) = (&view.error, &view.last_error) { p #last-error .quiet { "Last error: " (with_code(error)) } }
        @if view.kind == Kind::Replay && view.status == Status::Finished && view.dead_letters > 0 {
            p #letters-left .mistake {
                "Dead letters that are still in the file: " (count(view.dead_letters)) ". "
                (dead_letters::why_they_stay(&jobs.dead_letters(job).unwrap_or_default()))
            }
        }
        @if view.kind == Kind::Flow && view.status == Status::Cancelled {
            p #cancelled .quiet { "Messages that were read but not finished come again if the flow is submitted with this id, and its source can go back." }
        }
        dl.facts {
            div { dt { "Name" } dd { (view.name) } }
            @if matches!(view.kind, Kind::Flow | Kind::Replay) {
                div { dt { "Model" } dd #model { (threading.chosen) small { @if let Some(reason) = &view.reason { "automatic, because " (reason) } @else { "from " (threading.source) } } } }
                div { dt { "Threads" } dd #threads { (threading.threads) small { @if threading.elastic { "elastic" } @else { "fixed" } } } }
            }
            div { dt { "Submitted" } dd { (time(&view.submitted)) } }
            @if let Some(ended) = &view.ended { div { dt { "Ended" } dd { (time(ended)) } } }
            @if view.restarts > 0 { div { dt { "Restarts" } dd #restarts { (count(view.restarts)) } } }
            @if let Some(due) = &view.next_restart { div { dt { "Next restart" } dd { (time(due)) } } }
            @if let (Some(server), []) = (&view.server, &view.replicas[..]) { div { dt { "Server" } dd { (server) } } }
            @for replica in &view.replicas {
                div {
                    dt { "Replica " (replica.number) }
                    dd { @match &replica.server { Some(server) => { (server) small { (replica.status.name()) } }, None => "waits for a server" } }
                }
            }
        }
    }
}

fn has_task_graph(steps: &[GraphView]) -> bool {
    steps.iter().any(|step| step.verb == "task_graph" || has_task_graph(&step.inner))
}

fn flow(job: &Job, view: &JobView, chosen: Option<String>, may_tap: bool) -> Markup {
    let position = view.steps.iter().position(|step| Some(&step.name) == chosen.as_ref()).unwrap_or(0);
    let id = encoded(&view.id);
    let chosen = &view.steps[position];
    let series = job.series(position);
    html! {
        section #graph .card.graph aria-label="The flow" { (graph::draw(job.layout(), &job.graph, view, &chosen.name)) }
        @if let Some(step) = &view.bottleneck {
            p #bottleneck .card.found { "The bottleneck is " code { (step) } ". " (with_code(view.advice.as_deref().unwrap_or_default())) }
        } @else if view.status == Status::Running {
            // It keeps the place, so that the page does not jump when a bottleneck comes and goes.
            p #bottleneck .card.quiet { "No step holds this job back now." }
        }
        div #charts .columns {
            section.card { h2 { (chosen.name) " over time" } (chart::over_time(&series, "messages a second", "level")) }
            section.card {
                h2 { "Why levels changed" }
                (change_table(&job.changes, |timed| timed.change.setting != Setting::Threads, "No change of level is on record."))
            }
        }
        section.card {
            table #steps {
                thead { tr {
                    th { "Step" }
                    @for heading in ["Handled", "Sent", "Failed", "A second", "Latency", "Queued", "In progress", "Level"] { th.number { (heading) } }
                    th { span.unseen { "Samples" } }
                } }
                tbody { @for step in &view.steps { (row(view, &id, step, may_tap)) } }
            }
        }
        section #samples .card data-keep hidden {
            div.title { h2 {} button data-tap="" { "Stop" } }
            p.quiet role="status" {}
            ol tabindex="0" {}
        }
    }
}

fn row(view: &JobView, id: &str, step: &StepView, may_tap: bool) -> Markup {
    let route = format!("jobs/{id}?step={}", encoded(&step.name));
    html! {
        tr id={ "step-" (encoded(&step.name)) } {
            td { a href={ "#/" (route) } { (step.name) } @if view.bottleneck.as_ref() == Some(&step.name) { " " (badge("bottleneck")) } }
            @for number in [step.received, step.sent, step.failed] { td.number { (count(number)) } }
            td.number { (compact_number(step.rate)) }
            td.number { @if step.received > 0 { (format!("{:.1?}", Duration::from_secs_f64(step.busy_seconds / step.received as f64))) } }
            @for number in [step.queued, step.running, step.level] { td.number { (count(number as u64)) } }
            td.number {
                @if may_tap {
                    button.small data-tap=(route.replace('?', "/tap?")) data-step=(step.name) aria-label={ "Tap " (step.name) } { "Tap" }
                }
            }
        }
    }
}

//! The last run of each task graph of a job.

use axum::extract::{Path, State};
use flyball_tasks::{SavedGraph, Timeline};
use maud::{Markup, PreEscaped, html};

use super::widgets::{empty, encoded, with_code};
use crate::Jobs;
use crate::api::{AppState, Extract};
use crate::blocking::blocking;
use crate::jobs::JobsError;
use crate::refusal::ApiResult;
use crate::view::JobView;

pub(super) async fn page(
    State(jobs): AppState,
    Extract(Path(id)): Extract<Path<String>>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let timelines = timelines(jobs, &jobs.view_of(&id)?)?;
        let secrets = &jobs.find_anywhere(&id)?.secrets;
        Ok(html! {
            div.title { h1 { "Timeline of " a href={ "#/jobs/" (encoded(&id)) } { (id) } } }
            @if timelines.is_empty() { (empty("No tasks have run", html! { "A timeline appears once a " code { "task_graph" } " gets a message." })) }
            @for timeline in &timelines {
                section.card {
                    h2 { (timeline.step()) }
                    @for finding in timeline.findings(None) { p { (with_code(&secrets.hide(&finding))) } }
                    div.chart role="img" aria-label="When each task has run" { (PreEscaped(secrets.hide(&timeline.to_svg(&[])))) }
                }
            }
        })
    })
    .await
}

fn timelines(jobs: &Jobs, view: &JobView) -> Result<Vec<Timeline>, JobsError> {
    let mut timelines = Vec::new();
    for graph in SavedGraph::list(jobs.server_store()?, Some(&view.name), Some(&view.id))? {
        timelines.extend(Timeline::latest(&[graph])?);
    }
    Ok(timelines)
}

//! The pages of workflow instances.

use axum::Extension;
use axum::extract::{Path, Query, State};
use flyball_json::Value;
use flyball_workflow_host::{describe_wait, wait_variables};
use maud::{Markup, html};

use super::widgets::{badge, empty, encoded, message, shortened, text, time, with_code};
use crate::access::{Caller, Role};
use crate::api::{AppState, Extract, InstancesQuery, WorkflowQuery};
use crate::blocking::blocking;
use crate::refusal::ApiResult;

const STATUSES: [&str; 6] = ["", "running", "waiting", "faulted", "completed", "cancelled"];
const MAX_NOTES: usize = 500;
const MAX_ERROR_CHARACTERS: usize = 500;

pub(super) async fn list(
    State(jobs): AppState,
    Extract(Query(filter)): Extract<Query<InstancesQuery>>,
) -> ApiResult<Markup> {
    let workflow = filter.workflow.clone().unwrap_or_default();
    let chosen = filter.status.clone().unwrap_or_default();
    let page = Value::from(blocking(jobs, |jobs| filter.apply(jobs)).await?);
    let instances = page.field("instances").map_or(&[][..], Value::items);
    let next = page.field("next");
    let link =
        |status: &str| format!("#/instances?workflow={}&status={}", encoded(&workflow), encoded(status));
    Ok(html! {
        div.title { h1 { "Instances" @if !workflow.is_empty() { " of " (workflow) } } }
        nav.tabs aria-label="Status" {
            @for status in STATUSES { a href=(link(status)) aria-current=[(status == chosen).then_some("true")] { (if status.is_empty() { "all" } else { status }) } }
        }
        @if instances.is_empty() {
            (empty("No such instances", html! { "Submit a workflow, or a flow with a " code { "workflow" } " step." }))
        } @else {
            div.card {
                table {
                    thead { tr { th { "Instance" } th { "Workflow" } th { "Status" } th { "Started" } th { "Updated" } } }
                    tbody {
                        @for instance in instances {
                            tr id=(route(instance, "")) {
                                td { a href={ "#/" (route(instance, "")) } { (text(instance, "id")) } }
                                td { (text(instance, "workflow")) }
                                td { (badge(&text(instance, "status"))) }
                                @for key in ["started", "updated"] { td { (time(&text(instance, key))) } }
                            }
                        }
                    }
                }
                @if let Some(next) = next { p { a #older href={ (link(&chosen)) "&before=" (next) } { "Older instances" } } }
            }
        }
    })
}

fn route(instance: &Value, action: &str) -> String {
    format!(
        "instances/{}{action}?workflow={}",
        encoded(&text(instance, "id")),
        encoded(&text(instance, "workflow"))
    )
}

/// An error in a few words. Each of its fields is optional.
fn problem(error: &Value) -> Markup {
    match ["detail", "title"].into_iter().find(|key| error.field(key).is_some()) {
        Some(key) => html! {
            (with_code(&shortened(&text(error, key), MAX_ERROR_CHARACTERS))) small { (text(error, "type")) " " (text(error, "status")) }
        },
        None => message(error),
    }
}

fn wait_item(wait: &Value) -> Markup {
    html! {
        li {
            (with_code(&describe_wait(wait)))
            @for (name, value) in wait_variables(wait) { small { code { (name) } " is" } (message(value)) }
        }
    }
}

pub(super) async fn page(
    State(jobs): AppState,
    Extension(Caller { role, .. }): Extension<Caller>,
    Extract(Path(id)): Extract<Path<String>>,
    Extract(Query(query)): Extract<Query<WorkflowQuery>>,
) -> ApiResult<Markup> {
    let instance = blocking(jobs, move |jobs| query.show(jobs, &id, role)).await?;
    let id = text(&instance, "id");
    let status = text(&instance, "status");
    let [waits, history] = ["waits", "history"].map(|key| instance.field(key).map_or(&[][..], Value::items));
    Ok(html! {
        div.title {
            h1 { (id) } (badge(&status))
            @if status == "faulted" && role >= Role::Operator { button.primary data-post=(route(&instance, "/resume")) { "Resume" } }
            @if status != "completed" && status != "cancelled" && role >= Role::Operator {
                button.danger data-post=(route(&instance, "/terminate")) data-confirm={ "End " (id) " for good?" } { "Terminate" }
            }
        }
        dl.facts {
            div { dt { "Workflow" } dd { (text(&instance, "workflow")) } }
            @if instance.field("parent").is_some() {
                @let parent = text(&instance, "parent");
                div { dt { "Parent" } dd { a href={ "#/instances/" (encoded(&parent)) } { (parent) } } }
            }
            div { dt { "Started" } dd { (time(&text(&instance, "started"))) } }
            div { dt { "Updated" } dd { (time(&text(&instance, "updated"))) } }
        }
        @if !waits.is_empty() { section #waits .card { h2 { "It waits" } ul { @for wait in waits { (wait_item(wait)) } } } }
        @for (key, title) in [("error", "Error"), ("input", "Input"), ("output", "Output")] {
            @if let Some(value) = instance.field(key) { section.card id=(key) { h2 { (title) } (message(value)) } }
        }
        section.card {
            h2 { "History" }
            @if history.len() > MAX_NOTES { p.quiet { "These are the last " (MAX_NOTES) " entries." } }
            table #history {
                thead { tr { th { "When" } th { "Task" } th { "Event" } th { "Error" } } }
                tbody {
                    @for note in &history[history.len().saturating_sub(MAX_NOTES)..] {
                        tr {
                            td { (time(&text(note, "time"))) } td { (text(note, "task")) } td { (badge(&text(note, "event"))) }
                            td { @if let Some(error) = note.field("error") { (problem(error)) } }
                        }
                    }
                }
            }
        }
    })
}

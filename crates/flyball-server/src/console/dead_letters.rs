//! The page of a job's dead letters.

use axum::extract::{Path, State};
use flyball_json::Value;
use maud::{Markup, html};

use super::widgets::{count, empty, encoded, message, text, with_code};
use crate::api::{AppState, Extract};
use crate::blocking::blocking;
use crate::jobs::Operation;
use crate::refusal::{ApiResult, unavailable};

const ON_FAULTS: &str = "A replay does not resume workflows. Open the instance of each such letter and press Resume, or run \
                         `flyball instances resume ID`. Its letter stays until you delete it from the file.";

/// The id of the instance, if the letter is that of a workflow which has faulted.
fn faulted_instance(letter: &Value) -> Option<String> {
    let meta = letter.field("meta")?;
    let is_fault = meta.field("fault").is_some() && text(letter, "step").ends_with("/output");
    is_fault.then(|| text(meta, "instance"))
}

/// For the letters that a replay has left.
pub(super) fn why_they_stay(letters: &[Value]) -> Markup {
    let faults = letters.iter().filter_map(faulted_instance).count();
    html! {
        @if faults < letters.len() { "Letters stay if they fail again, or if they cannot be replayed, which the server's log explains. " }
        @if faults > 0 { (with_code(ON_FAULTS)) }
    }
}

pub(super) async fn page(
    State(jobs): AppState,
    Extract(Path(id)): Extract<Path<String>>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let letters = jobs.perform(&id, &Operation::DeadLetters)?.parse::<Value>().map_err(unavailable)?;
        let letters = letters.items();
        let view = jobs.view_of(&id)?;
        let faults = letters.iter().filter_map(faulted_instance).count();
        let can_replay = !letters.is_empty() && (faults as u64) < view.dead_letters;
        Ok(html! {
            div.title {
                h1 { "Dead letters of " a href={ "#/jobs/" (encoded(&id)) } { (id) } }
                @if can_replay && jobs.takes_submissions() {
                    button.primary data-post={ "jobs/" (encoded(&id)) "/replay" } data-shows-job { "Replay all" }
                }
            }
            @match &view.dead_letter {
                None => (empty("This flow keeps no dead letters", html! { "Give it a " code { "dead_letter" } " file to set failed messages aside and go on." })),
                Some(file) if letters.is_empty() => (empty("No dead letters", html! { "Messages that fail will be in " code { (file) } "." })),
                Some(file) => div.card {
                    p.quiet {
                        @if view.dead_letters > letters.len() as u64 { "The latest " (letters.len()) " of " }
                        (count(view.dead_letters)) " in " code { (file) } "."
                        @if can_replay { " A replay sends each to the step where it failed, and keeps those that fail again." }
                    }
                    @if faults > 0 { p #faults { (with_code(ON_FAULTS)) } }
                    table #letters {
                        thead { tr { th { "Step" } th { "Error" } th { "Message" } } }
                        tbody {
                            @for letter in letters {
                                @let error = letter.field("error").cloned().unwrap_or_default();
                                tr {
                                    td.whole {
                                        (text(letter, "step"))
                                        @if let Some(instance) = faulted_instance(letter) {
                                            small { a href={ "#/instances/" (encoded(&instance)) } { "Instance " (instance) } }
                                        }
                                    }
                                    td { (with_code(&text(&error, "detail"))) small { (text(&error, "type")) " " (text(&error, "status")) } }
                                    td { (letter.field("message").map(message).unwrap_or_default()) }
                                }
                            }
                        }
                    }
                },
            }
        })
    })
    .await
}

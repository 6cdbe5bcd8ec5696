//! The page of a job's dead letters.

use axum::extract::{Path, State};
use maud::{Markup, html};

use super::widgets::{count, empty, encoded, message, text};
use crate::api::{ApiResult, AppState, Extract, blocking};

pub(super) async fn page(
    State(jobs): AppState,
    Extract(Path(id)): Extract<Path<String>>,
) -> ApiResult<Markup> {
    blocking(jobs, move |jobs| {
        let job = jobs.find(&id)?;
        let letters = jobs.dead_letters(&job)?;
        let view = jobs.show(&job);
        Ok(html! {
            div.title {
                h1 { "Dead letters of " a href={ "#/jobs/" (encoded(&id)) } { (id) } }
                @if !letters.is_empty() && jobs.takes_submissions() {
                    button.primary data-post={ "jobs/" (encoded(&id)) "/replay" } data-shows-job { "Replay all" }
                }
            }
            @match &view.dead_letter {
                None => (empty("This flow keeps no dead letters", html! { "Give it a " code { "dead_letter" } " file to set failed messages aside and go on." })),
                Some(file) if letters.is_empty() => (empty("No dead letters", html! { "Messages that fail will be in " code { (file) } "." })),
                Some(file) => div.card {
                    p.quiet {
                        @if view.dead_letters > letters.len() as u64 { "The latest " (letters.len()) " of " }
                        (count(view.dead_letters)) " in " code { (file) } ". A replay sends each to the step where it failed, and keeps those that fail again."
                    }
                    table #letters {
                        thead { tr { th { "Step" } th { "Error" } th { "Message" } } }
                        tbody {
                            @for letter in &letters {
                                @let error = letter.field("error").cloned().unwrap_or_default();
                                tr {
                                    td.whole { (text(letter, "step")) }
                                    td { (text(&error, "detail")) small { (text(&error, "type")) " " (text(&error, "status")) } }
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

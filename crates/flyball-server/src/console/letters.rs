use axum::extract::{Path, State};
use maud::{Markup, html};

use super::parts::{empty, encoded, message, text};
use crate::api::{Answer, Given, Server, blocking, letters_of};

pub(super) async fn page(State(jobs): Server, Given(Path(id)): Given<Path<String>>) -> Answer<Markup> {
    blocking(jobs, move |jobs| {
        let job = jobs.find(&id)?;
        let (letters, file) = (letters_of(&job)?, job.view().dead_letter);
        Ok(html! {
            div.title {
                h1 { "Dead letters of " a href={ "#/jobs/" (encoded(&id)) } { (id) } }
                @if !letters.is_empty() && jobs.takes_submissions() {
                    button.primary data-post={ "jobs/" (encoded(&id)) "/replay" } data-shows-job { "Replay all" }
                }
            }
            @match file {
                None => (empty("This flow keeps no dead letters", html! { "Give it a " code { "dead_letter" } " file to set failed messages aside and go on." })),
                Some(file) if letters.is_empty() => (empty("No dead letters", html! { "Messages that fail will be in " code { (file) } "." })),
                Some(file) => div.card {
                    p.quiet { "The latest in " code { (file) } ". A replay sends each to the step where it failed, and keeps those that fail again." }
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

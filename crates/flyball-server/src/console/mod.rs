//! The console. The shell is public and has no data. Its script fetches each page with the token, once a second.

mod chart;
mod dead_letters;
mod graph;
mod instances;
mod job;
mod jobs;
mod locks;
mod pools;
mod submit;
mod timeline;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use maud::{DOCTYPE, Markup, html};

use crate::Jobs;
use crate::api::AppState;

pub(crate) fn shell() -> Router<Arc<Jobs>> {
    let file = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(frame))
        .route("/console.css", file("text/css; charset=utf-8", include_str!("console.css")))
        .route("/console.js", file("text/javascript; charset=utf-8", include_str!("console.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
}

pub(crate) fn pages() -> Router<Arc<Jobs>> {
    Router::new()
        .route("/console/jobs", get(jobs::page))
        .route("/console/jobs/{id}", get(job::page))
        .route("/console/jobs/{id}/dead-letters", get(dead_letters::page))
        .route("/console/jobs/{id}/timeline", get(timeline::page))
        .route("/console/pools", get(pools::page))
        .route("/console/locks", get(locks::page))
        .route("/console/instances", get(instances::list))
        .route("/console/instances/{id}", get(instances::page))
        .route("/console/submit", get(submit::page))
}

async fn frame(State(jobs): AppState) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Flyball" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="console.css";
                script type="module" src="console.js" {}
            }
            body {
                header {
                    a.brand href="#/jobs" { img src="icon.svg" alt=""; "Flyball" }
                    nav aria-label="Sections" {
                        a href="#/jobs" { "Jobs" }
                        a href="#/pools" { "Pools" }
                        a href="#/locks" { "Locks" }
                        a href="#/instances" { "Instances" }
                        @if jobs.takes_submissions() { a href="#/submit" { "Submit" } }
                    }
                    button #pause aria-pressed="false" { "Pause updates" }
                }
                p #trouble role="alert" hidden {}
                form #sign-in .card hidden {
                    h1 { "Sign in" }
                    p { "Use a token from " code { "flyball token create" } ". The server's own is its " code { "FLYBALL_TOKEN" } ", or else in the file " code { "token" } " in its state folder." }
                    label { "Token" input name="token" type="password" autocomplete="current-password" required; }
                    p.mistake role="alert" {}
                    button.primary { "Sign in" }
                }
                main tabindex="-1" { noscript { "The console needs JavaScript." } }
            }
        }
    }
}

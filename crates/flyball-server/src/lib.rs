//! Runs flows and workflows as jobs, and shows them through an API and a web console.
//!
//! It knows verbs only through the registry that it is given.
//!
//! | Module | Job |
//! |---|---|
//! | `jobs` | Submits, stores, replaces, cancels and supervises jobs |
//! | `submission`, `view` | What the API takes and gives |
//! | `api` | `/api/v1`, `/metrics` and `/healthz` |
//! | `console` | The pages. They are drawn here, and a short script keeps them current |
//! | `http_server`, `connections` | The socket, TLS, the token, and the limit on clients |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod api;
mod connections;
mod console;
mod graph_layout;
mod history;
mod http_server;
mod jobs;
mod submission;
mod view;

pub use http_server::{HttpServer, HttpServerError, ListenOptions, new_token};
pub use jobs::{Jobs, ObservedFlow, ServerOptions};
pub use submission::Submission;

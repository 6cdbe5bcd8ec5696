//! Runs flows and workflows as jobs, and shows them through an API and a web console.
//!
//! It knows verbs only through the registry that it is given.
//!
//! | Module | Job |
//! |---|---|
//! | `jobs` | Submits, stores, replaces, restarts, cancels and supervises jobs, also among several servers |
//! | `submission`, `deployment`, `view` | What the API takes and gives |
//! | `api` | `/api/v1`, `/metrics`, `/healthz` and `/readyz` |
//! | `access` | Tokens, roles and the audit log |
//! | `alerts` | Groups alerts and delivers them |
//! | `console` | The pages. They are drawn here, and a short script keeps them current |
//! | `http_server`, `connections` | The socket, TLS, and the limit on clients |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod access;
mod alerts;
mod api;
mod blocking;
mod connections;
mod console;
mod deployment;
mod graph_layout;
mod history;
mod http_server;
mod jobs;
mod refusal;
mod submission;
mod view;

pub use access::{NAMED_TOKEN_PREFIX, new_token};
pub use alerts::{Alert, AlertTarget, SendError};
pub use deployment::{AppliedJob, Deployment, DeploymentReport};
pub use http_server::{HttpServer, HttpServerError, ListenOptions};
pub use jobs::{Jobs, ObservedFlow, Retention, ServerOptions};
pub use submission::Submission;

/// For threads that load flows. Reading a deeply nested file takes more than a thread usually has.
const STACK_BYTES: usize = 8 << 20;

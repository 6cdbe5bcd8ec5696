//! Runs flows and workflows as jobs, and shows them through an API and a web console.
//!
//! | Module | Job |
//! |---|---|
//! | `jobs` | Submits, replaces, cancels and looks after jobs |
//! | `view` | What the API and the console say of them |
//! | `api` | `/api/v1`, `/metrics` and `/healthz` |
//! | `console` | The pages. They are drawn here, and a short script keeps them current |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod api;
mod console;
mod history;
mod jobs;
mod site;
mod view;

pub use jobs::{Jobs, Order, Setup, Shown};
pub use site::{Access, Site, new_token};

//! The server through its API, with a registry that has no connectors.

mod advice;
mod instances;
mod jobs;
mod secrets;
mod stored;
mod test_server;

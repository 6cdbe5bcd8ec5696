//! Reads YAML into typed settings, with a position and a fix for every error.
//!
//! A [`Document`] is a tree of [`Node`]s that remember where they were written. [`Node::read`] turns
//! one into any `Deserialize` type. Scalars stay text until the type says what they are, so `007`
//! and `no` are never changed by accident.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod document;
mod error;
mod files;
mod node;
mod parse;
mod read;
mod recovery;
mod scalar;
mod suggest;

pub use document::{Document, InvalidFile};
pub use error::ConfigError;
pub use files::Files;
pub use node::{Expand, Node, Verbatim};
pub use scalar::Scalar;
pub use suggest::{closest, suggest};

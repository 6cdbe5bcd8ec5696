//! Tests of the formats, through the crate's interface.

mod bodies;
mod outside;
mod registry;
mod streams;
mod support;

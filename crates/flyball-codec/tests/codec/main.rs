//! Tests of the formats, through the crate's interface.

mod bodies;
mod encodings;
mod json;
mod outside;
mod registry;
mod streams;
mod support;
mod tables;
#[cfg(feature = "xlsx")]
mod workbooks;
mod xml;

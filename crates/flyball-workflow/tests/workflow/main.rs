//! Workflows through the crate's interface.

mod growth;
mod random;
mod reads;
mod released;
mod support;
mod undoing;

//! Workflows through the crate's interface.

mod random;
mod reads;
mod released;
mod support;

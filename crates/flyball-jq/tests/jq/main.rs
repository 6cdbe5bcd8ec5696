//! The promises of the evaluator, tested through its public interface.

mod cases;
mod differential;
mod embedding;
mod limits;
mod manual;
mod mistakes;
mod needs;
mod random;
mod reads;
mod support;

//! The promises of the evaluator, tested through its public interface.

mod cases;
mod compile_errors;
mod differential;
mod embedding;
mod limits;
mod manual;
mod projection;
mod random;
mod reads;
mod support;

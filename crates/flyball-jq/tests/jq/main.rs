//! The promises of the evaluator, tested through its public interface.

mod manual;
mod support;

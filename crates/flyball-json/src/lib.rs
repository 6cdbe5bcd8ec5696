//! JSON values, and reading and writing them.

//! Runs stored workflow instances, and connects them to flows.

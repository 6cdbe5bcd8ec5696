//! Flyball's sources, sinks and calls.

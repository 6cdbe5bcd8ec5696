//! Formats and compression, over bytes.

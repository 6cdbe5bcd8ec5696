//! Loads, wires, checkpoints, replays and tests flows.

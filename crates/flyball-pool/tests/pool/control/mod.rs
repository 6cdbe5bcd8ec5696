//! The controller, against simulated services in virtual time.

mod contract;
mod load;
mod score;
mod service;
mod simulation;
mod targets;

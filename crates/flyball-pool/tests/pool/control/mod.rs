//! The controller, against simulated services in virtual time.

mod contract;
mod generated;
mod load;
mod score;
mod service;
mod simulation;
mod targets;

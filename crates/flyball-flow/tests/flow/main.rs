//! Loading and running flows whose verbs are known only by what they declare.

mod declared;
mod fixture;
mod state;

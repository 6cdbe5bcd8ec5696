//! Flyball's verbs that compute, route and hold state. None does any I/O.
//!
//! Each is a settings type, whose doc comments are its reference page.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod bulk;
mod decode;
mod delay;
mod encode;
mod expire;
mod filter;
mod generate;
mod join;
mod log;
mod map;
mod route;
mod scope;
mod split;
mod stateful;
mod throttle;
mod validate;

use flyball_component::Registry;

/// Adds all of this crate's verbs.
pub fn register(registry: &mut Registry) {
    registry.add::<generate::Generate>();
    registry.add::<filter::Filter>();
    registry.add::<map::Map>();
    registry.add::<decode::Decode>();
    registry.add::<encode::Encode>();
    registry.add::<validate::Validate>();
    registry.add::<route::Route>();
    registry.add::<split::Split>();
    registry.add::<join::Join>();
    registry.add::<stateful::aggregate::Aggregate>();
    registry.add::<stateful::dedupe::Dedupe>();
    registry.add::<stateful::resequence::Resequence>();
    registry.add::<expire::Expire>();
    registry.add::<scope::Scope>();
    registry.add::<bulk::Bulk>();
    registry.add::<delay::Delay>();
    registry.add::<throttle::Throttle>();
    registry.add::<log::Log>();
}

//! What a controller tells operators.

use std::fmt;

/// A move from one level to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change {
    /// The level before.
    pub from: usize,
    /// The level now.
    pub to: usize,
    /// Why it moved.
    pub reason: Reason,
}

/// Why a level moved. It displays as a short phrase.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Latency did not grow with the level.
    LatencyFlat,
    /// The last step up added more waiting than throughput.
    Saturated,
    /// Latency jumped while the level stood still.
    LatencyRose,
    /// Latency dropped while the level stood still.
    LatencyFell,
    /// Attempts ended as [`Overloaded`](super::Outcome::Overloaded).
    Overloaded,
    /// Asking less did not stop the refusals, so load was not their cause.
    RefusedByChance,
    /// A higher level gave more throughput.
    MoreIsFaster,
    /// A lower level gave about as much throughput, or more.
    FewerSuffice,
    /// A neighbouring level is being tried.
    Probing,
    /// The neighbouring level was no better.
    ProbeEnded,
    /// All of a pool's threads are blocked and none finishes.
    Blocked,
    /// A pool's threads only compute, so more than one for each CPU cannot help.
    CpuBound,
    /// More work in progress would not fit in memory; see [`set_memory_bound`](super::Controller::set_memory_bound).
    MemoryShort,
    /// The silence that had lowered the level was a pause of the other side, and not overload.
    PauseEnded,
}

impl Reason {
    /// Whether this is the start or the end of a brief trial. These go on for as long as work waits, so a
    /// log may want to leave them out.
    pub fn is_probe(self) -> bool {
        matches!(self, Self::Probing | Self::ProbeEnded)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LatencyFlat => "latency is flat",
            Self::Saturated => "more only added waiting",
            Self::LatencyRose => "latency rose",
            Self::LatencyFell => "latency fell",
            Self::Overloaded => "calls were refused or timed out",
            Self::RefusedByChance => "refusals do not depend on load",
            Self::MoreIsFaster => "more is faster",
            Self::FewerSuffice => "fewer do as well",
            Self::Probing => "trying a nearby level",
            Self::ProbeEnded => "the nearby level was no better",
            Self::Blocked => "all threads are blocked",
            Self::CpuBound => "the work is CPU-bound",
            Self::MemoryShort => "memory is running short",
            Self::PauseEnded => "it was only a pause",
        })
    }
}

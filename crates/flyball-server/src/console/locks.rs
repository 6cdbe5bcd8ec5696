//! The page of locks.

use std::time::Instant;

use axum::extract::State;
use flyball_engine::{LockParticipant, Runtime};
use maud::{Markup, html};

use super::widgets::{count, empty};
use crate::api::AppState;

const MAX_SHOWN: usize = 200;

pub(super) async fn page(State(jobs): AppState) -> Markup {
    let mut locks = jobs.threads.locks().snapshots(Instant::now());
    locks.sort_by_key(|lock| std::cmp::Reverse(lock.waiting));
    html! {
        div.title { h1 { "Locks" } }
        @if locks.is_empty() {
            (empty("No lock is held", html! { "A step takes one with the key " code { "synchronized" } ". All jobs share them by name." }))
        } @else {
            div.card {
                table {
                    thead { tr { th { "Lock" } th { "Holder" } th.number { "Waiting" } th { "First in line" } } }
                    tbody {
                        @for lock in locks.iter().take(MAX_SHOWN) {
                            tr {
                                td { (lock.name) }
                                td { @if let Some(holder) = &lock.holder { (participant(holder)) } @else { span.quiet { "nobody: the first in line lacks another lock or a place" } } }
                                td.number { (count(lock.waiting as u64)) }
                                td { @for waiter in &lock.waiters { (participant(waiter)) } }
                            }
                        }
                    }
                }
                @if locks.len() > MAX_SHOWN { p.quiet { "These are the " (MAX_SHOWN) " with the longest lines, of " (count(locks.len() as u64)) "." } }
            }
        }
    }
}

fn participant(LockParticipant { step, message, seconds, .. }: &LockParticipant) -> Markup {
    html! { div { (step) " " span.quiet { (message) ", asked " (format!("{seconds:.1}")) " s ago" } } }
}

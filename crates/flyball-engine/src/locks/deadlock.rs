//! Deadlock detection.
//!
//! In a copy of the table, every claim that can finish does. What still waits then would wait for ever.

use std::collections::HashMap;

use super::table::{ClaimId, Entry, Table};
use crate::error::{MessageError, Retryability};

/// A cycle of waits.
pub(super) struct Deadlock {
    pub claim_to_refuse: ClaimId,
    /// What each claim of the cycle waits for, starting with the one to refuse.
    resources: Vec<String>,
}

/// One edge of a cycle.
struct Wait {
    claim: ClaimId,
    resource: String,
}

impl Deadlock {
    pub fn error(&self) -> MessageError {
        let reason = format_args!(
            "a cycle of waits: this message needs {}, whose holder waits for this message; take the locks \
             together in one `synchronized`, or always in one order",
            self.resources.join(", whose holder needs ")
        );
        MessageError::new("deadlock", 409, reason).with_retryability(Retryability::Transient, None)
    }
}

pub(super) fn find_all(mut table: Table) -> Vec<Deadlock> {
    let mut deadlocks = Vec::new();
    let mut candidates: Vec<ClaimId> = table.claims.keys().copied().collect();
    loop {
        while let Some(id) = candidates.pop() {
            let can_finish =
                matches!(table.claims.get(&id), Some(Entry { is_granted: true, children: 0, .. }));
            if can_finish {
                remove(&mut table, id, &mut candidates);
            }
        }
        let Some(deadlock) = find_one(&table) else { return deadlocks };
        remove(&mut table, deadlock.claim_to_refuse, &mut candidates);
        deadlocks.push(deadlock);
    }
}

/// Removes a claim, and adds those that may now be able to finish to `candidates`.
fn remove(table: &mut Table, id: ClaimId, candidates: &mut Vec<ClaimId>) {
    let parent = table.claims[&id].parent;
    table.remove(id);
    candidates.append(&mut table.to_wake);
    candidates.extend(parent);
}

fn find_one(table: &Table) -> Option<Deadlock> {
    let mut cycle = find_cycle(table)?;
    // The youngest has least to lose, and refusing a claim that is inside no other would free nothing.
    let nested = cycle.iter().enumerate().filter(|(_, wait)| table.claims[&wait.claim].parent.is_some());
    let (youngest, _) = nested.max_by_key(|(_, wait)| table.ancestors(wait.claim).last())?;
    cycle.rotate_left(youngest);
    let claim_to_refuse = cycle[0].claim;
    let mut resources: Vec<_> = cycle.into_iter().map(|wait| wait.resource).collect();
    resources.dedup();
    Some(Deadlock { claim_to_refuse, resources })
}

/// Every holder that is left waits for a claim inside it, so following the waits must come round.
fn find_cycle(table: &Table) -> Option<Vec<Wait>> {
    let mut waiting_claim_in = HashMap::new();
    for waiting in table.waiting_claims() {
        waiting_claim_in.insert(waiting, waiting);
        for ancestor in table.ancestors(waiting) {
            waiting_claim_in.insert(ancestor, waiting);
        }
    }

    let mut path: Vec<Wait> = Vec::new();
    let mut claim = table.waiting_claims().next()?;
    loop {
        if let Some(start) = path.iter().position(|wait| wait.claim == claim) {
            return Some(path.split_off(start));
        }
        let (resource, blocker) = blocker_of(table, claim)?;
        path.push(Wait { claim, resource });
        claim = *waiting_claim_in.get(&blocker)?;
    }
}

/// What a claim waits for, and the claim that is in its way.
fn blocker_of(table: &Table, claim: ClaimId) -> Option<(String, ClaimId)> {
    if let Some((name, blocker)) = table.blocking_lock(claim) {
        return Some((format!("the lock `{name}`"), blocker));
    }
    let permits = table.claims[&claim].request.permits.as_ref()?;
    Some((permits.description.clone(), table.oldest_holder(permits)?))
}

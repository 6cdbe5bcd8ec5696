//! Finds claims that would wait for ever, by letting everything else finish in a copy of the table.

use std::collections::HashMap;

use super::table::{Entry, Id, Table};

/// A claim to refuse, and what the claims of its cycle wait for.
pub(super) type Victim = (Id, Vec<String>);

pub(super) fn victims(mut table: Table) -> Vec<Victim> {
    let mut victims = Vec::new();
    let mut candidates: Vec<Id> = table.claims.keys().copied().collect();
    loop {
        while let Some(id) = candidates.pop() {
            if let Some(&Entry { is_granted: true, children: 0, parent, .. }) = table.claims.get(&id) {
                table.remove(id);
                candidates.extend(table.granted.drain(..).chain(parent));
            }
        }
        let Some(victim) = cycle(&table) else { return victims };
        let parent = table.claims[&victim.0].parent;
        table.remove(victim.0);
        candidates.extend(table.granted.drain(..).chain(parent));
        victims.push(victim);
    }
}

/// Every holder that is left waits for a claim inside it, so following the waits must come round.
fn cycle(table: &Table) -> Option<Victim> {
    let waiting = || table.claims.iter().filter(|(_, entry)| !entry.is_granted).map(|(&id, _)| id);
    let waits_through: HashMap<Id, Id> =
        waiting().flat_map(|id| table.ancestors(id).chain([id]).map(move |holder| (holder, id))).collect();
    let (mut trail, mut id) = (Vec::<(Id, String)>::new(), waiting().next()?);
    while trail.iter().all(|&(seen, _)| seen != id) {
        let (wanted, blocker) = match table.obstacle(id) {
            Some((name, blocker)) => (format!("the lock `{name}`"), blocker),
            None => {
                let places = table.claims[&id].request.places.as_ref()?;
                (places.description.clone(), table.holders_of(places).next()?)
            }
        };
        trail.push((id, wanted));
        id = *waits_through.get(&blocker)?;
    }
    let mut cycle = trail.split_off(trail.iter().position(|&(seen, _)| seen == id)?);
    // The youngest has least to lose, and refusing a claim that is inside no other would free nothing.
    let is_nested = |&index: &usize| table.claims[&cycle[index].0].parent.is_some();
    let youngest =
        (0..cycle.len()).filter(is_nested).max_by_key(|&index| table.ancestors(cycle[index].0).last())?;
    cycle.rotate_left(youngest);
    let victim = cycle[0].0;
    let mut wanted: Vec<_> = cycle.into_iter().map(|(_, wanted)| wanted).collect();
    wanted.dedup();
    Some((victim, wanted))
}

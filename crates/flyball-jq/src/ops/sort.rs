//! A stable merge sort. The standard one may panic when its order is not total, which jq's is not: a float
//! can equal two long numbers that differ from each other.

use flyball_json::Value;

use crate::error::Outcome;
use crate::meter::Meter;

/// The positions `0..count` in the order of their keys. Those without a key come first.
pub(crate) fn sorted_positions<'v>(
    meter: &Meter,
    count: usize,
    key: impl Fn(usize) -> Option<&'v Value>,
) -> Outcome<Vec<usize>> {
    meter.work(count * (count + 1).ilog2() as usize)?;
    // Most comparisons end early, so each key is counted once, not once for each comparison.
    (0..count).filter_map(&key).try_for_each(|key| meter.traverse(key).map(drop))?;
    let mut positions: Vec<usize> = (0..count).collect();
    sort(&mut positions, &mut Vec::new(), &|left, right| match (key(left), key(right)) {
        (Some(left), Some(right)) => left.compare(right).is_lt(),
        (left, right) => left.is_none() && right.is_some(),
    });
    Ok(positions)
}

fn sort(items: &mut [usize], spare: &mut Vec<usize>, is_less: &impl Fn(usize, usize) -> bool) {
    const MAX_INSERTED: usize = 8;

    if items.len() <= MAX_INSERTED {
        for mut at in 1..items.len() {
            while at > 0 && is_less(items[at], items[at - 1]) {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        return;
    }
    let middle = items.len() / 2;
    sort(&mut items[..middle], spare, is_less);
    sort(&mut items[middle..], spare, is_less);
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let mut right = middle;
    for (taken, &left) in spare.iter().enumerate() {
        while right < items.len() && is_less(items[right], left) {
            items[taken + right - middle] = items[right];
            right += 1;
        }
        items[taken + right - middle] = left;
    }
}

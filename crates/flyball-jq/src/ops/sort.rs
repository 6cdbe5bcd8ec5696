//! A stable merge sort. The standard one cannot stop at a limit, and may panic when its order is not
//! total, which jq's is not: a float can equal two long numbers that differ from each other.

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
    let mut positions: Vec<usize> = (0..count).collect();
    sort(&mut positions, &mut Vec::new(), &|left, right| match (key(left), key(right)) {
        (Some(left), Some(right)) => meter.compare(left, right).map(|()| left.compare(right).is_lt()),
        (left, right) => Ok(left.is_none() && right.is_some()),
    })?;
    Ok(positions)
}

fn sort(
    items: &mut [usize],
    spare: &mut Vec<usize>,
    is_less: &impl Fn(usize, usize) -> Outcome<bool>,
) -> Outcome {
    const MOST_INSERTED: usize = 8;

    if items.len() <= MOST_INSERTED {
        for mut at in 1..items.len() {
            while at > 0 && is_less(items[at], items[at - 1])? {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        return Ok(());
    }
    let middle = items.len() / 2;
    sort(&mut items[..middle], spare, is_less)?;
    sort(&mut items[middle..], spare, is_less)?;
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let mut right = middle;
    for (taken, &left) in spare.iter().enumerate() {
        while right < items.len() && is_less(items[right], left)? {
            items[taken + right - middle] = items[right];
            right += 1;
        }
        items[taken + right - middle] = left;
    }
    Ok(())
}

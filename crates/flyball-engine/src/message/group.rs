//! Groups: the parts of a split message, on their way to its join.
//!
//! Whatever comes from a part keeps its group open, so a part that is filtered out needs no signal. The message
//! itself goes straight to the join, as the head of the group, and waits there in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use flyball_json::Value;
use parking_lot::Mutex;

use crate::error::MessageError;

/// The port from a split straight to its join.
pub(crate) const HEAD_PORT: usize = 1;

/// The most bytes of results that a join or a scope keeps for one message.
pub(crate) const MAX_GATHERED_BYTES: usize = 1 << 30;

/// Tells apart the splits of one graph.
pub(crate) type SplitId = usize;

/// Ties a message to its group, and to those around it.
pub(crate) struct GroupLink {
    role: Role,
    outer: Option<Arc<GroupLink>>,
}

enum Role {
    Head(Arc<Group>),
    Part {
        group: Arc<OpenGroup>,
        index: usize,
    },
    /// A part has failed. So does its group, unless something that comes of this dead letter reaches the join.
    DeadLetter {
        failure: PartFailure,
        is_recovered: AtomicBool,
    },
}

#[derive(Clone)]
struct PartFailure {
    step: String,
    error: MessageError,
}

pub(crate) struct Group {
    split: SplitId,
    part_count: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with the index of its part.
    results: Vec<(usize, Value)>,
    bytes: usize,
    failures: BTreeMap<usize, PartFailure>,
    is_abandoned: bool,
    is_closed: bool,
    join: Option<Waker>,
}

/// Closes the group when it is dropped.
struct OpenGroup(Arc<Group>);

/// The error for results past [`MAX_GATHERED_BYTES`].
pub(crate) fn gathered_too_much() -> MessageError {
    let reason = format_args!(
        "the results for this message are larger than the limit of {} GiB; `map` them to less, or use smaller messages",
        MAX_GATHERED_BYTES >> 30
    );
    MessageError::new("limit", 413, reason)
}

impl GroupLink {
    /// The links of a new group's head and parts.
    pub fn new_group(
        outer: Option<&Arc<Self>>,
        split: SplitId,
        part_count: usize,
    ) -> (Arc<Self>, impl Iterator<Item = Arc<Self>>) {
        let link = move |role| Arc::new(Self { role, outer: outer.cloned() });
        let group = Arc::new(Group { split, part_count, state: Mutex::default() });
        let open = Arc::new(OpenGroup(group.clone()));
        let head = link(Role::Head(group));
        let parts = (0..part_count).map(move |index| link(Role::Part { group: open.clone(), index }));
        (head, parts)
    }

    /// The link of the dead letter for a failed message, if that message is a part.
    pub fn for_dead_letter(self: &Arc<Self>, step: &str, error: &MessageError) -> Option<Arc<Self>> {
        self.innermost_part()?;
        let failure = PartFailure { step: step.into(), error: error.clone() };
        let role = Role::DeadLetter { failure, is_recovered: false.into() };
        Some(Arc::new(Self { role, outer: Some(self.clone()) }))
    }

    /// The group, if this is the link of its head.
    pub fn group_of_head(&self) -> Option<Arc<Group>> {
        if let Role::Head(group) = &self.role { Some(group.clone()) } else { None }
    }

    /// Adds `value` to the group that `split` has made.
    pub fn add_result(&self, split: SplitId, value: &Value) {
        for link in self.chain() {
            let Some((group, index)) = link.innermost_part() else { continue };
            if group.split != split {
                continue;
            }
            match &link.role {
                Role::DeadLetter { is_recovered, .. } => is_recovered.store(true, Relaxed),
                Role::Head(_) => {}
                Role::Part { .. } => return group.add(index, value),
            }
        }
    }

    /// Keeps each group that this belongs to from being taken for complete.
    pub fn abandon(&self) {
        for (group, _) in self.parts() {
            group.state.lock().is_abandoned = true;
        }
    }

    fn innermost_part(&self) -> Option<(&Group, usize)> {
        self.parts().next()
    }

    /// Each group that the message is a part of, with its index there. Innermost first.
    fn parts(&self) -> impl Iterator<Item = (&Group, usize)> {
        self.chain().filter_map(|link| match &link.role {
            Role::Part { group, index } => Some((&*group.0, *index)),
            _ => None,
        })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |link| link.outer.as_deref())
    }
}

impl Group {
    fn add(&self, index: usize, value: &Value) {
        let mut state = self.state.lock();
        state.bytes = state.bytes.saturating_add(value.weight(MAX_GATHERED_BYTES));
        if state.bytes <= MAX_GATHERED_BYTES {
            state.results.push((index, value.clone()));
        }
    }

    /// Ready once no part is under way: with the list, or with none if the job has dropped a part.
    pub fn poll(&self, context: &Context<'_>) -> Poll<Result<Option<Value>, MessageError>> {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.join = Some(context.waker().clone());
            return Poll::Pending;
        }
        let closed = std::mem::take(&mut *state);
        Poll::Ready(closed.into_list(self.part_count))
    }
}

impl State {
    fn into_list(mut self, part_count: usize) -> Result<Option<Value>, MessageError> {
        if self.is_abandoned {
            return Ok(None);
        }
        let failed = self.failures.len();
        if let Some((index, PartFailure { step, error })) = self.failures.pop_first() {
            let part = index + 1;
            return Err(error.with_context(format_args!(
                " (part {part} in step `{step}`; {failed} of {part_count} failed)"
            )));
        }
        if self.bytes > MAX_GATHERED_BYTES {
            return Err(gathered_too_much());
        }
        self.results.sort_by_key(|&(index, _)| index);
        let values = self.results.into_iter().map(|(_, value)| value);
        Ok(Some(Value::Array(values.collect())))
    }
}

impl Drop for GroupLink {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abandon();
        }
        if let Role::DeadLetter { failure, is_recovered } = &self.role
            && !is_recovered.load(Relaxed)
            && let Some((group, index)) = self.innermost_part()
        {
            group.state.lock().failures.insert(index, failure.clone());
        }
    }
}

impl Drop for OpenGroup {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        let join = state.join.take();
        drop(state);
        if let Some(join) = join {
            join.wake();
        }
    }
}

impl std::fmt::Debug for GroupLink {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.parts().map(|(_, index)| index)).finish()
    }
}

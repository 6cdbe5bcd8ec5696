//! The parts of a split message, on their way to its join.
//!
//! Whatever comes from a part keeps its group open, so a part that is filtered out needs no signal. The message
//! itself goes straight to the join, as the head of the group, and waits there in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use flyball_json::Value;
use parking_lot::Mutex;

use crate::MessageError;
use crate::stage::{MAX_GATHERED, StageId};

/// A message's place in a group, and in those around it.
pub(crate) struct Link {
    role: Role,
    outer: Option<Arc<Link>>,
}

enum Role {
    Head(Arc<Group>),
    Part(Arc<Open>, usize),
    /// A part has failed. So does its group, unless something that comes of this letter reaches the join.
    Letter {
        step: String,
        failure: MessageError,
        is_made_good: AtomicBool,
    },
}

pub(crate) struct Group {
    split: StageId,
    parts: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    results: Vec<(usize, Value)>,
    bytes: usize,
    failures: BTreeMap<usize, (String, MessageError)>,
    is_abandoned: bool,
    is_closed: bool,
    join: Option<Waker>,
}

/// Closes the group when it is dropped.
struct Open(Arc<Group>);

impl Link {
    /// The links of a new group's head and parts.
    pub fn split(
        outer: Option<&Arc<Self>>,
        split: StageId,
        parts: usize,
    ) -> (Arc<Self>, impl Iterator<Item = Arc<Self>>) {
        let group = Arc::new(Group { split, parts, state: Mutex::default() });
        let link = move |role| Arc::new(Self { role, outer: outer.cloned() });
        let open = Arc::new(Open(group.clone()));
        (link(Role::Head(group)), (0..parts).map(move |index| link(Role::Part(open.clone(), index))))
    }

    /// The link of the letter for a failed message, if that is a part.
    pub fn letter(self: &Arc<Self>, step: &str, failure: &MessageError) -> Option<Arc<Self>> {
        self.parts().next()?;
        let role = Role::Letter { step: step.into(), failure: failure.clone(), is_made_good: false.into() };
        Some(Arc::new(Self { role, outer: Some(self.clone()) }))
    }

    pub fn headed(&self) -> Option<Arc<Group>> {
        if let Role::Head(group) = &self.role { Some(group.clone()) } else { None }
    }

    /// Adds `value` to the group that `split` has made.
    pub fn contribute(&self, split: StageId, value: &Value) {
        for link in self.chain() {
            let Some((group, index)) = link.parts().next().filter(|(group, _)| group.split == split) else {
                continue;
            };
            match &link.role {
                Role::Letter { is_made_good, .. } => is_made_good.store(true, Relaxed),
                Role::Head(_) => {}
                Role::Part(..) => return group.add(index, value),
            }
        }
    }

    /// Keeps each group that this belongs to from being taken for complete.
    pub fn abandon(&self) {
        self.parts().for_each(|(group, _)| group.state.lock().is_abandoned = true);
    }

    /// Innermost first.
    fn parts(&self) -> impl Iterator<Item = (&Group, usize)> {
        self.chain().filter_map(|link| match &link.role {
            Role::Part(open, index) => Some((&*open.0, *index)),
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
        state.bytes = state.bytes.saturating_add(value.weight(MAX_GATHERED));
        if state.bytes <= MAX_GATHERED {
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
        let State { mut results, bytes, failures, is_abandoned, .. } = std::mem::take(&mut *state);
        let (failed, parts) = (failures.len(), self.parts);
        Poll::Ready(match failures.into_iter().next() {
            _ if is_abandoned => Ok(None),
            Some((index, (step, failure))) => Err(failure.with_context(format_args!(
                " (part {} in step `{step}`; {failed} of {parts} failed)",
                index + 1
            ))),
            None if bytes > MAX_GATHERED => Err(MessageError::too_much_gathered()),
            None => {
                results.sort_by_key(|&(index, _)| index);
                Ok(Some(Value::Array(results.into_iter().map(|(_, value)| value).collect())))
            }
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abandon();
        }
        if let Role::Letter { step, failure, is_made_good } = &self.role
            && !is_made_good.load(Relaxed)
            && let Some((group, index)) = self.parts().next()
        {
            group.state.lock().failures.insert(index, (step.clone(), failure.clone()));
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        let join = state.join.take();
        drop(state);
        join.into_iter().for_each(Waker::wake);
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.parts().map(|(_, index)| index)).finish()
    }
}

//! One run of a test case as the outside world sees it, with at most one crash.
//!
//! A case runs the same way each time, so the number of a point names the same moment in all its runs.

use std::collections::{HashMap, HashSet, VecDeque};

use parking_lot::Mutex;

/// Counts the points at which a crash can come, and remembers what has been done before it.
#[derive(Default)]
pub struct Trial {
    /// The number of the point at which it crashes, counting from 1.
    crash_point: Option<usize>,
    /// How many answers each stub gives in the run without a crash.
    usual_attempts: HashMap<String, usize>,
    state: Mutex<State>,
}

/// A call or a write.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Effect {
    /// The name of its step or task.
    pub maker: String,
    /// Tells it from the maker's other effects, and is the same after a crash.
    pub key: String,
    /// What it is made with, for people.
    pub subject: String,
}

#[derive(Default)]
struct State {
    points: usize,
    /// Where the crash has come.
    place: Option<String>,
    is_down: bool,
    attempts: HashMap<String, usize>,
    /// The answers before the crash that have not been repeated, by their positions in their stubs.
    answers: HashMap<Effect, VecDeque<usize>>,
    made_before_crash: HashSet<Effect>,
    repeated: Vec<Effect>,
    notes: Vec<String>,
}

impl Trial {
    /// One that is like this one, which is over, but crashes at `point`.
    pub(crate) fn crashing_at(&self, point: usize) -> Self {
        let usual_attempts = self.state.lock().attempts.clone();
        Self { crash_point: Some(point), usual_attempts, state: Mutex::default() }
    }

    /// Comes to a point at which the crash can be. `place` completes "a crash …".
    pub fn pass(&self, place: impl FnOnce() -> String) {
        let mut state = self.state.lock();
        state.points += 1;
        if self.crash_point == Some(state.points) {
            state.place = Some(place());
            state.is_down = true;
        }
    }

    /// Whether the crash has come, and the restart has not.
    pub fn is_down(&self) -> bool {
        self.state.lock().is_down
    }

    /// Says that the run goes on from what it has saved.
    pub fn restart(&self) {
        self.state.lock().is_down = false;
    }

    /// Takes note of an effect, and passes the point after it. One that comes too late for the crash is not made.
    pub fn make(&self, effect: &Effect) {
        let mut state = self.state.lock();
        if state.is_down {
            return;
        }
        if state.made_before_crash.contains(effect) && state.place.is_some() {
            state.repeated.push(effect.clone());
        } else if self.is_before_crash(&state) {
            state.made_before_crash.insert(effect.clone());
        }
        drop(state);
        self.pass(|| format!("after `{}` has acted on {}", effect.maker, effect.subject));
    }

    /// Adds a line to the report.
    pub fn note(&self, note: String) {
        self.state.lock().notes.push(note);
    }

    /// Which of the `count` answers of its stub a call gets. They are given in order, and the last repeats.
    ///
    /// A call that the crash repeats gets the answer that it has had, unless the stub has one to spare.
    pub(crate) fn choose_answer(&self, call: &Effect, count: usize) -> usize {
        let mut state = self.state.lock();
        if state.is_down {
            return 0;
        }
        if state.place.is_some()
            && let Some(earlier) = state.answers.get_mut(call).and_then(VecDeque::pop_front)
        {
            let spare = self.usual_attempts.get(&call.maker).filter(|&&used| used < count);
            return spare.copied().unwrap_or(earlier);
        }
        let attempts = state.attempts.entry(call.maker.clone()).or_default();
        let chosen = (*attempts).min(count - 1);
        *attempts += 1;
        if self.is_before_crash(&state) {
            state.answers.entry(call.clone()).or_default().push_back(chosen);
        }
        chosen
    }

    fn is_before_crash(&self, state: &State) -> bool {
        self.crash_point.is_some() && state.place.is_none()
    }

    pub(crate) fn points(&self) -> usize {
        self.state.lock().points
    }

    pub(crate) fn place(&self) -> Option<String> {
        self.state.lock().place.clone()
    }

    pub(crate) fn repeated(&self) -> Vec<Effect> {
        self.state.lock().repeated.clone()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        self.state.lock().notes.clone()
    }
}

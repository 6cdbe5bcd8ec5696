//! What a step keeps from one round of a message's repetition to the next.

use std::any::Any;

use parking_lot::Mutex;

/// One value of each type, which lasts until a message has no [next input](crate::AsyncOperator::next_input).
#[derive(Default)]
pub struct RepeatState(Mutex<Vec<Box<dyn Any + Send>>>);

impl RepeatState {
    /// Calls `action` with the value of type `T`, which starts as its default.
    pub fn with<T: Any + Default + Send, R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let mut values = self.0.lock();
        if let Some(value) = values.iter_mut().find_map(|value| value.downcast_mut()) {
            return action(value);
        }
        let mut value = T::default();
        let result = action(&mut value);
        values.push(Box::new(value));
        result
    }
}

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use crate::Executor;

/// Lets a message wait for time on the delayed queue of the threads that own its port.
#[derive(Clone)]
pub struct Timer(pub(crate) Arc<dyn Executor>);

#[derive(Default)]
struct Alarm {
    rung: bool,
    sleeper: Option<Waker>,
}

impl Timer {
    /// A future that is ready once `wait` has passed, counted from this call.
    pub fn sleep(&self, wait: Duration) -> impl Future<Output = ()> + Send + use<> {
        let alarm = Arc::new(Mutex::new(Alarm { rung: wait.is_zero(), sleeper: None }));
        if !wait.is_zero() {
            let alarm = alarm.clone();
            let ring = move || {
                let before = std::mem::replace(&mut *alarm.lock(), Alarm { rung: true, sleeper: None });
                before.sleeper.into_iter().for_each(Waker::wake);
            };
            self.0.run_after(wait, Box::new(ring));
        }
        poll_fn(move |context| {
            let mut alarm = alarm.lock();
            if alarm.rung {
                return Poll::Ready(());
            }
            alarm.sleeper = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

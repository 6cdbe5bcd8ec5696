//! The connections that are kept for later requests.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::socket::Socket;

const MAX_IDLE_TIME: Duration = Duration::from_secs(90);

/// How often those that have expired, or that their servers have closed, are dropped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct IdleSockets(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each with the time since which it has been idle. The latest is last.
    by_origin: HashMap<String, Vec<(Socket, Instant)>>,
    is_swept: bool,
}

impl IdleSockets {
    pub fn take(&self, origin: &str) -> Option<Socket> {
        loop {
            let (mut socket, _) = self.0.lock().by_origin.get_mut(origin)?.pop()?;
            if socket.is_silent() {
                return Some(socket);
            }
        }
    }

    /// It needs a tokio runtime.
    pub fn keep(&self, origin: &str, socket: Socket) {
        let mut state = self.0.lock();
        let idle = (socket, Instant::now());
        match state.by_origin.get_mut(origin) {
            Some(sockets) => sockets.push(idle),
            None => drop(state.by_origin.insert(origin.into(), vec![idle])),
        }
        if !state.is_swept {
            state.is_swept = true;
            tokio::spawn(sweep(Arc::downgrade(&self.0)));
        }
    }
}

/// Ends when none is left.
async fn sweep(state: Weak<Mutex<State>>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(state) = state.upgrade() else { return };
        let mut state = state.lock();
        state.by_origin.retain(|_, sockets| {
            sockets.retain_mut(|(socket, since)| since.elapsed() < MAX_IDLE_TIME && socket.is_silent());
            !sockets.is_empty()
        });
        if state.by_origin.is_empty() {
            state.is_swept = false;
            return;
        }
    }
}

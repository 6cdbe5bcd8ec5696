//! The addresses of a process, and the steps that share each.
//!
//! A step has its path from when its flow is read. So while one job replaces another, the socket stays open and requests
//! wait for the new step.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use axum::handler::Handler;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::context::Context;
use crate::messaging::Traffic;
use crate::messaging::inbox::{Inbox, Subscription};
use crate::{Level, Log};

const LONGEST_HANDOVER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<String, Weak<Listener>>>);

pub(super) struct Listener {
    address: String,
    pub most_bytes: usize,
    /// For each path, oldest first.
    routes: watch::Sender<HashMap<String, Vec<Arc<Route>>>>,
    socket: tokio::sync::Mutex<Option<Socket>>,
}

struct Socket {
    url: String,
    is_closing: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

pub(super) struct Route {
    pub token: Option<String>,
    job: String,
    flow: Weak<Traffic>,
    inbox: OnceLock<Arc<Inbox>>,
}

/// One step's hold on its path.
pub(crate) struct Reading {
    listener: Arc<Listener>,
    path: String,
    route: Arc<Route>,
    step: String,
    log: Arc<dyn Log>,
}

impl Listeners {
    /// The error says who has the path.
    pub fn read(
        &self,
        address: String,
        path: &str,
        token: Option<String>,
        context: &Context,
    ) -> Result<Reading, String> {
        // Any free port is another for each job.
        let key = if address.ends_with(":0") { format!("{address} {}", context.id) } else { address.clone() };
        let mut listeners = self.0.lock();
        listeners.retain(|_, listener| listener.strong_count() > 0);
        let listener = listeners.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (routes, socket) = Default::default();
            Arc::new(Listener { address, most_bytes: context.services.limits.request(), routes, socket })
        });
        listeners.insert(key, Arc::downgrade(&listener));
        let (path, flow) = (path.trim_matches('/').to_string(), Arc::downgrade(&context.traffic));
        for other in
            listener.routes.borrow().get(&path).into_iter().flatten().filter(|other| !other.is_closed())
        {
            if other.flow.ptr_eq(&flow) {
                return Err("another step reads this path; name that one as an `input`".into());
            } else if other.job != context.id {
                return Err(format!(
                    "the job `{0}` reads this path; choose another, or replace that job with `--id {0}`",
                    other.job
                ));
            }
        }
        let route = Arc::new(Route { token, job: context.id.clone(), flow, inbox: OnceLock::new() });
        listener.routes.send_modify(|routes| routes.entry(path.clone()).or_default().push(route.clone()));
        Ok(Reading { listener, path, route, step: context.step.clone(), log: context.log.clone() })
    }
}

impl Route {
    pub fn inbox(&self) -> &Inbox {
        self.inbox.get().expect("only a route that has started is given out")
    }

    fn is_closed(&self) -> bool {
        self.inbox.get().is_some_and(|inbox| inbox.is_closed())
    }
}

impl Listener {
    /// The latest step for `path`, or the one that follows `after`. It waits for one that is about to start.
    pub async fn route(&self, path: &str, after: Option<&Arc<Route>>) -> Option<Arc<Route>> {
        let mut changes = self.routes.subscribe();
        loop {
            {
                let routes = changes.borrow_and_update();
                let is_other = |route: &&Arc<Route>| after.is_none_or(|after| !Arc::ptr_eq(after, route));
                let mut others =
                    routes.get(path.trim_matches('/'))?.iter().rev().take_while(is_other).peekable();
                others.peek()?;
                if let Some(started) = others.find(|route| route.inbox.get().is_some()) {
                    return Some(started.clone());
                }
            }
            tokio::time::timeout(LONGEST_HANDOVER, changes.changed()).await.ok()?.ok()?;
        }
    }

    /// Gives its URL.
    async fn open(self: &Arc<Self>) -> std::io::Result<String> {
        let mut socket = self.socket.lock().await;
        if let Some(closing) = socket.take_if(|socket| socket.is_closing.load(SeqCst)) {
            closing.task.abort();
            let _ = closing.task.await;
        }
        if let Some(open) = &*socket {
            return Ok(open.url.clone());
        }
        let bound = tokio::net::TcpListener::bind(&self.address).await?;
        let (url, is_closing) = (format!("http://{}", bound.local_addr()?), Arc::new(AtomicBool::new(false)));
        let (mut routes, closing) = (self.routes.subscribe(), is_closing.clone());
        let unused = async move {
            let none_left = routes.wait_for(HashMap::is_empty).await;
            closing.store(true, SeqCst);
            drop(none_left);
        };
        let service = super::receive.with_state(self.clone()).into_make_service();
        let server = axum::serve(bound.tap_io(|stream| drop(stream.set_nodelay(true))), service);
        let task = tokio::spawn(async move { drop(server.with_graceful_shutdown(unused).await) });
        Ok(socket.insert(Socket { url, is_closing, task }).url.clone())
    }

    /// Waits for the last answers to be sent, if no step is left.
    async fn close_if_unused(&self) {
        let mut socket = self.socket.lock().await;
        while socket.as_ref().is_some_and(|socket| !socket.task.is_finished())
            && self.routes.borrow().is_empty()
        {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        socket.take_if(|socket| socket.task.is_finished());
    }
}

impl Subscription for Reading {
    async fn serve(self, inbox: Arc<Inbox>) -> Result<(), String> {
        let listener = self.listener.clone();
        let unusable =
            |error| format!("cannot listen on {}: {error}; give `listen` another address", listener.address);
        let url = listener.open().await.map_err(unusable)?;
        listener.routes.send_modify(|_| drop(self.route.inbox.set(inbox.clone())));
        self.log.write(Level::Info, &self.step, &format!("listening on {url}"));
        inbox.closed().await;
        drop(self);
        listener.close_if_unused().await;
        Ok(())
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.listener.routes.send_modify(|routes| {
            let others = routes.entry(self.path.clone()).or_default();
            others.retain(|route| !Arc::ptr_eq(route, &self.route));
            if others.is_empty() {
                routes.remove(&self.path);
            }
        });
    }
}

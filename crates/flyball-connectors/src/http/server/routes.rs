//! Which step reads each path of one address.
//!
//! A step has its path from when its flow is loaded. So while one job replaces another, a path has both their routes,
//! and requests wait for the new step.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_component::BuildContext;
use flyball_component::broker::BodyFormat;
use flyball_component::source::Inbox;
use percent_encoding::percent_decode_str;
use tokio::sync::watch;

use super::pending::PendingRequests;
use super::rejection::Rejections;
use super::signature::Signature;
use super::tls::TlsSettings;

/// How long a request waits for a step that has been loaded to start.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(60);

/// For each path, its routes, oldest first.
#[derive(Default)]
pub(super) struct Routes(watch::Sender<HashMap<String, Vec<Arc<Route>>>>);

/// The way to one `read_http` step.
pub(super) struct Route {
    /// As [`normalized`] gives it.
    path: String,
    pub access: Access,
    pub format: Option<BodyFormat>,
    pub job: String,
    /// Each flow has its own.
    pub requests: Arc<PendingRequests>,
    pub rejections: Option<Arc<Rejections>>,
    /// Set when the step starts.
    inbox: OnceLock<Arc<Inbox>>,
}

/// What a request has to show.
#[derive(PartialEq)]
pub(super) struct Access {
    pub token: Option<String>,
    pub signature: Option<Signature>,
    pub tls: Option<TlsSettings>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PathTaken {
    #[error("another step reads this path; name that one as an `input`")]
    ByStep,
    #[error("the job `{0}` reads this path; choose another, end that job, or replace it with `--id {0}`")]
    ByJob(String),
    #[error(
        "the step that reads `/{0}` at this address has another `tls`; give both the same, or choose another port"
    )]
    OtherTls(String),
}

impl Route {
    pub fn new(path: &str, access: Access, format: Option<BodyFormat>, context: &BuildContext<'_>) -> Self {
        Self {
            path: normalized(path).into(),
            access,
            format,
            job: context.flow.id.clone(),
            requests: PendingRequests::of(context.flow),
            rejections: Rejections::of(context),
            inbox: OnceLock::new(),
        }
    }

    pub fn inbox(&self) -> &Inbox {
        self.inbox.get().expect("only a route that has started is given out")
    }

    fn has_started(&self) -> bool {
        self.inbox.get().is_some()
    }

    fn has_stopped(&self) -> bool {
        self.inbox.get().is_some_and(|inbox| inbox.is_closed())
    }
}

impl Routes {
    /// Only a flow that replaces a job may share a path with it. Calls must not overlap.
    pub fn add(&self, route: &Arc<Route>) -> Result<(), PathTaken> {
        self.check_is_free(route)?;
        self.0.send_modify(|paths| paths.entry(route.path.clone()).or_default().push(route.clone()));
        Ok(())
    }

    fn check_is_free(&self, route: &Route) -> Result<(), PathTaken> {
        let paths = self.0.borrow();
        let others = paths.get(&route.path).into_iter().flatten();
        for other in others.filter(|other| !other.has_stopped()) {
            if Arc::ptr_eq(&other.requests, &route.requests) {
                return Err(PathTaken::ByStep);
            }
            if other.job != route.job {
                return Err(PathTaken::ByJob(other.job.clone()));
            }
        }
        let neighbours = || paths.values().flatten().filter(|other| !other.has_stopped());
        let is_own = |other: &Route| Arc::ptr_eq(&other.requests, &route.requests);
        // Jobs are replaced one at a time, so one that is here already has to be able to go first.
        let replaces = neighbours().any(|other| other.job == route.job && !is_own(other));
        match neighbours().find(|other| other.access.tls != route.access.tls && (is_own(other) || !replaces))
        {
            Some(other) => Err(PathTaken::OtherTls(other.path.clone())),
            None => Ok(()),
        }
    }

    /// Lets requests through to `route`, including those that wait for it.
    pub fn start(&self, route: &Route, inbox: Arc<Inbox>) {
        self.0.send_modify(|_| {
            route.inbox.get_or_init(|| inbox);
        });
    }

    pub fn remove(&self, route: &Arc<Route>) {
        self.0.send_modify(|paths| {
            let Some(routes) = paths.get_mut(&route.path) else { return };
            routes.retain(|other| !Arc::ptr_eq(other, route));
            if routes.is_empty() {
                paths.remove(&route.path);
            }
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Waits until there is no route, and runs `then` before one can be added.
    pub async fn when_empty(&self, then: impl FnOnce()) {
        let mut changes = self.0.subscribe();
        let _read_lock = changes.wait_for(HashMap::is_empty).await;
        then();
    }

    /// The latest route for `path`, which has to be newer than `after`. It waits for one that is about to start.
    pub async fn find(&self, path: &str, after: Option<&Arc<Route>>) -> Option<Arc<Route>> {
        let path = normalized(path);
        let mut changes = self.0.subscribe();
        loop {
            {
                let paths = changes.borrow_and_update();
                let routes = paths.get(&*path)?;
                let previous =
                    after.and_then(|after| routes.iter().position(|route| Arc::ptr_eq(route, after)));
                let candidates = &routes[previous.map_or(0, |position| position + 1)..];
                if candidates.is_empty() {
                    return None;
                }
                if let Some(route) = candidates.iter().rfind(|route| route.has_started()) {
                    return Some(route.clone());
                }
            }
            tokio::time::timeout(HANDOVER_TIMEOUT, changes.changed()).await.ok()?.ok()?;
        }
    }
}

/// Without slashes around it, and without percent-encoding.
fn normalized(path: &str) -> Cow<'_, str> {
    let path = path.trim_matches('/');
    percent_decode_str(path).decode_utf8().unwrap_or(path.into())
}

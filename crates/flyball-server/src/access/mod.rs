//! Who may use what. Every route behind [`authorize`] is denied unless [`routes`] gives it a role.

mod audit;
mod routes;
mod tokens;

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flyball_component::web::Refusal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use audit::AuditSubject;
pub(crate) use routes::rule_for;
pub(crate) use tokens::{Authenticator, hash};
pub use tokens::{NAMED_TOKEN_PREFIX, new_token};

/// What a token may do. Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// Reads status and figures.
    Viewer,
    /// Also sees messages, and cancels, restarts, replays, signals and resumes.
    Operator,
    /// Also submits, and so can run any command. Manages tokens, and reads the audit log.
    Admin,
}

/// Whose request it is.
#[derive(Clone)]
pub(crate) struct Caller {
    pub name: String,
    pub role: Role,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        [Self::Viewer, Self::Operator, Self::Admin].into_iter().find(|role| role.name() == name)
    }
}

/// Lets a request through to its handler, which finds its [`Caller`] among its extensions, if its role allows that.
pub(crate) async fn authorize(
    State(authenticator): State<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let caller = authenticator.identify(request.headers()).await?;
    let path = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let Some(rule) = path.and_then(|path| rule_for(request.method().as_str(), path)) else {
        return Err(match path {
            Some(_) => Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method"),
            None => {
                Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /api/v1/openapi.json lists them")
            }
        });
    };
    let refusal = (caller.role < rule.role).then(|| {
        let detail = format!(
            "this needs the role {}, and the token `{}` has the role {}",
            rule.role.name(),
            caller.name,
            caller.role.name()
        );
        Refusal::new(StatusCode::FORBIDDEN, detail)
    });
    request.extensions_mut().insert(caller.clone());
    request.extensions_mut().insert(authenticator.clone());
    let serve = move |request| async move {
        match refusal {
            Some(refusal) => refusal.into_response(),
            None => next.run(request).await,
        }
    };
    match rule.action {
        Some(action) => audit::record(authenticator.jobs.clone(), caller, action, request, serve).await,
        None => Ok(serve(request).await),
    }
}

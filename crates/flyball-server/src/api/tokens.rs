//! `/api/v1/tokens`.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flyball_component::settings::Duration;
use flyball_component::web::Refusal;
use flyball_store::StoredToken;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AppState, Extract, LimitedBody, parse_body, stored_time};
use crate::access::{AuditSubject, NAMED_TOKEN_PREFIX, Role, hash, new_token};
use crate::blocking::blocking;
use crate::refusal::{ApiResult, bad_request, unavailable};

const MAX_NAME_CHARACTERS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// What the audit log calls its user: letters, digits, spaces and `-_.@`.
    name: String,
    role: Role,
    /// How long it works, such as `90d`. Default: until it is revoked.
    #[schema(value_type = Option<String>, example = "90d")]
    expires: Option<Duration>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Token {
    name: String,
    role: String,
    /// In RFC 3339.
    created: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    /// The token itself. Only the answer that creates it has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl From<StoredToken> for Token {
    fn from(StoredToken { name, role, created, expires }: StoredToken) -> Self {
        Self { name, role, created: stored_time(created), expires: expires.map(stored_time), token: None }
    }
}

/// Lists the named tokens, also those that have expired.
#[utoipa::path(get, path = "/api/v1/tokens", tag = "access", responses((status = OK, description = "Oldest first", body = Vec<Token>)))]
pub(super) async fn list_tokens(State(jobs): AppState) -> ApiResult<Json<Vec<Token>>> {
    blocking(jobs, |jobs| {
        let tokens = jobs.server_store()?.tokens().list().map_err(unavailable)?;
        Ok(Json(tokens.into_iter().map(Token::from).collect()))
    })
    .await
}

/// Makes a token, which works on all servers that share this state. Only its hash is stored.
#[utoipa::path(post, path = "/api/v1/tokens", tag = "access", request_body = NewToken, responses((status = CREATED, description = "With the token", body = Token)))]
pub(super) async fn create_token(
    State(jobs): AppState,
    LimitedBody(body): LimitedBody,
) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        let NewToken { name, role, expires } = parse_body(&body, "a token")?;
        check_name(&name)?;
        let created = Timestamp::now().as_microsecond();
        let expires = expires.map(|time| created + time.0.as_micros() as i64);
        let stored = StoredToken { name: name.clone(), role: role.name().into(), created, expires };
        let token = format!("{NAMED_TOKEN_PREFIX}{}", new_token().map_err(unavailable)?);
        if !jobs.server_store()?.tokens().add(stored.clone(), hash(&token)).map_err(unavailable)? {
            let detail =
                format_args!("there is a token `{name}` already; revoke that, or choose another name");
            return Err(Refusal::new(StatusCode::CONFLICT, detail));
        }
        let subject = AuditSubject::of(format!("{name} ({})", role.name()));
        Ok((StatusCode::CREATED, subject, Json(Token { token: Some(token), ..stored.into() }))
            .into_response())
    })
    .await
}

fn check_name(name: &str) -> ApiResult<()> {
    let is_allowed = |character: char| character.is_alphanumeric() || " -_.@".contains(character);
    if name.starts_with(char::is_alphanumeric)
        && name.chars().all(is_allowed)
        && name.chars().count() <= MAX_NAME_CHARACTERS
    {
        return Ok(());
    }
    Err(bad_request(format_args!(
        "a token's name starts with a letter or a digit, and has up to {MAX_NAME_CHARACTERS} of those, spaces and `-_.@`"
    )))
}

/// Makes a token useless at once, and frees its name.
#[utoipa::path(post, path = "/api/v1/tokens/{id}/revoke", tag = "access", params(("id" = String, Path, description = "The token's name")), responses((status = OK, description = "It was this", body = Token)))]
pub(super) async fn revoke_token(
    State(jobs): AppState,
    Extract(Path(name)): Extract<Path<String>>,
) -> ApiResult<Json<Token>> {
    blocking(jobs, move |jobs| {
        let tokens = jobs.server_store()?.tokens();
        let Some(token) = tokens.list().map_err(unavailable)?.into_iter().find(|token| token.name == name)
        else {
            let detail = format_args!("there is no token `{name}`; `flyball token list` shows them all");
            return Err(Refusal::new(StatusCode::NOT_FOUND, detail));
        };
        tokens.remove(name).map_err(unavailable)?;
        Ok(Json(token.into()))
    })
    .await
}

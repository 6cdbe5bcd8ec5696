//! The `auth` of a call, in the form of the Open Workflow Specification.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::BuildContext;
use flyball_component::settings::{Pattern, Template};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use http::header::{AUTHORIZATION, HeaderValue};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::Request;
use super::oauth::{OAuthSettings, TokenCache};
use crate::http::headers::sensitive;

#[derive(Deserialize)]
pub(in crate::http) struct AuthSettings {
    bearer: Option<Bearer>,
    basic: Option<Basic>,
    oauth2: Option<OAuthSettings>,
}

#[derive(Deserialize)]
struct Basic {
    username: Template,
    password: Template,
}

#[derive(Deserialize)]
struct Bearer {
    token: Template,
}

pub(in crate::http) enum Auth {
    Basic { username: Pattern, password: Pattern },
    Bearer(Pattern),
    OAuth2(Arc<TokenCache>),
}

impl AuthSettings {
    pub fn compile(self, context: &BuildContext<'_>) -> Result<Auth, ConfigError> {
        match (self.basic, self.bearer, self.oauth2) {
            (Some(Basic { username, password }), None, None) => Ok(Auth::Basic {
                username: compile_credential(&username, context)?,
                password: compile_credential(&password, context)?,
            }),
            (None, Some(Bearer { token }), None) => Ok(Auth::Bearer(compile_credential(&token, context)?)),
            (None, None, Some(settings)) => {
                let tokens = TokenCache::new(settings).map_err(|error| context.error("auth", error))?;
                Ok(Auth::OAuth2(tokens))
            }
            _ => Err(context.error("auth", "`auth` needs exactly one of `basic`, `bearer` and `oauth2`")),
        }
    }
}

fn compile_credential(
    Template(scalar): &Template,
    context: &BuildContext<'_>,
) -> Result<Pattern, ConfigError> {
    let pattern = context.compiler.pattern(scalar)?;
    if matches!(pattern.constant(), Some(Value::Null)) {
        return Err(scalar.error("this `${ }` gives null; set what it reads"));
    }
    Ok(pattern)
}

impl Auth {
    /// The `Authorization` header, unless a token has to be fetched for it.
    pub fn header(
        &self,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Option<HeaderValue>, MessageError> {
        let text = |pattern: &Pattern| pattern.required_text("auth", message, origin);
        match self {
            Self::Basic { username, password } => basic(&text(username)?, &text(password)?).map(Some),
            Self::Bearer(token) => bearer(&text(token)?).map(Some),
            Self::OAuth2(_) => Ok(None),
        }
    }

    /// What a server might repeat that is in no header as it stands.
    pub fn secret(&self) -> Option<String> {
        match self {
            Self::Basic { password, .. } => password.fixed(),
            Self::Bearer(_) => None,
            Self::OAuth2(tokens) => tokens.client_secret(),
        }
    }
}

/// The `Authorization` header for a user and a password.
pub fn basic(username: &str, password: &str) -> Result<HeaderValue, MessageError> {
    Ok(basic_header(format!("{username}:{password}").as_bytes()))
}

fn basic_header(login: &[u8]) -> HeaderValue {
    sensitive("Authorization", &format!("Basic {}", BASE64_STANDARD.encode(login))).expect("base64 is ASCII")
}

/// Takes a `USER:PASSWORD@` out of the request's URL. It becomes the `Authorization` header, unless there is one.
pub fn move_login_to_header(request: &mut Request) {
    let url = &mut request.url;
    if url.username().is_empty() && url.password().is_none() {
        return;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    // These fail only for a URL with no host.
    let _ = url.set_password(None);
    let _ = url.set_username("");
    let header = basic_header(&Vec::from_iter(percent_decode_str(&login)));
    request.headers.entry(AUTHORIZATION).or_insert(header);
}

/// The `Authorization` header for a token.
pub fn bearer(token: &str) -> Result<HeaderValue, MessageError> {
    sensitive("Authorization", &format!("Bearer {}", token.trim()))
}

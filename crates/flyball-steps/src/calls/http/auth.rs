//! The `auth` of a call, in the form of the Open Workflow Specification.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use reqwest::header::HeaderValue;
use serde::Deserialize;

use super::oauth::{OAuthSettings, Tokens};
use super::sensitive;
use crate::context::Context;
use crate::settings::{Pattern, Template};

#[derive(Deserialize)]
pub(crate) struct AuthSettings {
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

pub(crate) enum Auth {
    Basic { username: Pattern, password: Pattern },
    Bearer(Pattern),
    Issued(Arc<Tokens>),
}

impl AuthSettings {
    pub fn compile(self, context: &Context) -> Result<Auth, ConfigError> {
        let pattern = |Template(scalar): Template| match context.compiler.pattern(&scalar)? {
            pattern if matches!(pattern.constant(), Some(flyball_json::Value::Null)) => {
                Err(scalar.error("this `${ }` gives null; set what it reads"))
            }
            pattern => Ok(pattern),
        };
        match (self.basic, self.bearer, self.oauth2) {
            (Some(Basic { username, password }), None, None) => {
                Ok(Auth::Basic { username: pattern(username)?, password: pattern(password)? })
            }
            (None, Some(Bearer { token }), None) => pattern(token).map(Auth::Bearer),
            (None, None, Some(settings)) => {
                Tokens::new(settings).map(Auth::Issued).map_err(|reason| context.error("auth", reason))
            }
            _ => Err(context.error("auth", "`auth` needs exactly one of `basic`, `bearer` and `oauth2`")),
        }
    }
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
            Self::Issued(_) => Ok(None),
        }
    }

    /// What a server might repeat that is in no header as it stands.
    pub fn secret(&self) -> Option<String> {
        match self {
            Self::Basic { password, .. } => password.fixed(),
            Self::Bearer(_) => None,
            Self::Issued(tokens) => tokens.client_secret(),
        }
    }
}

pub(crate) fn basic(username: &str, password: &str) -> Result<HeaderValue, MessageError> {
    sensitive("Authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
}

pub(crate) fn bearer(token: &str) -> Result<HeaderValue, MessageError> {
    sensitive("Authorization", &format!("Bearer {}", token.trim()))
}

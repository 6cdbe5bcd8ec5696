use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform, Work};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::calls::http::{header_name, sensitive};
use crate::context::Context;
use crate::messaging::Traffic;
use crate::settings::{AnyTree, Tree};
use crate::workflows::own_id;

/// Answers the request that the message comes from, and passes the message on. Only the first answer counts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Reply {
    /// A string is sent as plain text, and anything else as JSON. Default: the message.
    #[serde(rename = "body")]
    body: Option<AnyTree>,
    /// Default: 200.
    #[serde(rename = "status")]
    _status: Option<AnyTree>,
    /// A mapping of names to values.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
}

struct Replying {
    body: Option<Tree>,
    status: Option<Tree>,
    headers: Option<Tree>,
    traffic: Arc<Traffic>,
}

impl Verb for Reply {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let body = self
            .body
            .map(|_| context.compiler.tree(context.settings.get("body").unwrap_or(&context.settings)))
            .transpose()?;
        let headers =
            context.settings.get("headers").map(|node| context.compiler.tree_of_text(node)).transpose()?;
        let status = context.tree("status")?;
        status
            .as_ref()
            .and_then(Tree::constant)
            .map(status_of)
            .transpose()
            .map_err(|failure| context.error("status", failure))?;
        Ok(Work::Transform(Box::new(Replying { body, status, headers, traffic: context.traffic.clone() })))
    }
}

fn status_of(value: Value) -> Result<StatusCode, MessageError> {
    let status =
        value.to_text().parse().ok().filter(|status: &StatusCode| (200..600).contains(&status.as_u16()));
    status.ok_or_else(|| {
        MessageError::new(
            "expression",
            400,
            format_args!("`status` must be a number from 200 to 599, not {value}"),
        )
    })
}

impl Replying {
    fn response(&self, message: &Message, origin: &dyn Origin) -> Result<Response, MessageError> {
        let mut response = IntoResponse::into_response(
            self.status
                .as_ref()
                .map_or(Ok(StatusCode::OK), |status| status_of(status.value(message, origin)?))?,
        );
        for (name, text) in self
            .headers
            .as_ref()
            .map_or(Ok(Vec::new()), |headers| headers.pairs("headers", message, origin))?
        {
            response.headers_mut().append(header_name(&name)?, sensitive(&name, &text)?);
        }
        let body = self
            .body
            .as_ref()
            .map_or_else(|| Ok(message.value().clone()), |body| body.value(message, origin))?;
        let kind = if body.as_str().is_some() { "text/plain; charset=utf-8" } else { "application/json" };
        response.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
        *response.body_mut() = body.to_text().into_owned().into();
        Ok(response)
    }
}

impl Transform for Replying {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            match self.response(&message, turn.origin()) {
                Ok(response) => {
                    self.traffic.requests.answer(&own_id(&message, turn.origin()), response);
                    turn.send(0, message);
                }
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }
}

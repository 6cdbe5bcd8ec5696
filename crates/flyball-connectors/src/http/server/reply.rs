//! The verb `reply`.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flyball_component::meta::message_id;
use flyball_component::settings::{AnyTree, Tree};
use flyball_component::state::RunState;
use flyball_component::web::encode_body;
use flyball_component::{BuildContext, Built, Capabilities, Component};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pending::PendingRequests;
use crate::http::headers::{header_name, sensitive};

/// Answers the request that the message comes from, and passes the message on. Only the first answer counts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Reply {
    /// A string is sent as plain text, and anything else as JSON, unless `headers` [say otherwise](../how-to/calls.md#bodies).
    /// Default: the message.
    body: Option<AnyTree>,
    /// Default: 200.
    #[serde(rename = "status")]
    _status: Option<AnyTree>,
    /// A mapping of names to values.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
}

struct Responder {
    body: Option<Tree>,
    status: Option<Tree>,
    headers: Option<Tree>,
    requests: Arc<PendingRequests>,
    run: Arc<RunState>,
}

impl Component for Reply {
    const NAME: &'static str = "reply";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let BuildContext { settings, compiler, .. } = context;
        // In the short form, the settings are the body.
        let body_node = settings.get("body").unwrap_or(settings);
        let body = self.body.map(|_| compiler.tree(body_node)).transpose()?;
        let headers = settings.get("headers").map(|node| compiler.tree_of_text(node)).transpose()?;
        let status = context.tree("status")?;
        if let Some(constant) = status.as_ref().and_then(Tree::constant) {
            status_code(&constant).map_err(|error| context.error("status", error))?;
        }
        let requests = PendingRequests::of(context.flow);
        let responder = Responder { body, status, headers, requests, run: context.flow.state.clone() };
        Ok(Built::transform(responder).with(Capabilities { answers_source: true, ..Capabilities::default() }))
    }
}

fn status_code(value: &Value) -> Result<StatusCode, MessageError> {
    match value.to_text().parse::<StatusCode>() {
        Ok(status) if (200..600).contains(&status.as_u16()) => Ok(status),
        _ => {
            let reason = format_args!("`status` must be a number from 200 to 599, not {value}");
            Err(MessageError::new("expression", 400, reason))
        }
    }
}

impl Responder {
    fn response(&self, message: &Message, origin: &dyn Origin) -> Result<Response, MessageError> {
        let status = match &self.status {
            Some(status) => status_code(&status.value(message, origin)?)?,
            None => StatusCode::OK,
        };
        let mut response = status.into_response();
        if let Some(headers) = &self.headers {
            for (name, text) in headers.pairs("headers", message, origin)? {
                response.headers_mut().append(header_name(&name)?, sensitive(&name, &text)?);
            }
        }
        let body = match &self.body {
            Some(body) => body.value(message, origin)?,
            None => message.value().clone(),
        };
        *response.body_mut() = encode_body(&body, response.headers_mut())?.into();
        Ok(response)
    }

    fn send(&self, message_id: &str, response: Response) {
        let Some(number) = self.requests.number_in(message_id) else { return };
        if let Some(client) = self.requests.take(number) {
            // The client may have gone.
            self.run.when_durable(move || drop(client.send(response)));
        }
    }
}

impl Transform for Responder {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            match self.response(&message, context.origin()) {
                Ok(response) => {
                    self.send(&message_id(&message, context.origin()), response);
                    context.send(0, message);
                }
                Err(error) => context.fail(&message, error),
            }
        }
    }
}

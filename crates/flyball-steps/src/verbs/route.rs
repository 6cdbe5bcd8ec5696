use std::collections::BTreeMap;

use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform, Work};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::{Compiled, Expression, Ordered};

/// Takes a mapping of port names to conditions. A message leaves by the first port whose condition holds, or
/// else by the port `other`. Later steps read a port with `input: step.port`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Route(#[schemars(with = "BTreeMap<String, Expression>")] Ordered<Expression>);

struct Routing {
    conditions: Vec<Compiled>,
    other: usize,
}

impl Verb for Route {
    fn ports(&self) -> Vec<String> {
        let mut ports: Vec<String> = self.0.iter().map(|(port, _)| port.text().into()).collect();
        if !ports.iter().any(|port| port == "other") {
            ports.push("other".into());
        }
        ports
    }

    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        if self.0.is_empty() {
            return Err(context.settings.error("`route` needs ports, as in `route: {large: .total > 100}`"));
        }
        if let Some((port, _)) = self.0.iter().find(|(port, _)| port.text() == "error") {
            return Err(
                port.error("every step has a port `error`, for its failures; give this one another name")
            );
        }
        let conditions = self.0.iter().map(|(_, condition)| context.compiler.condition(condition));
        let other = self.0.iter().position(|(port, _)| port.text() == "other").unwrap_or(self.0.len());
        Ok(Work::Transform(Box::new(Routing { conditions: conditions.collect::<Result<_, _>>()?, other })))
    }
}

impl Routing {
    fn port(&self, message: &Message, origin: &dyn Origin) -> Result<usize, MessageError> {
        for (port, condition) in self.conditions.iter().enumerate() {
            if condition.holds(message, origin)? {
                return Ok(port);
            }
        }
        Ok(self.other)
    }
}

impl Transform for Routing {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            match self.port(&message, turn.origin()) {
                Ok(port) => turn.send(port, message),
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn needs(&self, downstream: &Projection) -> Projection {
        self.conditions.iter().fold(downstream.clone(), |needs, condition| needs.union(&condition.needs()))
    }
}

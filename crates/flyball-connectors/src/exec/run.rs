//! The verb `run`.

use std::sync::Arc;

use flyball_component::settings::{AnyTree, Pattern, Template, Tree};
use flyball_component::{BuildContext, Built, Component, Destination, Network, Secrets};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::process;

/// Runs a program for each message, with no shell. The result is `{code, stdout, stderr}`, and a code other
/// than 0 fails the message. See [Calls](../how-to/calls.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Run {
    /// A list of the program and its arguments. Each item is one argument, whatever it holds.
    #[serde(rename = "command")]
    _command: AnyTree,
    /// Its input: a string as it is, and anything else as JSON. Default: none.
    #[serde(rename = "stdin")]
    _stdin: Option<AnyTree>,
    /// Variables to add to its environment.
    #[serde(rename = "env")]
    _env: Option<AnyTree>,
    /// Its working directory.
    dir: Option<Template>,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

struct RunOperator {
    command: Tree,
    stdin: Option<Tree>,
    env: Option<Tree>,
    dir: Option<Pattern>,
    into: Option<String>,
    max_output_bytes: usize,
    network: Network,
    secrets: Secrets,
}

impl Component for Run {
    const NAME: &'static str = "run";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let command = context.settings.get("command").unwrap_or(context.settings);
        if command.items().is_some_and(<[_]>::is_empty) {
            return Err(command.error("`command` is empty; name a program"));
        }
        Ok(Built::async_operator(RunOperator {
            command: context.compiler.tree_of_text(command)?,
            stdin: context.tree("stdin")?,
            env: context.settings.get("env").map(|env| context.compiler.tree_of_text(env)).transpose()?,
            dir: self.dir.map(|dir| context.compiler.pattern(&dir.0)).transpose()?,
            into: self.into,
            max_output_bytes: context.services().limits.response(),
            network: context.services().network.clone(),
            secrets: context.flow.secrets.with_params(&context.compiler.params().0),
        }))
    }

    fn error_type(_status: u16) -> &'static str {
        "command"
    }
}

impl RunOperator {
    fn command(&self, message: &Message, origin: &dyn Origin) -> Result<Command, MessageError> {
        let words = self.command.value(message, origin)?;
        let words = words.items();
        if words.is_empty() || words.iter().any(|word| matches!(word, Value::Null)) {
            let detail = "`command` is empty or has an item that is null; check the fields' names";
            return Err(MessageError::new("expression", 400, detail));
        }
        let mut command = Command::new(&*words[0].to_text());
        for argument in &words[1..] {
            command.arg(&*argument.to_text());
        }
        if let Some(env) = &self.env {
            for (name, value) in env.pairs("env", message, origin)? {
                command.env(name.as_str(), value);
            }
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir.required_text("dir", message, origin)?);
        }
        Ok(command)
    }
}

impl AsyncOperator for RunOperator {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let command = self.command(message, &**origin)?;
        let stdin = match &self.stdin {
            Some(stdin) => Some(process::stdin_bytes(&stdin.value(message, &**origin)?)),
            None => None,
        };
        let max_bytes = self.max_output_bytes;
        let network = self.network.clone();
        let secrets = self.secrets.clone();
        let claim = call_context.claim();
        Ok(Box::pin(async move {
            let program = command.as_std().get_program().to_string_lossy().into_owned();
            let output = process::run(command, stdin, max_bytes, &network, claim).await?;
            output.check(&program, &secrets)?;
            Ok(destination.fill(output.into_value()))
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, max_concurrency: process::max_in_flight() }
    }
}

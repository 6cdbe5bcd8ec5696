use std::sync::Arc;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind, Work};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::Verb;
use crate::calls::child;
use crate::calls::{Destination, Network, Secrets};
use crate::context::Context;
use crate::settings::{AnyTree, Pattern, Template, Tree};

/// Runs a program for each message, with no shell. The result is `{code, stdout, stderr}`, and a code other
/// than 0 fails the message. See [Calls](calls.md).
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

struct Running {
    command: Tree,
    stdin: Option<Tree>,
    env: Option<Tree>,
    dir: Option<Pattern>,
    into: Option<String>,
    most_bytes: usize,
    network: Network,
    secrets: Secrets,
}

impl Verb for Run {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let node = context.settings.get("command").unwrap_or(&context.settings);
        if node.items().is_some_and(<[_]>::is_empty) {
            return Err(node.error("`command` is empty; name a program"));
        }
        Ok(Work::Async(Box::new(Running {
            command: context.compiler.tree_of_text(node)?,
            stdin: context.tree("stdin")?,
            env: context.settings.get("env").map(|node| context.compiler.tree_of_text(node)).transpose()?,
            dir: self.dir.map(|dir| context.compiler.pattern(&dir.0)).transpose()?,
            into: self.into,
            most_bytes: context.services.limits.response(),
            network: context.services.network.clone(),
            secrets: Secrets::of_flow(context),
        })))
    }
}

impl Running {
    fn command(&self, message: &Message, origin: &dyn Origin) -> Result<Command, MessageError> {
        let words = self.command.value(message, origin)?;
        let words = words.items();
        let Some((program, arguments)) =
            words.split_first().filter(|_| !words.iter().any(|word| matches!(word, Value::Null)))
        else {
            return Err(MessageError::new(
                "expression",
                400,
                "`command` is empty or has an item that is null; check the fields' names",
            ));
        };
        let mut command = Command::new(&*program.to_text());
        command.args(arguments.iter().map(|argument| argument.to_text().into_owned()));
        if let Some(env) = &self.env {
            command
                .envs(env.pairs("env", message, origin)?.iter().map(|(name, value)| (name.as_str(), value)));
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir.required_text("dir", message, origin)?);
        }
        Ok(command)
    }
}

impl AsyncOperator for Running {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let command = self.command(message, &**origin)?;
        let stdin = self.stdin.as_ref().map(|stdin| stdin.value(message, &**origin)).transpose()?;
        let stdin = stdin.as_ref().map(child::input);
        let (most_bytes, network, secrets) = (self.most_bytes, self.network.clone(), self.secrets.clone());
        let claim = call_context.claim();
        Ok(Box::pin(async move {
            let program = command.as_std().get_program().to_string_lossy().into_owned();
            let finished = child::run(command, stdin, most_bytes, &network, claim).await?;
            finished.check(&program, &secrets)?;
            Ok(destination.fill(finished.into_value()))
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, most: child::most_at_once() }
    }
}

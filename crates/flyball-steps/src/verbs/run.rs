use std::sync::Arc;

use flyball_engine::{Attendant, Failure, Message, Origin, Outlook, Pending, Wait, Waiter, Work};
use flyball_json::{Object, Value};
use flyball_yaml::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::Verb;
use crate::calls::child::{self, Finished};
use crate::calls::{Destination, Network, Secrets};
use crate::context::Context;
use crate::settings::{AnyTree, Pattern, Template, Tree, as_text};

/// Tuning starts no more programs than this for each CPU, however well they seem to overlap.
const MOST_PER_CPU: usize = 64;
const DESCRIPTORS_EACH: usize = 4;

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
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        let node = context.settings.get("command").unwrap_or(&context.settings);
        if node.items().is_some_and(<[_]>::is_empty) {
            return Err(node.mistake("`command` is empty; name a program"));
        }
        Ok(Work::Waiter(Box::new(Running {
            command: context.compiler.tree_of_text(node)?,
            stdin: context.tree("stdin")?,
            env: context.settings.get("env").map(|node| context.compiler.tree_of_text(node)).transpose()?,
            dir: self.dir.map(|dir| context.compiler.pattern(&dir.0)).transpose()?,
            into: self.into,
            most_bytes: context.limits.response(),
            network: context.network.clone(),
            secrets: Secrets::of_flow(context),
        })))
    }
}

impl Running {
    fn command(&self, message: &Message, origin: &dyn Origin) -> Result<Command, Failure> {
        let words = self.command.value(message, origin)?;
        let words = words.items();
        let Some((program, arguments)) =
            words.split_first().filter(|_| !words.iter().any(|word| matches!(word, Value::Null)))
        else {
            return Err(Failure::new(
                "expression",
                400,
                "`command` is empty or has an item that is null; check the fields' names",
            ));
        };
        let mut command = Command::new(&*as_text(program));
        command.args(arguments.iter().map(|argument| as_text(argument).into_owned()));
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

impl Waiter for Running {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        attendant: &Attendant,
    ) -> Result<Pending, Failure> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let command = self.command(message, &**origin)?;
        let stdin = self.stdin.as_ref().map(|stdin| stdin.value(message, &**origin)).transpose()?;
        let stdin =
            stdin.map(|value| value.as_str().map_or_else(|| format!("{value}\n"), String::from).into_bytes());
        let (most_bytes, network, secrets) = (self.most_bytes, self.network.clone(), self.secrets.clone());
        let claim = attendant.claim();
        Ok(Box::pin(async move {
            let program = command.as_std().get_program().to_string_lossy().into_owned();
            let Finished { code, stdout, stderr } =
                child::run(command, stdin, most_bytes, &network, claim).await?;
            let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
            if code != 0 {
                let said = secrets.last_words(if stderr.trim().is_empty() { &stdout } else { &stderr });
                let failure =
                    Failure::new("command", code, format_args!("`{program}` exited with code {code}{said}"));
                return Err(failure.with_outlook(Outlook::Passing, None));
            }
            let result = [("code", 0_i64.into()), ("stdout", (*stdout).into()), ("stderr", (*stderr).into())];
            Ok(destination.fill(Object::from_iter(result).into()))
        }))
    }

    fn wait(&self) -> Wait {
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        Wait::Call { has_effects: true, most: (MOST_PER_CPU * cpus).min(Network::room_for(DESCRIPTORS_EACH)) }
    }
}
